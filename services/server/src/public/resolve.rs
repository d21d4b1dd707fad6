//! `GET /v1/resolve`.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use flotilla_compat::{Candidate, Effort, Name, Platform, Resolution};
use flotilla_feeds::{CacheKey, Poll, describe};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Catalogue, Client, Problem, resolve_with};
use tokio::sync::Semaphore;

use super::finished::{self, Body, Wishes};
use super::poll;
use crate::caching;
use crate::error::Failure;
use crate::replica::Replica;
use crate::replica::answers::{Finished, Question};
use crate::replica::document::Document;
use crate::replica::view::View;
use crate::wire::reply::Ready;
use crate::wire::request::Request;

/// Among more, even an easy question takes long enough to hold up polls.
const MOST_RELEASES_AT_A_GLANCE: usize = 1000;

/// One for each core, so that a flood of new questions leaves time for polls.
static SEARCHES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, Into::into)));

fn work_out(view: &View, cache_key: &CacheKey, effort: Effort) -> Result<Finished, Failure> {
    let Poll { channel, client, .. } = cache_key.poll()?;
    let lacking = || {
        Problem::input("bad_input", "channel and platform are both needed")
            .hint("like ?channel=stable&platform=linux-x64")
    };
    let (channel, platform) = channel.zip(client.platform).ok_or_else(lacking)?;
    let catalogue =
        view.site.catalogue(&channel).ok_or_else(|| Failure::not_found("there is no such channel"))?;
    let renamed = view.site.renamed();
    let tracks = catalogue.components.keys().filter_map(|name| catalogue.track(name, platform));
    let releases: usize = tracks.map(|track| track.offerings().len()).sum();
    if effort == Effort::Glance && releases > MOST_RELEASES_AT_A_GLANCE {
        return Err(Problem::refused("too_complex", "it needs a thread of its own").into());
    }
    // Each is answered under the name that the client has for it.
    let old_name = |asked: &Name| Some((renamed.components.get(asked)?, asked.clone()));
    let old_names = Vec::from_iter(client.have.keys().filter_map(old_name));
    let have = if old_names.is_empty() { client.have } else { renamed.keys(client.have) };
    let resolution = resolve_with(catalogue, platform, &have, client.cohort, client.os_version, effort)?;
    let served = |Candidate { part, .. }: &Candidate| Served {
        channel: catalogue.channel.clone(),
        component: part.name.clone(),
        client: Client::default().on(platform),
        installed: have.get(part.name).cloned(),
        offer: Some(part.version.clone()),
    };
    let served = resolution.set.iter().map(served).collect();

    let write = || {
        let mut answer = describe(catalogue, platform, &resolution);
        for release in answer.components.iter_mut().chain(answer.steps.iter_mut().flatten()) {
            if let Some((_, asked)) = old_names.iter().find(|(name, _)| **name == release.name) {
                release.name = asked.clone();
            }
        }
        serde_json::to_string(&answer).ok().map(|text| Arc::new(Document::new(text.into())))
    };
    let document = match old_names.is_empty() {
        true => view.answers.document(outline(catalogue, platform, &resolution), write),
        false => write(),
    };
    Ok(Finished::new(document, "application/json", caching::PRIVATE, have, served))
}

/// All that the text of a resolution depends on. Far more questions differ than their answers do.
fn outline(catalogue: &Catalogue, platform: Platform, resolution: &Resolution) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(platform as u8);
    bytes.extend(catalogue.channel.as_str().as_bytes());
    for group in [&resolution.set].into_iter().chain(&resolution.steps) {
        bytes.push(b';');
        for Candidate { part, source } in group {
            for piece in [
                &[b' ', *source as u8],
                part.name.as_str().as_bytes(),
                b"@",
                part.version.as_str().as_bytes(),
            ] {
                bytes.extend_from_slice(piece);
            }
        }
    }
    bytes
}

pub(super) enum Resolving {
    Done(Ready<Body>),
    /// A hard question must not hold up the polls that share this thread.
    Hard(Box<Search>),
}

pub(super) struct Search {
    cache_key: CacheKey,
    question: Question,
    wishes: Wishes<String>,
}

pub(super) fn answer(
    replica: &Replica,
    view: &View,
    peer: IpAddr,
    request: &Request,
) -> Result<Resolving, Failure> {
    let cache_key = poll::read(view, peer, request, true)?;
    let question = Question { feed: None, likeness: view.likeness(&cache_key, None) };
    let wishes = Wishes::of(request);
    let finished = match view.answers.get(&question) {
        Some(known) => known,
        None => match work_out(view, &cache_key, Effort::Glance) {
            Ok(found) => view.answers.keep(question, found),
            Err(_) => {
                return Ok(Resolving::Hard(
                    Search { cache_key, question, wishes: wishes.into_owned() }.into(),
                ));
            }
        },
    };
    replica.count_poll(view, &cache_key, &finished);
    finished::reply(view, &finished, &wishes).map(Resolving::Done)
}

impl Search {
    pub(super) async fn run(self, replica: &Replica, view: &Arc<View>) -> Result<Ready<Body>, Failure> {
        let Self { cache_key, question, wishes } = self;
        let own_view = Arc::clone(view);
        let own_key = cache_key.clone();
        let turn = SEARCHES.acquire().await;
        let searching = tokio::task::spawn_blocking(move || {
            let _until_it_ends = turn;
            work_out(&own_view, &own_key, Effort::Search)
        });
        let finished = view.answers.keep(question, searching.await.map_err(Problem::io("resolve"))??);
        replica.count_poll(view, &cache_key, &finished);
        finished::reply(view, &finished, &wishes)
    }
}
