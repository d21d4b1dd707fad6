//! `GET /v1/resolve`.

use std::sync::Arc;

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use flotilla_feeds::{Poll, resolved};
use flotilla_workflows::Problem;

use crate::error::Failure;
use crate::public::PERSONAL_CACHE;
use crate::view::View;

pub(crate) async fn answer(view: Arc<View>, query: &str) -> Result<Response, Failure> {
    let poll = Poll::parse(query, "")?;
    let lacking = || {
        Problem::input("bad_input", "channel and platform are both needed")
            .hint("like ?channel=stable&platform=linux-x64")
    };
    let (channel, platform) = poll.channel.zip(poll.client.platform).ok_or_else(lacking)?;
    // A hard question must not hold up the polls that share this thread.
    let search = move || {
        let catalogue =
            view.site.catalogue(&channel).ok_or_else(|| Failure::not_found("there is no such channel"))?;
        Ok::<_, Failure>(resolved(catalogue, platform, &poll.client.have)?)
    };
    let answer = tokio::task::spawn_blocking(search).await.map_err(Problem::io("resolve"))??;
    Ok(([(header::CACHE_CONTROL, PERSONAL_CACHE)], Json(answer)).into_response())
}
