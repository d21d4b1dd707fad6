//! One channel, with all that bears on what it offers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flotilla_compat::{
    BadPairs, CHROMIUM, ChannelName, Name, Part, Platform, ReleaseId, Set, Target, Version, Violation,
};
use flotilla_signing::PublicKey;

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
    pub channel: ChannelName,
    pub default_channel: ChannelName,
    pub components: BTreeMap<Name, Listing>,
    pub(crate) bad: BadPairs,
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

    pub fn tracks(&self) -> impl Iterator<Item = &Track> {
        self.tracks.values().map(Arc::as_ref)
    }

    /// Whether the channel has a release for a platform, live or halted.
    pub fn ships_for(&self, platform: Platform) -> bool {
        self.track(platform).is_some_and(|track| track.top().is_some() || track.halted().next().is_some())
    }

    pub fn release(&self, version: &Version) -> Option<&Release> {
        self.releases.get(version).map(Arc::as_ref)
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
        self.releases.insert(release.id.version.clone(), Arc::clone(release));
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

    /// What a client runs once it has taken every update, if it is inside the rollouts of just these components.
    fn set_inside(&self, platform: Platform, is_inside: impl Fn(&Name) -> bool) -> Set<'_> {
        let picked =
            self.each(platform, |name, track| if is_inside(name) { track.top() } else { track.baseline() });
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
        let mut violations = self.set_inside(platform, is_inside).violations(&self.bad);
        violations.retain(|violation| self.judges(&violation.release, platform));
        violations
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
