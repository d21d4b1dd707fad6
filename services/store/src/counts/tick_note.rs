//! A small note by which whatever does the timed work says that it is there, and what it has found.

use std::collections::BTreeMap;

use flotilla_workflows::{Problem, Result, ShipmentId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backend::{Headers, Store};

pub(super) const KEY: &str = "fleet/tick.json";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TickNote {
    format: u32,
    pub at: Timestamp,
    /// If no later note has come by then, nothing is doing the timed work any more.
    pub next_by: Timestamp,
    /// What the counts and the checks make each shipment or ramp wait for.
    pub judged: BTreeMap<ShipmentId, String>,
}

impl TickNote {
    pub fn new(at: Timestamp, next_by: Timestamp, judged: BTreeMap<ShipmentId, String>) -> Self {
        Self { format: FORMAT, at, next_by, judged }
    }

    /// One that cannot be understood is as good as none, and the next tick replaces it.
    pub fn read(store: &Store) -> Result<Option<Self>> {
        let stored = store.read_tagged(KEY, MAX_BYTES)?;
        let note = stored.and_then(|(bytes, _)| serde_json::from_slice::<Self>(&bytes).ok());
        Ok(note.filter(|note| note.format == FORMAT))
    }

    /// Whoever wins a race has just written much the same.
    pub fn write(&self, store: &Store) -> Result<()> {
        let tag = store.read_tagged(KEY, MAX_BYTES)?.map(|(_, tag)| tag);
        let bytes = serde_json::to_vec(self).map_err(Problem::io("write the note of a tick"))?;
        store.write_if(KEY, tag.as_ref(), &bytes, Headers::PRIVATE).map(drop)
    }
}
