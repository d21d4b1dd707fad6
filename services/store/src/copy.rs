//! Copying a store: for a backup, a restore, or a move between a folder and a bucket.

use std::io::Read;

use flotilla_signing::Checked;
use flotilla_workflows::{Problem, Result};
use serde::Serialize;

use crate::backend::{Store, Stream, Written};
use crate::blobs::Blobs;
use crate::ledger::seal::damaged;
use crate::ledger::{FOLDER, Ledger, MAX_ENTRY_BYTES, numbered, numbers};
use crate::replaced::Replaced;

const MAX_NOTE_BYTES: u64 = 1 << 30;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Copied {
    /// The last entry that both stores now hold.
    pub entry: u64,
    pub entries: u64,
    pub blobs: u64,
}

/// Copies what `to` lacks of `source`, up to the entry that `source` has read. Writers may go on.
///
/// Blobs go first and entries in order, so wherever it stops, `to` is a sound store of an earlier
/// time. `watch` may wrap each blob's stream, and is told its size.
pub fn copy<'a>(
    source: &Ledger,
    to: &Store,
    watch: impl Fn(Stream, u64) -> Box<dyn Read + 'a>,
) -> Result<Copied> {
    let from = source.store();
    let last = source.state().seq();
    let entry = |store: &Store, seq| store.read(&numbered(FOLDER, seq), MAX_ENTRY_BYTES);
    let diverged = |seq| {
        Problem::refused(
            "diverged",
            format!("{to} holds another history than {from}: their entries {seq} differ"),
        )
        .hint("copy into an empty place")
    };
    let held = numbers(to, FOLDER, 0)?;
    if let Some(&shared) = held.iter().rfind(|seq| **seq <= last)
        && entry(to, shared)? != entry(from, shared)?
    {
        return Err(diverged(shared));
    }

    let mut copied = Copied { entry: last, ..Copied::default() };

    let theirs = Blobs::new(from.clone());
    let ours = Blobs::new(to.clone());
    for (digest, size) in source.state().blobs() {
        if ours.stat(digest)?.is_none_or(|stat| stat.size != size) {
            ours.put(digest, &mut Checked::new(watch(theirs.open(digest, None)?, size), digest), size)?;
            copied.blobs += 1;
        }
    }
    Replaced::new(from.clone()).copy_to(to)?;
    for seq in (1..=last).filter(|seq| held.binary_search(seq).is_err()) {
        source.entry(seq)?;
        let bytes = entry(from, seq)?.ok_or_else(|| damaged(format!("ledger entry {seq} is missing")))?;
        if to.create(&numbered(FOLDER, seq), &bytes)? == Written::Conflict {
            return Err(diverged(seq));
        }
        copied.entries += 1;
    }
    Ok(copied)
}

/// Copies the fleet counts and the places of webhooks, but none over one that `to` has.
pub fn copy_notes(from: &Store, to: &Store) -> Result<()> {
    for key in [from.list("fleet", "")?, from.list("webhooks", "")?].concat() {
        if let Some(bytes) = from.read(&key, MAX_NOTE_BYTES)? {
            let _or_a_newer_one = to.create(&key, &bytes)?;
        }
    }
    Ok(())
}

/// The keys of all that a backup needs of a store: the entries, and then the files. Snapshots are only a cache.
pub fn backed_up_keys(ledger: &Ledger) -> Result<Vec<String>> {
    let entries = (1..=ledger.state().seq()).map(|seq| numbered(FOLDER, seq));
    let blobs = ledger.state().blobs().into_keys().map(crate::blobs::key);
    Ok(entries.chain(blobs).chain(ledger.store().list(crate::replaced::FOLDER, "")?).collect())
}
