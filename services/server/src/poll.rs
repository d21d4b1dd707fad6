//! Answering a poll of a feed.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderName, header};
use axum::response::Response;
use flotilla_feeds::{FEED_CACHE, Likeness, Poll};
use flotilla_workflows::Network;

use crate::Replica;
use crate::answers::Finished;
use crate::error::Failure;
use crate::view::{Prepared, View};

/// No shared cache may keep an answer made for one client.
pub(crate) const PERSONAL_CACHE: &str = "private, no-cache";

static STAGING_ID: HeaderName = HeaderName::from_static("x-user-staging-id");
static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

fn values<'a>(head: &'a Parts, name: &HeaderName) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    head.headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default())
}

/// The client's address, if a trusted proxy vouches for it.
pub(crate) fn forwarded(view: &View, peer: IpAddr, head: &Parts) -> Option<Network> {
    Network::forwarded(
        &view.trusted_proxies,
        peer,
        values(head, &FORWARDED_FOR).flat_map(|line| line.split(',')),
    )
}

/// Reads a request, and places its client. An address is used only where `is_rolling`, so that
/// feeds stay cacheable at other times.
pub(crate) fn read(view: &View, peer: IpAddr, head: &Parts, is_rolling: bool) -> Result<Poll, Failure> {
    let cookies = Vec::from_iter(values(head, &header::COOKIE)).join("; ");
    let mut poll = Poll::parse(head.uri.query().unwrap_or_default(), &cookies)?;
    values(head, &STAGING_ID).for_each(|id| poll.identify(id));
    let by_address = view.cohort_by_address && (is_rolling || poll.is_extension_check());
    poll.place(by_address.then(|| forwarded(view, peer, head)).flatten(), || {
        Some([getrandom::u64().ok()?, getrandom::u64().ok()?])
    });
    Ok(poll)
}

fn personal(view: &View, prepared: &Prepared, poll: &Poll) -> Arc<Finished> {
    let question = Likeness::of(poll, &view.rollouts).map(|likeness| (Some(prepared.number), likeness));
    question.as_ref().and_then(|question| view.answers.get(question)).unwrap_or_else(|| {
        let finished = Arc::new(Finished::from(view.site.answer(&prepared.feed, poll)));
        question.into_iter().for_each(|question| view.answers.insert(question, Arc::clone(&finished)));
        finished
    })
}

pub(crate) fn answer(
    replica: &Replica,
    view: &View,
    prepared: &Prepared,
    peer: IpAddr,
    head: &Parts,
) -> Result<Response, Failure> {
    let poll = read(view, peer, head, prepared.is_rolling)?;
    let own = poll.is_personal().then(|| personal(view, prepared, &poll));
    // A cache would hand the plain answer to clients that their address places inside the rollout.
    let cache = if own.is_some() || (view.cohort_by_address && prepared.is_rolling) {
        PERSONAL_CACHE
    } else {
        FEED_CACHE
    };
    let finished = own.as_ref().unwrap_or(&prepared.plain);
    if let Some(counter) = &replica.counter {
        counter.poll(&view.site, &poll, &finished.served, &head.headers);
    }
    let mut response = finished.response(&head.headers, prepared.feed.content_type, cache)?;
    if let Some(cookie) =
        view.site.install_cookie(&prepared.feed, &poll).and_then(|cookie| cookie.try_into().ok())
    {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    Ok(response)
}
