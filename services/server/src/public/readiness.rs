//! `GET /readyz`.
//!
//! A server with a fault still answers clients, and so is still ready: were it taken out of service,
//! an outage of the store would take out every replica at once. A monitor asks `?strict`.

use std::sync::atomic::Ordering;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use flotilla_control::certificate_expiry;
use serde_json::json;

use crate::background::{HSM, PUBLISH};
use crate::replica::Replica;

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
    if replica.view.load().is_sealed {
        let reason =
            "the store has moved, so no change reaches this server any more; restart it with the new address";
        return Some(Fault { status: "stale", code: "store_moved".to_owned(), reason });
    }
    if replica.is_key_stale.load(Ordering::Relaxed) {
        let reason =
            "the admin plane lacks the ledger's present key, so it cannot even halt; give it that key";
        return Some(Fault { status: "degraded", code: "ledger_key_stale".to_owned(), reason });
    }
    if replica.background.is_failing(HSM) {
        let reason = "the admin plane cannot use its HSM, so the keys in there cannot sign; see the log";
        return Some(Fault { status: "degraded", code: "signer_down".to_owned(), reason });
    }
    let now = replica.clock.now();
    if replica
        .certificates()
        .values()
        .any(|certificate| certificate_expiry(certificate, now).warning.is_some())
    {
        let reason = "a TLS certificate has expired or soon will, or its files hold one that cannot be used; see the log";
        return Some(Fault { status: "degraded", code: "bad_certificate".to_owned(), reason });
    }
    if replica.background.has_panicked() {
        let reason =
            "a part of this server's timed work has met a bug, and is being tried again; see the log";
        return Some(Fault { status: "degraded", code: "duty_panicked".to_owned(), reason });
    }
    if replica.background.is_failing(PUBLISH) {
        let reason = "this server cannot bring the static site up to date, so its feeds and TUF metadata may be old; see the log";
        return Some(Fault { status: "degraded", code: "site_lagging".to_owned(), reason });
    }
    replica.view.load().urgent_from.filter(|from| *from <= now).map(|_| Fault {
        status: "degraded",
        code: "metadata_expiring".to_owned(),
        reason: "the TUF metadata has expired or soon will, and nothing has renewed it; where the keys are, run: flotilla publish",
    })
}

pub(crate) fn answer(replica: &Replica, query: &str) -> Response {
    let fault = fault(replica);
    let is_failing = fault.is_some() && query == "strict";
    let body = json!({
        "status": fault.as_ref().map_or("ok", |fault| fault.status),
        "entry": replica.view.load().entry,
        "fault": fault.as_ref().map(|fault| &fault.code),
        "reason": fault.as_ref().map(|fault| fault.reason),
    });
    let status = if is_failing { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};
    use std::time::Duration;

    use axum::body::to_bytes;
    use flotilla_control::{Clock, init};
    use flotilla_workflows::Author;

    use super::*;
    use crate::replica::metrics::scrape;
    use crate::replica::{Counting, Downloads};

    const CONFIG: &str = "product = 'acme'\nbase_url = 'https://updates.example.com'\nchannels = ['stable']\n\
        store = 'store'\nkeys = 'keys'\n[components.tool]\nkind = 'cli'\nplatforms = ['linux-x64']\n";

    fn replica_in(folder: &std::path::Path, clock: Clock) -> Arc<Replica> {
        let config = folder.join("flotilla.toml");
        std::fs::write(&config, CONFIG).unwrap();
        let started = init(&config, &Author::direct("tester"), Clock::SYSTEM).unwrap();
        Replica::follow(started.control.ledger().clone(), Downloads::Stream, Counting::Off, clock).unwrap()
    }

    async fn text(response: Response) -> String {
        String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
    }

    #[test]
    fn expiry_is_judged_by_the_clock_that_the_server_was_given() {
        let folder = tempfile::tempdir().unwrap();
        let replica = replica_in(folder.path(), Clock(|| "2999-01-01T00:00:00Z".parse().unwrap()));
        assert_eq!(fault(&replica).unwrap().code, "metadata_expiring");
    }

    #[tokio::test]
    async fn a_duty_that_panics_fails_strict_readiness_shows_in_the_metrics_and_goes_on() {
        let folder = tempfile::tempdir().unwrap();
        let replica = replica_in(folder.path(), Clock::SYSTEM);
        // Each turn waits twice for the test, so the turn before it has been recorded in between.
        let (begin, begun) = mpsc::sync_channel(0);
        let (end, ending) = mpsc::sync_channel(0);
        let turn = move |_: &Replica| {
            if begun.recv().is_ok() && ending.recv() == Ok("panic") {
                panic!("a bug");
            }
            Ok(())
        };
        replica.background.repeat("trial", Duration::from_millis(1), &replica, turn).unwrap();
        begin.send(()).unwrap();

        end.send("panic").unwrap();
        begin.send(()).unwrap();
        let readiness = answer(&replica, "strict");
        assert_eq!(readiness.status(), StatusCode::SERVICE_UNAVAILABLE);
        assert!(text(readiness).await.contains("duty_panicked"));
        assert!(text(scrape(&replica)).await.contains("flotilla_duty_failing{duty=\"trial\"} 1"));

        end.send("succeed").unwrap();
        begin.send(()).unwrap();
        assert_eq!(answer(&replica, "strict").status(), StatusCode::OK);
        let metrics = text(scrape(&replica)).await;
        assert!(metrics.contains("flotilla_duty_failing{duty=\"trial\"} 0"));
        assert!(metrics.contains("flotilla_duty_panics_total{duty=\"trial\"} 1"));
    }
}
