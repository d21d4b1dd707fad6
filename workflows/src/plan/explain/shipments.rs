//! Shipments, ramps and scheduled changes, as people and scripts get them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use flotilla_compat::{ChannelName, ReleaseId, counted, listed};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::waits::{Awaited, awaited, minute};
use crate::channel::{Shipment, ShipmentEnd, ShipmentId};
use crate::plan::commands::decision::Leg;
use crate::plan::commands::ramp::running;
use crate::plan::commands::request::Request;
use crate::plan::commands::shipment_control::NoteWait;
use crate::plan::review::policy::Purpose;
use crate::plan::shipping;
use crate::plan::shipping::agenda::{Agenda, Signals};
use crate::plan::shipping::forecast::forecast;
use crate::plan::shipping::wait::Wait;
use crate::plan::world::World;
use crate::problem::Result;
use crate::team::{Proposal, Waiting};

const AND_FOR: &str = "\nand for ";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShipmentReport {
    /// Like `s12`, or for a scheduled change, its proposal.
    pub id: String,
    pub channel: ChannelName,
    pub state: ShipmentState,
    /// `None` once it has ended.
    pub waits_for: Option<String>,
    /// When the first of its waits that have a time ends.
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    pub releases: Vec<ReleaseId>,
    pub end: Option<ShipmentEnd>,
    /// The steps to come, where they were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub way: Vec<ExpectedStep>,
}

/// One sentence, and then a line for each further wait and each remedy.
impl fmt::Display for ShipmentReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.id, self.channel)?;
        if !self.releases.is_empty() {
            write!(f, " ({})", listed(&self.releases))?;
        }
        match (&self.waits_for, self.end) {
            (Some(waits_for), _) => write!(f, " waits for {}", waits_for.replace('\n', "\n  ")),
            (None, Some(end)) => write!(f, " is {end}"),
            (None, None) => write!(f, " is {}", self.state),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ShipmentState {
    Waiting,
    /// It has reached its goal, or later shipments have taken that over.
    Done,
    /// A halt has stopped it, on some platform at least, or it was cancelled.
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExpectedStep {
    /// The earliest time for it. `None` from the first retirement that only a person can make.
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    /// Whether it needs no waiting.
    pub is_immediate: bool,
    pub summary: String,
}

pub(super) fn expected(way: &[Leg], now: Timestamp) -> Vec<ExpectedStep> {
    let step = |leg: &Leg| {
        let summary = &leg.decision.summary;
        let summary = match leg.decision.purpose {
            Purpose::Retire => format!("by hand, as no support window does it: {summary}"),
            // The shipment has no id until it is stored.
            _ => summary.rsplit_once(", for s").map_or(summary.as_str(), |(what, _)| what).to_owned(),
        };
        ExpectedStep { at: leg.at, is_immediate: leg.at.is_some_and(|at| at <= now), summary }
    };
    way.iter().map(step).collect()
}

/// One line for each thing that is waited for, and then one for each remedy.
fn joined(awaited: &[Awaited]) -> String {
    let waits = Vec::from_iter(awaited.iter().map(|one| one.text.as_str())).join(AND_FOR);
    let remedies = BTreeSet::from_iter(awaited.iter().filter_map(|one| one.remedy.as_ref()));
    remedies.into_iter().fold(waits, |text, remedy| format!("{text}\n{remedy}"))
}

impl Agenda {
    /// Each shipment and ramp that is on it, with its channel.
    fn owners(&self) -> BTreeMap<ShipmentId, &ChannelName> {
        let due = self.due.iter().filter_map(|due| due.id.zip(due.decision.channel.as_ref()));
        due.chain(self.waits.iter().map(|waiting| (waiting.id, &waiting.channel))).collect()
    }

    /// For each shipment and ramp that the signals hold back, what it waits for on their account.
    pub fn judged(&self, world: World) -> BTreeMap<ShipmentId, String> {
        let judged = |id| {
            let mut awaited = awaited(world, id, &self.waits);
            awaited.retain(|one| one.rests_on_signals);
            (!awaited.is_empty()).then(|| (id, joined(&awaited)))
        };
        self.owners().into_keys().filter_map(judged).collect()
    }

    /// The requests that put each new wait in the ledger. The times of a plain ramp are there already, and so is a stop.
    pub fn news(&self, world: World) -> Vec<Request> {
        let mut waits = self.waits.clone();
        waits.retain(|waiting| !matches!(waiting.wait, Wait::Stopped { .. }));
        let news = |(id, channel): (ShipmentId, &ChannelName)| {
            let awaited = awaited(world, id, &waits);
            let is_news = |one: &&Awaited| {
                (!one.is_step_time || world.state.shipment(id).is_some())
                    && world.state.answer_to(one.key).is_none()
            };
            let keys = Vec::from_iter(BTreeSet::from_iter(awaited.iter().filter(is_news).map(|one| one.key)));
            let until = awaited.iter().filter_map(|one| one.until).min();
            let waits_for = Vec::from_iter(awaited.iter().map(|one| one.text.as_str())).join("; and for ");
            (!keys.is_empty()).then(|| {
                Request::NoteWait(NoteWait { shipment: id, channel: channel.clone(), waits_for, until, keys })
            })
        };
        self.owners().into_iter().filter_map(news).collect()
    }
}

impl ShipmentReport {
    /// All that waits, oldest first. `judged` is what each waited for when the evidence was last weighed.
    pub fn open(world: World, judged: &BTreeMap<ShipmentId, String>) -> Result<Vec<Self>> {
        let agenda = Agenda::of(world, Signals::Assumed)?;
        let mut reports = Vec::new();
        for (id, channel) in agenda.owners() {
            let awaited = awaited(world, id, &agenda.waits);
            let due = agenda.due.iter().find(|due| due.id == Some(id));
            let is_stopped =
                agenda.waits.iter().any(|one| one.id == id && matches!(one.wait, Wait::Stopped { .. }));
            // A judgement is about a step whose time has come: a ramp's, or a retirement.
            let is_retirement_due =
                agenda.waits.iter().any(|one| one.id == id && one.until.is_some_and(|at| at <= world.now));
            let judged = judged.get(&id).filter(|_| due.is_some() || is_retirement_due).cloned();
            let next_tick = due.map(|due| format!("the next tick, to {}", due.decision.summary));
            let others = (!awaited.is_empty()).then(|| joined(&awaited));
            let mut waits_for = Vec::from_iter(judged.or(next_tick).into_iter().chain(others)).join(AND_FOR);
            if !is_stopped && is_at_dead_end(world, &agenda, channel, id) {
                waits_for += &format!(
                    "\nnothing that is under way will end that; ship a later release in its place, or run: flotilla cancel {id}"
                );
            }
            let releases = match world.state.shipment(id) {
                Some(shipment) => shipment.releases().cloned().collect(),
                None => ramping(world, channel, id)?,
            };
            reports.push(Self {
                id: id.to_string(),
                channel: channel.clone(),
                state: if is_stopped { ShipmentState::Stopped } else { ShipmentState::Waiting },
                waits_for: Some(waits_for),
                until: awaited.iter().filter_map(|one| one.until).min(),
                releases,
                end: None,
                way: Vec::new(),
            });
        }
        Ok(reports)
    }

    /// Those that have ended and are still in the state, oldest first.
    pub fn ended(world: World) -> Vec<Self> {
        let report = |shipment: &Shipment| {
            let end = shipment.end?;
            Some(Self {
                id: shipment.id.to_string(),
                channel: shipment.cargo.channel.clone(),
                state: if end == ShipmentEnd::Cancelled {
                    ShipmentState::Stopped
                } else {
                    ShipmentState::Done
                },
                waits_for: None,
                until: None,
                releases: shipment.cargo.releases.keys().cloned().collect(),
                end: Some(end),
                way: Vec::new(),
            })
        };
        world.state.shipments().filter_map(report).collect()
    }

    /// The changes to a channel that wait for their time.
    pub fn scheduled(world: World) -> Vec<Self> {
        let report = |proposal: &Proposal| {
            let at = proposal.at?;
            let approvals = match Waiting::missing(proposal.needed, proposal.approvals.len()) {
                0 => String::new(),
                missing => format!("{}, and for ", counted(missing, "approval")),
            };
            Some(Self {
                id: proposal.id.to_string(),
                channel: proposal.request["scope"]["channel"].as_str()?.parse().ok()?,
                state: ShipmentState::Waiting,
                waits_for: Some(format!("{approvals}the time to {}, until {}", proposal.summary, minute(at))),
                until: Some(at),
                releases: serde_json::from_value(proposal.request["releases"].clone()).unwrap_or_default(),
                end: None,
                way: Vec::new(),
            })
        };
        world.state.open_proposals().filter_map(report).collect()
    }

    /// Adds the steps to come, as far as they would come by themselves.
    pub fn foresee(&mut self, world: World) -> Result<()> {
        if let Ok(id) = self.id.parse() {
            self.way = expected(&forecast(world, &self.channel, id)?.legs, world.now);
        }
        Ok(())
    }
}

/// Whether the review refuses its next step, and still would once all else had run its course.
fn is_at_dead_end(world: World, agenda: &Agenda, channel: &ChannelName, id: ShipmentId) -> bool {
    let is_blocked = |waits: &[shipping::wait::Waiting]| {
        waits.iter().any(|one| one.id == id && one.until.is_none() && matches!(one.wait, Wait::Blocked(_)))
    };
    is_blocked(&agenda.waits) && forecast(world, channel, id).is_ok_and(|played| is_blocked(&played.waits))
}

/// The releases whose ramps one promotion began.
fn ramping(world: World, channel: &ChannelName, id: ShipmentId) -> Result<Vec<ReleaseId>> {
    let catalogue = world.state.catalogue(channel)?;
    let ramps = running(world.state, &catalogue).into_iter();
    let own = ramps.filter(|(.., offering)| offering.cohort == id.0).map(|(release, ..)| release.clone());
    Ok(BTreeSet::from_iter(own).into_iter().collect())
}
