//! The side channels that follow another at once, as installers get them.
//!
//! There may be thousands. Each is published as the name of a catalogue and what to lay over it, so that a
//! promotion on the parent changes none of them. They share sixteen signed documents, which keeps the list
//! of targets short for everyone else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_signing::Digest;

use super::abridge::{Detail, Picked};
use super::{InstallerCatalogue, format, write};
use crate::channel::{Listing, PUBLIC_REASON, Pace, Releases, SideChannel, Status};
use crate::ledger::{Blob, State};
use crate::problem::{Problem, Result};

/// How many of a follower's own releases are listed on each platform, besides those that are stopped.
const LIVE_LISTED: usize = 3;

/// One follower, as it is published.
#[derive(Debug)]
pub struct Follower {
    name: ChannelName,
    published: format::Follower,
}

impl Follower {
    /// No channel's name may start so.
    pub const GROUP_PREFIX: &str = "side-channels-";

    /// The name under which the document that lists a follower is published, as if it were a channel's catalogue.
    pub fn group_of(channel: &ChannelName) -> Option<ChannelName> {
        format!("{}{:.1}", Self::GROUP_PREFIX, Digest::of(channel.as_str())).parse().ok()
    }

    /// The followers that get a whole catalogue as well, which installers look for first.
    pub fn with_catalogues(state: &State) -> impl Iterator<Item = &ChannelName> {
        // The installers of a ring that has ended may know no other way.
        let needs_one = |(name, side): &(&ChannelName, &SideChannel)| {
            side.pace != Pace::AtOnce || falls_behind(state, name)
        };
        state.followers().filter(needs_one).map(|(name, _)| name)
    }

    /// The text of each group that has a follower.
    pub fn groups(state: &State) -> BTreeMap<ChannelName, String> {
        let mut groups = BTreeMap::<ChannelName, BTreeMap<_, _>>::new();
        for (name, _) in state.followers() {
            let (followers, source) = state.followed(name);
            let layers = followers.iter().rev().filter(|side| !side.own.is_empty());
            let published = format::Follower {
                source: source.clone(),
                layers: layers.map(|side| layer(state, side)).collect(),
            };
            let Some(group) = Self::group_of(name) else { continue };
            groups.entry(group).or_default().insert(name.clone(), published);
        }
        let text = |channels| {
            // It holds no map with a non-text key, which is the only way that this can fail.
            serde_json::to_string(&format::Followers { format: InstallerCatalogue::FORMAT, channels })
                .unwrap_or_default()
        };
        groups.into_iter().map(|(group, channels)| (group, text(channels))).collect()
    }

    /// The groups of the newest edition, if nothing has outdated them.
    pub fn signed_groups(state: &State) -> Option<BTreeMap<ChannelName, Blob>> {
        let mut groups =
            state.tuf().editions().next().filter(|_| state.are_followers_signed())?.catalogues.clone();
        groups.retain(|name, _| name.as_str().starts_with(Self::GROUP_PREFIX));
        Some(groups)
    }

    /// `None` if the group does not list it.
    pub fn find(group: &[u8], name: &ChannelName) -> Result<Option<Self>> {
        let mut group: format::Followers = serde_json::from_slice(group).map_err(|cause| {
            Problem::environment("format_too_new", format!("the side channels are not readable: {cause}"))
        })?;
        Ok(group.channels.remove(name).map(|published| Self { name: name.clone(), published }))
    }

    /// The channel whose catalogue it starts from.
    pub fn source(&self) -> &ChannelName {
        &self.published.source
    }

    pub fn over(self, mut source: InstallerCatalogue) -> InstallerCatalogue {
        let catalogue = &mut source.0.catalogue;
        catalogue.channel = self.name;
        for mut layer in self.published.layers {
            for (name, own) in layer.components {
                if let Some(listing) = catalogue.components.get_mut(&name) {
                    lay_over(listing, own, &layer.ceilings.remove(&name).unwrap_or_default());
                }
            }
            for (own, others) in layer.bad {
                for (id, with) in others.iter().flat_map(|other| [(&own, other), (other, &own)]) {
                    let pair = format::BadPair { with: with.clone(), why: PUBLIC_REASON.to_owned() };
                    catalogue.bad.entry(id.clone()).or_default().push(pair);
                }
            }
        }
        source
    }
}

/// Whether a stop has left a follower on an older release of its source, which that one's catalogue may not list.
fn falls_behind(state: &State, name: &ChannelName) -> bool {
    let (followers, source) = state.followed(name);
    let own = followers.iter().flat_map(|side| &side.own);
    let mut tracks =
        own.flat_map(|(component, tracks)| tracks.iter().map(move |(on, track)| (component, *on, track)));
    tracks.any(|(component, platform, own)| {
        let baseline = |channel| Some(&state.track(channel, component, platform)?.baseline()?.version);
        let is_plain = own.offerings().iter().all(|one| one.status() == Status::Live && !one.is_partial());
        !is_plain && baseline(name) < baseline(source)
    })
}

fn layer(state: &State, side: &SideChannel) -> format::Layer {
    let mut layer =
        format::Layer { components: BTreeMap::new(), ceilings: BTreeMap::new(), bad: BTreeMap::new() };
    let mut wanted = Vec::new();
    for (name, tracks) in &side.own {
        for (platform, track) in tracks {
            let listed = track.live().take(LIVE_LISTED).chain(track.offerings().last());
            let releases = listed.filter_map(|offering| state.find(&ReleaseId::new(name, &offering.version)));
            wanted.extend(releases.map(|release| (release, Detail::Offer)));
            if let Some(ceiling) = side.ceiling(name, track) {
                layer.ceilings.entry(name.clone()).or_default().insert(*platform, ceiling.clone());
            }
        }
    }
    let bundled = wanted.iter().flat_map(|(release, _)| &release.contract.bundles);
    let bundled =
        Vec::from_iter(bundled.filter_map(|(name, version)| state.find(&ReleaseId::new(name, version))));
    wanted.extend(bundled.into_iter().map(|release| (release, Detail::Contract)));

    let picked = Picked::of(wanted.iter().map(|(release, detail)| (release.as_ref(), *detail)));
    let mut releases = BTreeMap::<&Name, Releases>::new();
    for (release, _) in &wanted {
        releases
            .entry(&release.id.component)
            .or_default()
            .insert(release.id.version.clone(), Arc::clone(release));
        if let Some(pairs) = state.pair_results.bad.get(&release.id) {
            let others = pairs.iter().map(|pair| pair.with.clone()).filter(|other| state.was_shown(other));
            layer.bad.insert(release.id.clone(), others.collect());
        }
    }
    for (name, releases) in releases {
        let Some(component) = state.config().components.get(name) else { continue };
        let listing = Listing {
            kind: component.kind,
            platforms: component.platforms.clone(),
            key: None,
            earlier_keys: Vec::new(),
            given_id: None,
            pinned: None,
            releases: Arc::new(releases),
            capabilities: BTreeSet::new(),
            tracks: side.own.get(name).cloned().unwrap_or_default(),
        };
        layer.components.insert(name.clone(), write::listing(&listing, &picked, &picked));
    }
    layer
}

fn lay_over(listing: &mut format::Listing, own: format::Listing, ceilings: &BTreeMap<Platform, Version>) {
    for (platform, own_track) in own.tracks {
        let is_replaced = |version: &Version| {
            let mut stops = own.stopped.iter().filter(|group| group.platforms.contains(&platform));
            own_track.offerings.iter().any(|offering| offering.version == *version)
                || stops.any(|group| group.versions.contains(version))
                || ceilings.get(&platform).is_some_and(|ceiling| version > ceiling)
        };
        let track =
            listing.tracks.entry(platform).or_insert(format::Track { offerings: Vec::new(), field: [] });
        track.offerings.retain(|offering| !is_replaced(&offering.version));
        for group in listing.stopped.iter_mut().filter(|group| group.platforms.contains(&platform)) {
            group.versions.retain(|version| !is_replaced(version));
        }
        track.offerings.extend(own_track.offerings);
        track.offerings.sort_by(|a, b| a.version.cmp(&b.version));
    }
    for (version, mut release) in own.releases {
        // The parent may offer it with files for other platforms.
        release.files.extend(listing.releases.remove(&version).into_iter().flat_map(|below| below.files));
        listing.releases.insert(version, release);
    }
    listing.capabilities.extend(own.capabilities);
    listing.stopped.extend(own.stopped);
    listing.hosted.extend(own.hosted);
    listing.deltas.extend(own.deltas);
    listing.critical.extend(own.critical);
    listing.excluded.extend(own.excluded);
}
