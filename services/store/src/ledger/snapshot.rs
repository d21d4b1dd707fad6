//! Signed copies of the state, so that opening a ledger reads few entries however many it has.
//!
//! A snapshot is a cache, so `State` is free to change its shape: one of another version is passed
//! over, and the next writer makes a new one. Every version has the `head` of the entry that it is
//! named after, and so shows that the ledger once reached that far.

use flotilla_signing::{Digest, Signer};
use flotilla_workflows::{Result, State};
use serde::{Deserialize, Serialize};

use super::audit::Checkpoint;
use super::seal::{Seal, other_format, seal};
use super::{numbered, numbers};
use crate::backend::{Headers, Store, Upload};

/// Raise it with any change to the shape of `State`, or to what the same entries fold into.
const VERSION: u32 = 12;
pub(crate) const INTERVAL: u64 = 100;
const KEPT: usize = 2;
const KIND: &str = "snapshot";
pub(super) const FOLDER: &str = "snapshots";
const MAX_SNAPSHOT_BYTES: u64 = 2 << 30;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Snapshot {
    version: u32,
    /// The digest of the last entry folded in.
    head: Digest,
    pub(crate) state: State,
}

impl Snapshot {
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint::new(self.state.seq(), self.head)
    }
}

/// What the snapshots of every version have in common.
#[derive(Deserialize)]
struct AnyVersion {
    head: Digest,
}

/// A snapshot whose state cannot be used. Its signature has yet to be checked.
pub(crate) struct Witness {
    pub(crate) seen: Checkpoint,
    bytes: Vec<u8>,
}

impl Witness {
    /// Fails unless the ledger's key at that entry signed it.
    pub(crate) fn verify(&self, state: &State) -> Result<()> {
        Seal::parse(&self.bytes)?.verify(KIND, state.ledger_key_at(self.seen.entry))
    }
}

pub(crate) enum Found {
    /// Signed by the key that it names itself. Whether that is the ledger's is for the caller.
    Current(Box<Snapshot>),
    OtherVersion(Witness),
    /// It has gone, or not even its envelope is of our format.
    Nothing,
}

pub(crate) fn list(store: &Store) -> Result<Vec<u64>> {
    numbers(store, FOLDER, 0)
}

pub(crate) fn read(store: &Store, seq: u64) -> Result<Found> {
    let Some(bytes) = store.read(&numbered(FOLDER, seq), MAX_SNAPSHOT_BYTES)? else {
        return Ok(Found::Nothing);
    };
    let seal = match Seal::parse(&bytes) {
        Ok(seal) => seal,
        Err(_) if other_format(&bytes).is_some() => return Ok(Found::Nothing),
        Err(damage) => return Err(damage),
    };
    match seal.peek::<Snapshot>() {
        Ok(found) if found.version == VERSION => {
            seal.verify(KIND, found.state.ledger_key())?;
            Ok(Found::Current(found.into()))
        }
        Ok(_) | Err(_) => {
            let AnyVersion { head } = seal.peek()?;
            Ok(Found::OtherVersion(Witness { seen: Checkpoint::new(seq, head), bytes }))
        }
    }
}

/// Also deletes all but the newest few.
pub(crate) fn write(store: &Store, state: &State, head: Digest, signer: &dyn Signer) -> Result<()> {
    let bytes = seal(KIND, &Snapshot { version: VERSION, head, state: state.clone() }, signer)?;
    let upload = Upload {
        from: &mut bytes.as_slice(),
        size: bytes.len() as u64,
        sha256: Digest::of(&bytes),
        headers: Headers::PRIVATE,
    };
    store.put(&numbered(FOLDER, state.seq()), upload)?;
    let older = list(store)?.into_iter().rev().filter(|seq| *seq <= state.seq());
    older.skip(KEPT).try_for_each(|seq| store.delete(&numbered(FOLDER, seq)))
}
