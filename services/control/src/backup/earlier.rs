//! Whether a new backup may take the place of a file, which may be the last copy of what it holds.

use std::path::Path;

use flotilla_compat::listed;
use flotilla_signing::Digest;
use flotilla_workflows::{Code, Problem, Result};

use super::file::{self, Passphrase};
use super::unpacked::{MANIFEST, check_format};
use crate::control::Control;
use crate::keys::inventory::{Texts, key_digests};
use crate::keys::key::Key;

const NEW_NAME: &str = "name a new file, or for one in your home folder, run: flotilla backup ~/";

/// `keys` are the key files of the new backup.
pub(super) fn check_replaceable(
    control: &Control,
    path: &Path,
    passphrase: &Passphrase,
    keys: &Texts,
) -> Result<()> {
    let is_taken = path.metadata().is_ok_and(|file| file.len() > 0);
    if !is_taken {
        return Ok(());
    }
    if !file::has_mark(path)? {
        let message = format!("{} is there already, and is not a backup", path.display());
        return Err(Problem::input("bad_input", message).hint(NEW_NAME));
    }
    let kept = |code: &'static str, why: String| {
        Problem::refused(code, format!("{} is not replaced, since {why}", path.display())).hint(NEW_NAME)
    };
    let unread = |cause: Problem| {
        kept("missing_key", format!("it may hold private keys that a new one would lack, and {cause}"))
    };
    let front = file::read_front(path, passphrase).map_err(unread)?;
    let manifest = front.get(MANIFEST).map_or("", |text| text.as_str());
    let manifest = check_format(manifest.as_bytes()).map_err(unread)?;
    match control.ledger.confirm(&manifest.checkpoint, "it") {
        Err(fault) if fault.is(Code::LedgerTailLost) => {
            let why = "it is of another product, or holds entries that this store lacks";
            return Err(kept("diverged", why.to_owned()));
        }
        confirmed => confirmed?,
    }
    let lost = listed(needed_only_in(control, &front, keys));
    if lost.is_empty() {
        return Ok(());
    }
    Err(kept("missing_key", format!("it holds private keys that a new one would lack: {lost}")))
}

/// The key files of an earlier backup that may still have to sign, and that `keys` lack, or only name.
fn needed_only_in<'a>(control: &Control, front: &'a Texts, keys: &Texts) -> Vec<&'a str> {
    let state = control.state();
    let mut needed = key_digests(state);
    // A component's earlier keys sign its bridges.
    let of_components = state.config().components.keys().flat_map(|name| state.keys(name));
    needed.extend(of_components.map(|key| Digest::of(key.as_bytes())));

    let kept = Vec::from_iter(keys.values().filter_map(|text| control.keyring.key_from(text)));
    let is_lost = |key: Key| {
        let is_as_good =
            |other: &Key| other.public() == key.public() && (key.is_in_hsm() || !other.is_in_hsm());
        needed.contains(&Digest::of(key.public().as_bytes())) && !kept.iter().any(is_as_good)
    };
    let lost = front.iter().filter(|(_, text)| control.keyring.key_from(text).is_some_and(is_lost));
    lost.filter_map(|(name, _)| name.strip_prefix("keys/")).collect()
}
