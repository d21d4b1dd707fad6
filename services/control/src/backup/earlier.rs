//! Whether a new backup may take the place of a file, which may be the last copy of what it holds.

use std::path::Path;

use flotilla_compat::listed;
use flotilla_workflows::{Code, Problem, Result};

use super::file::{self, Passphrase};
use super::unpacked::{MANIFEST, check_format};
use crate::control::Control;
use crate::keys::hsm::key::is_reference;
use crate::keys::inventory::Texts;
use crate::keys::keyring::is_signing_key_name;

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
    let lacks_a_key = !control.keyring.missing(control.state()).is_empty();
    let uses_hsm = keys.values().any(|text| is_reference(text));
    // Any other file that only the earlier one has is a retired key, which someone has deleted.
    let is_precious = |text: &str| lacks_a_key || (uses_hsm && !is_reference(text));
    let lost = listed(only_in(&front, keys).filter(|(_, text)| is_precious(text)).map(|(name, _)| name));
    if lost.is_empty() {
        return Ok(());
    }
    Err(kept("missing_key", format!("it holds private keys that a new one would lack: {lost}")))
}

/// The name and the text of each key file of an earlier backup that is not among `keys`.
fn only_in<'a>(front: &'a Texts, keys: &'a Texts) -> impl Iterator<Item = (&'a str, &'a str)> {
    front.iter().filter_map(|(name, text)| {
        let name = name.strip_prefix("keys/").filter(|name| is_signing_key_name(name))?;
        keys.values().all(|kept| kept != text).then_some((name, text.as_str()))
    })
}
