//! Giving up the files of releases that no client runs and no rollback is likely to want.

use std::collections::BTreeSet;

use flotilla_compat::{Name, ReleaseId, Version, listed_briefly};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::{Event, Move, Problem, Release, Result, State, Status, Step};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expire {
    /// How many live releases below each baseline stay as rollback targets.
    pub keep: usize,
    /// Releases to leave alone whatever their age, such as those that a feed lists for older systems.
    pub spare: BTreeSet<ReleaseId>,
}

/// The lowest version of a component that any channel still has a use for. Everything from there
/// up stays: in the field or not, it may be a stepping stone, or be promoted further.
fn lowest_needed<'a>(state: &'a State, component: &Name, keep: usize) -> Option<&'a Version> {
    let per_track = state.tracks(component).flat_map(|track| {
        let live = track.live().filter(|offering| !offering.is_partial());
        let targets = live.take(keep.saturating_add(1)).chain(track.halted());
        targets.map(|offering| &offering.version).chain(track.field().first())
    });
    per_track.min()
}

pub(super) fn plan(state: &State, request: &Expire) -> Result<Plan> {
    if request.keep == 0 {
        return Err(Problem::input("bad_input", "at least one rollback target must be kept"));
    }
    let (mut plan, mut summaries) = (Plan::new("gc", String::new()), Vec::new());
    for name in state.config().components.keys() {
        let lowest = lowest_needed(state, name, request.keep);
        let old = state.releases(name).take_while(|release| Some(&release.id.version) < lowest);
        let is_free = |id: &ReleaseId| state.was_promoted(id) && !request.spare.contains(id);
        let ids: Vec<&ReleaseId> = old
            .filter(|release| !release.expired)
            .map(|release| &release.id)
            .filter(|id| is_free(id))
            .collect();
        for (channel, components) in &state.channels {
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
            plan.events.extend((!moves.is_empty()).then(|| Event::Moved { channel: channel.clone(), moves }));
        }
        plan.events.extend(ids.iter().map(|id| Event::Expired { release: (*id).clone() }));
        summaries.extend((!ids.is_empty()).then(|| listed_briefly(ids)));
    }
    plan.summary =
        format!("expire {}", if summaries.is_empty() { "nothing".to_owned() } else { summaries.join(", ") });
    Ok(plan)
}

/// Why an expired release can be neither offered nor staged again.
pub(super) fn refusal(release: &Release) -> Option<Problem> {
    let problem = || Problem::refused("expired", format!("the files of {} were removed by gc", release.id));
    release.expired.then(|| problem().hint("use a later release, or stage the code under a new version"))
}
