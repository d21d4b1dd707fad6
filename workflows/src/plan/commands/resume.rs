//! Offering a stopped release again.

use std::collections::BTreeSet;

use flotilla_compat::{Name, ReleaseId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::rollout::{skip_evidence, without_evidence};
use super::scope::Scope;
use super::selector::{Picked, Selector, select};
use super::shipment_control;
use crate::channel::{Offering, Status, Step, Track};
use crate::plan::world::World;
use crate::problem::Result;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    pub scope: Scope,
    /// Empty for what the latest halt stopped. A release that was withdrawn must be named with its version.
    #[serde(default)]
    pub components: Vec<Selector>,
    /// Why skew is acceptable.
    pub accept_skew: Option<String>,
    /// Why it may stay stopped on the channel before this one.
    pub skip_order: Option<String>,
    /// Why it may go on whatever the fleet's counts and the policy's checks say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip_evidence: Option<String>,
}

impl Resume {
    pub fn new(scope: Scope, components: Vec<Selector>) -> Self {
        Self { scope, components, accept_skew: None, skip_order: None, skip_evidence: None }
    }
}

pub(super) fn intent(world: World, request: &Resume) -> Result<Intent> {
    let mut draft = Draft::new(world, "resume", &request.scope)?;
    let mut named = request.components.clone();
    named.retain(|one| one.release().is_none_or(|id| !shipment_control::is_to_come(&draft, &id)));
    let picked = match named.is_empty() && !request.components.is_empty() {
        true => Vec::new(),
        false => select(&draft, &named, |component| latest_halt(&draft, component))?,
    };
    for (id, platform, offering) in picked {
        if offering.status() != Status::Live {
            draft.push(&id, platform, Step::Resume);
        }
        if request.skip_evidence.is_some() {
            skip_evidence(&mut draft, &id, platform, offering);
        }
    }
    draft.enter_field()?;
    shipment_control::go_on(&mut draft, &request.components)?;
    let after = draft.after()?;
    for (name, platform, _) in draft.tracks(None)? {
        let Some(track) = after.track(name, platform) else { continue };
        if let Some(offering) = track.standing_halts().next() {
            draft.note(platform, format!("{name}@{} stays halted; to resume it, name it", offering.version));
        }
    }
    let summary = draft.summary("resume", &Step::Resume) + &shipment_control::summary(&draft);
    Ok(draft.finish(summary + &without_evidence(request.skip_evidence.as_ref())?))
}

/// What the latest stop in scope has left halted. An earlier one had a reason of its own, so a
/// repeated command, or one that follows a rollback, goes no further back.
fn latest_halt<'a>(draft: &Draft<'a>, component: Option<&Name>) -> Result<Picked<'a>> {
    let tracks = draft.tracks(component)?;
    let mut all = Vec::new();
    for (name, platform, track) in &tracks {
        let stopped = track.offerings().iter().filter(|offering| offering.last_stopped().is_some());
        all.extend(
            stopped.map(|offering| (ReleaseId::new(name, &offering.version), *platform, offering, *track)),
        );
    }
    // What `gc` withdraws was stopped by nobody.
    all.retain(|(id, ..)| draft.world.state.find(id).is_some_and(|release| !release.expired));
    let latest = all.iter().filter_map(|(_, _, offering, _)| offering.last_stopped()).max();
    let is_halted = |offering: &Offering| offering.status() == Status::Halted;
    // One release may have been halted a platform at a time.
    let meant =
        all.iter().filter(|(_, _, offering, _)| is_halted(offering) && offering.last_stopped() == latest);
    let meant = BTreeSet::from_iter(meant.map(|(id, ..)| id.clone()));
    all.retain(|(id, _, offering, track)| {
        meant.contains(id) && is_halted(offering) && !track.has_replaced(offering)
    });
    // The halt of a mere fallback changed no channel's newest release, so it is unlikely to be the one meant.
    let is_fallback = |offering: &Offering, track: &Track| {
        track.baseline().is_some_and(|baseline| baseline.version > offering.version)
    };
    if all.iter().all(|(.., offering, track)| is_fallback(offering, track)) {
        return Ok(Vec::new());
    }
    Ok(all.into_iter().map(|(id, platform, offering, _)| (id, platform, offering)).collect())
}
