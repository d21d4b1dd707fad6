//! Starting a ledger, and recording later edits of `flotilla.toml`.

use flotilla_compat::Name;
use flotilla_signing::{Digest, EdKey};
use flotilla_store::Ledger;
use flotilla_workflows::plan::{Apply, Request, initialize};
use flotilla_workflows::{Config, Kind, Problem, Result, State};

use crate::keyring::{Keyring, Secret};
use crate::{Author, Control, Outcome, Settings, Silent};

/// A config edit, and the keys made for it. They are saved only if it is committed.
#[derive(Debug)]
pub struct PendingApply {
    apply: Apply,
    fresh: Vec<(Name, Secret)>,
}

impl PendingApply {
    fn new(config: &Config, state: Option<&State>, keyring: &Keyring) -> Result<Self> {
        let apply = Apply { config: config.clone(), keys: Default::default(), allow_removal: false };
        let mut pending = Self { apply, fresh: Vec::new() };
        for (name, component) in &config.components {
            let recorded = state.and_then(|state| state.key(name));
            if recorded.is_some_and(|key| key.is_ed25519() == (component.kind != Kind::Crx)) {
                continue;
            }
            let key = match keyring.component(name, component.kind)? {
                Some(held) => held.public(),
                None => pending.fresh.push_mut((name.clone(), Secret::generate(component.kind)?)).1.public(),
            };
            pending.apply.keys.insert(name.clone(), key);
        }
        Ok(pending)
    }

    pub fn allow_removal(&mut self) {
        self.apply.allow_removal = true;
    }

    pub fn request(&self) -> Request {
        Request::Apply(self.apply.clone())
    }

    fn save_keys(&self, keyring: &Keyring) -> Result<()> {
        self.fresh.iter().try_for_each(|(name, secret)| keyring.save(name, secret))
    }
}

impl Control {
    /// Makes the missing keys and writes the first entry. `None` if there already is a ledger.
    pub fn init(settings: &Settings, author: &Author) -> Result<Option<Self>> {
        let (store, keyring) = (settings.store()?, settings.keyring());
        if Ledger::exists(&store)? {
            return Ok(None);
        }
        let held = keyring.ledger()?;
        let is_fresh = held.is_none();
        let signer = held.map_or_else(EdKey::generate, Ok)?;
        if settings.trusted_key()?.is_some_and(|trusted| trusted != signer.public()) {
            let message = format!(
                "there is no ledger in {store}, and the private half of ledger_key is not on this machine"
            );
            return Err(Problem::refused("wrong_key", message)
                .hint("check the store's address, or remove ledger_key to start anew"));
        }
        let pending = PendingApply::new(&settings.config, None, &keyring)?;
        let plan = initialize(signer.public(), &pending.apply)?;
        plan.check()?;
        if is_fresh {
            keyring.save_ledger(&signer)?;
        }
        pending.save_keys(&keyring)?;
        let mut control = Self::new(Ledger::create(store, &plan, author, &signer)?, settings)?;
        control.publish_after(Some(1), &Silent)?;
        Ok(Some(control))
    }

    pub fn prepare_apply(&self, config: &Config) -> Result<PendingApply> {
        PendingApply::new(config, Some(self.state()), &self.keyring)
    }

    pub fn apply(&mut self, pending: &PendingApply, agreed: Digest, author: &Author) -> Result<Outcome> {
        self.keyring.require_ledger()?;
        pending.save_keys(&self.keyring)?;
        self.commit(&pending.request(), Some(agreed), author, &Silent)
    }
}
