//! Checking a store from the first entry to the last byte.

use flotilla_compat::ReleaseId;
use flotilla_signing::Progress;
use flotilla_store::{Blobs, Checkpoint, audit};
use flotilla_workflows::{Code, Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metadata;
use crate::config::settings::Settings;
use crate::package::stored::{about, check_blob, check_file};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Verified {
    pub entries: u64,
    pub files: u64,
    pub bytes: u64,
    /// Imported files that are still at their old addresses, and so could not be checked.
    pub unverified: u64,
    /// Whether the ledger was checked against a key known beforehand, not only against itself.
    pub trusted: bool,
    /// Whether the ledger is broken or has lost its end. The site is then not checked, nor is a missing file a fault.
    #[serde(default)]
    pub partial: bool,
    pub faults: Vec<Problem>,
}

/// Checks the chain, every entry's signature, the snapshots, every file's digest and signature, and
/// the site. With a `checkpoint`, it also checks that the ledger still holds that.
pub fn verify(
    settings: &Settings,
    checkpoint: Option<Checkpoint>,
    progress: &dyn Progress,
) -> Result<Verified> {
    let trusted = settings.trusted_key()?;
    let (ledger, mut faults) = audit(settings.store()?, trusted.as_ref())?;
    let partial = faults.iter().any(|fault| !fault.is(Code::SnapshotDamaged));
    faults.extend(checkpoint.and_then(|seen| ledger.confirm(&seen, "the checkpoint").err()));
    let mut report = Verified { trusted: trusted.is_some(), partial, faults, ..Verified::default() };
    let state = ledger.state();
    let blobs = Blobs::new(ledger.store().clone());
    report.entries = state.seq();

    // A file need not be on its host before it is promoted, nor after it is taken down.
    let is_public =
        |id: &ReleaseId| state.was_shown(id) && state.find(id).is_some_and(|release| release.is_available());
    let files = || state.checked_files().filter(|(id, file)| file.hosted_at.is_none() || is_public(id));
    report.files = files().count() as u64;
    report.unverified = state
        .all_releases()
        .flat_map(|release| &release.files)
        .filter(|file| file.is_unread() && !file.is_page())
        .count() as u64;
    report.bytes = files().map(|(_, file)| file.size).sum();
    progress.begin("verifying files", report.bytes);
    for (id, file) in files() {
        let checked = check_file(&blobs, file, state.keys(&id.component), progress);
        report.faults.extend(checked.map_err(about(id, file)).err());
    }
    for blob in state.tuf().blobs() {
        let fault = check_blob(&blobs, blob, progress)
            .map_err(|fault| fault.about("TUF metadata").hint(metadata::HINT));
        report.faults.extend(fault.err().filter(|fault| !report.faults.contains(fault)));
    }
    if partial {
        // The entries that cannot be read may have changed the site, and had any blob deleted.
        report.faults.retain(|fault| !fault.is(Code::BlobMissing));
    } else if let Some(publisher) = settings.publisher()?
        // A new clone has no site until one is built.
        && !(settings.store_is_in_git && publisher.is_blank()?)
    {
        report.faults.extend(publisher.faults(&ledger, progress).unwrap_or_else(|cause| vec![cause]));
    }
    Ok(report)
}
