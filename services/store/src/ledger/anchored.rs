//! A store that takes writes only while it holds the ledger that was read from it.
//!
//! A folder that was unmounted looks like an empty one, and a write would quietly make it anew.

use std::fmt;
use std::ops::Range;

use flotilla_signing::Digest;
use flotilla_workflows::{Problem, Result};

use super::{FOLDER, MAX_ENTRY_BYTES, numbered};
use crate::backend::{Headers, ObjectStore, Stat, Store, Stream, Tag, Upload, Written};
use crate::blobs;

#[derive(Clone)]
pub(crate) struct Anchored {
    store: Store,
    /// Of the stored bytes of entry 1.
    first_entry: Digest,
}

impl Anchored {
    pub(crate) fn new(store: Store, first_entry: &[u8]) -> Self {
        Self { store, first_entry: Digest::of(first_entry) }
    }

    /// For a caller who has just made a stricter check.
    pub(crate) fn unchecked(&self) -> &Store {
        &self.store
    }

    pub(crate) fn check(&self) -> Result<()> {
        let what = match self.store.read(&numbered(FOLDER, 1), MAX_ENTRY_BYTES)? {
            Some(bytes) if Digest::of(&bytes) == self.first_entry => return Ok(()),
            Some(_) => "holds another ledger than the one",
            None => "no longer holds the ledger",
        };
        let message = format!("{self} {what} that was read from it");
        Err(Problem::environment("store_changed", message)
            .hint("mount or restore the store, and run the command again"))
    }
}

impl ObjectStore for Anchored {
    fn is_remote(&self) -> bool {
        self.store.is_remote()
    }

    fn prepare_to_write(&self) -> Result<()> {
        self.store.prepare_to_write()
    }

    fn open(&self, key: &str, range: Option<Range<u64>>) -> Result<Option<Stream>> {
        self.store.open(key, range)
    }

    fn local_path(&self, key: &str) -> Option<std::path::PathBuf> {
        self.store.local_path(key)
    }

    fn read_tagged(&self, key: &str, limit: u64) -> Result<Option<(Vec<u8>, Tag)>> {
        self.store.read_tagged(key, limit)
    }

    fn stat(&self, key: &str) -> Result<Option<Stat>> {
        self.store.stat(key)
    }

    fn time(&self) -> Result<jiff::Timestamp> {
        self.check()?;
        self.store.time()
    }

    fn digest(&self, key: &str) -> Result<Option<Digest>> {
        self.store.digest(key)
    }

    fn list(&self, prefix: &str, after: &str) -> Result<Vec<String>> {
        self.store.list(prefix, after)
    }

    fn write_if(&self, key: &str, expected: Option<&Tag>, bytes: &[u8], headers: Headers) -> Result<Written> {
        self.check()?;
        self.store.write_if(key, expected, bytes, headers)
    }

    fn put(&self, key: &str, upload: Upload) -> Result<()> {
        // No write makes a bucket anew, and a stray blob harms no ledger.
        if !(self.is_remote() && key.starts_with(blobs::FOLDER)) {
            self.check()?;
        }
        self.store.put(key, upload)
    }

    fn delete(&self, key: &str) -> Result<()> {
        self.check()?;
        self.store.delete(key)
    }

    fn create(&self, key: &str, bytes: &[u8]) -> Result<Written> {
        self.check()?;
        self.store.create(key, bytes)
    }
}

impl fmt::Display for Anchored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}
