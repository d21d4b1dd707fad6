//! What clients would see change between two states.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use flotilla_compat::ChannelName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::Site;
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

fn documents(site: &Site, channel: Option<&ChannelName>) -> BTreeMap<String, String> {
    let channel = channel.map_or("", ChannelName::as_str);
    let feeds = site.feeds().chain(site.feeds_on(channel));
    let feeds = feeds.filter_map(|feed| {
        Some((feed.path.clone(), site.unsigned_answer(feed, &Poll::default()).reply?.body))
    });
    let aliases = site.aliases().into_iter().chain(site.aliases_of_follower(channel));
    let aliases = aliases.filter(|(path, _)| !path.contains('.'));
    feeds.chain(aliases.map(|(path, artifact)| (path, artifact.url + "\n"))).collect()
}

/// Compares what a client that says nothing about itself would get from each path: on the main
/// channels, and on `channel`.
pub fn diff(before: &Site, after: &Site, channel: Option<&ChannelName>) -> Vec<FeedDiff> {
    let before = documents(before, channel);
    let after = documents(after, channel);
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
