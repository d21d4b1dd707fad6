//! A private key that this machine can sign with.

use flotilla_signing::{CrxKey, EdKey, Error, PublicKey, Rereadable, Signature, Signer};
use flotilla_workflows::Result;
use zeroize::Zeroizing;

use super::hsm::key::HsmKey;

/// As long as a SHA-256 digest, so that a key of either kind signs it. Nothing takes it for a document.
const TRIAL: &[u8; 32] = b"flotilla is only trying this key";

#[derive(Debug)]
pub(crate) enum Key {
    Ed(Box<EdKey>),
    Crx(CrxKey),
    InHsm(HsmKey),
}

impl Key {
    fn signer(&self) -> &dyn Signer {
        match self {
            Self::Ed(key) => &**key,
            Self::Crx(key) => key,
            Self::InHsm(key) => key,
        }
    }

    pub(crate) fn public(&self) -> PublicKey {
        self.signer().public()
    }

    /// For an Ed25519 key.
    pub(crate) fn sign(&self, message: &[u8]) -> Result<Signature> {
        Ok(self.signer().sign(message)?)
    }

    /// What its file holds.
    pub(crate) fn text(&self) -> Result<Zeroizing<String>> {
        Ok(match self {
            Self::Ed(key) => key.export(),
            Self::Crx(key) => key.export()?,
            Self::InHsm(key) => Zeroizing::new(key.reference()),
        })
    }

    pub(crate) fn is_in_hsm(&self) -> bool {
        matches!(self, Self::InHsm(_))
    }

    /// Fails unless it really signs.
    pub(crate) fn check(&self) -> Result<()> {
        Ok(self.signer().sign_bytes(TRIAL).map(drop)?)
    }

    /// Whether its device answers, and no longer has it.
    pub(crate) fn is_gone(&self) -> Result<bool> {
        match self {
            Self::Ed(_) | Self::Crx(_) => Ok(false),
            Self::InHsm(key) => key.is_gone(),
        }
    }
}

impl Signer for Key {
    fn public(&self) -> PublicKey {
        self.public()
    }

    fn sign_bytes(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.signer().sign_bytes(message)
    }

    fn sign_file(&self, file: &Rereadable) -> Result<Signature, Error> {
        self.signer().sign_file(file)
    }
}
