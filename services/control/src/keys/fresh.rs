//! The keys that a config needs, and that nobody has made yet.

use base64::prelude::{BASE64_STANDARD, Engine};
use flotilla_compat::Name;
use flotilla_signing::EdKey;
use flotilla_workflows::plan::Apply;
use flotilla_workflows::{Kind, Result, State};

use super::form::KeyForm;
use super::key::Key;
use super::keyring::Keyring;
use super::place::Place;

pub(crate) type Fresh = Vec<(Place, Key)>;

pub(crate) fn save(fresh: &Fresh) -> Result<()> {
    fresh.iter().try_for_each(|(place, key)| place.save(key))
}

/// Names a key for each component that lacks one, and returns those that had to be made.
pub(crate) fn fill_in_keys(apply: &mut Apply, state: Option<&State>, keyring: &Keyring) -> Result<Fresh> {
    let mut fresh = Fresh::new();
    for (name, kind) in name_held_keys(apply, state, keyring)? {
        let place = keyring.of_component(&name, kind);
        let key = place.maker.make()?;
        // It is in the device whatever becomes of the request, so the next try should find it.
        if key.is_in_hsm() {
            place.save(&key)?;
        }
        apply.keys.insert(name, key.public());
        fresh.push((place, key));
    }
    Ok(fresh)
}

pub(crate) fn needs_new_keys(apply: &mut Apply, state: &State, keyring: &Keyring) -> Result<bool> {
    Ok(!name_held_keys(apply, Some(state), keyring)?.is_empty())
}

/// Like [`fill_in_keys`], for a plan that is only read. An RSA key takes long to make, and any
/// viewer may ask for a plan, so each has a stand-in. A plan's digest leaves new keys out.
/// Returns the components that got one.
pub(crate) fn fill_in_stand_ins(apply: &mut Apply, state: &State, keyring: &Keyring) -> Result<Vec<Name>> {
    let keyless = name_held_keys(apply, Some(state), keyring)?;
    for (name, kind) in keyless.clone() {
        let key = match KeyForm::of(kind) {
            KeyForm::Ed25519 | KeyForm::Minisign => EdKey::generate()?.public(),
            KeyForm::Rsa => {
                // It differs for each name, and is too long to be taken for an Ed25519 key.
                let stand_in = format!("a stand-in for the RSA key that will be made for {name}");
                BASE64_STANDARD.encode(stand_in).parse()?
            }
        };
        apply.keys.insert(name, key);
    }
    Ok(keyless.into_iter().map(|(name, _)| name).collect())
}

/// Names the keys on this machine that the ledger lacks. Returns the components that have none.
fn name_held_keys(apply: &mut Apply, state: Option<&State>, keyring: &Keyring) -> Result<Vec<(Name, Kind)>> {
    apply.config.validate()?;
    flotilla_feeds::check_paths(&apply.config)?;
    apply.keys.clear();
    let renamed = state.map(|state| state.renamed(&state.config().renames_for(&apply.config)));
    let state = renamed.as_ref();
    let mut keyless = Vec::new();
    for (name, component) in &apply.config.components {
        let recorded = state.and_then(|state| state.key(name));
        if recorded.is_some_and(|key| key.is_ed25519() == KeyForm::of(component.kind).is_ed25519()) {
            continue;
        }
        if let Some(held) = keyring.of_component(name, component.kind).held()? {
            apply.keys.insert(name.clone(), held.public());
        } else {
            keyless.push((name.clone(), component.kind));
        }
    }
    Ok(keyless)
}
