//! One channel, with all that bears on what it offers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use flotilla_compat::{BadPairs, ChannelName, Name, Part, Platform, ReleaseId, Version};
use flotilla_signing::PublicKey;

use super::holds::Holds;
use super::step::Step;
use super::track::{Offering, Track};
use crate::config::{BaseUrl, Kind};
use crate::release::{File, Release};

pub(crate) type Releases = BTreeMap<Version, Arc<Release>>;
pub(crate) type Tracks = BTreeMap<Platform, Arc<Track>>;

/// What clients are told of every pair that is known to be bad.
pub(crate) const PUBLIC_REASON: &str = "so its publisher has found";

#[derive(Debug, Clone)]
pub struct Catalogue {
    pub product: String,
    pub base_url: BaseUrl,
    /// The addresses that it has moved from.
    pub(crate) earlier_urls: Vec<BaseUrl>,
    pub channel: ChannelName,
    /// The channel that a side channel takes its offers from as they are made. For any other, itself.
    pub source: ChannelName,
    pub default_channel: ChannelName,
    pub components: BTreeMap<Name, Listing>,
    pub(crate) bad: BadPairs,
    /// Worked out when they are first asked for.
    pub(crate) holds: OnceLock<Holds>,
}

/// One component of a catalogue.
#[derive(Debug, Clone)]
pub struct Listing {
    pub kind: Kind,
    pub platforms: Vec<Platform>,
    pub key: Option<PublicKey>,
    /// Oldest first. Each keeps feeds of its own.
    pub earlier_keys: Vec<PublicKey>,
    /// For an extension whose id does not come from its key here.
    pub given_id: Option<flotilla_signing::ExtensionId>,
    /// For an extension, the version that an imported `bundled-manifest.xml` names.
    pub pinned: Option<Version>,
    /// Those offered here or on any main channel, and those that they bundle: a client may run any of them.
    pub(crate) releases: Arc<Releases>,
    /// Every capability that one of those releases provides.
    pub(crate) capabilities: BTreeSet<Name>,
    pub(crate) tracks: Tracks,
}

impl Listing {
    pub fn track(&self, platform: Platform) -> Option<&Track> {
        self.tracks.get(&platform).map(Arc::as_ref)
    }

    pub fn tracks(&self) -> impl Iterator<Item = &Track> {
        self.tracks.values().map(Arc::as_ref)
    }

    /// Whether the channel has a release for a platform, live or halted.
    pub fn ships_for(&self, platform: Platform) -> bool {
        self.track(platform).is_some_and(|track| track.top().is_some() || track.halted().next().is_some())
    }

    /// The versions that some channel has offered, lowest first.
    pub fn versions(&self) -> impl DoubleEndedIterator<Item = &Version> {
        self.releases.keys()
    }

    pub fn release(&self, version: &Version) -> Option<&Release> {
        self.releases.get(version).map(Arc::as_ref)
    }

    /// The release that an imported `bundled-manifest.xml` names, whose file is public for that reason alone.
    pub fn pinned_release(&self) -> Option<&Release> {
        self.release(self.pinned.as_ref()?).filter(|release| release.is_available())
    }

    /// The imported items that only apps on another Sparkle channel see.
    pub fn opt_ins(&self, platform: Platform) -> impl Iterator<Item = (&Release, &File)> {
        self.track(platform).into_iter().flat_map(|track| &track.opt_ins).filter_map(|(version, file)| {
            let release = self.release(version)?;
            Some((release, release.file(file.as_ref()?)?))
        })
    }

    /// The version that ranges see in place of this one.
    pub(crate) fn seen_as<'a>(&'a self, version: &'a Version) -> &'a Version {
        self.release(version).map_or(version, |release| release.part().seen_as)
    }

    /// The releases that a client on `from` takes one after another, if it says what it runs.
    pub(crate) fn path<'a>(
        &'a self,
        platform: Platform,
        from: &'a Version,
    ) -> impl Iterator<Item = &'a Version> {
        let next = move |from: &&'a Version| {
            let (track, code) = (self.track(platform)?, self.seen_as(from));
            let newer = track.live().take_while(|offering| offering.version > **from);
            let mut usable =
                newer.filter(|offering| !track.has_overtaken(offering)).map(|offering| &offering.version);
            usable.find(|version| {
                self.release(version).is_some_and(|release| release.contract.upgrades_from(code))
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

    /// Of `versions`, which come highest first, those that take clients from further back than any before.
    pub(crate) fn stones<'a>(
        &'a self,
        mut versions: impl Iterator<Item = &'a Version>,
    ) -> impl Iterator<Item = &'a Version> {
        let minimum = |version| self.release(version)?.contract.upgrade_from.as_ref()?.minimum();
        let first = versions.next();
        std::iter::successors(first, move |above| {
            let reach = minimum(*above)?;
            versions.find(|version| minimum(*version).is_none_or(|own| own < reach))
        })
    }

    pub(crate) fn publish(&mut self, release: &Arc<Release>) {
        self.capabilities.extend(release.contract.provides.keys().cloned());
        if self.releases.get(&release.id.version).is_none_or(|held| !Arc::ptr_eq(held, release)) {
            Arc::make_mut(&mut self.releases).insert(release.id.version.clone(), Arc::clone(release));
        }
    }
}

impl Catalogue {
    pub fn release(&self, component: &Name, version: &Version) -> Option<&Release> {
        self.components.get(component)?.release(version)
    }

    /// Drops the text that the team wrote for itself, so that no answer to a client can quote it.
    pub fn hide_reasons(&mut self) {
        for pair in self.bad.values_mut().flatten() {
            pair.why = PUBLIC_REASON.to_owned();
        }
    }

    /// Takes a release off offer in this copy alone.
    pub fn shun(&mut self, id: &ReleaseId, platform: Platform) {
        let listing = self.components.get(&id.component);
        if let Some(release) = listing.and_then(|listing| listing.releases.get(&id.version)).cloned() {
            self.suppose(&release, platform, &Step::Withdraw);
        }
    }

    /// Takes a step in this copy alone, to see what would follow from it.
    pub(crate) fn suppose(&mut self, release: &Arc<Release>, platform: Platform, step: &Step) {
        if let Some(listing) = self.components.get_mut(&release.id.component) {
            self.holds.take();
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

    pub(crate) fn offering(&self, id: &ReleaseId, platform: Platform) -> Option<&Offering> {
        self.track(&id.component, platform)?.offering(&id.version)
    }

    /// One release of each component on a platform, as `pick` finds it.
    pub(crate) fn each<'a>(
        &'a self,
        platform: Platform,
        pick: impl Fn(&Name, &'a Track) -> Option<&'a Offering>,
    ) -> impl Iterator<Item = (&'a Release, &'a Offering)> {
        self.components.iter().filter_map(move |(name, listing)| {
            let offering = pick(name, listing.track(platform)?)?;
            Some((listing.release(&offering.version)?, offering))
        })
    }

    pub(crate) fn baselines(&self, platform: Platform) -> impl Iterator<Item = (&Release, &Offering)> {
        self.each(platform, |_, track| track.baseline())
    }

    pub(crate) fn rolling(&self, platform: Platform) -> impl Iterator<Item = (&Release, &Offering)> {
        self.each(platform, |_, track| track.rolling())
    }

    /// What some client ends on: the baselines, and what is rolling out above them.
    pub(crate) fn heads(&self, platform: Platform) -> impl Iterator<Item = (&Release, &Offering)> {
        self.baselines(platform).chain(self.rolling(platform))
    }

    pub fn has_rollout(&self) -> bool {
        Platform::ALL.iter().any(|platform| self.rolling(*platform).next().is_some())
    }

    /// Every release that clients on `platform` may be running.
    pub(crate) fn field(&self, platform: Platform) -> flotilla_compat::Field<'_> {
        let mut field = flotilla_compat::Field::default();
        for listing in self.components.values() {
            let Some(track) = listing.track(platform) else { continue };
            // A retired release still matters for what it brought along.
            let matters = |release: &&Release| {
                !release.contract.bundles.is_empty() || track.field().contains(&release.id.version)
            };
            let releases = track.offerings().iter().filter_map(|offering| listing.release(&offering.version));
            for release in releases.filter(matters) {
                field.arrive(release.part(), |name, version| self.part(name, version));
            }
        }
        field.retain(|part| {
            self.track(part.name, platform).is_some_and(|track| track.field().contains(part.version))
        });
        field
    }

    /// The components that are, or have ever provided, `name`.
    pub(crate) fn suppliers<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = (&'a Name, &'a Listing)> {
        let supplies =
            move |(own, listing): &(&Name, &Listing)| *own == name || listing.capabilities.contains(name);
        self.components.iter().filter(supplies)
    }
}
