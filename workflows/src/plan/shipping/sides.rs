//! The side channels on the agenda: those that expire, and those that follow late.

use flotilla_compat::{ChannelName, ReleaseId};

use super::agenda::{Agenda, Due};
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::follow::{Follow, coming};
use crate::plan::commands::request::Request;
use crate::plan::world::World;
use crate::problem::Result;

pub(super) fn add(agenda: &mut Agenda, world: World) -> Result<()> {
    let mut has_expiry = false;
    for (name, side) in world.state.sides().filter(|(_, side)| side.is_open()) {
        agenda.closings.extend(side.expires);
        // The agenda is made again after each step, so one is enough.
        if !has_expiry && side.expires.is_some_and(|at| at <= world.now) {
            let request = Request::ExpireChannel { channel: name.clone() };
            let decision = decide(world, &request)?;
            has_expiry = decision.blockers.is_empty();
            agenda.due.extend(has_expiry.then_some(Due { id: None, decision, request }));
        }
        agenda.closings.extend(coming(world.state, name)?.values().map(|coming| coming.at));
        let step = next_step(world, name)?.filter(|(_, decision)| decision.blockers.is_empty());
        agenda.due.extend(step.map(|(request, decision)| Due { id: None, request, decision }));
    }
    Ok(())
}

/// All that is due on a delayed channel, or else the first release that can go alone. If none can, the refusal of all.
pub(crate) fn next_step(world: World, channel: &ChannelName) -> Result<Option<(Request, Decision)>> {
    let coming = coming(world.state, channel)?.into_iter();
    let mut due = Vec::from_iter(coming.filter(|(_, coming)| coming.at <= world.now).map(|((id, _), _)| id));
    due.dedup();
    if due.is_empty() {
        return Ok(None);
    }
    let step = |releases: &[ReleaseId]| {
        let request = Request::Follow(Follow { channel: channel.clone(), releases: releases.to_vec() });
        decide(world, &request).map(|decision| (request, decision))
    };
    let all = step(&due)?;
    if !all.1.blockers.is_empty() {
        for lowest in due.chunk_by(|a, b| a.component == b.component).map(|own| &own[..1]) {
            let alone = step(lowest)?;
            if alone.1.blockers.is_empty() {
                return Ok(Some(alone));
            }
        }
    }
    Ok(Some(all))
}
