//! What needs attention, and then every component on every channel.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version, listed};
use flotilla_control::api::{Fleet, GetFleet, GetStatus};
use flotilla_control::{Status, TrackStatus};
use flotilla_workflows::{End, Incident, Proposal, Result};
use jiff::SignedDuration;
use maud::{Markup, html};

use super::parts::{self, Tone, badge};
use super::query::link;
use super::{Answer, Page, Visit, charts, figures, pick, rollout, shipments};

const STAGED_SHOWN: usize = 3;
const VOID_SHOWN: usize = 3;
const VOID_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(72);

fn alert(tone: Tone, kind: &str, text: Markup, actions: Markup) -> Markup {
    html! { li.alert.(tone.class()) { (badge(tone, kind)) div.text { (text) } div.actions { (actions) } } }
}

/// It stops the release on every platform.
fn halt_button(channel: &ChannelName, component: &Name, version: &Version) -> Markup {
    let id = ReleaseId::new(component, version);
    html! { a.button.danger href=(link("/plan", &[("action", &"halt"), ("channel", channel), ("component", &id)])) aria-label={ "Halt " (id) " on " (channel) } { "Halt " (version) } }
}

pub(super) fn incident(incident: &Incident) -> Markup {
    let details = html! { a.button href=(link("/entry", &[("seq", &incident.entry)])) { "How it began" } };
    alert(Tone::Bad, "Incident", html! { span.sentence { (incident) } }, details)
}

pub(super) fn proposal(open: &Proposal) -> Markup {
    let is_agreed = open.is_agreed();
    let text = html! {
        strong.sentence { (open.summary) }
        small { "Proposed by " (open.proposer.person) @if !is_agreed { ", with " (open.approvals.len()) " of " (open.needed) " approvals" } @if let Some(at) = open.at { ", for " (parts::time(at)) } }
    };
    let review = html! { a.button.primary[!is_agreed] href=(super::proposal::url(open.id)) { "Review" } };
    alert(Tone::Active, if is_agreed { "Scheduled" } else { "Approval" }, text, review)
}

/// Those that somebody may still be counting on: they are recent, and have not been proposed again.
fn void_proposals(visit: &Visit) -> Vec<Markup> {
    let mut later = BTreeSet::new();
    let newest = visit.control.state().proposals().rev().filter(|one| later.insert(&one.summary));
    let is_recent = |void: &&Proposal| {
        let at = void.at.or_else(|| Some(visit.control.ledger().entry(void.id.entry()).ok()?.at));
        at.is_some_and(|at| visit.control.now().duration_since(at) < VOID_SHOWN_FOR)
    };
    let void = newest.filter(|one| one.end == Some(End::Void)).take(VOID_SHOWN).filter(is_recent);
    let shown = |void: &Proposal| {
        let text = html! { strong.sentence { (void.summary) } small { "Proposed by " (void.proposer.person) ", and it will not happen" } };
        alert(
            Tone::Warning,
            "Void",
            text,
            html! { a.button href=(super::proposal::url(void.id)) { "See why" } },
        )
    };
    void.map(shown).collect()
}

fn about_releases(visit: &Visit, status: &Status, fleet: Option<&Fleet>) -> Vec<Markup> {
    let mut alerts = Vec::new();
    for (channel, track) in status.tracks() {
        let channel = &channel.name;
        let details = html! { a.button href=(rollout::url(channel, &track.name)) { "Details" } };
        let top = track.rollout.as_ref().map(|rolling| &rolling.version).or(track.version.as_ref());
        let counted = fleet
            .into_iter()
            .flat_map(|fleet| &fleet.channels)
            .filter(|one| one.channel == *channel)
            .flat_map(|one| &one.releases);
        let limit = figures::limit(visit, channel);
        for one in counted.filter(|one| one.component == track.name && Some(&one.version) == top) {
            let Some(worry) = figures::worry(one, limit, track.rollout.is_some()) else { continue };
            let text = html! { strong { (one.component) " " (one.version) } " on " (channel) ": " (worry) };
            alerts.push(alert(Tone::Bad, "Failing", text, html! { (details) @if visit.may_halt(channel, &track.name) { (halt_button(channel, &one.component, &one.version)) } }));
        }
        if let Some(version) = track.halted.first() {
            alerts.push(alert(Tone::Warning, "Halted", html! { strong { (track.name) " " (version) } " on " (channel) " (" (Platform::describe(&track.platforms)) ") waits to be resumed or rolled back" }, details));
        }
    }
    // A component has a row for each group of platforms that stand alike.
    alerts.dedup_by(|a, b| a.0 == b.0);
    alerts
}

fn attention(visit: &Visit, status: &Status, fleet: &Result<Fleet>) -> Vec<Markup> {
    let mut alerts = about_releases(visit, status, fleet.as_ref().ok());
    for report in status.begun_shipments() {
        let (tone, word) = shipments::state(report);
        let text = html! { strong { (report.id) " to " (report.channel) ": " (listed(&report.releases)) } (shipments::waits(report)) };
        alerts.push(alert(tone, &word, text, html! { a.button href="/shipments" { "Details" } }));
    }
    for (channel, retired) in
        status.channels.iter().flat_map(|channel| channel.retired.iter().map(move |one| (&channel.name, one)))
    {
        let text = html! { "On " (channel) ", a retired " strong { (retired.component) } " is run by " (retired.installs) };
        alerts.push(alert(
            Tone::Warning,
            "Retired",
            text,
            html! { a.button href=(rollout::url(channel, &retired.component)) { "Details" } },
        ));
    }
    for (side, why) in status.side_channels.iter().filter_map(|side| Some((side, side.blocked.as_ref()?))) {
        let text = html! { strong { (side.name) } " cannot follow " (side.parent) ": " (why) };
        let details = html! { a.button href=(link("/channel", &[("channel", &side.name)])) { "Details" } };
        alerts.push(alert(Tone::Warning, "Blocked", text, details));
    }
    alerts.extend(status.incidents.iter().map(incident));
    alerts.extend(status.proposals.iter().map(proposal));
    alerts.extend(void_proposals(visit));
    let broken = status.channels.iter().flat_map(|channel| {
        channel.problems.iter().map(|problem| ("Broken set", format!("on {}, {problem}", channel.name)))
    });
    let upkeep = [
        ("Site lags", &status.site_problem),
        ("Unsigned", &status.signing_problem),
        ("HSM", &status.hsm_problem),
        ("Clock", &status.clock_problem),
        ("Counts", &status.counts_problem),
        ("Unproved key", &status.key_problem),
        ("No ticks", &status.ticking_problem),
    ]
    .into_iter()
    .filter_map(|(kind, text)| Some((kind, text.clone()?)))
    .chain(status.moved_to.iter().map(|address| ("Sealed", format!("this store has moved to {address}"))))
    .chain(
        status
            .missing_keys
            .iter()
            .filter(|key| key.is_needed)
            .map(|key| ("Missing key", key.message.clone())),
    );
    let expiring = status.expiries.iter().filter_map(|expiry| Some(("Expiring", expiry.warning.clone()?)));
    let counts = fleet
        .as_ref()
        .map_or_else(|problem| vec![problem.clone()], |fleet| fleet.faults.clone())
        .into_iter()
        .map(|fault| ("Counts", fault.message));
    alerts.extend(
        broken
            .chain(upkeep)
            .chain(expiring)
            .chain(counts)
            .map(|(kind, text)| alert(Tone::Warning, kind, html! { span.sentence { (text) } }, html! {})),
    );
    alerts
}

fn track(visit: &Visit, channel: &ChannelName, track: &TrackStatus, is_split: bool) -> Markup {
    let name = &track.name;
    let top = track.rollout.as_ref().map(|rolling| &rolling.version).or(track.version.as_ref());
    html! {
        div.track {
            div.state {
                @if is_split { small { (Platform::describe(&track.platforms)) } }
                @if let Some(rolling) = &track.rollout {
                    div { (parts::version(name, &rolling.version)) a.badge.active href=(rollout::url(channel, name)) { "Rolling out to " (rolling.percent) } }
                    (charts::bar(Tone::Active, rolling.percent.fraction(), None))
                }
                @for version in track.halted.iter().take(STAGED_SHOWN) { div { (parts::version(name, version)) (badge(Tone::Warning, "Halted")) } }
                @if let Some(version) = &track.version { div { (parts::version(name, version)) @if track.held.iter().any(|held| held.version == *version) { (badge(Tone::Active, "Held")) } @else { (badge(Tone::Good, "Live")) } } }
                @if top.is_none() { span.muted { "Nothing offered" } }
            }
            @if let Some(version) = top.filter(|_| visit.may_halt(channel, name)) { (halt_button(channel, name, version)) }
        }
    }
}

fn staged(visit: &Visit, status: &Status, name: &Name) -> Markup {
    let staged = Vec::from_iter(status.staged.iter().rev().filter(|id| id.component == *name));
    html! {
        div.track {
            div.state {
                @for id in staged.iter().take(STAGED_SHOWN) { div { (parts::version(name, &id.version)) } }
                @if staged.len() > STAGED_SHOWN { a.muted href=(link("/releases", &[("component", name)])) { (parts::number((staged.len() - STAGED_SHOWN) as u64)) " more" } }
                @if staged.is_empty() { span.muted { "None" } }
            }
            @if let Some(button) = staged.first().and_then(|id| pick::promote_button(visit, id)) { (button) }
        }
    }
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let status = visit.call(GetStatus::default())?;
    let fleet = visit.call(GetFleet::default());
    let alerts = attention(visit, &status, &fleet);
    let state = visit.control.state();
    let actions = html! { @if visit.is_manager() { a.button href="/rollback" { "Roll back" } a.button href="/promote" { "Promote" } a.button.primary href="/ship" { "Ship" } } };
    let body = html! {
        (parts::heading("Overview", html! { (status.base_url) " · " a href="/history" { "entry " (status.entry) } @if visit.is_manager() { " · " a href="/doctor" { "Check the deployment" } } }, actions))
        section aria-labelledby="attention" {
            h2 #attention { "Needs attention" }
            @if alerts.is_empty() { p.notice.good { "Nothing needs attention." } } @else { ul.alerts { @for alert in alerts { (alert) } } }
        }
        section aria-labelledby="components" {
            h2 #components { "Components" }
            @if state.all_releases().next().is_none() {
                (parts::empty("Nothing has been staged yet", html! { "Stage a build with " code { "flotilla stage COMPONENT@VERSION --file PATH" } ", or take over a live feed with " code { "flotilla import" } "." }))
            }
            table.board {
                thead { tr { th scope="col" { "Component" } th scope="col" { "Staged" } @for channel in &status.channels { th scope="col" { (channel.name) } } } }
                tbody {
                    @for (name, component) in &state.config().components {
                        tr {
                            th scope="row" { a href=(link("/releases", &[("component", name)])) { (name) } small { (component.kind) } }
                            td data-label="Staged" { (staged(visit, &status, name)) }
                            @for channel in &status.channels {
                                @let tracks = Vec::from_iter(channel.components.iter().filter(|one| one.name == *name));
                                td data-label=(channel.name) { div { @for one in &tracks { (track(visit, &channel.name, one, tracks.len() > 1)) } } }
                            }
                        }
                    }
                }
            }
        }
    };
    Ok(Page::new("/", "Overview", body).watched().into())
}
