//! Signed copies of the state, so that opening a ledger reads few entries however many it has.

use flotilla_signing::{Digest, EdKey};
use flotilla_workflows::{Result, State};
use serde::{Deserialize, Serialize};

use crate::ledger::{numbered, numbers};
use crate::seal::{Seal, seal};
use crate::{Headers, Store, Upload};

pub(crate) const INTERVAL: u64 = 100;
const KEPT: usize = 2;
const KIND: &str = "snapshot";
const FOLDER: &str = "snapshots";
const MAX_SNAPSHOT_BYTES: u64 = 2 << 30;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Snapshot {
    /// The digest of the last entry folded in.
    pub(crate) head: Digest,
    pub(crate) state: State,
}

pub(crate) fn list(store: &Store) -> Result<Vec<u64>> {
    numbers(store, FOLDER, 0)
}

/// Checks it against the key that it names itself. Whether that is the ledger's is for the caller.
pub(crate) fn read(store: &Store, seq: u64) -> Result<Option<Snapshot>> {
    let bytes = store.read(&numbered(FOLDER, seq), MAX_SNAPSHOT_BYTES)?;
    let open = |bytes: Vec<u8>| {
        let seal = Seal::parse(&bytes)?;
        let found: Snapshot = seal.peek()?;
        seal.verify(KIND, found.state.ledger_key()).map(|()| found)
    };
    bytes.map(open).transpose()
}

/// Also deletes all but the newest few.
pub(crate) fn write(store: &Store, state: &State, head: Digest, signer: &EdKey) -> Result<()> {
    let bytes = seal(KIND, &Snapshot { head, state: state.clone() }, signer)?;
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
