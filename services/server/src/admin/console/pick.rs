//! Choosing what to ship, promote or roll back. Each leads to a plan, and changes nothing.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, listed};
use flotilla_workflows::{Result, State, Status, Track};
use maud::{Markup, html};

use super::query::{Query, link};
use super::{Answer, Page, Visit, parts};

const VERSIONS_SHOWN: usize = 30;

/// The platforms that a link came with stay one choice.
pub(super) fn platforms(query: &Query) -> Markup {
    let chosen = query.all("platform").join(",");
    let is_listed = chosen.is_empty() || Platform::ALL.iter().any(|one| one.to_string() == chosen);
    let choices =
        (!is_listed).then(|| chosen.clone()).into_iter().chain(Platform::ALL.iter().map(Platform::to_string));
    html! { div { (parts::select("Platform", "platform", Some("All"), choices, &[&chosen])) (parts::mistake(query, "platform")) } }
}

/// The first main channel that the release has yet to reach. `None` while a channel before has stopped it.
pub(super) fn next_channel<'a>(state: &'a State, id: &ReleaseId) -> Option<&'a ChannelName> {
    let mut next = None;
    for channel in state.config().channels.iter().rev() {
        let tracks = Vec::from_iter(state.platform_tracks(channel, &id.component));
        let offerings = Vec::from_iter(tracks.iter().filter_map(|track| track.offering(&id.version)));
        if !offerings.is_empty() {
            return next.filter(|_| offerings.iter().any(|one| one.status() == Status::Live));
        }
        let is_passed = |track: &&Track| track.baseline().is_some_and(|one| one.version > id.version);
        if tracks.is_empty() || !tracks.iter().all(is_passed) {
            next = Some(channel);
        }
    }
    next
}

/// It leads to the next channel, from the candidate that this asks for, for those who may promote there.
pub(super) fn promote_button(visit: &Visit, id: &ReleaseId) -> Option<Markup> {
    let state = visit.control.state();
    let channel = next_channel(state, id).filter(|channel| visit.manages(channel, Some(&id.component)))?;
    let mut query = Query::default().with("channel", channel).with("release", id);
    if state.policy(channel).needs_candidate(&id.component) {
        let holding = state.candidates().filter(|one| one.identity.releases.contains(id));
        match holding.max_by_key(|one| (one.gate.is_some(), one.opened_at)) {
            Some(gated) if gated.gate.is_some() => query = query.with("candidate", &gated.id),
            Some(open) => {
                return Some(
                    html! { a.button href=(link("/candidate", &[("id", &open.id)])) { "Waits for its gate" } },
                );
            }
            None => return Some(html! { small { (channel) " needs a gated candidate" } }),
        }
    }
    Some(
        html! { a.button href=(query.at("/promote")) aria-label={ "Promote " (id) " to " (channel) } { "Promote to " (channel) } },
    )
}

/// A choice of version for each component, and of a candidate.
fn releases(visit: &Visit, channel: &ChannelName) -> Result<Markup> {
    let state = visit.control.state();
    let query = &visit.query;
    let chosen: Vec<ReleaseId> = query.parsed_all("release")?;
    let mut gated = Vec::from_iter(state.candidates().filter(|one| one.gate.is_some()));
    gated.sort_by_key(|one| {
        std::cmp::Reverse((query.get("candidate") == Some(&one.id.to_string()), one.opened_at))
    });
    let is_listed = |name: &Name| {
        visit.manages(channel, Some(name))
            || !visit.manages(channel, None)
            || chosen.iter().any(|id| id.component == *name)
    };
    let parent = state.side(channel).map(|side| &side.parent);
    let mut sources = Vec::from_iter(state.channels_before(channel)?.iter().rev().chain(parent).cloned());
    let asked: Option<ChannelName> = query.parsed("from")?;
    sources.extend(asked.filter(|asked| !sources.contains(asked) && asked != channel));
    Ok(html! {
        @for (name, component) in state.config().components.iter().filter(|(name, _)| is_listed(name)) {
            @let baseline = |platform: &Platform| Some(&state.track(channel, name, *platform)?.baseline()?.version);
            @let now = BTreeSet::from_iter(component.platforms.iter().map(baseline));
            @let lowest = now.first().copied().flatten();
            @let newest = state.releases(name).rev().map(|release| &release.id).enumerate();
            label { span { (name) " " small { @if now.iter().any(Option::is_some) { "now " (listed(now.iter().flatten())) } } }
                select name="release" {
                    option value="" { "No change" }
                    @for (_, id) in newest.filter(|(rank, id)| (*rank < VERSIONS_SHOWN && Some(&id.version) >= lowest) || chosen.contains(id)) { option value=(id) selected[chosen.contains(id)] { (id.version) } }
                }
            }
        }
        @if !sources.is_empty() { (parts::select("For the rest, what is on", "from", Some("No other channel"), sources, &query.all("from"))) }
        @if !gated.is_empty() { (parts::select("From a gated candidate", "candidate", Some("None"), gated.iter().take(VERSIONS_SHOWN).map(|one| &one.id), &query.all("candidate"))) }
    })
}

/// The channel that a tab or the query names, or else one that the visitor may change.
fn chosen_channel(visit: &Visit) -> Result<ChannelName> {
    let state = visit.control.state();
    if let Some(tab) = visit.query.strictly("tab")? {
        return state.check_channel(&tab).map(|()| tab);
    }
    let usual = visit.channel()?;
    if visit.query.get("channel").is_some() || visit.manages(&usual, None) {
        return Ok(usual);
    }
    Ok(state.main_channels().into_iter().find(|channel| visit.manages(channel, None)).unwrap_or(usual))
}

/// A page with one form about a channel. Its tabs send the form here again, so that no choice is lost.
pub(super) fn page(
    visit: &Visit,
    (title, action, lead): (&str, &str, &str),
    fields: impl FnOnce(&ChannelName) -> Result<Markup>,
) -> Result<Answer> {
    let channel = chosen_channel(visit)?;
    let mut channels = visit.tabs(&channel);
    channels.retain(|other| *other == channel || visit.manages(other, None));
    let tabs = html! {
        // Enter in a field presses the form's first button.
        button form="request" hidden {}
        nav.tabs aria-label="Channels" { @for other in &channels {
            button form="request" formaction={ "/" (action) } name="tab" value=(other) aria-current=[(*other == channel).then_some("true")] { (other) }
        } }
    };
    let body = html! {
        (parts::heading(title, html! { (lead) " Nothing changes until you have read the plan." }, tabs))
        (parts::plan_form(action, Query::default().with("channel", &channel), &visit.query, fields(&channel)?))
    };
    Ok(Page::new(if action == "ship" { "/shipments" } else { "/" }, title, body).into())
}

pub(super) fn ship(visit: &mut Visit) -> Result<Answer> {
    let query = &visit.query;
    page(visit, ("Ship", "ship", "Choose the goal, and the plan shows the way there."), |channel| {
        let ramp = visit.control.state().policy(channel).ramp;
        let usual_ramp = ramp.map_or("Straight to 100%".to_owned(), |ramp| ramp.to_string());
        Ok(html! {
            fieldset.card { legend { "What goes to all of " (channel) } div.fields { (releases(visit, channel)?) } }
            fieldset.card {
                legend { "How, and when" }
                div.fields {
                    (parts::field("Ramp", "ramp", &usual_ramp, query))
                    (platforms(query))
                    (parts::time_field("Not before", "at", query))
                }
            }
        })
    })
}

pub(super) fn promote(visit: &mut Visit) -> Result<Answer> {
    let query = &visit.query;
    page(visit, ("Promote", "promote", "Choose releases."), |channel| {
        Ok(html! {
            fieldset.card { legend { "What goes to " (channel) } div.fields { (releases(visit, channel)?) } }
            fieldset.card {
                legend { "To whom, and when" }
                div.fields {
                    (parts::field("Percent of the fleet", "percent", "100", query))
                    (parts::field("Or a ramp", "ramp", "1:1h,10:6h,50:1d,100", query))
                    (platforms(query))
                    (parts::time_field("Not before", "at", query))
                }
            }
        })
    })
}

/// The highest release that the track has had, unless clients can no longer be running it.
fn latest(name: &Name, track: &Track) -> Option<ReleaseId> {
    let offering = track.offerings().iter().rev().find(|one| track.field().contains(&one.version))?;
    Some(ReleaseId::new(name, &offering.version))
}

pub(super) fn rollback(visit: &mut Visit) -> Result<Answer> {
    let (state, query) = (visit.control.state(), &visit.query);
    page(visit, ("Roll back", "rollback", "Withdraw a promotion, and what depends on it."), |channel| {
        let chosen = query.all("component").join(",");
        let mut choices = BTreeSet::from_iter((!chosen.is_empty()).then(|| chosen.clone()));
        for name in state.config().components.keys().filter(|name| visit.manages(channel, Some(name))) {
            choices.extend(
                state
                    .platform_tracks(channel, name)
                    .filter_map(|track| Some(latest(name, track)?.to_string())),
            );
        }
        Ok(html! { fieldset.card {
            legend { "What leaves " (channel) }
            div.fields {
                (parts::select("Release", "component", Some("The latest promotion"), choices, &[&chosen]))
                (platforms(query))
                (parts::field("Further back, to just after entry", "to", "A number from the history", query))
            }
            (parts::checkbox("Rescue", "Also move the clients that already updated. Otherwise they stay where they are.", "rescue", query))
        } })
    })
}
