//! Playing the agenda forward on a copy of the state, as if all the evidence were good.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, ReleaseId};
use jiff::Timestamp;

use super::agenda::{Agenda, Signals};
use super::wait::Waiting;
use super::windows::awaited;
use crate::channel::{ShipmentId, Step};
use crate::ledger::State;
use crate::plan::commands::decision::{Decision, Leg, decide};
use crate::plan::commands::request::Request;
use crate::plan::commands::retire::{Retire, Versions};
use crate::plan::commands::scope::Scope;
use crate::plan::world::World;
use crate::problem::{Problem, Result};

/// How many steps and waits, of all shipments together, one forecast plays.
const MAX_TURNS: usize = 2000;

pub(crate) struct Forecast {
    /// The shipment's own steps, and the retirements that it waits for.
    pub(crate) legs: Vec<Leg>,
    /// Where it ends: at the goal, or where nothing more would happen by itself.
    pub(super) state: State,
    pub(super) now: Timestamp,
    /// What it still waits for there. Empty at the goal.
    pub(crate) waits: Vec<Waiting>,
}

/// `id` is a shipment, or the ramp of a promotion.
pub(crate) fn forecast(world: World, channel: &ChannelName, id: ShipmentId) -> Result<Forecast> {
    // What a later channel does has no bearing on this one.
    let channels = Vec::from_iter(world.state.channels_before(channel)?.iter().chain([channel]));
    let mut played =
        Forecast { legs: Vec::new(), state: world.state.clone(), now: world.now, waits: Vec::new() };
    let mut is_dated = true;
    let mut ever_awaited = BTreeSet::new();
    for _ in 0..MAX_TURNS {
        let world = World { state: &played.state, now: played.now, ..world };
        let mut agenda = Agenda::default();
        for channel in &channels {
            agenda.add(world, &world.state.catalogue(channel)?, Signals::Assumed)?;
        }
        played.waits = agenda.waits.iter().filter(|waiting| waiting.id == id).cloned().collect();
        if played.waits.is_empty() && agenda.due.iter().all(|due| due.id != Some(id)) {
            return Ok(played);
        }
        ever_awaited.extend(played.waits.iter().flat_map(|waiting| awaited(&waiting.wait)));

        let (owner, decision) = match (agenda.due.first(), agenda.next_time(played.now)) {
            (Some(due), _) => (due.id, due.decision.clone()),
            (None, Some(next)) => {
                played.now = next;
                continue;
            }
            (None, None) => match by_hand(world, &agenda) {
                Some(retirement) => {
                    is_dated = false;
                    (None, retirement)
                }
                None => return Ok(played),
            },
        };
        played.state = decision.after.clone();
        let is_awaited = decision.channel.as_ref() == Some(channel)
            && decision.moves().any(|one| one.step == Step::Retire && ever_awaited.contains(&one.release));
        if is_awaited || (owner == Some(id) && decision.moves().next().is_some()) {
            played.legs.push(Leg { at: is_dated.then_some(played.now), decision });
        }
    }
    Err(Problem::refused("too_complex", format!("the way of this shipment has more than {MAX_TURNS} steps"))
        .hint("ship fewer releases at once, or use a shorter ramp"))
}

/// A retirement that something waits for, and that a person could make.
fn by_hand(world: World, agenda: &Agenda) -> Option<Decision> {
    agenda.waits.iter().find_map(|waiting| {
        let awaited = awaited(&waiting.wait);
        let ways = awaited.chunk_by(|a, b| a.component == b.component).flat_map(|own| {
            // Where one is a stepping stone, the versions before it must go too.
            let component = &own[0].component;
            let up_to = world.state.releases(component).map(|release| release.id.clone());
            [own.to_vec(), up_to.filter(|id| Some(id) <= own.iter().max()).collect()]
        });
        let retirement = |releases: Vec<ReleaseId>| {
            let versions = releases.into_iter().map(Versions::Exactly).collect();
            decide(world, &Request::Retire(Retire::new(Scope::whole(&waiting.channel), versions))).ok()
        };
        ways.filter_map(retirement)
            .find(|decision| decision.blockers.is_empty() && !decision.events.is_empty())
    })
}
