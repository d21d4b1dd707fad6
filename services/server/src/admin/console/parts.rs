//! Small pieces that many pages use.

use std::fmt::Display;

use flotilla_compat::{ChannelName, Name, ReleaseId, Version};
use flotilla_workflows::Problem;
use jiff::Timestamp;
use maud::{Markup, html};

use super::query::{Query, link};
use super::{Visit, advice, waivers};

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Good,
    Active,
    Warning,
    Bad,
    Plain,
}

impl Tone {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Active => "active",
            Self::Warning => "warning",
            Self::Bad => "bad",
            Self::Plain => "plain",
        }
    }
}

pub(super) fn badge(tone: Tone, text: impl Display) -> Markup {
    html! { span.badge.(tone.class()) { (text) } }
}

pub(super) fn heading(title: impl Display, lead: Markup, actions: Markup) -> Markup {
    html! { div.heading { div { h1 { (title) } p.muted { (lead) } } div.actions { (actions) } } }
}

pub(super) fn empty(title: &str, advice: Markup) -> Markup {
    html! { div.empty { strong { (title) } p { (advice) } } }
}

fn notice(problem: &Problem, hint: Option<Markup>) -> Markup {
    html! {
        div.notice.bad role="alert" {
            strong.sentence { (problem.message) }
            @if !problem.causes.is_empty() { ul { @for cause in &problem.causes { li { (cause.message) } } } }
            @if let Some(hint) = hint { div.hint { (hint) } }
        }
    }
}

/// For someone who is not signed in, and so has no use for buttons.
pub(super) fn plain_problem(problem: &Problem) -> Markup {
    notice(problem, problem.hint.as_ref().map(|hint| html! { span.sentence { (hint) } }))
}

pub(super) fn problem(visit: &Visit, problem: &Problem) -> Markup {
    refusal(visit, problem, None)
}

/// `back` is the page to return to after following a piece of its advice.
pub(super) fn refusal(visit: &Visit, problem: &Problem, back: Option<&str>) -> Markup {
    notice(problem, problem.hint.as_ref().map(|hint| advice::with_buttons(visit, hint, back)))
}

pub(super) fn release_url(component: &Name, version: &Version) -> String {
    link("/release", &[("id", &ReleaseId::new(component, version))])
}

pub(super) fn version(component: &Name, version: &Version) -> Markup {
    html! { a.version href=(release_url(component, version)) { (version) } }
}

pub(super) fn release(id: &ReleaseId) -> Markup {
    html! { a.version href=(release_url(&id.component, &id.version)) { (id) } }
}

pub(super) fn time(at: Timestamp) -> Markup {
    html! { time datetime=(format!("{at:.0}")) { (at.strftime("%Y-%m-%d %H:%M:%S")) " UTC" } }
}

/// With thousands apart.
pub(super) fn number(count: u64) -> String {
    let digits = count.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}

/// An estimate says so, and keeps only the digits that mean something.
pub(super) fn count(count: u64, is_estimate: bool) -> String {
    if !is_estimate || count == 0 {
        return number(count);
    }
    let unit = 10_u64.pow(count.ilog10().saturating_sub(1).max(u32::from(count >= 10)));
    format!("about {}", number(count.saturating_add(unit / 2) / unit * unit))
}

pub(super) fn megabytes(bytes: u64) -> String {
    format!("{}.{} MB", number(bytes / 1_000_000), bytes / 100_000 % 10)
}

pub(super) fn hidden(query: &Query) -> Markup {
    html! { @for (name, value) in &query.pairs { input type="hidden" name=(name) value=(value); } }
}

/// `any` names the blank choice, if there is one.
pub(super) fn select<T: Display>(
    label: &str,
    name: &str,
    any: Option<&str>,
    choices: impl IntoIterator<Item = T>,
    chosen: &[&str],
) -> Markup {
    html! {
        label { (label)
            select name=(name) {
                @if let Some(any) = any { option value="" { (any) } }
                @for choice in choices.into_iter().map(|choice| choice.to_string()) { option selected[chosen.contains(&choice.as_str())] { (choice) } }
            }
        }
    }
}

fn input(label: &str, name: &str, kind: &str, example: &str, query: &Query) -> Markup {
    let mistake = query.mistake_in(name);
    html! { label { (label)
        input type=(kind) name=(name) value=[query.get(name)] placeholder=(example) step=[(kind != "text").then_some(1)]
            aria-invalid=[mistake.map(|_| "true")] autofocus[mistake.is_some()] autocomplete="off" autocapitalize="off" spellcheck="false";
        (self::mistake(query, name))
    } }
}

pub(super) fn field(label: &str, name: &str, example: &str, query: &Query) -> Markup {
    input(label, name, "text", example, query)
}

/// One field for each value that the query has, and at least one.
pub(super) fn fields(label: &str, name: &str, example: &str, query: &Query) -> Markup {
    let with_only = |value| Query { mistake: query.mistake.clone(), ..Query::default().with(name, value) };
    html! {
        @for value in query.all(name) { (field(label, name, example, &with_only(value))) }
        @if query.get(name).is_none() { (field(label, name, example, query)) }
    }
}

pub(super) fn time_field(label: &str, name: &'static str, query: &Query) -> Markup {
    // A browser would blank a time that has an offset.
    let mut query = query.clone();
    if let Ok(Some(at)) = query.time(name) {
        query = query.with(name, at.strftime("%Y-%m-%dT%H:%M:%S"));
    }
    input(&format!("{label} (UTC)"), name, "datetime-local", "", &query)
}

pub(super) fn checkbox(label: &str, detail: &str, name: &str, query: &Query) -> Markup {
    html! { label.check { input type="checkbox" name=(name) checked[query.get(name).is_some()]; span { (label) small { (detail) } } } }
}

/// What is wrong with one field, for beside it.
pub(super) fn mistake(query: &Query, name: &str) -> Markup {
    html! { @if let Some(mistake) = query.mistake_in(name) { small.mistake.bad { (mistake) } } }
}

/// A form that leads to the plan of `action`, with the fields that cannot be changed.
/// It keeps the rules that were set aside, and the way back.
pub(super) fn plan_form(action: &str, fixed: Query, query: &Query, fields: Markup) -> Markup {
    let fixed = query.get("back").into_iter().fold(fixed, |fixed, back| fixed.with("back", back));
    html! { form #request .stack.narrow action="/plan" {
        (hidden(&fixed.with("action", action)))
        (fields)
        (waivers::given(query))
        div.actions { button.primary { "Show the plan" } }
    } }
}

/// Links to the same page for each channel.
pub(super) fn channel_tabs(
    path: &str,
    query: &Query,
    channels: &[ChannelName],
    current: &ChannelName,
) -> Markup {
    html! {
        nav.tabs aria-label="Channels" {
            @for channel in channels {
                a href=(query.without(&["channel"]).with("channel", channel).at(path)) aria-current=[(channel == current).then_some("true")] { (channel) }
            }
        }
    }
}

/// A table that scrolls sideways where it does not fit, by keyboard too.
pub(super) fn table(label: &str, columns: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" role="region" aria-label=(label) {
            table { thead { tr { @for column in columns { th scope="col" { (column) } } } } tbody { (rows) } }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_estimate_does_not_look_exact() {
        let shown = [0, 3, 51, 96, 449, 5987].map(|count| super::count(count, true));
        assert_eq!(shown, ["0", "about 3", "about 50", "about 100", "about 450", "about 6,000"]);
        assert_eq!(super::count(5987, false), "5,987");
    }
}
