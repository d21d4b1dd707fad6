//! The signed, versioned envelope of everything that the ledger key vouches for.

use flotilla_signing::{Digest, PublicKey, Signature, Signer};
use flotilla_workflows::{Code, Problem, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const FORMAT: u32 = 1;

/// The signature covers the body's bytes as stored, so nothing depends on how JSON is written.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Seal<'a> {
    format: u32,
    signature: Signature,
    #[serde(borrow)]
    body: &'a RawValue,
}

/// Naming the kind keeps one sort of signed document from passing as another.
fn message(kind: &str, body: &RawValue) -> String {
    format!("flotilla {kind} {FORMAT}\n{}", body.get())
}

pub(crate) fn damaged(why: impl std::fmt::Display) -> Problem {
    Problem::environment(Code::LedgerDamaged, why).advise("run", vec![vec!["repair".to_owned()]])
}

fn too_new(why: impl std::fmt::Display) -> Problem {
    Problem::environment("format_too_new", format!("it was written by a newer Flotilla ({why})"))
        .hint("upgrade Flotilla")
}

pub(crate) fn seal(kind: &str, body: &impl Serialize, key: &dyn Signer) -> Result<Vec<u8>> {
    let failed = Problem::io(format!("encode the {kind}"));
    let body = serde_json::value::to_raw_value(body).map_err(&failed)?;
    let seal = Seal { format: FORMAT, signature: key.sign(message(kind, &body).as_bytes())?, body: &body };
    let mut bytes = serde_json::to_vec(&seal).map_err(&failed)?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// The format of an envelope, if it states one that is not ours.
pub(crate) fn other_format(bytes: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Versioned { format } = serde_json::from_slice(bytes).ok()?;
    (format != FORMAT).then_some(format)
}

impl<'a> Seal<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self> {
        let format = match serde_json::from_slice::<Self>(bytes) {
            Ok(seal) if seal.format == FORMAT => return Ok(seal),
            Ok(seal) => seal.format,
            Err(cause) => {
                other_format(bytes).ok_or_else(|| damaged(format!("it is not readable: {cause}")))?
            }
        };
        Err(too_new(format!("format {format}; this one reads format {FORMAT}")))
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of(self.body.get())
    }

    /// The body, if `key` signed it. What a trusted writer signed and we cannot read is too new.
    pub(crate) fn open<T: DeserializeOwned>(&self, kind: &str, key: &PublicKey) -> Result<T> {
        self.verify(kind, key)?;
        serde_json::from_str(self.body.get()).map_err(too_new)
    }

    pub(crate) fn verify(&self, kind: &str, key: &PublicKey) -> Result<()> {
        key.verify(message(kind, self.body).as_bytes(), &self.signature)
            .map_err(|_| damaged("it was changed, or not signed by the ledger key"))
    }

    /// The body, unchecked: only for finding out what to check it against.
    pub(crate) fn peek<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.body.get()).map_err(damaged)
    }
}
