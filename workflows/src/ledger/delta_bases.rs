//! Which earlier packages a new one gets deltas from.

use flotilla_compat::{ReleaseId, Target};

use super::state::State;
use crate::release::{File, Release};

const DEFAULT_LATEST: u8 = 2;

impl State {
    /// The packages that installers are likely to have when `id` comes: those of the latest promoted
    /// releases, and of each channel's baseline, since a slow channel passes over most releases.
    pub fn delta_bases(&self, id: &ReleaseId, target: Target) -> Vec<(&ReleaseId, &File)> {
        let component = self.config().components.get(&id.component);
        let latest = component.map_or(0, |component| component.deltas.unwrap_or(DEFAULT_LATEST));
        let Some(platform) = target.platforms().next().filter(|_| latest > 0) else { return Vec::new() };
        let is_baseline = |old: &Release| {
            let mut baselines = self.tracks(&id.component).filter_map(|track| track.baseline());
            baselines.any(|baseline| baseline.version == old.id.version)
        };

        let mut bases: Vec<(&ReleaseId, &File)> = Vec::new();
        for old in self.releases(&id.component).rev() {
            let is_wanted = bases.len() < latest.into() || is_baseline(old);
            if !(is_wanted
                && old.id.version < id.version
                && old.is_available()
                && self.was_promoted_widely(&old.id))
            {
                continue;
            }
            let package = old.payload(platform).map(|payload| old.installer_copy(payload).unwrap_or(payload));
            let is_new = |package: &&File| bases.iter().all(|(_, other)| other.sha256 != package.sha256);
            let stored = package.filter(|package| package.elsewhere().is_none()).filter(is_new);
            bases.extend(stored.map(|package| (&old.id, package)));
        }
        bases
    }
}
