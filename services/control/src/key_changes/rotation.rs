//! Rotating the ledger key, and the key of a component.

use std::path::PathBuf;

use flotilla_compat::Name;
use flotilla_feeds::Site;
use flotilla_signing::{EdKey, PublicKey, Signer, Silent};
use flotilla_store::Appended;
use flotilla_workflows::plan::{Request, SetKey};
use flotilla_workflows::{Author, Problem, Result};
use serde::Serialize;

use crate::control::Control;
use crate::keys::key::Key;
use crate::keys::new_keys::NewKeys;
use crate::keys::place::Place;
use crate::setup::config_file;

/// Whether the key that is to go is still at hand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OldKey {
    #[default]
    Held,
    Lost,
}

#[derive(Debug, Clone, Serialize)]
pub struct Rotated {
    pub entry: u64,
    pub public_key: PublicKey,
    /// Where the replaced private key now lies, if it was in the key folder.
    pub old_key_file: Option<PathBuf>,
    /// The variable that has it, if one does. The new key is only in its file.
    pub old_key_variable: Option<String>,
    /// The feeds for clients that trust the new key.
    pub feeds: Vec<String>,
    pub new_keys: Option<NewKeys>,
}

impl Rotated {
    fn of(place: &Place, old: &PublicKey, new: PublicKey, entry: u64) -> Result<Self> {
        Ok(Self {
            entry,
            old_key_file: Some(place.spare(old)).filter(|file| *old != new && file.exists()),
            old_key_variable: place.is_in_variable(old)?.then(|| place.source.variable.clone()),
            feeds: Vec::new(),
            new_keys: NewKeys::of((*old != new).then(|| place.file_of(&new))),
            public_key: new,
        })
    }
}

pub(super) fn not_lost(key: &str) -> Problem {
    Problem::refused("not_lost", format!("no key of {key} is missing from this machine"))
        .hint("leave out --lost")
}

/// The present ledger key. `None` if it is lost.
fn old_ledger_key(control: &Control, old: OldKey) -> Result<Option<Key>> {
    // A halt cannot wait for an HSM that is down, so a key that does not sign counts as lost.
    let held = control.keyring.require_ledger(control.state()).and_then(|key| key.check().map(|()| key));
    match (old, held) {
        (OldKey::Held, held) => held.map(Some),
        (OldKey::Lost, Ok(_)) => Err(not_lost("the ledger")),
        (OldKey::Lost, Err(_)) => Ok(None),
    }
}

/// Fails unless the ledger key is at hand, or lost, as `old` says.
pub fn check_ledger_key(control: &Control, old: OldKey) -> Result<()> {
    old_ledger_key(control, old).map(drop)
}

pub fn rotate_ledger_key(control: &mut Control, old: OldKey, author: &Author) -> Result<Rotated> {
    let old_key = old_ledger_key(control, old)?;
    let signer = old_key.as_ref().map(|key| key as &dyn Signer);
    let before = control.state().ledger_key().clone();
    let place = control.keyring.ledger();
    let new = place.make_spare()?;
    place.set_aside()?;
    // Each lost race is another writer's success. After a failure, the next command sees which key is in use.
    let entry = loop {
        control.ledger.catch_up()?;
        let now = control.now();
        if let Appended::Entry(entry) = control.ledger.rotate(signer, &new, author, now)? {
            break entry;
        }
    };
    place.adopt(&[new.public()])?;
    if old == OldKey::Lost {
        config_file::set(&control.settings.file, &[("ledger_key", new.public().to_string())])?;
    }
    Rotated::of(&place, &before, new.public(), entry)
}

/// The request with a stand-in for the new key, unless only an earlier key is lost.
fn request(control: &Control, name: &Name, old: OldKey) -> Result<SetKey> {
    let state = control.state();
    let mut request = SetKey::new(name.clone(), EdKey::generate()?.public());
    let kind = state.config().component(name)?.kind;
    if old == OldKey::Held || kind.is_extension() {
        return Ok(request);
    }
    let place = control.keyring.of_component(name, kind);
    for key in state.keys(name).filter(|key| !state.is_lost(key)) {
        request.lost.extend(place.has_lost(key)?.then(|| key.clone()));
    }
    if let Some(held) = state.key(name).filter(|key| !request.lost.contains(key)) {
        request.key = held.clone();
    }
    if request.lost.is_empty() { Err(not_lost(name.as_str())) } else { Ok(request) }
}

/// Fails, with the reason, if the component's key cannot rotate.
pub fn check_can_rotate(control: &Control, name: &Name, old: OldKey, author: &Author) -> Result<()> {
    control.plan(&Request::RotateKey(request(control, name, old)?), author)?.check()?;
    control.keyring.require_ledger(control.state())?;
    if old == OldKey::Held { control.keyring.signer(control.state(), name).map(drop) } else { Ok(()) }
}

pub fn rotate_key(control: &mut Control, name: &Name, old: OldKey, author: &Author) -> Result<Rotated> {
    check_can_rotate(control, name, old, author)?;
    let mut request = request(control, name, old)?;
    let before = control.state().key(name).unwrap_or(&request.key).clone();
    let place = control.keyring.of_component(name, control.state().config().component(name)?.kind);
    if request.key != before {
        request.key = place.make_spare()?.public();
        place.set_aside()?;
    }
    let key = request.key.clone();
    let outcome = control.commit(Request::RotateKey(request), Default::default(), author, &Silent);
    // The entry may have landed although publishing it failed.
    place.adopt(control.state().key(name).cloned().as_slice())?;
    let mut rotated = Rotated::of(&place, &before, key, 0)?;
    let outcome = outcome.map_err(|problem| NewKeys::added_to(rotated.new_keys.clone(), problem))?;

    let site = Site::new(control.state())?;
    let newest = control.state().keys(name).count() - 1;
    let feeds = site.feeds().filter(|feed| feed.component == *name && feed.key == Some(newest));
    rotated.feeds = feeds.map(|feed| format!("{}{}", site.base_url(), feed.path)).collect();
    rotated.entry = outcome.entry.unwrap_or_default();
    Ok(rotated)
}
