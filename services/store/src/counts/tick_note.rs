//! A small note by which whatever does the timed work says that it is there, and what it has found.

use std::collections::BTreeMap;

use flotilla_workflows::{Result, ShipmentId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::note::{self, FORMAT, TICK};
use crate::backend::Store;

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

    pub fn read(store: &Store) -> Result<Option<Self>> {
        note::read(store, TICK)
    }

    /// Whoever wins a race has just written much the same.
    pub fn write(&self, store: &Store) -> Result<()> {
        note::update(store, TICK, |_| self.clone()).map(drop)
    }
}
