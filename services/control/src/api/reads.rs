//! Questions about the product, which change nothing.

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};
use flotilla_feeds::policy_snippet;
use flotilla_store::Checkpoint;
use flotilla_workflows::{Config, Entry, Filter, Grid, Problem, Release};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::key_changes::component::{KeyList, list_keys};
use crate::key_changes::root::newest_root;
use crate::reports::history::{PastFeed, feed_at, log};
use crate::reports::status::{Status, status};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GetStatus {
    /// By default, those of the config, and the side channels that are delayed or pinned.
    pub channel: Option<ChannelName>,
}

operation!(GetStatus => Status, Get "status", Viewer, "Show what each channel offers", |get, control, _, _| {
    status(control, get.channel.as_ref())
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GetConfig {}

operation!(GetConfig => Config, Get "config", Viewer, "Show the config that the ledger holds", |_, control, _, _| {
    Ok(control.state().config().clone())
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListKeys {}

operation!(ListKeys => KeyList, Get "keys", Viewer, "List the public keys", |_, control, _, _| Ok(list_keys(control)));

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GetRoot {}

operation!(GetRoot => serde_json::Value, Get "root", Viewer, "Show the newest TUF root", |_, control, _, _| {
    serde_json::from_str(&newest_root(control)?.text()).map_err(Problem::io("read the root"))
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GetCheckpoint {}

operation!(GetCheckpoint => Checkpoint, Get "checkpoint", Viewer, "Show how far the ledger has come", |_, control, _, _| {
    Ok(control.ledger().checkpoint())
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetRelease {
    pub release: ReleaseId,
}

operation!(GetRelease => Release, Get "release", Viewer, "Show one release", |get, control, _, _| {
    Ok(Release::clone(control.state().release(&get.release)?))
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetPolicy {
    pub channel: ChannelName,
}

operation!(GetPolicy => serde_json::Value, Get "browser-policy", Viewer, "Show the policy that installs a channel's extensions", |get, control, _, _| {
    Ok(policy_snippet(control.state().config(), &control.state().catalogue(&get.channel)?))
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    /// Oldest first.
    pub entries: Vec<Entry>,
}

operation!(Filter => Log, Get "log", Viewer, "Read the ledger", |filter, control, _, _| {
    Ok(Log { entries: log(control, &filter)? })
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetFeed {
    /// The feed's path or URL.
    pub feed: String,
    /// By default, now.
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
}

operation!(GetFeed => PastFeed, Get "feed", Viewer, "Show a feed as it was, and who made it so", |get, control, _, _| {
    feed_at(control, &get.feed, get.at.unwrap_or(Timestamp::MAX))
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GetMatrix {
    /// Two components, or none for every pair that something is known about.
    pub component: Vec<Name>,
    /// Only the versions in the field there.
    pub channel: Option<ChannelName>,
    pub platform: Option<Platform>,
    /// How many of each component's newest versions: 8 by default, and at most 1000.
    pub limit: Option<u16>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Matrices {
    pub matrices: Vec<Grid>,
}

operation!(GetMatrix => Matrices, Get "matrix", Viewer, "Show which versions work together", |get, control, _, _| {
    let limit = get.limit.unwrap_or(8);
    if !matches!(get.component.len(), 0 | 2) || !(1..=1000).contains(&limit) {
        return Err(Problem::input("bad_input", "a matrix is of two components or of all, with a limit from 1 to 1000"));
    }
    let pair = <[Name; 2]>::try_from(get.component).ok();
    Ok(Matrices { matrices: control.state().matrix(pair.as_ref(), get.channel.as_ref(), get.platform, limit.into())? })
});
