//! The channels of a state, side channels included.
//!
//! The *main* channels are those with whole tracks of their own: the config's, and the rings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};

use super::state::State;
use crate::channel::{ChannelTracks, Offering, Pace, SideChannel, SideEnd};
use crate::config::{Period, Policy};
use crate::problem::{Problem, Result};

/// How many names a hint offers to choose from.
const NAMES_SUGGESTED: usize = 30;

impl State {
    /// It may have ended. The config can take over the name of one that has.
    pub fn side(&self, name: &ChannelName) -> Option<&SideChannel> {
        self.sides.get(name).filter(|_| !self.config().channels.contains(name)).map(AsRef::as_ref)
    }

    pub fn sides(&self) -> impl Iterator<Item = (&ChannelName, &SideChannel)> {
        let all = self.sides.iter().filter(|(name, _)| !self.config().channels.contains(name));
        all.map(|(name, side)| (name, side.as_ref()))
    }

    pub fn followers(&self) -> impl Iterator<Item = (&ChannelName, &SideChannel)> {
        self.sides().filter(|(_, side)| side.is_follower())
    }

    pub(crate) fn are_followers_signed(&self) -> bool {
        self.are_followers_signed
    }

    fn follower(&self, name: &ChannelName) -> Option<&SideChannel> {
        self.side(name).filter(|side| side.is_follower())
    }

    /// The channels of the config in their order, and then the rings.
    pub fn main_channels(&self) -> Vec<ChannelName> {
        let rings = self.sides().filter(|(_, side)| side.is_ring()).map(|(name, _)| name);
        self.config().channels.iter().chain(rings).cloned().collect()
    }

    /// The main channels, and the followers on which something of their own is under way.
    pub fn busy_channels(&self) -> Vec<ChannelName> {
        let open = self.shipments().filter(|shipment| shipment.end.is_none());
        let shipping = BTreeSet::from_iter(open.map(|shipment| &shipment.cargo.channel));
        let busy = self.followers().filter(|(name, side)| side.has_own_rollout() || shipping.contains(name));
        self.main_channels().into_iter().chain(busy.map(|(name, _)| name.clone())).collect()
    }

    /// Fails, with a suggestion, unless the channel's addresses answer.
    pub fn check_channel(&self, name: &ChannelName) -> Result<()> {
        let answers = |side: &SideChannel| side.is_ring() || side.is_follower();
        if self.config().channels.contains(name) || self.side(name).is_some_and(answers) {
            return Ok(());
        }
        let open = self.sides().filter(|(_, side)| side.is_open()).map(|(name, _)| name);
        let known = self.config().channels.iter().chain(open).take(NAMES_SUGGESTED);
        Err(Problem::unknown("unknown_channel", "channel", name.as_str(), known.map(ChannelName::as_str)))
    }

    /// The channels that come before one in promotion order. A side channel is outside that.
    pub fn channels_before(&self, name: &ChannelName) -> Result<&[ChannelName]> {
        self.check_channel(name)?;
        Ok(self.config().channels_before(name).unwrap_or_default())
    }

    /// A channel's parent, the parent of that, and so on.
    pub fn ancestors(&self, name: &ChannelName) -> Vec<&ChannelName> {
        let parent = |name: &ChannelName| self.side(name).map(|side| &side.parent);
        std::iter::successors(parent(name), |name| parent(name)).take(self.sides.len()).collect()
    }

    /// The followers from a channel up to the main channel that it takes its offers from, and that channel.
    pub fn followed<'a>(&'a self, mut name: &'a ChannelName) -> (Vec<&'a SideChannel>, &'a ChannelName) {
        let mut followers = Vec::new();
        while let Some(side) = self.follower(name).filter(|_| followers.len() < self.sides.len()) {
            followers.push(side);
            name = &side.parent;
        }
        (followers, name)
    }

    /// Whether a follower may have a rollout that no main channel has.
    pub fn has_side_rollout(&self, name: &ChannelName) -> bool {
        self.followed(name).0.iter().any(|side| side.has_own_rollout())
    }

    /// A ring serves the same people as its parent, so it is guarded alike for as long as its addresses
    /// answer. Any other side channel has no policy.
    pub fn policy(&self, name: &ChannelName) -> Policy {
        match self.side(name) {
            Some(side) if side.pace != Pace::AtOnce && side.end != Some(SideEnd::Forgotten) => {
                Policy { soak: Period::default(), checks: BTreeMap::new(), ..self.policy(&side.parent) }
            }
            Some(_) => Policy::default(),
            None => self.config().policy(name),
        }
    }

    /// Whether a channel is a ring whose parent also has all of these versions in its field.
    pub(crate) fn shares_field_with_parent<'a>(
        &self,
        name: &ChannelName,
        component: &Name,
        versions: impl IntoIterator<Item = &'a Version>,
        platform: Platform,
    ) -> bool {
        let ring = self.side(name).filter(|side| side.is_ring());
        let theirs = ring.and_then(|ring| self.track(&ring.parent, component, platform));
        theirs.is_some_and(|theirs| versions.into_iter().all(|version| theirs.field().contains(version)))
    }

    /// All that a channel offers, whether it is its own or its parent's.
    pub(crate) fn tracks_on(&self, name: &ChannelName) -> Option<&ChannelTracks> {
        let Some(side) = self.follower(name) else { return self.channels.get(name) };
        if side.own.is_empty() {
            return self.tracks_on(&side.parent);
        }
        let names = || self.sides.keys().map(|name| (name.clone(), OnceLock::new())).collect();
        let merged = self.derived.followed.get_or_init(names).get(name)?;
        Some(merged.get_or_init(|| side.over(self.tracks_on(&side.parent))))
    }

    /// What a channel stores itself.
    pub(crate) fn own_tracks(&self, name: &ChannelName) -> Option<&ChannelTracks> {
        self.follower(name).map(|side| &side.own).or_else(|| self.channels.get(name))
    }

    /// Every channel that stores something, those that have left the config included.
    pub(crate) fn all_own_tracks(&self) -> impl Iterator<Item = (&ChannelName, &ChannelTracks)> {
        let followers = self.followers().map(|(name, side)| (name, &side.own));
        self.channels.iter().chain(followers.filter(|(_, own)| !own.is_empty()))
    }

    pub fn own_offering(&self, name: &ChannelName, id: &ReleaseId, platform: Platform) -> Option<&Offering> {
        self.own_tracks(name)?.get(&id.component)?.get(&platform)?.offering(&id.version)
    }

    /// The offerings that followers have of their own.
    pub fn follower_offerings(&self) -> impl Iterator<Item = (ReleaseId, &Offering)> {
        self.followers().flat_map(|(_, side)| crate::channel::offerings_in(&side.own))
    }

    /// The side channels to which a release was ever promoted. They may have ended.
    pub fn sides_that_had(&self, id: &ReleaseId) -> &[ChannelName] {
        let index = self.derived.sides_of.get_or_init(|| {
            let mut index = BTreeMap::<_, Vec<_>>::new();
            for (name, side) in self.sides.iter() {
                side.promoted.iter().for_each(|id| index.entry(id.clone()).or_default().push(name.clone()));
            }
            index
        });
        index.get(id).map_or(&[], Vec::as_slice)
    }

    /// The main channels, and the followers to which a release was promoted.
    pub fn channels_for(&self, id: &ReleaseId) -> Vec<ChannelName> {
        let is_open_follower = |name: &&ChannelName| self.follower(name).is_some_and(SideChannel::is_open);
        let followers = self.sides_that_had(id).iter().filter(is_open_follower);
        self.main_channels().into_iter().chain(followers.cloned()).collect()
    }
}
