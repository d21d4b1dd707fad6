//! What a channel's policy asks of a plan as a whole: approvals, and no freeze.

use super::{Plan, Request, World};
use crate::{Move, Problem, Result, Step};

/// The code of the one blocker that comes and goes with the clock alone.
pub(super) const FROZEN: &str = "frozen";

pub(super) fn apply(World { state, now, .. }: World, request: &Request, plan: &mut Plan) -> Result<()> {
    let config = state.config();
    if let Request::Apply(apply) = request {
        let loosened =
            config.policy.iter().filter(|(channel, _)| config.is_loosened_by(&apply.config, channel));
        plan.approvals_needed = loosened.map(|(_, policy)| policy.approvals).max().unwrap_or(0);
    }
    let Some(channel) = &plan.channel else { return Ok(()) };
    if !plan.sends_more(state) {
        return Ok(());
    }
    let policy = config.policy(channel);
    // A ramp's steps were approved with the ramp.
    plan.approvals_needed = if matches!(request, Request::StepRamp(_)) { 0 } else { policy.approvals };
    for window in policy.freeze.iter().filter(|_| !matches!(request, Request::Rollback(_))) {
        if let Some(end) = window.ends(now)? {
            let why = window.why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
            let problem = Problem::refused(FROZEN, format!("{channel} is frozen until {end:.0}{why}"));
            let later =
                if request.can_wait() { format!("schedule it with --at {end:.0}") } else { "wait".into() };
            plan.blockers.push(problem.hint(format!("{later}, or lift the freeze in flotilla.toml")));
        }
    }
    Ok(())
}

impl Plan {
    /// Whether some client would be sent code that it is not sent in `state`.
    pub fn sends_more(&self, state: &crate::State) -> bool {
        let sends_more = |one: &Move| match &one.step {
            Step::Promote(_) | Step::Resume | Step::Recall { .. } | Step::List(_) => true,
            Step::Roll(share) => {
                let track = self
                    .channel
                    .as_ref()
                    .and_then(|channel| state.track(channel, &one.release.component, one.platform));
                track
                    .and_then(|track| track.offering(&one.release.version))
                    .is_none_or(|now| share.widens(now.share.percent))
            }
            _ => false,
        };
        self.moves().any(sends_more)
    }
}
