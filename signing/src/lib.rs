//! Digests, keys and signatures: Ed25519 as Sparkle uses it, and Chromium's CRX3.
//!
//! Readers go in and signatures come out, in flat memory. This crate opens no files, and no
//! private key can be printed except through its `export`.

mod crx;
mod crx_key;
mod digest;
mod ed25519;
mod envelope;
mod error;
mod minisign;
mod progress;
mod secret;
mod sha512;
mod signer;

pub use crate::minisign::sign_for_tauri;
pub use crx::{Crx, crx_header, verify_crx};
pub use crx_key::{CrxKey, ExtensionId, RsaParts};
pub use digest::{Checked, Digest, Hashed, copy_hashed, sha1_hex, sha512_base64};
pub use ed25519::{EdKey, PublicKey, Signature};
pub use envelope::Envelope;
pub use error::Error;
pub use progress::{Counted, Progress, Silent};
pub use secret::{TokenSecret, WebhookKey};
pub use signer::{Rereadable, Signer};
