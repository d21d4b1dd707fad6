//! One proposal: its plan, its time, who has approved it, and what became of it.

use flotilla_control::api::PlanOf;
use flotilla_control::{Preview, preview_proposed};
use flotilla_workflows::plan::{Approve, Cancel};
use flotilla_workflows::{End, Entry, Event, Proposal, ProposalId, Result, printable};
use maud::{Markup, html};

use super::parts::{self, Tone, badge};
use super::query::{Query, link};
use super::{Answer, Page, Visit, plan};

/// How many entries after a proposal are searched for its end.
const SEARCHED: u64 = 2000;
const LISTED: usize = 20;

pub(super) fn url(id: ProposalId) -> String {
    link("/proposal", &[("id", &id)])
}

fn state(proposal: &Proposal) -> Markup {
    match proposal.end {
        None if !proposal.is_agreed() => badge(Tone::Active, "Waits for approval"),
        None => badge(Tone::Active, "Scheduled"),
        Some(End::Done) => badge(Tone::Good, "Done"),
        Some(End::Void) => badge(Tone::Warning, "Void"),
        Some(End::Cancelled) => badge(Tone::Plain, "Cancelled"),
    }
}

/// The newest, whatever became of them.
pub(super) fn list(visit: &Visit) -> Markup {
    let newest = Vec::from_iter(visit.control.state().proposals().rev().take(LISTED));
    let rows = html! { @for one in &newest { tr {
        td { a href=(url(one.id)) { (one.id) ": " (one.summary) } }
        td { (state(one)) }
        td.muted { (printable(&one.proposer.person)) }
    } } };
    html! { @if !newest.is_empty() { section.stack {
        h2 { "Proposals" }
        (parts::table("Proposals", &["Proposal", "State", "By"], rows))
        p.muted { "These are the newest. " a href="/history?action=propose" { "The history has them all." } }
    } } }
}

fn ending(visit: &Visit, id: ProposalId) -> Result<Option<Entry>> {
    let ends_it = |event: &Event| matches!(event, Event::ProposalEnded { proposal, .. } if *proposal == id);
    for seq in id.entry()..=visit.control.state().seq().min(id.entry() + SEARCHED) {
        let entry = visit.control.ledger().entry(seq)?;
        if entry.events.iter().any(ends_it) {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

/// Its plan, and the form to approve it if the visitor can.
fn open(visit: &mut Visit, proposal: &Proposal) -> (Markup, Option<Markup>) {
    let preview = match preview_proposed(&visit.control, proposal, &visit.author) {
        Ok(preview) => preview,
        Err(void) => return (parts::problem(visit, &void), None),
    };
    let asked = Query::default().with("action", "approve").with("proposal", proposal.id);
    let approval = visit.call(PlanOf { request: Approve { proposal: proposal.id }, at: None });
    let plan = html! {
        (plan::changes(&preview.plan))
        (plan::effects(visit, &preview, &asked))
        @match &approval {
            Ok(approval) => @if approval.plan.events.is_empty() { p.notice.good { "You have approved it." } },
            Err(why) => @if !proposal.is_agreed() { p.notice.plain { "You cannot approve it: " (why.message) "." } },
        }
    };
    let approval = approval.ok().filter(|Preview { plan, .. }| {
        let only_waits_for_its_time =
            plan.waiting.is_some() && usize::from(plan.approvals_needed) <= proposal.approvals.len();
        !only_waits_for_its_time && !plan.events.is_empty() && plan.blockers.is_empty()
    });
    (plan, approval.map(|approval| plan::confirm(visit, "approve", &approval, &asked)))
}

fn may_cancel(visit: &mut Visit, proposal: ProposalId) -> bool {
    let preview = visit.call(PlanOf { request: Cancel { proposal }, at: None });
    preview.is_ok_and(|preview| preview.plan.forbidden.is_none() && preview.plan.blockers.is_empty())
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let id = visit.query.required("id")?;
    let proposal = match visit.control.state().proposal(id) {
        Ok(recent) => recent.clone(),
        Err(_) => visit.control.state_with_archives()?.proposal(id)?.clone(),
    };
    let proposed = visit.control.ledger().entry(id.entry())?;
    let (outcome, approval) = match proposal.end {
        None => open(visit, &proposal),
        Some(_) => (
            html! { @if let Some(entry) = ending(visit, id)? { p.notice.plain {
                "It ended at " (parts::time(entry.at)) ", by " a href=(link("/entry", &[("seq", &entry.seq)])) { "entry " (entry.seq) } ": " (entry.summary)
            } } },
            None,
        ),
    };
    let may_cancel = proposal.end.is_none() && may_cancel(visit, id);
    let approvers = proposal.approvals.iter().map(|party| printable(&party.person));
    let body = html! {
        div.stack.narrow {
            div.heading {
                div { p.muted { "Proposal " (id) " " (state(&proposal)) } h1.sentence { (proposal.summary) } }
                div.actions { @if may_cancel { a.button href=(link("/plan", &[("action", &"cancel"), ("proposal", &id)])) { "Cancel it" } } }
            }
            div.card { dl {
                dt { "Proposed by" } dd { (printable(&proposal.proposer.person)) ", at " (parts::time(proposed.at)) }
                @if let Some(reason) = &proposal.reason { dt { "Their reason" } dd.notes { (printable(reason)) } }
                dt { "Its time" } dd { @match proposal.at { Some(at) => (parts::time(at)), None => "As soon as it is approved" } }
                dt { "Approvals" } dd { @if proposal.needed == 0 { "None needed" } @else { (proposal.approvals.len()) " of " (proposal.needed) } @if !proposal.approvals.is_empty() { ", by " (flotilla_compat::listed(approvers)) } }
            } }
            (outcome)
            @if let Some(form) = &approval { (form) }
        }
    };
    let page = Page::new("/shipments", &proposal.summary, body);
    let is_watched = proposal.end.is_none() && approval.is_none();
    Ok(if is_watched { page.watched() } else { page }.into())
}
