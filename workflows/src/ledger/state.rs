//! What the ledger says, and the plain questions about it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use flotilla_compat::{CHROMIUM, ChannelName, Name, Platform, ReleaseId, Version, listed};
use flotilla_signing::PublicKey;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::derived::Derived;
use super::losses::Losses;
use super::shipments::Shipments;
use super::team::Team;
use super::tuf::Tuf;
use crate::channel::{ChannelTracks, Releases, SideChannel, Status, Track};
use crate::config::{BaseUrl, Config};
use crate::problem::{Problem, Result};
use crate::release::{File, PairResults, Release};

/// Everything that the ledger says, up to one entry. Clones share all that they do not change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    pub(super) seq: u64,
    pub(super) ledger_key: PublicKey,
    /// Each with the first entry that it did not sign.
    pub(super) earlier_ledger_keys: Vec<(u64, PublicKey)>,
    pub(super) earlier_keys: BTreeMap<Name, Vec<PublicKey>>,
    pub(super) tuf: Arc<Tuf>,
    pub(super) feed_signatures: Arc<BTreeMap<flotilla_signing::Digest, flotilla_signing::Signature>>,
    pub(crate) config: Arc<Config>,
    pub(super) keys: BTreeMap<Name, PublicKey>,
    pub(super) releases: BTreeMap<Name, Arc<Releases>>,
    /// The tracks of the main channels, and of those that have left the config.
    pub(crate) channels: BTreeMap<ChannelName, ChannelTracks>,
    pub(super) sides: Arc<BTreeMap<ChannelName, Arc<SideChannel>>>,
    /// Whether nothing that bears on what followers have of their own has happened since the newest TUF edition.
    pub(super) are_followers_signed: bool,
    pub(super) has_page_by_default: bool,
    /// For each capability, the components of which some release provides it.
    pub(crate) providers: BTreeMap<Name, BTreeSet<Name>>,
    pub(crate) pair_results: Arc<PairResults>,
    pub(crate) team: Team,
    pub(super) shipments: Shipments,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) site: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) sweeping: Arc<BTreeSet<flotilla_signing::Digest>>,
    pub(super) expired_by: Arc<BTreeMap<ReleaseId, u64>>,
    pub(super) pins: BTreeMap<Name, Vec<Version>>,
    /// The number and the time of the last entry that clients could notice.
    pub(super) last_shown: (u64, Timestamp),
    pub(super) losses: Arc<Losses>,
    pub(super) moved_to: Option<String>,
    /// For each component that has been renamed, the name under which installers keep it.
    pub(super) first_names: BTreeMap<Name, Name>,
    /// Each `base_url` from which something was offered before the present one.
    pub(super) earlier_urls: Vec<BaseUrl>,
    #[serde(skip)]
    pub(super) derived: Arc<Derived>,
}

impl State {
    /// The number of the last entry folded in.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn channels_with_pages(&self) -> Vec<&ChannelName> {
        match &self.config.download_pages {
            Some(named) => named.iter().collect(),
            None => self.config.default_channel().filter(|_| self.has_page_by_default).into_iter().collect(),
        }
    }

    /// The address of the static site, as the config file that recorded it spells it.
    pub fn site(&self) -> Option<&str> {
        self.site.as_deref()
    }

    /// Set if this store is sealed, and the ledger goes on at that address.
    pub fn moved_to(&self) -> Option<&str> {
        self.moved_to.as_deref()
    }

    /// The blobs that `gc` is deleting.
    pub fn sweeping(&self) -> &BTreeSet<flotilla_signing::Digest> {
        &self.sweeping
    }

    /// The same product, had no channel ever offered anything.
    #[must_use]
    pub fn without_offers(&self) -> Self {
        Self {
            channels: BTreeMap::new(),
            sides: self.sides_without_offers(),
            derived: Arc::default(),
            ..self.clone()
        }
    }

    pub fn ledger_key(&self) -> &PublicKey {
        &self.ledger_key
    }

    pub fn key(&self, component: &Name) -> Option<&PublicKey> {
        self.keys.get(component)
    }

    /// Every key that a component's releases were signed with, oldest first.
    pub fn keys(&self, component: &Name) -> impl Iterator<Item = &PublicKey> {
        self.earlier_keys.get(component).into_iter().flatten().chain(self.key(component))
    }

    /// Oldest first, each with the first entry that it did not sign.
    pub fn earlier_ledger_keys(&self) -> &[(u64, PublicKey)] {
        &self.earlier_ledger_keys
    }

    /// The key that signs entry `seq`.
    pub fn ledger_key_at(&self, seq: u64) -> &PublicKey {
        self.earlier_ledger_keys
            .iter()
            .find(|(until, _)| seq < *until)
            .map_or(&self.ledger_key, |(_, key)| key)
    }

    /// It is empty while TUF is off. The roots come back with it, for the installers that have pinned one.
    pub fn tuf(&self) -> &Arc<Tuf> {
        static NONE: LazyLock<Arc<Tuf>> = LazyLock::new(Arc::default);
        if self.config.tuf.enabled { &self.tuf } else { &NONE }
    }

    pub fn feed_signatures(&self) -> &Arc<BTreeMap<flotilla_signing::Digest, flotilla_signing::Signature>> {
        &self.feed_signatures
    }

    /// The id that an extension had before it came here: from the config, or from an import.
    pub fn given_extension_id(&self, component: &Name) -> Option<flotilla_signing::ExtensionId> {
        let declared =
            self.config.components.get(component).filter(|declared| declared.kind.is_extension())?;
        let imported = || {
            self.releases(component).find_map(|release| release.files.first()?.outside.as_ref()?.extension_id)
        };
        declared.extension_id.or_else(imported)
    }

    /// Each version of an extension that an imported `bundled-manifest.xml` has named, in order.
    pub(crate) fn pins(&self, component: &Name) -> &[Version] {
        self.pins.get(component).map_or(&[], Vec::as_slice)
    }

    /// Every blob that the store must hold, with its size.
    pub fn blobs(&self) -> BTreeMap<flotilla_signing::Digest, u64> {
        let signed = self.tuf.blobs().map(|blob| (blob.sha256, blob.size));
        self.stored_files().map(|(_, file)| (file.sha256, file.size)).chain(signed).collect()
    }

    /// The releases of one component, lowest version first.
    pub fn releases(&self, component: &Name) -> impl DoubleEndedIterator<Item = &Arc<Release>> + use<'_> {
        self.releases.get(component).into_iter().flat_map(|releases| releases.values())
    }

    /// Every release, those of components since removed from the config included.
    pub fn all_releases(&self) -> impl Iterator<Item = &Arc<Release>> {
        self.releases.values().flat_map(|releases| releases.values())
    }

    /// Every file whose blob the store must hold.
    pub fn stored_files(&self) -> impl Iterator<Item = (&ReleaseId, &File)> {
        self.checked_files().filter(|(_, file)| file.hosted_at.is_none())
    }

    /// Every file that Flotilla vouches for, in the store or on another host.
    pub fn checked_files(&self) -> impl Iterator<Item = (&ReleaseId, &File)> {
        let kept = self.all_releases().filter(|release| !release.expired);
        kept.flat_map(|release| {
            release.files.iter().filter(|file| !file.is_unread()).map(|file| (&release.id, file))
        })
    }

    /// The files that were once public, and that a takedown has removed.
    pub fn files_taken_down(&self) -> impl Iterator<Item = (&ReleaseId, &File)> {
        let is_affected =
            |release: &&Arc<Release>| release.taken_down.is_some() || !release.deltas_taken_down.is_empty();
        self.all_releases().filter(is_affected).flat_map(move |release| {
            let was_offered = move |file: &&File| {
                let tracks = self.tracks(&release.id.component);
                let mut offerings = tracks.filter_map(|track| track.offering(&release.id.version));
                offerings.any(|offering| offering.files.contains(&file.reference()))
                    || self.pins(&release.id.component).contains(&release.id.version)
                    || !self.sides_that_had(&release.id).is_empty()
            };
            let removed = release.files.iter().filter(|file| release.is_taken_down(file));
            removed.filter(was_offered).map(|file| (&release.id, file))
        })
    }

    pub fn find(&self, id: &ReleaseId) -> Option<&Arc<Release>> {
        self.releases.get(&id.component)?.get(&id.version)
    }

    pub(crate) fn part(&self, component: &Name, version: &Version) -> Option<flotilla_compat::Part<'_>> {
        self.releases.get(component)?.get(version).map(|release| release.part())
    }

    /// Fails, with a suggestion, unless `name` is a component or a declared or provided capability.
    pub fn check_name(&self, name: &Name) -> Result<()> {
        let names =
            self.config.components.keys().chain(&self.config.capabilities).chain(self.providers.keys());
        let known: BTreeSet<&str> = names.map(Name::as_str).chain([CHROMIUM]).collect();
        match known.contains(name.as_str()) {
            true => Ok(()),
            false => Err(Problem::unknown("unknown_name", "component or capability", name.as_str(), known)),
        }
    }

    /// Like [`State::find`], for a release that a person named.
    pub fn release(&self, id: &ReleaseId) -> Result<&Arc<Release>> {
        self.config.component(&id.component)?;
        self.find(id).ok_or_else(|| {
            let newest =
                listed(self.releases(&id.component).rev().take(5).map(|release| &release.id.version));
            let hint = match newest.as_str() {
                "" => format!("stage it first: flotilla stage {id} --file PATH"),
                _ => format!("the newest staged versions are {newest}"),
            };
            Problem::input("unknown_release", format!("{id} has not been staged")).hint(hint)
        })
    }

    pub fn track(&self, channel: &ChannelName, component: &Name, platform: Platform) -> Option<&Track> {
        self.tracks_on(channel)?.get(component)?.get(&platform).map(Arc::as_ref)
    }

    /// The `open_baseline` of the channel's catalogue, which is built only if the baseline may be held.
    pub fn open_baseline(
        &self,
        channel: &ChannelName,
        component: &Name,
        platform: Platform,
    ) -> Option<Version> {
        let baseline = self.track(channel, component, platform)?.baseline()?;
        if !baseline.may_be_held {
            return Some(baseline.version.clone());
        }
        self.catalogue(channel).ok()?.open_baseline(component, platform)
    }

    /// A component's tracks on every platform of one channel.
    pub fn platform_tracks<'a>(
        &'a self,
        channel: &ChannelName,
        component: &Name,
    ) -> impl Iterator<Item = &'a Track> + use<'a> {
        let tracks = self.tracks_on(channel).and_then(|components| components.get(component));
        tracks.into_iter().flat_map(|tracks| tracks.values().map(Arc::as_ref))
    }

    /// A component's tracks on every platform, and on every channel but the followers.
    pub(crate) fn tracks(&self, component: &Name) -> impl Iterator<Item = &Track> {
        let channels = self.channels.values().filter_map(|components| components.get(component));
        channels.flat_map(|tracks| tracks.values().map(Arc::as_ref))
    }

    /// Whether any channel has ever offered the release, listed it for apps that opt in, or pinned it for builds.
    pub fn was_shown(&self, id: &ReleaseId) -> bool {
        self.was_shown_widely(id) || !self.sides_that_had(id).is_empty()
    }

    /// The same, leaving out what only a follower has had.
    pub(crate) fn was_shown_widely(&self, id: &ReleaseId) -> bool {
        self.was_promoted_widely(id)
            || self.pins(&id.component).contains(&id.version)
            || self.tracks(&id.component).any(|track| track.opt_ins.contains_key(&id.version))
    }

    /// The entry by which `gc` expired a release.
    pub(crate) fn expired_by(&self, id: &ReleaseId) -> Option<u64> {
        self.expired_by.get(id).copied()
    }

    /// Whether any channel has ever offered the release.
    pub fn was_promoted(&self, id: &ReleaseId) -> bool {
        self.was_promoted_widely(id) || !self.sides_that_had(id).is_empty()
    }

    /// Whether the release is halted or withdrawn on some platform of a channel, followers apart.
    pub fn is_stopped_anywhere(&self, id: &ReleaseId) -> bool {
        let mut offerings = self.tracks(&id.component).filter_map(|track| track.offering(&id.version));
        offerings.any(|offering| offering.status() != Status::Live)
    }

    pub(super) fn was_promoted_widely(&self, id: &ReleaseId) -> bool {
        self.tracks(&id.component).any(|track| track.offering(&id.version).is_some())
    }
}
