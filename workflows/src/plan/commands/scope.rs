//! Where a change applies.

use flotilla_compat::{ChannelName, Platform, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    pub channel: ChannelName,
    /// Empty for every platform.
    #[serde(default)]
    pub platforms: Vec<Target>,
}

impl Scope {
    pub(crate) fn whole(channel: &ChannelName) -> Self {
        Self { channel: channel.clone(), platforms: Vec::new() }
    }

    /// The same platforms of another channel.
    pub(crate) fn on(&self, channel: &ChannelName) -> Self {
        Self { channel: channel.clone(), platforms: self.platforms.clone() }
    }

    pub(crate) fn includes(&self, platform: Platform) -> bool {
        self.platforms.is_empty() || self.platforms.iter().any(|target| target.serves(platform))
    }
}
