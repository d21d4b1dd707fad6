//! The description of a product that the ledger records.

mod abilities;
mod base_url;
mod channel_scope;
mod check;
mod component;
mod freeze;
mod grant;
mod install;
mod kind;
mod lane;
mod lifetimes;
mod network;
mod own_paths;
mod percent;
mod period;
mod policy;
mod ramp;
mod renamed;
mod role;
mod sign_on;
mod support;
mod transit;
mod trust;
mod update_url;

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::{Problem, Result};

pub use abilities::{Abilities, Clients, Excluding, OlderSystems, PlacedBy, Sharing, Urging};
pub use base_url::{BaseUrl, is_web};
pub use channel_scope::ChannelScope;
pub use check::{Check, OnFailure, Reading};
pub use component::Component;
pub(crate) use component::is_header_text;
pub use freeze::Freeze;
pub use grant::Grant;
pub use install::Install;
pub use kind::Kind;
pub use lane::{Lane, OsSigning};
pub use lifetimes::Lifetimes;
pub use network::Network;
pub(crate) use own_paths::fill_template;
pub use own_paths::is_usable_path;
pub use percent::Percent;
pub use period::Period;
pub use policy::{Policy, RampOn};
pub use ramp::{Ramp, RampStep};
pub use renamed::Renamed;
pub use role::TeamRole;
pub use sign_on::SignOn;
pub use support::Support;
pub(crate) use support::Window;
pub use transit::{PlainHttp, Transit};
pub(crate) use trust::NEVER_TRUSTED;
pub use trust::Trust;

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_on: Option<Box<SignOn>>,
    /// The proxies whose `X-Forwarded-For` is believed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trusted_proxies: Vec<Network>,
    /// Whether a client with no id is placed in rollouts by its address.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cohort_by_address: bool,
    #[serde(default)]
    pub tuf: Lifetimes,
    #[serde(default, skip_serializing_if = "Renamed::is_empty")]
    pub renamed: Renamed,
    /// The channels that have a download page. `None` leaves that to the product's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub download_pages: Option<Vec<ChannelName>>,
}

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
            sign_on: None,
            trusted_proxies: Vec::new(),
            cohort_by_address: false,
            tuf: Lifetimes::default(),
            renamed: Renamed::default(),
            download_pages: None,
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
            policy.validate(self, earlier).map_err(|problem| problem.about(format!("policy.{channel}")))?;
        }
        for channel in self.download_pages.iter().flatten() {
            self.channels_before(channel).map_err(|problem| problem.about("download_pages"))?;
        }
        self.trust.iter().try_for_each(|trust| trust.validate(self))?;
        if let Some(sign_on) = &self.sign_on {
            sign_on.validate(self).map_err(|problem| problem.about("sign_on"))?;
        }
        self.tuf.validate()?;
        self.renamed.validate(self)?;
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
            component.validate(name)?;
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
    pub(crate) fn channels_before(&self, channel: &ChannelName) -> Result<&[ChannelName]> {
        let at = self.channels.iter().position(|known| known == channel).ok_or_else(|| {
            let known = self.channels.iter().map(ChannelName::as_str);
            Problem::unknown("unknown_channel", "channel", channel.as_str(), known)
        })?;
        Ok(&self.channels[..at])
    }

    pub(crate) fn policy(&self, channel: &ChannelName) -> Policy {
        self.policy.get(channel).cloned().unwrap_or_default()
    }

    /// Each own path, with the standard one that it stands for. Extensions share theirs.
    pub fn own_paths(&self) -> impl Iterator<Item = (&String, &String)> {
        self.components.values().flat_map(|component| &component.paths)
    }

    pub fn default_channel(&self) -> Option<&ChannelName> {
        self.channels.last()
    }
}
