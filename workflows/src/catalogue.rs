//! One channel, as clients may know it. Nothing that is only staged appears here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flotilla_compat::{
    BadPairs, CHROMIUM, ChannelName, Name, Part, Platform, ReleaseId, Set, Target, Version, Violation,
};
use flotilla_signing::PublicKey;
use serde::{Deserialize, Serialize};

use crate::state::{Releases, Tracks};
use crate::{BaseUrl, Kind, Offering, Release, Result, State, Step, Track};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Catalogue {
    pub product: String,
    pub base_url: BaseUrl,
    pub channel: ChannelName,
    pub default_channel: ChannelName,
    pub components: BTreeMap<Name, Listing>,
    pub(crate) bad: BadPairs,
}

/// One component of a catalogue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listing {
    pub kind: Kind,
    pub platforms: Vec<Platform>,
    pub key: Option<PublicKey>,
    /// Those offered on any channel, and those that they bundle: a client may run any of them.
    pub(crate) releases: Releases,
    /// Every capability that one of those releases provides.
    pub(crate) capabilities: BTreeSet<Name>,
    pub(crate) tracks: Tracks,
}

impl Listing {
    pub fn track(&self, platform: Platform) -> Option<&Track> {
        self.tracks.get(&platform).map(Arc::as_ref)
    }

    pub fn release(&self, version: &Version) -> Option<&Release> {
        self.releases.get(version).map(Arc::as_ref)
    }

    /// The releases that a client on `from` takes one after another, if it says what it runs.
    pub(crate) fn path<'a>(
        &'a self,
        platform: Platform,
        from: &'a Version,
    ) -> impl Iterator<Item = &'a Version> {
        let next = move |from: &&'a Version| {
            let newer = self
                .track(platform)?
                .offerings()
                .iter()
                .rev()
                .take_while(|offering| offering.version > **from);
            let mut live = newer
                .filter(|offering| offering.status() == crate::Status::Live)
                .map(|offering| &offering.version);
            live.find(|version| {
                self.release(version).is_some_and(|release| release.contract.upgrades_from(from))
            })
        };
        std::iter::successors(Some(from), next).skip(1)
    }

    /// The releases that clients in the field have yet to pass through, or end on.
    pub(crate) fn ahead_of_field(&self, platform: Platform) -> BTreeSet<&Version> {
        self.track(platform)
            .into_iter()
            .flat_map(Track::field)
            .flat_map(|version| self.path(platform, version))
            .collect()
    }

    fn publish(&mut self, release: &Arc<Release>) {
        self.capabilities.extend(release.contract.provides.keys().cloned());
        self.releases.insert(release.id.version.clone(), Arc::clone(release));
    }
}

impl State {
    pub fn catalogue(&self, channel: &ChannelName) -> Result<Catalogue> {
        let config = self.config();
        config.channels_before(channel)?;
        let mut components = BTreeMap::new();
        for (name, component) in &config.components {
            let tracks = self.channels.get(channel).and_then(|components| components.get(name));
            let mut tracks = tracks.cloned().unwrap_or_default();
            tracks.retain(|platform, _| component.platforms.contains(platform));
            let listing = Listing {
                kind: component.kind,
                platforms: component.platforms.clone(),
                key: self.key(name).cloned(),
                releases: Releases::new(),
                capabilities: BTreeSet::new(),
                tracks,
            };
            components.insert(name.clone(), listing);
        }
        for release in self.all_releases().filter(|release| self.was_promoted(&release.id)) {
            let bundled =
                release.contract.bundles.iter().filter_map(|(name, v)| self.find(&ReleaseId::new(name, v)));
            for release in bundled.chain([release]) {
                if let Some(listing) = components.get_mut(&release.id.component) {
                    listing.publish(release);
                }
            }
        }
        Ok(Catalogue {
            product: config.product.clone(),
            base_url: config.base_url.clone(),
            channel: channel.clone(),
            default_channel: config.default_channel().unwrap_or(channel).clone(),
            components,
            bad: self.knowledge.bad.clone(),
        })
    }
}

impl Catalogue {
    pub fn release(&self, component: &Name, version: &Version) -> Option<&Release> {
        self.components.get(component)?.release(version)
    }

    /// Takes a step in this copy alone, to see what would follow from it.
    pub(crate) fn suppose(&mut self, release: &Arc<Release>, platform: Platform, step: &Step) {
        if let Some(listing) = self.components.get_mut(&release.id.component) {
            listing.publish(release);
            let track = Arc::make_mut(listing.tracks.entry(platform).or_default());
            track.apply(&release.id.version, step, u64::MAX, jiff::Timestamp::MAX);
        }
    }

    pub(crate) fn part(&self, component: &Name, version: &Version) -> Option<Part<'_>> {
        self.release(component, version).map(Release::part)
    }

    pub fn track(&self, component: &Name, platform: Platform) -> Option<&Track> {
        self.components.get(component)?.track(platform)
    }

    /// Each component's baseline on a platform.
    pub(crate) fn baselines(&self, platform: Platform) -> impl Iterator<Item = (&Release, &Offering)> {
        self.components.values().filter_map(move |listing| {
            let offering = listing.track(platform)?.baseline()?;
            Some((listing.release(&offering.version)?, offering))
        })
    }

    /// What a client on `platform` runs once it has taken every update.
    pub(crate) fn end_set(&self, platform: Platform) -> Set<'_> {
        Set::running(self.baselines(platform).map(|(release, _)| release.part()), |name, v| {
            self.part(name, v)
        })
    }

    /// Every release that clients on `platform` may be running.
    pub(crate) fn field(&self, platform: Platform) -> flotilla_compat::Field<'_> {
        let mut field = flotilla_compat::Field::default();
        for listing in self.components.values() {
            for offering in listing.track(platform).map_or(&[][..], Track::offerings) {
                if let Some(release) = listing.release(&offering.version) {
                    field.arrive(release.part(), |name, version| self.part(name, version));
                }
            }
        }
        field.retain(|part| {
            self.track(part.name, platform).is_some_and(|track| track.field().contains(part.version))
        });
        field
    }

    /// The rules that the end set breaks on a platform.
    pub fn violations(&self, platform: Platform) -> Vec<Violation> {
        let mut violations = self.end_set(platform).violations(&self.bad);
        violations.retain(|violation| self.judges(&violation.release, platform));
        violations
    }

    /// The components that are, or have ever provided, `name`.
    pub(crate) fn suppliers<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = (&'a Name, &'a Listing)> {
        let supplies =
            move |(own, listing): &(&Name, &Listing)| *own == name || listing.capabilities.contains(name);
        self.components.iter().filter(supplies)
    }

    /// Whether a release's contract counts on a platform. One built for `any` is judged only where
    /// everything that it requires is shipped at all.
    pub(crate) fn judges(&self, id: &ReleaseId, platform: Platform) -> bool {
        let Some(release) = self.release(&id.component, &id.version) else { return true };
        let shipped_here = |name: &Name| {
            let mut suppliers = self.suppliers(name).peekable();
            name.as_str() == CHROMIUM
                || suppliers.peek().is_none()
                || suppliers.any(|(_, listing)| listing.platforms.contains(&platform))
        };
        release.files.iter().all(|file| file.platform != Target::Any)
            || release.contract.requires.iter().all(|required| shipped_here(&required.name))
    }
}
