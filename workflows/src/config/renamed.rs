//! The `[renamed]` table of the config: names that are no longer used, and whose addresses still answer.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Name, ReleaseId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::problem::{Problem, Result};

/// Each old name, with the present one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Renamed {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub channels: BTreeMap<ChannelName, ChannelName>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub components: BTreeMap<Name, Name>,
}

impl Renamed {
    pub fn is_empty(&self) -> bool {
        self.channels.is_empty() && self.components.is_empty()
    }

    pub fn channel(&self, name: &ChannelName) -> ChannelName {
        self.channels.get(name).unwrap_or(name).clone()
    }

    pub fn component(&self, name: &Name) -> Name {
        self.components.get(name).unwrap_or(name).clone()
    }

    pub fn release(&self, id: &ReleaseId) -> ReleaseId {
        ReleaseId::new(&self.component(&id.component), &id.version)
    }

    /// The same values, under the components' new names.
    pub fn keys<T>(&self, map: BTreeMap<Name, T>) -> BTreeMap<Name, T> {
        map.into_iter().map(|(name, value)| (self.component(&name), value)).collect()
    }

    /// A standard path, like `/feeds/CHANNEL/COMPONENT/...`, under the new names.
    pub(crate) fn path(&self, standard: &str) -> String {
        let mut parts = Vec::from_iter(standard.split('/'));
        if let Some(channel) = parts.get_mut(2) {
            *channel = self.channels.get(*channel).map_or(*channel, ChannelName::as_str);
        }
        if let Some(component) = parts.get_mut(3) {
            *component = self.components.get(*component).map_or(*component, Name::as_str);
        }
        parts.join("/")
    }

    /// Each other spelling that a standard path has had.
    pub fn old_paths(&self, standard: &str) -> Vec<String> {
        let parts = Vec::from_iter(standard.splitn(5, '/'));
        let [_, top, channel, component, rest @ ..] = &parts[..] else { return Vec::new() };
        let old_channels = self.channels.iter().filter(|(_, new)| new.as_str() == *channel);
        let old_components = self.components.iter().filter(|(_, new)| new.as_str() == *component);
        let mut paths = Vec::new();
        for channel in [*channel].into_iter().chain(old_channels.map(|(old, _)| old.as_str())) {
            for component in
                [*component].into_iter().chain(old_components.clone().map(|(old, _)| old.as_str()))
            {
                paths.push([&["", top, channel, component], rest].concat().join("/"));
            }
        }
        paths.split_off(1)
    }

    pub(super) fn validate(&self, config: &Config) -> Result<()> {
        let channels = self.channels.iter().map(|(old, new)| {
            (old.as_str(), new.as_str(), config.channels.contains(old), config.channels.contains(new))
        });
        let has = |name| config.components.contains_key(name);
        let components =
            self.components.iter().map(|(old, new)| (old.as_str(), new.as_str(), has(old), has(new)));
        for (old, new, is_in_use, is_known) in channels.chain(components) {
            if is_in_use || !is_known {
                let message = format!(
                    "[renamed] says that {old} is now {new}, so the config must have {new} and not {old}"
                );
                return Err(Problem::input("bad_config", message)
                    .hint("write the old name on the left, and today's name on the right"));
            }
        }
        Ok(())
    }
}

impl Config {
    /// The renames that `next` has, and that have yet to be carried out.
    pub fn renames_for(&self, next: &Self) -> Renamed {
        let mut pending = next.renamed.clone();
        pending.channels.retain(|old, _| self.channels.contains(old));
        pending.components.retain(|old, _| self.components.contains_key(old));
        pending
    }

    /// Enough of it under the new names for the next config to be judged against.
    pub(crate) fn rename(&mut self, renamed: &Renamed) {
        self.channels = self.channels.iter().map(|channel| renamed.channel(channel)).collect();
        self.components = renamed.keys(std::mem::take(&mut self.components));
        for standard in self.components.values_mut().flat_map(|component| component.paths.values_mut()) {
            *standard = renamed.path(standard);
        }
        let policies = std::mem::take(&mut self.policy).into_iter();
        self.policy = policies.map(|(channel, policy)| (renamed.channel(&channel), policy)).collect();
        for policy in self.policy.values_mut() {
            policy.require_lanes = renamed.keys(std::mem::take(&mut policy.require_lanes));
        }
    }
}
