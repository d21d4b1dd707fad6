//! `GET /v1/resolve`.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use axum::http::request::Parts;
use axum::response::Response;
use flotilla_feeds::{Likeness, Poll, ResolvedRelease, resolved};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Client, Problem};
use tokio::sync::Semaphore;

use crate::Replica;
use crate::answers::Finished;
use crate::error::Failure;
use crate::poll::{self, PERSONAL_CACHE};
use crate::view::View;

/// One for each core, so that a flood of new questions leaves time for polls.
static SEARCHES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, Into::into)));

fn search(view: &View, poll: &Poll) -> Result<Finished, Failure> {
    let lacking = || {
        Problem::input("bad_input", "channel and platform are both needed")
            .hint("like ?channel=stable&platform=linux-x64")
    };
    let (channel, platform) = poll.channel.as_ref().zip(poll.client.platform).ok_or_else(lacking)?;
    let catalogue =
        view.site.catalogue(channel).ok_or_else(|| Failure::not_found("there is no such channel"))?;
    let answer = resolved(catalogue, platform, &poll.client.have, poll.client.cohort)?;
    let served = |release: &ResolvedRelease| Served {
        channel: catalogue.channel.clone(),
        component: release.name.clone(),
        client: Client::default().on(platform),
        installed: poll.client.have.get(&release.name).cloned(),
        offer: Some(release.version.clone()),
    };
    Ok(Finished::new(
        serde_json::to_string(&answer).ok(),
        Vec::new(),
        answer.components.iter().map(served).collect(),
    ))
}

pub(crate) async fn answer(
    replica: &Replica,
    view: &Arc<View>,
    peer: IpAddr,
    head: &Parts,
) -> Result<Response, Failure> {
    let poll = poll::read(view, peer, head, true)?;
    let question = Likeness::of(&poll, &view.rollouts).map(|likeness| (None, likeness));
    let finished = match question.as_ref().and_then(|question| view.answers.get(question)) {
        Some(known) => known,
        None => {
            // A hard question must not hold up the polls that share this thread.
            let (turn, own_view, own_poll) = (SEARCHES.acquire().await, Arc::clone(view), poll.clone());
            let searching = tokio::task::spawn_blocking(move || (search(&own_view, &own_poll), drop(turn)).0);
            let found = Arc::new(searching.await.map_err(Problem::io("resolve"))??);
            question.into_iter().for_each(|question| view.answers.insert(question, Arc::clone(&found)));
            found
        }
    };
    if let Some(counter) = &replica.counter {
        counter.poll(&view.site, &poll, &finished.served, &Default::default());
    }
    finished.response(&head.headers, "application/json", PERSONAL_CACHE)
}
