//! What a command wants, before any review.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Platform, ReleaseId};
use foldhash::HashMap;

use crate::channel::{Catalogue, ShipmentId};
use crate::ledger::{Entry, Event};
use crate::plan::review::issue::{Findings, Issue};
use crate::plan::review::policy::{Flag, Purpose};
use crate::problem::Problem;

#[derive(Debug, Clone, Default)]
pub(crate) struct Intent {
    pub(crate) action: &'static str,
    pub(crate) summary: String,
    pub(crate) channel: Option<ChannelName>,
    /// That channel as it stands, if the command has had to work it out.
    pub(crate) before: Option<Catalogue>,
    pub(crate) events: Vec<Event>,
    /// What kept part of the request from becoming events.
    pub(crate) findings: Findings,
    pub(crate) notes: Vec<String>,
    /// What a retreat would stop, were it not stopped already.
    pub(crate) stopped_before: BTreeSet<(ReleaseId, Platform)>,
    /// The other channels that go on offering what it stops.
    pub(crate) still_offered_on: Vec<ChannelName>,
    /// For a step, the flags that were given with its shipment or its ramp, each with its reason if it takes one.
    pub(crate) granted: BTreeMap<Flag, Option<String>>,
    /// The open shipment that is doing what was asked already.
    pub(crate) under_way: Option<ShipmentId>,
    /// Set where the request alone does not tell its row in the policy table.
    pub(crate) purpose: Option<Purpose>,
}

impl Intent {
    pub(crate) fn new(action: &'static str, summary: String) -> Self {
        debug_assert!(Entry::ACTIONS.contains(&action));
        Self { action, summary, ..Self::default() }
    }

    pub(crate) fn refuse(&mut self, problem: Problem) {
        self.findings.add(None, Issue::Invalid(problem));
    }

    /// Takes in what the same request does on a further channel.
    pub(super) fn absorb(&mut self, part: Self) {
        let place = part.channel.map(|channel| format!("on {channel}: ")).unwrap_or_default();
        self.events.extend(part.events);
        self.findings.0.extend(part.findings.0);
        self.notes.extend(part.notes.iter().map(|note| format!("{place}{note}")));
    }
}

/// Sentences that hold on some platforms. Each is said once, in the order in which it came.
#[derive(Debug, Default)]
pub(crate) struct Notes(HashMap<String, (usize, Vec<Platform>)>);

impl Notes {
    pub(crate) fn add(&mut self, platform: Platform, note: String) {
        let next = self.0.len();
        let (_, platforms) = self.0.entry(note).or_insert((next, Vec::new()));
        if !platforms.contains(&platform) {
            platforms.push(platform);
        }
    }

    pub(crate) fn finish(self) -> impl Iterator<Item = String> {
        let mut notes = Vec::from_iter(self.0);
        notes.sort_by_key(|(_, (rank, _))| *rank);
        notes.into_iter().map(|(note, (_, platforms))| located(&note, &platforms))
    }
}

/// Adds where something holds to its sentence.
pub(crate) fn located(sentence: &str, platforms: &[Platform]) -> String {
    if platforms.is_empty() {
        sentence.to_owned()
    } else {
        format!("{sentence} [{}]", Platform::describe(platforms))
    }
}
