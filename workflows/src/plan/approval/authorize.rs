//! Whether an author may ask for a change.

use flotilla_compat::{ChannelName, Name};

use crate::channel::{Shipment, Step};
use crate::config::{Grant, TeamRole};
use crate::ledger::{Event, State};
use crate::plan::commands::decision::Decision;
use crate::plan::commands::request::Request;
use crate::plan::commands::retire::Versions;
use crate::plan::commands::selector::Selector;
use crate::plan::review::amendments::Amended;
use crate::plan::review::policy::Purpose;
use crate::plan::world::World;
use crate::problem::Result;
use crate::release::Finding;

pub(super) fn check(
    World { state, author, now, .. }: World,
    request: &Request,
    decision: &Decision,
) -> Result<()> {
    // The token may have been revoked since the request began, which for an upload is long ago.
    author.token().map(|sha256| state.holder(sha256, now)).transpose()?;
    author.check(role(request), |grant| check_scope(state, grant, request, decision))
}

fn role(request: &Request) -> TeamRole {
    use Request::*;
    match request {
        SignIn(_) | SignOut(_) => TeamRole::Viewer,
        Halt(_) => TeamRole::Responder,
        Record(record) if matches!(record.finding, Some(Finding::Tested { .. })) => TeamRole::Stager,
        Stage(_) | OpenCandidate(_) | Attest(_) | Gate(_) => TeamRole::Stager,
        Promote(_) | Rollout(_) | Resume(_) | Rollback(_) | Rescue(_) | Retire(_) | Record(_)
        | Approve(_) | Cancel(_) | Takedown(_) | Discard(_) | NoteSite(_) | Ship(_) | CancelShipment(_)
        | Amend(_) | CreateChannel(_) | DeleteChannel(_) => TeamRole::Manager,
        // An import passes no gate, and may point clients anywhere.
        Import(_)
        | ImportAll(_)
        | Apply(_)
        | SetKey(_)
        | RotateKey(_)
        | SetRoot(_)
        | Recover(_)
        | Renew
        | Expire(_)
        | Sweep(_)
        | IssueToken(_)
        | RevokeToken(_)
        | NoteAdminToken
        | Settle(_)
        | Rebind(_)
        | StepRamp(_)
        | HaltOnAlarm(_)
        | HaltOnCheck(_)
        | Advance(_)
        | Arrive { .. }
        | NoteWait(_)
        | ExpireChannel { .. }
        | Follow(_)
        | EndSupport(_) => TeamRole::Admin,
    }
}

/// Whoever may stop a component may also stop what needs it, so a halt or rollback is judged by the
/// components that it names, if it names any.
pub(super) fn check_scope<'a>(
    state: &State,
    grant: &Grant,
    request: &'a Request,
    decision: &'a Decision,
) -> Result<()> {
    use Request::*;
    let shipped = |event: &Event| match event {
        Event::ShipmentOpened { .. } => decision.after.shipments().next_back(),
        Event::ShipmentContinued { shipment, .. } | Event::ShipmentEnded { shipment, .. } => {
            decision.after.shipment(*shipment)
        }
        _ => None,
    };
    let moved = || {
        // What a stop takes along on a side channel is no matter for the token.
        let is_carried = |event: &&Event| matches!(event, Event::Moved { channel, .. } if decision.channel.as_ref() != Some(channel) && state.side(channel).is_some());
        let moves = decision.events.iter().filter(|event| !is_carried(event)).flat_map(Event::moves);
        let moved = moves.filter(|one| one.step != Step::Enter).map(|one| &one.release);
        let shipped = decision.events.iter().filter_map(shipped).flat_map(Shipment::releases);
        moved.chain(shipped).map(|id| &id.component).collect()
    };
    let of_candidate =
        |id| state.candidate(id).map(|found| found.identity.releases.iter().map(|id| &id.component));
    let named_or_moved = |named: &'a [Selector]| match named {
        [] => moved(),
        _ => named.iter().map(|selector| &selector.component).collect(),
    };
    let check_channel = |channel: &ChannelName| grant.check_channel(channel, &state.ancestors(channel));
    let components: Vec<&Name> = match request {
        Halt(halt) => {
            if halt.everywhere {
                grant.check_every_channel()?;
            }
            named_or_moved(&halt.components)
        }
        Rollback(rollback) => named_or_moved(&rollback.components),
        Rescue(rescue) => named_or_moved(&rescue.components),
        Rollout(rollout) if decision.purpose == Purpose::Retreat => named_or_moved(&rollout.components),
        // What a retirement holds, or stops holding, follows from the field.
        Retire(retire) => retire.versions.iter().map(Versions::component).collect(),
        Promote(_) | Resume(_) | Rollout(_) | Import(_) | Ship(_) | CancelShipment(_) => moved(),
        Stage(stage) => vec![&stage.release.component],
        Discard(discard) => vec![&discard.release.component],
        OpenCandidate(identity) => identity.releases.iter().map(|id| &id.component).collect(),
        Attest(attest) => of_candidate(&attest.candidate)?.collect(),
        Gate(gate) => of_candidate(&gate.candidate)?.collect(),
        Record(record) => {
            if role(request) != TeamRole::Stager {
                grant.check_every_channel()?;
            }
            let [a, b] = &record.pair;
            return grant.check_component(&a.component).or_else(|_| grant.check_component(&b.component));
        }
        Takedown(takedown) => {
            grant.check_every_channel()?;
            vec![&takedown.release.component]
        }
        Amend(amend) => {
            let amended = Amended::all(state, &decision.after, &decision.events);
            for channels in amended.map(|amended| amended.channels()) {
                // A release that is only staged may be meant for any channel.
                if channels.is_empty() {
                    grant.check_every_channel()?;
                }
                channels.iter().try_for_each(check_channel)?;
            }
            vec![&amend.release.component]
        }
        CreateChannel(create) => {
            let above = [vec![&create.from], state.ancestors(&create.from)].concat();
            // The name may still answer for the installs of an earlier channel.
            if state.side(&create.channel).is_some() {
                check_channel(&create.channel)?;
            }
            return grant.check_channel(&create.channel, &above);
        }
        DeleteChannel(delete) => {
            check_channel(&delete.channel)?;
            let mut own = state.own_tracks(&delete.channel).into_iter().flat_map(|own| own.keys());
            return own.try_for_each(|name| grant.check_component(name));
        }
        NoteSite(_) | SignIn(_) | SignOut(_) => return Ok(()),
        // These are judged by the request that was proposed, as they are planned.
        Approve(_) | Cancel(_) => return Ok(()),
        Apply(_)
        | ImportAll(_)
        | SetKey(_)
        | RotateKey(_)
        | SetRoot(_)
        | Recover(_)
        | Renew
        | Expire(_)
        | Sweep(_)
        | IssueToken(_)
        | RevokeToken(_)
        | NoteAdminToken
        | Settle(_)
        | Rebind(_)
        | StepRamp(_)
        | HaltOnAlarm(_)
        | HaltOnCheck(_)
        | Advance(_)
        | Arrive { .. }
        | NoteWait(_)
        | ExpireChannel { .. }
        | Follow(_)
        | EndSupport(_) => {
            return grant.check_unscoped();
        }
    };
    decision.channel.iter().try_for_each(check_channel)?;
    components.into_iter().try_for_each(|component| grant.check_component(component))
}
