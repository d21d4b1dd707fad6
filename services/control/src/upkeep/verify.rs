//! Checking a store from the first entry to the last byte.

use flotilla_compat::ReleaseId;
use flotilla_signing::{Counted, Progress, PublicKey, copy_hashed, verify_crx};
use flotilla_store::{Blobs, Checkpoint, audit};
use flotilla_workflows::{Blob, File, Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::settings::Settings;
use crate::control::Control;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Verified {
    pub entries: u64,
    pub files: u64,
    pub bytes: u64,
    /// Imported files that are still at their old addresses, and so could not be checked.
    pub unverified: u64,
    /// Whether the ledger was checked against a key known beforehand, not only against itself.
    pub trusted: bool,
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
    faults.extend(checkpoint.and_then(|seen| ledger.confirm(&seen, "the checkpoint").err()));
    let mut report = Verified { trusted: trusted.is_some(), faults, ..Verified::default() };
    let (state, blobs) = (ledger.state(), Blobs::new(ledger.store().clone()));
    report.entries = state.seq();

    let files = || state.stored_files();
    report.files = files().count() as u64;
    report.unverified = state
        .all_releases()
        .flat_map(|release| &release.files)
        .filter(|file| file.elsewhere().is_some() && !file.is_page())
        .count() as u64;
    report.bytes = files().map(|(_, file)| file.size).sum();
    progress.begin("verifying files", report.bytes);
    for (id, file) in files() {
        let checked = check_file(&blobs, file, state.keys(&id.component), progress);
        report.faults.extend(checked.map_err(about(id, file)).err());
    }
    for blob in state.tuf().blobs() {
        let fault = check_blob(&blobs, blob, progress)
            .map_err(|fault| fault.about("TUF metadata").hint("restore it from a backup"));
        report.faults.extend(fault.err().filter(|fault| !report.faults.contains(fault)));
    }
    if let Some(publisher) = settings.publisher()? {
        report.faults.extend(publisher.faults(&ledger, progress).unwrap_or_else(|cause| vec![cause]));
    }
    Ok(report)
}

impl Control {
    /// Reads a file back from the store, and checks its digest and signature.
    pub(crate) fn verify_file(&self, id: &ReleaseId, file: &File, progress: &dyn Progress) -> Result<()> {
        if file.elsewhere().is_some() {
            return Ok(());
        }
        progress.begin(&format!("verifying {}", file.name), file.size);
        check_file(&self.blobs, file, self.state().keys(&id.component), progress).map_err(about(id, file))
    }
}

fn about(id: &ReleaseId, file: &File) -> impl Fn(Problem) -> Problem {
    move |fault| fault.about(format!("{id} ({}, {})", file.platform, file.name))
}

fn check_blob(blobs: &Blobs, file: Blob, progress: &dyn Progress) -> Result<()> {
    let (digest, size) = copy_hashed(Counted(blobs.open(file.sha256, None)?, progress), |_| Ok(()))
        .map_err(Problem::io("read its blob"))?;
    if (digest, size) != (file.sha256, file.size) {
        let message = format!("its blob has SHA-256 {digest}, not {}", file.sha256);
        return Err(Problem::environment("blob_damaged", message).hint("stage the same file again"));
    }
    Ok(())
}

fn check_file<'a>(
    blobs: &Blobs,
    file: &File,
    keys: impl Iterator<Item = &'a PublicKey>,
    progress: &dyn Progress,
) -> Result<()> {
    check_blob(blobs, Blob { sha256: file.sha256, size: file.size }, progress)?;
    // An imported file was checked when it was fetched, against whatever its feed gave.
    if file.outside.is_some() && file.signature.is_none() {
        return Ok(());
    }
    let (open, mut verdicts) = (|| blobs.open(file.sha256, None), Vec::new());
    for (key, signature) in keys.zip(file.signatures()) {
        match signature {
            Some(signature) => verdicts.push(key.verify_stream(open()?, &signature).is_ok()),
            None if !key.is_ed25519() => verdicts.push(verify_crx(open()?).is_ok_and(|crx| crx.key == *key)),
            None => {}
        }
    }
    // Our own deltas are vouched for by the file that they yield.
    if file.details.delta_base.is_some() || (!verdicts.is_empty() && !verdicts.contains(&false)) {
        Ok(())
    } else {
        Err(Problem::environment("bad_signature", "it is not signed by its component's key"))
    }
}
