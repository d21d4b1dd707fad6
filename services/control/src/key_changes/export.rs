//! Handing private keys to other tools, so that nobody depends on Flotilla for them.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use flotilla_compat::Name;
use flotilla_workflows::{Problem, Result};
use zeroize::Zeroizing;

use crate::control::Control;
use crate::keys::form::KeyForm;
use crate::keys::key::Key;
use crate::keys::keyring::TAURI_PASSWORD;

/// Writes a file that only its owner reads, and that must not exist.
pub(super) fn write_secret(path: &Path, text: &str) -> Result<()> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let opened = options.write(true).create_new(true).open(path);
    let written = opened.and_then(|mut file| file.write_all(text.as_bytes()).and(file.sync_all()));
    written.map_err(|cause| Problem::input("bad_input", format!("cannot write {}: {cause}", path.display())))
}

/// Writes a component's key in the form that its client's own tools read, and says which those are.
pub fn export_key(control: &Control, name: &Name, path: &Path) -> Result<String> {
    control.settings.check_is_private(path)?;
    let form = KeyForm::of(control.state().config().component(name)?.kind);
    let (text, reader) = match (control.keyring.signer(control.state(), name)?, form) {
        (Key::InHsm(_), _) => {
            let message = format!("the key of {name} is in an HSM, which never gives it out");
            return Err(Problem::refused("key_in_hsm", message));
        }
        (Key::Crx(key), _) => (key.export()?, "chromium --pack-extension-key".to_owned()),
        (Key::Ed(key), KeyForm::Minisign) => {
            let password = Zeroizing::new(std::env::var(TAURI_PASSWORD).unwrap_or_default());
            let which = if password.is_empty() {
                "an empty password".to_owned()
            } else {
                format!("the password in {TAURI_PASSWORD}")
            };
            (key.export_for_tauri(&password)?, format!("Tauri's signer, with {which}"))
        }
        (Key::Ed(key), KeyForm::Ed25519 | KeyForm::Rsa) => {
            (key.export_for_sparkle(), "Sparkle's sign_update --ed-key-file, and winsparkle-tool".to_owned())
        }
    };
    write_secret(path, &text).map(|()| reader)
}

/// The keys that a release takes, by the variables that Flotilla reads them from.
pub fn export_variables(control: &Control) -> Result<BTreeMap<String, Zeroizing<String>>> {
    control.check_can_commit()?;
    control.keyring.as_variables(control.state())
}
