//! Turns a request into a [`Plan`]: what would be recorded, what clients would see, what blocks it.
//!
//! A request that names something unknown is an error. One that breaks a rule still gives a plan,
//! which lists every blocker, not only the first.

mod advance;
mod aftermath;
mod approval;
mod authorize;
mod candidate;
mod cascade;
mod configure;
mod draft;
mod expire;
mod gate;
mod guard;
mod halt;
mod import;
mod meanwhile;
mod mirror;
mod needed;
mod order;
mod pending;
mod promote;
mod record;
mod request;
mod rescue;
mod retire;
mod revoke;
mod rollback;
mod rollout;
mod rotate;
mod selector;
mod sequence;
mod sharing;
mod skew;
mod stage;
mod takedown;
mod token;

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_signing::Digest;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use approval::{Approve, Cancel, Settle, submit};
pub use candidate::Attest;
pub use configure::{Apply, MoveSite, SetKey, initialize};
pub use draft::Scope;
pub use expire::{Expire, Sweep};
pub use gate::Gate;
pub use halt::{Halt, Resume};
pub use import::{Import, Imported};
pub use promote::Promote;
pub use record::Record;
pub use request::{Request, plan};
pub use rescue::Repack;
pub use retire::{Retire, Versions};
pub use revoke::RevokeToken;
pub use rollback::Rollback;
pub use rollout::{Rollout, StepRamp};
pub use selector::Selector;
pub use stage::{FoundSecret, Owner, Stage};
pub use takedown::Takedown;
pub use token::IssueToken;

use crate::{
    Approval, Author, Clients, End, Entry, Event, Move, Percent, Problem, Result, State, Waiting, Waiver,
};

/// What a plan is made from, besides the request.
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub action: String,
    pub summary: String,
    pub channel: Option<ChannelName>,
    /// How what the channel offers moves.
    pub changes: Vec<Change>,
    pub blockers: Vec<Problem>,
    pub waivers: Vec<Waiver>,
    /// What a person should know before agreeing.
    pub notes: Vec<String>,
    /// What the ledger entry would hold. Empty when there is nothing to do.
    pub events: Vec<Event>,
    /// How many people other than the proposer must agree.
    pub approvals_needed: u8,
    /// Whether the releases that it stops are stopped at once, though the rest needs approval.
    pub withdraws_at_once: bool,
    /// Set if the entry proposes or approves the change, and does not yet carry it out.
    pub waiting: Option<Waiting>,
    /// What a later entry will hold, once the waiting is over.
    pub deferred: Vec<Event>,
    /// Set if the entry carries out a proposal.
    pub approval: Option<Approval>,
    /// The digest of the change itself, which proposing or approving it does not alter.
    #[serde(skip)]
    bound: Option<Digest>,
    /// What a halt or a rollback would stop, were it not stopped already.
    #[serde(skip)]
    already_stopped: BTreeSet<(ReleaseId, Platform)>,
}

/// What is offered before and after, on the platforms where it moves alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// Set in a plan that is about several channels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<ChannelName>,
    pub component: Name,
    pub platforms: Vec<Platform>,
    pub from: Option<Version>,
    pub from_percent: Option<Percent>,
    pub to: Option<Version>,
    pub to_percent: Option<Percent>,
}

/// A [`Change`] as digests cover it. Stored proposals hold such digests, so this form is fixed.
#[derive(Serialize)]
struct AgreedChange<'a> {
    component: &'a Name,
    platforms: &'a [Platform],
    from: &'a Option<Version>,
    from_percent: &'a Option<Percent>,
    to: &'a Option<Version>,
    percent: &'a Option<Percent>,
}

impl Plan {
    fn new(action: &str, summary: String) -> Self {
        debug_assert!(Entry::ACTIONS.contains(&action));
        Self { action: action.to_owned(), summary, ..Self::default() }
    }

    /// Identifies what was agreed to. It covers no count, time or entry number, so it survives
    /// other people's unrelated commits.
    pub fn digest(&self) -> Digest {
        // The key of a new component is random, and made only when the change is committed.
        let is_fresh_key = |event: &&Event| self.action == "apply" && matches!(event, Event::KeySet { .. });
        // Which proposals a stop voids is up to other people.
        let is_voiding = |event: &&Event| {
            self.channel.is_some() && matches!(event, Event::ProposalEnded { end: End::Void, .. })
        };
        let events =
            Vec::from_iter(self.events.iter().filter(|event| !is_fresh_key(event) && !is_voiding(event)));
        let blockers = self.blockers.iter().filter(|blocker| blocker.code != guard::FROZEN);
        let blockers = Vec::from_iter(blockers.map(|blocker| &blocker.message));
        // Likewise, a soak that was waived may run out while the change waits.
        let waivers = Vec::from_iter(self.waivers.iter().filter(|waiver| waiver.code != "soak"));
        let changes = Vec::from_iter(self.changes.iter().map(|change| {
            let Change { component, platforms, from, from_percent, to, to_percent: percent, .. } = change;
            AgreedChange { component, platforms, from, from_percent, to, percent }
        }));
        let agreed = (&self.action, events, changes, blockers, waivers);
        // These types hold no map with a non-text key, which is the only way that this can fail.
        self.bound.unwrap_or_else(|| Digest::of(serde_json::to_vec(&agreed).unwrap_or_default()))
    }

    /// What the ledger records of it. `id` is random, and `prev` the digest of the entry before.
    pub fn entry(&self, seq: u64, prev: Option<Digest>, id: String, author: &Author, at: Timestamp) -> Entry {
        let Self { action, summary, waivers, events, approval, .. } = self.clone();
        let Author { actor, via, reason, .. } = author.clone();
        Entry { seq, prev, id, at, actor, via, action, summary, reason, waivers, approval, events }
    }

    /// As much of the plan behind an entry as the ledger keeps, for answering a retry.
    pub fn of_entry(state: &State, entry: Entry) -> Self {
        let proposal = entry.events.iter().find_map(|event| match event {
            Event::Proposed { proposal } => state.proposal(proposal.id).ok(),
            Event::Approved { proposal, .. } => state.proposal(*proposal).ok(),
            _ => None,
        });
        let waiting = proposal.filter(|proposal| proposal.end.is_none()).map(|open| Waiting {
            proposal: open.id,
            approvals_missing: approval::missing(open.needed, open.approvals.len()),
            at: open.at,
        });
        let Entry { action, summary, waivers, events, approval, .. } = entry;
        let approvals_needed = proposal.map_or(0, |proposal| proposal.needed);
        let plan =
            Self { action, summary, waivers, events, approval, approvals_needed, waiting, ..Self::default() };
        Self {
            withdraws_at_once: plan.approval.is_none() && proposal.is_some() && plan.moves().next().is_some(),
            ..plan
        }
    }

    /// Whether its entry does more than ask for a change, or agree to one.
    pub fn takes_effect(&self) -> bool {
        self.waiting.is_none() || self.withdraws_at_once
    }

    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        self.events
            .iter()
            .flat_map(|event| if let Event::Moved { moves, .. } = event { &moves[..] } else { &[] })
    }

    /// Like [`Plan::block`], for the rules that only `--break-glass` sets aside.
    fn break_glass(&mut self, problem: Problem, pass: Pass) {
        let code = if matches!(pass, Pass::None) { problem.code } else { "break_glass".into() };
        self.block(Problem { code, ..problem }, pass);
    }

    /// Fails with the first blocker, if there is one.
    pub fn check(&self) -> Result<()> {
        self.blockers.first().cloned().map_or(Ok(()), Err)
    }

    /// Adds a blocker, or a waiver of it if the request gave the flag that sets it aside.
    fn block(&mut self, problem: Problem, pass: Pass) {
        let reason = match pass {
            Pass::None => return self.blockers.push(problem),
            Pass::Flag => None,
            Pass::Reason(reason) => Some(reason.to_owned()),
        };
        self.waivers.push(Waiver { code: problem.code.into(), message: problem.message, reason });
    }
}

/// What a request brings to get past a rule.
#[derive(Debug, Clone, Copy)]
enum Pass<'a> {
    None,
    Flag,
    Reason(&'a str),
}

impl<'a> Pass<'a> {
    fn flag(given: bool) -> Self {
        if given { Self::Flag } else { Self::None }
    }

    fn reason(given: Option<&'a str>) -> Self {
        given.filter(|reason| !reason.trim().is_empty()).map_or(Self::None, Self::Reason)
    }
}

/// Gathers findings that are the same on several platforms, so that each is said once.
#[derive(Debug)]
struct ByPlatform<T>(Vec<(T, Vec<Platform>)>);

impl<T: PartialEq> FromIterator<(T, Platform)> for ByPlatform<T> {
    fn from_iter<I: IntoIterator<Item = (T, Platform)>>(findings: I) -> Self {
        let mut groups: Vec<(T, Vec<Platform>)> = Vec::new();
        for (finding, platform) in findings {
            match groups.iter_mut().find(|(known, _)| *known == finding) {
                Some((_, platforms)) if platforms.contains(&platform) => {}
                Some((_, platforms)) => platforms.push(platform),
                None => groups.push((finding, vec![platform])),
            }
        }
        Self(groups)
    }
}

/// Adds where a finding holds to its sentence.
fn located(message: &str, platforms: &[Platform]) -> String {
    format!("{message} [{}]", Platform::describe(platforms))
}
