//! The shipments on the agenda: which of their releases can go now.

use std::collections::BTreeSet;

use flotilla_compat::{Platform, ReleaseId};

use super::agenda::{Agenda, Due};
use super::wait::{Wait, Waiting, WayOn};
use super::windows;
use crate::channel::{Catalogue, Progress, Shipment, Stopped};
use crate::plan::commands::advance::Advance;
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::request::Request;
use crate::plan::world::World;
use crate::problem::Result;

pub(super) fn add(agenda: &mut Agenda, world: World, channel: &Catalogue) -> Result<()> {
    for shipment in world.state.open_shipments(&channel.channel) {
        let id = shipment.id;
        if shipment.has_arrived(channel) {
            let request = Request::Arrive { shipment: id };
            agenda.due.push(Due { id: Some(id), decision: decide(world, &request)?, request });
            continue;
        }
        let waiting =
            |wait, platform, until| Waiting { id, channel: channel.channel.clone(), wait, platform, until };
        let is_shipped =
            |platform: &_| channel.components.values().any(|listing| listing.platforms.contains(platform));
        for (platform, entry) in
            shipment.stops(channel).into_iter().filter(|(platform, _)| is_shipped(platform))
        {
            let way_on = way_on(shipment, channel, platform);
            agenda.waits.push(waiting(Wait::Stopped { entry, way_on }, Some(platform), None));
        }
        for release in shipment.releases() {
            for (platform, progress) in shipment.progress(channel, release) {
                if progress == Progress::SetByHand {
                    agenda.waits.push(waiting(
                        Wait::SetByHand { release: release.clone() },
                        Some(platform),
                        None,
                    ));
                }
                let is_offered = matches!(progress, Progress::Held | Progress::Ramping | Progress::SetByHand);
                for hold in channel.holds(release, platform).iter().filter(|_| is_offered).cloned() {
                    let until = windows::leave_at(world, channel, &hold.component, &hold.versions, platform);
                    agenda.waits.push(waiting(
                        Wait::Field { release: release.clone(), hold },
                        Some(platform),
                        until,
                    ));
                }
            }
        }
        let next = next_in_line(shipment, channel);
        if next.is_empty() {
            continue;
        }
        let (request, decision) = best_step(world, shipment, &next)?;
        if decision.blockers.is_empty() {
            agenda.due.push(Due { id: Some(id), request, decision });
            continue;
        }
        // Each is asked about alone, since one may be free to go before the others are.
        for release in &next {
            let (_, decision) = step(world, shipment, std::slice::from_ref(release))?;
            let until = windows::clears_at(world, channel, &decision);
            agenda.waits.push(waiting(Wait::Blocked(decision.into()), None, until));
        }
    }
    Ok(())
}

fn way_on(shipment: &Shipment, channel: &Catalogue, platform: Platform) -> WayOn {
    // One command ends or resumes it on every platform.
    let stopped = shipment.stopped_releases(channel);
    let (mut narrowed, halted): (Vec<_>, Vec<_>) =
        stopped.partition(|(.., stop)| stop.how == Stopped::Narrowed);
    narrowed.retain(|(_, on, _)| *on == platform);
    if halted.iter().any(|(id, on, _)| channel.offering(id, *on).is_some_and(|one| one.is_recalled())) {
        return WayOn::Cancel;
    }
    if !halted.is_empty() {
        return WayOn::Resume(
            BTreeSet::from_iter(halted.into_iter().map(|(id, ..)| id.clone())).into_iter().collect(),
        );
    }
    if let Some(offering) = narrowed.first().and_then(|(id, ..)| channel.offering(id, platform)) {
        let ramp = shipment.cargo.ramp.as_ref().map(|ramp| ramp.above(offering.share.percent));
        return WayOn::Widen(narrowed[0].0.clone(), ramp);
    }
    // None of its releases is stopped, so naming one that is under way only continues the shipment.
    let is_under_way =
        |id: &&ReleaseId| shipment.progress(channel, id).iter().any(|(_, at)| *at != Progress::Done);
    WayOn::Resume(shipment.releases().filter(is_under_way).take(1).cloned().collect())
}

/// For each component, the lowest release that has yet to be set going, unless one below it is still on its way.
pub(super) fn next_in_line(shipment: &Shipment, channel: &Catalogue) -> Vec<ReleaseId> {
    let stops = shipment.stops(channel);
    let is_at = |id: &ReleaseId, wanted: &[Progress]| {
        let progress = shipment.progress(channel, id);
        progress.iter().any(|(platform, progress)| !stops.contains_key(platform) && wanted.contains(progress))
    };
    let is_unfinished =
        |id: &&ReleaseId| is_at(id, &[Progress::Pending, Progress::Ramping, Progress::SetByHand]);
    let mut lowest = Vec::from_iter(shipment.releases().filter(is_unfinished));
    lowest.dedup_by_key(|id| &id.component);
    lowest.into_iter().filter(|id| is_at(id, &[Progress::Pending])).cloned().collect()
}

pub(super) fn step(world: World, shipment: &Shipment, releases: &[ReleaseId]) -> Result<(Request, Decision)> {
    let request = Request::Advance(Advance { shipment: shipment.id, releases: releases.to_vec() });
    let decision = decide(world, &request)?;
    Ok((request, decision))
}

/// All of `next` at once, or else as many as the review lets go together. If that is none, the refusal of all.
fn best_step(world: World, shipment: &Shipment, next: &[ReleaseId]) -> Result<(Request, Decision)> {
    let mut best = step(world, shipment, next)?;
    if best.1.blockers.is_empty() || next.len() == 1 {
        return Ok(best);
    }
    let mut chosen = Vec::new();
    for release in next {
        chosen.push(release.clone());
        let tried = step(world, shipment, &chosen)?;
        if tried.1.blockers.is_empty() {
            best = tried;
        } else {
            chosen.pop();
        }
    }
    Ok(best)
}
