//! How one component fares on a channel, and the controls that move it.

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, listed};
use flotilla_control::TrackStatus;
use flotilla_control::api::{GetFleet, GetStatus};
use flotilla_workflows::fleet::{Adoption, ReleaseAdoption, Sign};
use flotilla_workflows::{Problem, Result};
use maud::{Markup, html};

use super::parts::{self, Tone, badge, number};
use super::query::{Query, link};
use super::{Answer, Page, Visit, charts};

/// Where the channel halts nothing by itself, this rate still draws attention.
const WORRYING: f64 = 0.05;
const FEWEST_REPORTS: u64 = 20;
const VERSIONS_SHOWN: usize = 8;

pub(super) fn url(channel: &ChannelName, component: &Name) -> String {
    link("/rollout", &[("channel", channel), ("component", component)])
}

pub(super) fn limit(visit: &Visit, channel: &ChannelName) -> Option<f64> {
    let policy = visit.control.state().policy(channel);
    policy.halts(true).then(|| policy.failure_limit().fraction())
}

fn failure_rate(one: &ReleaseAdoption) -> f64 {
    one.failed as f64 / (one.failed + one.installed).max(1) as f64
}

/// Half-way to an automatic halt is already worth a look.
pub(super) fn is_failing(one: &ReleaseAdoption, limit: Option<f64>) -> bool {
    one.failed + one.installed >= FEWEST_REPORTS
        && failure_rate(one) >= limit.map_or(WORRYING, |limit| limit / 2.0)
}

pub(super) fn failures(one: &ReleaseAdoption) -> String {
    format!(
        "{:.1}% of {} reports are failures",
        100.0 * failure_rate(one),
        number(one.failed + one.installed)
    )
}

fn controls(visit: &Visit, channel: &ChannelName, track: &TrackStatus, is_split: bool) -> Markup {
    let name = &track.name;
    let scope = track
        .platforms
        .iter()
        .filter(|_| is_split)
        .fold(Query::default().with("channel", channel), |query, platform| query.with("platform", platform));
    let asking = |action: &str, component: &dyn std::fmt::Display| {
        scope.clone().with("action", action).with("component", component)
    };
    let top = track.rollout.as_ref().map(|rolling| &rolling.version).or(track.version.as_ref());
    html! {
        section.card.stack {
            div.row {
                div.state {
                    @if is_split { small { (Platform::describe(&track.platforms)) } }
                    @if let Some(rolling) = &track.rollout { div.large { (parts::version(name, &rolling.version)) (badge(Tone::Active, format!("Rolling out to {}", rolling.percent))) } }
                    @for version in track.halted.iter().take(VERSIONS_SHOWN) { div.large {
                        (parts::version(name, version)) (badge(Tone::Warning, "Halted"))
                        @if visit.is_manager() { a.button href=(asking("resume", &ReleaseId::new(name, version)).at("/plan")) { "Resume" } }
                    } }
                    @match &track.version {
                        Some(version) => div.large[track.rollout.is_none()] { (parts::version(name, version)) @if track.held.iter().any(|held| held.version == *version) { (badge(Tone::Active, "Held")) } @else { (badge(Tone::Good, if track.rollout.is_some() { "Everyone else" } else { "Live for everyone" })) } },
                        None => span.muted { "No release has reached everyone." },
                    }
                }
                @if visit.may_halt() { div.actions {
                    @if let Some(version) = top.max(track.halted.first()).filter(|_| visit.is_manager()) { a.button href=(asking("rollback", &ReleaseId::new(name, version)).at("/rollback")) { "Roll back" } }
                    @if let Some(version) = top { (parts::halt_button(channel, name, version)) }
                } }
            }
            @for held in &track.held { p.muted { (held.version) " is held while " (listed(&held.by)) " is in the field. It goes only to clients that show that it fits what they run." } }
            @if let Some(rolling) = &track.rollout {
                (charts::bar(Tone::Active, rolling.percent.fraction(), None))
                @if let Some(at) = rolling.next_at { p.muted { "Its ramp goes on to " (listed(rolling.ramp.iter().map(|step| step.percent))) ". The next step is at " (parts::time(at)) "." } }
                @if let Some(why) = &rolling.blocked { p.notice.warning.sentence { (why) } }
                @if visit.is_manager() { div.filters {
                    form.steps action="/plan" aria-label="Set the percentage" {
                        (parts::hidden(&asking("rollout", name)))
                        @for percent in ["1", "10", "25", "50", "100"] { button name="percent" value=(percent) disabled[percent.parse() == Ok(rolling.percent) && rolling.ramp.is_empty()] { (percent) "%" } }
                    }
                    form.filters action="/plan" {
                        (parts::hidden(&asking("rollout", name)))
                        (parts::field("Another percentage, or a ramp", "ramp", "25:6h,50:1d,100", &Query::default()))
                        button { "Plan" }
                    }
                    @if rolling.blocked.is_some() { form.filters action="/plan" {
                        (parts::hidden(&asking("rollout", name)))
                        (parts::field("Go on whatever the evidence, because", "skip_evidence", "This goes into the history", &Query::default()))
                        button { "Plan to go on" }
                    } }
                } }
            }
        }
    }
}

fn figures(visit: &Visit, channel: &ChannelName, releases: &[&ReleaseAdoption], unknown: u64) -> Markup {
    let running = releases.iter().map(|one| one.running).sum::<u64>();
    let limit = limit(visit, channel);
    let reported =
        Vec::from_iter(releases.iter().filter(|one| one.failed + one.installed > 0).take(VERSIONS_SHOWN));
    let scale = 1.2 * reported.iter().map(|one| failure_rate(one)).fold(limit.unwrap_or(WORRYING), f64::max);
    let simulated = html! { @if visit.is_demo() { " " (badge(Tone::Plain, "Simulated")) } };
    html! {
        div.columns {
            section.card.stack {
                h2 { "Adoption" (simulated) }
                @if let Some(newest) = releases.first() { (charts::reach(&newest.reach)) }
                @if running == 0 { (parts::empty("No install has been counted", html! { "Installs count once " code { "flotilla-install" } " checks in, or they poll with " code { "?id=" } " and their version, or with Chromium's cookie." })) }
                @for one in releases.iter().filter(|one| one.running > 0).take(VERSIONS_SHOWN) { div.measure {
                    (parts::version(&one.component, &one.version))
                    span { @if one.retired { (badge(Tone::Warning, "Retired")) " " } (format!("{:.1}%", 100.0 * one.running as f64 / running as f64)) " " small { (number(one.running)) " installs" } }
                    (charts::bar(Tone::Active, one.running as f64 / running as f64, None))
                } }
                @if unknown > 0 { p.muted { (number(unknown)) " more installs are unknown, as they have not named their version." } }
                @for one in releases.iter().filter(|one| one.bytes_saved > 0).take(VERSIONS_SHOWN) { p.muted { "Deltas to " (one.version) " have saved " (parts::megabytes(one.bytes_saved)) ", as installers have reported." } }
            }
            section.card.stack {
                h2 { "Failures" (simulated) }
                @if reported.is_empty() { (parts::empty("No install has reported", html! { "Reports come from " code { "flotilla-install" } ", or any client that posts to " code { "/v1/report" } "." })) }
                @for one in &reported { div.measure {
                    (parts::version(&one.component, &one.version))
                    span { (format!("{:.1}%", 100.0 * failure_rate(one))) " " small { (number(one.failed)) " of " (number(one.failed + one.installed)) " reports" } }
                    (charts::bar(if is_failing(one, limit) { Tone::Bad } else { Tone::Good }, failure_rate(one) / scale, limit.map(|limit| limit / scale)))
                } }
                p.muted { @match limit { Some(limit) => { "The line marks " (format!("{}%", (1e4 * limit).round() / 100.0)) ", at which " (channel) " halts a rollout by itself." }, None => { "Nothing halts by itself on " (channel) ", since its policy has " code { "ramp_on = \"time\"" } "." } } }
                @for symptom in releases.iter().take(1).flat_map(|one| &one.symptoms).filter(|one| one.sign != Sign::Failed && one.rate.affected > 0) { p.muted.sentence { (symptom) "." } }
            }
        }
    }
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let channel = visit.channel()?;
    let counted = GetFleet { channel: Some(channel.clone()) };
    let status = visit.call(GetStatus { channel: Some(channel.clone()) })?;
    let fleet = visit.call(counted);
    let all = Vec::from_iter(
        status.channels.iter().filter(|one| one.name == channel).flat_map(|one| &one.components),
    );
    let liveliest = all
        .iter()
        .rev()
        .max_by_key(|track| (track.rollout.is_some(), !track.halted.is_empty(), track.version.is_some()))
        .map(|track| track.name.clone());
    let name: Name = visit
        .query
        .parsed("component")?
        .or(liveliest)
        .ok_or_else(|| Problem::input("unknown_component", "flotilla.toml has no component yet"))?;
    let config = visit.control.state().config();
    config.component(&name)?;
    let tracks = Vec::from_iter(all.iter().filter(|track| track.name == name));
    let adoption = fleet.as_ref().ok().and_then(|fleet| fleet.channels.first());
    let releases =
        Vec::from_iter(adoption.iter().flat_map(|one| &one.releases).filter(|one| one.component == name));
    let field = std::collections::BTreeSet::from_iter(tracks.iter().flat_map(|track| &track.field));
    let body = html! {
        (parts::heading(format!("{name} on {channel}"), html! { "Who is offered what, and how it fares." }, parts::channel_tabs("/rollout", &Query::default().with("component", &name), &visit.tabs(&channel), &channel)))
        nav.chips aria-label="Components" { @for other in config.components.keys() { a href=(url(&channel, other)) aria-current=[(*other == name).then_some("true")] { (other) } } }
        @for track in &tracks { (controls(visit, &channel, track, tracks.len() > 1)) }
        @if let Err(problem) = &fleet { (parts::problem(problem)) }
        (figures(visit, &channel, &releases, adoption.and_then(|one| one.unknown.get(&name).copied()).unwrap_or(0)))
        @if let Some(platforms) = adoption.map(Adoption::by_platform).filter(|platforms| !platforms.is_empty()) { p.muted { "Installs on " (channel) ", by platform: " (platforms) "." } }
        @for one in releases.iter().filter(|one| one.retired && one.running > 0 && visit.is_manager()) {
            p.notice.warning { (number(one.running)) " installs run " (one.version) ", which is retired. " a href=(link("/plan", &[("action", &"retire"), ("channel", &channel), ("versions", &ReleaseId::new(&name, &one.version)), ("undo", &1)])) { "Undo that retirement" } }
        }
        @if field.len() > 1 { section.card.stack {
            h2 { "In the field" }
            p.muted { "Clients may be running " (flotilla_compat::listed_briefly(&field)) ". Promotions are checked against each until it is retired." }
            @if let Some(baseline) = tracks.iter().filter_map(|track| track.version.as_ref()).min().filter(|baseline| visit.is_manager() && field.first() < Some(baseline)) {
                form.filters action="/plan" {
                    (parts::hidden(&Query::default().with("action", "retire").with("channel", &channel)))
                    @let [major, minor, patch, _] = baseline.numbers();
                    (parts::field("No supported client runs", "versions", "", &Query::default().with("versions", format!("{name} <{major}.{minor}.{patch}"))))
                    button { "Plan to retire" }
                }
            }
        } }
    };
    Ok(Page::new("/rollout", format!("{name} on {channel}"), body).into())
}
