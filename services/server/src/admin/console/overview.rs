//! What needs attention, and then every component on every channel.

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};
use flotilla_control::api::GetStatus;
use flotilla_control::{Status, TrackStatus};
use flotilla_workflows::Result;
use maud::{Markup, html};

use super::parts::{self, Tone, badge};
use super::query::link;
use super::{Answer, Page, Visit, alerts, charts, pick, rollout};

const STAGED_SHOWN: usize = 3;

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
                @if let Some(version) = &track.beneath_held { div { (parts::version(name, version)) (badge(Tone::Good, "Everyone else")) } }
                @if top.is_none() { span.muted { "Nothing offered" } }
            }
            @if let Some(version) = top { (alerts::halt_button(visit, channel, &ReleaseId::new(name, version))) }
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
    let attention = Vec::from_iter(status.attention().iter().map(|one| alerts::of(visit, one)));
    let mut under_way = Vec::from_iter(status.under_way().map(|report| alerts::shipment(visit, report)));
    let is_blocked = |id| status.blocked_proposals.iter().any(|blocked| blocked.proposal == id);
    let scheduled = status.proposals.iter().filter(|open| open.is_agreed() && !is_blocked(open.id));
    under_way.extend(scheduled.map(alerts::open_proposal));
    let state = visit.control.state();
    let actions = html! { @if visit.is_manager() { a.button href="/rollback" { "Roll back" } a.button href="/promote" { "Promote" } a.button.primary href="/ship" { "Ship" } } };
    let body = html! {
        (parts::heading("Overview", html! { (status.base_url) " · " a href="/history" { "entry " (status.entry) } @if visit.is_manager() { " · " a href="/doctor" { "Check the deployment" } } }, actions))
        section aria-labelledby="attention" {
            h2 #attention { "Needs attention" }
            @if attention.is_empty() { p.notice.good { "Nothing needs attention." } } @else { (alerts::list(&attention)) }
        }
        @if !under_way.is_empty() { section aria-labelledby="under-way" { h2 #under-way { "Under way" } (alerts::list(&under_way)) } }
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
