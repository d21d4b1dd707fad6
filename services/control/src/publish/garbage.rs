//! The files on the site that Flotilla wrote, and that nothing needs any more.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_feeds::{Site, edition_paths, target_copy_path};
use flotilla_store::Ledger;
use flotilla_workflows::{Event, Result, State};

use super::wanted::Contents;
use super::{Publisher, key, present};

/// The version of `tuf/12.snapshot.json` or `tuf/12.targets.json`.
fn edition_number(key: &str) -> Option<u64> {
    let name = key.strip_prefix("tuf/")?;
    name.strip_suffix(".snapshot.json").or(name.strip_suffix(".targets.json"))?.parse().ok()
}

impl Publisher {
    /// The keys of the files of expired releases. In a folder a TUF copy is a link, which goes before its file.
    pub(crate) fn expired_files(&self, state: &State) -> Result<Vec<String>> {
        let served = Site::new(state)?.artifacts();
        let mut written = Contents::new();
        for release in state.all_releases().filter(|release| release.expired) {
            for file in &release.files {
                written.insert(file.public_path(&release.id), file.sha256);
                if !self.site.is_remote() {
                    written.insert(target_copy_path(&state.first_name(&release.id), file), file.sha256);
                }
            }
        }
        written.retain(|path, _| !served.contains_key(path));
        let mut present = Vec::from_iter(present(&self.site, written.keys())?);
        present.sort_by_key(|key| !key.starts_with("tuf/"));
        self.as_written(present, &written)
    }

    /// The keys under `tuf/` that `state` no longer serves. Those that name others come last, so
    /// that a run which dies leaves the proof of what remains.
    pub(crate) fn old_tuf_files(&self, ledger: &Ledger, state: &State) -> Result<Vec<String>> {
        let site = Site::new(state)?;
        let documents = site.tuf_documents(usize::MAX).into_iter().map(|document| document.path);
        let served = BTreeSet::from_iter(site.tuf_files(usize::MAX).into_keys().chain(documents));
        let mut keys = self.site.list("tuf", "")?;
        keys.retain(|key| !served.contains(&format!("/{key}")));
        keys.sort_by_key(|key| edition_number(key).is_some());

        let mut written = BTreeMap::new();
        for release in state.all_releases() {
            written.extend(
                release
                    .files
                    .iter()
                    .map(|file| (target_copy_path(&state.first_name(&release.id), file), file.sha256)),
            );
        }
        let versions = keys.iter().filter_map(|key| edition_number(key));
        let entries = BTreeSet::from_iter(versions.map(|version| state.tuf().entry_of(version)));
        for seq in entries.into_iter().filter(|seq| (1..=ledger.state().seq()).contains(seq)) {
            for event in ledger.entry(seq)?.events {
                if let Event::TufSigned { edition } = event {
                    written.extend(edition_paths(&edition));
                }
            }
        }
        self.as_written(keys, &written)
    }

    /// Those of `keys` that hold what `written` says that Flotilla put there.
    fn as_written(&self, keys: impl IntoIterator<Item = String>, written: &Contents) -> Result<Vec<String>> {
        let mut ours = Vec::new();
        for path in keys.into_iter().map(|key| format!("/{key}")) {
            if let Some(digest) = written.get(&path)
                && self.site.digest(key(&path))? == Some(*digest)
            {
                ours.push(key(&path).to_owned());
            }
        }
        Ok(ours)
    }
}
