//! Which files an unfinished import has stored, so that its next try need not download them again.
//!
//! It is only a hint: each file is read from the store, and verified like a download.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flotilla_signing::Digest;
use serde::{Deserialize, Serialize};

use crate::text::read_json;

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Journal {
    #[serde(skip)]
    path: PathBuf,
    version: u32,
    /// By the release and the URL, with a space between them.
    files: BTreeMap<String, Digest>,
}

impl Journal {
    /// One that is missing, damaged or of another version is empty.
    pub(super) fn open(folder: &Path) -> Self {
        let path = folder.join(".flotilla-import.json");
        let read = read_json::<Self>(&path, "a journal").ok().filter(|journal| journal.version == VERSION);
        Self { path, version: VERSION, files: read.unwrap_or_default().files }
    }

    pub(super) fn get(&self, key: &str) -> Option<Digest> {
        self.files.get(key).copied()
    }

    /// Where it cannot be written, the next try downloads the file again.
    pub(super) fn add(&mut self, key: String, digest: Digest) {
        self.files.insert(key, digest);
        drop(std::fs::write(&self.path, serde_json::json!(self).to_string()));
    }

    pub(super) fn remove(self) {
        drop(std::fs::remove_file(self.path));
    }
}
