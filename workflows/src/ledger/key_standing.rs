//! Whether a component's key is the one that its installed clients trust.

use flotilla_compat::Name;
use flotilla_signing::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::State;
use crate::release::{Custody, File};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyStanding {
    /// Nothing says that clients trusted a key before this one.
    #[default]
    Own,
    /// It is the config's `public_key`, or it has signed an imported file.
    Proved,
    /// Imported files are signed, and nothing shows by which key.
    Unproved,
    /// The config's `public_key`, or an imported signature, is of another key.
    Wrong,
}

impl KeyStanding {
    pub fn may_sign(self) -> bool {
        matches!(self, Self::Own | Self::Proved)
    }
}

impl State {
    /// A rotation leads on from the key that was proved, so any of the component's keys will do.
    pub fn key_standing(&self, component: &Name) -> KeyStanding {
        let has_public_key = self.declared_key(component).is_some();
        let is_verified = !has_public_key && self.has_verified_import(component);
        if is_verified || self.keys(component).any(|key| self.proves(component, key)) {
            KeyStanding::Proved
        } else if has_public_key
            || self.imported_files(component).any(|file| !file.details.minisign.is_empty())
        {
            KeyStanding::Wrong
        } else if self.imported_files(component).any(|file| file.signature.is_some()) {
            KeyStanding::Unproved
        } else {
            KeyStanding::Own
        }
    }

    pub(crate) fn declared_key(&self, component: &Name) -> Option<&PublicKey> {
        self.config().components.get(component)?.public_key.as_ref()
    }

    /// Whether it can be told, with no file at hand, that installed clients trust this key.
    pub fn proves(&self, component: &Name, key: &PublicKey) -> bool {
        let signed_by_it =
            |file: &File| file.details.minisign.iter().flatten().any(|one| key.has_signed_for_tauri(one));
        match self.declared_key(component) {
            Some(declared) => key.is_written_as(declared),
            None => self.imported_files(component).any(signed_by_it),
        }
    }

    /// Whether an imported file was fetched, and verified under the component's first key.
    pub(crate) fn has_verified_import(&self, component: &Name) -> bool {
        self.imported_files(component).any(|file| {
            let is_signed = file.signature.is_some() || !file.details.minisign.is_empty();
            is_signed && file.outside.as_ref().is_some_and(|outside| outside.custody == Custody::Verified)
        })
    }

    fn imported_files(&self, component: &Name) -> impl Iterator<Item = &File> {
        self.releases(component).flat_map(|release| &release.files).filter(|file| file.outside.is_some())
    }
}
