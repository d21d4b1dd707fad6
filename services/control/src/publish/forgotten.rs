//! Signed metadata on the site that belongs to entries which the ledger has lost.
//!
//! It is named after its entry, so it would be in the way of the change that next gets that number.

use std::collections::BTreeMap;

use flotilla_store::{Ledger, Replaced};
use flotilla_workflows::Result;

use super::Publisher;

/// The entry of a key like `tuf/8.snapshot.json`. Roots have numbers of their own.
fn entry_of(key: &str) -> Option<u64> {
    let (version, role) = key.strip_prefix("tuf/")?.strip_suffix(".json")?.split_once('.')?;
    version.parse().ok().filter(|_| role != "root")
}

impl Publisher {
    /// Removes it, and returns each path with the place of its copy.
    pub(crate) fn remove_forgotten(&self, ledger: &mut Ledger) -> Result<BTreeMap<String, String>> {
        // The site is listed first, so that what another writer publishes meanwhile is not taken for lost.
        let keys = self.site.list("tuf", "")?;
        ledger.catch_up()?;
        let replaced = Replaced::new(ledger.store().clone());
        let mut kept = BTreeMap::new();
        for key in keys.iter().filter(|key| entry_of(key) > Some(ledger.state().seq())) {
            let Some(digest) = self.site.digest(key)? else { continue };
            kept.insert(format!("/{key}"), replaced.keep(&self.site, key, digest)?);
            self.site.delete(key)?;
        }
        Ok(kept)
    }
}
