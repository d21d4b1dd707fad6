//! Entries and snapshots as another writer with the ledger key might store them.

use std::fs;
use std::path::Path;

use flotilla_signing::EdKey;
use serde_json::{Value, json};

use super::Product;

impl Product {
    /// The stored `kind` of document at `path`, with its body edited and signed again.
    pub(crate) fn resealed(&self, kind: &str, path: &Path, edit: impl FnOnce(&mut Value)) -> String {
        let mut sealed: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        edit(&mut sealed["body"]);
        let key =
            EdKey::import(&fs::read_to_string(self.path(".flotilla/keys/ledger.key")).unwrap()).unwrap();
        sealed["signature"] = json!(key.sign(format!("flotilla {kind} 1\n{}", sealed["body"]).as_bytes()));
        sealed.to_string()
    }
}
