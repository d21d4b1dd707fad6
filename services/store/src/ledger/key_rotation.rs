//! How one ledger key hands over to the next.
//!
//! The new key signs the entry, and so vouches for all of history. The old key signs its consent
//! inside it. A reader may therefore be pinned to any key that the ledger has had.
//!
//! A lost key gives no consent, and then anyone who can write to the store could have made the entry.
//! So a reader follows it only if it is pinned to the new key, or to a later one.

use flotilla_signing::{Digest, PublicKey, Signature, Signer};
use flotilla_workflows::{Entry, Event, Problem, Result, State};

use super::seal::{Seal, damaged};
use crate::backend::Store;

pub(crate) const KIND: &str = "ledger entry";

fn consent_to(key: &PublicKey, after: Digest) -> String {
    format!("flotilla ledger key 1\n{key}\n{after}")
}

pub(crate) fn handover(old: &dyn Signer, key: PublicKey, after: Digest) -> Result<Event> {
    Ok(Event::LedgerKeyRotated { consent: old.sign(consent_to(&key, after).as_bytes())?, key })
}

/// Each new key that an entry names, with the old key's consent if it gave any.
fn heirs(entry: &Entry) -> Vec<(&PublicKey, Option<&Signature>)> {
    entry
        .events
        .iter()
        .filter_map(|event| match event {
            Event::LedgerKeyRotated { key, consent } => Some((key, Some(consent))),
            Event::LedgerKeyReplaced { key } => Some((key, None)),
            _ => None,
        })
        .collect()
}

/// The key that an entry gives the ledger to without consent.
pub(crate) fn usurper(entry: &Entry) -> Option<&PublicKey> {
    heirs(entry).into_iter().find_map(|(key, consent)| consent.is_none().then_some(key))
}

pub(crate) fn taken_over(store: &Store, entry: u64, key: &PublicKey) -> Problem {
    let message = format!(
        "entry {entry} gave the ledger in {store} to a new key without the old key's consent, and it is now signed by {key}"
    );
    Problem::environment("wrong_ledger", message).hint(
        "only if whoever lost the old key confirms that one, pin it with ledger_key in the config or with --ledger-key, and start again",
    )
}

/// Opens an entry that follows one signed by `before`, and returns the key that signed it.
pub(crate) fn open(seal: &Seal, before: &PublicKey) -> Result<(Entry, PublicKey)> {
    let refusal = match seal.open::<Entry>(KIND, before) {
        Ok(entry) if heirs(&entry).is_empty() => return Ok((entry, before.clone())),
        Ok(_) => damaged("it names a new ledger key that did not sign it"),
        Err(refusal) => refusal,
    };
    let claimed: Option<Entry> = seal.peek().ok();
    match claimed.as_ref().map(|entry| (heirs(entry), entry.prev)) {
        Some((heirs, Some(prev)))
            if heirs.len() == 1
                && heirs[0].1.is_none_or(|consent| {
                    before.verify(consent_to(heirs[0].0, prev).as_bytes(), consent).is_ok()
                }) =>
        {
            Ok((seal.open(KIND, heirs[0].0)?, heirs[0].0.clone()))
        }
        _ => Err(refusal),
    }
}

pub(crate) fn check_trusted(state: &State, trusted: Option<&PublicKey>, store: &Store) -> Result<()> {
    let Some(trusted) = trusted.filter(|trusted| *trusted != state.ledger_key()) else { return Ok(()) };
    if let Some((until, _)) = state.earlier_ledger_keys().iter().find(|(_, key)| key == trusted) {
        let lost_at = state.ledger_key_lost_at().filter(|lost_at| lost_at >= until);
        return lost_at.map_or(Ok(()), |entry| Err(taken_over(store, entry, state.ledger_key())));
    }
    let message = format!("the ledger in {store} is signed with another key, {}", state.ledger_key());
    Err(Problem::environment("wrong_ledger", message).hint("check the store's address and the ledger key"))
}
