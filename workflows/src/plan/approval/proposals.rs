//! Proposing a change, approving it, and carrying it out.

use std::fmt;

use flotilla_compat::Platform;
use jiff::Timestamp;

use super::split::{self, Split};
use super::{approvers, authorize, stored};
use crate::channel::Move;
use crate::config::{Period, TeamRole};
use crate::ledger::Event;
use crate::plan::commands::decision::Decision;
use crate::plan::commands::request::{Approve, Cancel, Request, Settle};
use crate::plan::review::issue::Issue;
use crate::plan::shipping::route::decide_with_way;
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::team::{Approval, Author, End, Party, Proposal, ProposalId, Waiting};

const MAX_OPEN: usize = 100;
/// How long after its time a scheduled change may still happen. Later, nobody would be watching it.
const MAX_LATENESS: Period = Period::hours(6);

/// Why a proposal can no longer be carried out.
#[derive(Debug, Clone, Copy)]
pub(super) enum Void {
    Revoked,
    OtherVersion,
    Changed,
    Stopped,
    Late,
    Frozen,
}

impl fmt::Display for Void {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revoked => f.write_str("the token that proposed it was revoked"),
            Self::OtherVersion => f.write_str("another version of Flotilla made it"),
            Self::Changed => f.write_str("its plan has changed since it was proposed"),
            Self::Stopped => f.write_str("a release that it offers has been stopped since it was proposed"),
            Self::Late => write!(f, "it is more than {MAX_LATENESS} late"),
            Self::Frozen => f.write_str("the channel was frozen when its time came"),
        }
    }
}

fn party(author: &Author) -> Party {
    Party { person: author.actor.clone(), token: author.token() }
}

pub(super) fn propose(
    world: World,
    request: &Request,
    at: Option<Timestamp>,
    mut decision: Decision,
) -> Result<Decision> {
    let World { state, author, .. } = world;
    let Split { at_once, request, rest } = split::split(world, request, &decision)?;
    let digest = rest.digest();
    decision.events = at_once.events;
    decision.process.deferred = rest.events;
    if !decision.events.is_empty() {
        decision.summary = at_once.summary;
    }
    let is_same = |open: &&Proposal| open.digest == digest && open.at == at && open.proposer == party(author);
    // One that is void stays open until an admin plane settles it, and could never be carried out.
    let is_alive = |open: &&Proposal| replan(world, open).is_ok();
    if let Some(open) = state.open_proposals().filter(is_same).find(is_alive) {
        let approvals_missing = Waiting::missing(decision.approvals_needed, open.approvals.len());
        decision.process.waiting = Some(Waiting { proposal: open.id, approvals_missing, at });
        return Ok(decision);
    }
    // No number of proposals stands in the way of a withdrawal.
    if state.open_proposals().count() >= MAX_OPEN && !decision.process.withdraws_at_once {
        return Err(Problem::refused("too_many", format!("{MAX_OPEN} proposals are open already"))
            .hint("cancel some"));
    }
    let proposal = Proposal {
        id: ProposalId(state.seq() + 1),
        summary: rest.summary,
        request: serde_json::to_value(request).map_err(Problem::io("record the request"))?,
        digest,
        digest_format: Proposal::DIGEST_FORMAT,
        proposer: party(author),
        reason: author.reason.clone(),
        at,
        needed: decision.approvals_needed,
        approvals: Vec::new(),
        end: None,
    };
    decision.process.waiting =
        Some(Waiting { proposal: proposal.id, approvals_missing: decision.approvals_needed, at });
    let first = if decision.events.is_empty() { String::new() } else { format!("{}; ", decision.summary) };
    retitle(&mut decision, "propose", &proposal);
    decision.summary.insert_str(0, &first);
    if decision.process.withdraws_at_once {
        decision.action = at_once.action;
    }
    decision.events.push(Event::Proposed { proposal: proposal.into() });
    Ok(decision)
}

fn retitle(decision: &mut Decision, action: &'static str, proposal: &Proposal) {
    decision.action = action;
    decision.summary = format!("{action} {}: {}", proposal.id, proposal.summary);
}

/// Makes the decision the one that carries out `proposal`, after `last` has approved it too.
fn conclude(decision: &mut Decision, proposal: &Proposal, last: Option<Party>) {
    decision.process.approval = Some(Approval {
        proposal: proposal.id,
        proposed_by: proposal.proposer.person.clone(),
        reason: proposal.reason.clone(),
        approved_by: proposal.approvals.iter().chain(&last).map(|party| party.person.clone()).collect(),
    });
    decision.events.extend(last.map(|by| Event::Approved { proposal: proposal.id, by }));
    decision.events.push(Event::ProposalEnded { proposal: proposal.id, end: End::Done });
}

/// The proposed request and its decision as things stand, or why the proposal is void.
pub(super) fn replan(world: World, proposal: &Proposal) -> Result<(Request, Decision), Void> {
    if proposal.proposer.token.and_then(|sha256| world.state.token(sha256)).is_some_and(|token| token.revoked)
    {
        return Err(Void::Revoked);
    }
    if proposal.at.is_some_and(|at| MAX_LATENESS.after(at) < world.now) {
        return Err(Void::Late);
    }
    let request = stored::proposed_request(proposal).ok_or(Void::OtherVersion)?;
    let mut decision = decide_with_way(world.at(proposal.at), &request).map_err(|_| Void::Changed)?;
    // Doing it by hand and then undoing that may leave the same plan, but not the same intent.
    let was_stopped = |one: &Move| {
        let on = |platform: &Platform| {
            let track = world.state.track(decision.channel.as_ref()?, &one.release.component, *platform)?;
            track.offering(&one.release.version)
        };
        one.step.offers()
            && Platform::ALL.iter().filter_map(on).any(|offering| offering.was_stopped_after(proposal.id.0))
    };
    if decision.moves().any(was_stopped) {
        return Err(Void::Stopped);
    }
    if decision.digest() != proposal.digest {
        return Err(Void::Changed);
    }
    decision.process.bound = Some(proposal.digest);
    approvers::make_up_for_proposer(world.state, proposal.proposer.token, &mut decision);
    Ok((request, decision))
}

pub(super) fn void(id: ProposalId, why: impl fmt::Display) -> Problem {
    Problem::refused("plan_changed", format!("{id} is void: {why}"))
        .hint("propose the change again, and read the new plan")
}

fn over(id: ProposalId, end: End) -> Problem {
    match end {
        End::Void => void(id, "`flotilla log` says why"),
        End::Done | End::Cancelled => Problem::refused("proposal_ended", format!("{id} is already {end}")),
    }
}

pub(super) fn approve(world: World, request: &Approve) -> Result<Decision> {
    let proposal = world.state.proposal(request.proposal)?;
    let author = world.author;
    let is_repeat = proposal.approvals.iter().any(|party| approvers::is_author(world, party));
    match proposal.end {
        Some(End::Done) if is_repeat => {
            return Ok(Decision {
                action: "approve",
                summary: format!("{} is done", proposal.id),
                ..Decision::nothing(world)
            });
        }
        Some(end) => return Err(over(proposal.id, end)),
        None => approvers::check(world, proposal)?,
    }
    let (proposed, mut decision) = replan(world, proposal).map_err(|why| void(proposal.id, why))?;
    author
        .check(TeamRole::Manager, |grant| authorize::check_scope(world.state, grant, &proposed, &decision))?;
    let new = (!is_repeat).then(|| party(author));
    let given = proposal.approvals.len() + usize::from(new.is_some());
    let approvals_missing = Waiting::missing(decision.approvals_needed, given);
    let why = proposal.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    decision.notes.push(format!("proposed by {}{why}", proposal.proposer.person));

    let at = proposal.at.filter(|at| *at > world.now);
    if approvals_missing == 0 && at.is_none() {
        conclude(&mut decision, proposal, new);
        return Ok(decision);
    }
    decision.blockers.retain(|found| !matches!(found.issue, Issue::Frozen { .. }));
    decision.process.deferred = std::mem::take(&mut decision.events);
    decision.events.extend(new.map(|by| Event::Approved { proposal: proposal.id, by }));
    decision.process.waiting = Some(Waiting { proposal: proposal.id, approvals_missing, at });
    retitle(&mut decision, "approve", proposal);
    Ok(decision)
}

fn ended(world: World, action: &'static str, proposal: &Proposal, end: End) -> Decision {
    let mut decision = Decision::nothing(world);
    retitle(&mut decision, action, proposal);
    decision
        .events
        .extend(proposal.end.is_none().then_some(Event::ProposalEnded { proposal: proposal.id, end }));
    decision
}

pub(super) fn cancel(world: World, request: &Cancel) -> Result<Decision> {
    let proposal = world.state.proposal(request.proposal)?;
    if proposal.end == Some(End::Done) {
        return Err(over(proposal.id, End::Done).hint("to undo it, halt or roll back"));
    }
    if let Ok((proposed, decision)) = replan(world, proposal) {
        world.author.check(TeamRole::Manager, |grant| {
            authorize::check_scope(world.state, grant, &proposed, &decision)
        })?;
    }
    Ok(ended(world, "cancel", proposal, End::Cancelled))
}

pub(super) fn settle(world: World, request: &Settle) -> Result<Decision> {
    let proposal = world.state.proposal(request.proposal)?;
    let is_due = |decision: &Decision| {
        proposal.end.is_none()
            && proposal.at.is_some_and(|at| at <= world.now)
            && Waiting::missing(decision.approvals_needed, proposal.approvals.len()) == 0
    };
    let is_frozen = |decision: &Decision| {
        decision.blockers.iter().any(|found| matches!(found.issue, Issue::Frozen { .. }))
    };
    let why = match replan(world, proposal) {
        Ok((_, decision)) if !is_due(&decision) => return Ok(Decision::nothing(world)),
        Ok((_, mut decision)) if decision.blockers.is_empty() => {
            conclude(&mut decision, proposal, None);
            return Ok(decision);
        }
        // Running it when the freeze ends would be a promotion at a time that nobody chose.
        Ok((_, decision)) if is_frozen(&decision) => Void::Frozen,
        Ok(_) => Void::Changed,
        Err(why) => why,
    };
    let mut decision = ended(world, "void", proposal, End::Void);
    decision.summary += &format!(" ({why})");
    Ok(decision)
}
