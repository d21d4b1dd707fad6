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

pub fn rotate_ledger_key(control: &mut Control, author: &Author) -> Result<Rotated> {
    let old = control.keyring.require_ledger(control.state())?;
    let place = control.keyring.ledger();
    let new = place.make_spare()?;
    // Each lost race is another writer's success.
    let entry = loop {
        control.ledger.catch_up()?;
        let now = control.now();
        if let Appended::Entry(entry) = control.ledger.rotate(&old, &new, author, now)? {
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
pub fn check_can_rotate(control: &Control, name: &Name, author: &Author) -> Result<()> {
    let request = SetKey::new(name.clone(), EdKey::generate()?.public());
    control.plan(&Request::RotateKey(request), author)?.check()
}

pub fn rotate_key(control: &mut Control, name: &Name, author: &Author) -> Result<Rotated> {
    check_can_rotate(control, name, author)?;
    control.keyring.require_ledger(control.state())?;
    let old = control.keyring.signer(control.state(), name)?.public();
    let place = control.keyring.of_component(name, control.state().config().component(name)?.kind);
    let key = place.make_spare()?.public();
    let outcome = control.commit(
        Request::RotateKey(SetKey::new(name.clone(), key.clone())),
        Default::default(),
        author,
        &Silent,
    );
    // The entry may have landed although publishing it failed.
    if control.state().key(name) == Some(&key) {
        place.adopt(std::slice::from_ref(&key))?;
    }
    let new_keys = NewKeys::of([place.file_of(&key)]);
    let outcome = outcome.map_err(|problem| NewKeys::added_to(new_keys.clone(), problem))?;
    let site = Site::new(control.state())?;
    let newest = control.state().keys(name).count() - 1;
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
