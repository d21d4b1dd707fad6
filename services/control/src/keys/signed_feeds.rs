//! Signing ahead the answers of Sparkle's signed feeds.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_feeds::Site;
use flotilla_workflows::{Event, Result, State};

use super::form::KeyForm;
use super::keyring::Keyring;

pub(crate) fn is_stale(state: &State, site: &Site) -> bool {
    site.to_sign().iter().any(|answer| answer.is_needed && !state.feed_signatures().contains_key(&answer.id))
}

/// `None` if the state's signatures will do. A key is demanded only for what clients need now.
pub(crate) fn sign(state: &State, site: &Site, keyring: &Keyring) -> Result<Option<Event>> {
    let wanted = site.to_sign();
    let held = state.feed_signatures();
    let mut added = BTreeMap::new();
    for answer in wanted.iter().filter(|answer| !held.contains_key(&answer.id)) {
        let place = keyring.of_form(&answer.component, KeyForm::Ed25519);
        let key = match answer.is_needed {
            true => Some(place.require(
                std::slice::from_ref(&answer.key),
                &format!("the key that signs the feeds of {}", answer.component),
            )?),
            false => place.find(&answer.key)?,
        };
        if let Some(key) = key {
            added.insert(answer.id, key.sign(answer.body.as_bytes())?);
        }
    }
    // A signature that has gone out of use is dropped only when another is added, so that a resume can follow a halt.
    let wanted = BTreeSet::from_iter(wanted.iter().map(|answer| answer.id));
    let removed = held.keys().filter(|id| !wanted.contains(id)).copied().collect();
    Ok((!added.is_empty()).then_some(Event::FeedsSigned { added, removed }))
}
