//! Deciding a new shipment: it is stored only with a way to its goal.

use flotilla_compat::ReleaseId;

use super::forecast::{Forecast, forecast};
use super::shipments::{next_in_line, step};
use super::wait::Wait;
use crate::channel::{Progress, Shipment, ShipmentId, Status};
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::promote::Promote;
use crate::plan::commands::request::Request;
use crate::plan::commands::ship::Ship;
use crate::plan::review::issue::{Found, Issue};
use crate::plan::search::safe_order;
use crate::plan::world::World;
use crate::problem::{Problem, Result};

/// How many times further bridge releases are looked for.
const MAX_ROUNDS: usize = 6;

/// Like [`decide`], and for a shipment, with its way or with what stands in that.
pub(crate) fn decide_with_way(world: World, request: &Request) -> Result<Decision> {
    let Request::Ship(asked) = request else { return decide(world, request) };
    let mut ship = asked.clone();
    let mut rounds = 0;
    loop {
        let mut decision = decide(world, &Request::Ship(ship.clone()))?;
        let id = ShipmentId(decision.after.seq());
        let Some(shipment) = decision.after.shipment(id).filter(|_| decision.blockers.is_empty()).cloned()
        else {
            return Ok(decision);
        };
        if let Some(refusal) = too_late(world, &ship, &shipment)? {
            return Ok(refused(decision, refusal));
        }
        let played = forecast(World { state: &decision.after, ..world }, &ship.scope.channel, id)?;
        if played.waits.is_empty() {
            decision.way = played.legs;
            return Ok(decision);
        }
        let dead_end = World { state: &played.state, now: played.now, ..world };
        let next = next_in_line(&shipment, &played.state.catalogue(&ship.scope.channel)?);
        let mut bridges = bridges(dead_end, &ship, &next).unwrap_or_default();
        bridges.retain(|bridge| !shipment.has(bridge));
        rounds += 1;
        if bridges.is_empty() || rounds == MAX_ROUNDS {
            let refusal = match next.is_empty() {
                true => stuck(dead_end, &played),
                false => step(dead_end, &shipment, &next)?.1,
            };
            return Ok(refused(decision, refusal));
        }
        ship.bridges.extend(bridges);
    }
}

/// The shipment's decision, blocked as one of its steps is.
fn refused(shipment: Decision, step: Decision) -> Decision {
    Decision {
        action: shipment.action,
        summary: shipment.summary,
        approvals_needed: shipment.approvals_needed,
        ..step
    }
}

pub(crate) fn as_promotion(ship: &Ship, releases: Vec<ReleaseId>) -> Request {
    Request::Promote(Promote {
        partial: ship.partial,
        allow_jump: ship.allow_jump,
        skip_order: ship.skip_order.clone(),
        accept_skew: ship.accept_skew.clone(),
        accept_permissions: ship.accept_permissions.clone(),
        ..Promote::new(ship.scope.clone(), releases)
    })
}

/// The refusal of a release that the channel has stopped, or has gone past. No waiting would help it.
fn too_late(world: World, ship: &Ship, shipment: &Shipment) -> Result<Option<Decision>> {
    let channel = world.state.catalogue(&ship.scope.channel)?;
    for id in shipment.releases() {
        let is_too_late = |(platform, progress): (_, Progress)| match progress {
            Progress::Stopped(_) => true,
            Progress::Done => {
                channel.offering(id, platform).is_none_or(|offering| offering.status() != Status::Live)
            }
            Progress::Pending | Progress::Ramping | Progress::SetByHand | Progress::Held => false,
        };
        if shipment.progress(&channel, id).into_iter().any(is_too_late) {
            let refusal = decide(world, &as_promotion(ship, vec![id.clone()]))?;
            return Ok(Some(refusal).filter(|refusal| !refusal.blockers.is_empty()));
        }
    }
    Ok(None)
}

/// The releases that the search for a safe order would offer on the way to `next`.
fn bridges(world: World, ship: &Ship, next: &[ReleaseId]) -> Option<Vec<ReleaseId>> {
    let request = as_promotion(ship, next.to_vec());
    let way = safe_order::find(world, &request, None, &decide(world, &request).ok()?)?;
    let mut bridges = Vec::new();
    for step in way
        .into_iter()
        .filter(|step| step.request.scope().is_some_and(|scope| scope.channel == ship.scope.channel))
    {
        match step.request {
            _ if step.needs_a_person => {}
            Request::Promote(promote) => bridges.extend(promote.releases),
            Request::Rollout(rollout) => {
                bridges.extend(rollout.components.iter().filter_map(|named| named.release()))
            }
            _ => {}
        }
    }
    bridges.sort();
    bridges.dedup();
    Some(bridges)
}

/// Why a shipment whose releases have all been set going would not arrive.
fn stuck(world: World, played: &Forecast) -> Decision {
    let blocked = played.waits.iter().find_map(|waiting| match &waiting.wait {
        Wait::Blocked(refusal) => Some(Decision::clone(refusal)),
        _ => None,
    });
    blocked.unwrap_or_else(|| {
        let held = played.waits.iter().find_map(|waiting| match &waiting.wait {
            Wait::Field { release, hold } => {
                Some(format!("{release} would be held for good, since {hold} cannot leave the field"))
            }
            _ => None,
        });
        let problem = Problem::refused("skew", held.unwrap_or("this shipment would never arrive".to_owned()))
            .hint("ship a bridge release first, one that works with both the old versions and the new");
        let found = Found { issue: Issue::Invalid(problem), channel: None, platforms: Vec::new() };
        Decision { blockers: vec![found], ..Decision::nothing(world) }
    })
}
