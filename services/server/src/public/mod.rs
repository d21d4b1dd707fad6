//! The public plane: feeds, files, download aliases and health.

mod download;
mod poll;
mod readiness;
mod report;
mod resolve;

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::Guard;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flotilla_feeds::{Artifact, FEED_CACHE};
use futures_util::future::Either;
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;

use crate::caching;
use crate::error::Failure;
use crate::replica::view::View;
use crate::replica::{Downloads, Replica};

/// The kind of route, for the metrics, and its reply.
type Routed = (&'static str, Result<Response, Failure>);

/// A poll is answered on the spot, and so pays for nothing that the other routes need.
pub(crate) fn answer(
    replica: &Arc<Replica>,
    peer: IpAddr,
    request: Request<Incoming>,
) -> impl Future<Output = Response> + use<> {
    let (start, (head, body), view) = (Instant::now(), request.into_parts(), replica.view.load());
    let is_read = head.method == Method::GET || head.method == Method::HEAD;
    if let Some(prepared) = paths(&view, &head).find_map(|path| view.feeds.get(&*path)).filter(|_| is_read) {
        let routed = ("feed", poll::answer(replica, &view, prepared, peer, &head));
        return Either::Left(std::future::ready(conclude(replica, &head, start, routed)));
    }
    let replica = Arc::clone(replica);
    let view = Guard::into_inner(view);
    Either::Right(Box::pin(async move {
        let routed = route(&replica, &view, peer, &head, body).await;
        conclude(&replica, &head, start, routed)
    }))
}

fn conclude(replica: &Replica, head: &Parts, start: Instant, (route, response): Routed) -> Response {
    let response = response.unwrap_or_else(Failure::into_response);
    replica.metrics.answered(route, response.status(), start.elapsed());
    // The query is left out: it can hold an install's id.
    tracing::debug!(method = %head.method, path = head.uri.path(), status = response.status().as_u16(), "answered");
    response
}

/// A proxy may or may not have removed the path of the base URL.
fn paths<'a>(view: &View, head: &'a Parts) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
    let whole = head.uri.path();
    let base = view.site.base_url().path();
    let rest = whole.strip_prefix(base).filter(|_| !base.is_empty());
    rest.into_iter().chain([whole]).map(|path| {
        if path.contains('%') { percent_decode_str(path).decode_utf8_lossy() } else { path.into() }
    })
}

fn redirect(url: &str) -> Response {
    (StatusCode::FOUND, [(header::LOCATION, url), (header::CACHE_CONTROL, FEED_CACHE)]).into_response()
}

async fn route(replica: &Replica, view: &Arc<View>, peer: IpAddr, head: &Parts, body: Incoming) -> Routed {
    let is_check_in = paths(view, head).any(|path| path == "/v1/check-in");
    let is_report = is_check_in || paths(view, head).any(|path| path == "/v1/report");
    match (is_report, &head.method) {
        (true, &Method::POST) if is_check_in => {
            return ("check_in", report::check_in(replica, view, Body::new(body)).await);
        }
        (true, &Method::POST) => {
            let sender = poll::sender(view, peer, head);
            return ("report", report::take(replica, view, Some(sender), Body::new(body)).await);
        }
        (false, &Method::GET | &Method::HEAD) => {}
        _ => {
            return (
                "other",
                Ok((
                    StatusCode::METHOD_NOT_ALLOWED,
                    [(header::ALLOW, if is_report { "POST" } else { "GET,HEAD" })],
                )
                    .into_response()),
            );
        }
    }
    for path in Vec::from_iter(paths(view, head)) {
        match &*path {
            "/healthz" => return ("health", Ok("ok\n".into_response())),
            "/readyz" => return ("health", Ok(readiness::answer(replica, head))),
            "/v1/resolve" => {
                return ("resolve", crate::public::resolve::answer(replica, view, peer, head).await);
            }
            _ => {}
        }
        if let Some(document) = view.signed.get(&*path) {
            let mut response =
                ([(header::CONTENT_TYPE, "application/json")], document.clone()).into_response();
            caching::set(response.headers_mut(), caching::FEED, None);
            return ("tuf", Ok(response));
        }
        if let Some(artifact) = view.other_files.get(&*path).cloned().or_else(|| view.site.artifact_at(&path))
        {
            return ("artifact", file(replica, &artifact, head).await);
        }
        if let Some(artifact) = view.aliases.get(&*path).or_else(|| alias(view, &path)) {
            return ("alias", Ok(redirect(&artifact.url)));
        }
    }
    ("other", Err(Failure::not_found("nothing is published at this path")))
}

async fn file(
    replica: &Replica,
    artifact: &Artifact,
    Parts { method, headers, .. }: &Parts,
) -> Result<Response, Failure> {
    let response = match &replica.downloads {
        // An installer that knows of no other host asks here.
        _ if !artifact.is_stored => redirect(&artifact.url),
        // The site may be a moment behind the metadata that this replica serves.
        Downloads::Redirect(site) if artifact.release.is_some() => {
            redirect(&flotilla_feeds::url_of(site, &artifact.path))
        }
        _ => download::send(&replica.blobs, artifact, method, headers).await?,
    };
    // A download that is resumed, or fetched in pieces, starts only once.
    let is_start = headers.get(header::RANGE).is_none_or(|range| range.as_bytes().starts_with(b"bytes=0-"));
    let is_sent = method == Method::GET && response.status() != StatusCode::NOT_MODIFIED;
    if let Some((counter, release)) =
        replica.counter.as_ref().zip(artifact.release.as_ref()).filter(|_| is_start && is_sent)
    {
        counter.count(|tally, _| tally.download(release));
    }
    Ok(response)
}

/// People and scripts type these, so the platform may be in any known spelling.
fn alias<'a>(view: &'a View, path: &str) -> Option<&'a Artifact> {
    let (folder, last) = path.rsplit_once('/')?;
    let (platform, extension) = last.split_at(last.find('.').unwrap_or(last.len()));
    let platform: flotilla_compat::Platform = platform.parse().ok()?;
    view.aliases.get(&format!("{folder}/{platform}{extension}").to_lowercase())
}
