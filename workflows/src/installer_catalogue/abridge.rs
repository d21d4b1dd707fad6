//! The catalogue that installers download. It is public, so it holds only what its channel has offered.
//!
//! Installed programs parse it, and refuse fields that they do not know. So it is built from a list
//! of what goes in, and that list cannot grow within one format.

use std::collections::BTreeSet;
use std::sync::Arc;

use flotilla_compat::{Name, Platform, ReleaseId, Version};
use flotilla_signing::Digest;

use crate::channel::{Catalogue, Listing, Releases, Step, Track};
use crate::release::{Details, File, Release, Role};

/// How many of the newest releases of a component are listed, besides the older ones that matter.
const RECENT: usize = 100;

/// The recent releases of a track, its stepping stones, and those that were recalled.
fn notable<'a>(listing: &'a Listing, track: &'a Track) -> impl Iterator<Item = &'a Version> {
    let ranked = track.offerings().iter().rev().enumerate();
    let recent = ranked.filter(|(rank, offering)| *rank < RECENT || offering.recall.is_some());
    let whole = track.live().filter(|offering| !offering.is_partial());
    recent.map(|(_, offering)| &offering.version).chain(listing.stones(whole.map(|one| &one.version)))
}

fn every_version<'a>(_: &'a Listing, track: &'a Track) -> impl Iterator<Item = &'a Version> {
    track.offerings().iter().map(|offering| &offering.version)
}

/// The files of a release that the channel has offered, and that are still public.
fn offered_files<'a>(listing: &'a Listing, release: &'a Release) -> impl Iterator<Item = &'a File> {
    let offerings = Vec::from_iter(listing.tracks().filter_map(|track| track.offering(&release.id.version)));
    release.files.iter().filter(move |file| {
        let reference = file.reference();
        offerings.iter().any(|offering| offering.files.contains(&reference)) && !release.is_taken_down(file)
    })
}

/// `bases` are the files that the channel has offered. The name of a delta gives away its base.
fn plain(listing: &Listing, release: &Release, bases: &BTreeSet<Digest>) -> Release {
    let is_listed = |file: &&File| {
        let is_whole = matches!(file.role, Role::Update | Role::Download);
        let is_delta = file.details.delta_base.is_some_and(|base| bases.contains(&base));
        file.elsewhere().is_none() && (is_whole || is_delta)
    };
    let file = |file: &File| {
        let Details { min_chromium, executable, health_check, delta_base, .. } = file.details.clone();
        let details = Details { min_chromium, executable, health_check, delta_base, ..Details::default() };
        File {
            details,
            path: file.path.clone(),
            ..File::new(file.platform, file.role, file.name.clone(), file.sha256, file.size)
        }
    };
    Release {
        id: release.id.clone(),
        kind: release.kind,
        contract: release.contract.clone(),
        notes: None,
        files: offered_files(listing, release).filter(is_listed).map(file).collect(),
        staged_at: jiff::Timestamp::UNIX_EPOCH,
        expired: !release.is_available(),
        taken_down: None,
        deltas_taken_down: Vec::new(),
        restores: release.restores.clone(),
    }
}

type Picked<'a> = BTreeSet<(&'a Name, &'a Version)>;

fn abridged_listing(name: &Name, listing: &Listing, offered: &Picked, kept: &Picked) -> Listing {
    let among = |picked: &Picked, version: &Version| picked.contains(&(name, version));
    let own = || listing.releases.values().filter(|release| among(offered, &release.id.version));
    let bases = own().flat_map(|release| offered_files(listing, release)).map(|file| file.sha256).collect();
    let releases = own().filter(|release| among(kept, &release.id.version));
    let releases: Releases =
        releases.map(|one| (one.id.version.clone(), Arc::new(plain(listing, one, &bases)))).collect();
    let tracks =
        listing.tracks.iter().map(|(platform, track)| (*platform, Arc::new(track.abridged(&releases))));
    Listing {
        kind: listing.kind,
        platforms: listing.platforms.clone(),
        key: None,
        earlier_keys: Vec::new(),
        given_id: None,
        capabilities: own().flat_map(|release| release.contract.provides.keys().cloned()).collect(),
        tracks: tracks.collect(),
        releases,
    }
}

impl Catalogue {
    /// The versions that `pick` finds on each track, and what those bundle.
    fn picked<'a, I: Iterator<Item = &'a Version>>(
        &'a self,
        pick: fn(&'a Listing, &'a Track) -> I,
    ) -> Picked<'a> {
        let mut picked = BTreeSet::new();
        for (name, listing) in &self.components {
            let versions = listing.tracks().flat_map(|track| pick(listing, track));
            for release in versions.filter_map(|version| listing.release(version)) {
                picked.insert((name, &release.id.version));
                picked.extend(&release.contract.bundles);
            }
        }
        picked
    }

    /// A copy whose size does not grow with history. A file that is not in the store cannot be
    /// vouched for, so it is left out, and its release is then offered to no installer.
    #[must_use]
    pub fn abridged(&self) -> Self {
        let offered = self.picked(every_version);
        let kept = self.picked(notable);
        let listings = self.components.iter();
        let components =
            listings.map(|(name, listing)| (name.clone(), abridged_listing(name, listing, &offered, &kept)));

        let was_offered = |id: &ReleaseId| offered.contains(&(&id.component, &id.version));
        let mut bad = self.bad.clone();
        bad.values_mut().for_each(|pairs| pairs.retain(|pair| was_offered(&pair.with)));
        bad.retain(|id, pairs| was_offered(id) && !pairs.is_empty());

        let mut short = Self {
            product: self.product.clone(),
            base_url: self.base_url.clone(),
            channel: self.channel.clone(),
            default_channel: self.default_channel.clone(),
            components: components.collect(),
            bad,
        };
        short.hide_reasons();
        short
    }

    /// Takes a release off offer in this copy alone.
    pub fn shun(&mut self, id: &ReleaseId, platform: Platform) {
        let release =
            self.components.get(&id.component).and_then(|listing| listing.releases.get(&id.version)).cloned();
        release.inspect(|release| self.suppose(release, platform, &Step::Withdraw));
    }
}
