//! The signed TUF metadata that the ledger has named. Signing it is not this crate's work.

use std::collections::{BTreeMap, VecDeque};

use flotilla_compat::ChannelName;
use flotilla_signing::Digest;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Lifetimes;

/// How many editions stay served, for clients that are in the middle of reading one.
const KEPT: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blob {
    pub sha256: Digest,
    pub size: u64,
}

impl Blob {
    pub fn of(text: &str) -> Self {
        Self { sha256: Digest::of(text), size: text.len() as u64 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TufRoot {
    pub version: u64,
    #[schemars(with = "String")]
    pub expires: Timestamp,
    pub text: String,
}

/// A timestamp, a snapshot and the targets, signed together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edition {
    /// Of all three. See [`Tuf::version_at`].
    pub version: u64,
    #[schemars(with = "String")]
    pub expires: Timestamp,
    /// The version of the root whose keys signed it.
    pub root: u64,
    pub timestamp: String,
    pub snapshot: String,
    pub targets: Blob,
    pub catalogues: BTreeMap<ChannelName, Blob>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tuf {
    roots: Vec<TufRoot>,
    editions: VecDeque<Edition>,
    /// One for each recovery, rising.
    bases: Vec<u64>,
}

impl Tuf {
    /// Every root, oldest first: a client that slept needs each link.
    pub fn roots(&self) -> &[TufRoot] {
        &self.roots
    }

    /// Newest first.
    pub fn editions(&self) -> impl Iterator<Item = &Edition> {
        self.editions.iter()
    }

    /// The version that an entry signs: its number, and after lost entries, far more than any of theirs.
    pub fn version_at(&self, entry: u64) -> u64 {
        self.bases.last().unwrap_or(&0) + entry
    }

    /// The entry that signed a version, if any did.
    pub fn entry_of(&self, version: u64) -> u64 {
        version - self.bases.iter().rfind(|base| **base < version).unwrap_or(&0)
    }

    pub(crate) fn rebase(&mut self, base: u64) {
        self.bases.push(base);
    }

    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.editions().flat_map(|edition| edition.catalogues.values().copied().chain([edition.targets]))
    }

    /// Whether a third of the newest edition's life has passed, or its life was shortened.
    pub fn is_due(&self, lifetimes: &Lifetimes, now: Timestamp) -> bool {
        let life = lifetimes.expires.seconds();
        self.editions.front().is_some_and(|edition| {
            let left = edition.expires.as_second() - now.as_second();
            // The margin is for another machine's clock.
            left * 3 < life * 2 || left > life + 3600
        })
    }

    /// From when the metadata counts as about to expire: half of an edition's life before it, or its root, does.
    pub fn urgent_from(&self, lifetimes: &Lifetimes) -> Option<Timestamp> {
        let expires = self.editions.front()?.expires.min(self.roots.last()?.expires);
        expires.checked_sub(jiff::SignedDuration::from_secs(lifetimes.expires.seconds() / 2)).ok()
    }

    /// Whether the root is in the last quarter of its life.
    pub fn is_root_due(&self, lifetimes: &Lifetimes, now: Timestamp) -> bool {
        let is_due = |root: &TufRoot| {
            (root.expires.as_second() - now.as_second()) * 4 < lifetimes.root_expires.seconds()
        };
        self.roots.last().is_some_and(is_due)
    }

    pub(crate) fn add_root(&mut self, root: &TufRoot) -> Option<()> {
        (root.version == self.roots.len() as u64 + 1).then(|| self.roots.push(root.clone()))
    }

    pub(crate) fn drop_editions(&mut self) {
        self.editions.clear();
    }

    pub(crate) fn add_edition(&mut self, edition: &Edition) {
        self.editions.push_front(edition.clone());
        self.editions.truncate(KEPT);
    }
}
