//! The planner's entrances: planning a request, and asking for it.

use jiff::Timestamp;

use super::{approvers, authorize, pending, proposals, split, stored};
use crate::plan::commands::decision::Decision;
use crate::plan::commands::request::{Approve, Request};
use crate::plan::commands::takedown::Takedown;
use crate::plan::explain::plan::Plan;
use crate::plan::review::issue::{Found, Issue};
use crate::plan::shipping::route::decide_with_way;
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::team::{Proposal, Via};

/// Plans a request against the present state. Only [`submit`] refuses an author who may not ask for it.
pub fn plan(world: World, request: &Request) -> Result<Plan> {
    plan_for(world, request, None)
}

/// Like [`plan`], for a request that is to take effect at some time.
pub fn plan_for(world: World, request: &Request, at: Option<Timestamp>) -> Result<Plan> {
    check_time(world, at)?;
    let decision = decide_among_proposals(world.at(at), request)?;
    let forbidden = authorize::check(world, request, &decision).err();
    let mut plan = Plan::of(world, request, at, decision);
    plan.forbidden = forbidden;
    Ok(plan)
}

/// What an open proposal would do, whoever asks. It fails if the proposal is void.
pub fn plan_proposed(world: World, proposal: &Proposal) -> Result<Plan> {
    let (_, decision) =
        proposals::replan(world, proposal).map_err(|why| proposals::void(proposal.id, why))?;
    let mut plan =
        Plan::of(world, &Request::Approve(Approve { proposal: proposal.id }), proposal.at, decision);
    // Waiting, which the usual hints may advise, does not help a change that has its time.
    for blocker in plan.blockers.iter_mut().filter(|_| proposal.at.is_some()) {
        let id = proposal.id;
        blocker.hint = Some(format!(
            "unless that is mended, it is void at its time; to schedule it anew, first run: flotilla cancel {id}"
        ));
    }
    Ok(plan)
}

fn check_time(world: World, at: Option<Timestamp>) -> Result<()> {
    if at.is_some_and(|at| at <= world.now) {
        let message = format!("that time has passed; it is {:.0} now", world.now);
        return Err(Problem::input("bad_input", message)
            .hint("a time with no offset is read as UTC")
            .in_field("at"));
    }
    Ok(())
}

/// The decision, with what it means for the open proposals.
pub(super) fn decide_among_proposals(world: World, request: &Request) -> Result<Decision> {
    let mut decision = match request {
        Request::Approve(request) => return proposals::approve(world, request),
        Request::Cancel(request) => return proposals::cancel(world, request),
        Request::Settle(request) => return proposals::settle(world, request),
        Request::Rebind(request) => return stored::rebind(world, request),
        _ => decide_with_way(world, request).map_err(|problem| pending::hinted(world, request, problem))?,
    };
    pending::void_returns(world, &mut decision);
    approvers::make_up_for_proposer(world.state, world.author.token(), &mut decision);
    if let Request::Rescue(rescue) = request {
        split::note(world, rescue, &mut decision);
    }
    Ok(decision)
}

/// Plans what the ledger should record when the world's author asks for `request`: the change
/// itself, or a proposal of it if it needs approvals or is not to happen before `at`. The
/// withdrawal that a rescue begins with never waits.
///
/// Either way the plan has the digest of the change itself.
pub fn submit(world: World, request: &Request, at: Option<Timestamp>) -> Result<Plan> {
    let mut decision = decide_among_proposals(world.at(at), request)?;
    authorize::check(world, request, &decision)?;
    if matches!(request, Request::Takedown(_)) {
        Takedown::check_reason(world.author.reason.as_deref())?;
    }
    check_time(world, at)?;
    let is_settled =
        decision.process.bound.is_some() || decision.events.is_empty() || !decision.blockers.is_empty();
    if !is_settled {
        decision.process.bound = Some(decision.digest());
        let approvals = decision.approvals_needed;
        if approvals > 0 && world.author.via == Via::Store {
            let found =
                Found { issue: Issue::NeedsApproval { approvals }, channel: None, platforms: Vec::new() };
            // Breaking the glass is for now, and never for later.
            decision.judge(found, |flag| request.pass(flag, world.author).filter(|_| at.is_none()));
        } else if approvals > 0 || at.is_some() {
            decision = proposals::propose(world, request, at, decision)?;
        }
    }
    Ok(Plan::of(world, request, at, decision))
}
