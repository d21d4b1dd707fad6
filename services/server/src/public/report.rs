//! `POST /v1/report`: anonymous, rate-limited, and good for nothing but counts and halts.

use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use flotilla_workflows::fleet::Report;
use flotilla_workflows::{Code, Network, Problem};

use crate::error::Failure;
use crate::replica::Replica;
use crate::replica::view::View;

const MAX_BODY_BYTES: usize = 4096;
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) async fn take(
    replica: &Replica,
    view: &View,
    sender: Option<Network>,
    body: Body,
) -> Result<Response, Failure> {
    if !replica.limiter.admits(sender, Instant::now()) {
        return Err(Failure::new(
            StatusCode::TOO_MANY_REQUESTS,
            Problem::refused("rate_limited", "this address has sent too many reports"),
        ));
    }
    let too_large = || {
        Problem::input(
            Code::TooLarge,
            format!("a report is at most {MAX_BODY_BYTES} bytes, sent within {} seconds", PATIENCE.as_secs()),
        )
    };
    let body = tokio::time::timeout(PATIENCE, to_bytes(body, MAX_BODY_BYTES)).await.ok().and_then(Result::ok);
    let body = body.ok_or_else(|| Failure::new(StatusCode::PAYLOAD_TOO_LARGE, too_large()))?;
    let report: Report = crate::json::parse(&body).map_err(|cause| {
        Problem::input("bad_input", format!("the report is not valid: {cause}"))
            .hint("send JSON with id, channel, component, version and outcome")
    })?;
    let catalogue = view.site.catalogue(report.channel.as_str()).ok_or_else(|| {
        Problem::input("unknown_channel", format!("there is no channel named {}", report.channel))
    })?;
    let counter =
        replica.counter.as_ref().ok_or_else(|| Failure::not_found("this server takes no reports"))?;
    counter.count(|tally, now| tally.report(catalogue, &report, now))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
