//! The reply to one poll, from the answer that is kept for its kind.

use std::sync::Arc;

use axum::http::StatusCode;

use crate::caching;
use crate::error::Failure;
use crate::replica::answers::Finished;
use crate::replica::document::{Document, Form};
use crate::replica::view::View;
use crate::wire::reply::Ready;
use crate::wire::request::Request;

/// What a request says about the form of its answer.
pub(super) struct Wishes<T> {
    takes_gzip: bool,
    /// The `If-None-Match` header.
    held: Option<T>,
}

impl<'a> Wishes<&'a str> {
    pub(super) fn of(request: &Request<'a>) -> Self {
        let is_gzip = |item: &str| {
            let (coding, weight) = item.split_once(';').unwrap_or((item, ""));
            let is_refused =
                weight.split_once('=').is_some_and(|(_, weight)| weight.trim().parse() == Ok(0.0));
            coding.trim_end().eq_ignore_ascii_case("gzip") && !is_refused
        };
        Self {
            takes_gzip: request.items("accept-encoding").any(is_gzip),
            held: request.values("if-none-match").next(),
        }
    }

    pub(super) fn into_owned(self) -> Wishes<String> {
        Wishes { takes_gzip: self.takes_gzip, held: self.held.map(str::to_owned) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    Nothing,
    Plain,
    Gzipped,
}

/// It holds the whole answer, which is this thread's own, where a body is shared between threads.
pub(crate) struct Body(Arc<Finished>, Sent);

pub(crate) type Reply = crate::wire::reply::Reply<Body>;

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        let form = self.0.document.as_ref().and_then(|document| match self.1 {
            Sent::Nothing => None,
            Sent::Plain => Some(&document.plain),
            Sent::Gzipped => document.known_gzipped(),
        });
        form.map_or(&[], |form| &form.body)
    }
}

fn form<'a>(view: &View, document: &'a Document, takes_gzip: bool) -> (&'a Form, Sent) {
    let gzipped = (takes_gzip && document.is_worth_compressing()).then(|| document.gzipped(&view.compressed));
    gzipped.flatten().map_or((&document.plain, Sent::Plain), |form| (form, Sent::Gzipped))
}

pub(super) fn reply(
    view: &View,
    finished: &Arc<Finished>,
    wishes: &Wishes<impl AsRef<str>>,
) -> Result<Ready<Body>, Failure> {
    let document = finished.document.as_ref();
    let document =
        document.ok_or_else(|| Failure::not_found("this channel offers no release of the component"))?;
    let (form, sent) = form(view, document, wishes.takes_gzip);
    let (status, sent) = if caching::is_unchanged(wishes.held.iter().map(AsRef::as_ref), &form.tag) {
        (StatusCode::NOT_MODIFIED, Sent::Nothing)
    } else if form.body.is_empty() {
        (StatusCode::NO_CONTENT, Sent::Nothing)
    } else {
        (StatusCode::OK, sent)
    };

    let mut reply = Ready::new(status, Body(Arc::clone(finished), sent));
    reply.header("cache-control", finished.cache);
    reply.header("x-content-type-options", "nosniff");
    reply.header("etag", &form.tag);
    reply.header("content-type", finished.content_type);
    if document.is_worth_compressing() {
        reply.header("vary", "accept-encoding");
    }
    if sent == Sent::Gzipped {
        reply.header("content-encoding", "gzip");
    }
    document.cookies.iter().for_each(|cookie| reply.header("set-cookie", cookie));
    Ok(reply)
}
