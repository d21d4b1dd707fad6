//! Reading a stored file back, to check its digest and its signatures.

use flotilla_compat::ReleaseId;
use flotilla_signing::{Counted, Progress, PublicKey, copy_hashed, verify_crx};
use flotilla_store::Blobs;
use flotilla_workflows::{Blob, Code, File, Problem, Result};

use crate::control::Control;

/// Reads a file back from the store or from its host, and checks its digest and signature.
pub(crate) fn verify_file(
    control: &Control,
    id: &ReleaseId,
    file: &File,
    progress: &dyn Progress,
) -> Result<()> {
    if file.is_unread() {
        return Ok(());
    }
    progress.begin(&format!("verifying {}", file.name), file.size);
    check_file(&control.blobs, file, control.state().keys(&id.component), progress).map_err(about(id, file))
}

pub(crate) fn about(id: &ReleaseId, file: &File) -> impl Fn(Problem) -> Problem {
    move |fault| fault.about(format!("{id} ({}, {})", file.platform, file.name))
}

pub(crate) fn check_blob(blobs: &Blobs, file: Blob, progress: &dyn Progress) -> Result<()> {
    let (digest, size) = copy_hashed(Counted(blobs.open(file.sha256, None)?, progress), |_| Ok(()))
        .map_err(Problem::io("read its blob"))?;
    if (digest, size) != (file.sha256, file.size) {
        let message = format!("its blob has SHA-256 {digest}, not {}", file.sha256);
        return Err(Problem::environment(Code::BlobDamaged, message)
            .hint("stage the same file again; or with a backup, run: flotilla repair --from BACKUP"));
    }
    Ok(())
}

/// Whether the blob is there, and whole. A store that cannot be read says neither.
pub(crate) fn is_sound(blobs: &Blobs, blob: Blob, progress: &dyn Progress) -> Result<bool> {
    match check_blob(blobs, blob, progress) {
        Ok(()) => Ok(true),
        Err(fault) if fault.is(Code::BlobDamaged) || fault.is(Code::BlobMissing) => Ok(false),
        Err(cause) => Err(cause),
    }
}

pub(crate) fn check_file<'a>(
    blobs: &Blobs,
    file: &File,
    keys: impl Iterator<Item = &'a PublicKey>,
    progress: &dyn Progress,
) -> Result<()> {
    // It was signed from these very bytes, and one download is enough.
    if file.hosted_at.is_some() {
        return super::hosted::check(blobs, file, progress);
    }
    check_blob(blobs, Blob { sha256: file.sha256, size: file.size }, progress)?;
    // An imported file was checked when it was fetched, against whatever its feed gave.
    if file.outside.is_some() && file.signature.is_none() {
        return Ok(());
    }
    let open = || blobs.open(file.sha256, None);
    let mut verdicts = Vec::new();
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
