//! The parts that the releases of one component play for installers on one platform.

use std::collections::BTreeSet;

use flotilla_compat::{Constraint, Platform};

use crate::channel::{Catalogue, Listing, Offering, Track};
use crate::release::Release;

/// One component on one platform.
pub(super) struct Shelf<'a> {
    catalogue: &'a Catalogue,
    listing: &'a Listing,
    platform: Platform,
    track: &'a Track,
    /// What every installer may take, highest first.
    open: Vec<&'a Release>,
}

impl<'a> Shelf<'a> {
    pub(super) fn of(catalogue: &'a Catalogue, listing: &'a Listing, platform: Platform) -> Option<Self> {
        let track = listing.track(platform)?;
        let installable = |offering: &Offering| {
            let release = listing.release(&offering.version).filter(|release| release.is_available())?;
            (!release.payload_in(offering)?.is_unread()).then_some(release)
        };
        let open = track.live().filter(|offering| !offering.is_partial()).filter_map(installable).collect();
        Some(Self { catalogue, listing, platform, track, open })
    }

    /// Every release ever offered, highest first.
    fn offered(&self) -> impl Iterator<Item = &'a Release> + use<'a> {
        let listing = self.listing;
        self.track.offerings().iter().rev().filter_map(|offering| listing.release(&offering.version))
    }

    /// The highest release, even if it is stopped.
    pub(super) fn newest(&self) -> Option<&'a Release> {
        self.offered().next()
    }

    /// What installs end on, inside the rollout and outside it, and on a system that is excluded.
    pub(super) fn heads(&self) -> impl Iterator<Item = &'a Release> + use<'a> {
        let top = self.track.top().and_then(|offering| self.listing.release(&offering.version));
        let is_for_every_system =
            |release: &&Release| release.amendment.exclusions(self.platform.os()).next().is_none();
        let for_every_system = self.open.iter().copied().find(is_for_every_system);
        [top, self.open.first().copied(), self.highest_that_counts(), for_every_system].into_iter().flatten()
    }

    /// A release for `any` platform does not count where what it requires is not shipped.
    fn highest_that_counts(&self) -> Option<&'a Release> {
        // Asking is slow, and releases that require the same names get the same answer.
        let mut asked = BTreeSet::new();
        self.open.iter().copied().find(|release| {
            let names = Vec::from_iter(release.contract.requires.iter().map(|required| &required.name));
            asked.insert(names) && self.catalogue.judges(&release.id, self.platform)
        })
    }

    /// The open releases below the baseline, highest first.
    pub(super) fn fallbacks(&self) -> impl Iterator<Item = &'a Release> {
        self.open.iter().copied().skip(1)
    }

    /// Every release, open or not, from the highest down to this many fallbacks below the baseline.
    pub(super) fn down_to(&self, fallbacks: usize) -> impl Iterator<Item = &'a Release> + use<'a> {
        let lowest = self.open.get(fallbacks).copied();
        self.offered().take_while(move |own| lowest.is_none_or(|lowest| own.id.version >= lowest.id.version))
    }

    /// The releases below the baseline that an install of some age must pass through.
    pub(super) fn stepping_stones(&self) -> Vec<&'a Release> {
        // These serve even a version that no channel has offered.
        let furthest_reaching = self.listing.stones(self.open.iter().map(|release| &release.id.version));
        let mut stones =
            Vec::from_iter(furthest_reaching.filter_map(|version| self.listing.release(version)));

        // A range may have an upper end, so each known version is also given the highest release that takes it.
        let mut waiting = Vec::from_iter(self.listing.releases.values());
        for alike in self.open.chunk_by(|a, b| a.contract.upgrade_from == b.contract.upgrade_from) {
            let highest = alike[0];
            waiting.retain(|installed| installed.id.version < highest.id.version);
            let count = waiting.len();
            waiting.retain(|installed| !takes(highest, installed));
            stones.extend((waiting.len() < count).then_some(highest));
        }
        stones.retain(|stone| self.open.first().is_some_and(|baseline| stone.id != baseline.id));
        stones
    }

    /// The recalled releases that an install may be unable to leave upward, each with the one below it.
    pub(super) fn rescues(&self, fallbacks: usize) -> Vec<(&'a Release, Option<&'a Release>)> {
        let recalled = self.track.offerings().iter().filter(|offering| offering.recall.is_some());
        let rescue = |offering: &Offering| {
            let release = self.listing.release(&offering.version)?;
            let (higher, lower) =
                self.open.split_at(self.open.partition_point(|open| open.id.version > offering.version));
            let has_way_up = higher.len() > fallbacks && higher.iter().any(|open| takes(open, release));
            (!has_way_up).then_some((release, lower.first().copied()))
        };
        recalled.filter_map(rescue).collect()
    }

    /// The highest releases here that meet what `other` requires, and the highest that can run beside it.
    pub(super) fn companions_of(&self, other: &Release) -> Vec<&'a Release> {
        let open = || self.open.iter().copied();
        let Some(name) = open().next().map(|own| &own.id.component).filter(|own| **own != other.id.component)
        else {
            return Vec::new();
        };
        let is_asked_of_us = |required: &&Constraint| {
            required.name == *name || self.listing.capabilities.contains(&required.name)
        };
        let requirements = other.contract.requires.iter().filter(is_asked_of_us);
        let suppliers = requirements.filter_map(|required| open().find(|own| own.part().satisfies(required)));
        suppliers.chain(open().find(|own| self.can_run_together(own, other))).collect()
    }

    /// The rebuilt rescues that would take a wrong step if they were judged by their own version.
    pub(super) fn misjudged_by(&self, destinations: &[&Release]) -> Vec<&'a Release> {
        let is_misjudged = |own: &&Release| {
            destinations
                .iter()
                .filter(|next| next.id.component == own.id.component)
                .any(|next| takes(next, own) != next.contract.upgrades_from(&own.id.version))
        };
        self.offered().filter(|own| own.restores.is_some()).filter(is_misjudged).collect()
    }

    /// The old releases that must be left before another component takes one of `stones`.
    ///
    /// Where the baseline can run beside a stone, the switch that brings the stone brings the baseline too.
    pub(super) fn holding_back(&self, stones: &[&Release]) -> Vec<&'a Release> {
        let Some(baseline) = self.open.first() else { return Vec::new() };
        let is_awkward = |stone: &&&Release| {
            stone.id.component != baseline.id.component && !self.can_run_together(baseline, stone)
        };
        let awkward = Vec::from_iter(stones.iter().filter(is_awkward));
        let holds_back = |own: &&Release| {
            awkward.iter().any(|stone| objects_to(own, stone) && !needs_newer_than(own, stone))
        };
        self.offered().filter(holds_back).collect()
    }

    fn can_run_together(&self, a: &Release, b: &Release) -> bool {
        let is_known_bad = self.catalogue.bad.get(&a.id).into_iter().flatten().any(|pair| pair.with == b.id);
        !is_known_bad && !objects_to(a, b) && !objects_to(b, a)
    }
}

fn takes(next: &Release, installed: &Release) -> bool {
    next.contract.upgrades_from(installed.part().seen_as)
}

/// Whether the contract of `holder` rules out `other`.
fn objects_to(holder: &Release, other: &Release) -> bool {
    let other = other.part();
    let is_unmet =
        |required: &Constraint| other.supplies(&required.name).is_some() && !other.satisfies(required);
    holder.contract.requires.iter().any(is_unmet)
        || holder.contract.conflicts.iter().any(|conflict| other.falls_under(conflict))
}

fn needs_newer_than(holder: &Release, other: &Release) -> bool {
    holder.contract.requires.iter().any(|required| {
        other.part().supplies(&required.name).is_some_and(|version| required.range.starts_above(version))
    })
}
