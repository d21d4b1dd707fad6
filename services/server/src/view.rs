//! One state, laid out for answering requests.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use flotilla_feeds::{Artifact, Feed, Poll, Site};
use flotilla_signing::Digest;
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Catalogue, Network, Result, State};
use headers::ETag;

use crate::counter::one_each;

/// Swapped whole, so that no client sees some feeds of one state and some of the next.
pub(crate) struct View {
    pub(crate) entry: u64,
    pub(crate) site: Site,
    pub(crate) feeds: HashMap<String, Prepared>,
    /// The TUF metadata that the ledger itself holds.
    pub(crate) signed: HashMap<String, Document>,
    pub(crate) trusted_proxies: Vec<Network>,
    pub(crate) cohort_by_address: bool,
    pub(crate) artifacts: BTreeMap<String, Artifact>,
    pub(crate) aliases: BTreeMap<String, Artifact>,
}

/// A feed, with the answer for a client that says nothing about itself.
pub(crate) struct Prepared {
    pub(crate) feed: Feed,
    pub(crate) document: Option<Document>,
    pub(crate) served: Vec<Served>,
    /// Whether a client's place in a cohort can change the answer.
    pub(crate) is_rolling: bool,
}

#[derive(Clone)]
pub(crate) struct Document {
    pub(crate) body: Bytes,
    pub(crate) etag: Option<ETag>,
}

/// Made from the contents alone, so that every replica gives the same one.
pub(crate) fn etag(digest: Digest) -> Option<ETag> {
    format!("\"{digest}\"").parse().ok()
}

impl From<String> for Document {
    fn from(body: String) -> Self {
        Self { etag: etag(Digest::of(&body)), body: body.into() }
    }
}

impl View {
    pub(crate) fn new(state: &State) -> Result<Self> {
        let site = Site::new(state)?;
        let prepared = |feed: &Feed| {
            let answer = site.answer(feed, &Poll::default());
            Prepared {
                feed: feed.clone(),
                document: answer.reply.map(|reply| reply.body.into()),
                served: one_each(answer.served),
                is_rolling: site.catalogue(feed.channel.as_str()).is_some_and(Catalogue::has_rollout),
            }
        };
        let feeds = site.feeds().map(|feed| (feed.path.clone(), prepared(feed))).collect();
        Ok(Self {
            entry: state.seq(),
            feeds,
            trusted_proxies: state.config().trusted_proxies.clone(),
            cohort_by_address: state.config().cohort_by_address,
            signed: site
                .tuf_documents(usize::MAX)
                .into_iter()
                .map(|document| (document.path, document.body.into()))
                .collect(),
            artifacts: site.artifacts().into_iter().chain(site.tuf_files(usize::MAX)).collect(),
            aliases: site.aliases(),
            site,
        })
    }
}
