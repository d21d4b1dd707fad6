//! Reading the proposals that the ledger holds, those of the first release included.

use serde_json::Value;

use crate::ledger::Event;
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::request::{Rebind, Request};
use crate::plan::world::World;
use crate::problem::Result;
use crate::team::Proposal;

/// `None` if this version has no such request.
pub fn proposed_request(proposal: &Proposal) -> Option<Request> {
    let mut stored = proposal.request.clone();
    let fields = stored.as_object_mut()?;
    // In the first format, a rescue is a rollback with a flag.
    match fields.remove("rescue") {
        Some(Value::Bool(true)) => drop(fields.insert("action".to_owned(), "rescue".into())),
        Some(_) => drop(fields.remove("repacked")),
        None => {}
    }
    serde_json::from_value(stored).ok()
}

impl Rebind {
    /// `then` is the world just after the entry that made the proposal. Its plan there is the one that was agreed to.
    pub fn of(then: World, proposal: &Proposal) -> Self {
        let decision =
            proposed_request(proposal).and_then(|request| decide(then.at(proposal.at), &request).ok());
        // One that a later rule blocks keeps its digest, and so is void.
        let passing =
            decision.filter(|decision| decision.blockers.iter().all(|found| found.issue.is_timed()));
        Self { proposal: proposal.id, digest: passing.map_or(proposal.digest, |decision| decision.digest()) }
    }
}

pub(super) fn rebind(world: World, Rebind { proposal, digest }: &Rebind) -> Result<Decision> {
    let stored = world.state.proposal(*proposal)?;
    let is_due = stored.end.is_none() && stored.digest_format < Proposal::DIGEST_FORMAT;
    let event = Event::ProposalRebound {
        proposal: *proposal,
        digest: *digest,
        digest_format: Proposal::DIGEST_FORMAT,
    };
    Ok(Decision {
        action: "propose",
        summary: format!("carry {proposal} over to this version: {}", stored.summary),
        events: Vec::from_iter(is_due.then_some(event)),
        ..Decision::nothing(world)
    })
}
