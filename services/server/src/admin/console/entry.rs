//! One entry, and after a change, whether clients really get it.

use flotilla_compat::counted;
use flotilla_control::{Seen, feeds_left_by, served_feeds};
use flotilla_feeds::Site;
use flotilla_workflows::plan::Plan;
use flotilla_workflows::{Code, Entry, Event, Problem, ProposalId, Result};
use maud::{Markup, html};

use super::parts::{self, Tone};
use super::query::link;
use super::{Answer, Page, Visit, history, plan, proposal, session};

const MOST_FEEDS: usize = 16;

/// The feeds of what the entry moved, and the TUF timestamp, which changes even where only a cohort does.
fn confirmation(visit: &Visit, plan: &Plan, entry: &Entry) -> Result<Markup> {
    let site = Site::new(visit.control.state())?;
    // Extensions share their feeds.
    let is_crx = |name: &flotilla_compat::Name| {
        visit.control.state().config().component(name).is_ok_and(|one| one.kind.is_extension())
    };
    let is_moved = |name: &flotilla_compat::Name| {
        plan.moves()
            .any(|one| one.release.component == *name || (is_crx(name) && is_crx(&one.release.component)))
    };
    let channel = entry.channel().map_or("", |channel| channel.as_str());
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

fn proposal_of(event: &Event) -> Option<ProposalId> {
    if let Event::Proposed { proposal } = event {
        return Some(proposal.id);
    }
    let (Event::Approved { proposal, .. } | Event::ProposalEnded { proposal, .. }) = event else {
        return None;
    };
    Some(*proposal)
}

fn asked(visit: &Visit) -> Result<Entry> {
    let seq = visit.query.required("seq")?;
    if !(1..=visit.control.state().seq()).contains(&seq) {
        return Err(Problem::input(Code::NotFound, format!("there is no entry {seq}")));
    }
    visit.control.ledger().entry(seq)
}

pub(super) fn feeds(visit: &mut Visit) -> Result<Answer> {
    let entry = asked(visit)?;
    let feeds = feeds_left_by(&visit.control, entry.seq)?;
    let title = format!("The feeds as entry {} left them", entry.seq);
    let explain = html! { a.button href=(link("/explain", &[("at", &entry.at.strftime("%Y-%m-%dT%H:%M:%S"))])) { "Explain a client at that time" } };
    let body = html! {
        (parts::heading(&title, html! { a href=(link("/entry", &[("seq", &entry.seq)])) { (entry.summary) } }, explain))
        p.muted { "This is what a client that says nothing about itself got. One inside a rollout may have got more." }
        @if feeds.is_empty() { p.notice.plain { "It changed no feed for such a client." } }
        @for feed in &feeds { div.card.items {
            (plan::diff(&feed.change, feeds.len() == 1))
            details { summary { "The whole feed" } pre tabindex="0" { (feed.body.as_deref().unwrap_or("It answered 404.")) } }
        } }
    };
    Ok(Page::new("/history", title, body).into())
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let state = visit.control.state();
    let entry = asked(visit)?;
    let seq = entry.seq;
    let plan = Plan::of_entry(state, entry.clone());
    let is_done = visit.query.get("done").is_some();
    let body = html! {
        div.stack.narrow {
            @if visit.query.get("already").is_some() { p.notice.good role="status" { "That was done already, so nothing changed. This is the newest entry." } }
            div.heading { div { p.muted { "Entry " (seq) } h1.sentence { (entry.summary) } } }
            @if let Some(waiting) = plan.waiting {
                div.notice.active role="status" {
                    strong { @if plan.withdraws_at_once { "The rollback is done, but no client sees the rescue yet." } @else { "No client sees this yet." } }
                    p { @if waiting.approvals_missing > 0 { "It waits for " (counted(waiting.approvals_missing, "approval")) ". " } @if let Some(at) = waiting.at { "It takes effect at " (parts::time(at)) ". " }
                        a href=(proposal::url(waiting.proposal)) { "Link for a reviewer" } }
                }
            }
            @if is_done && plan.moves().next().is_some() { (confirmation(visit, &plan, &entry)?) }
            div.card { (history::particulars(&entry)) }
            div.actions {
                @let has_way_back = visit.query.get("back").is_some();
                @if has_way_back { a.button.primary href=(session::way_back(&visit.query)) { "Back to what you were doing" } }
                a.button.primary[!has_way_back] href="/" { "Overview" }
                a.button href=(link("/entry/feeds", &[("seq", &seq)])) { "The feeds as it left them" }
                @if let Some(id) = entry.events.iter().find_map(proposal_of) { a.button href=(proposal::url(id)) { "Proposal " (id) } }
                a.button href="/history" { "History" }
            }
            details.card { summary { "What the ledger holds" } pre tabindex="0" { (format!("{:.60000}", format!("{:#}", serde_json::json!(entry.events)))) } }
        }
    };
    Ok(Page::new("/history", &entry.summary, body).into())
}
