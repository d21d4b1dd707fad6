//! Checking a ledger with no short cuts.

use flotilla_signing::{Digest, PublicKey};
use flotilla_workflows::{Code, Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::seal::damaged;
use super::snapshot::{self, Found};
use super::{FOLDER, Ledger, numbers};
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
        faults.extend(check_snapshot(&ledger, seq).err());
    }
    replayed = replayed.and_then(|()| ledger.advance_all());

    let bad_entry = replayed.err();
    let first_unread = ledger.state().seq() + if bad_entry.is_some() { 2 } else { 1 };
    let is_broken = bad_entry.is_some() || !faults.is_empty();
    match crate::ledger::key_rotation::check_trusted(ledger.state(), trusted, ledger.store()) {
        // The trusted key may come after the break.
        Err(fault) if is_broken => faults.push(fault),
        checked => checked?,
    }
    let of_entries = bad_entry.into_iter().chain(check_singly(&ledger, &entries, first_unread));
    // Their advice is to run this very check.
    let of_entries = of_entries.map(|fault| match fault.is(Code::LedgerDamaged) {
        true => Problem { hint: None, ..fault },
        false => fault,
    });
    let faults = of_entries.chain(faults).collect();
    Ok((ledger, faults))
}

/// `ledger` has been replayed up to the snapshot's entry, unless it ends or breaks before that.
fn check_snapshot(ledger: &Ledger, seq: u64) -> Result<()> {
    let bad = |why: &dyn std::fmt::Display| {
        Problem::environment("snapshot_damaged", format!("snapshot {seq}: {why}"))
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

/// Past a break nothing can be replayed, but each entry can still be checked by itself.
fn check_singly(ledger: &Ledger, entries: &[u64], first: u64) -> Vec<Problem> {
    let mut faults = Vec::new();
    let mut expected = first;
    for &seq in entries.iter().filter(|seq| **seq >= first) {
        match seq.saturating_sub(expected) {
            0 => {}
            1 => faults.push(damaged(format!("ledger entry {expected} is missing"))),
            _ => faults.push(damaged(format!("ledger entries {expected} to {} are missing", seq - 1))),
        }
        faults.extend(ledger.entry(seq).err());
        expected = seq.saturating_add(1);
    }
    faults
}
