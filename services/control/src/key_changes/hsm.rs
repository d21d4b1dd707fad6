//! Trying the HSM, and moving into it the keys that are files.

use std::io::Write;
use std::path::{Path, PathBuf};

use flotilla_store::BackupNote;
use flotilla_workflows::{Problem, Result};
use serde::Serialize;

use crate::config::settings::Settings;
use crate::control::Control;
use crate::keys::hsm::probe::{Abilities, Fitness};
use crate::keys::inventory::Held;
use crate::keys::key::Key;
use crate::keys::maker::no_hsm;
use crate::keys::source;

/// What the device can hold, and why the config asks too much of it, if it does.
pub fn probe_hsm(settings: &Settings) -> Result<([Fitness; 4], Result<()>)> {
    let hsm = settings.hsm.as_ref().ok_or_else(no_hsm)?;
    let abilities = Abilities::of(hsm)?;
    Ok((abilities.for_each_use(), abilities.check(hsm)))
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct MovedKeys {
    pub moved: Vec<String>,
    /// Variables that still hold a private key which is now in the device too.
    pub variables: Vec<String>,
    /// The files in the key folder that still hold a signing key.
    pub left: Vec<PathBuf>,
}

/// The keys that the config wants in the device, and that are not there yet.
pub fn keys_to_move(control: &Control) -> Result<Vec<String>> {
    control.keyring.hsm.as_ref().ok_or_else(no_hsm)?;
    let outside = control.keyring.outside_hsm(control.state())?;
    let mut names = Vec::from_iter(outside.into_iter().map(|one| one.name));
    names.dedup();
    Ok(names)
}

/// A device can be lost, so each private key goes to `old_keys` before it leaves the key folder.
pub fn move_keys_to_hsm(control: &Control, old_keys: &Path) -> Result<MovedKeys> {
    control.settings.check_is_private(old_keys)?;
    control.settings.check_is_outside_keys(old_keys)?;
    let mut report = MovedKeys::default();
    for Held { name, place, key } in control.keyring.outside_hsm(control.state())? {
        let public = key.public();
        // Sparkle's older form cannot go in, and must not keep the others out.
        if matches!(&key, Key::Ed(key) if key.seed().is_none()) {
            continue;
        }
        let is_named = place.read(&place.source.file)?.is_some_and(|named| named.public() == public);
        let file = if is_named { place.source.file.clone() } else { place.spare(&public) };
        if place.is_in_variable(&public)? {
            report.variables.push(place.source.variable.clone());
        }
        if !source::holds_reference(&file) {
            keep(old_keys, &file, &key)?;
            let inside = place.maker.take_in(key).map_err(|problem| problem.about(&name))?;
            replace(&file, &inside)?;
            report.moved.push(name);
        }
    }
    for (file, copy, inside) in control.keyring.copies_of_hsm_keys(control.state())? {
        inside.check()?;
        keep(old_keys, &file, &copy)?;
        replace(&file, &inside)?;
    }
    // The last backup lacks the new files, and only those lead to the keys.
    let store = control.ledger.store();
    if let Some(last) = BackupNote::read(store)?.filter(|_| !report.moved.is_empty()) {
        BackupNote::new(last.at, last.entry, Default::default()).write(store)?;
    }
    report.variables.dedup();
    report.left = control.keyring.signing_key_files();
    report.left.retain(|file| !source::holds_reference(file));
    Ok(report)
}

fn keep(old_keys: &Path, file: &Path, key: &Key) -> Result<()> {
    let copy = &old_keys.join(file.file_name().unwrap_or_default());
    let text = key.text()?;
    let is_there =
        std::fs::read(copy).map(zeroize::Zeroizing::new).is_ok_and(|held| *held == text.as_bytes());
    if is_there {
        return Ok(());
    }
    source::write(copy, text.as_bytes()).map_err(|problem| problem.hint("give --old-keys a new folder"))
}

/// In one step, so that the file always leads to the key.
fn replace(file: &Path, key: &Key) -> Result<()> {
    let text = key.text()?;
    if !file.exists() {
        return source::write(file, text.as_bytes());
    }
    let write = || -> std::io::Result<()> {
        let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        new.write_all(text.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(file)?;
        Ok(())
    };
    write().map_err(Problem::io(format!("write {}", file.display())))
}
