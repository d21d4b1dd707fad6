//! `POST /v1/report`: anonymous, rate-limited, and good for nothing but counts and halts.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use flotilla_workflows::fleet::Report;
use flotilla_workflows::{Network, Problem};
use jiff::Timestamp;

use crate::error::Failure;
use crate::replica::Replica;
use crate::replica::view::View;

const MAX_BODY_BYTES: usize = 4096;
const PATIENCE: Duration = Duration::from_secs(10);
/// One address may be a whole office, which updates within minutes.
const BURST: u64 = 2000;
const MILLISECONDS_EACH: u64 = 100;
const BUCKETS: usize = 1 << 16;

/// Senders share a fixed number of allowances by a secret hash, so no address is kept, and no
/// number of them makes it grow.
pub(crate) struct Limiter {
    /// For each, the time at which it will be full again.
    buckets: Box<[AtomicU64]>,
    hasher: RandomState,
    start: Instant,
}

impl Limiter {
    pub(crate) fn new() -> Self {
        Self {
            buckets: (0..BUCKETS).map(|_| AtomicU64::new(0)).collect(),
            hasher: RandomState::new(),
            start: Instant::now(),
        }
    }

    fn admits(&self, sender: Option<Network>, now: Instant) -> bool {
        let now = now.duration_since(self.start).as_millis() as u64;
        let spend = |full_at: u64| {
            Some(full_at.max(now) + MILLISECONDS_EACH)
                .filter(|full_at| full_at - now <= BURST * MILLISECONDS_EACH)
        };
        self.buckets[self.hasher.hash_one(sender) as usize % BUCKETS]
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
            .is_ok()
    }
}

pub(crate) async fn take(
    replica: &Replica,
    view: &View,
    sender: Option<Network>,
    body: Body,
) -> Result<Response, Failure> {
    if !replica.limiter.admits(sender, Instant::now()) {
        return Err(Failure(
            StatusCode::TOO_MANY_REQUESTS,
            Problem::refused("rate_limited", "this address has sent too many reports"),
        ));
    }
    let too_large = || {
        Problem::input(
            "too_large",
            format!("a report is at most {MAX_BODY_BYTES} bytes, sent within {} seconds", PATIENCE.as_secs()),
        )
    };
    let body = tokio::time::timeout(PATIENCE, to_bytes(body, MAX_BODY_BYTES)).await.ok().and_then(Result::ok);
    let body = body.ok_or_else(|| Failure(StatusCode::PAYLOAD_TOO_LARGE, too_large()))?;
    let report: Report = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body))
        .map_err(|cause| {
            Problem::input("bad_input", format!("the report is not valid: {cause}"))
                .hint("send JSON with id, channel, component, version and outcome")
        })?;
    let catalogue = view.site.catalogue(report.channel.as_str()).ok_or_else(|| {
        Problem::input("unknown_channel", format!("there is no channel named {}", report.channel))
    })?;
    let counter =
        replica.counter.as_ref().ok_or_else(|| Failure::not_found("this server takes no reports"))?;
    counter.count(|tally| tally.report(catalogue, &report, Timestamp::now()))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_a_burst_and_then_ten_a_second() {
        let (limiter, office) = (Limiter::new(), "192.0.2.1".parse().ok());
        let admitted = |after| {
            (0..5000).filter(|_| limiter.admits(office, limiter.start + Duration::from_secs(after))).count()
        };
        assert_eq!([admitted(0), admitted(1), admitted(100_000)], [2000, 10, 2000]);
    }
}
