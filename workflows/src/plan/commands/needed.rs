//! The releases that `gc` must leave: those that clients run, pass through, or would fall back to.

use std::collections::BTreeSet;

use flotilla_compat::{Name, Platform, ReleaseId, Version};

use super::cascade::culprits;
use super::discard::why_in_use;
use crate::channel::{Catalogue, Listing, Offering, Status, Step, Track};
use crate::ledger::State;
use crate::problem::Result;
use crate::release::Release;

/// `kept` are needed already. `targets` is how many rollback targets stay below each baseline.
pub(super) fn releases(
    state: &State,
    targets: usize,
    mut kept: BTreeSet<ReleaseId>,
) -> Result<BTreeSet<ReleaseId>> {
    for name in state.config().components.keys() {
        let lowest = lowest_needed(state, name, targets);
        let ids = state.releases(name).map(|release| &release.id);
        kept.extend(ids.filter(|id| Some(&id.version) >= lowest && !is_abandoned(state, id)).cloned());
    }
    for (component, tracks) in state.followers().flat_map(|(_, side)| &side.own) {
        for track in tracks.values() {
            let offered =
                whole(track).take(targets.saturating_add(1)).chain(track.rolling()).chain(track.halted());
            kept.extend(offered.map(|offering| ReleaseId::new(component, &offering.version)));
        }
    }
    let channels = state.main_channels();
    let catalogues = channels.iter().map(|channel| state.catalogue(channel)).collect::<Result<Vec<_>>>()?;
    let places =
        || catalogues.iter().flat_map(|one| Platform::ALL.iter().map(move |platform| (one, *platform)));
    for (catalogue, platform) in places() {
        for name in catalogue.components.keys() {
            kept.extend(after_rollbacks(state, catalogue, platform, name, targets));
        }
    }
    let mut unexamined = Vec::from_iter(kept.iter().cloned());
    while let Some(id) = unexamined.pop() {
        for (catalogue, platform) in places() {
            let needs = needs_of(catalogue, platform, &id).unwrap_or_default();
            unexamined.extend(needs.into_iter().filter(|need| kept.insert(need.clone())));
        }
    }
    Ok(kept)
}

/// Whether only side channels that have ended ever had it, and nobody has asked for it since.
fn is_abandoned(state: &State, id: &ReleaseId) -> bool {
    let sides = state.sides_that_had(id);
    let has_it =
        |side| Platform::ALL.iter().any(|platform| state.own_offering(side, id, *platform).is_some());
    !sides.is_empty()
        && !state.was_shown_widely(id)
        && !sides.iter().any(has_it)
        && state.candidates().all(|candidate| candidate.gated(id).is_none())
        && why_in_use(state, id).is_none()
}

/// The lowest version of a component that any channel still has a use for. Everything from there
/// up stays: in the field or not, it may be a stepping stone, or be promoted further.
fn lowest_needed<'a>(state: &'a State, component: &Name, targets: usize) -> Option<&'a Version> {
    let per_track = state.tracks(component).flat_map(|track| {
        let baselines = whole(track).take(targets.saturating_add(1)).chain(track.halted());
        baselines.map(|offering| &offering.version).chain(track.field().first())
    });
    per_track.min()
}

/// The releases that are live for everyone, highest first.
fn whole(track: &Track) -> impl Iterator<Item = &Offering> {
    track.live().filter(|offering| !offering.is_partial())
}

/// What the channel would offer as one component is rolled back again and again, and takes with it
/// whatever does not work with its older releases.
fn after_rollbacks(
    state: &State,
    catalogue: &Catalogue,
    platform: Platform,
    component: &Name,
    times: usize,
) -> Vec<ReleaseId> {
    let old = catalogue.violations(platform);
    let mut supposed = catalogue.clone();
    let mut offered = Vec::new();
    for _ in 0..times {
        let Some(baseline) = supposed.track(component, platform).and_then(Track::baseline) else { break };
        let mut stopping = Some(ReleaseId::new(component, &baseline.version));
        while let Some(release) = stopping.and_then(|id| state.find(&id)) {
            supposed.suppose(release, platform, &Step::Withdraw);
            stopping = culprits(state, &old, &supposed, platform).next().map(|(id, _)| id);
        }
        offered.extend(supposed.heads(platform).map(|(release, _)| release.id.clone()));
    }
    offered
}

/// What a release that the channel may offer leans on: the newest release that meets each of its
/// requirements, and the stepping stones that lead up to it.
fn needs_of(catalogue: &Catalogue, platform: Platform, id: &ReleaseId) -> Option<Vec<ReleaseId>> {
    let listing = catalogue.components.get(&id.component)?;
    let track = listing.track(platform)?;
    track.offering(&id.version).filter(|offering| offering.status() != Status::Withdrawn)?;
    let contract = &listing.release(&id.version)?.contract;

    let mut needs = Vec::new();
    for required in &contract.requires {
        for supplier in catalogue.components.values() {
            let meets = |release: &Release| {
                let mut bundled =
                    release.contract.bundles.iter().filter_map(|(name, v)| catalogue.part(name, v));
                release.part().satisfies(required) || bundled.any(|part| part.satisfies(required))
            };
            needs.extend(newest(supplier, platform, meets));
        }
    }
    if let Some(range) = &contract.upgrade_from {
        let leads_here =
            |stone: &Release| stone.id.version < id.version && range.covers(stone.part().seen_as);
        // A range with an upper end may leave out the stones that are found by their reach.
        if !range.covers(&id.version) {
            needs.extend(newest(listing, platform, leads_here));
        }
        let below = whole(track).map(|offering| &offering.version).filter(|version| **version < id.version);
        let stones = listing.stones(std::iter::once(&id.version).chain(below));
        needs.extend(stones.map(|version| ReleaseId::new(&id.component, version)));
    }
    Some(needs)
}

fn newest(listing: &Listing, platform: Platform, is_meant: impl Fn(&Release) -> bool) -> Option<ReleaseId> {
    let mut releases =
        whole(listing.track(platform)?).filter_map(|offering| listing.release(&offering.version));
    releases.find(|release| is_meant(release)).map(|release| release.id.clone())
}
