//! Replacing a key that clients already trust.

use super::intent::Intent;
use super::set_key::SetKey;
use crate::ledger::{Event, State, TufRoot};
use crate::plan::review::issue::Issue;
use crate::problem::{Problem, Result};

/// The caller has checked the root's signatures against the one before it.
pub(super) fn set_root(state: &State, root: &TufRoot) -> Intent {
    let mut intent = Intent::new("keys", format!("sign TUF root {}", root.version));
    if state.tuf().roots().len() as u64 + 1 == root.version {
        intent.events.push(Event::RootSigned { root: root.clone() });
    } else if !state.tuf().roots().contains(root) {
        let problem = Problem::refused("plan_changed", format!("another root {} came first", root.version));
        intent.refuse(problem.hint("start again from the newest root"));
    }
    intent
}

pub(super) fn component(state: &State, SetKey { component: name, key, lost, .. }: &SetKey) -> Result<Intent> {
    let mut intent = Intent::new("keys", format!("rotate the key of {name}"));
    if state.config().component(name)?.kind.is_extension() {
        let message = format!(
            "the key of {name} cannot rotate: an extension's id is the hash of its key, so Chromium takes a package signed by another key for another extension"
        );
        let hint = "add a second component with a new key, install it by policy, and move users' data across from the old one";
        intent.refuse(Problem::refused("cannot_rotate", message).hint(hint));
    } else if !state.key_standing(name).may_sign() {
        intent.findings.add(None, Issue::UnprovedKey { component: name.clone() });
    } else if state.releases(name).next().is_none() {
        let problem = Problem::refused(
            "cannot_rotate",
            format!("{name} has no release, so no client trusts its key yet"),
        );
        intent.refuse(problem.hint(format!("run: flotilla keys generate {name} --replace")));
    } else if !state.keys(name).any(|known| known == key) {
        intent.events.push(Event::KeyRotated { component: name.clone(), key: key.clone() });
    }
    if !lost.is_empty() {
        intent.summary = format!("go on without a lost key of {name}");
        intent.events.push(Event::KeysLost { keys: lost.clone() });
    }
    Ok(intent)
}
