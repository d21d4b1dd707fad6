//! The RSA key of an extension, and the id that it fixes for ever.

use std::str::FromStr;
use std::{fmt, io};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey, RsaPrivateKeyRef};
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey};
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, Pkcs1v15Sign, PrivateKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::digest::{Digest, string_conversions};
use crate::ed25519::PublicKey;
use crate::error::Error;
use crate::signer::Signer;

/// The key gives an extension its id, so one that Chromium made at 1024 bits long ago can never be replaced.
const BITS: std::ops::RangeInclusive<usize> = 1024..=8192;

/// A private key that signs CRX packages.
pub struct CrxKey {
    pair: Box<PrivateKey>,
    public: PublicKey,
}

/// The numbers of a private key, big-endian, in the order of PKCS #1: the modulus, the public and the
/// private exponent, the two primes, their two exponents, and the coefficient.
pub type RsaParts = Zeroizing<[Vec<u8>; 8]>;

fn padding() -> Pkcs1v15Sign {
    Pkcs1v15Sign::new::<rsa::sha2::Sha256>()
}

fn library_failed<E>(_: E) -> Error {
    io::Error::other("the RSA library failed").into()
}

impl CrxKey {
    pub fn generate() -> Result<Self, Error> {
        let made =
            KeyPair::generate(KeySize::Rsa2048).map_err(library_failed)?.as_der().map_err(library_failed)?;
        Self::new(PrivateKey::from_pkcs8_der(made.as_ref()).map_err(library_failed)?)
    }

    /// Reads an unencrypted RSA key in PEM: PKCS#8 as Chromium writes it, or PKCS#1.
    pub fn import(text: &str) -> Result<Self, Error> {
        let block = pem::parse(text).map_err(|_| Error::malformed("the key is not in PEM form"))?;
        let pair = match block.tag() {
            "PRIVATE KEY" => PrivateKey::from_pkcs8_der(block.contents()).ok(),
            "RSA PRIVATE KEY" => PrivateKey::from_pkcs1_der(block.contents()).ok(),
            "PUBLIC KEY" | "RSA PUBLIC KEY" => {
                return Err(Error::malformed("this is a public key, and signing takes the private one"));
            }
            other => {
                return Err(Error::malformed(format!(
                    "the file holds {other:?}, not an unencrypted RSA private key"
                )));
            }
        };
        let pair = pair.filter(|pair| BITS.contains(&(pair.size() * 8)));
        Self::new(
            pair.ok_or_else(|| {
                Error::malformed("the key is not an unencrypted RSA key of 1024 to 8192 bits")
            })?,
        )
    }

    fn new(pair: PrivateKey) -> Result<Self, Error> {
        let public = PublicKey(pair.to_public_key().to_public_key_der().map_err(library_failed)?.into_vec());
        Ok(Self { pair: Box::new(pair), public })
    }

    /// The key as `chromium --pack-extension-key` reads it.
    pub fn export(&self) -> Result<Zeroizing<String>, Error> {
        let der = self.pair.to_pkcs8_der().map_err(library_failed)?;
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok(Zeroizing::new(pem::encode_config(&pem::Pem::new("PRIVATE KEY", der.as_bytes()), config)))
    }

    pub fn public(&self) -> PublicKey {
        self.public.clone()
    }

    /// For handing the key to a device.
    pub fn parts(&self) -> Result<RsaParts, Error> {
        let der = self.pair.to_pkcs1_der().map_err(library_failed)?;
        let key = RsaPrivateKeyRef::try_from(der.as_bytes()).map_err(library_failed)?;
        let numbers = [
            key.modulus,
            key.public_exponent,
            key.private_exponent,
            key.prime1,
            key.prime2,
            key.exponent1,
            key.exponent2,
            key.coefficient,
        ];
        Ok(Zeroizing::new(numbers.map(|number| number.as_bytes().to_vec())))
    }
}

impl Signer for CrxKey {
    fn public(&self) -> PublicKey {
        self.public()
    }

    fn sign_bytes(&self, digest: &[u8]) -> Result<Vec<u8>, Error> {
        self.pair.sign(padding(), digest).map_err(library_failed)
    }
}

impl PublicKey {
    /// From its two numbers, big-endian.
    pub fn rsa_from(modulus: &[u8], exponent: &[u8]) -> Result<Self, Error> {
        let number = BoxedUint::from_be_slice_vartime;
        let key = rsa::PublicKey::new(number(modulus), number(exponent)).map_err(library_failed)?;
        Ok(Self(key.to_public_key_der().map_err(library_failed)?.into_vec()))
    }

    pub(crate) fn verify_rsa(&self, digest: &[u8], signature: &[u8]) -> Result<(), Error> {
        let key = rsa::PublicKey::from_public_key_der(&self.0).map_err(library_failed)?;
        key.verify(padding(), digest, signature).map_err(|_| Error::BadSignature)
    }
}

impl fmt::Debug for CrxKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CrxKey({})", self.public.extension_id())
    }
}

/// Half of the public key's SHA-256, written with the letters `a` to `p` for hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct ExtensionId(pub(crate) [u8; 16]);

impl ExtensionId {
    pub(crate) fn of_key(der: &[u8]) -> Self {
        let digest = Digest::of(der);
        Self(std::array::from_fn(|index| digest.as_bytes()[index]))
    }
}

impl fmt::Display for ExtensionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters =
            self.0.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| char::from(b'a' + digit));
        f.write_str(&letters.collect::<String>())
    }
}

impl FromStr for ExtensionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let letters = text.as_bytes();
        if letters.len() != 32 || !letters.iter().all(|letter| (b'a'..=b'p').contains(letter)) {
            return Err(Error::malformed("an extension id is 32 letters from a to p"));
        }
        Ok(Self(std::array::from_fn(|at| (letters[2 * at] - b'a') << 4 | (letters[2 * at + 1] - b'a'))))
    }
}

string_conversions!(ExtensionId);
