//! A private key, wherever it is kept.

use std::io::{self, Read};

use crate::digest::{Checked, Digest};
use crate::ed25519::{PublicKey, Signature};
use crate::error::Error;

/// The most that a signer is handed in one piece.
const MAX_WHOLE_BYTES: u64 = 2 << 30;

/// A file that can be read more than once.
pub struct Rereadable<'a> {
    pub open: &'a dyn Fn() -> io::Result<Box<dyn Read + 'a>>,
    pub size: u64,
    pub sha256: Digest,
}

pub trait Signer: Send + Sync {
    fn public(&self) -> PublicKey;

    /// An Ed25519 key signs the message itself. An RSA key signs its SHA-256, by PKCS #1 v1.5, and
    /// is handed only that digest.
    fn sign_bytes(&self, message: &[u8]) -> Result<Vec<u8>, Error>;

    /// Pure Ed25519 over a whole file. Unless a signer can do better, it is all in memory at once.
    fn sign_file(&self, file: &Rereadable) -> Result<Signature, Error> {
        if file.size > MAX_WHOLE_BYTES {
            let most = MAX_WHOLE_BYTES >> 30;
            return Err(Error::malformed(format!("a key in an HSM signs files of at most {most} GiB")));
        }
        let mut whole = Vec::with_capacity(file.size as usize);
        Checked::new((file.open)()?, file.sha256).read_to_end(&mut whole)?;
        Signature::of_bytes(&self.sign_bytes(&whole)?)
    }
}

impl dyn Signer + '_ {
    /// For an Ed25519 key.
    pub fn sign(&self, message: &[u8]) -> Result<Signature, Error> {
        Signature::of_bytes(&self.sign_bytes(message)?)
    }
}
