//! The states that the targets work on.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use flotilla_feeds::{Feed, Poll, Site};
use flotilla_workflows::plan::{Plan, Request, World, plan};
use flotilla_workflows::{Author, Entry, Kind, State};
use jiff::Timestamp;
use serde_json::Value;

const FROZEN: &[u8] = include_bytes!("../../services/cli/tests/it/fixtures/format-1.tar.gz");

/// The ledger of the frozen store: each entry, and the state after it.
pub(crate) static HISTORY: LazyLock<Vec<(Entry, State)>> = LazyLock::new(|| {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(FROZEN));
    let mut entries = BTreeMap::new();
    for file in archive.entries().unwrap().map(Result::unwrap) {
        if file.path().unwrap().parent().is_some_and(|folder| folder.ends_with("ledger")) {
            let sealed: Value = serde_json::from_reader(file).unwrap();
            let entry: Entry = serde_json::from_value(sealed["body"].clone()).unwrap();
            entries.insert(entry.seq, entry);
        }
    }
    let mut history: Vec<(Entry, State)> = Vec::new();
    for entry in entries.into_values() {
        let state = after(history.last().map(|(_, state)| state), &entry).unwrap();
        history.push((entry, state));
    }
    history
});

pub(crate) static SITE: LazyLock<Site> = LazyLock::new(|| Site::new(&HISTORY.last().unwrap().1).unwrap());

pub(crate) fn after(before: Option<&State>, entry: &Entry) -> Option<State> {
    before
        .map_or_else(|| State::begin(&entry.events, entry.at), |state| state.with(&entry.events, entry.at))
        .ok()
}

/// `None` if the request is refused.
pub(crate) fn planned(state: &State, request: &Request) -> Option<Plan> {
    let world = World {
        state,
        clients: Kind::abilities,
        author: &Author::direct("fuzzer"),
        now: Timestamp::UNIX_EPOCH,
    };
    plan(world, request).ok().filter(|plan| plan.blockers.is_empty())
}

pub(crate) fn assert_well_formed(site: &Site, feed: &Feed, poll: &Poll) {
    let Some(body) = site.render(feed, poll).map(|reply| reply.body).filter(|body| !body.is_empty()) else {
        return;
    };
    if feed.content_type.contains("xml") {
        roxmltree::Document::parse(&body).unwrap_or_else(|cause| panic!("{cause}: {body}"));
    } else if feed.content_type.contains("json") {
        serde_json::from_str::<Value>(&body).unwrap();
    }
}

/// Every feed is well formed, and a snapshot would hold the state whole.
pub(crate) fn assert_servable(state: &State) {
    let site = Site::new(state).unwrap();
    site.feeds().for_each(|feed| assert_well_formed(&site, feed, &Poll::default()));
    drop((site.aliases(), site.artifacts()));
    assert_eq!(serde_json::from_slice::<State>(&serde_json::to_vec(state).unwrap()).unwrap(), *state);
}
