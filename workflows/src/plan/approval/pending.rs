//! Open proposals that would offer what someone is trying to stop.
//!
//! Stopping a live release voids them by itself. A release that is stopped already, or that is only
//! scheduled, leaves no such trace.

use flotilla_compat::{ChannelName, ReleaseId};

use super::stored::proposed_request;
use crate::config::{Grant, TeamRole};
use crate::ledger::Event;
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::halt::Halt;
use crate::plan::commands::request::Request;
use crate::plan::commands::rescue::Rescue;
use crate::plan::commands::rollback::Rollback;
use crate::plan::commands::selector::Selector;
use crate::plan::world::World;
use crate::problem::Problem;
use crate::team::{End, ProposalId};

/// The open proposals that would offer one of `releases` on the channel, on any platform.
fn offering(
    world: World,
    channel: Option<&ChannelName>,
    releases: &[ReleaseId],
) -> Vec<(ProposalId, ReleaseId)> {
    let open = world.state.open_proposals().filter(|_| !releases.is_empty());
    open.filter_map(|proposal| {
        let decision = decide(world.at(proposal.at), &proposed_request(proposal)?).ok()?;
        let found = decision.moves().find(|one| one.step.offers() && releases.contains(&one.release))?;
        (decision.channel.as_ref() == channel).then(|| (proposal.id, found.release.clone()))
    })
    .collect()
}

/// Voids the proposals that would bring back what the decision would stop, were it not stopped already.
pub(super) fn void_returns(world: World, decision: &mut Decision) {
    let stopped = decision.stopped_before.iter().map(|(id, _)| id.clone());
    let may_stop = |id: &ReleaseId| {
        let covers = |grant: &Grant| {
            grant.check_component(&id.component)?;
            decision
                .channel
                .iter()
                .try_for_each(|channel| grant.check_channel(channel, &world.state.ancestors(channel)))
        };
        world.author.check(TeamRole::Responder, covers).is_ok()
    };
    let stopped = Vec::from_iter(stopped.filter(may_stop));
    for (id, release) in offering(world, decision.channel.as_ref(), &stopped) {
        decision.summary = match decision.events.is_empty() {
            true => format!("void {id}"),
            false => format!("{}; void {id}", decision.summary),
        };
        decision.events.push(Event::ProposalEnded { proposal: id, end: End::Void });
        decision.notes.push(format!("{id} would offer {release} again, so this voids it"));
    }
}

/// Points from the refusal to stop what was never promoted to the proposal that would promote it.
pub(super) fn hinted(world: World, request: &Request, problem: Problem) -> Problem {
    let (Request::Halt(Halt { scope, components, .. })
    | Request::Rollback(Rollback { scope, components, .. })
    | Request::Rescue(Rescue { scope, components, .. })) = request
    else {
        return problem;
    };
    let is_unpromoted = |id: &ReleaseId| {
        let tracks = world.state.platform_tracks(&scope.channel, &id.component);
        tracks.filter_map(|track| track.offering(&id.version)).next().is_none()
    };
    let named = Vec::from_iter(components.iter().filter_map(Selector::release).filter(is_unpromoted));
    match offering(world, Some(&scope.channel), &named).first() {
        Some((id, release)) => {
            let cancel = vec!["cancel".to_owned(), id.to_string()];
            problem.advise(&format!("{id} would offer {release}; to stop that, run"), vec![cancel])
        }
        None => problem,
    }
}
