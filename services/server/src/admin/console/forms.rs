//! The forms that change a rollout's share, retire versions and record a pair. Each leads to a plan.

use std::collections::BTreeSet;

use flotilla_compat::{Name, ReleaseId};
use flotilla_workflows::plan::Record;
use flotilla_workflows::{Finding, Problem, Result};
use maud::{Markup, html};

use super::query::Query;
use super::{Answer, Page, Visit, parts, pick};

const RELEASES_SHOWN: usize = 30;

pub(super) fn share(visit: &mut Visit) -> Result<Answer> {
    let (channel, query) = (visit.channel()?, &visit.query);
    let named = query.all("component");
    let fixed = named
        .iter()
        .fold(Query::default().with("channel", &channel), |fixed, one| fixed.with("component", one));
    let fields = html! { fieldset.card {
        legend { "Fill in one of the first three" }
        div.fields {
            (parts::field("Percent of the fleet", "percent", "50", query))
            (parts::field("Or a ramp", "ramp", "25:6h,50:1d,100", query))
            (parts::field("Or go on whatever the evidence, because", "skip_evidence", "This goes into the history", query))
            (pick::platforms(query))
            (parts::time_field("Not before", "at", query))
        }
    } };
    let lead =
        html! { @if named.is_empty() { "Every rollout" } @else { (named.join(", ")) } " on " (channel) };
    let body = html! { (parts::heading("Change a rollout", lead, html! {})) (parts::plan_form("rollout", fixed, query, fields)) };
    Ok(Page::new("/rollout", "Change a rollout", body).into())
}

pub(super) fn retire(visit: &mut Visit) -> Result<Answer> {
    let (state, query) = (visit.control.state(), &visit.query);
    let only: Option<Name> = query.parsed("component")?;
    let mut exact = BTreeSet::new();
    let mut typed = query.without(&["versions"]);
    typed.mistake = query.mistake.clone();
    for text in query.all("versions") {
        match text.parse::<ReleaseId>() {
            Ok(id) if state.find(&id).is_some() => drop(exact.insert(id)),
            Ok(_) | Err(_) => typed = typed.with("versions", text),
        }
    }
    pick::page(
        visit,
        ("Retire", "retire", "Say which versions no supported client runs any more."),
        |channel| {
            let mut unoffered = exact.clone();
            for name in
                state.config().components.keys().filter(|name| only.as_ref().is_none_or(|only| only == *name))
            {
                for track in state.platform_tracks(channel, name) {
                    let offered = [track.baseline(), track.top()].map(|one| one.map(|one| &one.version));
                    let others = track.field().iter().filter(|version| !offered.contains(&Some(*version)));
                    unoffered.extend(others.map(|version| ReleaseId::new(name, version)));
                }
            }
            Ok(html! { fieldset.card {
                legend { "Versions on " (channel) ", apart from its newest offer" }
                div.fields { @for id in &unoffered {
                    label.check { input type="checkbox" name="versions" value=(id) checked[exact.contains(id)]; span.version { (id) } }
                } }
                div.fields {
                    (parts::fields("Or a range", "versions", "server <1.5", &typed))
                    (pick::platforms(query))
                }
                (parts::checkbox("Undo", "Put those versions back in the field.", "undo", query))
            } })
        },
    )
}

/// What the form of [`record`] asks for.
pub(super) fn recorded(query: &Query) -> Result<Record> {
    let finding = match query.get("finding").unwrap_or_default() {
        "tested" => Some(Finding::Tested { link: query.required("evidence")? }),
        "bad" => Some(Finding::Bad { why: query.required("evidence")? }),
        "forget" => None,
        _ => return Err(Problem::input("bad_input", "say what was found")),
    };
    Ok(Record { pair: [query.required("first")?, query.required("second")?], finding })
}

fn release_choice(visit: &Visit, label: &str, name: &str) -> Markup {
    let state = visit.control.state();
    let newest =
        state.config().components.keys().flat_map(|one| state.releases(one).rev().take(RELEASES_SHOWN));
    let chosen = visit.query.all(name);
    let mut choices = Vec::from_iter(newest.map(|release| release.id.to_string()));
    let older = Vec::from_iter(chosen.iter().map(ToString::to_string).filter(|one| !choices.contains(one)));
    choices.extend(older);
    parts::select(label, name, Some("Choose one"), choices, &chosen)
}

pub(super) fn record(visit: &mut Visit) -> Result<Answer> {
    let query = &visit.query;
    let findings = [
        ("tested", "They were tested together, and work"),
        ("bad", "They do not work together"),
        ("forget", "Take back what was recorded"),
    ];
    let fields = html! { fieldset.card {
        legend { "Two releases of different components" }
        div.fields {
            div { (release_choice(visit, "This release", "first")) (parts::mistake(query, "first")) }
            div { (release_choice(visit, "With", "second")) (parts::mistake(query, "second")) (parts::mistake(query, "pair")) }
            label { "Finding" select name="finding" {
                @for (value, words) in findings { option value=(value) selected[query.get("finding") == Some(value)] { (words) } }
            } }
            (parts::field("A link to the test, or why they break", "evidence", "https://…", query))
        }
    } };
    let body = html! {
        (parts::heading("Record a pair", html! { "A finding counts on every channel, whatever the contracts say." }, html! {}))
        (parts::plan_form("record", Query::default(), query, fields))
    };
    Ok(Page::new("/matrix", "Record a pair", body).into())
}
