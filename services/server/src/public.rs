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
use crate::{Replica, download};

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
/// an outage of the store would take out every replica at once.
async fn ready(State(replica): State<Arc<Replica>>) -> Response {
    let fault = replica.fault.load_full().map(|fault| fault.code.clone());
    let status = if fault.is_some() { "stale" } else { "ok" };
    let body = json!({ "status": status, "entry": replica.view.load().entry, "fault": fault });
    ([(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}

async fn answer(
    State(replica): State<Arc<Replica>>,
    method: axum::http::Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Failure> {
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
            return poll(&view, feed, common.as_ref(), &uri, &headers);
        }
        if path == "/v1/resolve" {
            return crate::resolve::answer(view, uri.query().unwrap_or_default()).await;
        }
        if let Some(artifact) = view.artifacts.get(&**path) {
            return download::send(&replica.blobs, artifact, &method, &headers).await;
        }
        if let Some(artifact) = alias(&view, path) {
            return Ok((
                StatusCode::FOUND,
                [(header::LOCATION, artifact.url.as_str()), (header::CACHE_CONTROL, FEED_CACHE)],
            )
                .into_response());
        }
    }
    Err(Failure::not_found("nothing is published at this path"))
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
