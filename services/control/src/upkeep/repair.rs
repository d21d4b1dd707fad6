//! Mending a store that may be too damaged to open.

use flotilla_signing::{Checked, Counted, Digest, Progress};
use flotilla_store::{Address, Blobs, Break, Ledger, restore_entries};
use flotilla_workflows::{Blob, Result};

use crate::config::settings::Settings;
use crate::package::stored::is_sound;

/// What was put back from a backup.
#[derive(Debug, Clone, Default)]
pub struct Restored {
    pub entries: Vec<u64>,
    pub blobs: Vec<Digest>,
    /// Blobs that are lost or damaged in the backup too.
    pub lacking: Vec<Digest>,
}

pub fn find_break(settings: &Settings) -> Result<Option<Break>> {
    Break::find(&settings.store()?, settings.trusted_key()?.as_ref())
}

pub fn drop_entries(settings: &Settings, from: &Break) -> Result<()> {
    from.drop_entries(&settings.store()?)
}

/// Entries go first, so that a halt need not wait while every blob is read.
pub fn restore(settings: &Settings, backup: &Address, progress: &dyn Progress) -> Result<Restored> {
    let trusted = settings.trusted_key()?;
    let backup =
        Ledger::open(backup.open(settings.credentials)?, trusted.as_ref()).map_err(|mut problem| {
            problem.advice = Box::default();
            problem
                .about("the backup")
                .hint("give the address that flotilla copy --to wrote to, or another backup")
        })?;
    let store = settings.store()?;
    let mut restored = Restored { entries: restore_entries(&store, &backup)?, ..Restored::default() };
    if Break::find(&store, trusted.as_ref())?.is_some() {
        return Ok(restored);
    }

    let ledger = Ledger::open(store, trusted.as_ref())?;
    let ours = Blobs::new(ledger.store().clone());
    let theirs = Blobs::new(backup.store().clone());
    let named = ledger.state().blobs();
    progress.begin("checking files", named.values().sum());
    for (sha256, size) in named {
        let blob = Blob { sha256, size };
        if is_sound(&ours, blob, progress)? {
            continue;
        }
        if is_sound(&theirs, blob, progress)? {
            ours.put(sha256, &mut Checked::new(Counted(theirs.open(sha256, None)?, progress), sha256), size)?;
            restored.blobs.push(sha256);
        } else {
            restored.lacking.push(sha256);
        }
    }
    Ok(restored)
}
