//! A stored goal: some releases, at 100%, on one channel.
//!
//! A shipment keeps no list of steps. How far it has come is read from the channel, so a step that
//! someone else has taken is never taken again.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ChannelName, ParseError, Platform, ReleaseId, serde_as_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};

use super::catalogue::Catalogue;
use super::track::{Status, Stop, Stopped};
use crate::config::Ramp;
use crate::release::{FileRef, Release};
use crate::words::serde_as_word;

/// `s12` is what entry 12 set going: a shipment, or the ramp of a promotion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShipmentId(pub(crate) u64);

impl ShipmentId {
    pub fn of_entry(seq: u64) -> Self {
        Self(seq)
    }

    pub fn entry(self) -> u64 {
        self.0
    }
}

impl FromStr for ShipmentId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = text.trim().strip_prefix(['s', 'S']).and_then(|number| number.parse().ok());
        number.map(Self).ok_or_else(|| ParseError::new(text, "a shipment", "write it like s12"))
    }
}

impl fmt::Display for ShipmentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s{}", self.0)
    }
}

serde_as_text!(ShipmentId);

/// All that is agreed to when a shipment is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cargo {
    pub channel: ChannelName,
    pub platforms: Vec<Platform>,
    /// Each with its files. One that is staged later does not go along.
    pub releases: BTreeMap<ReleaseId, Vec<FileRef>>,
    /// The releases whose files here are those that passed a candidate's gate.
    pub gated: BTreeSet<ReleaseId>,
    pub ramp: Option<Ramp>,
    pub partial: bool,
    pub allow_jump: bool,
    pub skip_order: Option<String>,
    pub accept_skew: Option<String>,
    pub accept_permissions: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shipment {
    pub id: ShipmentId,
    pub cargo: Cargo,
    /// The releases that a later shipment has taken over.
    pub(crate) taken_over: BTreeMap<ReleaseId, ShipmentId>,
    /// For each platform on which a halt or a rollback has stopped it, that entry.
    pub(crate) stopped: BTreeMap<Platform, u64>,
    /// `None` while it is open.
    pub end: Option<ShipmentEnd>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ShipmentEnd {
    Done,
    Cancelled,
    /// Later shipments, or higher versions, have taken the place of all its releases.
    Replaced,
}

serde_as_word!(ShipmentEnd, "how a shipment ends");

/// How far one release of a shipment has come on one platform.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The shipment has yet to set it going.
    Pending,
    Ramping,
    /// A person has since set it to a percentage, with no ramp.
    SetByHand,
    Stopped(Stop),
    /// It is at 100%, but not for everyone yet.
    Held,
    /// It has reached everyone, or something higher has taken its place.
    Done,
}

impl Shipment {
    /// Those that are still its own, by component and then lowest first.
    pub fn releases(&self) -> impl Iterator<Item = &ReleaseId> {
        self.cargo.releases.keys().filter(|id| !self.taken_over.contains_key(*id))
    }

    pub(crate) fn has(&self, id: &ReleaseId) -> bool {
        self.releases().any(|own| own == id)
    }

    /// Whether a ramp of this release is the shipment's to stop and to end: its own, or one that it is to replace.
    pub(crate) fn steers(&self, id: &ReleaseId, platform: Platform) -> bool {
        self.cargo.platforms.contains(&platform)
            && self.releases().any(|own| own.component == id.component && own.version >= id.version)
    }

    /// A release with only the files that were agreed to.
    pub(crate) fn agreed(&self, release: &Release) -> Release {
        let mut release = release.clone();
        let files = self.cargo.releases.get(&release.id);
        release.files.retain(|file| files.is_some_and(|files| files.contains(&file.reference())));
        release
    }

    /// Gives up what a later shipment brings too, at the same version or a higher one.
    pub(crate) fn yield_to(&mut self, later: &Self) {
        let is_covered = self.cargo.channel == later.cargo.channel
            && self.cargo.platforms.iter().all(|platform| later.cargo.platforms.contains(platform));
        let is_replaced = |id: &&ReleaseId| {
            is_covered
                && later.releases().any(|new| new.component == id.component && new.version >= id.version)
        };
        let replaced = Vec::from_iter(self.releases().filter(is_replaced).cloned());
        self.taken_over.extend(replaced.into_iter().map(|id| (id, later.id)));
        if self.releases().next().is_none() {
            self.end = Some(ShipmentEnd::Replaced);
        }
    }

    /// How a release stands on each platform for which it has a file.
    pub(crate) fn progress(&self, channel: &Catalogue, id: &ReleaseId) -> Vec<(Platform, Progress)> {
        let files = self.cargo.releases.get(id).map_or(&[][..], Vec::as_slice);
        let shipped =
            channel.components.get(&id.component).into_iter().flat_map(|listing| &listing.platforms);
        let is_meant = |platform: &Platform| {
            self.cargo.platforms.contains(platform)
                && files.iter().any(|file| file.platform.serves(*platform))
        };
        shipped
            .copied()
            .filter(is_meant)
            .map(|platform| (platform, self.progress_on(channel, id, platform)))
            .collect()
    }

    fn progress_on(&self, channel: &Catalogue, id: &ReleaseId, platform: Platform) -> Progress {
        let Some(track) = channel.track(&id.component, platform) else { return Progress::Pending };
        let Some(offering) = track.offering(&id.version) else {
            let higher = track.offerings().last().filter(|highest| highest.version > id.version);
            // A fix goes beneath a rollout that began before it was asked for.
            let is_passed = higher.is_some_and(|higher| {
                higher.promoted > self.id.0 || !track.has_room_beneath_rollout(&id.version)
            });
            return if is_passed { Progress::Done } else { Progress::Pending };
        };
        let is_replaced = match offering.status() {
            Status::Live => track.top().is_some_and(|top| top.version > id.version),
            Status::Halted | Status::Withdrawn => track.has_replaced(offering),
        };
        let has_ramp = !offering.share.ramp.is_empty();
        let is_held = !channel.holds(id, platform).is_empty();
        match offering.stop() {
            _ if is_replaced => Progress::Done,
            Some(stop) if stop.how != Stopped::Narrowed || !has_ramp => Progress::Stopped(stop),
            _ if is_held && self.cargo.accept_skew.is_some() => Progress::Pending,
            _ if has_ramp => Progress::Ramping,
            _ if offering.is_partial() && offering.since() < self.id.0 => Progress::Pending,
            _ if offering.is_partial() => Progress::SetByHand,
            _ if is_held => Progress::Held,
            _ => Progress::Done,
        }
    }

    /// The platforms on which it takes no step, each with the entry that stopped it or one of its releases.
    pub(crate) fn stops(&self, channel: &Catalogue) -> BTreeMap<Platform, u64> {
        let mut stops = self.stopped.clone();
        stops.extend(self.stopped_releases(channel).map(|(_, platform, stop)| (platform, stop.entry)));
        stops
    }

    pub(crate) fn stopped_releases<'a>(
        &'a self,
        channel: &'a Catalogue,
    ) -> impl Iterator<Item = (&'a ReleaseId, Platform, Stop)> {
        self.releases().flat_map(move |id| {
            self.progress(channel, id).into_iter().filter_map(move |(platform, progress)| match progress {
                Progress::Stopped(stop) => Some((id, platform, stop)),
                _ => None,
            })
        })
    }

    /// Whether a higher version took the place of a release before it reached 100%.
    pub(crate) fn was_passed(&self, channel: &Catalogue, id: &ReleaseId) -> bool {
        let is_short = |platform| channel.offering(id, platform).is_none_or(|offering| offering.is_partial());
        self.progress(channel, id).into_iter().any(|(platform, _)| is_short(platform))
    }

    pub(crate) fn has_arrived(&self, channel: &Catalogue) -> bool {
        self.releases()
            .flat_map(|id| self.progress(channel, id))
            .all(|(_, progress)| progress == Progress::Done)
    }
}
