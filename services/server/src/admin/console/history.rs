//! The ledger, newest first.

use flotilla_compat::listed;
use flotilla_workflows::{Entry, Filter, Result, Waiver, printable};
use maud::{Markup, html};

use super::parts::{self, Tone};
use super::query::link;
use super::{Answer, Page, Visit, proposal};

const PAGE: usize = 50;
/// How many entries one page reads at most, however few of them match.
const SEARCHED: u64 = 2000;

fn names(people: &[String]) -> String {
    listed(people.iter().map(printable))
}

pub(super) fn particulars(entry: &Entry) -> Markup {
    html! { dl {
        dt { "By" } dd { (printable(&entry.actor)) @if let Some(reason) = &entry.reason { ": " q { (printable(reason)) } } }
        dt { "At" } dd { (parts::time(entry.at)) }
        @if let Some(approval) = &entry.approval {
            dt { "Proposed by" } dd { (printable(&approval.proposed_by)) ", as " a href=(proposal::url(approval.proposal)) { (approval.proposal) } @if let Some(reason) = &approval.reason { ": " q { (printable(reason)) } } }
            @if !approval.approved_by.is_empty() { dt { "Approved by" } dd { (names(&approval.approved_by)) } }
        }
        @for waiver in &entry.waivers {
            dt { @if waiver.breaks_glass() { (parts::badge(Tone::Bad, "Broken glass")) } @else { "Set aside" } }
            dd { (waiver.message) @if let Some(reason) = &waiver.reason { " (" (printable(reason)) ")" } }
        }
    } }
}

fn row(entry: &Entry) -> Markup {
    let tone = match entry.action.as_str() {
        "promote" | "resume" | "import" => Tone::Good,
        "rollout" | "ramp" | "propose" | "approve" => Tone::Active,
        "halt" => Tone::Warning,
        "rollback" => Tone::Bad,
        _ => Tone::Plain,
    };
    html! {
        li.alert {
            (parts::badge(tone, &entry.action))
            div.text {
                a href=(link("/entry", &[("seq", &entry.seq)])) { (entry.summary) }
                small {
                    "#" (entry.seq) " by " (printable(&entry.actor))
                    @if let Some(reason) = &entry.reason { ": " q { (printable(reason)) } }
                }
                @if let Some(approval) = &entry.approval { small {
                    "Proposed by " (printable(&approval.proposed_by)) @if let Some(reason) = &approval.reason { ": " q { (printable(reason)) } }
                    @if !approval.approved_by.is_empty() { ". Approved by " (names(&approval.approved_by)) } "."
                } }
                @if entry.waivers.iter().any(Waiver::breaks_glass) { (parts::badge(Tone::Bad, "Broken glass")) }
                @else if !entry.waivers.is_empty() { (parts::badge(Tone::Warning, "A rule was set aside")) }
            }
            small { (parts::time(entry.at)) }
        }
    }
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let query = &visit.query;
    let filter = Filter {
        channel: query.parsed("channel")?,
        component: query.parsed("component")?,
        action: query.parsed("action")?,
        actor: query.parsed("actor")?,
        since: query.time("since")?,
        until: query.end_of_second("until")?,
        ..Filter::default()
    };
    let state = &*visit.control.state_for(&filter)?;
    let start = query.parsed("before")?.unwrap_or(u64::MAX).clamp(1, state.seq() + 1);
    let mut entries = Vec::new();
    // Nothing is listed by a filter that could not be read.
    let mut next = if query.mistake.is_some() { 1 } else { start };
    while next > 1 && entries.len() < PAGE && start - next < SEARCHED {
        next -= 1;
        entries
            .extend(Some(visit.control.ledger().entry(next)?).filter(|entry| filter.accepts(state, entry)));
    }
    let body = html! {
        (parts::heading("History", html! { "Every change, with who made it and why." }, html! {}))
        form.filters {
            (parts::select("Channel", "channel", Some("All"), state.config().channels.iter().chain(state.sides().map(|(name, _)| name)), &query.all("channel")))
            (parts::select("Component", "component", Some("All"), state.config().components.keys(), &query.all("component")))
            (parts::select("Action", "action", Some("All"), Entry::ACTIONS, &query.all("action")))
            (parts::field("Person", "actor", "Anyone", query))
            (parts::time_field("From", "since", query))
            (parts::time_field("Until", "until", query))
            button { "Filter" }
        }
        @if !entries.is_empty() { ul.card.items { @for entry in &entries { (row(entry)) } } }
        @else if query.mistake.is_none() {
            (parts::empty("No entry matches", html! { @if next > 1 { "Entries " (next) " to " (start - 1) " were searched. " } a href="/history" { "Clear the filters" } }))
        }
        @if next > 1 { div.actions { a.button href=(query.without(&["before"]).with("before", next).at("/history")) { "Older" } } }
    };
    Ok(Page::new("/history", "History", body).into())
}
