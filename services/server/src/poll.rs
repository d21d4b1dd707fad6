//! Answering a poll of a feed.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use flotilla_feeds::{FEED_CACHE, Poll};
use flotilla_workflows::Network;

use crate::counter::one_each;
use crate::error::Failure;
use crate::view::{Document, Prepared, View};
use crate::{Replica, download};

/// No shared cache may keep an answer made for one client.
pub(crate) const PERSONAL_CACHE: &str = "private, no-cache";

fn values(head: &Parts, name: HeaderName) -> impl DoubleEndedIterator<Item = &str> {
    head.headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default())
}

pub(crate) fn peer(head: &Parts) -> Option<IpAddr> {
    head.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip())
}

/// The client's address, if a trusted proxy vouches for it.
pub(crate) fn forwarded(view: &View, head: &Parts) -> Option<Network> {
    let hops = values(head, HeaderName::from_static("x-forwarded-for")).flat_map(|line| line.split(','));
    Network::forwarded(&view.trusted_proxies, peer(head)?, hops)
}

/// Reads a request, and places its client. An address is used only where `is_rolling`, so that
/// feeds stay cacheable at other times.
pub(crate) fn read(view: &View, head: &Parts, is_rolling: bool) -> Result<Poll, Failure> {
    let cookies = Vec::from_iter(values(head, header::COOKIE)).join("; ");
    let mut poll = Poll::parse(head.uri.query().unwrap_or_default(), &cookies)?;
    values(head, HeaderName::from_static("x-user-staging-id")).for_each(|id| poll.identify(id));
    let by_address = view.cohort_by_address && (is_rolling || poll.is_extension_check());
    poll.place(by_address.then(|| forwarded(view, head)).flatten(), || {
        Some([getrandom::u64().ok()?, getrandom::u64().ok()?])
    });
    Ok(poll)
}

pub(crate) fn answer(
    replica: &Replica,
    view: &View,
    prepared: &Prepared,
    head: &Parts,
) -> Result<Response, Failure> {
    let poll = read(view, head, prepared.is_rolling)?;
    let (document, cache, cookies, served) = if poll.is_personal() {
        let answer = view.site.answer(&prepared.feed, &poll);
        let (body, cookies) = answer.reply.map(|reply| (reply.body, reply.cookies)).unzip();
        (
            body.map(Document::from),
            PERSONAL_CACHE,
            cookies.unwrap_or_default(),
            Cow::Owned(one_each(answer.served)),
        )
    } else {
        // A cache would hand this to clients that their address places inside the rollout.
        let cache = if view.cohort_by_address && prepared.is_rolling { PERSONAL_CACHE } else { FEED_CACHE };
        (prepared.document.clone(), cache, Vec::new(), Cow::Borrowed(&prepared.served))
    };
    if let Some(counter) = &replica.counter {
        counter.poll(&view.site, &poll, &served, &head.headers);
    }

    let Document { body, etag } =
        document.ok_or_else(|| Failure::not_found("this channel offers no release of the component"))?;
    let mut response = if download::is_unchanged(&head.headers, etag.as_ref()) {
        StatusCode::NOT_MODIFIED.into_response()
    } else if body.is_empty() {
        StatusCode::NO_CONTENT.into_response()
    } else {
        let cookies = AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)));
        ([(header::CONTENT_TYPE, prepared.feed.content_type)], cookies, body).into_response()
    };
    download::set_caching(&mut response, etag, cache);
    Ok(response)
}
