//! The search for a safe order: requests that each pass the review, and end where a refused one was going.
//!
//! Every step is decided on a copy of the state, exactly as it would be if a person asked for it.

use flotilla_compat::ReleaseId;
use jiff::Timestamp;

use super::goal::{Goal, Move};
use super::remedies::{Remedy, remedies};
use crate::ledger::State;
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::request::Request;
use crate::plan::world::World;

/// How many requests one search may try.
const MAX_TRIES: u32 = 200;
/// How many refusals it may be getting past at once. Each takes room on the stack.
const MAX_DEPTH: usize = 40;

/// A state that some moves have led to.
#[derive(Clone)]
struct Progress {
    state: State,
    moves: Vec<Move>,
}

struct Search<'a> {
    world: World<'a>,
    goal: Goal<'a>,
    /// When the goal's releases are to be offered, if not at once.
    at: Option<Timestamp>,
    tries: u32,
    /// The releases of the requests that are waiting for the one being tried.
    waiting: Vec<ReleaseId>,
    /// The refused moves whose remedies are being tried, each with the number of moves before it.
    attempts: Vec<(usize, Option<Timestamp>, serde_json::Value)>,
}

/// The moves that get to where `request` was going. `refusal` is its decision as things stand.
pub(crate) fn find(
    world: World,
    request: &Request,
    at: Option<Timestamp>,
    refusal: &Decision,
) -> Option<Vec<Move>> {
    let mut goal = Goal { request, releases: refusal.offered().into_iter().cloned().collect() };
    // A release that is rolling out already may make no move, and was asked for all the same.
    if let Request::Promote(promote) = request {
        goal.releases.extend(promote.releases.iter().cloned());
    }
    let mut search = Search { world, goal, at, tries: 0, waiting: Vec::new(), attempts: Vec::new() };
    let start = Progress { state: world.state.clone(), moves: Vec::new() };
    let asked = Move { at, ..request.clone().into() };
    let end = search.get_past(&start, &asked, refusal)?;
    // What is scheduled has not happened by the time of the next command.
    let is_in_order = end.moves.iter().rev().skip(1).all(|step| step.at.is_none());
    (is_in_order && !end.moves.is_empty()).then_some(end.moves)
}

impl Search<'_> {
    /// Takes a move, after whatever must come before it.
    fn take(&mut self, from: &Progress, mut step: Move) -> Option<Progress> {
        self.tries += 1;
        if self.tries > MAX_TRIES {
            return None;
        }
        if step.at.is_none() && self.goal.is_served_by(&step.request) {
            step.at = self.at;
        }
        let decision = decide(World { state: &from.state, ..self.world }.at(step.at), &step.request).ok()?;
        if !decision.blockers.is_empty() {
            // Two moves that are each the remedy for the other would be tried until the stack ran out.
            let attempt = (from.moves.len(), step.at, serde_json::to_value(&step.request).ok()?);
            if self.attempts.contains(&attempt) || self.attempts.len() >= MAX_DEPTH {
                return None;
            }
            self.attempts.push(attempt);
            let end = self.get_past(from, &step, &decision);
            self.attempts.pop();
            return end;
        }
        if self.goal.is_missed_by(&decision) {
            return None;
        }
        let mut moves = from.moves.clone();
        moves.extend((!decision.events.is_empty()).then_some(step));
        Some(Progress { state: decision.after, moves })
    }

    /// Tries each remedy for a refusal in turn.
    fn get_past(&mut self, from: &Progress, step: &Move, refusal: &Decision) -> Option<Progress> {
        let depth = self.waiting.len();
        let world = World { state: &from.state, ..self.world };
        for Remedy { first, then } in remedies(world, &self.goal, &self.waiting, step, refusal) {
            self.waiting.extend(refusal.offered().into_iter().cloned());
            let has_first = !first.is_empty();
            let prepared = first.into_iter().try_fold(from.clone(), |so_far, step| self.take(&so_far, step));
            self.waiting.truncate(depth);
            // A remedy that changed nothing would only lead back here.
            let prepared = prepared.filter(|prepared| !has_first || prepared.moves.len() > from.moves.len());
            if let Some(end) = prepared.and_then(|prepared| self.take(&prepared, then)) {
                return Some(end);
            }
        }
        None
    }
}
