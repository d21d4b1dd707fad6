//! The path that every request takes: its events, the review of those, and the table's verdicts.

use std::collections::BTreeSet;
use std::sync::Arc;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_signing::Digest;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use super::rename;
use super::request::Request;
use super::side_stops;
use crate::channel::{Move, Offering, ShipmentId, Track};
use crate::config::{Percent, Renamed};
use crate::ledger::{Event, State};
use crate::plan::review::amendments::Amended;
use crate::plan::review::issue::Found;
use crate::plan::review::place::ChannelChange;
use crate::plan::review::policy::{Flag, Purpose, Verdict, verdict};
use crate::plan::review::{approvals_needed, review};
use crate::plan::world::World;
use crate::problem::Result;
use crate::release::Release;
use crate::team::{Approval, End, Waiting, checked_reason};

/// A plan before it is put into words.
#[derive(Debug, Clone)]
pub(crate) struct Decision {
    pub(crate) purpose: Purpose,
    pub(crate) action: &'static str,
    pub(crate) summary: String,
    pub(crate) channel: Option<ChannelName>,
    pub(crate) events: Vec<Event>,
    pub(crate) notes: Vec<String>,
    pub(crate) stopped_before: BTreeSet<(ReleaseId, Platform)>,
    pub(crate) still_offered_on: Vec<ChannelName>,
    /// The state that the change itself leads to.
    pub(crate) after: State,
    pub(crate) channels: Vec<ChannelChange>,
    pub(crate) changes: Vec<Change>,
    /// Of the releases that it offers or amends, those that had been amended before it.
    pub(crate) amended: Vec<Arc<Release>>,
    pub(crate) blockers: Vec<Found>,
    pub(crate) waived: Vec<Waived>,
    pub(crate) warnings: Vec<Found>,
    pub(crate) approvals_needed: u8,
    pub(crate) process: Process,
    /// For a shipment, the steps that it is expected to take.
    pub(crate) way: Vec<Leg>,
    pub(crate) under_way: Option<ShipmentId>,
}

/// One step of a shipment's way.
#[derive(Debug, Clone)]
pub(crate) struct Leg {
    /// `None` if it is, or comes after, a retirement that only a person can make.
    pub(crate) at: Option<Timestamp>,
    pub(crate) decision: Decision,
}

/// What sets a proposal, or its approval, apart from the change itself.
#[derive(Debug, Clone, Default)]
pub(crate) struct Process {
    /// The digest of the change itself, which proposing or approving it does not alter.
    pub(crate) bound: Option<Digest>,
    pub(crate) withdraws_at_once: bool,
    pub(crate) waiting: Option<Waiting>,
    pub(crate) deferred: Vec<Event>,
    pub(crate) approval: Option<Approval>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Waived {
    pub(crate) found: Found,
    pub(crate) flag: Flag,
    pub(crate) reason: Option<String>,
}

/// What is offered before and after, on the platforms where it moves alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// Set for another channel than the plan's own.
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

pub(crate) fn decide(world: World, request: &Request) -> Result<Decision> {
    let renamed = match request {
        Request::Apply(apply) => rename::pending(world.state, &apply.config)?,
        _ => Renamed::default(),
    };
    if renamed.is_empty() {
        return review_request(world, request);
    }
    let mut decision = review_request(World { state: &world.state.renamed(&renamed), ..world }, request)?;
    decision.summary = format!("{}; {}", rename::summary(&renamed), decision.summary);
    decision.notes.extend(rename::notes(&renamed));
    decision.events.insert(0, Event::Renamed { renamed });
    Ok(decision)
}

fn review_request(world: World, request: &Request) -> Result<Decision> {
    let mut intent = request.intent(world)?;
    side_stops::carry_down(world, &mut intent)?;
    side_stops::note_left_halted(world.state, &mut intent);
    let Intent {
        action,
        summary,
        channel,
        before,
        events,
        mut findings,
        notes,
        stopped_before,
        still_offered_on,
        granted,
        under_way,
        purpose,
    } = intent;
    let after = world.state.with(&events, world.now)?;
    let channels =
        ChannelChange::all(world.state, &after, &events, channel.as_ref(), before, &stopped_before)?;
    review(world, &after, &events, &channels, &stopped_before, &mut findings)?;

    let purpose = purpose.unwrap_or_else(|| request.purpose(channels.iter().any(ChannelChange::sends_more)));
    let approvals_needed =
        if purpose.is_agreed() { 0 } else { approvals_needed(world.state, &after, &channels, &events) };
    let mut decision = Decision {
        purpose,
        action,
        summary,
        changes: channels.iter().flat_map(|change| changes(change, channel.as_ref())).collect(),
        amended: amended_before(world.state, &events),
        channel,
        events,
        notes,
        stopped_before,
        still_offered_on,
        approvals_needed,
        under_way,
        after,
        channels,
        ..Decision::nothing(world)
    };
    for found in findings.0 {
        decision
            .judge(found, |flag| granted.get(&flag).cloned().or_else(|| request.pass(flag, world.author)));
    }
    for reason in decision.waived.iter().filter_map(|waived| waived.reason.as_deref()) {
        checked_reason(reason)?;
    }
    Ok(decision)
}

impl Decision {
    /// The decision to do nothing.
    pub(crate) fn nothing(world: World) -> Self {
        Self {
            purpose: Purpose::Upkeep,
            action: "",
            summary: String::new(),
            channel: None,
            events: Vec::new(),
            notes: Vec::new(),
            stopped_before: BTreeSet::new(),
            still_offered_on: Vec::new(),
            after: world.state.clone(),
            channels: Vec::new(),
            changes: Vec::new(),
            amended: Vec::new(),
            blockers: Vec::new(),
            waived: Vec::new(),
            warnings: Vec::new(),
            approvals_needed: 0,
            process: Process::default(),
            way: Vec::new(),
            under_way: None,
        }
    }

    /// Files an issue as the table says. `pass` tells whether a flag was given, and with what reason.
    pub(crate) fn judge(&mut self, found: Found, pass: impl Fn(Flag) -> Option<Option<String>>) {
        match verdict(self.purpose, &found.issue) {
            Verdict::Block => self.blockers.push(found),
            Verdict::Waive(flag) => match pass(flag) {
                Some(reason) => self.waived.push(Waived { found, flag, reason }),
                None => self.blockers.push(found),
            },
            Verdict::Warn => self.warnings.push(found),
            Verdict::Allow => {}
        }
    }

    /// Whether some client would be sent what it was not sent before.
    pub(crate) fn sends_more(&self, before: &State) -> bool {
        let is_opened = |event: &Event| matches!(event, Event::SideOpened { .. });
        self.channels.iter().any(ChannelChange::sends_more)
            || self.events.iter().any(is_opened)
            || Amended::all(before, &self.after, &self.events).any(|amended| !amended.only_narrows())
    }

    pub(crate) fn moves(&self) -> impl Iterator<Item = &Move> {
        self.events.iter().flat_map(Event::moves)
    }

    /// The releases that it offers.
    pub(crate) fn offered(&self) -> Vec<&ReleaseId> {
        let offered = self.moves().filter(|one| one.step.offers()).map(|one| &one.release);
        BTreeSet::from_iter(offered).into_iter().collect()
    }

    /// Identifies what is agreed to. It covers no wording, count or time, so it survives a new
    /// version of Flotilla and other people's unrelated commits.
    pub(crate) fn digest(&self) -> Digest {
        if let Some(bound) = self.process.bound {
            return bound;
        }
        let is_covered = |event: &&Event| match event {
            // The key of a new component is random, and made only when the change is committed.
            Event::KeySet { .. } => self.purpose != Purpose::Configure,
            // Which proposals a stop voids is up to other people.
            Event::ProposalEnded { end: End::Void, .. } => self.channel.is_none(),
            _ => true,
        };
        let events = Vec::from_iter(self.events.iter().filter(is_covered));
        let blockers = Vec::from_iter(self.blockers.iter().filter(|found| !found.issue.is_timed()));
        let waived = Vec::from_iter(self.waived.iter().filter(|waived| !waived.found.issue.is_timed()));
        let changes = Vec::from_iter(self.changes.iter().map(|change| {
            let Change { component, platforms, from, from_percent, to, to_percent: percent, .. } = change;
            AgreedChange { component, platforms, from, from_percent, to, percent }
        }));
        // These types hold no map with a non-text key, which is the only way that this can fail.
        let mut covered =
            serde_json::to_vec(&(self.action, events, changes, blockers, waived)).unwrap_or_default();
        for release in &self.amended {
            covered.extend(serde_json::to_vec(&(&release.amendment, &release.notes)).unwrap_or_default());
        }
        Digest::of(covered)
    }
}

fn amended_before(state: &State, events: &[Event]) -> Vec<Arc<Release>> {
    let mut concerned = BTreeSet::new();
    for event in events {
        concerned.extend(event.moves().iter().filter(|one| one.step.offers()).map(|one| &one.release));
        match event {
            Event::Amended { release, .. } => concerned.extend([release]),
            Event::ShipmentOpened { cargo } => concerned.extend(cargo.releases.keys()),
            _ => {}
        }
    }
    let releases = concerned.into_iter().filter_map(|id| state.find(id));
    releases.filter(|release| !release.amendment.is_empty()).cloned().collect()
}

fn changes(change: &ChannelChange, own_channel: Option<&ChannelName>) -> Vec<Change> {
    let ChannelChange { before, after, .. } = change;
    let ends = |name, platform| {
        let of = |pick: fn(&Track) -> Option<&Offering>| {
            [before, after].map(|side| {
                side.track(name, platform).and_then(pick).map(|one| (one.version.clone(), one.share.percent))
            })
        };
        // Under a rollout that stays as it is, the baseline may still move.
        [of(Track::top), of(Track::baseline)].into_iter().find(|[from, to]| from != to)
    };
    let mut changes: Vec<Change> = Vec::new();
    for (name, listing) in &after.components {
        for &platform in &listing.platforms {
            let Some([from, to]) = ends(name, platform) else { continue };
            let (from, from_percent) = from.unzip();
            let (to, to_percent) = to.unzip();
            let channel = Some(after.channel.clone()).filter(|channel| Some(channel) != own_channel);
            let here = Change {
                channel,
                component: name.clone(),
                platforms: vec![platform],
                from,
                from_percent,
                to,
                to_percent,
            };
            match changes
                .iter_mut()
                .find(|known| Change { platforms: vec![platform], ..(**known).clone() } == here)
            {
                Some(known) => known.platforms.push(platform),
                None => changes.push(here),
            }
        }
    }
    changes
}
