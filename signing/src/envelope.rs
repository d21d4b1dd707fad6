//! DSSE, the envelope that in-toto statements travel in.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::ed25519::Signature;
use crate::error::Error;
use crate::signer::Signer;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    /// In base64.
    payload: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
struct EnvelopeSignature {
    /// The SHA-256 of the raw public key.
    keyid: Digest,
    sig: Signature,
}

impl Envelope {
    pub fn sign(payload_type: &str, payload: &str, key: &dyn Signer) -> Result<Self, Error> {
        let message = format!("DSSEv1 {} {payload_type} {} {payload}", payload_type.len(), payload.len());
        let signature =
            EnvelopeSignature { keyid: Digest::of(key.public().0), sig: key.sign(message.as_bytes())? };
        Ok(Self {
            payload_type: payload_type.to_owned(),
            payload: STANDARD.encode(payload),
            signatures: vec![signature],
        })
    }
}
