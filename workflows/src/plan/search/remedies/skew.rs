//! Remedies for skew: sending the releases one after another, and retiring versions in between.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Platform, ReleaseId, Target, Version};

use super::{Case, MAX_PIECES, Remedy, only};
use crate::plan::commands::request::Request;
use crate::plan::commands::retire::{Retire, Versions};
use crate::plan::commands::scope::Scope;
use crate::plan::review::issue::{Found, Hazard, Issue};
use crate::plan::search::goal::Move;
use crate::release::Release;

impl<'a> Case<'a> {
    pub(super) fn hazards(&self) -> impl Iterator<Item = (&'a Found, &'a Hazard)> + use<'a> {
        self.refusal.blockers.iter().filter_map(|found| {
            if let Issue::Skew(hazard) = &found.issue { Some((found, hazard)) } else { None }
        })
    }

    /// Whether retiring cannot clear a hazard, since the channel would go on offering one of its versions.
    fn is_stuck(&self, found: &Found, hazard: &Hazard) -> bool {
        let Some(change) = self.channel(found) else { return true };
        let is_pinned = |platform: &Platform| {
            let Some(track) = change.before.track(&hazard.component, *platform) else { return true };
            let mut heads = [track.baseline(), track.rolling()].into_iter().flatten();
            heads.any(|head| hazard.versions.contains(&head.version))
                || !hazard.versions.is_subset(track.field())
        };
        hazard.versions.is_empty() || found.platforms.iter().any(is_pinned)
    }

    pub(super) fn avoid_skew(&self, first: &Found, hazard: &Hazard) -> Option<Vec<Remedy>> {
        let stuck = Vec::from_iter(self.hazards().filter(|(found, hazard)| self.is_stuck(found, hazard)));
        if stuck.is_empty() {
            return Some(vec![self.after(self.retirements()?)]);
        }
        let (found, hazard) = stuck.first().copied().unwrap_or((first, hazard));
        let mut remedies = self.finish_rollouts(found, stuck.iter().map(|(_, hazard)| &hazard.component));

        let mut moving = self.refusal.offered();
        if moving.len() > 1 {
            // What others wait for goes first, and what waits goes last.
            let waits = |id: &ReleaseId| stuck.iter().any(|(_, hazard)| hazard.release == *id);
            let is_awaited =
                |id: &ReleaseId| stuck.iter().any(|(_, hazard)| hazard.component == id.component);
            moving.sort_by_key(|id| (waits(id), !is_awaited(id)));
            for id in moving.iter().take(MAX_PIECES) {
                let rest = only(&self.step.request, moving.iter().copied().filter(|other| other != id))?;
                let first = vec![only(&self.step.request, [*id])?.into()];
                remedies.push(Remedy { first, then: Move { request: rest, ..self.step.clone() } });
            }
            return Some(remedies);
        }
        let leads_on = |piece: &&std::sync::Arc<Release>| {
            piece.id != hazard.release
                && hazard.range_to_reach().is_none_or(|range| range.covers(&piece.id.version))
        };
        let pieces = self.best(self.staged(&hazard.component, *found.platforms.first()?).filter(leads_on));
        remedies.extend(pieces.iter().filter_map(|piece| Some(self.after([self.promotion_of(piece)?]))));
        Some(remedies)
    }

    /// The retirements that clear every hazard: one for each set of platforms that needs the same.
    fn retirements(&self) -> Option<Vec<Request>> {
        let scope = self.scope()?;
        let mut doomed: BTreeMap<(&Name, Platform), Doomed> = BTreeMap::new();
        let mut before = None;
        for (found, hazard) in self.hazards() {
            before = Some(&self.channel(found)?.before);
            for &platform in &found.platforms {
                let Doomed { versions, floor } = doomed.entry((&hazard.component, platform)).or_default();
                versions.extend(hazard.versions.iter().cloned());
                *floor = floor.take().max(hazard.range_to_reach().and_then(|range| range.minimum()));
            }
        }
        let mut wanted: Vec<(&Name, Vec<Versions>, Vec<Platform>)> = Vec::new();
        for ((name, platform), Doomed { versions, floor }) in doomed {
            let versions = retired_as(before?.components.get(name)?, name, platform, versions, floor)?;
            match wanted.iter_mut().find(|(other, known, _)| *other == name && *known == versions) {
                Some((.., platforms)) => platforms.push(platform),
                None => wanted.push((name, versions, vec![platform])),
            }
        }
        let mut retirements: Vec<Retire> = Vec::new();
        for (name, versions, platforms) in wanted {
            let shipped =
                before?.components.get(name)?.platforms.iter().filter(|platform| scope.includes(**platform));
            let scope = match shipped.count() == platforms.len() {
                true => scope.clone(),
                false => {
                    Scope { platforms: platforms.into_iter().map(Target::Only).collect(), ..scope.clone() }
                }
            };
            match retirements.iter_mut().find(|known| known.scope == scope) {
                Some(known) => known.versions.extend(versions),
                None => retirements.push(Retire::new(scope, versions)),
            }
        }
        Some(retirements.into_iter().map(Request::Retire).collect())
    }

    pub(super) fn retire_those_before(&self, found: &Found, stone: &ReleaseId) -> Option<Vec<Remedy>> {
        let Request::Retire(retire) = &self.step.request else { return None };
        let listing = self.channel(found)?.after.components.get(&stone.component)?;
        let mut versions = retire.versions.clone();
        for &platform in &found.platforms {
            let passing = listing
                .track(platform)?
                .field()
                .iter()
                .filter(|from| listing.path(platform, from).any(|next| *next == stone.version));
            for id in passing.map(|version| Versions::Exactly(ReleaseId::new(&stone.component, version))) {
                versions.extend((!versions.contains(&id)).then_some(id));
            }
        }
        (versions != retire.versions)
            .then(|| vec![self.instead(Request::Retire(Retire { versions, ..retire.clone() }))])
    }
}

/// The versions of a component that must leave the field.
#[derive(Default)]
struct Doomed {
    versions: BTreeSet<Version>,
    /// The lowest version that a contract asks for.
    floor: Option<Version>,
}

/// A range if one tells the versions to retire from those to keep, and otherwise each by name.
fn retired_as(
    listing: &crate::channel::Listing,
    name: &Name,
    platform: Platform,
    mut versions: BTreeSet<Version>,
    floor: Option<Version>,
) -> Option<Vec<Versions>> {
    let field = listing.track(platform)?.field();
    // A stepping stone cannot be retired ahead of the versions that pass through it.
    let passing =
        field.iter().filter(|from| listing.path(platform, from).any(|next| versions.contains(next)));
    versions.extend(Vec::from_iter(passing.cloned()));
    let kept = Vec::from_iter(field.difference(&versions));
    let mut ranges = floor.iter().chain(kept.first().copied()).filter_map(|bound| {
        let [major, minor, patch, _] = bound.numbers();
        let third = if patch == 0 { String::new() } else { format!(".{patch}") };
        format!("{name} <{major}.{minor}{third}").parse::<Versions>().ok()
    });
    let tells_apart = |range: &Versions| {
        versions.iter().all(|one| range.include(one)) && !kept.iter().any(|one| range.include(one))
    };
    let each = || versions.iter().map(|version| Versions::Exactly(ReleaseId::new(name, version))).collect();
    Some(ranges.find(tells_apart).map_or_else(each, |range| vec![range]))
}
