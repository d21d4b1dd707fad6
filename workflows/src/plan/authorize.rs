//! Whether an author may ask for a change.

use flotilla_compat::Name;

use super::{Plan, Request, World};
use crate::{Finding, Grant, Result, State, Step, TeamRole};

pub(super) fn check(World { state, author, now, .. }: World, request: &Request, plan: &Plan) -> Result<()> {
    // The token may have been revoked since the request began, which for an upload is long ago.
    author.token().map(|sha256| state.holder(sha256, now)).transpose()?;
    author.grant.check_role(role(request))?;
    check_scope(state, &author.grant, request, plan)
}

fn role(request: &Request) -> TeamRole {
    use Request::*;
    match request {
        Record(record) if matches!(record.finding, Some(Finding::Tested { .. })) => TeamRole::Stager,
        Stage(_) | OpenCandidate(_) | Attest(_) | Gate(_) => TeamRole::Stager,
        Promote(_) | Rollout(_) | Halt(_) | Resume(_) | Rollback(_) | Retire(_) | Record(_) | Approve(_)
        | Cancel(_) | Takedown(_) | NoteSite(_) => TeamRole::Manager,
        // An import passes no gate, and may point clients anywhere.
        Import(_) | Apply(_) | SetKey(_) | RotateKey(_) | SetRoot(_) | Renew | Expire(_) | Sweep(_)
        | IssueToken(_) | RevokeToken(_) | NoteAdminToken | Settle(_) | StepRamp(_) | HaltOnAlarm(_) => {
            TeamRole::Admin
        }
    }
}

/// Whoever may stop a component may also stop what needs it, so a halt or rollback is judged by the
/// components that it names, if it names any.
pub(super) fn check_scope(state: &State, grant: &Grant, request: &Request, plan: &Plan) -> Result<()> {
    use Request::*;
    let moved =
        || plan.moves().filter(|one| one.step != Step::Enter).map(|one| &one.release.component).collect();
    let of_candidate =
        |id| state.candidate(id).map(|found| found.identity.releases.iter().map(|id| &id.component));
    let components: Vec<&Name> = match request {
        Halt(super::Halt { components, .. }) | Rollback(super::Rollback { components, .. })
            if !components.is_empty() =>
        {
            components.iter().map(|named| &named.component).collect()
        }
        Promote(_) | Halt(_) | Resume(_) | Rollback(_) | Retire(_) | Rollout(_) | Import(_) => moved(),
        Stage(stage) => vec![&stage.release.component],
        OpenCandidate(identity) => identity.releases.iter().map(|id| &id.component).collect(),
        Attest(super::Attest { candidate, .. }) | Gate(super::Gate { candidate, .. }) => {
            of_candidate(candidate)?.collect()
        }
        Record(record) => {
            if role(request) > TeamRole::Stager {
                grant.check_every_channel()?;
            }
            let [a, b] = &record.pair;
            return grant.check_component(&a.component).or_else(|_| grant.check_component(&b.component));
        }
        Takedown(takedown) => {
            grant.check_every_channel()?;
            vec![&takedown.release.component]
        }
        NoteSite(_) => return Ok(()),
        // These are judged by the request that was proposed, as they are planned.
        Approve(_) | Cancel(_) => return Ok(()),
        Apply(_) | SetKey(_) | RotateKey(_) | SetRoot(_) | Renew | Expire(_) | Sweep(_) | IssueToken(_)
        | RevokeToken(_) | NoteAdminToken | Settle(_) | StepRamp(_) | HaltOnAlarm(_) => {
            return grant.check_unscoped();
        }
    };
    plan.channel.iter().try_for_each(|channel| grant.check_channel(channel))?;
    components.into_iter().try_for_each(|component| grant.check_component(component))
}
