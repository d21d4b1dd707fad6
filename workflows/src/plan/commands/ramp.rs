//! The next step of a ramp.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use crate::channel::{Catalogue, Judgement, Offering, Step};
use crate::ledger::State;
use crate::plan::review::policy::Flag;
use crate::plan::world::World;
use crate::problem::Result;

/// Takes the next step of some ramps, where it is still due.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepRamp {
    pub(crate) channel: ChannelName,
    pub(crate) cleared: Vec<Cleared>,
}

/// A ramp that may go on, on one platform.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cleared {
    pub(crate) release: ReleaseId,
    pub(crate) platform: Platform,
    /// The entry that left the release as it was judged. After a later one, the judgement is void.
    pub(crate) since: u64,
    pub(crate) grounds: Grounds,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grounds {
    /// Its own installs are shown to be well.
    Evidence,
    /// Too few installs can give evidence.
    TooFew,
    /// It needs no evidence of its own.
    Time,
}

/// The ramps on a channel that go on by themselves: a stopped shipment stops its own.
pub(crate) fn running<'a>(
    state: &State,
    channel: &'a Catalogue,
) -> Vec<(&'a ReleaseId, Platform, &'a Offering)> {
    let stops = Vec::from_iter(state.open_shipments(&channel.channel).map(|one| (one, one.stops(channel))));
    let mut ramps = Vec::new();
    for &platform in Platform::ALL {
        for (release, offering) in channel.rolling(platform) {
            let is_stopped = stops
                .iter()
                .any(|(shipment, on)| shipment.steers(&release.id, platform) && on.contains_key(&platform));
            // What a follower inherits takes its steps on the parent.
            let is_own = || state.own_offering(&channel.channel, &release.id, platform).is_some();
            if !offering.share.ramp.is_empty() && !is_stopped && is_own() {
                ramps.push((&release.id, platform, offering));
            }
        }
    }
    ramps
}

pub(crate) fn is_due(offering: &Offering, now: Timestamp) -> bool {
    offering.next_step_at().is_some_and(|at| at <= now)
}

pub(super) fn step(world: World, request: &StepRamp) -> Result<Intent> {
    let mut draft = Draft::new(world, "ramp", &Scope::whole(&request.channel))?;
    let channel = draft.before.clone();
    let ramps = running(world.state, &channel);
    let mut moved = BTreeSet::new();
    let mut grounds = Vec::new();
    for (id, platform, offering) in ramps.iter().copied().filter(|(.., offering)| is_due(offering, world.now))
    {
        let is_meant =
            |one: &&Cleared| one.release == *id && one.platform == platform && one.since == offering.since();
        let Some((cleared, next)) = request.cleared.iter().find(is_meant).zip(offering.share.next()) else {
            continue;
        };
        if let Some(reason) = &offering.share.accept_skew {
            draft.intent.granted.entry(Flag::AcceptSkew).or_insert(Some(reason.clone()));
        }
        moved.insert(format!("{id} to {}", next.percent));
        grounds.push(cleared.grounds);
        draft.push(id, platform, Step::Roll(next));
        if cleared.grounds == Grounds::Evidence && offering.judgement.is_none() {
            draft.push(id, platform, Step::Judge(Judgement::Well));
        }
    }
    draft.enter_field()?;
    let stepped = Vec::from_iter(draft.touched_platforms());
    let is_left_behind = |(id, platform, _): &(&ReleaseId, Platform, _)| {
        !stepped.contains(platform) && draft.moves.iter().any(|one| one.release == **id)
    };
    let place = if ramps.iter().any(is_left_behind) {
        format!(" [{}]", Platform::describe(&stepped))
    } else {
        String::new()
    };
    let why = match (grounds.contains(&Grounds::Evidence), grounds.contains(&Grounds::TooFew)) {
        (true, false) => ", as its installs are well",
        (true, true) => ", by time where too few installs can give evidence",
        (false, true) => ", by time, as too few installs can give evidence",
        (false, false) => "",
    };
    Ok(draft.finish(format!("ramp {} on {}{place}{why}", listed(moved), request.channel)))
}
