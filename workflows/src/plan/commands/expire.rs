//! Giving up the files of releases that no client runs and no rollback is likely to want.

use std::collections::BTreeSet;

use flotilla_compat::{ReleaseId, counted, listed_briefly};
use flotilla_signing::Digest;
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use super::needed;
use crate::channel::{Move, Status, Step};
use crate::ledger::{Event, State};
use crate::problem::{Problem, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expire {
    /// How many live releases below each baseline stay as rollback targets.
    pub keep: usize,
    /// Releases to leave alone whatever their age, such as those that a feed lists for older systems.
    pub spare: BTreeSet<ReleaseId>,
}

/// Announces that these blobs are about to be deleted, or with none, that the deleting is over.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sweep {
    pub blobs: BTreeSet<Digest>,
}

pub(super) fn intent(state: &State, request: &Expire) -> Result<Intent> {
    if request.keep == 0 {
        return Err(Problem::input("bad_input", "at least one rollback target must be kept"));
    }
    let (mut intent, mut summaries) = (Intent::new("gc", String::new()), Vec::new());
    let mut spare = request.spare.clone();
    for (name, component) in &state.config().components {
        let pins = component.pin.iter().chain(state.pins(name).last());
        spare.extend(pins.map(|version| ReleaseId::new(name, version)));
    }
    let needed = needed::releases(state, request.keep, spare)?;
    for name in state.config().components.keys() {
        // One that was taken down is evidence.
        let available = state.releases(name).filter(|release| release.is_available());
        let ids: Vec<&ReleaseId> = available
            .map(|release| &release.id)
            .filter(|id| state.was_promoted(id) && !needed.contains(id))
            .collect();
        for (channel, components) in state.all_own_tracks() {
            let mut moves = Vec::new();
            for (&platform, track) in components.get(name).into_iter().flatten() {
                let standing = ids.iter().filter(|id| {
                    track.offering(&id.version).is_some_and(|o| o.status() != Status::Withdrawn)
                });
                moves.extend(standing.map(|id| Move {
                    release: (*id).clone(),
                    platform,
                    step: Step::Withdraw,
                }));
            }
            intent
                .events
                .extend((!moves.is_empty()).then(|| Event::Moved { channel: channel.clone(), moves }));
        }
        intent.events.extend(ids.iter().map(|id| Event::Expired { release: (*id).clone() }));
        summaries.extend((!ids.is_empty()).then(|| listed_briefly(ids)));
    }
    intent.summary =
        format!("expire {}", if summaries.is_empty() { "nothing".to_owned() } else { summaries.join(", ") });
    Ok(intent)
}

/// The ledger orders this with every other entry, so a blob is either named or deleted, never both.
pub(super) fn sweep(state: &State, request: &Sweep) -> Intent {
    let named = state.blobs();
    let blobs = BTreeSet::from_iter(request.blobs.iter().copied().filter(|blob| !named.contains_key(blob)));
    let summary = match blobs.len() {
        0 => "finish deleting unused blobs".to_owned(),
        count => format!("begin to delete {}", counted(count, "unused blob")),
    };
    let mut intent = Intent::new("gc", summary);
    if blobs != *state.sweeping() {
        intent.events.push(Event::Sweeping { blobs });
    }
    intent
}
