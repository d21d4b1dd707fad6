//! What the ledger knows of the keys and the entries that have been lost.

use std::collections::BTreeSet;

use flotilla_compat::ReleaseId;
use flotilla_signing::{Digest, PublicKey};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::state::State;

/// For how long after a stop it counts as what a publication is for.
const URGENT: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Losses {
    pub(super) witnesses: BTreeSet<Digest>,
    pub(super) stopped: BTreeSet<ReleaseId>,
    /// Of components.
    pub(super) keys: Vec<PublicKey>,
    /// The last entry that replaced a lost ledger key.
    pub(super) ledger_key_at: Option<u64>,
}

impl State {
    /// Whether the entries that a site has seen are known to be lost, and have been made up for.
    pub fn has_recovered_from(&self, witness: Digest) -> bool {
        self.losses.witnesses.contains(&witness)
    }

    pub(crate) fn was_stopped_in_lost_entries(&self, release: &ReleaseId) -> bool {
        self.losses.stopped.contains(release)
    }

    pub fn is_lost(&self, key: &PublicKey) -> bool {
        self.losses.keys.contains(key)
    }

    /// The last entry that took the ledger over from a key which gave no consent.
    pub fn ledger_key_lost_at(&self) -> Option<u64> {
        self.losses.ledger_key_at
    }

    /// Whether the last thing that happened on any channel was a stop, and that was just now.
    pub fn has_just_stopped(&self, now: Timestamp) -> bool {
        let tracks = self
            .all_own_tracks()
            .flat_map(|(_, components)| components.values())
            .flat_map(|tracks| tracks.values());
        let offerings = tracks.flat_map(|track| track.offerings());
        let last = offerings.map(|offering| (offering.since(), offering.stop().is_some())).max();
        last.is_some_and(|(_, is_stop)| is_stop) && now.duration_since(self.last_shown.1) < URGENT
    }
}
