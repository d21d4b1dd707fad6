//! What a plan is made from, besides the request.

use jiff::Timestamp;

use crate::config::Clients;
use crate::ledger::State;
use crate::team::Author;

#[derive(Debug, Clone, Copy)]
pub struct World<'a> {
    pub state: &'a State,
    pub clients: Clients,
    pub author: &'a Author,
    pub now: Timestamp,
}

impl World<'_> {
    /// The same world at the time for which a change is scheduled, if that is yet to come.
    #[must_use]
    pub fn at(self, time: Option<Timestamp>) -> Self {
        Self { now: time.map_or(self.now, |time| time.max(self.now)), ..self }
    }
}
