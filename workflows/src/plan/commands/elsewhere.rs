//! The other channels that offer what a halt or a rollback stops.

use std::collections::BTreeSet;

use flotilla_compat::{Platform, ReleaseId, listed};

use super::cascade::{self, Kin, carriers, status};
use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::selector::Selector;
use super::shipment_control;
use super::side_stops::followers_holding;
use crate::channel::{Status, Step};
use crate::plan::world::World;
use crate::problem::Result;

/// For each other channel that offers some of `stopped`, or their code, a draft that halts those.
fn drafts<'a>(world: World<'a>, scope: &Scope, stopped: &BTreeSet<ReleaseId>) -> Result<Vec<Draft<'a>>> {
    let mut drafts = Vec::new();
    let state = world.state;
    let mut others = state.main_channels();
    others.extend(followers_holding(state, stopped).into_iter().cloned());
    for channel in others.iter().filter(|other| **other != scope.channel) {
        let mut draft = Draft::new(world, "halt", &scope.on(channel))?;
        let carriers = carriers(&draft.before);
        let shipping = stopped.iter().flat_map(|id| carriers.get(id).into_iter().flatten());
        // What is stopped on a channel is stopped on its side channels anyway.
        let is_below = state.ancestors(channel).contains(&&scope.channel);
        let is_offered_above = |id: &ReleaseId| {
            let mut tracks = state.platform_tracks(&scope.channel, &id.component);
            tracks.any(|track| track.offering(&id.version).is_some())
        };
        let shipping = shipping.filter(|_| !is_below);
        for id in stopped.iter().filter(|id| !(is_below && is_offered_above(id))).chain(shipping) {
            for &platform in Platform::ALL.iter().filter(|platform| scope.includes(**platform)) {
                if status(&draft.before, id, platform) == Some(Status::Live) {
                    draft.push(id, platform, Step::Halt);
                }
            }
        }
        let to_come = stopped.iter().filter(|id| shipment_control::is_to_come(&draft, id));
        let to_come = Vec::from_iter(to_come.map(Selector::of));
        if !to_come.is_empty() {
            shipment_control::stop(&mut draft, &to_come);
        }
        drafts.extend((!draft.moves.is_empty() || !draft.created.is_empty()).then_some(draft));
    }
    Ok(drafts)
}

pub(super) fn note(
    world: World,
    scope: &Scope,
    stopped: &BTreeSet<ReleaseId>,
    intent: &mut Intent,
) -> Result<()> {
    for draft in drafts(world, scope, stopped)?.into_iter().filter(|draft| !draft.moves.is_empty()) {
        let offered = BTreeSet::from_iter(draft.moves.iter().map(|one| one.release.to_string()));
        let platforms =
            String::from_iter(scope.platforms.iter().map(|target| format!(" --platform {target}")));
        let channel = &draft.scope.channel;
        intent.still_offered_on.push(channel.clone());
        intent.notes.push(format!(
            "{channel} still offers {}; halt --everywhere stops it on every channel, or run: flotilla halt {channel} {}{platforms}",
            listed(&offered),
            Vec::from_iter(offered.iter().map(String::as_str)).join(" ")
        ));
    }
    Ok(())
}

pub(super) fn halt(
    world: World,
    scope: &Scope,
    stopped: &BTreeSet<ReleaseId>,
    intent: &mut Intent,
) -> Result<()> {
    for mut draft in drafts(world, scope, stopped)? {
        cascade::settle(&mut draft, &Step::Halt, Kin::GoToo)?;
        let summary = draft.summary("halt", &Step::Halt) + &shipment_control::summary(&draft);
        intent.summary =
            if intent.events.is_empty() { summary.clone() } else { format!("{}; {summary}", intent.summary) };
        intent.absorb(draft.finish(summary));
    }
    Ok(())
}
