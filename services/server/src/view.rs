//! One state, laid out for answering requests.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use flotilla_feeds::{Artifact, Feed, Poll, Site};
use flotilla_signing::Digest;
use flotilla_workflows::{Result, State};
use headers::ETag;

/// Swapped whole, so that no client sees some feeds of one state and some of the next.
pub(crate) struct View {
    pub(crate) entry: u64,
    pub(crate) site: Site,
    /// Each feed, with the answer for a client that says nothing about itself.
    pub(crate) feeds: HashMap<String, (Feed, Option<Document>)>,
    pub(crate) artifacts: BTreeMap<String, Artifact>,
    pub(crate) aliases: BTreeMap<String, Artifact>,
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
        let prepared =
            |feed: &Feed| (feed.clone(), site.render(feed, &Poll::default()).map(|reply| reply.body.into()));
        let feeds = site.feeds().map(|feed| (feed.path.clone(), prepared(feed))).collect();
        Ok(Self { entry: state.seq(), feeds, artifacts: site.artifacts(), aliases: site.aliases(), site })
    }
}
