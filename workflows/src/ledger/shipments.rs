//! The shipments in the state: the open ones, and the last few that have ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use flotilla_compat::{ChannelName, ReleaseId};
use serde::{Deserialize, Serialize};

use super::event::Event;
use super::state::State;
use crate::channel::{Shipment, ShipmentId};

/// How many ended shipments stay. The ledger has the rest.
const KEPT_ENDED: usize = 50;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shipments(Arc<BTreeMap<ShipmentId, Arc<Shipment>>>);

impl Shipments {
    /// Returns `None` if the event names a shipment that is not there, or is not about one.
    pub(super) fn apply(&mut self, event: &Event, seq: u64) -> Option<()> {
        match event {
            Event::ShipmentOpened { cargo } => {
                let new = Shipment {
                    id: ShipmentId(seq),
                    cargo: (**cargo).clone(),
                    taken_over: BTreeMap::new(),
                    stopped: BTreeMap::new(),
                    end: None,
                };
                let all = Arc::make_mut(&mut self.0);
                for open in all.values_mut().filter(|one| one.end.is_none()) {
                    Arc::make_mut(open).yield_to(&new);
                }
                let ended = all.values().rev().filter(|one| one.end.is_some());
                for old in Vec::from_iter(ended.skip(KEPT_ENDED).map(|one| one.id)) {
                    all.remove(&old);
                }
                all.insert(new.id, Arc::new(new));
            }
            Event::ShipmentStopped { shipment, platforms } => {
                self.edit(*shipment)?.stopped.extend(platforms.iter().map(|platform| (*platform, seq)));
            }
            Event::ShipmentContinued { shipment, platforms } => {
                self.edit(*shipment)?.stopped.retain(|platform, _| !platforms.contains(platform));
            }
            Event::ShipmentEnded { shipment, end } => self.edit(*shipment)?.end = Some(*end),
            _ => return None,
        }
        Some(())
    }

    fn edit(&mut self, id: ShipmentId) -> Option<&mut Shipment> {
        Arc::make_mut(&mut self.0).get_mut(&id).map(Arc::make_mut)
    }
}

impl State {
    /// Oldest first.
    pub fn shipments(&self) -> impl DoubleEndedIterator<Item = &Shipment> {
        self.shipments.0.values().map(Arc::as_ref)
    }

    pub fn shipment(&self, id: ShipmentId) -> Option<&Shipment> {
        self.shipments.0.get(&id).map(Arc::as_ref)
    }

    pub(crate) fn open_shipments(&self, channel: &ChannelName) -> impl Iterator<Item = &Shipment> {
        self.shipments().filter(move |one| one.end.is_none() && one.cargo.channel == *channel)
    }

    /// The open shipments that a release on a channel is part of.
    pub(crate) fn shipments_of(
        &self,
        channel: &ChannelName,
        id: &ReleaseId,
    ) -> impl Iterator<Item = &Shipment> {
        self.open_shipments(channel).filter(move |one| one.has(id))
    }
}
