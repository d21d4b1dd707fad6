//! Prometheus metrics. No label comes from a client, so their number is bounded.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Replica;
use crate::background::Background;

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answer {
    route: &'static str,
    status: u16,
}

const POLL: Answer = Answer { route: "feed", status: 200 };

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Answer, Counter>,
    /// The one in `requests` that nearly every request adds to.
    polls: Counter,
    latency: Histogram,
    entry: Gauge,
    stale: Gauge,
    age: Gauge,
    pub(crate) follow_errors: Family<[(&'static str, String); 1], Counter>,
}

impl Metrics {
    pub(crate) fn new(background: &Background) -> Self {
        let requests = Family::<_, Counter>::default();
        let mut all = Self {
            registry: Registry::with_prefix("flotilla"),
            polls: requests.get_or_create_owned(&POLL),
            requests,
            latency: Histogram::new(exponential_buckets(0.0001, 4.0, 9)),
            entry: Gauge::default(),
            stale: Gauge::default(),
            age: Gauge::default(),
            follow_errors: Family::default(),
        };
        let registry = &mut all.registry;
        registry.register("requests", "Public requests answered", all.requests.clone());
        registry.register("request_duration_seconds", "Time to the head of a reply", all.latency.clone());
        registry.register("ledger_entry", "The entry being served", all.entry.clone());
        registry.register("stale", "1 while the ledger cannot be followed", all.stale.clone());
        registry.register(
            "ledger_age_seconds",
            "Time since the ledger was last read to its end",
            all.age.clone(),
        );
        registry.register("follow_errors", "Failed looks at the ledger", all.follow_errors.clone());
        registry.register("duty_failing", "1 while timed work fails", background.failing.clone());
        registry.register("duty_panics", "Panics in timed work", background.panics.clone());
        all
    }

    pub(crate) fn answered(&self, route: &'static str, status: StatusCode, took: Duration) {
        let answer = Answer { route, status: status.as_u16() };
        if answer == POLL {
            self.polls.inc()
        } else {
            self.requests.get_or_create(&answer).inc()
        };
        self.latency.observe(took.as_secs_f64());
    }
}

/// `/metrics` alone, for a listener that only the operator's network reaches.
pub fn metrics_router(replica: Arc<Replica>) -> Router {
    Router::new()
        .route("/metrics", get(|State(replica): State<Arc<Replica>>| async move { scrape(&replica) }))
        .with_state(replica)
}

pub(crate) fn scrape(replica: &Replica) -> Response {
    let metrics = &replica.metrics;
    let health = replica.health();
    metrics.entry.set(health.entry as i64);
    metrics.stale.set(health.fault.is_some().into());
    metrics.age.set(health.age.as_secs() as i64);
    let mut page = String::new();
    match text::encode(&mut page, &metrics.registry) {
        Ok(()) => {
            ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page)
                .into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
