//! The public plane: feeds, files, download aliases and health.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};

use flotilla_feeds::{FEED_CACHE, Feed, Poll};
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::error::Failure;
use crate::view::{Document, View};
use crate::{Downloads, Replica, download};

/// No shared cache may keep an answer made for one client.
pub(crate) const PERSONAL_CACHE: &str = "private, no-cache";

pub fn public_router(replica: Arc<Replica>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        // Paths come from the ledger, so they are looked up rather than routed.
        .fallback(get(answer))
        .with_state(replica)
}

/// A replica that cannot follow the ledger is stale but still ready: were it taken out of service,
/// an outage of the store would take out every replica at once. A monitor can ask `?strict`.
async fn ready(State(replica): State<Arc<Replica>>, uri: Uri) -> Response {
    let health = replica.health();
    let is_stale = health.fault.is_some();
    let status = if is_stale && uri.query() == Some("strict") {
        StatusCode::SERVICE_UNAVAILABLE
    } else {
        StatusCode::OK
    };
    let body = json!({ "status": if is_stale { "stale" } else { "ok" }, "entry": health.entry, "fault": health.fault });
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}

async fn answer(State(replica): State<Arc<Replica>>, request: axum::extract::Request) -> Response {
    let (start, (head, _)) = (std::time::Instant::now(), request.into_parts());
    let (route, response) = route(&replica, &head).await;
    let response = response.into_response();
    replica.metrics.answered(route, response.status(), start.elapsed());
    // The query is left out: it can hold an install's id.
    tracing::debug!(method = %head.method, path = head.uri.path(), status = response.status().as_u16(), "answered");
    response
}

fn redirect(url: &str) -> Response {
    (StatusCode::FOUND, [(header::LOCATION, url), (header::CACHE_CONTROL, FEED_CACHE)]).into_response()
}

/// Returns the kind of route too, for the metrics.
async fn route(
    replica: &Replica,
    head: &axum::http::request::Parts,
) -> (&'static str, Result<Response, Failure>) {
    let axum::http::request::Parts { method, uri, headers, .. } = head;
    let view = replica.view.load_full();
    let decoded = percent_decode_str(uri.path()).decode_utf8_lossy();
    // A proxy may or may not have removed the path of the base URL.
    let paths = [
        uri.path()
            .strip_prefix(view.site.base_url().path())
            .map(|rest| percent_decode_str(rest).decode_utf8_lossy()),
        Some(decoded),
    ];
    for path in paths.iter().flatten() {
        if let Some((feed, common)) = view.feeds.get(&**path) {
            return ("feed", poll(&view, feed, common.as_ref(), uri, headers));
        }
        if path == "/v1/resolve" {
            return ("resolve", crate::resolve::answer(view, uri.query().unwrap_or_default()).await);
        }
        if let Some(artifact) = view.artifacts.get(&**path) {
            let response = match &replica.downloads {
                Downloads::Stream => download::send(&replica.blobs, artifact, method, headers).await,
                Downloads::Redirect(site) => Ok(redirect(&flotilla_feeds::url_of(site, path))),
            };
            return ("artifact", response);
        }
        if let Some(artifact) = alias(&view, path) {
            return ("alias", Ok(redirect(&artifact.url)));
        }
    }
    ("other", Err(Failure::not_found("nothing is published at this path")))
}

/// People and scripts type these, so the platform may be in any known spelling.
fn alias<'a>(view: &'a View, path: &str) -> Option<&'a flotilla_feeds::Artifact> {
    let (folder, last) = path.rsplit_once('/')?;
    let (platform, extension) = last.split_at(last.find('.').unwrap_or(last.len()));
    let platform: flotilla_compat::Platform = platform.parse().ok()?;
    view.aliases.get(&format!("{folder}/{platform}{extension}").to_lowercase())
}

fn poll(
    view: &View,
    feed: &Feed,
    common: Option<&Document>,
    uri: &Uri,
    headers: &HeaderMap,
) -> Result<Response, Failure> {
    let cookies: Vec<&str> =
        headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok()).collect();
    let poll = Poll::parse(uri.query().unwrap_or_default(), &cookies.join("; "))?;
    let (document, cache, cookies) = if poll.is_personal() {
        let (body, cookies) = view.site.render(feed, &poll).map(|reply| (reply.body, reply.cookies)).unzip();
        (body.map(Document::from), PERSONAL_CACHE, cookies.unwrap_or_default())
    } else {
        (common.cloned(), FEED_CACHE, Vec::new())
    };
    let Document { body, etag } =
        document.ok_or_else(|| Failure::not_found("this channel offers no release of the component"))?;
    let mut response = if download::is_unchanged(headers, etag.as_ref()) {
        StatusCode::NOT_MODIFIED.into_response()
    } else {
        let cookies = AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)));
        ([(header::CONTENT_TYPE, feed.content_type)], cookies, body).into_response()
    };
    download::set_caching(&mut response, etag, cache);
    Ok(response)
}
