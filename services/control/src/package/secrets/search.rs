//! Searching bytes for keys and tokens, as they are and under every encoding.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use flotilla_compat::listed;
use flotilla_signing::{EdKey, PublicKey};
use flotilla_workflows::plan::{FoundSecret, Owner};
use flotilla_workflows::{Problem, Result};
use zeroize::Zeroizing;

use super::encoded;
use super::own_keys::{OwnKey, OwnKeys};
use super::shapes::{self, AWS_CREDENTIALS, AWS_SECRET_NAMES, PEM_START, PRIVATE_KEY, TOKENS, Token};

/// Tauri wraps minisign's base64 in base64, and a CI secret may wrap that again.
const MAX_ENCODINGS: usize = 3;
/// A file of up to this size may be one key, with white space anywhere in it.
const MAX_LONE_KEY_BYTES: usize = 2048;
const MAX_REMEMBERED: usize = 1 << 15;
/// Each candidate takes a multiplication on the curve, so a long list of digests must not go on for ever.
pub(super) const MAX_CANDIDATES: usize = 4_000_000;

/// What comes before the seed of an Ed25519 key in PKCS#8.
const PKCS8_SEED: &[u8] = b"\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
/// The version that comes before the modulus in a private RSA key, and not in a public one.
const RSA_VERSION: &[u8] = b"\x02\x01\x00";

const MINISIGN_BYTES: usize = 158;
/// Opening an encrypted minisign key is slow on purpose.
const MAX_MINISIGN_KEYS: usize = 16;

/// What one file holds.
#[derive(Default)]
pub(super) struct Finds {
    /// The names of the product's own keys.
    pub(super) own: BTreeSet<String>,
    pub(super) other: BTreeSet<&'static str>,
}

impl Finds {
    pub(super) fn is_empty(&self) -> bool {
        self.own.is_empty() && self.other.is_empty()
    }

    pub(super) fn at(&self, file: &str, path: &str) -> Option<FoundSecret> {
        let (owner, what) = match (self.own.is_empty(), self.other.is_empty()) {
            (false, _) => (Owner::Product, listed(&self.own)),
            (true, false) => (Owner::Other, listed(&self.other)),
            (true, true) => return None,
        };
        Some(FoundSecret { file: file.to_owned(), path: path.to_owned(), owner, what })
    }
}

/// What it means to come upon one of the byte strings that are sought.
enum Sign {
    /// Only the private key with this name has these bytes.
    PrivateKey(String),
    /// The longer forms of an Ed25519 key end in its public half.
    PublicHalf,
    Pkcs8Seed,
    Pem,
    Minisign,
    AwsSecretName,
    Token(&'static Token),
}

pub(super) struct Search {
    keys: OwnKeys,
    needles: AhoCorasick,
    /// One for each needle.
    signs: Vec<Sign>,
    /// Whose key each recent candidate was. Finding that out is the slowest step.
    tried: RefCell<HashMap<Vec<u8>, Option<String>>>,
    candidates: Cell<usize>,
    minisign_keys: Cell<usize>,
}

impl Search {
    pub(super) fn new(keys: OwnKeys) -> Result<Self> {
        let mut sought = vec![
            (PKCS8_SEED.to_vec(), Sign::Pkcs8Seed),
            (PEM_START.into(), Sign::Pem),
            (b"EdScB2".to_vec(), Sign::Minisign),
            (b"Ed\0\0B2".to_vec(), Sign::Minisign),
        ];
        sought.extend(AWS_SECRET_NAMES.map(|name| (name.into(), Sign::AwsSecretName)));
        sought.extend(
            keys.webhooks.iter().map(|(name, bytes)| (bytes.to_vec(), Sign::PrivateKey(name.clone()))),
        );
        sought.extend(TOKENS.iter().map(|token| (token.prefix.into(), Sign::Token(token))));
        sought.extend(keys.all.iter().flat_map(signs_of));
        let (needles, signs): (Vec<_>, Vec<_>) = sought.into_iter().unzip();
        // This kind of match is the one that can use vector instructions.
        let needles = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(Zeroizing::new(needles).iter())
            .map_err(Problem::io("prepare the search for secrets"))?;
        Ok(Self {
            keys,
            needles,
            signs,
            tried: RefCell::default(),
            candidates: Cell::new(0),
            minisign_keys: Cell::new(0),
        })
    }

    /// Whether candidates have gone untried, so that finding nothing proves nothing.
    pub(super) fn is_exhausted(&self) -> bool {
        self.candidates.get() > MAX_CANDIDATES
    }

    pub(super) fn all_of(&self, bytes: &[u8]) -> Finds {
        let mut finds = Finds::default();
        self.part(bytes, &mut finds);
        self.lone_key(bytes, &mut finds);
        finds
    }

    /// Searches some of a file's bytes.
    pub(super) fn part(&self, bytes: &[u8], finds: &mut Finds) {
        self.layer(bytes, 0, finds);
    }

    /// Tries the whole of a file as a key, since `keys import` overlooks all white space.
    pub(super) fn lone_key(&self, file: &[u8], finds: &mut Finds) {
        if file.len() == 32 {
            finds.own.extend(self.owner_of(file));
        }
        if file.len() <= MAX_LONE_KEY_BYTES
            && let Ok(text) = crate::text::decode(file)
        {
            self.part(text.split_whitespace().collect::<String>().as_bytes(), finds);
        }
    }

    /// `encodings` is how many have been taken off to get these bytes.
    fn layer(&self, bytes: &[u8], encodings: usize, finds: &mut Finds) {
        for found in self.needles.find_iter(bytes) {
            let from_start = &bytes[found.start()..];
            let after = &bytes[found.end()..];
            match &self.signs[found.pattern().as_usize()] {
                Sign::PrivateKey(name) => drop(finds.own.insert(name.clone())),
                Sign::PublicHalf => {
                    let starts = [64, 96].into_iter().filter_map(|length| found.end().checked_sub(length));
                    finds.own.extend(starts.filter_map(|start| self.owner_of(&bytes[start..found.end()])));
                }
                Sign::Pkcs8Seed => finds.own.extend(after.get(..32).and_then(|seed| self.owner_of(seed))),
                Sign::Pem => self.pem(from_start, encodings, finds),
                Sign::Minisign => {
                    if let Some(key) = from_start.get(..MINISIGN_BYTES).filter(|_| encodings > 0) {
                        finds.other.insert("a minisign secret key");
                        finds.own.extend(self.remembered(key, || self.open_minisign(key)));
                    }
                }
                Sign::AwsSecretName => {
                    finds.other.extend(shapes::assigns_aws_secret(after).then_some(AWS_CREDENTIALS))
                }
                Sign::Token(token) => finds.other.extend(token.is_completed_by(after).then_some(token.name)),
            }
        }
        if encodings == MAX_ENCODINGS {
            return;
        }
        for block in encoded::blocks(bytes) {
            // A seed that this machine holds is among the needles, which is far quicker.
            if self.keys.lacks_a_seed {
                finds.own.extend(block.seeds().iter().filter_map(|seed| self.owner_of(seed)));
            }
            block.readings().for_each(|reading| self.layer(&reading, encodings + 1, finds));
        }
        encoded::wide_texts(bytes).for_each(|text| self.layer(&text, encodings, finds));
    }

    fn pem(&self, text: &[u8], encodings: usize, finds: &mut Finds) {
        let Some(body) = shapes::private_pem_body(text) else { return };
        finds.other.extend(shapes::is_whole_key(body).then_some(PRIVATE_KEY));
        let joined = Vec::from_iter(body.iter().copied().filter(|byte| !byte.is_ascii_whitespace()));
        self.layer(&joined, encodings, finds);
    }

    /// The name of the product's key of which `candidate` is the private half.
    fn owner_of(&self, candidate: &[u8]) -> Option<String> {
        self.remembered(candidate, || PublicKey::of_private(candidate))
    }

    fn remembered(&self, candidate: &[u8], public: impl FnOnce() -> Option<PublicKey>) -> Option<String> {
        let mut tried = self.tried.borrow_mut();
        if tried.len() == MAX_REMEMBERED {
            tried.clear();
        }
        let owner = || {
            self.candidates.set(self.candidates.get() + 1);
            if self.is_exhausted() {
                return None;
            }
            Some(self.keys.with_public(&public()?)?.name.clone())
        };
        tried.entry(candidate.to_vec()).or_insert_with(owner).clone()
    }

    /// Tauri encrypts a key even if its password is empty. The key itself says how much work opening
    /// it takes, so only Tauri's amount is done unasked, and minisign's where a password is set.
    fn open_minisign(&self, key: &[u8]) -> Option<PublicKey> {
        let password = &self.keys.minisign_password;
        let most_operations = if password.is_some() { 1 << 25 } else { 1 << 20 };
        let operations = u64::from_le_bytes(key.get(38..46)?.try_into().ok()?);
        let earlier_keys = self.minisign_keys.replace(self.minisign_keys.get() + 1);
        if operations > most_operations || earlier_keys >= MAX_MINISIGN_KEYS {
            return None;
        }
        let text = Zeroizing::new(format!("untrusted comment: key\n{}\n", BASE64.encode(key)));
        let mut passwords = password.iter().map(|password| password.as_str()).chain([""]);
        passwords.find_map(|password| EdKey::import_minisign(&text, password)?.ok()).map(|key| key.public())
    }
}

fn signs_of(key: &OwnKey) -> Vec<(Vec<u8>, Sign)> {
    let private = |bytes: Vec<u8>| (bytes, Sign::PrivateKey(key.name.clone()));
    if let Some(modulus) = key.public.rsa_modulus() {
        // Short enough to lie within the first line of a PEM file, however the lines are quoted.
        return Vec::from_iter(modulus.get(..13).map(|start| private([RSA_VERSION, start].concat())));
    }
    let public = key.public.as_bytes().get(..32).map(|half| (half.to_vec(), Sign::PublicHalf));
    let seed = key.seed.as_ref().map(|seed| private(seed.to_vec()));
    public.into_iter().chain(seed).collect()
}
