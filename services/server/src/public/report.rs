//! `POST /v1/report` and `/v1/check-in`: anonymous, and good for nothing but counts and halts.

use std::sync::atomic::Ordering;
use std::time::Instant;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use flotilla_compat::ChannelName;
use flotilla_workflows::fleet::{CheckIn, Report, Tally};
use flotilla_workflows::{Catalogue, Code, Network, Problem};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::error::Failure;
use crate::replica::Replica;
use crate::replica::view::View;
use crate::wire::request::{BODY_PATIENCE, MAX_BODY_BYTES};

const MAX_REPORT_BYTES: usize = 4 << 10;

pub(crate) fn take(
    replica: &Replica,
    view: &View,
    sender: Option<Network>,
    body: Option<&[u8]>,
) -> Result<Response, Failure> {
    if !replica.limiter.admits(sender, Instant::now()) {
        replica.counter.iter().for_each(|counter| counter.has_dropped_report.store(true, Ordering::Relaxed));
        return Err(Failure::new(
            StatusCode::TOO_MANY_REQUESTS,
            Problem::refused("rate_limited", "this address has sent too many reports"),
        ));
    }
    let mut report: Report = read(body, MAX_REPORT_BYTES, "id, channel, component, version and outcome")?;
    report.channel = view.site.renamed().channel(&report.channel);
    report.component = view.site.renamed().component(&report.component);
    count(replica, view, &report.channel, |tally, catalogue, now| tally.report(catalogue, &report, now))
}

/// It counts as a poll, so it has no allowance.
pub(crate) fn check_in(replica: &Replica, view: &View, body: Option<&[u8]>) -> Result<Response, Failure> {
    let mut check_in: CheckIn = read(body, MAX_BODY_BYTES, "id, channel, platform and have")?;
    check_in.have = view.site.renamed().keys(check_in.have);
    count(replica, view, &check_in.channel, |tally, catalogue, now| tally.check_in(catalogue, &check_in, now))
}

fn read<T: DeserializeOwned>(body: Option<&[u8]>, most_bytes: usize, fields: &str) -> Result<T, Failure> {
    let too_large = || {
        Problem::input(
            Code::TooLarge,
            format!(
                "a report is at most {most_bytes} bytes, sent within {} seconds",
                BODY_PATIENCE.as_secs()
            ),
        )
    };
    let body = body.filter(|body| body.len() <= most_bytes);
    let body = body.ok_or_else(|| Failure::new(StatusCode::PAYLOAD_TOO_LARGE, too_large()))?;
    Ok(crate::json::parse(body).map_err(|cause| {
        Problem::input("bad_input", format!("the report is not valid: {cause}"))
            .hint(format!("send JSON with {fields}"))
    })?)
}

fn count(
    replica: &Replica,
    view: &View,
    channel: &ChannelName,
    add: impl FnOnce(&mut Tally, &Catalogue, Timestamp) -> Result<(), Problem>,
) -> Result<Response, Failure> {
    let catalogue = view
        .site
        .catalogue(channel.as_str())
        .ok_or_else(|| Problem::input("unknown_channel", format!("there is no channel named {channel}")))?;
    let counter =
        replica.counter.as_ref().ok_or_else(|| Failure::not_found("this server takes no reports"))?;
    counter.count(|tally, now| add(tally, catalogue, now))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
