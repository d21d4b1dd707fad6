//! Checking a ledger with no short cuts.

use flotilla_signing::{Digest, PublicKey};
use flotilla_workflows::{Code, Entry, Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::seal::{Seal, damaged};
use super::snapshot::{self, Found};
use super::{FOLDER, Ledger, MAX_ENTRY_BYTES, checked, key, key_rotation, numbers};
use crate::backend::Store;

/// How far someone has seen a ledger. Kept elsewhere, it shows whether the end was lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    #[schemars(with = "u32")]
    format: Format,
    pub entry: u64,
    pub digest: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
struct Format;

impl From<Format> for u32 {
    fn from(_: Format) -> Self {
        1
    }
}

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        if number == u32::from(Self) {
            Ok(Self)
        } else {
            Err(format!("format {number} needs a newer Flotilla"))
        }
    }
}

impl Checkpoint {
    pub(crate) fn new(entry: u64, digest: Digest) -> Self {
        Self { format: Format, entry, digest }
    }
}

/// Replays every entry, and holds each snapshot against the replay. Returns the ledger as far as it
/// is good, and every fault.
pub fn audit(store: Store, trusted: Option<&PublicKey>) -> Result<(Ledger, Vec<Problem>)> {
    let snapshots = snapshot::list(&store)?;
    let entries = numbers(&store, FOLDER, 0)?;
    let mut ledger = Ledger::first(store)?;
    let mut faults = Vec::new();
    let mut replayed = Ok(());
    for seq in snapshots {
        replayed = replayed.and_then(|()| ledger.advance_to(seq));
        // Past a break there is no replay to hold a snapshot against, and the key that signed it is not known.
        let is_past_break = ledger.state().seq() < seq && entries.last() >= Some(&seq);
        if !is_past_break {
            faults.extend(check_snapshot(&ledger, seq).err());
        }
    }
    replayed = replayed.and_then(|()| ledger.advance_all());

    let bad_entry = replayed.err();
    let first_unread = ledger.state().seq() + if bad_entry.is_some() { 2 } else { 1 };
    let is_broken = bad_entry.is_some() || !faults.is_empty();
    let unread = Vec::from_iter(entries.into_iter().filter(|seq| *seq >= first_unread));
    let read = read_singly(&ledger, &unread, trusted);
    // The trusted key may come after the break.
    if !read.iter().flatten().any(|(_, signer)| Some(signer) == trusted) {
        match key_rotation::check_trusted(ledger.state(), trusted, ledger.store()) {
            Err(fault) if is_broken => faults.push(fault),
            checked => checked?,
        }
    }
    let mut of_entries = Vec::from_iter(bad_entry);
    of_entries.extend(gaps(&unread, first_unread));
    of_entries.extend(read.into_iter().filter_map(Result::err));
    let faults = of_entries.into_iter().chain(faults).collect();
    Ok((ledger, faults))
}

/// `ledger` has been replayed up to the snapshot's entry, unless it ends before that.
fn check_snapshot(ledger: &Ledger, seq: u64) -> Result<()> {
    let bad = |why: &dyn std::fmt::Display| {
        Problem::environment(Code::SnapshotDamaged, format!("snapshot {seq}: {why}"))
            .hint("delete it; the ledger can make another")
    };
    match snapshot::read(ledger.store(), seq).map_err(|cause| bad(&cause))? {
        Found::Nothing => Ok(()),
        Found::OtherVersion(witness) => {
            ledger.confirm(&witness.seen, "a snapshot")?;
            witness.verify(ledger.state()).map_err(|cause| bad(&cause))
        }
        Found::Current(found) => {
            ledger.confirm(&found.checkpoint(), "a snapshot")?;
            if seq == ledger.state().seq() && found.state != *ledger.state() {
                return Err(bad(&"it is not what the entries replay to"));
            }
            Ok(())
        }
    }
}

/// Past a break nothing can be replayed, but each entry can still be read by itself, with the key that signed it.
pub(super) fn read_singly(
    ledger: &Ledger,
    entries: &[u64],
    trusted: Option<&PublicKey>,
) -> Vec<Result<(Entry, PublicKey)>> {
    let mut signer = ledger.state().ledger_key().clone();
    let read = |&seq: &u64| {
        let bytes = ledger.store().read(&key(seq), MAX_ENTRY_BYTES)?;
        let bytes = bytes.ok_or_else(|| damaged(format!("ledger entry {seq} is missing")))?;
        let open = |before: &PublicKey| {
            checked(&bytes, seq, before)?;
            key_rotation::open(&Seal::parse(&bytes)?, before)
        };
        // The entry that handed over to the trusted key may be the damaged one.
        let opened = open(&signer).or_else(|fault| trusted.and_then(|key| open(key).ok()).ok_or(fault))?;
        signer = opened.1.clone();
        Ok(opened)
    };
    entries.iter().map(read).collect()
}

fn gaps(entries: &[u64], first: u64) -> Vec<Problem> {
    let mut faults = Vec::new();
    let mut expected = first;
    for &seq in entries {
        match seq.saturating_sub(expected) {
            0 => {}
            1 => faults.push(damaged(format!("ledger entry {expected} is missing"))),
            _ => faults.push(damaged(format!("ledger entries {expected} to {} are missing", seq - 1))),
        }
        expected = seq.saturating_add(1);
    }
    faults
}
