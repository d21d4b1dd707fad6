//! A rollback that needs approval. What it stops must not spread while the rest of it waits.

use std::collections::BTreeSet;

use flotilla_compat::{ReleaseId, listed};

use super::request::decide;
use super::{Plan, Request, Rollback, Selector, World, pending, plan};
use crate::{Move, Result, Status, Step, Via};

/// A change that is about to be proposed, in two parts.
pub(super) struct Split {
    /// What the proposing entry does itself.
    pub(super) at_once: Plan,
    /// What the proposal asks for, and its plan once that entry is in.
    pub(super) request: Request,
    pub(super) rest: Plan,
}

pub(super) fn split(world: World, request: &Request, whole: &Plan) -> Result<Split> {
    let Request::Rollback(rollback) = request else {
        return Ok(Split { at_once: Plan::default(), request: request.clone(), rest: whole.clone() });
    };
    let at_once = retreat(world, rollback, whole).unwrap_or_else(|| {
        let (channel, already_stopped) = (whole.channel.clone(), whole.already_stopped.clone());
        let mut voiding = Plan { channel, already_stopped, ..Plan::default() };
        pending::void_returns(world, &mut voiding);
        voiding
    });
    let state = &world.state.with(&at_once.events, world.now)?;
    let world = World { state, ..world };
    let rest = decide(world, request)?;
    // "The latest promotion" would come to mean another one, so the proposal names its releases.
    let named = |(id, _): &(ReleaseId, _)| Selector {
        component: id.component.clone(),
        version: Some(id.version.clone()),
    };
    let mut components = Vec::from_iter(rest.already_stopped.iter().map(named));
    components.dedup();
    let named = Request::Rollback(Rollback { components, ..rollback.clone() });
    let is_same =
        rollback.to.is_none() && decide(world, &named).is_ok_and(|plan| plan.digest() == rest.digest());
    Ok(Split { at_once, request: if is_same { named } else { request.clone() }, rest })
}

/// The plain rollback that a rescue begins with, if that moves something, needs no approval, and
/// leaves all the rest of `whole` still to be planned.
fn retreat(world: World, rollback: &Rollback, whole: &Plan) -> Option<Plan> {
    let plain =
        Rollback { to: rollback.to, ..Rollback::new(rollback.scope.clone(), rollback.components.clone()) };
    let first = rollback.rescue.then(|| plan(world, &Request::Rollback(plain)))?.ok()?;
    if first.approvals_needed > 0 || !first.blockers.is_empty() || first.moves().next().is_none() {
        return None;
    }
    let state = &world.state.with(&first.events, world.now).ok()?;
    let rest = decide(World { state, ..world }, &Request::Rollback(rollback.clone())).ok()?;
    let is_kept = |one: &Move| first.moves().chain(rest.moves()).any(|other| other == one);
    whole.moves().all(is_kept).then_some(first)
}

/// Says what becomes of the releases that a rollback stops, while it waits for approval.
pub(super) fn note(world: World, rollback: &Rollback, plan: &mut Plan) {
    if plan.approvals_needed == 0 || world.author.via == Via::Store || !plan.blockers.is_empty() {
        return;
    }
    let stops = |one: &&Move| matches!(one.step, Step::Withdraw | Step::Halt);
    if let Some(first) = retreat(world, rollback, plan) {
        let stopped = listed(BTreeSet::from_iter(first.moves().filter(stops).map(|one| &one.release)));
        plan.notes.push(format!("this stops {stopped} at once; only the rescue waits for approval"));
        plan.withdraws_at_once = true;
        return;
    }
    let channel = &rollback.scope.channel;
    let is_live = |one: &&Move| {
        let track = world.state.track(channel, &one.release.component, one.platform);
        let offering = track.and_then(|track| track.offering(&one.release.version));
        offering.is_some_and(|offering| offering.status() == Status::Live)
    };
    let live =
        listed(BTreeSet::from_iter(plan.moves().filter(stops).filter(is_live).map(|one| &one.release)));
    if !live.is_empty() {
        plan.notes.push(format!("until it is approved, {channel} goes on offering {live}; a halt needs no approval, but voids this, so halt first"));
    }
}
