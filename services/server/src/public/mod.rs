//! The public plane: feeds, files, download aliases and health.

pub(crate) mod download;
mod finished;
mod poll;
mod readiness;
mod report;
mod resolve;

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flotilla_feeds::{Artifact, FEED_CACHE, PAGE_POLICY};
use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;

use crate::caching;
use crate::error::Failure;
use crate::replica::view::View;
use crate::replica::{Downloads, Replica};
use crate::wire::reply::Ready;
use crate::wire::request::Request;
use finished::{Body, Reply};
use resolve::{Resolving, Search};

pub(crate) enum Answer {
    /// A poll is answered on the spot, and so pays for nothing that the other routes need.
    Ready(Ready<Body>),
    Later(BoxFuture<'static, Reply>),
}

impl Answer {
    pub(crate) fn of(response: impl IntoResponse) -> Self {
        Self::Later(Box::pin(std::future::ready(Reply::Response(response.into_response()))))
    }
}

/// What a request comes to.
enum Outcome {
    Ready(Ready<Body>),
    Response(Response),
    Search(Box<Search>),
    File(Box<Wanted>),
}

/// A download, as it was asked for.
struct Wanted {
    artifact: Artifact,
    is_head: bool,
    headers: HeaderMap,
}

/// What the metrics and the log say of a request.
struct Visit<T> {
    start: Instant,
    route: &'static str,
    method: T,
    path: T,
}

impl<T: AsRef<str>> Visit<T> {
    fn note(&self, replica: &Replica, status: StatusCode) {
        replica.metrics.answered(self.route, status, self.start.elapsed());
        // The query is left out: it can hold an install's id.
        tracing::debug!(method = %self.method.as_ref(), path = self.path.as_ref(), status = status.as_u16(), "answered");
    }
}

pub(crate) fn answer(replica: &Arc<Replica>, peer: IpAddr, request: &Request) -> Answer {
    let start = Instant::now();
    let view = replica.view.load();
    let (route, outcome) = route(replica, &view, peer, request);
    let visit = Visit { start, route, method: request.method, path: request.path };
    let work: BoxFuture<Result<Reply, Failure>> = match outcome {
        Ok(Outcome::Ready(ready)) => {
            visit.note(replica, ready.status);
            return Answer::Ready(ready);
        }
        Ok(Outcome::Response(response)) => Box::pin(async { Ok(Reply::Response(response)) }),
        Err(failure) => Box::pin(async { Err(failure) }),
        Ok(Outcome::Search(search)) => {
            let replica = Arc::clone(replica);
            let view = Arc::clone(&view);
            Box::pin(async move { search.run(&replica, &view).await.map(Reply::Ready) })
        }
        Ok(Outcome::File(wanted)) => Box::pin(file(Arc::clone(replica), *wanted)),
    };
    let replica = Arc::clone(replica);
    let visit = Visit { start, route, method: request.method.to_owned(), path: request.path.to_owned() };
    Answer::Later(Box::pin(async move {
        let reply = work.await.unwrap_or_else(|failure| Reply::Response(failure.into_response()));
        visit.note(&replica, reply.status());
        reply
    }))
}

/// A proxy may or may not have removed the path of the base URL.
fn paths<'a>(view: &View, whole: &'a str) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
    let base = view.site.base_url().path();
    let rest = whole.strip_prefix(base).filter(|_| !base.is_empty());
    rest.into_iter().chain([whole]).map(|path| {
        if path.contains('%') { percent_decode_str(path).decode_utf8_lossy() } else { path.into() }
    })
}

fn redirect(url: &str) -> Response {
    (StatusCode::FOUND, [(header::LOCATION, url), (header::CACHE_CONTROL, FEED_CACHE)]).into_response()
}

/// Returns the kind of route too, for the metrics.
fn route(
    replica: &Replica,
    view: &View,
    peer: IpAddr,
    request: &Request,
) -> (&'static str, Result<Outcome, Failure>) {
    let is_read = matches!(request.method, "GET" | "HEAD");
    let is_post = request.method == "POST";
    let only = |allowed| {
        let response = (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, allowed)]).into_response();
        ("other", Ok(Outcome::Response(response)))
    };
    for path in paths(view, request.path) {
        if let Some(prepared) = view.feed(&path).filter(|_| is_read) {
            return ("feed", poll::answer(replica, view, prepared, peer, request).map(Outcome::Ready));
        }
    }
    for path in paths(view, request.path) {
        let body = request.body.as_deref();
        match &*path {
            "/v1/check-in" if is_post => {
                return ("check_in", report::check_in(replica, view, body).map(Outcome::Response));
            }
            "/v1/report" if is_post => {
                let sender = poll::sender(view, peer, request);
                return ("report", report::take(replica, view, Some(sender), body).map(Outcome::Response));
            }
            "/v1/check-in" | "/v1/report" => return only("POST"),
            _ if !is_read => continue,
            "/healthz" => return ("health", Ok(Outcome::Response("ok\n".into_response()))),
            "/readyz" => return ("health", Ok(Outcome::Response(readiness::answer(replica, request.query)))),
            "/v1/resolve" => {
                let outcome = |resolving| match resolving {
                    Resolving::Done(ready) => Outcome::Ready(ready),
                    Resolving::Hard(search) => Outcome::Search(search),
                };
                return ("resolve", resolve::answer(replica, view, peer, request).map(outcome));
            }
            _ => {}
        }
        if let Some(document) = view.signed.get(&*path) {
            let mut response =
                ([(header::CONTENT_TYPE, "application/json")], document.clone()).into_response();
            caching::set(response.headers_mut(), caching::FEED, None);
            return ("tuf", Ok(Outcome::Response(response)));
        }
        if let Some(artifact) = view.other_files.get(&*path).cloned().or_else(|| view.site.artifact_at(&path))
        {
            let wanted =
                Wanted { artifact, is_head: request.method == "HEAD", headers: request.header_map() };
            return ("artifact", Ok(Outcome::File(wanted.into())));
        }
        if let Some(artifact) = view.alias(&path).or_else(|| alias(view, &path)) {
            return ("alias", Ok(Outcome::Response(redirect(&artifact.url))));
        }
        if let Some(page) = view.page(&path) {
            let headers =
                [(header::CONTENT_TYPE, page.content_type), (header::CONTENT_SECURITY_POLICY, PAGE_POLICY)];
            let mut response = (headers, page.body.clone()).into_response();
            caching::set(response.headers_mut(), caching::FEED, None);
            return ("page", Ok(Outcome::Response(response)));
        }
    }
    if is_read {
        ("other", Err(Failure::not_found("nothing is published at this path")))
    } else {
        only("GET,HEAD")
    }
}

async fn file(
    replica: Arc<Replica>,
    Wanted { artifact, is_head, headers }: Wanted,
) -> Result<Reply, Failure> {
    let reply = match &replica.downloads {
        // An installer that knows of no other host asks here.
        _ if !artifact.is_stored => Reply::Response(redirect(&artifact.url)),
        // The site may be a moment behind the metadata that this replica serves.
        Downloads::Redirect(site) if artifact.release.is_some() => {
            Reply::Response(redirect(&flotilla_feeds::url_of(site, &artifact.path)))
        }
        _ => download::send(&replica.blobs, &artifact, is_head, &headers).await?,
    };
    // A download that is resumed, or fetched in pieces, starts only once.
    let is_start = headers.get(header::RANGE).is_none_or(|range| range.as_bytes().starts_with(b"bytes=0-"));
    let is_sent = !is_head && reply.status() != StatusCode::NOT_MODIFIED;
    if let Some((counter, release)) =
        replica.counter.as_ref().zip(artifact.release.as_ref()).filter(|_| is_start && is_sent)
    {
        counter.count(|tally, _| tally.download(release));
    }
    Ok(reply)
}

/// People and scripts type these, so the platform may be in any known spelling.
fn alias<'a>(view: &'a View, path: &str) -> Option<&'a Artifact> {
    let (folder, last) = path.rsplit_once('/')?;
    let (platform, extension) = last.split_at(last.find('.').unwrap_or(last.len()));
    let platform: flotilla_compat::Platform = platform.parse().ok()?;
    view.alias(&format!("{folder}/{platform}{extension}").to_lowercase())
}
