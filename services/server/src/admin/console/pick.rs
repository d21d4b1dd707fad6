//! Choosing what to ship, promote or roll back. Each leads to a plan, and changes nothing.

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};
use flotilla_workflows::Result;
use maud::{Markup, html};

use super::query::Query;
use super::{Answer, Page, Visit, parts};

const VERSIONS_SHOWN: usize = 30;

/// The platforms that a link came with stay one choice.
fn platforms(query: &Query) -> Markup {
    let chosen = query.all("platform").join(",");
    let several = chosen.contains(',').then(|| chosen.clone());
    parts::select(
        "Platform",
        "platform",
        Some("All"),
        several.into_iter().chain(Platform::ALL.iter().map(Platform::to_string)),
        &[&chosen],
    )
}

/// A choice of version for each component, and of a candidate.
fn releases(visit: &Visit, channel: &ChannelName) -> Result<Markup> {
    let state = visit.control.state();
    let query = &visit.query;
    let chosen: Vec<ReleaseId> = query.parsed_all("release")?;
    let mut gated = Vec::from_iter(state.candidates().filter(|one| one.gate.is_some()));
    gated.sort_by_key(|one| std::cmp::Reverse(one.opened_at));
    let parent = state.side(channel).map(|side| &side.parent);
    let mut sources = Vec::from_iter(state.channels_before(channel)?.iter().rev().chain(parent).cloned());
    let asked: Option<ChannelName> = query.parsed("from")?;
    sources.extend(asked.filter(|asked| !sources.contains(asked)));
    Ok(html! {
        @for (name, component) in &state.config().components {
            @let now = component.platforms.iter().filter_map(|platform| state.track(channel, name, *platform)?.baseline()).map(|one| &one.version).max();
            @let newest = state.releases(name).rev().map(|release| &release.id).filter(|id| Some(&id.version) >= now).enumerate();
            label { span { (name) " " small { @if let Some(now) = now { "now " (now) } } }
                select name="release" {
                    option value="" { "No change" }
                    @for (_, id) in newest.filter(|(rank, id)| *rank < VERSIONS_SHOWN || chosen.contains(id)) { option value=(id) selected[chosen.contains(id)] { (id.version) } }
                }
            }
        }
        @if !sources.is_empty() { (parts::select("For the rest, what is on", "from", Some("No other channel"), sources, &query.all("from"))) }
        @if !gated.is_empty() { (parts::select("From a gated candidate", "candidate", Some("None"), gated.iter().take(VERSIONS_SHOWN).map(|one| &one.id), &query.all("candidate"))) }
    })
}

pub(super) fn ship(visit: &mut Visit) -> Result<Answer> {
    let channel = visit.channel()?;
    let query = &visit.query;
    let usual_ramp = visit
        .control
        .state()
        .policy(&channel)
        .ramp
        .map_or("Straight to 100%".to_owned(), |ramp| ramp.to_string());
    let body = html! {
        (parts::heading("Ship", html! { "Choose the goal. The plan shows the way there, and nothing changes until you have read it." }, parts::channel_tabs("/ship", query, &visit.tabs(&channel), &channel)))
        form.stack.narrow action="/plan" {
            input type="hidden" name="action" value="ship";
            input type="hidden" name="channel" value=(channel);
            fieldset.card {
                legend { "What goes to all of " (channel) }
                div.fields {
                    (releases(visit, &channel)?)
                }
            }
            fieldset.card {
                legend { "How, and when" }
                div.fields {
                    (parts::field("Ramp", "ramp", &usual_ramp, query))
                    (platforms(query))
                    (parts::time_field("Not before", "at", query))
                }
            }
            div.actions { button.primary { "Show the plan" } }
        }
    };
    Ok(Page::new("/shipments", "Ship", body).into())
}

pub(super) fn promote(visit: &mut Visit) -> Result<Answer> {
    let channel = visit.channel()?;
    let query = &visit.query;
    let body = html! {
        (parts::heading("Promote", html! { "Choose releases. Nothing changes until you have read the plan." }, parts::channel_tabs("/promote", query, &visit.tabs(&channel), &channel)))
        form.stack.narrow action="/plan" {
            input type="hidden" name="action" value="promote";
            input type="hidden" name="channel" value=(channel);
            fieldset.card {
                legend { "What goes to " (channel) }
                div.fields {
                    (releases(visit, &channel)?)
                }
            }
            fieldset.card {
                legend { "To whom, and when" }
                div.fields {
                    (parts::field("Percent of the fleet", "percent", "100", query))
                    (parts::field("Or a ramp", "ramp", "1:1h,10:6h,50:1d,100", query))
                    (platforms(query))
                    (parts::time_field("Not before", "at", query))
                }
            }
            div.actions { button.primary { "Show the plan" } }
        }
    };
    Ok(Page::new("/", "Promote", body).into())
}

pub(super) fn rollback(visit: &mut Visit) -> Result<Answer> {
    let channel = visit.channel()?;
    let config = visit.control.state().config();
    let query = &visit.query;
    let pinned = query.all("component").into_iter().filter(|named| named.contains('@'));
    let body = html! {
        (parts::heading("Roll back", html! { "Withdraw a promotion, and what depends on it. Nothing changes until you have read the plan." }, parts::channel_tabs("/rollback", query, &visit.tabs(&channel), &channel)))
        form.stack.narrow action="/plan" {
            input type="hidden" name="action" value="rollback";
            input type="hidden" name="channel" value=(channel);
            fieldset.card {
                legend { "What leaves " (channel) }
                div.fields {
                    (parts::select("Component", "component", Some("The latest promotion"), pinned.chain(config.components.keys().map(Name::as_str)), &query.all("component")))
                    (platforms(query))
                    (parts::field("Further back, to just after entry", "to", "A number from the history", query))
                }
                label.check { input type="checkbox" name="rescue" checked[query.get("rescue").is_some()]; span { "Rescue" small { "Also move the clients that already updated. Otherwise they stay where they are." } } }
            }
            div.actions { button.primary { "Show the plan" } }
        }
    };
    Ok(Page::new("/", "Roll back", body).into())
}
