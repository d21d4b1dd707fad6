//! The site's own note of what Flotilla has written there.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_signing::Digest;
use flotilla_store::{Checkpoint, Headers, Store, Tag, Written};
use flotilla_workflows::{Code, Outline, Problem, Result};
use serde::{Deserialize, Serialize};

use super::wanted::{Contents, Wanted};

/// It lists every feed and alias, of as many side channels as there may be.
const MAX_RECORD_BYTES: u64 = 2 << 30;
pub(super) const KEY: &str = "flotilla-site.json";
/// A publisher that stalls may write what it claimed a few changes ago.
const DIGESTS_CLAIMED: usize = 4;
/// These and the download pages change with every entry and are written last, so racing publishers leave them behind for longer.
const BUSY_PATHS: [&str; 2] = ["/tuf/timestamp.json", Outline::PATH];
const DIGESTS_CLAIMED_IF_BUSY: usize = 64;
/// For how many entries a path that is no longer published stays claimed.
const CLAIM_LIFE: u64 = 1000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// As the last publication that ran to its end left them. Empty until there has been one.
    pub(super) paths: Contents,
    /// Noted before it is written, so that a publisher which dies leaves nothing that cannot be shown to be ours.
    #[serde(default)]
    claimed: BTreeMap<String, Claim>,
    /// The files that a takedown has removed, once the CDN has been told.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) taken_down: BTreeSet<String>,
    /// Of the site's address in the ledger, which another machine may spell differently.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) known_as: Option<Digest>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Claim {
    entry: u64,
    /// Newest first.
    digests: Vec<Digest>,
}

impl Record {
    pub(super) fn is_finished(&self) -> bool {
        !self.paths.is_empty()
    }

    /// Whether the last publication left the path to someone else's file, and the next would too.
    pub(super) fn leaves_alone(&self, wanted: &Wanted, path: &str) -> bool {
        self.is_finished()
            && !self.paths.contains_key(path)
            && (wanted.yields(path) || wanted.is_placeholder(path))
    }

    /// Whether the last finished publication was of these contents.
    pub(super) fn shows(&self, wanted: &Wanted) -> bool {
        let written = wanted.mutable.iter().filter(|(path, _)| !self.leaves_alone(wanted, path));
        written.eq(&self.paths) && wanted.taken_down.keys().eq(&self.taken_down)
    }

    /// Whether Flotilla has put these contents at this path, or was about to.
    pub(super) fn vouches_for(&self, path: &str, digest: Digest) -> bool {
        self.paths.get(path) == Some(&digest)
            || self.claimed.get(path).is_some_and(|claim| claim.digests.contains(&digest))
    }

    /// Every path that may hold a feed or an alias of ours.
    pub(super) fn known_paths(&self) -> BTreeSet<&String> {
        self.paths.keys().chain(self.claimed.keys()).collect()
    }

    pub(super) fn claim(&mut self, contents: &Contents, entry: u64) {
        for (path, digest) in contents {
            let claim = self.claimed.entry(path.clone()).or_default();
            if claim.digests.first() != Some(digest) {
                claim.digests.retain(|earlier| earlier != digest);
                claim.digests.insert(0, *digest);
                let is_busy = BUSY_PATHS.contains(&path.as_str()) || flotilla_feeds::is_page(path);
                claim.digests.truncate(if is_busy { DIGESTS_CLAIMED_IF_BUSY } else { DIGESTS_CLAIMED });
                claim.entry = entry;
            }
        }
    }

    pub(super) fn drop_old_claims(&mut self, wanted: &Contents, entry: u64) {
        self.claimed.retain(|path, claim| {
            wanted.contains_key(path)
                || self.paths.contains_key(path)
                || claim.entry.saturating_add(CLAIM_LIFE) > entry
        });
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    checkpoint: Checkpoint,
    #[serde(flatten)]
    record: Record,
}

/// The record as it was read. A site that has none has the empty one.
#[derive(Default)]
pub(super) struct Last {
    pub(super) checkpoint: Option<Checkpoint>,
    pub(super) record: Record,
    tag: Option<Tag>,
}

impl Last {
    pub(super) fn read(site: &Store) -> Result<Self> {
        let Some((bytes, tag)) = site.read_tagged(KEY, MAX_RECORD_BYTES)? else { return Ok(Self::default()) };
        let Stored { checkpoint, record } = serde_json::from_slice(&bytes).map_err(|cause| {
            Problem::environment(Code::SiteDamaged, format!("{KEY} in {site} is not readable: {cause}"))
                .hint(format!("run: flotilla publish --overwrite {KEY}"))
        })?;
        Ok(Self { checkpoint: Some(checkpoint), record, tag: Some(tag) })
    }

    /// The entry whose files have all been put on the site. 0 if there is none.
    pub(super) fn finished_entry(&self) -> u64 {
        self.checkpoint.filter(|_| self.record.is_finished()).map_or(0, |checkpoint| checkpoint.entry)
    }

    /// Whether the last publication left the site as `wanted` has it, and no other has begun since.
    pub(super) fn shows(&self, wanted: &Wanted) -> bool {
        let entry = self.finished_entry();
        (1..=wanted.state.seq()).contains(&entry)
            && self.record.claimed.values().all(|claim| claim.entry <= entry)
            && self.record.shows(wanted)
    }

    pub(super) fn replace(&self, site: &Store, checkpoint: Checkpoint, record: &Record) -> Result<Written> {
        if self.checkpoint == Some(checkpoint) && self.record == *record {
            return Ok(Written::Yes);
        }
        let text = format!("{:#}\n", serde_json::json!(Stored { checkpoint, record: record.clone() }));
        let headers = Headers { content_type: "application/json", ..Headers::PRIVATE };
        site.write_if(KEY, self.tag.as_ref(), text.as_bytes(), headers)
    }
}
