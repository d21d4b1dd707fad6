//! How one component fares on a channel, and the controls that move it.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version, listed};
use flotilla_control::api::{GetFleet, GetStatus};
use flotilla_control::{Attention, RolloutStatus, TrackStatus};
use flotilla_workflows::plan::proposed_request;
use flotilla_workflows::{Offering, Problem, Proposal, Result, Status};
use maud::{Markup, html};

use super::parts::{self, Tone, badge};
use super::query::{Query, link};
use super::{Answer, Page, Visit, advice, alerts, charts, figures, timeline};

const STOPPED_SHOWN: usize = 4;

pub(super) fn url(channel: &ChannelName, component: &Name) -> String {
    link("/rollout", &[("channel", channel), ("component", component)])
}

/// One component on the platforms where it stands alike. Each release has a row with its own buttons.
struct Card<'a> {
    visit: &'a Visit,
    channel: &'a ChannelName,
    track: &'a TrackStatus,
    /// Whether other platforms stand otherwise.
    is_split: bool,
}

impl Card<'_> {
    fn is_managed(&self) -> bool {
        self.visit.manages(self.channel, Some(&self.track.name))
    }

    fn asking(&self, action: &str, version: &Version) -> Query {
        let platforms = self.track.platforms.iter().filter(|_| self.is_split);
        let scope = platforms
            .fold(Query::default().with("channel", self.channel), |query, one| query.with("platform", one));
        scope.with("action", action).with("component", ReleaseId::new(&self.track.name, version))
    }

    fn roll_back(&self, version: &Version) -> Markup {
        html! { @if self.is_managed() { a.button href=(self.asking("rollback", version).at("/rollback")) { "Roll back " (version) } } }
    }

    fn row(&self, version: &Version, standing: Markup, actions: Markup) -> Markup {
        html! { div.row { div.state { div.large { (parts::version(&self.track.name, version)) (standing) } } div.actions { (actions) } } }
    }

    /// The halted and the withdrawn releases above the baseline, highest first.
    fn stopped(&self) -> Vec<&Offering> {
        let state = self.visit.control.state();
        let tracks =
            self.track.platforms.iter().filter_map(|one| state.track(self.channel, &self.track.name, *one));
        let stopped = tracks.flat_map(|track| track.offerings()).filter(|one| one.status() != Status::Live);
        let above = stopped.filter(|one| Some(&one.version) > self.track.version.as_ref());
        BTreeMap::from_iter(above.map(|one| (&one.version, one)))
            .into_values()
            .rev()
            .take(STOPPED_SHOWN)
            .collect()
    }

    fn stopped_row(&self, offering: &Offering) -> Result<Markup> {
        let version = &offering.version;
        let entry = self.visit.control.ledger().entry(offering.since())?;
        let is_halted = offering.status() == Status::Halted;
        let is_in_field = self.track.field.contains(version);
        let standing = html! {
            @if is_halted { (badge(Tone::Warning, format!("Halted at {}", offering.share.percent))) }
            @else { (badge(Tone::Bad, if offering.is_recalled() { "Withdrawn, with a rescue" } else { "Withdrawn" })) }
            small { a href=(link("/entry", &[("seq", &entry.seq)])) { (timeline::by_whom(&entry)) } ", " (parts::time(entry.at)) }
        };
        let actions = html! { @if self.is_managed() {
            @if is_halted {
                a.button href=(self.asking("resume", version).at("/plan")) { "Resume " (version) }
                (self.roll_back(version))
            } @else if is_in_field && !offering.is_recalled() {
                a.button href=(self.asking("rollback", version).with("rescue", "on").at("/plan")) { "Rescue installs from " (version) }
            }
        } };
        Ok(self.row(version, standing, actions))
    }

    /// Only the highest live release has buttons, since stopping it uncovers the next.
    fn live_row(&self, version: &Version, standing: Markup, is_top: bool) -> Markup {
        let name = &self.track.name;
        let actions = html! { @if is_top {
            (self.roll_back(version))
            @if self.visit.may_halt(self.channel, name) { a.button.danger href=(self.asking("halt", version).at("/plan")) { "Halt " (version) } }
        } };
        self.row(version, standing, actions)
    }

    fn rolling(&self, rolling: &RolloutStatus) -> Markup {
        let asking = self.asking("rollout", &rolling.version);
        html! {
            (self.live_row(&rolling.version, badge(Tone::Active, format!("Rolling out to {}", rolling.percent)), true))
            (charts::bar(Tone::Active, rolling.percent.fraction(), None))
            @if let Some(at) = rolling.next_at { p.muted { "Its ramp goes on to " (listed(rolling.ramp.iter().map(|step| step.percent))) ". The next step is at " (parts::time(at)) "." } }
            @if let Some(why) = &rolling.blocked { p.notice.warning { (advice::with_buttons(self.visit, why, None)) } }
            @if self.is_managed() { div.filters {
                form.steps action="/plan" aria-label="Set the percentage" {
                    (parts::hidden(&asking))
                    @for percent in ["1", "10", "25", "50", "100"] { button name="percent" value=(percent) disabled[percent.parse() == Ok(rolling.percent) && rolling.ramp.is_empty()] { (percent) "%" } }
                }
                a.button href=(asking.at("/share")) { "Another percentage, or a ramp" }
            } }
        }
    }

    fn render(&self) -> Result<Markup> {
        let track = self.track;
        let standing = |version: &Version| match (
            track.held.iter().any(|held| held.version == *version),
            &track.rollout,
        ) {
            (true, _) => badge(Tone::Active, "Held"),
            (false, Some(_)) => badge(Tone::Good, "Everyone else"),
            (false, None) => badge(Tone::Good, "Live for everyone"),
        };
        Ok(html! { section.card.stack {
            @if self.is_split { small { (Platform::describe(&track.platforms)) } }
            @for offering in self.stopped() { (self.stopped_row(offering)?) }
            @if let Some(rolling) = &track.rollout { (self.rolling(rolling)) }
            @match &track.version {
                Some(version) => (self.live_row(version, standing(version), track.rollout.is_none())),
                None => span.muted { "No release has reached everyone." },
            }
            @if let Some(version) = &track.beneath_held { (self.live_row(version, badge(Tone::Good, "Everyone else"), false)) }
            @for held in &track.held { p.muted { (held.version) " " (held.terms()) "." } }
        } })
    }
}

/// The incidents, and the open proposals, that are about the component on the channel.
fn own_alerts(
    visit: &Visit,
    status: &flotilla_control::Status,
    channel: &ChannelName,
    name: &Name,
) -> Markup {
    let incidents =
        status.incidents.iter().filter(|one| one.channel == *channel && one.release.component == *name);
    let mut own = Vec::from_iter(incidents.map(|one| alerts::of(visit, &Attention::Incident(one))));
    let is_own = |open: &&Proposal| proposed_request(open).is_some_and(|asked| asked.bears_on(channel, name));
    own.extend(status.proposals.iter().filter(is_own).map(alerts::open_proposal));
    alerts::list(&own)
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
    let retired = adoption
        .iter()
        .flat_map(|one| &one.releases)
        .filter(|one| one.component == name && one.retired && one.running > 0);
    let field = BTreeSet::from_iter(tracks.iter().flat_map(|track| &track.field));
    let offered = visit.control.state().platform_tracks(&channel, &name).flat_map(|track| track.offerings());
    let newest = Vec::from_iter(offered.map(|one| ReleaseId::new(&name, &one.version)).max());
    let steps = timeline::taken(visit, &channel, &newest, 0)?;
    let is_managed = visit.manages(&channel, Some(&name));
    let body = html! {
        (parts::heading(format!("{name} on {channel}"), html! { "Who is offered what, and how it fares." }, parts::channel_tabs("/rollout", &Query::default().with("component", &name), &visit.tabs(&channel), &channel)))
        nav.chips aria-label="Components" { @for other in config.components.keys() { a href=(url(&channel, other)) aria-current=[(*other == name).then_some("true")] { (other) } } }
        (own_alerts(visit, &status, &channel, &name))
        @for track in &tracks { (Card { visit, channel: &channel, track, is_split: tracks.len() > 1 }.render()?) }
        @match &fleet {
            Ok(fleet) => @for fault in &fleet.faults { (parts::problem(visit, fault)) },
            Err(problem) => (parts::problem(visit, problem)),
        }
        @if let Some(adoption) = adoption { (figures::of(visit, adoption, &name, &steps)) }
        @for id in &newest { section.card { h2 { "The latest steps of " (id.version) } ol.timeline { (timeline::past(&steps)) } } }
        @for one in retired { p.notice.warning {
            (one.version) " is retired, and " (parts::count(one.running, adoption.is_some_and(|one| one.estimated))) " installs run it. "
            @if is_managed { a href=(link("/plan", &[("action", &"retire"), ("channel", &channel), ("versions", &ReleaseId::new(&name, &one.version)), ("undo", &1)])) { "Undo that retirement" } }
        } }
        @if field.len() > 1 { section.card.stack {
            h2 { "In the field" }
            p.muted { "Clients may be running " (flotilla_compat::listed_briefly(&field)) ". Promotions are checked against each until it is retired." }
            @if is_managed { div.actions { a.button href=(link("/retire", &[("channel", &channel), ("component", &name)])) { "Retire some" } } }
        } }
    };
    Ok(Page::new("/rollout", format!("{name} on {channel}"), body).watched().into())
}
