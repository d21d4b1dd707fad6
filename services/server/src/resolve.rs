//! `GET /v1/resolve`.

use std::sync::Arc;

use axum::Json;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use flotilla_feeds::{ResolvedRelease, resolved};
use flotilla_workflows::Problem;
use flotilla_workflows::fleet::Served;

use crate::Replica;
use crate::error::Failure;
use crate::poll::{self, PERSONAL_CACHE};
use crate::view::View;

pub(crate) async fn answer(
    replica: Arc<Replica>,
    view: Arc<View>,
    head: &Parts,
) -> Result<Response, Failure> {
    let poll = poll::read(&view, head, true)?;
    let lacking = || {
        Problem::input("bad_input", "channel and platform are both needed")
            .hint("like ?channel=stable&platform=linux-x64")
    };
    let (channel, platform) = poll.channel.clone().zip(poll.client.platform).ok_or_else(lacking)?;
    // A hard question must not hold up the polls that share this thread.
    let search = move || {
        let catalogue =
            view.site.catalogue(&channel).ok_or_else(|| Failure::not_found("there is no such channel"))?;
        let answer = resolved(catalogue, platform, &poll.client.have, poll.client.cohort)?;
        let served = |release: &ResolvedRelease| Served {
            channel: catalogue.channel.clone(),
            component: release.name.clone(),
            client: poll.client.clone(),
            installed: poll.client.have.get(&release.name).cloned(),
            offer: Some(release.version.clone()),
        };
        if let Some(counter) = &replica.counter {
            counter.poll(
                &view.site,
                &poll,
                &Vec::from_iter(answer.components.iter().map(served)),
                &Default::default(),
            );
        }
        Ok::<_, Failure>(answer)
    };
    let answer = tokio::task::spawn_blocking(search).await.map_err(Problem::io("resolve"))??;
    Ok(([(header::CACHE_CONTROL, PERSONAL_CACHE)], Json(answer)).into_response())
}
