//! Bringing a product back from a backup, on a machine that may have nothing.

use std::fs;
use std::path::Path;

use flotilla_signing::{Digest, Progress};
use flotilla_store::{Address, Blobs, Ledger};
use flotilla_workflows::{Author, Problem, Result};
use serde::Serialize;

use super::Backup;
use super::file::Passphrase;
use super::unpacked::Unpacked;
use crate::clock::{CheckedClock, Clock};
use crate::config::git;
use crate::config::settings::Settings;
use crate::control::Control;
use crate::keys::keyring::Keyring;
use crate::keys::source;
use crate::setup::config_file::{self, Setting};
use crate::setup::places;
use crate::text::unreadable;
use crate::upkeep::copy::copy_shown;
use crate::upkeep::recover::{Loss, Recovered, publish_recovered, recover};

/// Where the store and the keys go, if not where the config says.
#[derive(Debug, Clone, Default)]
pub struct NewPlaces {
    pub store: Option<String>,
    pub keys: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct RestoredBackup {
    pub backup: Backup,
    pub store: String,
    pub keys: std::path::PathBuf,
    /// Whether the store still had every entry of the backup, and so stays as it is.
    pub store_survived: bool,
    pub recovered: Recovered,
}

/// Writes the backup's config unless there is one, and gives it places that this machine has.
fn place_config(path: &Path, saved: &Path, new: &NewPlaces) -> Result<Settings> {
    let is_new = !path.exists();
    if is_new {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(path, fs::read(saved)?))
            .map_err(Problem::io(format!("write {}", path.display())))?;
    }
    let settings = Settings::load(path)?;
    let is_foreign = |folder: &Path| is_new && folder.is_absolute() && !is_near(folder, &settings.folder);
    let store = match &settings.store {
        Address::Folder(folder) if is_foreign(folder) => Some(places::usual(&settings, "store")?),
        Address::Folder(_) | Address::S3 { .. } => None,
    };
    let keys = is_foreign(&settings.keys).then(|| places::usual(&settings, "keys")).transpose()?;
    let edits = [("store", new.store.clone().or(store)), ("keys", new.keys.clone().or(keys))];
    let edits: Vec<Setting> = edits.into_iter().filter_map(|(key, place)| Some((key, place?))).collect();
    if !edits.is_empty() {
        config_file::set(path, &edits)?;
    }
    Settings::load(path)
}

/// Whether a folder is in one that exists, or under the config's or the user's own.
fn is_near(folder: &Path, config_folder: &Path) -> bool {
    let own = [std::env::home_dir(), std::path::absolute(Path::new(".").join(config_folder)).ok()];
    folder.parent().is_some_and(Path::exists) || own.iter().flatten().any(|own| folder.starts_with(own))
}

/// A key that is here already may be newer, and keeps its name.
fn place_keys(from: &Path, to: &Path) -> Result<()> {
    let keyring = Keyring::of_folder(from.to_owned());
    for file in keyring.files() {
        let bytes = zeroize::Zeroizing::new(fs::read(&file).map_err(unreadable(&file))?);
        let mut place = to.join(file.file_name().unwrap_or_default());
        if fs::read(&place).is_ok_and(|present| present != *bytes) {
            let key = keyring.key_in(&file);
            let print = key.map_or_else(|| Digest::of(&*bytes), |key| Digest::of(key.public().as_bytes()));
            place.add_extension(format!("{print:.8}"));
        }
        if !place.exists() {
            source::write(&place, &*bytes)?;
        }
    }
    Ok(())
}

pub fn restore_backup(
    path: &Path,
    passphrase: &Passphrase,
    config: &Path,
    new: &NewPlaces,
    (author, clock): (&Author, Clock),
    progress: &dyn Progress,
) -> Result<RestoredBackup> {
    // Nothing is written until all of it is known to be sound, and to be of this product.
    let unpacked = Unpacked::read(path, passphrase, None, progress)?;
    let settings = place_config(config, &unpacked.config(), new)?;
    let store = settings.store()?;
    let store_survived = has_survived(&settings, &unpacked.ledger)?;
    if unpacked.files > 0 || !store_survived {
        Unpacked::read(path, passphrase, Some(&store), progress)?;
    }
    place_keys(&unpacked.keys(), &settings.keys)?;
    let mut backup = Backup::of(path, &unpacked, None);

    let mut recovered = Recovered::default();
    if !store_survived {
        // The entry that stops things again is made first, so that the store never ends without it.
        let mut draft = Control::new(unpacked.ledger.clone(), &settings, CheckedClock::new(clock))?;
        draft.blobs = Blobs::new(store.clone());
        recovered = recover(&mut draft, Loss::Assumed, author).map_err(unfinished)?;
        copy_shown(&draft.ledger, &store, progress)?;
        if settings.store_is_in_git {
            git::add_rules(&store)?;
        }
    }
    let mut control = Control::open(&settings, clock)?;
    if store_survived {
        recovered = recover(&mut control, Loss::IfSeen, author)?;
    }
    publish_recovered(&mut control, &mut recovered, progress)
        .map_err(|cause| cause.about("the keys and the store are back, but the site is not up to date"))?;
    backup.missing_keys = control.keyring.missing(control.state());
    Ok(RestoredBackup { backup, store: store.to_string(), keys: settings.keys, store_survived, recovered })
}

/// The config stays, since what is wrong may be in it, as when this machine reaches the HSM in another way.
fn unfinished(cause: Problem) -> Problem {
    let again = "then run the same restore again";
    let hint = cause.hint.as_ref().map_or(again.to_owned(), |hint| format!("{hint}; {again}"));
    cause.about("the config and the keys are back, but not yet the store").hint(hint)
}

/// Fails if the config or its store is of another product, or of another history.
fn has_survived(settings: &Settings, backup: &Ledger) -> Result<bool> {
    let store = settings.store()?;
    let foreign = |what: String| {
        Problem::refused(
            "diverged",
            format!("{what} is of another product than the backup, or of another history"),
        )
        .hint("restore in an empty folder, or name an empty place with --store")
    };
    if !Ledger::exists(&store)? {
        let opened = Ledger::open(backup.store().clone(), settings.ledger_key.as_ref());
        return opened.map(|_| false).map_err(|_| foreign(settings.file.display().to_string()));
    }
    let ours = Ledger::open(store.clone(), None)?;
    let has_survived = ours.state().seq() >= backup.state().seq();
    let (longer, shorter) = if has_survived { (&ours, backup) } else { (backup, &ours) };
    longer.confirm(&shorter.checkpoint(), "").map(|()| has_survived).map_err(|_| foreign(store.to_string()))
}
