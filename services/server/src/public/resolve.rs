//! `GET /v1/resolve`.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use axum::http::request::Parts;
use axum::response::Response;
use flotilla_feeds::{Poll, ResolvedRelease, resolved};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Client, Problem};
use tokio::sync::Semaphore;

use super::poll;
use crate::caching;
use crate::error::Failure;
use crate::replica::Replica;
use crate::replica::answers::{Document, Finished, Question};
use crate::replica::view::View;

/// One for each core, so that a flood of new questions leaves time for polls.
static SEARCHES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, Into::into)));

fn search(view: &View, Poll { channel, client, .. }: Poll) -> Result<Finished, Failure> {
    let lacking = || {
        Problem::input("bad_input", "channel and platform are both needed")
            .hint("like ?channel=stable&platform=linux-x64")
    };
    let (channel, platform) = channel.zip(client.platform).ok_or_else(lacking)?;
    let catalogue =
        view.site.catalogue(&channel).ok_or_else(|| Failure::not_found("there is no such channel"))?;
    let renamed = view.site.renamed();
    let have = renamed.keys(client.have.clone());
    let mut answer = resolved(catalogue, platform, &have, client.cohort)?;
    let served = |release: &ResolvedRelease| Served {
        channel: catalogue.channel.clone(),
        component: release.name.clone(),
        client: Client::default().on(platform),
        installed: have.get(&release.name).cloned(),
        offer: Some(release.version.clone()),
    };
    let served = answer.components.iter().map(served).collect();
    // Each is answered under the name that the client has for it.
    for release in answer.components.iter_mut().chain(answer.steps.iter_mut().flatten()) {
        if let Some(asked) = client.have.keys().find(|name| renamed.component(name) == release.name) {
            release.name = asked.clone();
        }
    }
    let document = serde_json::to_string(&answer).ok().and_then(|text| Document::new(text.into()));
    Ok(Finished::new(document, "application/json", caching::PRIVATE, have, served))
}

pub(crate) async fn answer(
    replica: &Replica,
    view: &Arc<View>,
    peer: IpAddr,
    head: &Parts,
) -> Result<Response, Failure> {
    let cache_key = poll::read(view, peer, head, true)?;
    let question = Question { feed: None, likeness: cache_key.to_bytes(&view.rollouts) };
    let finished = match view.answers.get(&question) {
        Some(known) => known,
        None => {
            // A hard question must not hold up the polls that share this thread.
            let poll = cache_key.poll()?;
            let own_view = Arc::clone(view);
            let turn = SEARCHES.acquire().await;
            let searching = tokio::task::spawn_blocking(move || (search(&own_view, poll), drop(turn)).0);
            let found = Arc::new(searching.await.map_err(Problem::io("resolve"))??);
            view.answers.insert(question, Arc::clone(&found));
            found
        }
    };
    replica.count_poll(view, &cache_key, &finished);
    finished.response(&head.headers)
}
