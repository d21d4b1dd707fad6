//! The channels and their side channels, one channel's releases, and how two channels differ.

use flotilla_compat::{ChannelName, Platform};
use flotilla_control::api::{GetDiff, GetStatus, ListChannels};
use flotilla_workflows::plan::SideReport;
use flotilla_workflows::{Problem, Result};
use maud::{Markup, html};

use super::parts::{self, Tone, badge, table};
use super::query::{Query, link};
use super::{Answer, Page, Visit, release};

const SIDES_SHOWN: usize = 100;

fn channel(name: &ChannelName) -> Markup {
    html! { a href=(link("/channel", &[("channel", name)])) { (name) } }
}

fn sides(reports: &[SideReport]) -> Markup {
    let rows = html! { @for side in reports.iter().take(SIDES_SHOWN) { tr {
        td { (channel(&side.name)) }
        td { (side.relation()) @if let Some(why) = &side.blocked { " " (badge(Tone::Warning, "Blocked")) small.sentence { (why) } } }
        td { span.badges { @for id in &side.differs { (parts::release(id)) } } }
        td { @for one in &side.coming { div { (parts::release(&one.release)) " " (parts::time(one.at)) } } }
        td.muted { @match side.expires { Some(at) => (parts::time(at)), None => "Never" } }
    } } };
    html! {
        (table("Side channels", &["Name", "How", "Unlike its parent", "Coming", "Expires"], rows))
        @if reports.len() > SIDES_SHOWN { p.muted { "These are the first " (SIDES_SHOWN) " of " (parts::number(reports.len() as u64)) ". Search by name for the others." } }
    }
}

fn creation(visit: &Visit, parents: &[ChannelName]) -> Markup {
    let query = &visit.query;
    // A token for a pattern, like `pr-*`, manages none of them and may choose any.
    let manages_none = parents.iter().all(|parent| !visit.manages(parent, None));
    let parents = parents.iter().filter(|parent| manages_none || visit.manages(parent, None));
    let fields = html! { fieldset.card {
        legend { "A new side channel" }
        div.fields {
            (parts::field("Name", "channel", "pr-123", query))
            (parts::select("Parent", "from", None, parents.rev(), &query.all("from")))
            (parts::time_field("Expires", "expires", query))
            (parts::field("Follow only after", "delay", "14d", query))
        }
        (parts::checkbox("Pinned", "It takes nothing more from its parent, but its halts.", "pinned", query))
    } };
    parts::plan_form("create-channel", Query::default(), query, fields)
}

pub(super) fn list(visit: &mut Visit) -> Result<Answer> {
    let mut list = visit.call(ListChannels::default())?;
    let has_any = !list.side_channels.is_empty();
    let wanted = visit.query.get("name").unwrap_or_default().to_lowercase();
    list.side_channels.retain(|side| side.name.as_str().contains(&wanted));
    let body = html! {
        (parts::heading("Channels", html! { "A side channel follows its parent, except in what is promoted to it." }, html! { a.button href="/diff" { "Compare two" } }))
        section { h2 { "In promotion order" } p.card { @for (rank, name) in list.channels.iter().enumerate() { @if rank > 0 { " → " } (channel(name)) } } }
        section {
            h2 { "Side channels" }
            @if has_any {
                form.filters { (parts::field("Name", "name", "pr-", &visit.query)) button { "Search" } }
                (sides(&list.side_channels))
            } @else { (parts::empty("There are none", html! { "They are for previews, QA, hotfixes and slow rings." })) }
        }
        @if visit.is_manager() { (creation(visit, &visit.control.state().main_channels())) }
    };
    Ok(Page::new("/channels", "Channels", body).into())
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let name = visit.channel()?;
    let status = visit.call(GetStatus { channel: Some(name.clone()) })?;
    let (own, below): (Vec<_>, Vec<_>) = status.side_channels.into_iter().partition(|side| side.name == name);
    let own = own.first();
    let shown = status
        .channels
        .first()
        .ok_or_else(|| Problem::input("unknown_channel", "there is no such channel"))?;
    let is_open = own.is_none_or(|side| side.end.is_none());
    let actions = html! {
        a.button href=(link("/history", &[("channel", &name)])) { "History" }
        a.button href=(link("/rollout", &[("channel", &name)])) { "Rollouts" }
        @if let Some(url) = &shown.download_page { a.button href=(url) { "Download page" } }
        @if let Some(side) = own { a.button href=(link("/diff", &[("left", &name), ("right", &side.parent)])) { "Compare with " (side.parent) } }
        @if visit.manages(&name, None) && is_open {
            @if own.is_some() { a.button href=(link("/plan", &[("action", &"delete-channel"), ("channel", &name)])) { "Delete" } }
            a.button href=(link("/retire", &[("channel", &name)])) { "Retire" }
            a.button.primary href=(link("/promote", &[("channel", &name)])) { "Promote" }
        }
    };
    let lead = html! { @if let Some(side) = own {
        "A side channel that " (side.relation()) @if let Some(at) = side.expires.filter(|_| is_open) { ", until " (parts::time(at)) } "."
    } };
    let rows = html! { @for one in &shown.releases { tr {
        td { (parts::release(&one.release)) }
        td { (badge(release::tone(one.standing), one.standing.word(one.percent))) }
        td { (one.age(visit.control.now())) }
        td { @if let Some(soak) = &one.soak { (soak.progress(visit.control.now())) } }
        td.muted { (Platform::describe(&one.platforms)) }
    } } };
    let body = html! {
        (parts::heading(&name, lead, actions))
        @for problem in shown.problems.iter().chain(own.and_then(|side| side.blocked.as_ref())) { p.notice.warning.sentence { (problem) } }
        @for one in own.iter().flat_map(|side| &side.coming) { p.notice.active { (parts::release(&one.release)) " comes from " (parts::time(one.at)) "." } }
        @if shown.releases.is_empty() { (parts::empty("Nothing is offered here", html! {})) }
        @else { (table("Releases", &["Release", "Standing", "Age", "Soak", "Platforms"], rows)) }
        @if !below.is_empty() { section { h2 { "Its side channels" } (sides(&below)) } }
    };
    Ok(Page::new("/channels", &name, body).into())
}

pub(super) fn diff(visit: &mut Visit) -> Result<Answer> {
    let order = &visit.control.state().config().channels;
    let left: Option<ChannelName> = visit.query.parsed("left")?.or(order.first().cloned());
    let right: Option<ChannelName> = visit.query.parsed("right")?.or(order.last().cloned());
    let (left, right) =
        left.zip(right).ok_or_else(|| Problem::input("bad_input", "this page needs two channels"))?;
    let found = visit.call(GetDiff { left: left.clone(), right: right.clone() })?;
    let rows = html! { @for one in &found.components { tr {
        td { (one.component) }
        td { span.version { (one.left) } }
        td { span.version { (one.right) } }
        td.muted { (Platform::describe(&one.platforms)) }
    } } };
    let is_behind = found.components.iter().any(|one| one.ahead.as_ref() == Some(&left));
    let actions = html! { @if visit.manages(&right, None) && is_behind {
        a.button.primary href=(link("/plan", &[("action", &"promote"), ("channel", &right), ("from", &left)])) { "Promote to " (right) " from " (left) }
    } };
    let body = html! {
        (parts::heading(format!("{left} and {right}"), html! { "Where they offer different releases." }, actions))
        form.filters {
            (parts::select("This channel", "left", None, visit.tabs(&left), &[left.as_str()]))
            (parts::select("Against", "right", None, visit.tabs(&right), &[right.as_str()]))
            button { "Compare" }
        }
        @if found.components.is_empty() { p.notice.good { "They offer the same." } }
        @else { (table("Differences", &["Component", left.as_str(), right.as_str(), "Platforms"], rows)) }
    };
    Ok(Page::new("/channels", format!("{left} and {right}"), body).into())
}
