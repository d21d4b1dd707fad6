//! `GET /readyz`.
//!
//! A server with a fault still answers clients, and so is still ready: were it taken out of service,
//! an outage of the store would take out every replica at once. A monitor asks `?strict`.

use std::sync::atomic::Ordering;

use axum::Json;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::json;

use crate::Replica;

/// Anyone may read it, so the reason is fixed text. The log has the details.
struct Fault {
    status: &'static str,
    code: String,
    reason: &'static str,
}

fn fault(replica: &Replica) -> Option<Fault> {
    if let Some(code) = replica.health().fault {
        let reason = "this server cannot follow the ledger, and answers from the last state that it read";
        return Some(Fault { status: "stale", code, reason });
    }
    if replica.is_key_stale.load(Ordering::Relaxed) {
        let reason =
            "the admin plane lacks the ledger's present key, so it cannot even halt; give it that key";
        return Some(Fault { status: "degraded", code: "ledger_key_stale".to_owned(), reason });
    }
    replica.view.load().urgent_from.filter(|from| *from <= Timestamp::now()).map(|_| Fault {
        status: "degraded",
        code: "metadata_expiring".to_owned(),
        reason: "the TUF metadata has expired or soon will, and nothing has renewed it; where the keys are, run: flotilla publish",
    })
}

pub(crate) fn answer(replica: &Replica, head: &Parts) -> Response {
    let fault = fault(replica);
    let is_failing = fault.is_some() && head.uri.query() == Some("strict");
    let body = json!({
        "status": fault.as_ref().map_or("ok", |fault| fault.status),
        "entry": replica.view.load().entry,
        "fault": fault.as_ref().map(|fault| &fault.code),
        "reason": fault.as_ref().map(|fault| fault.reason),
    });
    let status = if is_failing { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}
