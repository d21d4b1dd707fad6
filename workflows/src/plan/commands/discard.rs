//! Removing a release that no client was ever offered, so that its version can be staged again.

use flotilla_compat::ReleaseId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::intent::Intent;
use crate::ledger::{Event, State};
use crate::problem::{Problem, Result};
use crate::release::Release;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Discard {
    pub release: ReleaseId,
}

pub(super) fn intent(state: &State, request: &Discard) -> Result<Intent> {
    let release = state.find(&request.release).map_or_else(|| state.release(&request.release), Ok)?;
    let id = &release.id;
    let mut intent = Intent::new("discard", format!("discard {id}"));
    if let Some(problem) = why_public(state, release).or_else(|| why_in_use(state, id)) {
        intent.refuse(problem);
        return Ok(intent);
    }
    intent.events.push(Event::Discarded { release: id.clone() });
    for candidate in state.candidates().filter(|candidate| candidate.gated(id).is_some()) {
        intent.notes.push(format!("the candidate {} has it, and must pass its gate again", candidate.id));
    }
    intent.notes.push(format!(
        "{id} can then be staged anew; whatever the store has of it stays until gc deletes that"
    ));
    Ok(intent)
}

fn why_public(state: &State, release: &Release) -> Option<Problem> {
    let id = &release.id;
    let refusal =
        |why: &str| Problem::refused("immutable", format!("{id} {why}, so its version stays taken"));
    let was_inside = state.tracks(&id.component).any(|track| {
        track.field().contains(&id.version) || track.retired().any(|version| *version == id.version)
    });
    if release.taken_down.is_some() {
        Some(refusal("was taken down").hint("stage the change under a new version"))
    } else if state.was_shown(id) || was_inside {
        Some(
            refusal("has been offered to clients")
                .hint("halt it or roll it back, and stage the change under a new version"),
        )
    } else {
        None
    }
}

pub(super) fn why_in_use(state: &State, id: &ReleaseId) -> Option<Problem> {
    let refusal = |message: String, command: [&str; 2]| {
        Problem::refused("in_use", message).advise("first run", vec![command.map(str::to_owned).to_vec()])
    };
    let holds_it = |other: &Release| {
        other.contract.bundles.get(&id.component) == Some(&id.version)
            || (other.id.component == id.component && other.restores.as_ref() == Some(&id.version))
    };
    if let Some(holder) = state.all_releases().find(|other| holds_it(other)) {
        let problem =
            refusal(format!("{} holds the code of {id}", holder.id), ["discard", &holder.id.to_string()]);
        return Some(if state.was_shown(&holder.id) {
            Problem::refused("immutable", problem.message)
        } else {
            problem
        });
    }
    let mut open = state.shipments().filter(|shipment| shipment.end.is_none());
    if let Some(shipment) = open.find(|shipment| shipment.cargo.releases.contains_key(id)) {
        return Some(refusal(
            format!("the shipment {} has {id}", shipment.id),
            ["cancel", &shipment.id.to_string()],
        ));
    }
    let proposal = state.open_proposals().find(|proposal| {
        mentions(&proposal.request, id)
            || proposal.summary.split([' ', ',', ';']).any(|word| word.parse().as_ref() == Ok(id))
    })?;
    Some(refusal(format!("the proposal {} is about {id}", proposal.id), ["cancel", &proposal.id.to_string()]))
}

fn mentions(request: &Value, id: &ReleaseId) -> bool {
    match request {
        Value::String(text) => text.parse().as_ref() == Ok(id),
        Value::Array(items) => items.iter().any(|item| mentions(item, id)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, id)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
