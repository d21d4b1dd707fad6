//! A backup that has been read to its end, and found to fit together.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flotilla_signing::{Checked, Counted, Digest, Progress, copy_hashed};
use flotilla_store::{Address, Checkpoint, Credentials, Headers, Ledger, Store, Upload, audit};
use flotilla_workflows::{Problem, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::file::{self, MAX_SMALL_BYTES, Passphrase, damaged};
use crate::config::settings::Settings;
use crate::text::read_limited;

pub(super) const MANIFEST: &str = "backup.json";
pub(super) const CONFIG: &str = "flotilla.toml";
pub(super) const FORMAT: u32 = 1;

/// The first file in a backup. The config follows it, then `keys/`, then `store/`.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) format: u32,
    pub(super) checkpoint: Checkpoint,
}

/// The config, the keys and the entries are in a temporary folder that only its owner reads.
pub(super) struct Unpacked {
    folder: TempDir,
    pub(super) ledger: Ledger,
    pub(super) files: u64,
}

/// The digest that a blob, or the copy of a replaced file, is named after.
fn digest_in(key: &str) -> Option<Digest> {
    key.strip_prefix("blobs/sha256/").or(key.strip_prefix("replaced/"))?.split('/').next()?.parse().ok()
}

pub(super) fn check_format(bytes: &[u8]) -> Result<Manifest> {
    let json: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
    if json["format"] != FORMAT {
        let message =
            format!("the backup has format {}, and this Flotilla reads format {FORMAT}", json["format"]);
        return Err(Problem::environment("format_too_new", message).hint("upgrade Flotilla"));
    }
    serde_json::from_value(json).map_err(damaged)
}

impl Unpacked {
    /// The blobs go to `target`. Without one they are only checked.
    pub(super) fn read(
        path: &Path,
        passphrase: &Passphrase,
        target: Option<&Store>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let failed = Problem::io("write a temporary file");
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir().map_err(&failed)?;
        let mut manifest = None;
        let mut sound = BTreeSet::new();
        progress.begin("reading the backup", fs::metadata(path).map_or(0, |file| file.len()));
        file::read(path, passphrase, |name, size, contents| {
            let mut contents = Counted(contents, progress);
            if let Some((key, sha256)) =
                name.strip_prefix("store/").and_then(|key| Some((key, digest_in(key)?)))
            {
                take_large(target, key, sha256, size, &mut contents).map_err(|cause| cause.about(name))?;
                sound.extend(key.starts_with("blobs/").then_some(sha256));
                return Ok(());
            }
            let bytes = zeroize::Zeroizing::new(read_limited(contents, MAX_SMALL_BYTES).map_err(damaged)?);
            if name == MANIFEST {
                manifest = Some(check_format(&bytes)?);
            }
            let place = folder.path().join(name);
            fs::create_dir_all(place.parent().unwrap_or(&place))
                .and_then(|()| fs::write(&place, &*bytes))
                .map_err(&failed)
        })?;

        let manifest = manifest.ok_or_else(|| damaged(format!("it has no {MANIFEST}")))?;
        let pinned =
            Settings::load(&folder.path().join(CONFIG)).ok().and_then(|settings| settings.ledger_key);
        let store = Address::Folder(folder.path().join("store")).open(Credentials::Given)?;
        let (ledger, faults) = audit(store, pinned.as_ref())?;
        faults.into_iter().try_for_each(|fault| Err(damaged(fault.message)))?;
        ledger.confirm(&manifest.checkpoint, MANIFEST).map_err(|fault| damaged(fault.message))?;
        if let Some(lacking) = ledger.state().blobs().keys().find(|blob| !sound.contains(blob)) {
            return Err(damaged(format!("it lacks the blob {lacking}")));
        }
        Ok(Self { folder, ledger, files: sound.len() as u64 })
    }

    pub(super) fn config(&self) -> PathBuf {
        self.folder.path().join(CONFIG)
    }

    pub(super) fn keys(&self) -> PathBuf {
        self.folder.path().join("keys")
    }
}

fn take_large(
    target: Option<&Store>,
    key: &str,
    sha256: Digest,
    size: u64,
    contents: &mut dyn Read,
) -> Result<()> {
    let mut checked = Checked::new(contents, sha256);
    match target {
        Some(store) if store.digest(key)? != Some(sha256) => {
            store.put(key, Upload { from: &mut checked, size, sha256, headers: Headers::PRIVATE })
        }
        Some(_) | None => copy_hashed(checked, |_| Ok(())).map(drop).map_err(damaged),
    }
}
