//! Prometheus metrics. No label comes from a client, so their number is bounded.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::{EncodeLabelSet, EncodeMetric, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Replica;
use super::per_thread::PerThread;
use crate::background::Background;

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answer {
    route: &'static str,
    status: u16,
}

const POLL: Answer = Answer { route: "feed", status: 200 };
/// In seconds.
const BUCKETS: [f64; 10] =
    [0.0001, 0.0004, 0.0016, 0.0064, 0.0256, 0.1024, 0.4096, 1.6384, 6.5536, f64::INFINITY];

#[derive(Debug, Default)]
struct Durations {
    seconds: f64,
    buckets: [u64; BUCKETS.len()],
}

/// A histogram that takes in what the threads have counted, which the library's own cannot.
#[derive(Debug, Clone, Default)]
struct Latency(Arc<Mutex<Durations>>);

impl Latency {
    fn add(&self, more: &Durations) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.seconds += more.seconds;
        all.buckets.iter_mut().zip(more.buckets).for_each(|(count, more)| *count += more);
    }
}

impl EncodeMetric for Latency {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let buckets = Vec::from_iter(BUCKETS.into_iter().zip(all.buckets));
        encoder.encode_histogram::<NoLabelSet>(all.seconds, all.buckets.iter().sum(), &buckets, None)
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}

/// What one thread has answered since the last scrape.
#[derive(Default)]
struct Recent {
    /// There are few kinds, so a list is quickest.
    answers: Vec<(Answer, u64)>,
    durations: Durations,
}

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Answer, Counter>,
    latency: Latency,
    recent: PerThread<Recent>,
    entry: Gauge,
    stale: Gauge,
    age: Gauge,
    certificate_expiry: Family<[(&'static str, &'static str); 1], Gauge>,
    pub(crate) follow_errors: Family<[(&'static str, String); 1], Counter>,
}

impl Metrics {
    pub(crate) fn new(background: &Background) -> Self {
        let requests = Family::<_, Counter>::default();
        // It is there from the start, so that a rate of it is.
        drop(requests.get_or_create(&POLL));
        let mut all = Self {
            registry: Registry::with_prefix("flotilla"),
            requests,
            latency: Latency::default(),
            recent: PerThread::new(Recent::default),
            entry: Gauge::default(),
            stale: Gauge::default(),
            age: Gauge::default(),
            certificate_expiry: Family::default(),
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
        registry.register(
            "certificate_expiry_seconds",
            "Time until a TLS certificate expires",
            all.certificate_expiry.clone(),
        );
        registry.register("follow_errors", "Failed looks at the ledger", all.follow_errors.clone());
        registry.register("duty_failing", "1 while timed work fails", background.failing.clone());
        registry.register("duty_panics", "Panics in timed work", background.panics.clone());
        all
    }

    pub(crate) fn answered(&self, route: &'static str, status: StatusCode, took: Duration) {
        let answer = Answer { route, status: status.as_u16() };
        let mut recent = self.recent.own();
        match recent.answers.iter_mut().find(|(known, _)| *known == answer) {
            Some((_, count)) => *count += 1,
            None => recent.answers.push((answer, 1)),
        }
        let seconds = took.as_secs_f64();
        recent.durations.seconds += seconds;
        recent.durations.buckets[BUCKETS.iter().take_while(|bound| **bound < seconds).count()] += 1;
    }

    fn gather(&self) {
        for Recent { answers, durations } in self.recent.each().map(|mut recent| std::mem::take(&mut *recent))
        {
            for (answer, count) in answers {
                self.requests.get_or_create(&answer).inc_by(count);
            }
            self.latency.add(&durations);
        }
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
    metrics.gather();
    let health = replica.health();
    metrics.entry.set(health.entry as i64);
    metrics.stale.set(health.fault.is_some().into());
    metrics.age.set(health.age.as_secs() as i64);
    for (label, certificate) in replica.certificates().iter() {
        let left = certificate.expires.duration_since(replica.clock.now());
        metrics.certificate_expiry.get_or_create(&[("file", label)]).set(left.as_secs());
    }
    let mut page = String::new();
    match text::encode(&mut page, &metrics.registry) {
        Ok(()) => {
            ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], page)
                .into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
