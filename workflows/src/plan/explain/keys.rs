//! The words for a key that installed clients may not trust.

use flotilla_compat::{Name, listed};

use crate::ledger::{KeyStanding, State};
use crate::problem::Problem;

/// Names the components that may not sign, if there are any.
pub fn key_problem(state: &State) -> Option<String> {
    let names = listed(state.config().components.keys().filter(|name| !state.key_standing(name).may_sign()));
    (!names.is_empty()).then(|| {
        format!("nothing of {names} can be staged until its key is shown to be the one that installed clients trust; see: flotilla keys list")
    })
}

pub(super) fn unproved(state: &State, name: &Name) -> Problem {
    let import = format!("flotilla keys import {name} FILE");
    match state.key_standing(name) {
        KeyStanding::Wrong => {
            let witness = match state.declared_key(name) {
                Some(_) => "the public_key in its config",
                None => "the one that signed its imported feed",
            };
            let message = format!(
                "the key of {name} is not {witness}, so installed clients would refuse what it signs"
            );
            Problem::refused("wrong_key", message)
                .hint(format!("with the private key that they trust, run: {import}"))
        }
        KeyStanding::Unproved | KeyStanding::Own | KeyStanding::Proved => {
            let message = format!(
                "{name} has imported releases, and nothing shows that its key is the one that signed them; installed clients refuse any other"
            );
            Problem::refused("unproved_key", message).hint(format!(
                "give it the real key with `{import}`; then prove that by repeating the import with --fetch, or set public_key under [components.{name}] to the key in your app, and run: flotilla apply"
            ))
        }
    }
}
