//! The catalogue that installers download.
//!
//! Installed programs parse it, and refuse fields that they do not know. So it is built from a list
//! of what goes in, and that list cannot grow within one format.

use std::collections::BTreeSet;
use std::sync::Arc;

use flotilla_compat::{Platform, ReleaseId, Version};

use crate::{Catalogue, Details, File, Listing, Release, Role, Step, Track};

/// How many of the newest releases of a component are listed, besides the older ones that matter.
const RECENT: usize = 100;

/// The live releases that take clients from further back than any newer one does.
fn stones<'a>(listing: &'a Listing, track: &'a Track) -> impl Iterator<Item = &'a Version> {
    let mut lowest: Option<Option<Version>> = None;
    let whole = track.live().filter(|offering| !offering.is_partial());
    whole.map(|offering| &offering.version).filter(move |version| {
        if lowest == Some(None) {
            return false;
        }
        let minimum =
            listing.release(version).and_then(|release| release.contract.upgrade_from.as_ref()?.minimum());
        lowest.as_ref().is_none_or(|lowest| minimum < *lowest).then(|| lowest = Some(minimum)).is_some()
    })
}

fn plain(release: &Release) -> Release {
    let is_listed = |file: &&File| {
        file.elsewhere().is_none()
            && (matches!(file.role, Role::Update | Role::Download) || file.details.delta_base.is_some())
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
        files: release.files.iter().filter(is_listed).map(file).collect(),
        staged_at: jiff::Timestamp::UNIX_EPOCH,
        expired: release.expired,
        restores: release.restores.clone(),
    }
}

impl Catalogue {
    /// A copy whose size does not grow with history: the recent releases, every stepping stone and
    /// recalled release, and what those bundle. A file that is not in the store cannot be vouched
    /// for, so it is left out, and its release is then offered to no installer.
    #[must_use]
    pub fn abridged(&self) -> Self {
        let mut kept = BTreeSet::new();
        for (name, listing) in &self.components {
            let per_track = listing.tracks().flat_map(|track| {
                let offerings = track.offerings().iter().rev().enumerate();
                let notable =
                    offerings.filter(|(rank, offering)| *rank < RECENT || offering.recall.is_some());
                notable.map(|(_, offering)| &offering.version).chain(stones(listing, track))
            });
            let versions = BTreeSet::from_iter(listing.releases.keys().rev().take(RECENT).chain(per_track));
            for release in versions.into_iter().filter_map(|version| listing.release(version)) {
                kept.extend(release.contract.bundles.iter().chain([(name, &release.id.version)]));
            }
        }
        let mut short = self.clone();
        for (name, listing) in &mut short.components {
            let is_kept = |version: &Version| kept.contains(&(name, version));
            listing.releases.retain(|version, _| is_kept(version));
            listing.releases.values_mut().for_each(|release| *release = Arc::new(plain(release)));
            listing.tracks.values_mut().for_each(|track| *track = Arc::new(track.abridged(is_kept)));
            (listing.key, listing.earlier_keys, listing.given_id) = (None, Vec::new(), None);
        }
        short
    }

    /// Takes a release off offer in this copy alone.
    pub fn shun(&mut self, id: &ReleaseId, platform: Platform) {
        let release =
            self.components.get(&id.component).and_then(|listing| listing.releases.get(&id.version)).cloned();
        release.inspect(|release| self.suppose(release, platform, &Step::Withdraw));
    }
}
