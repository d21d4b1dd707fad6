//! A rescue that needs approval. What it stops must not spread while the rest of it waits.

use std::collections::BTreeSet;

use flotilla_compat::listed;

use super::pending::void_returns;
use crate::channel::{Move, Step};
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::request::Request;
use crate::plan::commands::rescue::Rescue;
use crate::plan::commands::selector::Selector;
use crate::plan::world::World;
use crate::problem::Result;
use crate::team::Via;

/// A change that is about to be proposed, in two parts.
pub(super) struct Split {
    /// What the proposing entry does itself.
    pub(super) at_once: Decision,
    /// What the proposal asks for, and its decision once that entry is in.
    pub(super) request: Request,
    pub(super) rest: Decision,
}

pub(super) fn split(world: World, request: &Request, whole: &Decision) -> Result<Split> {
    let Request::Rescue(rescue) = request else {
        return Ok(Split {
            at_once: Decision::nothing(world),
            request: request.clone(),
            rest: whole.clone(),
        });
    };
    let mut at_once = withdrawal(world, rescue, whole).unwrap_or_else(|| Decision {
        channel: whole.channel.clone(),
        stopped_before: whole.stopped_before.clone(),
        ..Decision::nothing(world)
    });
    void_returns(world, &mut at_once);
    let state = &world.state.with(&at_once.events, world.now)?;
    let world = World { state, ..world };
    let rest = decide(world, request)?;
    // "The latest promotion" would come to mean another one, so the proposal names its releases.
    let mut components = Vec::from_iter(rest.stopped_before.iter().map(|(id, _)| Selector::of(id)));
    components.dedup();
    let named = Request::Rescue(Rescue { components, ..rescue.clone() });
    let is_same =
        rescue.to.is_none() && decide(world, &named).is_ok_and(|other| other.digest() == rest.digest());
    Ok(Split { at_once, request: if is_same { named } else { request.clone() }, rest })
}

/// The plain rollback that a rescue begins with, if that moves something, and leaves all the rest
/// of `whole` still to be decided.
fn withdrawal(world: World, rescue: &Rescue, whole: &Decision) -> Option<Decision> {
    let first = decide(world, &Request::Rollback(rescue.rollback())).ok()?;
    first.moves().next()?;
    let rest = decide(World { state: &first.after, ..world }, &Request::Rescue(rescue.clone())).ok()?;
    let is_kept = |one: &Move| first.moves().chain(rest.moves()).any(|other| other == one);
    whole.moves().all(is_kept).then_some(first)
}

/// Says what becomes of the releases that a rescue stops, while it waits for approval.
pub(super) fn note(world: World, rescue: &Rescue, decision: &mut Decision) {
    if decision.approvals_needed == 0 || world.author.via == Via::Store || !decision.blockers.is_empty() {
        return;
    }
    let stopped = |decision: &Decision| {
        let stops = decision.moves().filter(|one| matches!(one.step, Step::Withdraw | Step::Halt));
        listed(BTreeSet::from_iter(stops.map(|one| &one.release)))
    };
    if let Some(first) = withdrawal(world, rescue, decision) {
        decision
            .notes
            .push(format!("this stops {} at once; only the rescue waits for approval", stopped(&first)));
        decision.process.withdraws_at_once = true;
    } else if !stopped(decision).is_empty() {
        let (channel, live) = (&rescue.scope.channel, stopped(decision));
        decision.notes.push(format!("until it is approved, {channel} goes on offering {live}; a halt needs no approval, but voids this, so halt first"));
    }
}
