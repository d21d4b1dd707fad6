//! What someone may do.

use std::collections::BTreeSet;
use std::fmt;

use flotilla_compat::{ChannelName, Name, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::channel_scope::ChannelScope;
use super::role::TeamRole;
use crate::problem::{Problem, Result};

/// A role, and what it may change. Scopes do not limit reading.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub role: TeamRole,
    /// Empty for every component.
    #[serde(default)]
    pub components: BTreeSet<Name>,
    /// Empty for every channel. Each includes its side channels.
    #[serde(default)]
    pub channels: BTreeSet<ChannelScope>,
}

fn forbidden(message: String) -> Problem {
    Problem::refused("forbidden", message).hint("ask an admin for that right")
}

impl Grant {
    pub(crate) fn unscoped(role: TeamRole) -> Self {
        Self { role, components: BTreeSet::new(), channels: BTreeSet::new() }
    }

    /// Checks all but the channels, which may be side channels that the config does not know.
    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        self.components.iter().try_for_each(|name| config.component(name).map(drop))?;
        if self.role == TeamRole::Admin && self.check_unscoped().is_err() {
            return Err(Problem::input(
                "bad_input",
                "an admin can issue any token, so it cannot have a scope",
            )
            .hint("make it a manager"));
        }
        Ok(())
    }

    pub(crate) fn check_role(&self, needed: TeamRole) -> Result<()> {
        if self.role.includes(needed) {
            return Ok(());
        }
        Err(forbidden(format!("that takes the role {needed}, and yours is {}", self.role)))
    }

    pub fn check_component(&self, component: &Name) -> Result<()> {
        if self.components.is_empty() || self.components.contains(component) {
            return Ok(());
        }
        Err(forbidden(format!("your rights are for {}, not for {component}", listed(&self.components))))
    }

    /// `above` are the channel's parent, the parent of that, and so on.
    pub(crate) fn check_channel(&self, channel: &ChannelName, above: &[&ChannelName]) -> Result<()> {
        let is_within = |name: &ChannelName| self.channels.iter().any(|scope| scope.includes(name));
        if self.channels.is_empty() || is_within(channel) || above.iter().copied().any(is_within) {
            return Ok(());
        }
        Err(forbidden(format!("your rights are for {}, not for {channel}", listed(&self.channels))))
    }

    pub(crate) fn check_every_channel(&self) -> Result<()> {
        if self.channels.is_empty() {
            return Ok(());
        }
        Err(forbidden(format!(
            "that affects every channel, and your rights are for {}",
            listed(&self.channels)
        )))
    }

    pub(crate) fn check_unscoped(&self) -> Result<()> {
        if self.components.is_empty() {
            return self.check_every_channel();
        }
        Err(forbidden(format!(
            "that affects every component, and your rights are for {}",
            listed(&self.components)
        )))
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.role)?;
        if !self.components.is_empty() {
            write!(f, " of {}", listed(&self.components))?;
        }
        if !self.channels.is_empty() {
            write!(f, " on {}", listed(&self.channels))?;
        }
        Ok(())
    }
}
