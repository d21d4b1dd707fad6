//! Signing anew the documents that a change outdates, so that its own entry can name them.

use flotilla_feeds::Site;
use flotilla_workflows::plan::{Plan, Request};
use flotilla_workflows::{Code, Event, Result, State};
use jiff::Timestamp;

use super::named_blobs::check_not_swept;
use super::reach::Reach;
use super::site::check_site_has_room;
use crate::control::Control;
use crate::keys::signed_feeds;
use crate::keys::tuf::{self, Renewal, Signing};

/// What is known of the signed documents once a request has been committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Signatures {
    /// Whatever the request outdated has been signed anew.
    Settled,
    MayLag,
}

pub(crate) fn signatures_lag(state: &State, site: &Site) -> bool {
    tuf::is_stale(state, site) || signed_feeds::is_stale(state, site)
}

/// Adds to `plan` the events that name the documents which it outdates, signed anew and stored.
pub(super) fn add_to(
    plan: &mut Plan,
    control: &Control,
    request: &Request,
    now: Timestamp,
) -> Result<Signatures> {
    if Reach::of(request) != Reach::SignedDocuments || !plan.takes_effect() {
        return Ok(Signatures::Settled);
    }
    match sign(control, request, plan, now) {
        Ok(events) => {
            plan.events.extend(events);
            Ok(Signatures::Settled)
        }
        Err(obstacle) if obstacle.is(Code::InTheWay) => Err(obstacle),
        Err(_) if may_go_unsigned(request, plan) => Ok(Signatures::MayLag),
        Err(cause) => Err(cause),
    }
}

/// A retreat needs only the ledger key: the stock feeds must not wait for another.
fn may_go_unsigned(request: &Request, plan: &Plan) -> bool {
    let is_about_signing = matches!(request, Request::Renew | Request::SetRoot(_));
    !is_about_signing && !plan.sends_more()
}

fn sign(control: &Control, request: &Request, plan: &Plan, now: Timestamp) -> Result<Vec<Event>> {
    let renewal = if matches!(request, Request::Renew) { Renewal::IfStaleOrDue } else { Renewal::IfStale };
    let mut after = control.state().with(&plan.events, now)?;
    let root = tuf::first_root(&after, &control.keyring, now)?;
    if root.is_some() {
        after = control.state().with(&[&plan.events, root.as_slice()].concat(), now)?;
    }
    let site = Site::new(&after)?;
    let feeds = signed_feeds::sign(&after, &site, &control.keyring)?;
    let edition = Signing::of(&after, &site, &control.keyring, renewal, now)?;
    let signed = edition.iter().map(|edition| edition.event.clone());
    let events = Vec::from_iter(root.into_iter().chain(signed).chain(feeds));

    check_not_swept(control, &events)?;
    if renewal == Renewal::IfStale {
        let signed = control.state().with(&[&plan.events[..], &events].concat(), now)?;
        check_site_has_room(control, request, &signed)?;
    }
    if let Some(edition) = edition {
        edition.store(&control.blobs)?;
    }
    Ok(events)
}
