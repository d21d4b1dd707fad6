//! Starting a ledger, and making the keys that a config needs.

use flotilla_compat::Name;
use flotilla_feeds::Site;
use flotilla_store::{Blobs, Ledger};
use flotilla_workflows::plan::{Apply, initialize};
use flotilla_workflows::{Author, Event, Kind, Problem, Result, State};

use crate::keyring::{Keyring, Secret};
use crate::tuf::{Signing, first_root};
use crate::{Control, Settings, Silent};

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

impl Control {
    /// Makes the missing keys and writes the first entry. `None` if there already is a ledger.
    pub fn init(settings: &Settings, author: &Author) -> Result<Option<Self>> {
        let (config, store, keyring) = (settings.config()?, settings.store()?, settings.keyring());
        if Ledger::exists(&store)? {
            return Ok(None);
        }
        let held = keyring.ledger().held()?.map(|key| key.public());
        if settings.trusted_key()?.is_some_and(|trusted| Some(trusted) != held) {
            let message = format!(
                "there is no ledger in {store}, and the private half of ledger_key is not on this machine"
            );
            return Err(Problem::refused("wrong_key", message)
                .hint("check the store's address, or remove ledger_key to start anew"));
        }
        let mut apply = Apply::new(config.clone());
        let fresh = fill_in_keys(&mut apply, None, &keyring)?;
        let (signer, now) = (keyring.ledger().held_or_made()?, crate::commit::now());
        let mut plan = initialize(signer.public(), &apply)?;
        plan.check()?;
        save(&fresh, &keyring)?;
        plan.events.push(Event::RootSigned { root: first_root(config, &keyring, now)? });
        let state = State::begin(&plan.events, now)?;
        let site = Site::new(&state)?;
        let signing = Signing::of(&state, &site, &keyring, false, now)?;
        plan.events.extend(signing.map(|signing| signing.store(&Blobs::new(store.clone()))).transpose()?);
        plan.events.extend(crate::signed_feeds::sign(&state, &site, &keyring)?);
        let mut control = Self::new(Ledger::create(store, &plan, author, &signer, now)?, settings)?;
        control.publish_after(Some(1), &Silent)?;
        Ok(Some(control))
    }
}
