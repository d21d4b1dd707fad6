//! The product's own keys: every public half in the ledger, and the private halves on this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use flotilla_signing::{CrxKey, EdKey, PublicKey};
use flotilla_workflows::{Result, State};
use zeroize::Zeroizing;

use crate::keys::key::Key;
use crate::keys::keyring::{Keyring, TAURI_PASSWORD};
use crate::keys::source::MAX_KEY_BYTES;
use crate::keys::tuf::RootDraft;
use crate::keys::tuf_role::TufRole;
use crate::text::read_text;

const MIN_WEBHOOK_BYTES: usize = 24;

pub(super) struct OwnKey {
    /// What to call it in a message.
    pub(super) name: String,
    pub(super) public: PublicKey,
    /// The seed of an Ed25519 key that this machine holds.
    pub(super) seed: Option<Zeroizing<Vec<u8>>>,
}

#[derive(Default)]
pub(super) struct OwnKeys {
    pub(super) all: Vec<OwnKey>,
    /// Whether some Ed25519 key is known only by its public half.
    pub(super) lacks_a_seed: bool,
    /// The name and the bytes of each webhook's secret, which has no public half.
    pub(super) webhooks: Vec<(String, Zeroizing<Vec<u8>>)>,
    pub(super) minisign_password: Option<Zeroizing<String>>,
}

impl OwnKeys {
    /// A private key that cannot be read is no obstacle, since its public half identifies it too.
    pub(super) fn of(state: &State, keyring: &Keyring) -> Result<Self> {
        let mut keys = Self::default();
        let earlier = state.earlier_ledger_keys().iter().map(|(_, key)| key);
        for key in earlier.chain([state.ledger_key()]) {
            keys.add("a private key of the ledger".into(), key, keyring.ledger().find(key).ok().flatten());
        }

        // A component that was taken out of the config may still have clients.
        let released = state.all_releases().map(|release| (&release.id.component, release.kind));
        let declared = state.config().components.iter().map(|(name, component)| (name, component.kind));
        for (name, kind) in BTreeMap::from_iter(released.chain(declared)) {
            let place = keyring.of_component(name, kind);
            for key in state.keys(name) {
                let held = key.is_ed25519().then(|| place.find(key).ok().flatten()).flatten();
                keys.add(format!("a private key of {name}"), key, held);
            }
        }

        for root in state.tuf().roots() {
            let root = RootDraft::parse(&root.text)?;
            for role in TufRole::ALL {
                for key in root.keys(role) {
                    let held = keyring.tuf(role).find(&key).ok().flatten();
                    keys.add(format!("a private key of the TUF {role} role"), &key, held);
                }
            }
        }

        let signing = keyring.signing_key_files();
        keyring.files().iter().for_each(|file| keys.add_file(file, signing.contains(file)));
        let password = std::env::var(TAURI_PASSWORD).ok().map(Zeroizing::new);
        keys.minisign_password = password.filter(|text| !text.is_empty());
        Ok(keys)
    }

    /// The state does not name every key in the folder: one may have been replaced, or wait for its rotation.
    fn add_file(&mut self, path: &Path, is_signing_key: bool) {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let name = format!("the key in {file} of the key folder");
        let read = || read_text(path, MAX_KEY_BYTES).ok().map(Zeroizing::new);
        if file.starts_with("webhook-") {
            let secret = read().and_then(|text| BASE64.decode(text.trim().trim_start_matches("whsec_")).ok());
            let secret = secret.filter(|bytes| bytes.len() >= MIN_WEBHOOK_BYTES && !is_pattern(bytes));
            self.webhooks.extend(secret.map(|bytes| (name, Zeroizing::new(bytes))));
        } else if is_signing_key && let Some(text) = read() {
            self.add_text(name, &text);
        }
    }

    fn add_text(&mut self, name: String, text: &str) {
        // A public key reads as a private one too.
        if self.all.iter().any(|key| key.public.to_string() == text.trim()) {
            return;
        }
        if let Ok(key) = EdKey::import(text) {
            self.add(name, &key.public(), Some(Key::Ed(key.into())));
        } else if let Ok(key) = CrxKey::import(text) {
            self.add(name, &key.public(), None);
        }
    }

    fn add(&mut self, name: String, public: &PublicKey, held: Option<Key>) {
        if self.all.iter().any(|known| known.public == *public) {
            return;
        }
        let stored = match held {
            Some(Key::Ed(key)) => BASE64.decode(key.export().as_bytes()).ok().map(Zeroizing::new),
            Some(Key::Crx(_) | Key::InHsm(_)) | None => None,
        };
        let seed = stored.and_then(|stored| Some(Zeroizing::new(stored.get(..32)?.to_vec())));
        let seed = seed.filter(|seed| !is_pattern(seed));
        self.lacks_a_seed |= seed.is_none() && public.is_ed25519();
        self.all.push(OwnKey { name, public: public.clone(), seed });
    }

    /// The key with this Ed25519 public half. A minisign id after it makes no difference.
    pub(super) fn with_public(&self, public: &PublicKey) -> Option<&OwnKey> {
        self.all.iter().find(|key| key.public.as_bytes().get(..32) == public.as_bytes().get(..32))
    }
}

/// The bytes of a made-up key, such as all zeros or 0 to 31, are in every program by chance.
fn is_pattern(key: &[u8]) -> bool {
    BTreeSet::from_iter(key.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]))).len() < 4
}
