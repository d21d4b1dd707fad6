//! A decision as people and scripts get it.

use flotilla_compat::ChannelName;
use flotilla_signing::{Digest, PublicKey};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shipments::{ExpectedStep, expected};
use super::{advice, remarks, wording};
use crate::channel::{Move, Pace, ShipmentId, Step};
use crate::config::Percent;
use crate::ledger::{Entry, Event, State, Waiver};
use crate::plan::commands::configure::{Apply, first_entry};
use crate::plan::commands::decision::{Change, Decision, Leg, Process};
use crate::plan::commands::request::Request;
use crate::plan::review::issue::Issue;
use crate::plan::review::policy::{Flag, Verdict, verdict};
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::team::{Approval, Author, Waiting};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub action: String,
    pub summary: String,
    pub channel: Option<ChannelName>,
    /// The first has the advice.
    pub blockers: Vec<Problem>,
    /// The flags that would each get past some of the blockers.
    #[serde(default)]
    pub flags: Vec<Flag>,
    /// How what the channel offers moves.
    pub changes: Vec<Change>,
    /// The other channels that go on offering what this stops.
    #[serde(default)]
    pub still_offered_on: Vec<ChannelName>,
    pub waivers: Vec<Waiver>,
    /// What a person should know before agreeing. A plan that is blocked has none.
    pub notes: Vec<String>,
    /// For a shipment, the steps that it is expected to take.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub way: Vec<ExpectedStep>,
    /// The open shipment that is doing what was asked already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub under_way: Option<ShipmentId>,
    /// What the ledger entry would hold. Empty when there is nothing to do.
    pub events: Vec<Event>,
    /// How many people other than the proposer must agree.
    pub approvals_needed: u8,
    /// Whether the releases that it stops are stopped at once, though the rest needs approval.
    pub withdraws_at_once: bool,
    /// Set if the entry proposes or approves the change, and does not yet carry it out.
    pub waiting: Option<Waiting>,
    /// What later entries will hold: once the waiting is over, or for a shipment, at once.
    pub deferred: Vec<Event>,
    /// Set if the entry carries out a proposal.
    pub approval: Option<Approval>,
    /// Why its author may not ask for it, though they may read it.
    #[serde(skip)]
    pub forbidden: Option<Problem>,
    #[serde(skip)]
    digest: Option<Digest>,
    #[serde(skip)]
    sends_more: bool,
}

/// Plans the first entry of a ledger.
pub fn initialize(ledger_key: PublicKey, request: &Apply) -> Result<Plan> {
    let intent = first_entry(ledger_key, request)?;
    let refusal = |issue| if let Issue::Invalid(problem) = issue { Some(problem) } else { None };
    Ok(Plan {
        action: intent.action.to_owned(),
        summary: intent.summary,
        blockers: intent.findings.0.into_iter().filter_map(|found| refusal(found.issue)).collect(),
        events: intent.events,
        ..Plan::default()
    })
}

impl Plan {
    /// `world` is as it is now, and `at` the time for which the request is scheduled.
    pub(crate) fn of(world: World, request: &Request, at: Option<Timestamp>, decision: Decision) -> Self {
        let digest = Some(decision.digest());
        let sends_more = decision.sends_more(world.state);
        let mut blockers =
            Vec::from_iter(decision.blockers.iter().map(|found| wording::problem(world, &decision, found)));
        if let Some((first, others)) = blockers.split_first_mut()
            && let Some(advised) = advice::add(first, world, request, at, &decision)
        {
            *first = advised;
            // A way that was found gets past them all, and the hint of another could contradict it.
            others.iter_mut().for_each(|other| other.hint = None);
        }
        let flag = |issue| {
            if let Verdict::Waive(flag) = verdict(decision.purpose, issue) { Some(flag) } else { None }
        };
        let mut flags = Vec::from_iter(decision.blockers.iter().filter_map(|found| flag(&found.issue)));
        flags.sort();
        flags.dedup();
        let mut waivers = Vec::new();
        for step in std::iter::once(&decision).chain(decision.way.iter().map(|leg| &leg.decision)) {
            for waiver in step.waived.iter().map(|waived| wording::waiver(world, step, waived)) {
                waivers.extend((!waivers.contains(&waiver)).then_some(waiver));
            }
        }
        let notes = if blockers.is_empty() { remarks::all(world, &decision) } else { Vec::new() };

        let Process { withdraws_at_once, waiting, mut deferred, approval, .. } = decision.process;
        let mut changes = decision.changes;
        let start = world.at(at).now;
        let is_at_once =
            |leg: &&Leg| leg.at.is_some_and(|at| at <= start) && !leg.decision.offered().is_empty();
        for Leg { decision: step, .. } in decision.way.iter().take_while(is_at_once) {
            deferred.extend(step.events.iter().cloned());
            changes.extend(step.changes.iter().cloned());
        }
        Self {
            action: decision.action.to_owned(),
            summary: decision.summary,
            channel: decision.channel,
            blockers,
            flags,
            changes,
            under_way: decision.under_way,
            way: expected(&decision.way, world.now),
            still_offered_on: decision.still_offered_on,
            waivers,
            notes,
            events: decision.events,
            approvals_needed: decision.approvals_needed,
            withdraws_at_once,
            deferred,
            approval,
            forbidden: None,
            digest,
            sends_more: waiting.is_none() && sends_more,
            waiting,
        }
    }

    /// Identifies what was agreed to. It covers no wording, count or time.
    pub fn digest(&self) -> Digest {
        self.digest.unwrap_or(Digest::UNKNOWN)
    }

    /// Whether its entry sends some client code that it was not sent before.
    pub fn sends_more(&self) -> bool {
        self.sends_more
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
            approvals_missing: Waiting::missing(open.needed, open.approvals.len()),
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

    /// Whether it stores a shipment, whose first steps should then be taken.
    pub fn opens_shipment(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::ShipmentOpened { .. }))
    }

    /// Whether it offers a release to only a part of the fleet.
    pub fn starts_rollout(&self) -> bool {
        let is_partial = |one: &Move| matches!(&one.step, Step::Roll(share) if share.percent < Percent::ALL);
        let mut moves = self.events.iter().chain(&self.deferred).flat_map(Event::moves);
        (self.sends_more || !self.way.is_empty()) && moves.any(is_partial)
    }

    /// Whether it leaves something for a tick to judge or to do.
    pub fn needs_ticks(&self) -> bool {
        let is_timed = |event: &Event| match event {
            Event::SideOpened { pace, expires, .. } => expires.is_some() || matches!(pace, Pace::Delayed(_)),
            _ => false,
        };
        self.starts_rollout()
            || self.events.iter().any(is_timed)
            || self.way.iter().any(|step| !step.is_immediate)
    }

    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        self.events.iter().flat_map(Event::moves)
    }

    /// Fails with the first blocker, if there is one.
    pub fn check(&self) -> Result<()> {
        self.blockers.first().cloned().map_or(Ok(()), Err)
    }
}
