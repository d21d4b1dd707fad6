//! One file that holds all that a new machine needs: the config, the keys and the store.

mod earlier;
mod file;
pub(crate) mod restore;
mod unpacked;

use std::path::{Path, PathBuf};

use flotilla_signing::{Counted, Progress};
use flotilla_store::{BackupNote, backed_up_keys};
use flotilla_workflows::{Problem, Result, State};
use serde::Serialize;

use crate::control::Control;
use crate::keys::inventory::{MissingKey, key_digests};
use crate::keys::keyring::Keyring;
use crate::text::unreadable;
pub use file::Passphrase;
use unpacked::{CONFIG, FORMAT, MANIFEST, Manifest, Unpacked};

/// What a backup was found to hold.
#[derive(Debug, Clone, Serialize)]
pub struct Backup {
    pub file: PathBuf,
    pub product: String,
    /// Its last entry.
    pub entry: u64,
    pub blobs: u64,
    /// Files that are on another host, and so in no backup.
    pub hosted: u64,
    /// How many entries the configured store has gained since, if that could be read.
    pub behind: Option<u64>,
    /// The private keys that it lacks, of those that the newest known state needs.
    pub missing_keys: Vec<MissingKey>,
    /// The keys that it only names, since they are in an HSM.
    pub keys_in_hsm: Vec<String>,
}

impl Backup {
    fn of(file: &Path, unpacked: &Unpacked, newest: Option<&State>) -> Self {
        let state = unpacked.ledger.state();
        let keyring = Keyring::of_folder(unpacked.keys());
        let held = keyring.held(state).unwrap_or_default();
        let mut keys_in_hsm =
            Vec::from_iter(held.into_iter().filter(|one| one.key.is_in_hsm()).map(|one| one.name));
        keys_in_hsm.dedup();
        Self {
            file: file.to_owned(),
            keys_in_hsm,
            product: state.config().product.clone(),
            entry: state.seq(),
            blobs: unpacked.files,
            hosted: state.checked_files().filter(|(_, file)| file.hosted_at.is_some()).count() as u64,
            behind: newest.map(|newest| newest.seq() - state.seq()),
            missing_keys: keyring.missing(newest.unwrap_or(state)),
        }
    }
}

/// Reads a backup as a restore would, and writes nothing. `live` is the product as it now is, if that is at hand.
pub fn check_backup(
    path: &Path,
    passphrase: &Passphrase,
    live: Option<&Control>,
    progress: &dyn Progress,
) -> Result<Backup> {
    let unpacked = Unpacked::read(path, passphrase, None, progress)?;
    if let Some(live) = live
        && live.ledger.entry(1)?.id != unpacked.ledger.entry(1)?.id
    {
        let theirs = &unpacked.ledger.state().config().product;
        let message = format!(
            "{} would restore, but is not of the product in {}: it holds another ledger, of {theirs}",
            path.display(),
            live.settings.file.display()
        );
        return Err(
            Problem::refused("diverged", message).hint("to back up this product, run: flotilla backup ~/")
        );
    }
    let is_its_past =
        |live: &&Control| live.ledger.confirm(&unpacked.ledger.checkpoint(), "the backup").is_ok();
    Ok(Backup::of(path, &unpacked, live.filter(is_its_past).map(Control::state)))
}

/// A name in `folder` that says what the backup is of, and when it was made.
fn file_in(folder: &Path, control: &Control) -> PathBuf {
    let product = control.state().config().product.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    folder.join(format!("{product}-{}.backup", control.now().strftime("%Y%m%dT%H%M%SZ")))
}

/// Writes a backup, and reads it back before it takes the place of an earlier one. `place` is a file, or a
/// folder for a new one.
pub fn back_up(
    control: &Control,
    place: &Path,
    passphrase: &Passphrase,
    progress: &dyn Progress,
) -> Result<Backup> {
    if place.to_string_lossy().ends_with(std::path::is_separator) && !place.is_dir() {
        return Err(Problem::input("bad_input", format!("there is no folder {}", place.display()))
            .hint("make it first"));
    }
    let path = &if place.is_dir() { file_in(place, control) } else { place.to_owned() };
    let settings = &control.settings;
    settings.check_is_private(path)?;
    let manifest = serde_json::json!(Manifest { format: FORMAT, checkpoint: control.ledger.checkpoint() });
    let config = std::fs::read(&settings.file).map_err(unreadable(&settings.file))?;
    let keys = control.keyring.as_files(control.state(), settings.webhooks.keys())?;
    earlier::check_replaceable(control, path, passphrase, &keys)?;
    let store = control.ledger.store();
    let failed = Problem::io(format!("write {}", path.display()));

    progress.begin("writing the backup", control.state().blobs().values().sum());
    let written = file::write(path, passphrase, |packer| {
        let mut add = |name: &str, bytes: &[u8]| packer.add(name, bytes.len() as u64, bytes).map_err(&failed);
        add(MANIFEST, manifest.to_string().as_bytes())?;
        add(CONFIG, &config)?;
        keys.iter().try_for_each(|(name, text)| add(&format!("keys/{name}"), text.as_bytes()))?;
        for key in backed_up_keys(&control.ledger)? {
            let (stat, stream) = store.both(|| store.stat(&key), || store.open(&key, None));
            let (stat, stream) = stat?.zip(stream?).ok_or_else(|| unsound(format!("{key} is missing")))?;
            packer.add(&format!("store/{key}"), stat.size, Counted(stream, progress)).map_err(&failed)?;
        }
        Ok(())
    })?;
    let backup = check_backup(written.path(), passphrase, Some(control), progress)
        .map_err(|fault| unsound(fault.message))?;
    written.persist(path).map_err(|cause| failed(cause.error))?;
    if !backup.missing_keys.iter().any(|key| key.is_needed) {
        // The backup is good without it, and may have been made with a role that only reads.
        drop(BackupNote::new(control.now(), backup.entry, key_digests(control.state())).write(store));
    }
    Ok(Backup { file: path.clone(), ..backup })
}

fn unsound(why: String) -> Problem {
    Problem::environment("store_damaged", format!("no backup was written, since it would not restore: {why}"))
        .hint("run: flotilla verify")
}
