//! When the last whole backup was made.

use std::collections::BTreeSet;

use flotilla_signing::Digest;
use flotilla_workflows::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::note::{self, BACKUP, FORMAT};
use crate::backend::Store;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BackupNote {
    format: u32,
    pub at: Timestamp,
    /// The last one that it holds.
    pub entry: u64,
    /// The digest of each public key that was in use then.
    pub keys: BTreeSet<Digest>,
}

impl BackupNote {
    pub fn new(at: Timestamp, entry: u64, keys: BTreeSet<Digest>) -> Self {
        Self { format: FORMAT, at, entry, keys }
    }

    pub fn read(store: &Store) -> Result<Option<Self>> {
        note::read(store, BACKUP)
    }

    pub fn write(&self, store: &Store) -> Result<()> {
        note::update(store, BACKUP, |_| self.clone()).map(drop)
    }
}
