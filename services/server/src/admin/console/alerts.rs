//! What needs attention, and what is under way, each with the way to its page.

use flotilla_compat::{ChannelName, ReleaseId, listed};
use flotilla_control::Attention;
use flotilla_workflows::Proposal;
use flotilla_workflows::plan::ShipmentReport;
use maud::{Markup, html};

use super::parts::{self, Tone, badge};
use super::query::link;
use super::{Visit, advice, proposal, rollout, shipments};

fn alert(tone: Tone, label: &str, text: Markup, actions: Markup) -> Markup {
    html! { li.alert.(tone.class()) { (badge(tone, label)) div.text { (text) } div.actions { (actions) } } }
}

fn button(place: String, words: &str) -> Markup {
    html! { a.button href=(place) { (words) } }
}

/// It stops the release on every platform, and is only for those who may.
pub(super) fn halt_button(visit: &Visit, channel: &ChannelName, id: &ReleaseId) -> Markup {
    let plan = link("/plan", &[("action", &"halt"), ("channel", channel), ("component", id)]);
    html! { @if visit.may_halt(channel, &id.component) {
        a.button.danger href=(plan) aria-label={ "Halt " (id) " on " (channel) } { "Halt " (id.version) }
    } }
}

pub(super) fn open_proposal(open: &Proposal) -> Markup {
    let is_agreed = open.is_agreed();
    let text = html! {
        strong.sentence { (open.summary) }
        small { "Proposed by " (open.proposer.person) @if !is_agreed { ", with " (open.approvals.len()) " of " (open.needed) " approvals" } @if let Some(at) = open.at { ", for " (parts::time(at)) } }
    };
    let review = html! { a.button.primary[!is_agreed] href=(proposal::url(open.id)) { "Review" } };
    alert(Tone::Active, if is_agreed { "Scheduled" } else { "Approval" }, text, review)
}

pub(super) fn shipment(visit: &Visit, report: &ShipmentReport) -> Markup {
    let (tone, word) = shipments::state(report);
    let text = html! { strong { (report.id) " to " (report.channel) ": " (listed(&report.releases)) } (shipments::waits(visit, report)) };
    alert(tone, &word, text, button("/shipments".to_owned(), "Details"))
}

pub(super) fn of(visit: &Visit, attention: &Attention) -> Markup {
    let details = |channel, component| button(rollout::url(channel, component), "Details");
    let channel_page = |channel: &ChannelName| button(link("/channel", &[("channel", channel)]), "Details");
    let (tone, actions) = match attention {
        Attention::Stopped(report) => return shipment(visit, report),
        Attention::Approval(open) => return open_proposal(open),
        Attention::Incident(incident) => {
            (Tone::Bad, button(link("/entry", &[("seq", &incident.entry)]), "How it began"))
        }
        Attention::Broken { channel, .. } => (Tone::Bad, channel_page(channel)),
        Attention::Failing { channel, worry } => (
            Tone::Bad,
            html! { (details(channel, &worry.release.component)) (halt_button(visit, channel, &worry.release)) },
        ),
        Attention::Halted { channel, release, .. } => (Tone::Warning, details(channel, &release.component)),
        Attention::Doomed(blocked) => (Tone::Warning, button(proposal::url(blocked.proposal), "Review")),
        Attention::Void(void) => (Tone::Warning, button(proposal::url(void.id), "See why")),
        Attention::Blocked { side, .. } => (Tone::Warning, channel_page(&side.name)),
        Attention::Retired { channel, retired } => (Tone::Warning, details(channel, &retired.component)),
        Attention::Upkeep { .. } => (Tone::Warning, html! {}),
    };
    alert(tone, attention.label(), advice::with_buttons(visit, &attention.to_string(), None), actions)
}

pub(super) fn list(alerts: &[Markup]) -> Markup {
    html! { @if !alerts.is_empty() { ul.alerts { @for alert in alerts { (alert) } } } }
}
