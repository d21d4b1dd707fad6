//! Signing ahead the answers of Sparkle's signed feeds.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_feeds::Site;
use flotilla_workflows::{Event, Kind, Result, State};

use super::keyring::Keyring;

pub(crate) fn is_stale(state: &State, site: &Site) -> bool {
    site.to_sign().iter().any(|one| one.is_needed && !state.feed_signatures().contains_key(&one.id))
}

/// `None` if the state's signatures will do. A key is demanded only for what clients need now.
pub(crate) fn sign(state: &State, site: &Site, keyring: &Keyring) -> Result<Option<Event>> {
    let (wanted, held, mut added) = (site.to_sign(), state.feed_signatures(), BTreeMap::new());
    for one in wanted.iter().filter(|one| !held.contains_key(&one.id)) {
        let place = keyring.of_component(&one.component, Kind::App);
        let key = match one.is_needed {
            true => Some(place.require(
                std::slice::from_ref(&one.key),
                &format!("the key that signs the feeds of {}", one.component),
            )?),
            false => place.find(&one.key)?,
        };
        added.extend(key.map(|key| (one.id, key.sign(one.body.as_bytes()))));
    }
    // A signature that has gone out of use is dropped only when another is added, so that a resume can follow a halt.
    let wanted = BTreeSet::from_iter(wanted.iter().map(|one| one.id));
    let removed = held.keys().filter(|id| !wanted.contains(id)).copied().collect();
    Ok((!added.is_empty()).then_some(Event::FeedsSigned { added, removed }))
}
