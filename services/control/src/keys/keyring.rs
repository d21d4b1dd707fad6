//! The private keys on this machine.

use std::path::PathBuf;

use flotilla_compat::Name;
use flotilla_signing::{CrxKey, EdKey, PublicKey, WebhookKey};
use flotilla_workflows::{Kind, Problem, Result, State};
use zeroize::Zeroizing;

use super::form::KeyForm;
use super::place::{self, Place};
use super::tuf_role::TufRole;
use crate::text::unreadable;

pub(crate) const MAX_KEY_BYTES: u64 = 64 * 1024;
pub(crate) const TAURI_PASSWORD: &str = "TAURI_SIGNING_PRIVATE_KEY_PASSWORD";

/// The private key of a component.
#[derive(Debug)]
pub(crate) enum Secret {
    Ed(Box<EdKey>),
    Crx(CrxKey),
}

impl Secret {
    pub(crate) fn generate(kind: Kind) -> Result<Self> {
        Ok(match KeyForm::of(kind) {
            KeyForm::Ed25519 | KeyForm::Minisign => Self::Ed(EdKey::generate()?.into()),
            KeyForm::Rsa => Self::Crx(CrxKey::generate()?),
        })
    }

    pub(crate) fn import(kind: Kind, text: &str) -> Result<Self> {
        Ok(match KeyForm::of(kind) {
            KeyForm::Ed25519 | KeyForm::Minisign => Self::Ed(EdKey::import(text)?.into()),
            KeyForm::Rsa => Self::Crx(CrxKey::import(text)?),
        })
    }

    pub(crate) fn public(&self) -> PublicKey {
        match self {
            Self::Ed(key) => key.public(),
            Self::Crx(key) => key.public(),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Keyring {
    folder: PathBuf,
    reads_variables: bool,
}

impl Keyring {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, reads_variables: true }
    }

    /// The keys in a folder, whatever the environment has.
    pub(crate) fn of_folder(folder: PathBuf) -> Self {
        Self { folder, reads_variables: false }
    }

    fn place(&self, variable: &str, file: &str) -> Place {
        Place {
            variable: format!("FLOTILLA_{}", variable.to_uppercase().replace('-', "_")),
            reads_variable: self.reads_variables,
            file: self.folder.join(file),
        }
    }

    /// Every file in the key folder, in order of name.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut files = Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| path.is_file()));
        files.sort();
        files
    }

    pub(crate) fn ledger(&self) -> Place {
        self.place("ledger_key", "ledger.key")
    }

    pub(crate) fn tuf(&self, role: TufRole) -> Place {
        self.place(&format!("tuf_{role}_key"), &format!("tuf-{role}.key"))
    }

    pub(crate) fn of_component(&self, name: &Name, kind: Kind) -> Place {
        self.of_form(name, KeyForm::of(kind))
    }

    pub(super) fn of_form(&self, name: &Name, form: KeyForm) -> Place {
        let extension = if form.is_ed25519() { "key" } else { "pem" };
        self.place(&format!("key_{name}"), &format!("component-{name}.{extension}"))
    }

    pub(crate) fn require_ledger(&self, state: &State) -> Result<EdKey> {
        self.ledger().require(std::slice::from_ref(state.ledger_key()), "the ledger's private key")
    }

    pub(crate) fn require_tuf(&self, role: TufRole, holders: &[PublicKey]) -> Result<EdKey> {
        self.tuf(role).require(holders, &format!("the TUF {role} key"))
    }

    pub(super) fn of_webhook(&self, name: &Name) -> Place {
        self.place(&format!("webhook_secret_{name}"), &format!("webhook-{name}.key"))
    }

    pub(crate) fn webhook(&self, name: &Name) -> Result<WebhookKey> {
        let place = self.of_webhook(name);
        let message = format!("webhook {name} has no secret; `openssl rand -base64 32` makes one");
        place
            .load(|text| Ok(WebhookKey::import(text)?))?
            .ok_or_else(|| Problem { message, ..place.lacking(false, "") })
    }

    pub(crate) fn component(&self, name: &Name, kind: Kind) -> Result<Option<Secret>> {
        self.of_component(name, kind).load(|text| Secret::import(kind, text))
    }

    /// A component's private key, if it is the one that the ledger records.
    pub(crate) fn signer(&self, state: &State, name: &Name) -> Result<Secret> {
        let kind = state.config().component(name)?.kind;
        let place = self.of_component(name, kind);
        let what = format!("the private key of {name}");
        if KeyForm::of(kind).is_ed25519() {
            return place
                .require(state.key(name).cloned().as_slice(), &what)
                .map(|key| Secret::Ed(key.into()));
        }
        match self.component(name, kind)? {
            Some(secret) if state.key(name) == Some(&secret.public()) => Ok(secret),
            other => Err(place.lacking(other.is_some(), &what)),
        }
    }

    /// Copies a component's key files to its new name. A file that has that name already stays.
    pub(crate) fn copy_to_name(&self, old: &Name, new: &Name) -> Result<()> {
        for file in self.files() {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let Some(ending) = name.strip_prefix(&format!("component-{old}.")) else { continue };
            let copy = self.folder.join(format!("component-{new}.{ending}"));
            if !copy.exists() {
                place::write(&copy, &*Zeroizing::new(std::fs::read(&file).map_err(unreadable(&file))?))?;
            }
        }
        Ok(())
    }

    /// Where [`Keyring::save`] puts this key.
    pub(crate) fn file_of(&self, name: &Name, secret: &Secret) -> PathBuf {
        let form = match secret {
            Secret::Ed(_) => KeyForm::Ed25519,
            Secret::Crx(_) => KeyForm::Rsa,
        };
        self.of_form(name, form).file
    }

    pub(crate) fn save(&self, name: &Name, secret: &Secret) -> Result<()> {
        match secret {
            Secret::Ed(key) => self.of_form(name, KeyForm::Ed25519).save(&key.export()),
            Secret::Crx(key) => self.of_form(name, KeyForm::Rsa).save(&key.export()?),
        }
    }
}
