//! Plain Ed25519 over whole files, with Sparkle's key and signature spellings.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::hazmat::{ExpandedSecretKey, raw_sign, raw_sign_byupdate};
use ed25519_dalek::{SignatureError, VerifyingKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::Digest as _;
use zeroize::Zeroizing;

use crate::crx_key::ExtensionId;
use crate::digest::{Digest, copy_hashed, string_conversions};
use crate::error::Error;
use crate::sha512::Sha512;
use crate::signer::{Rereadable, Signer};

/// A private Ed25519 key.
pub struct EdKey {
    /// As it was made or imported. Sparkle's older form holds no seed, so it cannot be shortened.
    stored: Zeroizing<Vec<u8>>,
    secret: ExpandedSecretKey,
    public: VerifyingKey,
}

impl EdKey {
    pub fn generate() -> Result<Self, Error> {
        let mut seed = Zeroizing::new(vec![0; 32]);
        getrandom::fill(&mut seed).map_err(|cause| io::Error::other(cause.to_string()))?;
        Self::from_bytes(seed)
    }

    /// Reads base64 of a 32-byte seed, of a seed and its public key (64 bytes), or of Sparkle's
    /// older 96-byte form.
    pub fn import(text: &str) -> Result<Self, Error> {
        if text.contains("PUBLIC KEY-----") || text.contains("minisign public key") {
            return Err(Error::malformed("this is a public key, and signing takes the private one"));
        }
        if text.contains("-----BEGIN") {
            return Err(Error::malformed("this is a PEM file; a Sparkle key is one line of base64"));
        }
        let compact = Zeroizing::new(text.split_whitespace().collect::<String>());
        let bytes = BASE64.decode(&*compact).map_err(|_| Error::malformed("the key is not base64"))?;
        Self::from_bytes(Zeroizing::new(bytes))
    }

    /// 72 bytes are the 64-byte form, and then a minisign key id.
    pub(crate) fn from_bytes(stored: Zeroizing<Vec<u8>>) -> Result<Self, Error> {
        let (secret, claimed) = match (stored.len(), stored.split_first_chunk(), stored.split_first_chunk()) {
            (32 | 64, Some((seed, claimed)), _) => (ExpandedSecretKey::from(seed), claimed),
            (72, Some((seed, rest)), _) => (ExpandedSecretKey::from(seed), &rest[..32]),
            (96, _, Some((expanded, claimed))) => (ExpandedSecretKey::from_bytes(expanded), claimed),
            (length, ..) => {
                return Err(Error::malformed(format!("the key has {length} bytes, not 32, 64 or 96")));
            }
        };
        let public = VerifyingKey::from(&secret);
        if !claimed.is_empty() && claimed != public.as_bytes() {
            return Err(Error::malformed("the key's public half does not belong to its private half"));
        }
        Ok(Self { stored, secret, public })
    }

    /// Sparkle's public keys are as long as its private ones. This is true of every public key that is
    /// read as a private one, and by chance of one private key in sixteen.
    pub fn may_be_public(&self) -> bool {
        let as_public = <&[u8; 32]>::try_from(&self.stored[..])
            .ok()
            .and_then(|bytes| VerifyingKey::from_bytes(bytes).ok());
        as_public.is_some_and(|key| key.to_edwards().is_torsion_free())
    }

    /// The key as it was made or imported.
    pub fn export(&self) -> Zeroizing<String> {
        Zeroizing::new(BASE64.encode(&*self.stored))
    }

    /// `None` for Sparkle's older form.
    pub fn seed(&self) -> Option<&[u8]> {
        self.stored.get(..32).filter(|_| self.stored.len() != 96)
    }

    /// As Sparkle's and WinSparkle's tools read it, which know only a seed and the older form.
    pub fn export_for_sparkle(&self) -> Zeroizing<String> {
        Zeroizing::new(BASE64.encode(self.seed().unwrap_or(&self.stored)))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(if self.stored.len() == 72 { &self.stored[32..] } else { self.public.as_bytes() }.to_vec())
    }

    pub fn sign(&self, message: &[u8]) -> Signature {
        Signature(raw_sign::<Sha512>(&self.secret, message, &self.public).to_bytes())
    }

    /// Signs a stream whose SHA-256 is `expected`. Ed25519 reads it twice, so `open` is called twice.
    ///
    /// If the passes saw different bytes, the signature would reuse a nonce and give the key away,
    /// and would still verify. So each pass is hashed as it is read, and a mismatch signs nothing.
    pub fn sign_stream<R: Read>(
        &self,
        open: impl Fn() -> io::Result<R>,
        expected: Digest,
    ) -> Result<Signature, Error> {
        let failure = RefCell::new(Error::Changed);
        let pass = |hash: &mut Sha512| {
            let feed = |chunk: &[u8]| {
                hash.update(chunk);
                Ok(())
            };
            match open().and_then(|stream| copy_hashed(stream, feed)) {
                Ok((digest, _)) if digest == expected => return Ok(()),
                Ok(_) => {}
                Err(cause) => *failure.borrow_mut() = cause.into(),
            }
            Err(SignatureError::new())
        };
        let signed = raw_sign_byupdate::<Sha512, _>(&self.secret, pass, &self.public);
        signed.map(|signature| Signature(signature.to_bytes())).map_err(|_| failure.into_inner())
    }
}

impl Signer for EdKey {
    fn public(&self) -> PublicKey {
        self.public()
    }

    fn sign_bytes(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.sign(message).0.to_vec())
    }

    fn sign_file(&self, file: &Rereadable) -> Result<Signature, Error> {
        self.sign_stream(file.open, file.sha256)
    }
}

impl fmt::Debug for EdKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EdKey(public {})", self.public())
    }
}

/// A public key in base64: 32 raw bytes for Ed25519, or a DER `SubjectPublicKeyInfo` for a CRX.
/// An imported minisign key has the 8 bytes of its id after the 32.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct PublicKey(pub(crate) Vec<u8>);

impl PublicKey {
    /// The id of the extension that this key signs.
    pub fn extension_id(&self) -> ExtensionId {
        ExtensionId::of_key(&self.0)
    }

    /// `None` unless these are the 32 bytes of a sound key.
    pub fn ed25519_from(bytes: &[u8]) -> Option<Self> {
        Some(Self(bytes.to_vec())).filter(Self::is_ed25519)
    }

    /// The public half of an Ed25519 key, from its bytes in any form that [`EdKey::import`] reads.
    pub fn of_private(bytes: &[u8]) -> Option<Self> {
        EdKey::from_bytes(Zeroizing::new(bytes.to_vec())).ok().map(|key| key.public())
    }

    /// For an RSA key, its DER from the modulus on. The private key holds the same bytes.
    pub fn rsa_modulus(&self) -> Option<&[u8]> {
        // Three lengths come before it, and each takes a byte more from 2048 bits up.
        match self.0[..] {
            [0x30, 0x81, ..] if self.0.len() > 128 => self.0.get(25..),
            [0x30, 0x82, ..] if self.0.len() > 128 => self.0.get(28..),
            _ => None,
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_ed25519(&self) -> bool {
        self.ed25519().is_ok()
    }

    fn ed25519(&self) -> Result<VerifyingKey, Error> {
        let key = VerifyingKey::try_from(if self.0.len() == 40 { &self.0[..32] } else { &self.0 })
            .ok()
            .filter(|key| !key.is_weak());
        key.ok_or_else(|| Error::malformed("this is not an Ed25519 public key"))
    }

    pub fn verify(&self, message: &[u8], signature: &Signature) -> Result<(), Error> {
        self.ed25519()?.verify_strict(message, &signature.0.into()).map_err(|_| Error::BadSignature)
    }

    /// Checks what [`Signer::sign_bytes`] made of `message`, for a key of either kind.
    pub fn verify_bytes(&self, message: &[u8], signature: &[u8]) -> Result<(), Error> {
        match self.is_ed25519() {
            true => self.verify(message, &Signature::of_bytes(signature)?),
            false => self.verify_rsa(message, signature),
        }
    }

    /// Checks an Ed25519 signature over a stream, and returns the stream's digest and size.
    pub fn verify_stream(&self, stream: impl Read, signature: &Signature) -> Result<(Digest, u64), Error> {
        let mut verifier =
            self.ed25519()?.verify_stream(&signature.0.into()).map_err(|_| Error::BadSignature)?;
        let measured = copy_hashed(stream, |chunk| {
            verifier.update(chunk);
            Ok(())
        })?;
        verifier.finalize_and_verify().map(|()| measured).map_err(|_| Error::BadSignature)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64.encode(&self.0))
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = BASE64.decode(text.trim()).ok().filter(|bytes| bytes.len() >= 32);
        bytes.map(Self).ok_or_else(|| Error::malformed("a public key is base64 of at least 32 bytes"))
    }
}

/// An Ed25519 signature, written in base64.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Signature([u8; 64]);

impl Signature {
    pub(crate) fn of_bytes(bytes: &[u8]) -> Result<Self, Error> {
        bytes.try_into().map(Self).map_err(|_| Error::malformed("this is not an Ed25519 signature"))
    }

    pub fn as_bytes(&self) -> &[u8; 64] {
        &self.0
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64.encode(self.0))
    }
}

impl FromStr for Signature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = BASE64.decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| Error::malformed("a signature is base64 of 64 bytes"))
    }
}

string_conversions!(PublicKey);
string_conversions!(Signature);
