//! The public plane: feeds, files, download aliases and health.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};

use flotilla_feeds::FEED_CACHE;
use flotilla_workflows::Network;
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::error::Failure;
use crate::view::View;
use crate::{Downloads, Replica, download, poll, report};

pub fn public_router(replica: Arc<Replica>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        // Paths come from the ledger, so they are looked up rather than routed.
        .fallback(get(answer).post(answer))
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
    let (start, (head, body)) = (std::time::Instant::now(), request.into_parts());
    let (route, response) = route(&replica, &head, body).await;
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
    replica: &Arc<Replica>,
    head: &axum::http::request::Parts,
    body: Body,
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
    let is_report = paths.iter().flatten().any(|path| path == "/v1/report");
    match (is_report, method == Method::POST) {
        (true, true) => {
            let sender = poll::forwarded(&view, head).or(poll::peer(head).map(Network::of_client));
            return ("report", report::take(replica, &view, sender, body).await);
        }
        (false, false) => {}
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
    for path in paths.iter().flatten() {
        if let Some(prepared) = view.feeds.get(&**path) {
            return ("feed", poll::answer(replica, &view, prepared, head));
        }
        if let Some(document) = view.signed.get(&**path) {
            let mut response =
                ([(header::CONTENT_TYPE, "application/json")], document.body.clone()).into_response();
            download::set_caching(&mut response, None, FEED_CACHE);
            return ("tuf", Ok(response));
        }
        if path == "/v1/resolve" {
            return ("resolve", crate::resolve::answer(Arc::clone(replica), view, head).await);
        }
        if let Some(artifact) = view.artifacts.get(&**path) {
            let response = match &replica.downloads {
                // The site may be a moment behind the metadata that this replica serves.
                Downloads::Redirect(site) if artifact.release.is_some() => {
                    Ok(redirect(&flotilla_feeds::url_of(site, path)))
                }
                _ => download::send(&replica.blobs, artifact, method, headers).await,
            };
            // A download that is resumed, or fetched in pieces, starts only once.
            let is_start =
                headers.get(header::RANGE).is_none_or(|range| range.as_bytes().starts_with(b"bytes=0-"));
            let is_sent = method == Method::GET
                && response.as_ref().is_ok_and(|response| response.status() != StatusCode::NOT_MODIFIED);
            if let Some((counter, release)) =
                replica.counter.as_ref().zip(artifact.release.as_ref()).filter(|_| is_start && is_sent)
            {
                counter.count(|tally| tally.download(release));
            }
            return ("artifact", response);
        }
        if let Some(artifact) = view.aliases.get(&**path).or_else(|| alias(&view, path)) {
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
