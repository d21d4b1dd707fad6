//! A channel outside the promotion order, and how it follows its parent.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use flotilla_compat::{ChannelName, Name, ReleaseId, Version};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalogue::Tracks;
use super::track::{Offering, Track};
use crate::config::Period;

/// Every track of one channel, by component.
pub(crate) type ChannelTracks = BTreeMap<Name, Tracks>;

pub(crate) fn offerings_in(tracks: &ChannelTracks) -> impl Iterator<Item = (ReleaseId, &Offering)> {
    tracks.iter().flat_map(|(name, tracks)| {
        let offerings = tracks.values().flat_map(|track| track.offerings());
        offerings.map(move |offering| (ReleaseId::new(name, &offering.version), offering))
    })
}

/// How a side channel takes what its parent offers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    #[default]
    AtOnce,
    /// Once a release has been with all of the parent's clients for so long.
    Delayed(Period),
    Pinned,
}

impl fmt::Display for Pace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtOnce => f.write_str("at once"),
            Self::Delayed(delay) => write!(f, "after {delay}"),
            Self::Pinned => f.write_str("pinned"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SideEnd {
    /// Its addresses answer as its parent's.
    Closed,
    /// Its addresses do not answer.
    Forgotten,
}

/// A *ring* is delayed or pinned, and has whole tracks like a channel of the config. Any other side
/// channel is a *follower*: it stores only what differs from its parent, so a promotion there does not touch it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SideChannel {
    pub parent: ChannelName,
    pub pace: Pace,
    pub expires: Option<Timestamp>,
    pub created_at: Timestamp,
    /// `None` while it is open.
    pub end: Option<SideEnd>,
    /// A follower's own offerings. One of the parent's is copied here when it is first moved here.
    pub(crate) own: ChannelTracks,
    /// All that was ever promoted under this name.
    pub(crate) promoted: BTreeSet<ReleaseId>,
}

impl SideChannel {
    pub fn is_open(&self) -> bool {
        self.end.is_none()
    }

    pub fn is_ring(&self) -> bool {
        self.is_open() && self.pace != Pace::AtOnce
    }

    pub fn is_follower(&self) -> bool {
        !self.is_ring() && self.end != Some(SideEnd::Forgotten)
    }

    pub fn has_own(&self, component: &Name) -> bool {
        self.own.contains_key(component)
    }

    pub fn has_own_release(&self, id: &ReleaseId) -> bool {
        let mut tracks = self.own.get(&id.component).into_iter().flat_map(Tracks::values);
        tracks.any(|track| track.offering(&id.version).is_some())
    }

    /// What it stores offerings of, once for each platform.
    pub(crate) fn own_releases(&self) -> impl Iterator<Item = ReleaseId> {
        offerings_in(&self.own).map(|(id, _)| id)
    }

    /// Whether one of its own releases is below 100%.
    pub(crate) fn has_own_rollout(&self) -> bool {
        let mut tracks = self.own.values().flat_map(Tracks::values);
        tracks.any(|track| track.live().any(|offering| offering.is_partial()))
    }

    /// The version above which it takes nothing from its parent. A channel that expires is there to try its
    /// own build, so it keeps that. A lasting one has no such limit, or it would be left behind.
    pub(crate) fn ceiling<'a>(&self, component: &Name, own: &'a Track) -> Option<&'a Version> {
        self.expires?;
        let mut live = own.live().filter(|offering| !offering.is_partial()).map(|offering| &offering.version);
        live.find(|version| self.promoted.contains(&ReleaseId::new(component, version)))
    }

    /// What a follower offers, given what its parent does.
    pub(crate) fn over(&self, parent: Option<&ChannelTracks>) -> ChannelTracks {
        let mut all = parent.cloned().unwrap_or_default();
        for (name, tracks) in &self.own {
            for (platform, own) in tracks {
                let track = all.entry(name.clone()).or_default().entry(*platform).or_default();
                *track = Arc::new(own.over(track, self.ceiling(name, own)));
            }
        }
        all
    }
}
