//! The root with which TUF begins for a product.

use flotilla_workflows::{Event, Result, State};
use jiff::Timestamp;

use super::metadata::RootDraft;
use crate::keys::keyring::Keyring;
use crate::keys::tuf_role::TufRole;

/// `None` unless TUF is on and has no root yet. It makes the keys that are missing.
pub(crate) fn first_root(state: &State, keyring: &Keyring, now: Timestamp) -> Result<Option<Event>> {
    let lifetimes = &state.config().tuf;
    if !lifetimes.enabled || !state.tuf().roots().is_empty() {
        return Ok(None);
    }
    let keys: Vec<_> =
        TufRole::ALL.into_iter().map(|role| keyring.tuf(role).held_or_made()).collect::<Result<_>>()?;
    let holders = |role| (vec![keys[role as usize].public()], 1);
    let mut root = RootDraft::new(1, lifetimes.root_expires.after(now), holders)?;
    root.add_signature(&keys[TufRole::Root as usize])?;
    Ok(Some(Event::RootSigned { root: root.recorded() }))
}
