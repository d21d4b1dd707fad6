//! Checking a ledger with no short cuts.

use flotilla_signing::{Digest, PublicKey};
use flotilla_workflows::{Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{FOLDER, numbers};
use crate::{Ledger, Store, snapshot};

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
    let check_snapshot = |ledger: &Ledger, seq: u64| {
        let bad = |why: String| {
            Problem::environment("snapshot_damaged", format!("snapshot {seq}: {why}"))
                .hint("delete it; the ledger can make another")
        };
        let read = snapshot::read(ledger.store(), seq).map_err(|cause| bad(cause.message))?;
        let Some(found) = read else { return Ok(()) };
        ledger.confirm(&Checkpoint::new(found.state.seq(), found.head), "a snapshot")?;
        let differs = seq == ledger.state().seq() && found.state != *ledger.state();
        if differs { Err(bad("it is not what the entries replay to".into())) } else { Ok(()) }
    };
    let mut unread = ledger.state().seq() + 1;
    loop {
        if snapshots.contains(&ledger.state().seq()) {
            faults.extend(check_snapshot(&ledger, ledger.state().seq()).err());
        }
        match ledger.advance() {
            Ok(Some(_)) => unread += 1,
            Ok(None) => break,
            Err(fault) => {
                faults.push(fault);
                unread += 1;
                break;
            }
        }
    }
    match crate::succession::check_trusted(ledger.state(), trusted, ledger.store()) {
        // The trusted key may come after the break.
        Err(fault) if !faults.is_empty() => faults.push(fault),
        checked => checked?,
    }
    // Past a break nothing can be replayed, but each entry can still be checked by itself.
    for &seq in entries.iter().filter(move |seq| **seq >= unread) {
        match seq - unread {
            0 => {}
            1 => faults
                .push(Problem::environment("ledger_damaged", format!("ledger entry {unread} is missing"))),
            _ => faults.push(Problem::environment(
                "ledger_damaged",
                format!("ledger entries {unread} to {} are missing", seq - 1),
            )),
        }
        faults.extend(ledger.entry(seq).err());
        unread = seq.saturating_add(1);
    }
    faults.extend(
        snapshots
            .iter()
            .filter(|seq| **seq > ledger.state().seq())
            .filter_map(|seq| check_snapshot(&ledger, *seq).err()),
    );
    Ok((ledger, faults))
}
