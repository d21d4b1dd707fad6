//! Which releases and files of a channel the installer's catalogue lists.
//!
//! Every promotion stores a catalogue and every installer downloads it, so a release is listed only
//! while some install could still take it, leave it, or be held back by it.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Platform, ReleaseId, Version};

use super::shelf::Shelf;
use crate::channel::{Catalogue, Listing};
use crate::release::{File, Release};

/// How many releases below the baseline stay on offer, for a machine on which the baseline fails.
const FALLBACKS: usize = 1;
/// How many releases below those keep their contracts, for a machine on which the fallbacks fail too.
const FORMER_FALLBACKS: usize = 1;

/// How much the catalogue says of a release. Each level includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Contract,
    /// Its files, and how it is offered.
    Offer,
}

/// The releases of one catalogue that are listed.
#[derive(Default)]
pub(super) struct Picked<'a>(BTreeMap<&'a ReleaseId, Detail>);

impl<'a> Picked<'a> {
    /// Every release that the channel has offered, by itself or inside another.
    pub(super) fn ever_offered(catalogue: &'a Catalogue) -> Self {
        let mut picked = Self::default();
        for listing in catalogue.components.values() {
            for offering in listing.tracks().flat_map(|track| track.offerings()) {
                picked.add(listing.release(&offering.version), Detail::Offer);
            }
        }
        picked.add_bundled(catalogue);
        picked
    }

    /// Those of them that can still matter to an installer.
    pub(super) fn notable(catalogue: &'a Catalogue) -> Self {
        let mut picked = Self::default();
        for platform in Platform::ALL {
            picked.add_platform(catalogue, *platform);
        }
        picked.add_bundled(catalogue);
        picked
    }

    pub(super) fn of(releases: impl IntoIterator<Item = (&'a Release, Detail)>) -> Self {
        let mut picked = Self::default();
        releases.into_iter().for_each(|(release, detail)| picked.add([release], detail));
        picked
    }

    pub(super) fn detail(&self, id: &ReleaseId) -> Option<Detail> {
        self.0.get(id).copied()
    }

    pub(super) fn has(&self, id: &ReleaseId) -> bool {
        self.0.contains_key(id)
    }

    fn add(&mut self, releases: impl IntoIterator<Item = &'a Release>, detail: Detail) {
        for release in releases {
            let held = self.0.entry(&release.id).or_insert(detail);
            *held = detail.max(*held);
        }
    }

    fn add_bundled(&mut self, catalogue: &'a Catalogue) {
        let find = |(name, version): (&Name, &Version)| catalogue.release(name, version);
        let carriers = self.0.keys().filter_map(|id| find((&id.component, &id.version)));
        let bundled = Vec::from_iter(carriers.flat_map(|carrier| &carrier.contract.bundles).filter_map(find));
        self.add(bundled, Detail::Contract);
    }

    fn add_platform(&mut self, catalogue: &'a Catalogue, platform: Platform) {
        let listings = catalogue.components.values();
        let shelves = Vec::from_iter(listings.filter_map(|listing| Shelf::of(catalogue, listing, platform)));
        let mut destinations = Vec::new();
        let mut stones = Vec::new();
        for shelf in &shelves {
            self.add(shelf.heads(), Detail::Offer);
            self.add(shelf.newest(), Detail::Offer);
            self.add(shelf.down_to(FALLBACKS + FORMER_FALLBACKS).filter(has_terms), Detail::Contract);
            destinations.extend(shelf.heads());
            destinations.extend(shelf.fallbacks().take(FALLBACKS));
            stones.extend(shelf.stepping_stones());
            for (recalled, refuge) in shelf.rescues(FALLBACKS) {
                self.add([recalled], Detail::Offer);
                destinations.extend(refuge);
            }
        }
        destinations.extend(&stones);
        let destinations = with_companions(&shelves, destinations);

        for shelf in &shelves {
            self.add(shelf.misjudged_by(&destinations), Detail::Contract);
            self.add(shelf.holding_back(&stones), Detail::Contract);
        }
        self.add(destinations, Detail::Offer);
    }
}

/// An installer takes a release that is not listed for one with no terms.
fn has_terms(release: &&Release) -> bool {
    !release.contract.is_empty() || release.restores.is_some()
}

/// Adds whatever must be installed beside `releases`, and beside those in turn.
fn with_companions<'a>(shelves: &[Shelf<'a>], mut releases: Vec<&'a Release>) -> Vec<&'a Release> {
    let mut seen = BTreeSet::new();
    let mut all = Vec::new();
    while let Some(release) = releases.pop() {
        if seen.insert(&release.id) {
            releases.extend(shelves.iter().flat_map(|shelf| shelf.companions_of(release)));
            all.push(release);
        }
    }
    all
}

/// The files of a release that the channel has offered, and that are still public.
pub(super) fn offered_files<'a>(
    listing: &'a Listing,
    release: &'a Release,
) -> impl Iterator<Item = &'a File> {
    let offerings = Vec::from_iter(listing.tracks().filter_map(|track| track.offering(&release.id.version)));
    release.files.iter().filter(move |file| {
        let reference = file.reference();
        offerings.iter().any(|offering| offering.files.contains(&reference)) && !release.is_taken_down(file)
    })
}
