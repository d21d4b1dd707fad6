//! Open proposals that would offer what someone is trying to stop.
//!
//! Stopping a live release voids them by itself. A release that is stopped already, or that is only
//! scheduled, leaves no such trace.

use flotilla_compat::ReleaseId;

use super::draft::Draft;
use super::selector::Picked;
use super::{Request, Selector, approval};
use crate::{End, Event, Move, Problem, Proposal, Status};

/// The open proposals that would offer one of `releases` within the draft's scope.
fn offering<'a>(draft: &Draft<'a>, releases: &[ReleaseId]) -> Vec<(&'a Proposal, ReleaseId)> {
    // None of these comes back here when it is planned.
    let may_offer = |request: &Request| match request {
        Request::Promote(_) | Request::Resume(_) | Request::Import(_) => true,
        Request::Rollback(rollback) => rollback.to.is_some(),
        _ => false,
    };
    let is_meant = |one: &&Move| {
        one.step.offers() && draft.scope.includes(one.platform) && releases.contains(&one.release)
    };
    let open = draft.world.state.open_proposals().filter(|_| !releases.is_empty());
    open.filter_map(|proposal| {
        serde_json::from_value(proposal.request.clone()).ok().filter(may_offer)?;
        let (_, plan) = approval::replan(draft.world, proposal).ok()?;
        let found = plan.moves().find(is_meant).filter(|_| plan.channel == draft.plan.channel)?;
        Some((proposal, found.release.clone()))
    })
    .collect()
}

/// Voids the proposals that would bring back those of `picked` that are stopped already.
pub(super) fn void_returns(draft: &mut Draft, picked: &Picked) {
    let grant = &draft.world.author.grant;
    let stopped = picked.iter().filter(|(id, _, offering)| {
        offering.status() != Status::Live && grant.check_component(&id.component).is_ok()
    });
    for (proposal, id) in offering(draft, &Vec::from_iter(stopped.map(|(id, ..)| id.clone()))) {
        let event = Event::ProposalEnded { proposal: proposal.id, end: End::Void };
        if !draft.plan.events.contains(&event) {
            draft.plan.events.push(event);
            draft.plan.notes.push(format!("{} would offer {id} again, so this voids it", proposal.id));
        }
    }
}

/// Points from the refusal to stop what was never promoted to the proposal that would promote it.
pub(super) fn hinted(draft: &Draft, selectors: &[Selector], problem: Problem) -> Problem {
    let named =
        selectors.iter().filter_map(|one| Some(ReleaseId::new(&one.component, one.version.as_ref()?)));
    match offering(draft, &Vec::from_iter(named)).first().filter(|_| problem.code == "not_promoted") {
        Some((Proposal { id, .. }, release)) => {
            problem.hint(format!("{id} would offer {release}; to stop that, run: flotilla cancel {id}"))
        }
        None => problem,
    }
}
