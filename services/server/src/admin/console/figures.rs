//! What the fleet says of a component's releases: who runs them, and where they fail.

use flotilla_compat::{ChannelName, Name, listed};
use flotilla_workflows::Policy;
use flotilla_workflows::fleet::{Adoption, PlatformInstalls, Reach, ReleaseAdoption, Sign};
use maud::{Markup, html};

use super::Visit;
use super::charts::{self, Line};
use super::parts::{self, Tone, badge, count};
use super::timeline::Step;

/// The least that a chart of failures reaches up to, where the channel has no limit.
const LEAST_TOP: f64 = 0.05;
const VERSIONS_SHOWN: usize = 8;
const VERSIONS_CHARTED: usize = 3;

fn share(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

fn line(name: String, one: &ReleaseAdoption, value: impl Fn(&Reach) -> Option<f64>) -> Line {
    Line { name, points: one.reach.iter().filter_map(|point| Some((point.at, value(point)?))).collect() }
}

fn highest(lines: &[Line]) -> f64 {
    lines.iter().flat_map(|line| &line.points).map(|(_, value)| *value).fold(0.0, f64::max)
}

fn adoption(releases: &[&ReleaseAdoption], is_estimate: bool, steps: &[Step]) -> Markup {
    let running = releases.iter().map(|one| one.running).sum::<u64>();
    let reached = Vec::from_iter(releases.iter().filter(|one| !one.reach.is_empty()).take(VERSIONS_CHARTED));
    let offered = reached
        .iter()
        .take(1)
        .map(|one| line(format!("offered {}", one.version), one, |point| Some(point.installs as f64)));
    let taken = reached
        .iter()
        .map(|one| line(format!("have taken {}", one.version), one, |point| Some(point.updated as f64)));
    let lines = Vec::from_iter(offered.chain(taken));
    html! {
        (charts::over_time("Installs so far", &lines, (highest(&lines), &count(highest(&lines) as u64, is_estimate)), steps))
        @if running == 0 { (parts::empty("No install has been counted", html! { "Installs count once " code { "flotilla-install" } " checks in, or they poll with " code { "?id=" } " and their version, or with Chromium's cookie." })) }
        @for one in releases.iter().filter(|one| one.running > 0).take(VERSIONS_SHOWN) { div.measure {
            (parts::version(&one.component, &one.version))
            span { @if one.retired { (badge(Tone::Warning, "Retired")) " " } (share(one.running as f64 / running as f64)) " " small { (count(one.running, is_estimate)) " installs" } }
            (charts::bar(Tone::Active, one.running as f64 / running as f64, None))
        } }
        @if is_estimate { p.muted { "These figures come from a sample, so a small one can be off by a third or more." } }
        @for one in releases.iter().filter(|one| one.bytes_saved > 0).take(VERSIONS_SHOWN) { p.muted { "Deltas to " (one.version) " have saved " (parts::megabytes(one.bytes_saved)) ", as installers have reported." } }
    }
}

fn failures(channel: &ChannelName, releases: &[&ReleaseAdoption], policy: &Policy, steps: &[Step]) -> Markup {
    let limit = policy.halts(true).then(|| policy.failure_limit().fraction());
    let mut rates = Vec::new();
    for one in releases.iter().take(VERSIONS_SHOWN) {
        rates.extend(
            (one.reports().installs > 0)
                .then(|| (one, one.reports(), one.set_aside.map(|_| "since the judging began again"))),
        );
        rates.extend(one.set_aside.map(|before| (one, before, Some("before the judging began again"))));
    }
    let scale =
        1.2 * rates.iter().map(|(_, rate, _)| rate.fraction()).fold(limit.unwrap_or(LEAST_TOP), f64::max);
    let rate = |point: &Reach| (point.reports.installs > 0).then(|| point.reports.fraction());
    let lines = releases.iter().map(|one| line(one.version.to_string(), one, rate));
    let lines = Vec::from_iter(lines.filter(|line| line.points.len() > 1).take(VERSIONS_CHARTED));
    let top = highest(&lines).max(limit.unwrap_or(LEAST_TOP));
    html! {
        (charts::over_time("Failures among the installs reached so far", &lines, (top, &share(top)), steps))
        @if rates.is_empty() { (parts::empty("No install has reported", html! { "Reports come from " code { "flotilla-install" } ", or any client that posts to " code { "/v1/report" } "." })) }
        @for (one, rate, when) in &rates { div.measure {
            span { (parts::version(&one.component, &one.version)) @if let Some(when) = when { small { (when) } } }
            span { (share(rate.fraction())) " " small { (count(rate.affected, rate.is_estimate())) " of " (count(rate.installs, rate.is_estimate())) " reports" } }
            (charts::bar(if rate.is_worrying(policy) { Tone::Bad } else { Tone::Good }, rate.fraction() / scale, limit.map(|limit| limit / scale)))
        } }
        p.muted { @match limit { Some(limit) => { "The line on a bar marks " (format!("{}%", (1e4 * limit).round() / 100.0)) ", at which " (channel) " halts a rollout by itself." }, None => { "Nothing halts by itself on " (channel) ", since its policy has " code { "ramp_on = \"time\"" } "." } } }
        @for symptom in releases.iter().take(1).flat_map(|one| &one.symptoms).filter(|one| one.sign != Sign::Failed && one.rate.affected > 0) { p.muted.sentence { (symptom) "." } }
    }
}

/// `steps` are those of the newest release.
pub(super) fn of(visit: &Visit, counted: &Adoption, name: &Name, steps: &[Step]) -> Markup {
    let releases = Vec::from_iter(counted.releases.iter().filter(|one| one.component == *name));
    let unknown = counted.unknown.get(name).copied().unwrap_or(0);
    let on_platform = |share: &PlatformInstalls| {
        let platform = share.platform.map_or("unknown".to_owned(), |platform| platform.to_string());
        format!("{platform} {}", count(share.installs, counted.estimated))
    };
    let simulated = html! { @if visit.is_demo() { " " (badge(Tone::Plain, "Simulated")) } };
    html! {
        div.columns {
            section.card.stack {
                h2 { "Adoption" (simulated) }
                (adoption(&releases, counted.estimated, steps))
                @if unknown > 0 { p.muted { "The version of " (count(unknown, counted.estimated)) " more installs is unknown, as they have not named it." } }
                @if !counted.platforms.is_empty() { p.muted { "Installs on " (counted.channel) ", by platform: " (listed(counted.platforms.iter().map(on_platform))) "." } }
            }
            section.card.stack {
                h2 { "Failures" (simulated) }
                (failures(&counted.channel, &releases, &visit.control.state().policy(&counted.channel), steps))
            }
        }
    }
}
