//! Which releases and files of a channel the installer's catalogue lists.

use std::collections::BTreeSet;

use flotilla_compat::{Name, ReleaseId, Version};

use crate::channel::{Catalogue, Listing, Track};
use crate::release::{File, Release};

/// How many of the newest releases of a component are listed, besides the older ones that matter.
const RECENT: usize = 100;

/// Some releases of one catalogue.
pub(super) struct Picked<'a>(BTreeSet<(&'a Name, &'a Version)>);

impl<'a> Picked<'a> {
    /// Every release that the channel has offered, by itself or inside another.
    pub(super) fn ever_offered(catalogue: &'a Catalogue) -> Self {
        Self::on_tracks(catalogue, |_, track| track.offerings().iter().map(|offering| &offering.version))
    }

    /// Those of them that can still matter to an installer.
    pub(super) fn notable(catalogue: &'a Catalogue) -> Self {
        Self::on_tracks(catalogue, notable)
    }

    /// The versions that `pick` finds on each track, and what those bundle.
    fn on_tracks<I: Iterator<Item = &'a Version>>(
        catalogue: &'a Catalogue,
        pick: fn(&'a Listing, &'a Track) -> I,
    ) -> Self {
        let mut picked = BTreeSet::new();
        for (name, listing) in &catalogue.components {
            let versions = listing.tracks().flat_map(|track| pick(listing, track));
            for release in versions.filter_map(|version| listing.release(version)) {
                picked.insert((name, &release.id.version));
                picked.extend(&release.contract.bundles);
            }
        }
        Self(picked)
    }

    pub(super) fn has(&self, id: &ReleaseId) -> bool {
        self.0.contains(&(&id.component, &id.version))
    }
}

/// The recent releases of a track, its stepping stones, and those that were recalled.
fn notable<'a>(listing: &'a Listing, track: &'a Track) -> impl Iterator<Item = &'a Version> {
    let ranked = track.offerings().iter().rev().enumerate();
    let recent = ranked.filter(|(rank, offering)| *rank < RECENT || offering.recall.is_some());
    let whole = track.live().filter(|offering| !offering.is_partial());
    recent
        .map(|(_, offering)| &offering.version)
        .chain(listing.stones(whole.map(|offering| &offering.version)))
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
