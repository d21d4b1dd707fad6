//! Starting a ledger, and making the keys that a config needs.

mod config_file;
mod places;
mod start;

use flotilla_compat::Name;
use flotilla_workflows::plan::Apply;
use flotilla_workflows::{Kind, Result, State};

use crate::keyring::{Keyring, Secret};
pub use places::is_in_git_work_tree;
pub use start::Started;

pub(crate) type Fresh = Vec<(Name, Secret)>;

pub(crate) fn save(fresh: &Fresh, keyring: &Keyring) -> Result<()> {
    fresh.iter().try_for_each(|(name, secret)| keyring.save(name, secret))
}

/// Names a key for each component that lacks one, and returns those that had to be made.
pub(crate) fn fill_in_keys(apply: &mut Apply, state: Option<&State>, keyring: &Keyring) -> Result<Fresh> {
    apply.config.validate()?;
    flotilla_feeds::check_paths(&apply.config)?;
    apply.keys.clear();
    let mut fresh = Fresh::new();
    for (name, component) in &apply.config.components {
        let recorded = state.and_then(|state| state.key(name));
        if recorded.is_some_and(|key| key.is_ed25519() == (component.kind != Kind::Crx)) {
            continue;
        }
        let key = match keyring.component(name, component.kind)? {
            Some(held) => held.public(),
            None => fresh.push_mut((name.clone(), Secret::generate(component.kind)?)).1.public(),
        };
        apply.keys.insert(name.clone(), key);
    }
    Ok(fresh)
}
