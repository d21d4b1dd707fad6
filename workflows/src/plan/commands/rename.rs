//! The renames in an edit of the config. They come first, and the rest of the edit is judged under the new names.

use std::collections::BTreeSet;

use flotilla_compat::{Name, listed};

use crate::config::{Config, Renamed};
use crate::ledger::State;
use crate::problem::{Problem, Result};

/// Those that `next` asks for. It fails if they cannot be carried out now.
pub(super) fn pending(state: &State, next: &Config) -> Result<Renamed> {
    next.validate()?;
    let old = state.config();
    let renamed = old.renames_for(next);
    let taken = |name: &str| {
        Problem::refused("name_taken", format!("{name} is, or was, the name of something else"))
            .hint("choose another name")
    };
    let mut seen = BTreeSet::new();
    for new in renamed.channels.values() {
        let has_been = state.channels.contains_key(new) || state.side(new).is_some();
        if old.channels.contains(new) || has_been || !seen.insert(new) {
            return Err(taken(new.as_str()));
        }
    }
    let mut seen = BTreeSet::new();
    for new in renamed.components.values() {
        if state.key(new).is_some() || !seen.insert(new) {
            return Err(taken(new.as_str()));
        }
    }
    let is_anothers =
        |name: &&Name| state.first_named(name).is_some_and(|owner| renamed.component(owner) != **name);
    if let Some(name) = next.components.keys().find(is_anothers) {
        return Err(taken(name.as_str()));
    }

    let tracks = old.components.keys().flat_map(|name| state.tracks(name));
    let is_moving = tracks.into_iter().any(|track| track.rolling().is_some())
        || state.followers().any(|(_, side)| side.has_own_rollout())
        || state.shipments().any(|shipment| shipment.end.is_none());
    if is_moving && !renamed.is_empty() {
        let problem = Problem::refused(
            "under_way",
            "nothing can be renamed during a rollout or a shipment, whose installs and counts go by name",
        );
        return Err(problem.hint("wait for its end, or halt or cancel it; see: flotilla status"));
    }
    Ok(renamed)
}

pub(super) fn summary(renamed: &Renamed) -> String {
    let channels = renamed.channels.iter().map(|(old, new)| format!("{old} to {new}"));
    format!(
        "rename {}",
        listed(channels.chain(renamed.components.iter().map(|(old, new)| format!("{old} to {new}"))))
    )
}

pub(super) fn notes(renamed: &Renamed) -> Vec<String> {
    let mut notes = vec![
        "the old addresses go on answering while [renamed] lists them; fleet counts begin anew".to_owned(),
    ];
    for (old, new) in &renamed.components {
        notes.push(format!(
            "the key files of {old} are copied to the name {new}, but a variable must be renamed by you; flotilla-install keeps the name that it knows"
        ));
    }
    notes
}
