//! The catalogue as it is published, field for field.
//!
//! Installed programs refuse an unknown kind, and an unknown field inside a release or an offering.
//! They pass over one in the document, the catalogue or a listing, so new data can go only there.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Constraint, Name, Platform, Range, ReleaseId, Target, Version};
use flotilla_signing::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stops::HowStopped;
use crate::config::{BaseUrl, Percent};
use crate::release::{Exclusion, FileName};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Document {
    pub format: u32,
    pub catalogue: Catalogue,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Catalogue {
    pub product: String,
    pub base_url: BaseUrl,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved_from: Vec<BaseUrl>,
    pub channel: ChannelName,
    pub default_channel: ChannelName,
    pub components: BTreeMap<Name, Listing>,
    /// Each pair is listed under both of its releases.
    pub bad: BTreeMap<ReleaseId, Vec<BadPair>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BadPair {
    pub with: ReleaseId,
    pub why: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Listing {
    pub kind: Kind,
    pub platforms: Vec<Platform>,
    pub releases: BTreeMap<Version, Release>,
    pub capabilities: BTreeSet<Name>,
    pub tracks: BTreeMap<Platform, Track>,
    /// The stopped releases that `tracks` leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stopped: Vec<Stopped>,
    /// The addresses of the files that another host has, by [`hosted_key`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hosted: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deltas: Vec<Delta>,
    /// The live releases that no install should put off, listed or not.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub critical: BTreeSet<Version>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub excluded: BTreeMap<Version, Vec<Exclusion>>,
}

/// Some of the side channels that have no catalogue of their own.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Followers {
    pub format: u32,
    pub channels: BTreeMap<ChannelName, Follower>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Follower {
    /// The channel whose catalogue it starts from.
    pub source: ChannelName,
    /// What is laid over that, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<Layer>,
}

/// What one side channel has of its own.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Layer {
    pub components: BTreeMap<Name, Listing>,
    /// Nothing above these versions is taken from below.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ceilings: BTreeMap<Name, BTreeMap<Platform, Version>>,
    /// Each pair is listed under the layer's own release.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bad: BTreeMap<ReleaseId, Vec<ReleaseId>>,
}

/// A delta between the unpacked trees of two packages. Its release need not be listed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Delta {
    pub version: Version,
    pub platform: Target,
    pub name: FileName,
    pub sha256: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The first 16 digits of each package's digest.
    pub from: String,
    pub to: String,
}

pub(super) fn hosted_key(version: &Version, file: Digest) -> String {
    format!("{version} {file}")
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Stopped {
    pub how: HowStopped,
    pub platforms: Vec<Platform>,
    pub versions: Vec<Version>,
}

/// This list cannot grow.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    App,
    Crx,
    Bundle,
    Cli,
    Electron,
    Tauri,
    Resource,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Release {
    pub id: ReleaseId,
    pub kind: Kind,
    pub contract: Contract,
    /// Always null.
    pub notes: (),
    pub files: Vec<File>,
    /// Always the start of 1970.
    pub staged_at: Timestamp,
    /// Its files can no longer be downloaded.
    pub expired: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<Version>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Contract {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Constraint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Constraint>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub provides: BTreeMap<Name, Version>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bundles: BTreeMap<Name, Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade_from: Option<Range>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub platform: Target,
    pub role: Role,
    pub name: FileName,
    pub sha256: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Details::is_empty")]
    pub details: Details,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    Update,
    Download,
    /// It is never written. A catalogue that an earlier version signed may have one.
    Delta,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_chromium: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub health_check: Vec<String>,
    #[serde(skip_serializing)]
    pub delta_base: Option<Digest>,
}

impl Details {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Track {
    /// Lowest version first.
    pub offerings: Vec<Offering>,
    /// Always empty.
    pub field: [Version; 0],
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Offering {
    pub version: Version,
    /// The update payload first.
    pub files: Vec<FileRef>,
    pub promoted: u64,
    pub at: Timestamp,
    pub live_at: Timestamp,
    pub share: Share,
    pub shared_at: Timestamp,
    pub cohort: u64,
    pub round: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recall: Option<Recall>,
    /// Only the entry that gave it its present status and share.
    pub history: [(u64, Status, Percent); 1],
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FileRef {
    pub platform: Target,
    pub name: FileName,
    pub sha256: Digest,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Share {
    pub percent: Percent,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recall {
    pub entry: u64,
    pub rebuild_as: Version,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Live,
    Halted,
    Withdrawn,
}
