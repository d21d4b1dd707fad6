//! One state, laid out for answering requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::body::Bytes;
use flotilla_feeds::{Artifact, Feed, Poll, Site, outline_document};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Catalogue, Network, Result, Rollouts, State};
use jiff::Timestamp;

use super::answers::Answers;
use super::document::{Compressed, Document};

/// Swapped whole, so that no client sees some feeds of one state and some of the next.
pub(crate) struct View {
    pub(crate) entry: u64,
    /// Whether the ledger goes on in another store.
    pub(crate) is_sealed: bool,
    pub(crate) site: Site,
    pub(crate) feeds: foldhash::HashMap<String, Prepared>,
    pub(crate) rollouts: Rollouts,
    pub(crate) answers: Answers,
    pub(crate) compressed: Compressed,
    /// The TUF metadata that the ledger itself holds, and its outline.
    pub(crate) signed: HashMap<String, Bytes>,
    /// From when that metadata is about to expire.
    pub(crate) urgent_from: Option<Timestamp>,
    pub(crate) trusted_proxies: Vec<Network>,
    pub(crate) cohort_by_address: bool,
    pub(crate) aliases: BTreeMap<String, Artifact>,
    /// The files under `/tuf/`, and those with paths of their own. The rest are found by their path.
    pub(crate) other_files: BTreeMap<String, Artifact>,
}

/// A feed, with the answer for a client that says nothing about itself.
pub(crate) struct Prepared {
    pub(crate) number: usize,
    pub(crate) feed: Feed,
    pub(crate) plain: (Option<Arc<Document>>, Vec<Served>),
    /// Whether a client's place in a cohort can change the answer.
    pub(crate) is_rolling: bool,
}

/// One question per component: a feed that all platforms share asks for each, but has one reader.
pub(crate) fn one_each(served: Vec<Served>) -> Vec<Served> {
    let mut by_component = BTreeMap::new();
    for one in served {
        by_component
            .entry(one.component.clone())
            .and_modify(|held: &mut Served| {
                held.client.platform = None;
                held.offer = held.offer.take().max(one.offer.clone());
            })
            .or_insert(one);
    }
    by_component.into_values().collect()
}

impl View {
    pub(crate) fn new(state: &State) -> Result<Self> {
        let site = Site::for_clients(state)?;
        let prepared = |(number, feed): (usize, &Feed)| {
            let plain = site.answer(feed, &Poll::default());
            let is_rolling = site.catalogue(feed.channel.as_str()).is_some_and(Catalogue::has_rollout);
            (
                feed.path.clone(),
                Prepared {
                    number,
                    feed: feed.clone(),
                    plain: (plain.reply.map(Document::new).map(Arc::new), one_each(plain.served)),
                    is_rolling,
                },
            )
        };
        Ok(Self {
            entry: state.seq(),
            is_sealed: state.moved_to().is_some(),
            feeds: site.feeds().enumerate().map(prepared).collect(),
            rollouts: site.rollouts(),
            answers: Answers::new(),
            compressed: Compressed::new(),
            urgent_from: state.tuf().urgent_from(&state.config().tuf),
            trusted_proxies: state.config().trusted_proxies.clone(),
            cohort_by_address: state.config().cohort_by_address,
            signed: site
                .tuf_documents(usize::MAX)
                .into_iter()
                .chain([outline_document(state)])
                .map(|document| (document.path, document.body.into()))
                .collect(),
            aliases: site.aliases(),
            other_files: site
                .artifacts_where(|file| file.path.is_some())
                .into_iter()
                .chain(site.tuf_files(usize::MAX))
                .collect(),
            site,
        })
    }
}
