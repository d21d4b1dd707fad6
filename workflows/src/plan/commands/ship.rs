//! Storing a shipment. Whether it has a way to its goal is for `shipping` to find out.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::gate::gated_releases;
use super::intent::Intent;
use super::scope::Scope;
use super::source::{Taking, taken_from};
use crate::channel::{Cargo, Progress, Share, Shipment, Status, Step};
use crate::config::Ramp;
use crate::ledger::{Event, State};
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::release::{File, Release};
use crate::team::{Label, checked_reason};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ship {
    pub scope: Scope,
    /// Two versions of one component go one after the other. With a candidate, empty for all of its releases.
    #[serde(default)]
    pub releases: Vec<ReleaseId>,
    /// For each component that is not named, also ship what this channel offers, or is shipping.
    pub from: Option<ChannelName>,
    /// Move exactly the files that passed this candidate's gate.
    pub candidate: Option<Label>,
    /// By default, that of the channel's policy.
    pub ramp: Option<Ramp>,
    /// Go ahead on the platforms that have a file.
    #[serde(default)]
    pub partial: bool,
    #[serde(default)]
    pub allow_jump: bool,
    /// Why the channel before this one may be passed over.
    pub skip_order: Option<String>,
    /// Why skew is acceptable. Nothing is then held, and nothing waits for a retirement.
    pub accept_skew: Option<String>,
    /// Why an extension may ask for permissions that make Chromium disable it.
    pub accept_permissions: Option<String>,
    /// Releases that were not asked for, and without which there is no safe way.
    #[serde(skip)]
    pub(crate) bridges: Vec<ReleaseId>,
}

impl Ship {
    pub fn new(scope: Scope, releases: Vec<ReleaseId>) -> Self {
        Self {
            scope,
            releases,
            from: None,
            candidate: None,
            ramp: None,
            partial: false,
            allow_jump: false,
            skip_order: None,
            accept_skew: None,
            accept_permissions: None,
            bridges: Vec::new(),
        }
    }
}

pub(super) fn intent(world: World, request: &Ship) -> Result<Intent> {
    let mut draft = Draft::new(world, "ship", &request.scope)?;
    let channel = &request.scope.channel;
    let ramp = request.ramp.clone().or(world.state.policy(channel).ramp);
    if ramp.as_ref().is_some_and(|ramp| !ramp.reaches_everyone()) {
        let problem = Problem::input("bad_input", "a shipment goes to 100%, so its ramp must end there");
        return Err(problem.hint("add 100 to it; or to stop short, use: flotilla promote").in_field("ramp"));
    }
    let reason = |given: &Option<String>| given.as_deref().map(checked_reason).transpose();
    let mut cargo = Cargo {
        channel: channel.clone(),
        platforms: Platform::ALL
            .iter()
            .copied()
            .filter(|platform| request.scope.includes(*platform))
            .collect(),
        releases: BTreeMap::new(),
        gated: BTreeSet::new(),
        ramp,
        partial: request.partial,
        allow_jump: request.allow_jump,
        skip_order: reason(&request.skip_order)?,
        accept_skew: reason(&request.accept_skew)?,
        accept_permissions: reason(&request.accept_permissions)?,
    };
    for id in wanted(&mut draft, request)? {
        let (release, is_gated) = chosen_files(world.state, request, &id)?;
        let platforms = draft.platforms(&id.component)?;
        if platforms.iter().all(|platform| release.payload(*platform).is_none()) {
            let message = format!("{id} has no file for {}", Platform::describe(&platforms));
            draft.intent.refuse(Problem::refused("missing_platform", message).hint("stage one first"));
        }
        cargo.gated.extend(is_gated.then(|| id.clone()));
        cargo.releases.insert(id, release.files.iter().map(File::reference).collect());
    }
    for bridge in &request.bridges {
        draft.note_once(&format!("it also ships {bridge}, since there is no safe way without that"));
    }
    let what = if cargo.releases.is_empty() { "nothing".to_owned() } else { listed(cargo.releases.keys()) };
    open(&mut draft, cargo)?;
    Ok(draft.finish(format!("ship {what} to {channel}")))
}

/// Adds the shipment, unless the channel is at its goal, or on the same way there.
fn open(draft: &mut Draft, cargo: Cargo) -> Result<()> {
    let state = draft.world.state;
    let channel = &draft.before;
    let is_everywhere = |id: &ReleaseId| {
        let platforms = draft.platforms(&id.component).unwrap_or_default();
        let mut meant =
            platforms.into_iter().filter(|on| state.find(id).is_some_and(|one| one.payload(*on).is_some()));
        meant.all(|on| {
            channel.open_to_all(&id.component, on).next().is_some_and(|top| top.version == id.version)
        })
    };
    if cargo.releases.keys().all(is_everywhere) {
        return Ok(());
    }
    let under_way = state.open_shipments(&cargo.channel).find(|open| {
        let mut progress = open.releases().flat_map(|id| open.progress(channel, id));
        open.cargo == cargo
            && open.taken_over.is_empty()
            && open.stops(channel).is_empty()
            && progress.all(|(_, progress)| progress != Progress::SetByHand)
    });
    if let Some(open) = under_way {
        draft.intent.under_way = Some(open.id);
        draft.note_once(&format!("{} is shipping this already", open.id));
        return Ok(());
    }
    draft.created.push(Event::ShipmentOpened { cargo: cargo.into() });
    let after = state.with(&draft.created, draft.world.now)?;
    for earlier in state.open_shipments(&draft.scope.channel.clone()) {
        let lost = listed(
            earlier.releases().filter(|id| after.shipment(earlier.id).is_some_and(|now| !now.has(id))),
        );
        if !lost.is_empty() {
            draft.note_once(&format!("it takes over from {}, which was shipping {lost}", earlier.id));
        }
        end_stopped_ramps(draft, earlier, &after);
    }
    Ok(())
}

/// A stop stays a stop: where the new shipment leaves a stopped one's release behind, its ramp ends there.
fn end_stopped_ramps(draft: &mut Draft, earlier: &Shipment, after: &State) {
    let channel = draft.before.clone();
    let is_left = |id: &&ReleaseId| after.shipments_of(&channel.channel, id).next().is_none();
    for id in earlier.releases().filter(is_left) {
        for platform in earlier.stops(&channel).into_keys() {
            let ramping = channel.offering(id, platform).filter(|one| !one.share.ramp.is_empty());
            if let Some(offering) = ramping.filter(|one| one.status() == Status::Live) {
                let percent = offering.share.percent;
                draft.push(id, platform, Step::Roll(Share::fixed(percent)));
                draft.note(platform, format!("the ramp of {id} was stopped, and ends at {percent}"));
            }
        }
    }
}

fn wanted(draft: &mut Draft, request: &Ship) -> Result<BTreeSet<ReleaseId>> {
    let state = draft.world.state;
    let mut wanted = BTreeSet::from_iter(request.releases.iter().cloned());
    if let Some(candidate) = &request.candidate {
        wanted.extend(
            gated_releases(state, candidate, &request.releases)?.into_iter().map(|release| release.id),
        );
    }
    match &request.from {
        Some(source) => {
            let mut taken = taken_from(draft, source, Taking::WhatIsComing)?;
            taken.retain(|id| wanted.iter().all(|named| named.component != id.component));
            wanted.extend(taken);
        }
        None if wanted.is_empty() => {
            return Err(Problem::input(
                "bad_input",
                "name at least one release to ship, or a channel to take them from",
            ));
        }
        None => {}
    }
    wanted.extend(request.bridges.iter().cloned());
    Ok(wanted)
}

/// The release with the files to ship, and whether those passed a gate. Where the channel demands
/// a candidate and none is named, the last that passed with the release is taken.
fn chosen_files(state: &State, request: &Ship, id: &ReleaseId) -> Result<(Release, bool)> {
    let is_demanded = state.policy(&request.scope.channel).needs_candidate(&id.component);
    let passed = state.candidates().filter(|candidate| candidate.gated(id).is_some());
    let is_named = |label: &Label| request.candidate.as_ref() == Some(label);
    let best = passed.max_by_key(|candidate| (is_named(&candidate.id), candidate.opened_at));
    let gated = match best.filter(|candidate| is_demanded || is_named(&candidate.id)) {
        Some(candidate) => gated_releases(state, &candidate.id, std::slice::from_ref(id))?.pop(),
        None => None,
    };
    match gated {
        Some(release) => Ok((release, true)),
        None => Ok((Release::clone(state.release(id)?), false)),
    }
}
