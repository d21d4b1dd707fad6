//! The description of a product that the ledger records.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ChannelName, Name, ParseError, Platform, Target, serde_as_text};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Problem, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub product: String,
    pub base_url: BaseUrl,
    /// In promotion order. The last is the default.
    pub channels: Vec<ChannelName>,
    pub components: BTreeMap<Name, Component>,
    /// Names that contracts may use before any release provides them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub capabilities: BTreeSet<Name>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub policy: BTreeMap<ChannelName, Policy>,
}

/// What a channel demands beyond soundness. Everything is off by default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// Two releases of which one requires the other must have been recorded as tested together.
    pub require_tested: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Component {
    pub kind: Kind,
    #[serde(default = "every_platform", deserialize_with = "platform_list")]
    pub platforms: Vec<Platform>,
}

fn every_platform() -> Vec<Platform> {
    Platform::ALL.to_vec()
}

/// Expands `macos-universal` and `any`, and makes order and repeats irrelevant.
fn platform_list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Platform>, D::Error> {
    let targets = Vec::<Target>::deserialize(from)?;
    Ok(targets.into_iter().flat_map(Target::platforms).collect::<BTreeSet<_>>().into_iter().collect())
}

/// What a component is, which picks its package checks and its feeds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    App,
    Crx,
    Bundle,
    Cli,
}

impl Kind {
    const ALL: [Self; 4] = [Self::App, Self::Crx, Self::Bundle, Self::Cli];

    fn as_str(self) -> &'static str {
        match self {
            Self::App => "app",
            Self::Crx => "crx",
            Self::Bundle => "bundle",
            Self::Cli => "cli",
        }
    }
}

impl FromStr for Kind {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let found = Self::ALL.into_iter().find(|kind| kind.as_str().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            ParseError::new(text, "a kind", format!("use {}", flotilla_compat::listed(Self::ALL)))
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

serde_as_text!(Kind);

/// The public address that feeds and files live under, without a final slash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BaseUrl(url::Url);

impl BaseUrl {
    /// The part after the host, or an empty string.
    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}

impl FromStr for BaseUrl {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let plain = |url: &url::Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && (url.password(), url.query(), url.fragment()) == (None, None, None)
                && !url.path().contains(';')
        };
        // The text is not echoed in full: it may hold a password.
        let shown = text.rsplit('@').next().unwrap_or_default();
        let expected = "write it like https://updates.example.com, with no login, query or fragment";
        text.trim()
            .parse()
            .ok()
            .filter(plain)
            .map(Self)
            .ok_or_else(|| ParseError::new(shown, "a base URL", expected))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

serde_as_text!(BaseUrl);

impl Config {
    /// Checks what the types alone cannot.
    pub fn validate(&self) -> Result<()> {
        let bad = |message: String| Err(Problem::input("bad_config", message));
        if self.product.trim().is_empty()
            || self.product.len() > 100
            || self.product.contains(char::is_control)
        {
            return bad("product must be one line of 1 to 100 characters".into());
        }
        if self.channels.is_empty()
            || self.channels.iter().collect::<BTreeSet<_>>().len() != self.channels.len()
        {
            return bad("channels must list at least one channel, and each only once".into());
        }
        for channel in self.policy.keys() {
            self.channels_before(channel).map_err(|problem| problem.about("policy"))?;
        }
        let is_capability =
            |name: &&Name| self.capabilities.contains(*name) || name.as_str() == flotilla_compat::CHROMIUM;
        if let Some(name) = self.components.keys().find(is_capability) {
            return bad(format!("{name} is a capability, so it cannot also name a component"));
        }
        let mut variables = BTreeMap::new();
        for (name, component) in &self.components {
            if component.platforms.is_empty() {
                return bad(format!("{name} lists no platforms; leave the list out to mean all of them"));
            }
            if let Some(twin) = variables.insert(name.as_str().replace('-', "_"), name) {
                return bad(format!(
                    "{twin} and {name} differ only in '-' and '_', so they would share a key variable"
                ));
            }
        }
        Ok(())
    }

    pub fn component(&self, name: &Name) -> Result<&Component> {
        self.components.get(name).ok_or_else(|| {
            Problem::unknown(
                "unknown_component",
                "component",
                name.as_str(),
                self.components.keys().map(Name::as_str),
            )
        })
    }

    /// The channels that come before `channel`, in promotion order.
    pub fn channels_before(&self, channel: &ChannelName) -> Result<&[ChannelName]> {
        let at = self.channels.iter().position(|known| known == channel).ok_or_else(|| {
            let known = self.channels.iter().map(ChannelName::as_str);
            Problem::unknown("unknown_channel", "channel", channel.as_str(), known)
        })?;
        Ok(&self.channels[..at])
    }

    pub fn policy(&self, channel: &ChannelName) -> Policy {
        self.policy.get(channel).cloned().unwrap_or_default()
    }

    pub fn default_channel(&self) -> Option<&ChannelName> {
        self.channels.last()
    }
}
