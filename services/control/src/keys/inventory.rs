//! Holding the private keys on a machine against those that the ledger names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flotilla_compat::Name;
use flotilla_signing::{Digest, PublicKey};
use flotilla_workflows::{Kind, Problem, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::form::KeyForm;
use super::hsm::settings::KeyUse;
use super::key::Key;
use super::keyring::Keyring;
use super::place::Place;
use super::source::MAX_KEY_BYTES;
use super::tuf::RootDraft;
use super::tuf_role::TufRole;
use crate::text::{read_limited, unreadable};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MissingKey {
    /// `ledger`, a TUF role like `tuf-root`, or a component.
    pub key: String,
    /// What does not work without it, and the way on.
    pub message: String,
    /// False for a key that may be kept elsewhere on purpose.
    pub is_needed: bool,
}

/// Texts of private keys, by the name of a file or of a variable.
pub(crate) type Texts = BTreeMap<String, Zeroizing<String>>;

/// One place of Ed25519 keys, and those that the ledger has named for it.
struct Slot {
    /// As `keys rotate` takes it.
    name: String,
    place: Place,
    in_use: Vec<PublicKey>,
    earlier: Vec<PublicKey>,
}

/// A key that may still have to sign, and that this machine has.
pub(crate) struct Held {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) key: Key,
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn roots(state: &State) -> Vec<RootDraft> {
    state.tuf().roots().iter().filter_map(|root| RootDraft::parse(&root.text).ok()).collect()
}

/// The digest of each public key in use.
pub(crate) fn key_digests(state: &State) -> BTreeSet<Digest> {
    let of_tuf =
        roots(state).pop().into_iter().flat_map(|root| TufRole::ALL.map(|role| root.keys(role))).flatten();
    let of_components = state.config().components.keys().filter_map(|name| state.key(name).cloned());
    let all = of_tuf.chain(of_components).chain([state.ledger_key().clone()]);
    all.map(|key| Digest::of(key.as_bytes())).collect()
}

impl Keyring {
    fn slots(&self, state: &State) -> Vec<Slot> {
        let mut slots = vec![Slot {
            name: "ledger".to_owned(),
            place: self.ledger(),
            in_use: vec![state.ledger_key().clone()],
            earlier: state.earlier_ledger_keys().iter().map(|(_, key)| key.clone()).collect(),
        }];
        if let Some((newest, earlier)) = roots(state).split_last() {
            slots.extend(TufRole::ALL.map(|role| Slot {
                name: format!("tuf-{role}"),
                place: self.tuf(role),
                in_use: newest.keys(role),
                earlier: earlier.iter().flat_map(|root| root.keys(role)).collect(),
            }));
        }
        for (name, component) in
            state.config().components.iter().filter(|(_, own)| KeyForm::of(own.kind).is_ed25519())
        {
            let mut earlier = Vec::from_iter(state.keys(name).cloned());
            let in_use = Vec::from_iter(earlier.pop());
            slots.push(Slot {
                name: name.to_string(),
                place: self.of_component(name, component.kind),
                in_use,
                earlier,
            });
        }
        slots
    }

    fn extensions<'a>(&self, state: &'a State) -> impl Iterator<Item = (&'a Name, Place)> {
        let all = state.config().components.iter().filter(|(_, own)| !KeyForm::of(own.kind).is_ed25519());
        all.map(|(name, own)| (name, self.of_component(name, own.kind)))
    }

    /// The keys in use, and a component's earlier ones, which sign its bridges.
    pub(crate) fn held(&self, state: &State) -> Result<Vec<Held>> {
        let mut held = Vec::new();
        let mut add = |name: &str, place: &Place, public: &PublicKey| {
            let found = place.find(public)?;
            held.extend(found.map(|key| Held { name: name.to_owned(), place: place.clone(), key }));
            Ok::<_, Problem>(())
        };
        for Slot { name, place, in_use, earlier } in self.slots(state) {
            let is_component = place.maker.purpose == KeyUse::Components;
            for public in in_use.iter().chain(earlier.iter().filter(|_| is_component)) {
                add(&name, &place, public)?;
            }
        }
        for (name, place) in self.extensions(state) {
            state.key(name).map(|public| add(name.as_str(), &place, public)).transpose()?;
        }
        Ok(held)
    }

    /// The keys that the config wants in the HSM, and that are not there yet.
    pub(crate) fn outside_hsm(&self, state: &State) -> Result<Vec<Held>> {
        let mut held = self.held(state)?;
        held.retain(|one| one.place.maker.is_for_hsm() && !one.key.is_in_hsm());
        Ok(held)
    }

    /// The files that hold a key which is in the HSM too, as a rename or a restore leaves them. Each
    /// comes with the key that is in it, and with the one in the device.
    pub(crate) fn copies_of_hsm_keys(&self, state: &State) -> Result<Vec<(PathBuf, Key, Key)>> {
        let mut copies = Vec::new();
        let held = self.held(state)?;
        for file in self.signing_key_files() {
            let Some(copy) = self.key_in(&file).filter(|key| !key.is_in_hsm()) else { continue };
            if let Some(inside) =
                held.iter().find(|one| one.key.is_in_hsm() && one.key.public() == copy.public())
            {
                copies.push((file, copy, inside.place.maker.read(&inside.key.text()?)?));
            }
        }
        Ok(copies)
    }

    /// Gives each key in use its file's own name, where a rotation was cut off before it did.
    pub(crate) fn tidy(&self, state: &State) {
        if self.files().iter().any(|file| file_name(file).contains(".key.")) {
            for Slot { place, in_use, earlier, .. } in self.slots(state) {
                // A key is found under either name, so a folder that cannot be written to does no harm.
                drop(place.tidy(&in_use, &earlier));
            }
        }
    }

    /// Every key file, and a file for each key that is in a variable.
    pub(crate) fn as_files<'a>(
        &self,
        state: &State,
        webhooks: impl Iterator<Item = &'a Name>,
    ) -> Result<Texts> {
        let mut files = Texts::new();
        let is_key = |name: &String| name.split('.').skip(1).any(|part| part == "key" || part == "pem");
        for path in self.files().iter().filter(|path| is_key(&file_name(path))) {
            let bytes = std::fs::File::open(path).and_then(|file| read_limited(file, MAX_KEY_BYTES));
            let text = bytes.map(Zeroizing::new).and_then(|bytes| crate::text::decode(&bytes));
            files.insert(file_name(path), Zeroizing::new(text.map_err(unreadable(path))?));
        }
        for Slot { place, .. } in self.slots(state) {
            for key in place.listed_in_variable()? {
                files.insert(file_name(&place.spare(&key.public())), key.text()?);
            }
        }
        let extensions = self.extensions(state).map(|(_, place)| place.source);
        let secrets = webhooks.map(|name| self.of_webhook(name)).chain([self.of_sign_on()]);
        for source in extensions.chain(secrets) {
            let Some(text) = source.text_of_variable() else { continue };
            let name = file_name(&source.file);
            if let Some(unused) = files.insert(name.clone(), text) {
                files.insert(format!("{name}.unused"), unused);
            }
        }
        Ok(files)
    }

    /// The keys that a release takes, by their variables. The TUF root is not among them.
    pub(crate) fn as_variables(&self, state: &State) -> Result<Texts> {
        let mut variables = Texts::new();
        let root = self.tuf(TufRole::Root).source.variable;
        for Held { place, key, .. } in self.held(state)? {
            if place.source.variable == root {
                continue;
            }
            let listed = variables.entry(place.source.variable).or_default();
            if !listed.is_empty() {
                listed.push(',');
            }
            listed.push_str(&key.text()?);
        }
        Ok(variables)
    }

    pub(crate) fn missing(&self, state: &State) -> Vec<MissingKey> {
        let mut missing = Vec::new();
        let mut add = |key: String, is_needed: bool, lacking: Problem, effect: String| {
            missing.push(MissingKey { key, is_needed, message: format!("{}, so {effect}", lacking.message) });
        };
        if let Err(lacking) = self.require_ledger(state) {
            add(
                "ledger".into(),
                true,
                lacking,
                format!("nothing can be changed, not even by a halt; {}", if_lost("ledger")),
            );
        }
        for (root, role) in
            roots(state).last().into_iter().flat_map(|root| TufRole::ALL.map(|role| (root, role)))
        {
            let holders = root.keys(role);
            // Several holders have put the root offline on purpose.
            let Some(lacking) = self.require_tuf(role, &holders).err().filter(|_| holders.len() == 1) else {
                continue;
            };
            let key = format!("tuf-{role}");
            let effect = match role {
                TufRole::Root => format!(
                    "the root cannot be renewed here; unless the key is offline, there is no way on, and flotilla-install stops updating at {:.0}",
                    root.expires()
                ),
                TufRole::Targets | TufRole::Snapshot | TufRole::Timestamp => {
                    format!(
                        "nothing can be promoted or renewed, and a halt does not reach flotilla-install; {}",
                        if_lost(&key)
                    )
                }
            };
            add(key, role != TufRole::Root, lacking, effect);
        }
        for (name, component) in &state.config().components {
            if let Err(lacking) = self.signer(state, name) {
                // An extension that is signed elsewhere still has the key that was made for it here.
                let is_needed = !component.kind.is_extension() || lacking.code == "missing_key";
                add(name.to_string(), is_needed, lacking, effect_on(state, name, component.kind));
            }
        }
        missing
    }
}

fn if_lost(key: &str) -> String {
    format!("if it is lost for good, run: flotilla keys rotate {key} --lost")
}

fn effect_on(state: &State, name: &Name, kind: Kind) -> String {
    let is_trusted = state.releases(name).any(|release| state.was_shown(&release.id));
    let way = if !is_trusted {
        format!("if it is lost for good, run: flotilla keys generate {name} --replace")
    } else if kind.is_extension() {
        "if it is lost for good, there is no way on for its installs; add another extension".to_owned()
    } else if kind.has_key_built_in() {
        format!("installs that trust it can take no other; {}", if_lost(name.as_str()))
    } else {
        if_lost(name.as_str())
    };
    let what = if kind.is_extension() { "packed or rescued" } else { "staged" };
    format!("no release of it can be {what}; {way}")
}
