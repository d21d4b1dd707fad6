//! The site's own note of the last publication that ran to its end.

use std::collections::BTreeMap;

use flotilla_signing::Digest;
use flotilla_store::{Checkpoint, Headers, Store, Tag, Written};
use flotilla_workflows::{Problem, Result};
use serde::{Deserialize, Serialize};

const KEY: &str = "flotilla-site.json";

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    #[serde(flatten)]
    pub(super) checkpoint: Checkpoint,
    /// Each feed and alias, with the digest of what clients saw there.
    paths: BTreeMap<String, Digest>,
}

/// The record as it was read.
pub(super) struct Last {
    pub(super) record: Option<Record>,
    tag: Option<Tag>,
}

pub(super) fn read(site: &Store) -> Result<Last> {
    let (bytes, tag) = site.read_tagged(KEY, super::MAX_FEED_BYTES)?.unzip();
    let unreadable = |cause| {
        Problem::environment("site_damaged", format!("{KEY} in {site} is not readable: {cause}"))
            .hint("delete it, and run: flotilla publish")
    };
    Ok(Last {
        record: bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(unreadable)?,
        tag,
    })
}

impl Last {
    pub(super) fn paths(&self) -> BTreeMap<String, Digest> {
        self.record.as_ref().map(|record| record.paths.clone()).unwrap_or_default()
    }

    pub(super) fn replace(
        self,
        site: &Store,
        checkpoint: Checkpoint,
        paths: BTreeMap<String, Digest>,
    ) -> Result<Written> {
        let record = Record { checkpoint, paths };
        if self.record.as_ref() == Some(&record) {
            return Ok(Written::Yes);
        }
        let headers = Headers { content_type: "application/json", ..Headers::PRIVATE };
        site.write_if(
            KEY,
            self.tag.as_ref(),
            format!("{:#}\n", serde_json::json!(record)).as_bytes(),
            headers,
        )
    }
}
