//! The description of a product that the ledger records.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ChannelName, Name, ParseError, Platform, Target, serde_as_text};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Network, Policy, Problem, Result, Trust};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trust: Vec<Trust>,
    /// The proxies whose `X-Forwarded-For` is believed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trusted_proxies: Vec<Network>,
    /// Whether a client with no id is placed in rollouts by its address.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cohort_by_address: bool,
    #[serde(default)]
    pub tuf: crate::Lifetimes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Component {
    pub kind: Kind,
    #[serde(default = "every_platform", deserialize_with = "platform_list")]
    pub platforms: Vec<Platform>,
    /// From how many of the latest promoted releases staging makes deltas. By default, 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deltas: Option<u8>,
    /// For the files that are staged without one of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check: Option<String>,
    /// Further paths, each with the standard feed or download path that it answers as.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub paths: BTreeMap<String, String>,
    /// Where new files are published, by platform. `any` stands for the rest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<Target, String>,
    /// For an app, how a build is made from a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// For an app, whether its Mac appcasts are signed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signed_feed: bool,
    /// For a bundle, the program that each zip must hold. On Windows, `.exe` is added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executable: Option<String>,
    /// For an extension that is installed already, its id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extension_id: Option<flotilla_signing::ExtensionId>,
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
    Electron,
    Tauri,
    /// It has no feed: builds pin it.
    Resource,
}

words!(
    Kind,
    "a kind",
    App = "app",
    Crx = "crx",
    Bundle = "bundle",
    Cli = "cli",
    Electron = "electron",
    Tauri = "tauri",
    Resource = "resource"
);

/// The public address that feeds and files live under, without a final slash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BaseUrl(url::Url);

impl BaseUrl {
    /// The part after the host, or an empty string.
    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    pub fn transit(&self) -> crate::Transit {
        crate::Transit::to(&self.0)
    }
}

/// Whether it is an http or https URL.
pub fn is_web(url: &url::Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

impl FromStr for BaseUrl {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let plain = |url: &url::Url| {
            is_web(url)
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
            .map(|mut url| {
                // Otherwise it would not equal itself once it has been stored.
                let path = url.path().trim_end_matches('/').to_owned();
                url.set_path(&path);
                Self(url)
            })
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
    /// With no component yet, and every option at its default.
    pub fn new(product: String, base_url: BaseUrl, channels: Vec<ChannelName>) -> Self {
        Self {
            product,
            base_url,
            channels,
            components: BTreeMap::new(),
            capabilities: BTreeSet::new(),
            policy: BTreeMap::new(),
            trust: Vec::new(),
            trusted_proxies: Vec::new(),
            cohort_by_address: false,
            tuf: crate::Lifetimes::default(),
        }
    }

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
        for (channel, policy) in &self.policy {
            let earlier = self.channels_before(channel).map_err(|problem| problem.about("policy"))?;
            policy.validate(earlier).map_err(|problem| problem.about(format!("policy.{channel}")))?;
        }
        self.trust.iter().try_for_each(|trust| trust.validate(self))?;
        self.tuf.validate()?;
        if self.cohort_by_address && self.trusted_proxies.is_empty() {
            return bad(
                "cohort_by_address needs trusted_proxies; otherwise all clients of a proxy would be one"
                    .into(),
            );
        }
        let is_capability =
            |name: &&Name| self.capabilities.contains(*name) || name.as_str() == flotilla_compat::CHROMIUM;
        if let Some(name) = self.components.keys().find(is_capability) {
            return bad(format!("{name} is a capability, so it cannot also name a component"));
        }
        let mut variables = BTreeMap::new();
        for (name, component) in &self.components {
            component.validate_layout().map_err(|problem| problem.about(name))?;
            let particular = [
                ("build", component.build.is_some(), Kind::App),
                ("signed_feed", component.signed_feed, Kind::App),
                ("executable", component.executable.is_some(), Kind::Bundle),
                ("extension_id", component.extension_id.is_some(), Kind::Crx),
            ];
            if let Some((setting, _, kind)) =
                particular.into_iter().find(|(_, is_set, kind)| *is_set && *kind != component.kind)
            {
                return bad(format!("{name} has {setting}, which is only for the kind {kind}"));
            }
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
