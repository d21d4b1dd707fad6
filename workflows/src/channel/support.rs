//! When the support of a replaced version ends, and whether it has.

use flotilla_compat::{Name, Platform, ReleaseId, Version};
use jiff::Timestamp;

use super::catalogue::Catalogue;
use super::track::Status;
use crate::config::Window;
use crate::release::Release;

impl Catalogue {
    /// Whether a version has left the field of a platform, or with `None`, of every platform that had it.
    pub(crate) fn has_retired(
        &self,
        component: &Name,
        version: &Version,
        platform: Option<Platform>,
    ) -> bool {
        let platforms = platform.as_ref().map_or(Platform::ALL, std::slice::from_ref);
        let tracks = platforms.iter().filter_map(|platform| self.track(component, *platform));
        let mut had_it = tracks
            .filter(|track| track.offering(version).is_some() || track.entered(version).is_some())
            .peekable();
        had_it.peek().is_some() && had_it.all(|track| !track.field().contains(version))
    }

    /// `None` while no later version has reached everyone, or new installs still get this one inside another release.
    pub(crate) fn support_ends(
        &self,
        id: &ReleaseId,
        platform: Platform,
        window: Window,
    ) -> Option<Timestamp> {
        let later =
            self.open_to_all(&id.component, platform).take_while(|offering| offering.version > id.version);
        let replaced = later.map(|offering| offering.shared_at).min()?;
        let bundles_it = |carrier: &Release| carrier.contract.bundles.get(&id.component) == Some(&id.version);
        let is_on_offer = |carrier: &Release| {
            let name = &carrier.id.component;
            let lowest = self.open_to_all(name, platform).next().map(|offering| &offering.version);
            let is_live =
                self.offering(&carrier.id, platform).is_some_and(|one| one.status() == Status::Live);
            is_live && Some(&carrier.id.version) >= lowest
        };
        let mut releases = self.components.values().flat_map(|listing| listing.releases.values());
        if releases.any(|release| bundles_it(release) && is_on_offer(release)) {
            return None;
        }
        // A version that was put back in the field gets a whole window again.
        let entered = self.track(&id.component, platform)?.entered(&id.version);
        Some(window.period.after(entered.map_or(replaced, |entered| entered.max(replaced))))
    }
}
