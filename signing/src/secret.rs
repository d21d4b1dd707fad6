//! Shared secrets: bearer tokens, and the keys that sign webhooks.

use std::fmt;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use zeroize::Zeroizing;

use crate::digest::Digest;
use crate::error::Error;

/// The secret of a token. The prefix lets secret scanners find one that leaked.
pub struct TokenSecret(Zeroizing<String>);

impl TokenSecret {
    const PREFIX: &str = "flt_";

    pub fn generate() -> Result<Self, Error> {
        let mut bytes = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *bytes).map_err(std::io::Error::other)?;
        Ok(Self(format!("{}{}", Self::PREFIX, hex::encode(*bytes)).into()))
    }

    /// `None` for text that cannot be a token, so that a short secret never opens anything.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(Self::PREFIX)?;
        (digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then(|| Self(text.to_owned().into()))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.0.as_bytes())
    }

    pub fn export(&self) -> &str {
        &self.0
    }
}

/// Signs deliveries as the Standard Webhooks specification does.
#[derive(Clone)]
pub struct WebhookKey(hmac::Key);

impl WebhookKey {
    pub fn import(text: &str) -> Result<Self, Error> {
        let bytes = STANDARD.decode(text.trim().trim_start_matches("whsec_")).map(Zeroizing::new);
        let bytes = bytes.ok().filter(|bytes| bytes.len() >= 24);
        let bytes = bytes
            .ok_or_else(|| Error::malformed("a webhook secret is at least 24 random bytes, in base64"))?;
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &bytes)))
    }

    /// The value of the `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        format!("v1,{}", STANDARD.encode(hmac::sign(&self.0, format!("{id}.{timestamp}.{body}").as_bytes())))
    }
}

impl fmt::Debug for WebhookKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WebhookKey")
    }
}
