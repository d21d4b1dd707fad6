//! Looking around: the channels, the releases, and a file of one.

use flotilla_compat::{ChannelName, Name};
use flotilla_workflows::TeamRole;
use flotilla_workflows::plan::SideReport;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Method, Route};
use crate::reports::difference::{Difference, difference};
pub use crate::reports::download::GetFile;
use crate::reports::releases::{ReleaseSummary, releases};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListChannels {
    /// The side channels that have ended, too.
    pub all: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChannelList {
    /// Those of the config, in promotion order. The last is the default.
    pub channels: Vec<ChannelName>,
    pub side_channels: Vec<SideReport>,
}

operation!(ListChannels => ChannelList, Get "channels", Viewer, "List the channels, and the side channels", |list, control, author, _| {
    let sides = control.state().sides().filter(|(_, side)| list.all || side.is_open());
    let side_channels = sides.map(|(name, side)| SideReport::of(control.world(author), name, side));
    Ok(ChannelList {
        channels: control.state().config().channels.clone(),
        side_channels: side_channels.collect::<Result<_, _>>()?,
    })
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListReleases {
    /// By default, all.
    pub component: Option<Name>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseList {
    /// By component, and then highest first.
    pub releases: Vec<ReleaseSummary>,
}

operation!(ListReleases => ReleaseList, Get "releases", Viewer, "List the releases, and where each is offered", |list, control, _, _| {
    Ok(ReleaseList { releases: releases(control.state(), list.component.as_ref())? })
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetDiff {
    pub left: ChannelName,
    pub right: ChannelName,
}

operation!(GetDiff => Difference, Get "diff", Viewer, "Show where two channels offer different releases", |get, control, _, _| {
    difference(control.state(), &get.left, &get.right)
});

impl GetFile {
    pub fn route() -> Route {
        Route::new(Method::Get, "download", TeamRole::Viewer, "Download a staged file, promoted or not")
    }
}
