//! Where a search for a safe order must end, and the moves that it is made of.

use std::collections::BTreeSet;

use flotilla_compat::ReleaseId;
use jiff::Timestamp;

use crate::channel::{Share, Step};
use crate::config::{Percent, Ramp};
use crate::plan::commands::decision::Decision;
use crate::plan::commands::promote::Promote;
use crate::plan::commands::request::Request;
use crate::plan::commands::rollout::Rollout;

#[derive(Debug, Clone)]
pub(crate) struct Move {
    pub(crate) request: Request,
    pub(crate) at: Option<Timestamp>,
    /// Whether a person must first test something, or decide to undo a stop that they did not ask about.
    pub(crate) needs_a_person: bool,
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

impl Goal<'_> {
    /// Whether a step stops one of the goal's releases, or offers it to more clients than was asked.
    pub(super) fn is_missed_by(&self, step: &Decision) -> bool {
        let channel = self.request.scope().map(|scope| &scope.channel);
        let Some(change) = step.channels.iter().find(|change| Some(&change.after.channel) == channel) else {
            return false;
        };
        let (percent, ramp) = share(self.request);
        let asked = Share::asked(percent, ramp.as_ref(), None).ok().flatten();
        let limit = asked.map_or(Percent::ALL, |asked| asked.percent);
        change.moves.iter().filter(|one| self.releases.contains(&one.release)).any(|one| {
            let had = change.before.offering(&one.release, one.platform).map(|was| was.share.percent);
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

/// The percentage or the ramp that a request asks for.
pub(super) fn share(request: &Request) -> (Option<Percent>, Option<Ramp>) {
    match request {
        Request::Promote(Promote { percent, ramp, .. }) | Request::Rollout(Rollout { percent, ramp, .. }) => {
            (*percent, ramp.clone())
        }
        _ => (None, None),
    }
}
