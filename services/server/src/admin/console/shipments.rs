//! What waits, for what, and the steps to come.

use flotilla_control::api::ListShipments;
use flotilla_workflows::plan::{ShipmentReport, ShipmentState};
use flotilla_workflows::{Result, ShipmentId};
use maud::{Markup, html};

use super::parts::{self, Tone, badge};
use super::query::link;
use super::{Answer, Page, Visit, advice, proposal, timeline};

const ENDED_SHOWN: usize = 10;

pub(super) fn state(report: &ShipmentReport) -> (Tone, String) {
    let tone = match report.state {
        ShipmentState::Waiting => Tone::Active,
        ShipmentState::Done => Tone::Good,
        ShipmentState::Stopped => Tone::Warning,
    };
    (tone, report.end.map_or(report.state.to_string(), |end| end.to_string()))
}

pub(super) fn waits(visit: &Visit, report: &ShipmentReport) -> Markup {
    html! { @if let Some(waits_for) = &report.waits_for { small { (advice::with_buttons(visit, &format!("Waits for {waits_for}"), None)) } } }
}

fn actions(report: &ShipmentReport) -> Markup {
    let is_scheduled = report.id.starts_with('p');
    let cancel = match is_scheduled {
        true => link("/plan", &[("action", &"cancel"), ("proposal", &report.id)]),
        false => link("/plan", &[("action", &"cancel-shipment"), ("shipment", &report.id)]),
    };
    html! { a.button href=(cancel) aria-label={ "Cancel " (report.id) } { "Cancel" } }
}

fn steps(visit: &Visit, report: &ShipmentReport) -> Result<Markup> {
    // A scheduled change has taken no step yet.
    let taken = match report.id.parse::<ShipmentId>() {
        Ok(id) => timeline::taken(visit, &report.channel, &report.releases, id.entry())?,
        Err(_) => Vec::new(),
    };
    Ok(html! { ol.timeline {
        (timeline::past(&taken))
        li.warning aria-current="step" { strong { "Now" } (waits(visit, report)) }
        (timeline::to_come(&report.way))
    } })
}

fn card(visit: &Visit, report: &ShipmentReport) -> Result<Markup> {
    let (tone, word) = state(report);
    let may_cancel = visit.manages(&report.channel, None)
        && report.releases.iter().all(|id| visit.manages(&report.channel, Some(&id.component)));
    Ok(html! {
        section.card.stack {
            div.row {
                div.state {
                    div.large { strong { (report.id) " to " (report.channel) } " " (badge(tone, word)) }
                    div { @for id in &report.releases { (parts::release(id)) " " } }
                }
                @if may_cancel && report.end.is_none() { div.actions { (actions(report)) } }
            }
            @if report.end.is_none() { (steps(visit, report)?) }
        }
    })
}

pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let list = visit.call(ListShipments {})?;
    let (ended, open): (Vec<_>, Vec<_>) = list.shipments.iter().partition(|report| report.end.is_some());
    let ship = html! { @if visit.is_manager() { a.button.primary href="/ship" { "Ship" } } };
    let body = html! {
        (parts::heading("Shipments", html! { "Each takes its next step when that is safe." }, ship))
        @if let Some(problem) = &list.ticking_problem { p.notice.warning.sentence { (problem) } }
        @if open.is_empty() { (parts::empty("No shipment is waiting", html! { "A shipment takes releases to all of a channel, in an order that keeps every client working." })) }
        @for report in &open { (card(visit, report)?) }
        (proposal::list(visit))
        @if !ended.is_empty() { h2 { "Ended" @if ended.len() > ENDED_SHOWN { ": the last " (ENDED_SHOWN) " of " (ended.len()) } } }
        @for report in ended.iter().rev().take(ENDED_SHOWN) { (card(visit, report)?) }
    };
    Ok(Page::new("/shipments", "Shipments", body).watched().into())
}
