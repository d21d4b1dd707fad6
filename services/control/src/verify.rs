//! Checking a store from the first entry to the last byte.

use flotilla_signing::{PublicKey, copy_hashed, verify_crx};
use flotilla_store::{Blobs, Ledger};
use flotilla_workflows::{File, Problem, Result};
use serde::{Deserialize, Serialize};

use crate::progress::Counted;
use crate::{Progress, Settings};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verified {
    pub entries: u64,
    pub files: u64,
    pub bytes: u64,
    /// Whether the ledger was checked against a key known beforehand, not only against itself.
    pub trusted: bool,
    pub faults: Vec<Problem>,
}

/// Checks the chain, every entry's signature, and every file's digest and signature.
pub fn verify(settings: &Settings, progress: &dyn Progress) -> Result<Verified> {
    let trusted = settings.trusted_key()?;
    let mut ledger = Ledger::first(settings.store()?, trusted.as_ref())?;
    let mut report = Verified { trusted: trusted.is_some(), ..Verified::default() };
    report.faults.extend(ledger.catch_up().err().map(|fault| Problem { hint: None, ..fault }));
    let (state, blobs) = (ledger.state(), Blobs::new(ledger.store().clone()));
    report.entries = state.seq();

    let files =
        || state.all_releases().flat_map(|release| release.files.iter().map(move |file| (&release.id, file)));
    report.files = files().count() as u64;
    report.bytes = files().map(|(_, file)| file.size).sum();
    progress.begin("verifying files", report.bytes);
    for (id, file) in files() {
        let checked = check_file(&blobs, file, state.key(&id.component), progress);
        report.faults.extend(
            checked.err().map(|fault| fault.about(format!("{id} ({}, {})", file.platform, file.name))),
        );
    }
    Ok(report)
}

fn check_file(blobs: &Blobs, file: &File, key: Option<&PublicKey>, progress: &dyn Progress) -> Result<()> {
    let open = || blobs.open(file.sha256, None);
    let (digest, size) =
        copy_hashed(Counted(open()?, progress), |_| Ok(())).map_err(Problem::io("read its blob"))?;
    if (digest, size) != (file.sha256, file.size) {
        let message = format!("its blob has SHA-256 {digest}, not {}", file.sha256);
        return Err(Problem::environment("blob_damaged", message).hint("stage the same file again"));
    }
    let is_signed = match (key, &file.signature) {
        (Some(key), Some(signature)) => key.verify_stream(open()?, signature).is_ok(),
        (Some(key), None) => verify_crx(open()?).is_ok_and(|crx| crx.key == *key),
        (None, _) => false,
    };
    if is_signed {
        Ok(())
    } else {
        Err(Problem::environment("bad_signature", "it is not signed by its component's key"))
    }
}
