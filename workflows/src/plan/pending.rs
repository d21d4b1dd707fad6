//! Open proposals that would offer what someone is trying to stop.
//!
//! Stopping a live release voids them by itself. A release that is stopped already, or that is only
//! scheduled, leaves no such trace.

use flotilla_compat::{ChannelName, ReleaseId};

use super::{Halt, Plan, Request, Rollback, World, approval};
use crate::{End, Event, Problem, Proposal};

/// The open proposals that would offer one of `releases` on the channel, on any platform.
fn offering<'a>(
    world: World<'a>,
    channel: Option<&ChannelName>,
    releases: &[ReleaseId],
) -> Vec<(&'a Proposal, ReleaseId)> {
    let open = world.state.open_proposals().filter(|_| !releases.is_empty());
    open.filter_map(|proposal| {
        let (_, plan) = approval::replan(world, proposal).ok()?;
        let found = plan.moves().find(|one| one.step.offers() && releases.contains(&one.release))?;
        (plan.channel.as_ref() == channel).then(|| (proposal, found.release.clone()))
    })
    .collect()
}

/// Voids the proposals that would bring back what the plan would stop, were it not stopped already.
pub(super) fn void_returns(world: World, plan: &mut Plan) {
    let stopped = plan.already_stopped.iter().map(|(id, _)| id.clone());
    let stopped = stopped.filter(|id| world.author.grant.check_component(&id.component).is_ok());
    for (Proposal { id, .. }, release) in offering(world, plan.channel.as_ref(), &Vec::from_iter(stopped)) {
        plan.summary = match plan.events.is_empty() {
            true => format!("void {id}"),
            false => format!("{}; void {id}", plan.summary),
        };
        plan.events.push(Event::ProposalEnded { proposal: *id, end: End::Void });
        plan.notes.push(format!("{id} would offer {release} again, so this voids it"));
    }
}

/// Points from the refusal to stop what was never promoted to the proposal that would promote it.
pub(super) fn hinted(world: World, request: &Request, problem: Problem) -> Problem {
    let (Request::Halt(Halt { scope, components }) | Request::Rollback(Rollback { scope, components, .. })) =
        request
    else {
        return problem;
    };
    let named =
        components.iter().filter_map(|one| Some(ReleaseId::new(&one.component, one.version.as_ref()?)));
    let named = Vec::from_iter(named.filter(|_| problem.code == "not_promoted"));
    match offering(world, Some(&scope.channel), &named).first() {
        Some((Proposal { id, .. }, release)) => {
            problem.hint(format!("{id} would offer {release}; to stop that, run: flotilla cancel {id}"))
        }
        None => problem,
    }
}
