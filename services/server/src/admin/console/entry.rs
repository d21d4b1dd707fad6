//! One entry, and after a change, whether clients really get it.

use flotilla_control::{Seen, served_feeds};
use flotilla_feeds::Site;
use flotilla_workflows::plan::Plan;
use flotilla_workflows::{Code, Entry, Problem, Result};
use maud::{Markup, html};

use super::parts::{self, Tone};
use super::query::link;
use super::{Answer, Page, Visit, history};

const MOST_FEEDS: usize = 16;

/// The feeds of what the entry moved, and the TUF timestamp, which changes even where only a cohort does.
fn confirmation(visit: &Visit, plan: &Plan, entry: &Entry) -> Result<Markup> {
    let site = Site::new(visit.control.state())?;
    let channel = entry.events.iter().find_map(|event| {
        if let flotilla_workflows::Event::Moved { channel, .. } = event { Some(channel) } else { None }
    });
    // Extensions share their feeds.
    let is_crx = |name: &flotilla_compat::Name| {
        visit.control.state().config().component(name).is_ok_and(|one| one.kind.is_extension())
    };
    let is_moved = |name: &flotilla_compat::Name| {
        plan.moves()
            .any(|one| one.release.component == *name || (is_crx(name) && is_crx(&one.release.component)))
    };
    let channel = channel.map_or("", |channel| channel.as_str());
    let feeds = site.feeds_on(channel).filter(|feed| is_moved(&feed.component) && !feed.is_for_one_version());
    let paths =
        Vec::from_iter(feeds.map(|feed| feed.path.as_str()).take(MOST_FEEDS).chain(["/tuf/timestamp.json"]));
    let expected = [site.static_feeds_on(channel), site.tuf_documents(1)].concat();
    let seen =
        Vec::from_iter(served_feeds(site.base_url(), &paths, &expected).into_iter().map(|feed| feed.seen));
    Ok(html! {
        @if seen.iter().all(|one| *one == Seen::Current) {
            div.notice.good role="status" { strong { "The feeds have changed." } p { "Each was just fetched from " (site.base_url()) ", and shows the newest state." } }
        } @else {
            div.notice.warning role="status" {
                strong { "It is recorded, but not every feed shows it yet." }
                p { "A CDN may keep a feed for 30 seconds. If this lasts, check the replicas and the site at " (site.base_url()) "." }
                p { a.button href=(visit.query.at("/entry")) { "Check again" } }
            }
        }
        ul.card.items { @for (path, seen) in paths.iter().zip(seen) { li.row { code { (path) } @match seen {
            Seen::Current => (parts::badge(Tone::Good, "✓ Current")),
            Seen::Behind(_) => (parts::badge(Tone::Warning, "Still old")),
            Seen::Unreachable(_) => (parts::badge(Tone::Bad, "No answer")),
        } } } }
    })
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let state = visit.control.state();
    let seq = visit.query.required("seq")?;
    if !(1..=state.seq()).contains(&seq) {
        return Err(Problem::input(Code::NotFound, format!("there is no entry {seq}")));
    }
    let entry = visit.control.ledger().entry(seq)?;
    let plan = Plan::of_entry(state, entry.clone());
    let is_done = visit.query.get("done").is_some();
    let body = html! {
        div.stack.narrow {
            @if visit.query.get("already").is_some() { p.notice.good role="status" { "That was done already, so nothing changed. This is the newest entry." } }
            div.heading { div { p.muted { "Entry " (seq) } h1.sentence { (entry.summary) } } }
            @if let Some(waiting) = plan.waiting {
                div.notice.active role="status" {
                    strong { @if plan.withdraws_at_once { "The rollback is done, but no client sees the rescue yet." } @else { "No client sees this yet." } }
                    p { @if waiting.approvals_missing > 0 { "It waits for " (waiting.approvals_missing) " approval(s). " } @if let Some(at) = waiting.at { "It takes effect at " (parts::time(at)) ". " }
                        a href=(link("/plan", &[("action", &"approve"), ("proposal", &waiting.proposal)])) { "Link for a reviewer" } }
                }
            }
            @if is_done && plan.moves().next().is_some() { (confirmation(visit, &plan, &entry)?) }
            div.card { (history::particulars(&entry)) }
            div.actions { a.button.primary href="/" { "Overview" } a.button href="/history" { "History" } }
            details.card { summary { "What the ledger holds" } pre tabindex="0" { (format!("{:.60000}", format!("{:#}", serde_json::json!(entry.events)))) } }
        }
    };
    Ok(Page::new("/history", &entry.summary, body).into())
}
