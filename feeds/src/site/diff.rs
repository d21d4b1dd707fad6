//! What clients would see change between two states.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::Site;
use crate::protocols::feed::Feed;
use crate::request::Poll;

/// The shortest diff of long notes can take minutes to find. After this, a longer one is shown.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// One feed or download alias that changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FeedDiff {
    pub path: String,
    /// Whether the path answered before the change.
    pub existed: bool,
    /// In unified form, without file headers.
    pub diff: String,
}

fn documents(site: &Site) -> BTreeMap<String, String> {
    let feeds = site.feeds().filter_map(|feed| {
        Some((
            feed.path.clone(),
            site.render(&Feed { is_signed: false, ..feed.clone() }, &Poll::default())?.body,
        ))
    });
    let aliases = site.aliases().into_iter().filter(|(path, _)| !path.contains('.'));
    feeds.chain(aliases.map(|(path, artifact)| (path, artifact.url + "\n"))).collect()
}

/// Compares what a client that says nothing about itself would get from each path.
pub fn diff(before: &Site, after: &Site) -> Vec<FeedDiff> {
    let before = documents(before);
    let after = documents(after);
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let changed = paths.into_iter().filter(|path| before.get(*path) != after.get(*path));
    changed
        .map(|path| {
            let [old, new] = [&before, &after].map(|side| side.get(path).map_or("", String::as_str));
            let diff = TextDiff::configure()
                .timeout(SEARCH_TIME)
                .diff_lines(old, new)
                .unified_diff()
                .context_radius(1)
                .missing_newline_hint(false)
                .to_string();
            FeedDiff { path: path.clone(), existed: before.contains_key(path), diff }
        })
        .collect()
}
