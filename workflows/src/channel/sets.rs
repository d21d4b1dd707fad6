//! The sets of releases that a channel's clients end on, and the rules that those break.
//!
//! The review, `status` and the resolver all go by these definitions.

use std::collections::BTreeSet;

use flotilla_compat::{CHROMIUM, Name, Platform, ReleaseId, Set, Target, Violation};

use crate::channel::{Catalogue, Listing, Offering};
use crate::release::Release;

impl Catalogue {
    /// Whether a release counts as part of the product on a platform. One built for `any` is left out
    /// where something that it requires is not shipped, unless that would leave it out everywhere.
    pub(crate) fn judges(&self, id: &ReleaseId, platform: Platform) -> bool {
        let Some(listing) = self.components.get(&id.component) else { return true };
        let Some(release) = listing.release(&id.version) else { return true };
        let is_left_out = |platform: &Platform| self.lacks_company(release, &self.absent_from(*platform));
        !is_left_out(&platform) || listing.platforms.iter().all(is_left_out)
    }

    /// Whether a release built for `any` requires something that only `absent` components give.
    fn lacks_company(&self, release: &Release, absent: &BTreeSet<&Name>) -> bool {
        let is_missing = |name: &Name| {
            let mut suppliers = self.suppliers(name).peekable();
            name.as_str() != CHROMIUM
                && suppliers.peek().is_some()
                && suppliers.all(|(supplier, _)| absent.contains(supplier))
        };
        !absent.is_empty()
            && release.files.iter().any(|file| file.platform == Target::Any)
            && release.contract.requires.iter().any(|required| is_missing(&required.name))
    }

    /// The components that are not shipped for a platform, and those that cannot run without them.
    fn absent_from(&self, platform: Platform) -> BTreeSet<&Name> {
        let unshipped = self.components.iter().filter(|(_, listing)| !listing.platforms.contains(&platform));
        let mut absent = BTreeSet::from_iter(unshipped.map(|(name, _)| name));
        let is_stranded = |listing: &Listing, absent: &BTreeSet<&Name>| {
            let live = listing.track(platform).into_iter().flat_map(|track| track.live());
            let mut releases = live.filter_map(|offering| listing.release(&offering.version)).peekable();
            releases.peek().is_some() && releases.all(|release| self.lacks_company(release, absent))
        };
        while !absent.is_empty()
            && let Some((name, _)) = self
                .components
                .iter()
                .find(|(name, listing)| !absent.contains(name) && is_stranded(listing, &absent))
        {
            absent.insert(name);
        }
        absent
    }

    /// What a client runs once it has taken every update, if it is inside the rollouts of just these components.
    fn set_inside(&self, platform: Platform, is_inside: impl Fn(&Name) -> bool) -> Set<'_> {
        let picked = self.each(platform, |name, track| {
            let is_reached = |(rank, offering): &(usize, &Offering)| {
                !offering.is_partial() || (*rank == 0 && is_inside(name))
            };
            let mut reached = track.live().enumerate().filter(is_reached).map(|(_, offering)| offering);
            reached.find(|offering| self.judges(&ReleaseId::new(name, &offering.version), platform))
        });
        Set::running(picked.map(|(release, _)| release.part()), |name, version| self.part(name, version))
    }

    /// What every client on `platform` runs in the end.
    pub(crate) fn end_set(&self, platform: Platform) -> Set<'_> {
        self.set_inside(platform, |_| true)
    }

    pub(crate) fn violations_inside(
        &self,
        platform: Platform,
        is_inside: impl Fn(&Name) -> bool,
    ) -> Vec<Violation> {
        // What arrives inside a bundle counts wherever the bundle does, as it does for the resolver.
        self.set_inside(platform, is_inside).violations(&self.bad)
    }

    /// The rules that are broken on a platform: for clients inside every rollout, or outside all.
    pub fn violations(&self, platform: Platform) -> Vec<Violation> {
        let mut violations = self.violations_inside(platform, |_| true);
        if self.rolling(platform).next().is_some() {
            let mut outside = self.violations_inside(platform, |_| false);
            outside.retain(|violation| !violations.contains(violation));
            violations.extend(outside);
        }
        violations
    }
}
