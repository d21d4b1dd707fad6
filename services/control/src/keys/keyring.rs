//! The private keys on this machine.

use std::path::{Path, PathBuf};

use flotilla_compat::{Name, in_variable};
use flotilla_signing::{PublicKey, WebhookKey};
use flotilla_workflows::{Kind, Problem, Result, State};
use zeroize::Zeroizing;

use super::form::KeyForm;
use super::hsm::device::Hsm;
use super::hsm::settings::KeyUse;
use super::key::Key;
use super::maker::Maker;
use super::place::Place;
use super::source::{self, Source};
use super::tuf_role::TufRole;
use crate::text::unreadable;

pub(crate) const TAURI_PASSWORD: &str = "TAURI_SIGNING_PRIVATE_KEY_PASSWORD";

pub(crate) fn is_signing_key_name(file_name: &str) -> bool {
    ["ledger.key", "component-", "tuf-"].iter().any(|start| file_name.starts_with(start))
}

#[derive(Debug, Clone)]
pub(crate) struct Keyring {
    folder: PathBuf,
    reads_variables: bool,
    pub(crate) hsm: Option<Hsm>,
    /// Set to make files of new keys, whatever the config says.
    pub(crate) makes_only_files: bool,
}

impl Keyring {
    pub(crate) fn new(folder: PathBuf, hsm: Option<Hsm>) -> Self {
        Self { folder, reads_variables: true, hsm, makes_only_files: false }
    }

    /// The keys in a folder, whatever the environment has.
    pub(crate) fn of_folder(folder: PathBuf) -> Self {
        Self { reads_variables: false, ..Self::new(folder, None) }
    }

    fn source(&self, variable: &str, file: &str) -> Source {
        Source {
            variable: format!("FLOTILLA_{}", in_variable(variable)),
            reads_variable: self.reads_variables,
            file: self.folder.join(file),
        }
    }

    fn place(&self, purpose: KeyUse, variable: &str, name: &str) -> Place {
        let extension = if purpose.is_rsa() { "pem" } else { "key" };
        let is_for_hsm = !self.makes_only_files && self.hsm.as_ref().is_some_and(|hsm| hsm.is_for(purpose));
        Place {
            source: self.source(variable, &format!("{name}.{extension}")),
            maker: Maker { purpose, label: name.to_owned(), hsm: self.hsm.clone(), is_for_hsm },
        }
    }

    /// Every file in the key folder, in order of name.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut files = Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| path.is_file()));
        files.sort();
        files
    }

    /// Those of them that hold a signing key, or name one, in use or not.
    pub(crate) fn signing_key_files(&self) -> Vec<PathBuf> {
        let mut files = self.files();
        files.retain(|file| is_signing_key_name(&file.file_name().unwrap_or_default().to_string_lossy()));
        files
    }

    pub(crate) fn names_hsm_keys(&self) -> bool {
        self.signing_key_files().iter().any(|file| source::holds_reference(file))
    }

    /// The signing key that one of those files holds or names, whichever its kind.
    pub(crate) fn key_in(&self, file: &Path) -> Option<Key> {
        source::load_file(file, |text| Ok(self.key_from(text))).ok()??
    }

    /// The same, from the text of such a file.
    pub(crate) fn key_from(&self, text: &str) -> Option<Key> {
        let read_as = |purpose| self.place(purpose, "", "").maker.read(text).ok();
        read_as(KeyUse::Components).or_else(|| read_as(KeyUse::Extensions))
    }

    pub(crate) fn ledger(&self) -> Place {
        self.place(KeyUse::Ledger, "ledger_key", "ledger")
    }

    pub(crate) fn tuf(&self, role: TufRole) -> Place {
        self.place(KeyUse::Tuf, &format!("tuf_{role}_key"), &format!("tuf-{role}"))
    }

    pub(crate) fn of_component(&self, name: &Name, kind: Kind) -> Place {
        self.of_form(name, KeyForm::of(kind))
    }

    pub(super) fn of_form(&self, name: &Name, form: KeyForm) -> Place {
        let purpose = if form.is_ed25519() { KeyUse::Components } else { KeyUse::Extensions };
        self.place(purpose, &format!("key_{name}"), &format!("component-{name}"))
    }

    pub(crate) fn require_ledger(&self, state: &State) -> Result<Key> {
        self.ledger().require(std::slice::from_ref(state.ledger_key()), "the ledger's private key")
    }

    pub(crate) fn require_tuf(&self, role: TufRole, holders: &[PublicKey]) -> Result<Key> {
        self.tuf(role).require(holders, &format!("the TUF {role} key"))
    }

    pub(super) fn of_webhook(&self, name: &Name) -> Source {
        self.source(&format!("webhook_secret_{name}"), &format!("webhook-{name}.key"))
    }

    pub(crate) fn webhook(&self, name: &Name) -> Result<WebhookKey> {
        let source = self.of_webhook(name);
        source.load(|text| Ok(WebhookKey::import(text)?))?.ok_or_else(|| {
            let message = format!("webhook {name} has no secret; `openssl rand -base64 32` makes one");
            let chat =
                format!("or for a chat, set format = \"slack\" or \"discord\" under [webhooks.{name}]");
            Problem::refused("missing_key", message).hint(format!("put it in {source}; {chat}"))
        })
    }

    /// Where the secret is by which the sign-on provider knows the admin plane, if it needs one.
    pub(crate) fn of_sign_on(&self) -> Source {
        self.source("sign_on_secret", "sign-on.key")
    }

    /// A component's private key, if it is the one that the ledger records.
    pub(crate) fn signer(&self, state: &State, name: &Name) -> Result<Key> {
        let place = self.of_component(name, state.config().component(name)?.kind);
        place.require(state.key(name).cloned().as_slice(), &format!("the private key of {name}"))
    }

    /// Copies a component's key files to its new name. A file that has that name already stays.
    pub(crate) fn copy_to_name(&self, old: &Name, new: &Name) -> Result<()> {
        for file in self.files() {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let Some(ending) = name.strip_prefix(&format!("component-{old}.")) else { continue };
            let copy = self.folder.join(format!("component-{new}.{ending}"));
            if !copy.exists() {
                source::write(&copy, &*Zeroizing::new(std::fs::read(&file).map_err(unreadable(&file))?))?;
            }
        }
        Ok(())
    }
}
