//! How one ledger key hands over to the next.
//!
//! The new key signs the entry, and so vouches for all of history. The old key signs its consent
//! inside it. A reader may therefore be pinned to any key that the ledger has had.

use flotilla_signing::{Digest, EdKey, PublicKey};
use flotilla_workflows::{Entry, Event, Problem, Result, State};

use super::seal::{Seal, damaged};

pub(crate) const KIND: &str = "ledger entry";

fn consent_to(key: &PublicKey, after: Digest) -> String {
    format!("flotilla ledger key 1\n{key}\n{after}")
}

pub(crate) fn handover(old: &EdKey, key: PublicKey, after: Digest) -> Event {
    Event::LedgerKeyRotated { consent: old.sign(consent_to(&key, after).as_bytes()), key }
}

fn heirs(entry: &Entry) -> Vec<(&PublicKey, &flotilla_signing::Signature)> {
    entry
        .events
        .iter()
        .filter_map(|event| match event {
            Event::LedgerKeyRotated { key, consent } => Some((key, consent)),
            _ => None,
        })
        .collect()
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
                && before.verify(consent_to(heirs[0].0, prev).as_bytes(), heirs[0].1).is_ok() =>
        {
            Ok((seal.open(KIND, heirs[0].0)?, heirs[0].0.clone()))
        }
        _ => Err(refusal),
    }
}

pub(crate) fn check_trusted(
    state: &State,
    trusted: Option<&PublicKey>,
    store: &crate::backend::Store,
) -> Result<()> {
    let mut keys = state.earlier_ledger_keys().iter().map(|(_, key)| key).chain([state.ledger_key()]);
    if trusted.is_none_or(|trusted| keys.any(|key| key == trusted)) {
        return Ok(());
    }
    let message = format!("the ledger in {store} is signed with another key, {}", state.ledger_key());
    Err(Problem::environment("wrong_ledger", message).hint("check the store's address and the ledger key"))
}
