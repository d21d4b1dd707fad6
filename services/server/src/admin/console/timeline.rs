//! The steps that a release has taken on a channel, and those to come.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, ReleaseId};
use flotilla_workflows::plan::ExpectedStep;
use flotilla_workflows::{Entry, Result, Status, Via, printable};
use maud::{Markup, html};

use super::Visit;
use super::parts::{self, Tone};
use super::query::link;

const STEPS_SHOWN: usize = 12;

pub(super) struct Step {
    pub(super) entry: Entry,
    pub(super) tone: Tone,
    /// Short enough for a chart.
    pub(super) label: String,
    /// Whether the judging of the release began again here.
    pub(super) restarts: bool,
}

/// The latest entries, from `first` on, that moved any of the releases. The oldest comes first.
pub(super) fn taken(
    visit: &Visit,
    channel: &ChannelName,
    releases: &[ReleaseId],
    first: u64,
) -> Result<Vec<Step>> {
    let state = visit.control.state();
    let mut steps = BTreeMap::new();
    for id in releases {
        let tracks = state.platform_tracks(channel, &id.component);
        for offering in tracks.filter_map(|track| track.offering(&id.version)) {
            for (rank, (seq, status, percent)) in
                offering.steps().enumerate().filter(|(_, step)| step.0 >= first)
            {
                steps.insert(seq, (status, percent, rank > 0 && seq == offering.round));
            }
        }
    }
    let hidden = steps.len().saturating_sub(STEPS_SHOWN);
    let mut taken = Vec::new();
    for (seq, (status, percent, restarts)) in steps.into_iter().skip(hidden) {
        let (tone, label) = match status {
            Status::Live => (Tone::Active, percent.to_string()),
            Status::Halted => (Tone::Warning, "Halted".to_owned()),
            Status::Withdrawn => (Tone::Bad, "Withdrawn".to_owned()),
        };
        taken.push(Step { entry: visit.control.ledger().entry(seq)?, tone, label, restarts });
    }
    Ok(taken)
}

pub(super) fn by_whom(entry: &Entry) -> String {
    match entry.via {
        Via::Timer => "automatically".to_owned(),
        Via::Store | Via::Token { .. } | Via::Oidc { .. } => format!("by {}", printable(&entry.actor)),
    }
}

pub(super) fn past(steps: &[Step]) -> Markup {
    html! { @for Step { entry, tone, restarts, .. } in steps { li.done.(tone.class()) {
        a.sentence href=(link("/entry", &[("seq", &entry.seq)])) { (entry.summary) }
        small { (parts::time(entry.at)) ", " (by_whom(entry)) @if let Some(reason) = &entry.reason { ": " (printable(reason)) } }
        @if *restarts { small { "The judging began again here." } }
    } } }
}

pub(super) fn to_come(steps: &[ExpectedStep]) -> Markup {
    html! { @for step in steps { li.plain {
        span.sentence { (step.summary) }
        small { @match step.at { _ if step.is_immediate => "Now", Some(at) => { "From " (parts::time(at)) }, None => "No date can be given" } }
    } } }
}
