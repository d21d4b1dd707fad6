//! Reading and making the keys of one use: in the device if the config says so, and otherwise in memory.

use flotilla_signing::{CrxKey, EdKey};
use flotilla_workflows::{Problem, Result};

use super::hsm::device::Hsm;
use super::hsm::key::{HsmKey, is_reference};
use super::hsm::probe::Abilities;
use super::hsm::settings::KeyUse;
use super::key::Key;

#[derive(Clone)]
pub(crate) struct Maker {
    pub(super) purpose: KeyUse,
    /// What a device calls the key.
    pub(super) label: String,
    /// Where keys that are in a device sign.
    pub(super) hsm: Option<Hsm>,
    pub(super) is_for_hsm: bool,
}

impl Maker {
    /// From what a file or a variable holds.
    pub(crate) fn read(&self, text: &str) -> Result<Key> {
        Ok(match self.purpose.is_rsa() {
            _ if is_reference(text) => Key::InHsm(HsmKey::parse(text, self.hsm.as_ref())?),
            true => Key::Crx(CrxKey::import(text)?),
            false => Key::Ed(EdKey::import(text)?.into()),
        })
    }

    /// Whether the config wants these keys in the device.
    pub(crate) fn is_for_hsm(&self) -> bool {
        self.is_for_hsm
    }

    /// The device for new keys, once it has been shown to be fit for them.
    fn device(&self) -> Result<Option<&Hsm>> {
        let Some(hsm) = self.hsm.as_ref().filter(|_| self.is_for_hsm) else { return Ok(None) };
        Abilities::of(hsm)?.check(hsm)?;
        Ok(Some(hsm))
    }

    pub(crate) fn make(&self) -> Result<Key> {
        Ok(match (self.device()?, self.purpose.is_rsa()) {
            (Some(hsm), is_rsa) => Key::InHsm(HsmKey::generate(hsm, &self.label, is_rsa)?),
            (None, true) => Key::Crx(CrxKey::generate()?),
            (None, false) => Key::Ed(EdKey::generate()?.into()),
        })
    }

    /// Copies a key into the device, if it belongs there.
    pub(crate) fn take_in(&self, key: Key) -> Result<Key> {
        let Some(hsm) = self.device()? else { return Ok(key) };
        let inside = match &key {
            Key::Ed(key) => HsmKey::import_ed25519(hsm, &self.label, key)?.ok_or_else(lacks_seed)?,
            Key::Crx(key) => HsmKey::import_rsa(hsm, &self.label, key)?,
            Key::InHsm(_) => return Ok(key),
        };
        let inside = Key::InHsm(inside);
        inside.check().map(|()| inside)
    }

    /// A key that other tools have put in the device.
    pub(crate) fn labelled(&self, label: &str) -> Result<Key> {
        let key = Key::InHsm(HsmKey::labelled(self.hsm.as_ref().ok_or_else(no_hsm)?, label)?);
        if key.public().is_ed25519() == self.purpose.is_rsa() {
            let needed = if self.purpose.is_rsa() { "an RSA" } else { "an Ed25519" };
            return Err(Problem::input("bad_key", format!("{label:?} is not {needed} key")));
        }
        self.device()?;
        key.check().map(|()| key)
    }
}

pub(crate) fn no_hsm() -> Problem {
    Problem::input("bad_config", "the config names no HSM").hint("add [hsm] to it, with module and token")
}

fn lacks_seed() -> Problem {
    Problem::refused("hsm_unfit", "no HSM takes Sparkle's older form of key, since that has no seed").hint(
        "leave \"components\" out of keys under [hsm]; later, put it back, and rotate the key into the device",
    )
}
