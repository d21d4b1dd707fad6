//! What happens to a bad release while its rollback waits for approval.

use std::collections::BTreeSet;

use flotilla_compat::listed;

use super::{Plan, Request, Rollback, World, plan};
use crate::{Move, Status, Step, Via};

/// The plain rollback to commit before `request` is proposed, with its plan. A bad release must not
/// spread while its rescue waits for approval.
pub fn retreat_before(world: World, request: &Request, whole: &Plan) -> Option<(Request, Plan)> {
    let Request::Rollback(rollback @ Rollback { rescue: true, .. }) = request else { return None };
    if whole.approvals_needed == 0 || !whole.blockers.is_empty() || world.author.via == Via::Store {
        return None;
    }
    let plain = Request::Rollback(Rollback {
        to: rollback.to,
        ..Rollback::new(rollback.scope.clone(), rollback.components.clone())
    });
    let plan = plan(world, &plain).ok()?;
    let is_free = plan.approvals_needed == 0 && plan.blockers.is_empty();
    (is_free && plan.moves().next().is_some()).then_some((plain, plan))
}

/// Says what becomes of the live releases that a rollback stops, while it waits for approval.
pub(super) fn note(world: World, request: &Request, plan: &mut Plan) {
    let (Request::Rollback(_), Some(channel), 1..) = (request, &plan.channel, plan.approvals_needed) else {
        return;
    };
    let is_live = |one: &&Move| {
        let track = world.state.track(channel, &one.release.component, one.platform);
        let offering = track.and_then(|track| track.offering(&one.release.version));
        offering.is_some_and(|offering| offering.status() == Status::Live)
    };
    let stopped = plan.moves().filter(|one| matches!(one.step, Step::Withdraw | Step::Halt)).filter(is_live);
    let stopped = listed(BTreeSet::from_iter(stopped.map(|one| &one.release)));
    if stopped.is_empty() || world.author.via == Via::Store || !plan.blockers.is_empty() {
        return;
    }
    plan.notes.push(match retreat_before(world, request, plan) {
        Some(_) => format!("this withdraws {stopped} at once; only the rescue waits for approval"),
        None => format!("until it is approved, {channel} goes on offering {stopped}; a halt needs no approval, but voids this, so halt first"),
    });
}
