//! Proposing a change, approving it, and carrying it out.

use flotilla_compat::Platform;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guard::FROZEN;
use super::meanwhile::{self, Split};
use super::request::decide;
use super::{Pass, Plan, Request, Rollback, Takedown, World, authorize, plan};
use crate::{Approval, Author, End, Event, Move, Party, Problem, Proposal, ProposalId, Result, Via, Waiting};

const MAX_OPEN: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    pub proposal: ProposalId,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    pub proposal: ProposalId,
}

/// Carries out a proposal whose time has come, or ends one that is void.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    pub proposal: ProposalId,
}

fn party(author: &Author) -> Party {
    Party { person: author.actor.clone(), token: author.token() }
}

/// Plans what the ledger should record when the world's author asks for `request`: the change
/// itself, or a proposal of it if it needs approvals or is not to happen before `at`. The
/// withdrawal that a rescue begins with never waits.
///
/// Either way the plan has the digest of the change itself.
pub fn submit(world: World, request: &Request, at: Option<Timestamp>) -> Result<Plan> {
    let mut plan = plan(world.at(at), request)?;
    authorize::check(world, request, &plan)?;
    if matches!(request, Request::Takedown(_)) {
        Takedown::check_reason(world.author.reason.as_deref())?;
    }
    if at.is_some_and(|at| at <= world.now) {
        let problem =
            Problem::input("bad_input", format!("that time has passed; it is {:.0} now", world.now));
        return Err(problem.hint("a time with no offset is read as UTC"));
    }
    if plan.bound.is_some() || plan.events.is_empty() || !plan.blockers.is_empty() {
        return Ok(plan);
    }
    plan.bound = Some(plan.digest());
    if plan.approvals_needed > 0 && world.author.via == Via::Store {
        let message = format!(
            "this change needs {} approval(s), and on the store nobody can prove who they are",
            plan.approvals_needed
        );
        let hint = match request {
            Request::Import(import) if !import.fetched.is_empty() => {
                "propose it with --server and without --fetch; once it is approved, fetch here"
            }
            Request::Rollback(Rollback { rescue: true, to: None, .. }) => {
                "without --rescue it needs none; propose the rescue with --server, or in an emergency, run it now with --break-glass REASON"
            }
            _ => "propose it with --server; or in an emergency, run it now with --break-glass REASON",
        };
        let reason = world.author.break_glass.as_deref().filter(|_| at.is_none());
        plan.break_glass(Problem::refused("needs_approval", message).hint(hint), Pass::reason(reason));
        return Ok(plan);
    }
    if plan.approvals_needed == 0 && at.is_none() { Ok(plan) } else { propose(world, request, at, plan) }
}

fn propose(world: World, request: &Request, at: Option<Timestamp>, mut plan: Plan) -> Result<Plan> {
    let (World { state, author, .. }, Split { at_once, request, rest }) =
        (world, meanwhile::split(world, request, &plan)?);
    let digest = rest.digest();
    (plan.events, plan.deferred) = (at_once.events, rest.events);
    if !plan.events.is_empty() {
        plan.summary = at_once.summary;
    }
    let is_same = |open: &&Proposal| open.digest == digest && open.at == at && open.proposer == party(author);
    if let Some(open) = state.open_proposals().find(is_same) {
        plan.waiting = Some(Waiting {
            proposal: open.id,
            approvals_missing: missing(plan.approvals_needed, open.approvals.len()),
            at,
        });
        return Ok(plan);
    }
    // No number of proposals stands in the way of a withdrawal.
    if state.open_proposals().count() >= MAX_OPEN && !plan.withdraws_at_once {
        return Err(Problem::refused("too_many", format!("{MAX_OPEN} proposals are open already"))
            .hint("cancel some"));
    }
    let proposal = Proposal {
        id: ProposalId(state.seq() + 1),
        summary: rest.summary,
        request: serde_json::to_value(request).map_err(Problem::io("record the request"))?,
        digest,
        proposer: party(author),
        reason: author.reason.clone(),
        at,
        needed: plan.approvals_needed,
        approvals: Vec::new(),
        end: None,
    };
    plan.waiting = Some(Waiting { proposal: proposal.id, approvals_missing: plan.approvals_needed, at });
    let first = if plan.events.is_empty() { String::new() } else { format!("{}; ", plan.summary) };
    plan.retitle("propose", &proposal);
    plan.summary.insert_str(0, &first);
    if plan.withdraws_at_once {
        plan.action = at_once.action;
    }
    plan.events.push(Event::Proposed { proposal: proposal.into() });
    Ok(plan)
}

pub(super) fn missing(needed: u8, given: usize) -> u8 {
    needed.saturating_sub(given.try_into().unwrap_or(u8::MAX))
}

impl Plan {
    fn retitle(&mut self, action: &str, proposal: &Proposal) {
        (self.action, self.summary) =
            (action.to_owned(), format!("{action} {}: {}", proposal.id, proposal.summary));
    }

    /// Makes the plan the one that carries out `proposal`, after `last` has approved it too.
    fn conclude(&mut self, proposal: &Proposal, last: Option<Party>) {
        self.approval = Some(Approval {
            proposal: proposal.id,
            proposed_by: proposal.proposer.person.clone(),
            reason: proposal.reason.clone(),
            approved_by: proposal.approvals.iter().chain(&last).map(|party| party.person.clone()).collect(),
        });
        self.events.extend(last.map(|by| Event::Approved { proposal: proposal.id, by }));
        self.events.push(Event::ProposalEnded { proposal: proposal.id, end: End::Done });
    }
}

/// The proposed request and its plan, or why the proposal is void.
pub(super) fn replan(world: World, proposal: &Proposal) -> Result<(Request, Plan), &'static str> {
    if proposal.proposer.token.and_then(|sha256| world.state.token(sha256)).is_some_and(|token| token.revoked)
    {
        return Err("the token that proposed it was revoked");
    }
    let request = serde_json::from_value(proposal.request.clone())
        .map_err(|_| "another version of Flotilla made it")?;
    let same = decide(world.at(proposal.at), &request).ok().filter(|plan| plan.digest() == proposal.digest);
    let plan = same.ok_or("its plan has changed since it was proposed")?;
    // Doing it by hand and then undoing that leaves the same plan, but not the same intent.
    let was_stopped = |one: &Move| {
        let on = |platform: &Platform| {
            let track = world.state.track(plan.channel.as_ref()?, &one.release.component, *platform)?;
            track.offering(&one.release.version)
        };
        one.step.offers()
            && Platform::ALL.iter().filter_map(on).any(|offering| offering.was_stopped_after(proposal.id.0))
    };
    if plan.moves().any(was_stopped) {
        return Err("a release that it offers has been stopped since it was proposed");
    }
    Ok((request, Plan { bound: Some(proposal.digest), ..plan }))
}

fn void(id: ProposalId, why: &str) -> Problem {
    Problem::refused("plan_changed", format!("{id} is void: {why}"))
        .hint("propose the change again, and read the new plan")
}

fn over(id: ProposalId, end: End) -> Problem {
    match end {
        End::Void => void(id, "`flotilla log` says why"),
        _ => Problem::refused("proposal_ended", format!("{id} is already {end}")),
    }
}

fn check_approver(World { state, author, .. }: World, proposal: &Proposal) -> Result<()> {
    let Some(token) = author.token().and_then(|sha256| state.token(sha256)) else {
        let problem = Problem::refused("needs_approval", "on the store nobody can prove who approves");
        return Err(problem.hint("add --server URL, with your own FLOTILLA_TOKEN"));
    };
    let is_or_came_from = |party: &Party| {
        token
            .issuers
            .iter()
            .chain([&token.person])
            .any(|person| person.as_str() == party.person.to_lowercase())
    };
    if is_or_came_from(&proposal.proposer) {
        let proposer = &proposal.proposer.person;
        let message = format!(
            "{proposer} proposed {}, so neither they nor a token that they issued can approve it",
            proposal.id
        );
        return Err(Problem::refused("self_approval", message).hint("ask another manager"));
    }
    // Whoever issues a token can keep a copy of it.
    let issued_for = |party: &Party| {
        party
            .token
            .and_then(|sha256| state.token(sha256))
            .is_some_and(|theirs| theirs.issuers.contains(&token.person))
    };
    let mut others = proposal.approvals.iter().filter(|party| party.person != author.actor);
    if let Some(other) = others.find(|party| is_or_came_from(party) || issued_for(party)) {
        let message =
            format!("{} has approved {}, and one of you issued the other's token", other.person, proposal.id);
        return Err(Problem::refused("self_approval", message).hint("ask another manager"));
    }
    Ok(())
}

pub(super) fn approve(world: World, request: &Approve) -> Result<Plan> {
    let (proposal, author) = (world.state.proposal(request.proposal)?, world.author);
    check_approver(world, proposal)?;
    let is_repeat = proposal.approvals.iter().any(|party| party.person == author.actor);
    match proposal.end {
        Some(End::Done) if is_repeat => return Ok(Plan::new("approve", format!("{} is done", proposal.id))),
        Some(end) => return Err(over(proposal.id, end)),
        None => {}
    }
    let (proposed, mut plan) = replan(world, proposal).map_err(|why| void(proposal.id, why))?;
    authorize::check_scope(world.state, &author.grant, &proposed, &plan)?;
    let new = (!is_repeat).then(|| party(author));
    let approvals = missing(plan.approvals_needed, proposal.approvals.len() + usize::from(new.is_some()));
    let why = proposal.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    plan.notes.push(format!("proposed by {}{why}", proposal.proposer.person));

    let at = proposal.at.filter(|at| *at > world.now);
    if approvals == 0 && at.is_none() {
        plan.conclude(proposal, new);
        return Ok(plan);
    }
    plan.blockers.retain(|blocker| blocker.code != FROZEN);
    plan.deferred = std::mem::take(&mut plan.events);
    plan.events.extend(new.map(|by| Event::Approved { proposal: proposal.id, by }));
    plan.waiting = Some(Waiting { proposal: proposal.id, approvals_missing: approvals, at });
    plan.retitle("approve", proposal);
    Ok(plan)
}

fn ended(action: &str, proposal: &Proposal, end: End) -> Plan {
    let mut plan = Plan::default();
    plan.retitle(action, proposal);
    plan.events.extend(proposal.end.is_none().then_some(Event::ProposalEnded { proposal: proposal.id, end }));
    plan
}

pub(super) fn cancel(world: World, request: &Cancel) -> Result<Plan> {
    let proposal = world.state.proposal(request.proposal)?;
    if proposal.end == Some(End::Done) {
        return Err(over(proposal.id, End::Done).hint("to undo it, halt or roll back"));
    }
    if let Ok((proposed, plan)) = replan(world, proposal) {
        authorize::check_scope(world.state, &world.author.grant, &proposed, &plan)?;
    }
    Ok(ended("cancel", proposal, End::Cancelled))
}

pub(super) fn settle(world: World, request: &Settle) -> Result<Plan> {
    let proposal = world.state.proposal(request.proposal)?;
    let is_due = |plan: &Plan| {
        proposal.end.is_none()
            && proposal.at.is_some_and(|at| at <= world.now)
            && missing(plan.approvals_needed, proposal.approvals.len()) == 0
    };
    let why = match replan(world, proposal) {
        Ok((_, plan)) if !is_due(&plan) => return Ok(Plan::default()),
        Ok((_, mut plan)) if plan.blockers.is_empty() => {
            plan.conclude(proposal, None);
            return Ok(plan);
        }
        // Running it when the freeze ends would be a promotion at a time that nobody chose.
        Ok(_) => "the channel was frozen when its time came",
        Err(why) => why,
    };
    let mut plan = ended("void", proposal, End::Void);
    plan.summary += &format!(" ({why})");
    Ok(plan)
}
