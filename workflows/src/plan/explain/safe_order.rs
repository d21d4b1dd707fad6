//! The search for a safe order: requests that each pass the review, and end where a refused one was going.
//!
//! Every step is decided on a copy of the state, exactly as it would be if a person asked for it.

use std::collections::BTreeSet;

use flotilla_compat::ReleaseId;
use jiff::Timestamp;

use super::remedies::{Remedy, remedies, share};
use super::wording::offered;
use crate::channel::{Share, Step};
use crate::config::Percent;
use crate::ledger::State;
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::request::Request;
use crate::plan::review::place::offering;
use crate::plan::world::World;

/// How many requests one search may try.
const MAX_TRIES: u32 = 200;
/// How many refusals it may be getting past at once. Each takes room on the stack.
const MAX_DEPTH: usize = 40;

#[derive(Debug, Clone)]
pub(super) struct Move {
    pub(super) request: Request,
    pub(super) at: Option<Timestamp>,
    /// Whether a person must first test something, or decide to undo a stop that they did not ask about.
    pub(super) needs_a_person: bool,
}

impl From<Request> for Move {
    fn from(request: Request) -> Self {
        Self { request, at: None, needs_a_person: false }
    }
}

/// What was asked for.
pub(super) struct Goal<'a> {
    pub(super) request: &'a Request,
    pub(super) releases: BTreeSet<ReleaseId>,
}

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
pub(super) fn find(
    world: World,
    request: &Request,
    at: Option<Timestamp>,
    refusal: &Decision,
) -> Option<Vec<Move>> {
    let mut goal = Goal { request, releases: offered(refusal).into_iter().cloned().collect() };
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
            self.waiting.extend(offered(refusal).into_iter().cloned());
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

impl Goal<'_> {
    /// Whether a step stops one of the goal's releases, or offers it to more clients than was asked.
    fn is_missed_by(&self, step: &Decision) -> bool {
        let channel = self.request.scope().map(|scope| &scope.channel);
        let Some(change) = step.channels.iter().find(|change| Some(&change.after.channel) == channel) else {
            return false;
        };
        let (percent, ramp) = share(self.request);
        let asked = Share::asked(percent, ramp.as_ref(), None).ok().flatten();
        let limit = asked.map_or(Percent::ALL, |asked| asked.percent);
        change.moves.iter().filter(|one| self.releases.contains(&one.release)).any(|one| {
            let had = offering(&change.before, &one.release, one.platform).map(|was| was.share.percent);
            match &one.step {
                Step::Halt | Step::Withdraw => true,
                // It comes back at the share that it had.
                Step::Resume => had > Some(limit),
                Step::Roll(share) => share.percent > limit && Some(share.percent) > had,
                _ => false,
            }
        })
    }

    /// Whether a request offers some of the goal's releases on the goal's channel.
    pub(super) fn is_served_by(&self, request: &Request) -> bool {
        let is_goal = |id: Option<ReleaseId>| id.is_some_and(|id| self.releases.contains(&id));
        let is_on_channel =
            request.scope().map(|scope| &scope.channel) == self.request.scope().map(|scope| &scope.channel);
        is_on_channel
            && match request {
                Request::Promote(promote) => {
                    promote.releases.iter().any(|id| self.releases.contains(id))
                        || promote.candidate.is_some()
                }
                Request::Resume(resume) => resume.components.iter().any(|named| is_goal(named.release())),
                Request::Rollout(rollout) => rollout.components.iter().any(|named| is_goal(named.release())),
                _ => false,
            }
    }
}
