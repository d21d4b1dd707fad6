//! Candidates, their lanes and their gates.

use flotilla_control::api::{GetCandidate, RunGate, gate_outlook};
use flotilla_workflows::{Candidate, LaneResult, Result, TeamRole};
use maud::{Markup, html};

use super::parts::{self, Tone, badge, table};
use super::query::{Query, link};
use super::{Answer, Page, Visit, pick};

const SHOWN: usize = 8;

fn gate(candidate: &Candidate) -> Markup {
    match candidate.gate {
        Some(_) => badge(Tone::Good, "Gate passed"),
        None => badge(Tone::Warning, "Gate not passed"),
    }
}

fn lanes(candidate: &Candidate) -> Markup {
    let with = |result| candidate.attestations.values().filter(|one| one.evidence.result == result).count();
    let failed = with(LaneResult::Failure);
    html! {
        (with(LaneResult::Success)) " of " (candidate.identity.lanes.len()) " succeeded"
        @if failed > 0 { " " (badge(Tone::Bad, format!("{failed} failed"))) }
    }
}

/// For the page at `path`, which shows only the newest until all are asked for.
pub(super) fn list<'a>(all: impl Iterator<Item = &'a Candidate>, query: &Query, path: &str) -> Markup {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|one| std::cmp::Reverse(one.opened_at));
    let shown = if query.get("all_candidates").is_some() { all.len() } else { SHOWN };
    let rows = html! {
        @for one in all.iter().take(shown) {
            tr {
                td { a.version href=(link("/candidate", &[("id", &one.id)])) { (one.id) } }
                td { span.badges { @for id in &one.identity.releases { (parts::release(id)) } } }
                td { (lanes(one)) }
                td { (gate(one)) }
            }
        }
    };
    html! { @if !all.is_empty() { section.stack {
        h2 { "Candidates" }
        (table("Candidates", &["Candidate", "Releases", "Lanes", "Gate"], rows))
        @if all.len() > shown { p.muted { "These are the newest " (shown) " of " (all.len()) ". " a href=(query.clone().with("all_candidates", 1).at(path)) { "Show them all" } } }
    } } }
}

/// A POST runs its gate.
pub(super) fn show(visit: &mut Visit) -> Result<Answer> {
    let found = visit.call(GetCandidate { candidate: visit.query.required("id")? })?;
    let failure = match (visit.is_post, &found.gate) {
        (true, _) => match visit.call(RunGate { candidate: found.id.clone() }) {
            Ok(_) => return Ok(Answer::Go(link("/candidate", &[("id", &found.id)]))),
            Err(failure) => Some(failure),
        },
        (false, None) => gate_outlook(&visit.control, &found.id, &visit.author)?,
        (false, Some(_)) => None,
    };
    let releases = &found.identity.releases;
    let state = visit.control.state();
    let reached = Vec::from_iter(releases.iter().filter_map(|id| pick::next_channel(state, id)));
    let next = state.config().channels.iter().find(|channel| reached.contains(channel));
    let may_gate = releases.iter().all(|id| visit.has_role(TeamRole::Stager, None, Some(&id.component)));
    let actions = html! {
        @if found.gate.is_none() && may_gate { form method="post" action="/candidate" {
            (parts::hidden(&Query::default().with("id", &found.id).with("csrf", &visit.csrf)))
            button.primary { "Run the gate" }
        } }
        @if let Some(channel) = next.filter(|channel| found.gate.is_some() && visit.manages(channel, None)) {
            a.button.primary href=(link("/promote", &[("channel", channel), ("candidate", &found.id)])) { "Promote to " (channel) }
        }
    };
    let body = html! {
        (parts::heading(format!("Candidate {}", found.id), html! { (gate(&found)) " Opened " (parts::time(found.opened_at)) }, actions))
        @match (&found.gate, failure) {
            (_, Some(failure)) => (parts::problem(visit, &failure)),
            (Some(passed), None) => p.notice.good { "Every lane agreed and every file verified, in " a href=(link("/entry", &[("seq", &passed.entry)])) { "entry " (passed.entry) } "." },
            (None, None) => p.notice.warning { "Every lane has succeeded, but the files are not verified. Either the gate has not been run, or it has failed on a file, which leaves no entry. Run it to see." },
        }
        section.card {
            h2 { "Identity" }
            dl {
                dt { "Commit" } dd { code { (found.identity.commit) } }
                @if let Some(digest) = found.identity.resources { dt { "Resources" } dd { code { (digest) } } }
                dt { "Releases" } dd { span.badges { @for id in &found.identity.releases { (parts::release(id)) } } }
            }
        }
        section { h2 { "Lanes" } ul.card.items {
            @for (lane, needed) in &found.identity.lanes { li {
                @let attestation = found.attestations.get(lane);
                div.row { strong { (lane) } @match attestation.map(|one| one.evidence.result) {
                    Some(LaneResult::Success) => (badge(Tone::Good, "Succeeded")),
                    Some(LaneResult::Failure) => (badge(Tone::Bad, "Failed")),
                    None => (badge(Tone::Warning, "Has not attested")),
                } }
                @if attestation.is_none() { p.muted { "OS signing needs at least: " (needed) } }
                @if let Some(one) = attestation { dl {
                    dt { "By" } dd { (one.actor) }
                    dt { "OS signing" } dd { (one.evidence.os_signing) " (needs at least: " (needed) ")" }
                    @for (tool, version) in &one.evidence.toolchain { dt { (tool) } dd { (version) } }
                    @for built in &one.evidence.files { dt { "File" } dd { (built.name) br; code { (built.sha256) } } }
                } }
            } }
        } }
    };
    Ok(Page::new("/releases", &found.id, body).into())
}
