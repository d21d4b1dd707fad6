//! A key in a device. Its file in the key folder only says which one it is, and holds no secret.

use std::sync::Arc;
use std::time::Duration;

use flotilla_signing::{CrxKey, EdKey, Error, PublicKey, Signer};
use flotilla_workflows::{Problem, Result};
use zeroize::Zeroizing;

use super::device::{Hsm, PATIENCE};
use super::objects::{self, Naming};

const PREFIX: &str = "flotilla-hsm-key:";
const FORMAT: &str = "1";
/// A small device takes long to make an RSA key.
const PATIENCE_TO_MAKE: Duration = Duration::from_secs(180);
/// For each so many bytes of a message, a device gets another second.
const BYTES_A_SECOND: u64 = 1 << 20;

#[derive(Debug)]
pub(crate) struct HsmKey {
    id: Vec<u8>,
    public: PublicKey,
    /// `None` if the config names no device.
    hsm: Option<Hsm>,
}

pub(crate) fn is_reference(text: &str) -> bool {
    text.trim_start().starts_with(PREFIX)
}

pub(crate) fn not_in_config() -> Error {
    Error::Device {
        message: "the key folder names an HSM that the config does not".to_owned(),
        hint:
            "add [hsm] to the config, with its module and its token; if it is there, restart the admin plane"
                .to_owned(),
    }
}

fn naming(label: &str) -> Result<Naming> {
    let mut id = vec![0; 16];
    getrandom::fill(&mut id).map_err(Problem::io("get random bytes"))?;
    Ok(Naming { id, label: format!("flotilla {label}") })
}

impl HsmKey {
    pub(crate) fn parse(text: &str, hsm: Option<&Hsm>) -> Result<Self> {
        let damaged = || Problem::input("bad_input", "it names a key in an HSM, but is damaged");
        match Vec::from_iter(text.trim().trim_start_matches(PREFIX).split(':'))[..] {
            [FORMAT, id, public] => {
                let id = hex::decode(id).map_err(|_| damaged())?;
                Ok(Self { id, public: public.parse().map_err(|_| damaged())?, hsm: hsm.cloned() })
            }
            [format, ..] if format != FORMAT && format.parse::<u32>().is_ok() => {
                Err(Problem::environment("format_too_new", "it was written by a newer Flotilla")
                    .hint("upgrade Flotilla"))
            }
            _ => Err(damaged()),
        }
    }

    pub(crate) fn reference(&self) -> String {
        format!("{PREFIX}{FORMAT}:{}:{}", hex::encode(&self.id), self.public)
    }

    pub(crate) fn generate(hsm: &Hsm, label: &str, is_rsa: bool) -> Result<Self> {
        let naming = naming(label)?;
        let id = naming.id.clone();
        let generate = move |session: &_| {
            // An earlier try may have left one under this id.
            objects::destroy(session, &naming.id)?;
            objects::generate(session, &naming, is_rsa)
        };
        Ok(Self { id, public: hsm.in_session(PATIENCE_TO_MAKE, generate)?, hsm: Some(hsm.clone()) })
    }

    /// `None` for Sparkle's older form of key, which lacks the seed that a device needs.
    pub(crate) fn import_ed25519(hsm: &Hsm, label: &str, key: &EdKey) -> Result<Option<Self>> {
        let Some(seed) = key.seed().map(|seed| Zeroizing::new(seed.to_vec())) else { return Ok(None) };
        let naming = naming(label)?;
        let id = naming.id.clone();
        let public = key.public();
        hsm.in_session(PATIENCE, move |session| objects::import_ed25519(session, &naming, &seed, &public))?;
        Ok(Some(Self { id, public: key.public(), hsm: Some(hsm.clone()) }))
    }

    pub(crate) fn import_rsa(hsm: &Hsm, label: &str, key: &CrxKey) -> Result<Self> {
        let parts = key.parts()?;
        let naming = naming(label)?;
        let id = naming.id.clone();
        hsm.in_session(PATIENCE, move |session| objects::import_rsa(session, &naming, &parts))?;
        Ok(Self { id, public: key.public(), hsm: Some(hsm.clone()) })
    }

    /// A pair of keys that other tools have put in the device.
    pub(crate) fn labelled(hsm: &Hsm, label: &str) -> Result<Self> {
        let wanted = label.to_owned();
        let found = hsm.in_session(PATIENCE, move |session| objects::labelled(session, &wanted))?;
        match <[_; 1]>::try_from(found) {
            Ok([(id, public)]) => Ok(Self { id, public, hsm: Some(hsm.clone()) }),
            Err(all) => {
                let message =
                    format!("the HSM has {} public keys with an id and the label {label:?}", all.len());
                Err(Problem::input("unknown_key", message)
                    .hint("name one whose two halves are both in the device, and share an id"))
            }
        }
    }

    fn device(&self) -> Result<&Hsm, Error> {
        self.hsm.as_ref().ok_or_else(not_in_config)
    }

    /// Fails if the device cannot be asked.
    pub(crate) fn is_gone(&self) -> Result<bool> {
        let id = self.id.clone();
        Ok(self.device()?.in_session(PATIENCE, move |session| objects::private_key(session, &id))?.is_none())
    }

    pub(crate) fn look(&self) -> Result<()> {
        Ok(self.device()?.look()?)
    }

    /// Only for a key that was made to try the device.
    pub(super) fn destroy(self) -> Result<()> {
        let id = self.id.clone();
        Ok(self.device()?.in_session(PATIENCE, move |session| objects::destroy(session, &id))?)
    }
}

impl Signer for HsmKey {
    fn public(&self) -> PublicKey {
        self.public.clone()
    }

    fn sign_bytes(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let hsm = self.device()?;
        let patience = PATIENCE + Duration::from_secs(message.len() as u64 / BYTES_A_SECOND);
        let id = self.id.clone();
        let is_rsa = !self.public.is_ed25519();
        let owned = Arc::<[u8]>::from(message);
        let signature =
            hsm.in_session(patience, move |session| objects::sign(session, &id, is_rsa, &owned))?;
        let id = hex::encode(&self.id);
        let hint = "name the token that holds the right key under [hsm]";
        // An entry can never be taken back, so a signature that would not verify must not get that far.
        let is_sound = self.public.verify_bytes(message, &signature).is_ok();
        is_sound
            .then_some(signature)
            .ok_or_else(|| hsm.fault(format!("has another key under the id {id}"), hint))
    }
}
