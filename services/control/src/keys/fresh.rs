//! The keys that a config needs, and that nobody has made yet.

use base64::prelude::{BASE64_STANDARD, Engine};
use flotilla_compat::Name;
use flotilla_workflows::plan::Apply;
use flotilla_workflows::{Kind, Result, State};

use super::form::KeyForm;
use super::keyring::{Keyring, Secret};

pub(crate) type Fresh = Vec<(Name, Secret)>;

pub(crate) fn save(fresh: &Fresh, keyring: &Keyring) -> Result<()> {
    fresh.iter().try_for_each(|(name, secret)| keyring.save(name, secret))
}

/// Names a key for each component that lacks one, and returns those that had to be made.
pub(crate) fn fill_in_keys(apply: &mut Apply, state: Option<&State>, keyring: &Keyring) -> Result<Fresh> {
    let mut fresh = Fresh::new();
    for (name, kind) in name_held_keys(apply, state, keyring)? {
        let secret = Secret::generate(kind)?;
        apply.keys.insert(name.clone(), secret.public());
        fresh.push((name, secret));
    }
    Ok(fresh)
}

/// Like [`fill_in_keys`], for a plan that is only read. An RSA key takes long to make, and any
/// viewer may ask for a plan, so each has a stand-in. A plan's digest leaves new keys out.
pub(crate) fn fill_in_stand_ins(apply: &mut Apply, state: &State, keyring: &Keyring) -> Result<()> {
    for (name, kind) in name_held_keys(apply, Some(state), keyring)? {
        let key = match KeyForm::of(kind) {
            KeyForm::Ed25519 | KeyForm::Minisign => Secret::generate(kind)?.public(),
            KeyForm::Rsa => {
                // It differs for each name, and is too long to be taken for an Ed25519 key.
                let stand_in = format!("a stand-in for the RSA key that will be made for {name}");
                BASE64_STANDARD.encode(stand_in).parse()?
            }
        };
        apply.keys.insert(name, key);
    }
    Ok(())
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
        if let Some(held) = keyring.component(name, component.kind)? {
            apply.keys.insert(name.clone(), held.public());
        } else {
            keyless.push((name.clone(), component.kind));
        }
    }
    Ok(keyless)
}
