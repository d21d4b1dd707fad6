//! A plan, as a person reads it before agreeing.

use flotilla_compat::{Platform, ReleaseId, Version, counted, listed};
use flotilla_control::Preview;
use flotilla_feeds::FeedDiff;
use flotilla_workflows::plan::Plan;
use flotilla_workflows::{Percent, Problem, printable};
use maud::{Markup, html};

use super::parts::{self, Tone};
use super::query::{Query, link};
use super::{Page, Visit, advice, timeline, waivers};

const DIFF_LINES: usize = 400;

fn offer(version: &Option<Version>, percent: Option<Percent>) -> Markup {
    html! { span.version { @match version {
        Some(version) => { (version) @if let Some(percent) = percent.filter(|percent| *percent < Percent::ALL) { " at " (percent) } }
        None => "nothing",
    } } }
}

pub(super) fn diff(feed: &FeedDiff, is_open: bool) -> Markup {
    let count = |sign| feed.diff.lines().filter(|line| line.starts_with(sign)).count();
    html! {
        details open[is_open] {
            summary { code { (feed.path) } span.badges { (parts::badge(Tone::Good, format!("+{}", count('+')))) (parts::badge(Tone::Bad, format!("−{}", count('-')))) } }
            pre.diff tabindex="0" {
                @for line in feed.diff.lines().take(DIFF_LINES) {
                    @match line.chars().next() { Some('+') => ins { (line) }, Some('-') => del { (line) }, _ => span { (line) } }
                }
                @if feed.diff.lines().count() > DIFF_LINES { span { "… the command line's --dry-run prints the rest" } }
            }
        }
    }
}

/// The ways to what a channel asks for when it takes releases only from a gated candidate.
fn candidates(visit: &Visit, asked: &Query) -> Markup {
    let named: Vec<ReleaseId> = asked.parsed_all("release").unwrap_or_default();
    let holding = visit
        .control
        .state()
        .candidates()
        .filter(|one| named.iter().any(|id| one.identity.releases.contains(id)));
    html! { div.actions { @for one in holding {
        @if one.gate.is_some() { a.button.advice href=(asked.without(&["candidate"]).with("candidate", &one.id).at("/plan")) { "Take it from the candidate " (one.id) } }
        @else { a.button.advice href=(link("/candidate", &[("id", &one.id)])) { "See what the candidate " (one.id) " lacks" } }
    } } }
}

fn blockers(visit: &Visit, plan: &Plan, asked: &Query) -> Markup {
    let back = asked.without(&["back"]).at("/plan");
    let passes = waivers::offered(&plan.flags, asked);
    html! {
        section.stack { h2 { "Blocked" }
            @for (index, blocker) in plan.blockers.iter().enumerate() {
                @let is_last_with_hint = plan.blockers[index + 1..].iter().all(|later| later.hint != blocker.hint);
                (parts::refusal(visit, &Problem { hint: blocker.hint.clone().filter(|_| is_last_with_hint), ..blocker.clone() }, Some(&back)))
            }
            @if plan.blockers.iter().any(|blocker| blocker.code == "needs_candidate") { (candidates(visit, asked)) }
            @if !passes.is_empty() && asked.get("action") != Some("approve") {
                details.card { summary { "Go ahead all the same" }
                    form #go-ahead .stack action="/plan" {
                        (parts::hidden(asked))
                        @for field in &passes { (field) }
                        div.actions { button { "Plan again" } }
                    }
                }
            }
        }
    }
}

pub(super) fn confirm(visit: &Visit, action: &str, preview: &Preview, asked: &Query) -> Markup {
    let plan = &preview.plan;
    let label = match action {
        "approve" => "Approve",
        "cancel" => "Cancel the proposal",
        _ if plan.withdraws_at_once => "Roll back, and ask for the rescue",
        _ if plan.approvals_needed > 0 => "Ask for approval",
        _ if asked.get("at").is_some() => "Schedule",
        "halt" => "Halt now",
        "rollback" if asked.get("rescue").is_some() => "Roll back and rescue",
        "rollback" => "Roll back",
        "takedown" => "Take it down, for good",
        "discard" => "Discard it",
        "ship" => "Ship",
        "cancel-shipment" => "End it here",
        "promote" => "Promote",
        "retire" if asked.get("undo").is_some() => "Undo the retirement",
        "resume" => "Resume",
        "retire" => "Retire",
        "amend" => "Amend",
        "record" => "Record",
        "create-channel" => "Create the channel",
        "delete-channel" => "Delete the channel",
        _ => "Change the rollout",
    };
    let is_retreat = matches!(action, "halt" | "rollback" | "takedown" | "discard" | "delete-channel");
    html! {
        @if plan.events.is_empty() { p.notice.good { "There is nothing to change." } }
        @else if let Some(why) = &plan.forbidden { p.notice.plain { "You can read this plan, but not run it: " (why.message) "." } }
        @else {
            form.card.confirm method="post" action="/plan" {
                (parts::hidden(&asked.clone().with("digest", preview.digest).with("csrf", &visit.csrf)))
                @if action == "takedown" { label { "Reason" input name="reason" value=[visit.query.get("reason")] placeholder="This goes into the history" required; } }
                @else { (parts::field("Reason (optional)", "reason", "This goes into the history", &visit.query)) }
                div.actions {
                    button.primary.danger[is_retreat] { (label) }
                }
                @if plan.approvals_needed > 0 && action != "approve" { small { @if plan.withdraws_at_once { "The rollback happens now. The rescue" } @else { "It" } " takes effect once this very plan is approved by " (counted(plan.approvals_needed, "other manager")) "." } }
            }
        }
    }
}

pub(super) fn changes(plan: &Plan) -> Markup {
    html! {
        @if !plan.changes.is_empty() { ul.card.items { @for change in &plan.changes {
            li.row { span { strong { (change.component) } small { @if let Some(channel) = &change.channel { (channel) ": " } (Platform::describe(&change.platforms)) } } span { (offer(&change.from, change.from_percent)) " → " strong { (offer(&change.to, change.to_percent)) } @if change.from == change.to && change.to_percent == Some(Percent::ALL) { " for everyone" } } }
        } } }
        @if !plan.way.is_empty() { section.card { h2 { "The way" } ol.timeline { (timeline::to_come(&plan.way)) } } }
    }
}

/// What stands in the way, and what it would do to the fleet and the feeds.
pub(super) fn effects(visit: &Visit, preview: &Preview, asked: &Query) -> Markup {
    let plan = &preview.plan;
    let feeds = Vec::from_iter(preview.feeds.iter().filter(|feed| !feed.path.starts_with("/download/")));
    html! {
        @if !plan.blockers.is_empty() { (blockers(visit, plan, asked)) }
        @if let Some(impact) = &preview.impact {
            dl.figures {
                @for (count, what) in [(impact.installs, "known installs"), (impact.moved, "moved"), (impact.stranded, "stranded"), (impact.exposed, "exposed to skew"), (impact.unknown, "unknown")] {
                    div.card { dt { (what) } dd { (parts::count(count, impact.estimated)) } }
                }
            }
            @if impact.unknown > 0 { p.muted { "The unknown installs have not named their version of " (listed(&impact.unknown_components)) ", so they may be touched too." } }
            @for pair in &impact.exposed_pairs { p.notice.warning { "Exposed to skew: " (pair) } }
        }
        @for waiver in &plan.waivers { p.notice.warning { strong { "Accepted: " } (waiver.message) @if let Some(reason) = &waiver.reason { " (" (printable(reason)) ")" } } }
        @if !plan.notes.is_empty() { section { h2 { "Good to know" } ul.card.items { @for note in &plan.notes { li { (advice::with_buttons(visit, note, None)) } } } } }
        @if plan.blockers.is_empty() && !feeds.is_empty() { section { h2 { "Feeds that change" } div.card.items { @for feed in &feeds { (diff(feed, feeds.len() == 1)) } } } }
    }
}

/// Notes do not fit in the address of a link.
fn edit(visit: &Visit, asked: &Query, path: &str) -> Markup {
    html! { @match asked.get("notes") {
        None => a.button href=(asked.at(path)) { "Edit" },
        Some(_) => form method="post" action=(path) { (parts::hidden(&asked.clone().with("csrf", &visit.csrf))) button { "Edit" } },
    } }
}

/// `form` is the path at which the request can be changed.
pub(super) fn page(
    visit: &Visit,
    (action, form): (&str, Option<&str>),
    preview: &Preview,
    is_stale: bool,
    refusal: Option<&Problem>,
) -> Page {
    let (plan, asked) = (&preview.plan, visit.query.without(&["digest", "reason"]));
    let at = asked.time("at").ok().flatten().or(plan.waiting.and_then(|waiting| waiting.at));
    // Such a plan is summed up by what it moves, which is nothing.
    let is_empty_refusal = !plan.blockers.is_empty() && plan.events.is_empty();
    let title = if is_empty_refusal { "That cannot be done as asked" } else { &plan.summary };
    let body = html! {
        div.stack.narrow {
            div.heading {
                div { p.muted { "Plan" } h1.sentence { (title) } }
                div.actions { @if let Some(path) = form { (edit(visit, &asked, path)) } }
            }
            @if is_stale { div.notice.warning role="alert" { strong { "The plan changed while you were reading it, so nothing was run." } p { "This is the new one." } } }
            @if let Some(problem) = refusal.filter(|problem| !plan.blockers.contains(problem)) { (parts::problem(visit, problem)) }
            @if let Some(at) = at { p.notice.active { "It takes effect at " (parts::time(at)) ", and not before." } }
            (changes(plan))
            // A halt is for a phone at night, so its button comes before the reading.
            @if action == "halt" { (confirm(visit, action, preview, &asked)) }
            @if action == "halt" && asked.get("everywhere").is_none() && !plan.still_offered_on.is_empty() {
                p.notice.warning { "It is still offered on " (listed(&plan.still_offered_on)) ". " a href=(asked.clone().with("everywhere", 1).at("/plan")) { "Halt it everywhere" } }
            }
            (effects(visit, preview, &asked))
            @if plan.blockers.is_empty() && action != "halt" { (confirm(visit, action, preview, &asked)) }
        }
    };
    Page::new("/", title, body)
}
