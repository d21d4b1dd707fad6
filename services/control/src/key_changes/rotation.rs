//! Rotating the ledger key, and the key of a component.

use flotilla_compat::Name;
use flotilla_feeds::Site;
use flotilla_signing::{EdKey, PublicKey, Silent};
use flotilla_store::Appended;
use flotilla_workflows::plan::{Request, SetKey};
use flotilla_workflows::{Author, Result};
use serde::Serialize;

use crate::control::Control;
use crate::keys::new_keys::NewKeys;

#[derive(Debug, Clone, Serialize)]
pub struct Rotated {
    pub entry: u64,
    pub public_key: PublicKey,
    /// Where the replaced private key now lies, if it was in the key folder.
    pub old_key_file: std::path::PathBuf,
    /// The feeds for clients that trust the new key.
    pub feeds: Vec<String>,
    pub new_keys: Option<NewKeys>,
}

impl Control {
    pub fn rotate_ledger_key(&mut self, author: &Author) -> Result<Rotated> {
        let (old, place) = (self.keyring.require_ledger(self.state())?, self.keyring.ledger());
        let new = place.make_spare()?;
        // Each lost race is another writer's success.
        let entry = loop {
            self.ledger.catch_up()?;
            if let Appended::Entry(entry) = self.ledger.rotate(&old, &new, author, crate::commit::now())? {
                break entry;
            }
        };
        place.adopt(&[new.public()])?;
        Ok(Rotated {
            entry,
            public_key: new.public(),
            old_key_file: place.spare(&old.public()),
            feeds: Vec::new(),
            new_keys: NewKeys::of([place.file_of(&new.public())]),
        })
    }

    /// Fails, with the reason, if the component's key cannot rotate.
    pub fn check_can_rotate(&self, name: &Name, author: &Author) -> Result<()> {
        let request = SetKey { component: name.clone(), key: EdKey::generate()?.public() };
        self.plan(&Request::RotateKey(request), author)?.check()
    }

    pub fn rotate_key(&mut self, name: &Name, author: &Author) -> Result<Rotated> {
        self.check_can_rotate(name, author)?;
        self.keyring.require_ledger(self.state())?;
        let old = self.keyring.signer(self.state(), name)?.public();
        let place = self.keyring.of_component(name, self.state().config().component(name)?.kind);
        let key = place.make_spare()?.public();
        let outcome = self.commit(
            Request::RotateKey(SetKey { component: name.clone(), key: key.clone() }),
            Default::default(),
            author,
            &Silent,
        );
        // The entry may have landed although publishing it failed.
        if self.state().key(name) == Some(&key) {
            place.adopt(std::slice::from_ref(&key))?;
        }
        let new_keys = NewKeys::of([place.file_of(&key)]);
        let outcome = outcome.map_err(|problem| NewKeys::added_to(new_keys.clone(), problem))?;
        let (site, newest) = (Site::new(self.state())?, self.state().keys(name).count() - 1);
        let feeds = site.feeds().filter(|feed| feed.component == *name && feed.key == Some(newest));
        let feeds = feeds.map(|feed| format!("{}{}", site.base_url(), feed.path)).collect();
        Ok(Rotated {
            entry: outcome.entry.unwrap_or_default(),
            public_key: key,
            old_key_file: place.spare(&old),
            feeds,
            new_keys,
        })
    }
}
