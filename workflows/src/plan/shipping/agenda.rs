//! What is due, and what waits.

use jiff::Timestamp;

use super::checks::{self, Readings};
use super::wait::Waiting;
use super::{ramps, shipments, sides, windows};
use crate::channel::{Catalogue, ShipmentId};
use crate::fleet::Tally;
use crate::plan::commands::decision::Decision;
use crate::plan::commands::request::{Request, Settle};
use crate::plan::world::World;
use crate::problem::Result;

/// What is known of the world outside the ledger.
#[derive(Debug, Clone, Copy)]
pub enum Signals<'a> {
    /// Nothing is, and all is taken to be well. A step that is due by these may only be foreseen.
    Assumed,
    Known {
        tally: &'a Tally,
        readings: &'a Readings,
    },
}

/// A step that has passed the review.
#[derive(Debug, Clone)]
pub(crate) struct Due {
    /// The shipment or the ramp that takes it, if it is one's.
    pub(crate) id: Option<ShipmentId>,
    pub(crate) request: Request,
    pub(crate) decision: Decision,
}

#[derive(Debug, Clone, Default)]
pub struct Agenda {
    /// Each was decided on the same state, so taking one may change the others.
    pub(crate) due: Vec<Due>,
    pub(crate) waits: Vec<Waiting>,
    /// The times at which support windows close, and side channels expire or follow.
    pub(super) closings: Vec<Timestamp>,
}

impl Agenda {
    pub fn of(world: World, signals: Signals) -> Result<Self> {
        let mut agenda = Self::default();
        for channel in &world.state.busy_channels() {
            agenda.add(world, &world.state.catalogue(channel)?, signals)?;
        }
        sides::add(&mut agenda, world)?;
        Ok(agenda)
    }

    /// What stops comes first, and then what others may be waiting for.
    pub(super) fn add(&mut self, world: World, channel: &Catalogue, signals: Signals) -> Result<()> {
        self.due.extend(checks::halts(world, channel, signals)?);
        ramps::add(self, world, channel, signals)?;
        shipments::add(self, world, channel)?;
        windows::add(self, world, channel, signals)
    }

    /// The part of it that is one shipment's.
    #[must_use]
    pub fn of_shipment(mut self, id: ShipmentId) -> Self {
        self.due.retain(|due| due.id == Some(id));
        self.waits.retain(|waiting| waiting.id == id);
        self
    }

    /// The requests that are due, in the order in which to try them.
    pub fn steps(&self) -> impl Iterator<Item = &Request> {
        self.due.iter().map(|due| &due.request)
    }

    /// The next time at which the clock alone can make a step due.
    pub fn next_time(&self, now: Timestamp) -> Option<Timestamp> {
        let ends = self.waits.iter().filter_map(|waiting| waiting.until);
        ends.chain(self.closings.iter().copied()).filter(|at| *at > now).min()
    }

    /// For each open proposal, the request that carries it out if its time has come, or ends it if it is void.
    pub fn settlements(world: World) -> Vec<Request> {
        world.state.open_proposals().map(|open| Request::Settle(Settle { proposal: open.id })).collect()
    }
}

impl Request {
    /// Whether the agenda could decide otherwise about this step, if it knew the signals.
    pub fn rests_on_signals(&self) -> bool {
        matches!(self, Self::StepRamp(_) | Self::EndSupport(_))
    }
}
