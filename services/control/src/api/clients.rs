//! Questions about clients: what they run, and why one got what it got.

use std::collections::BTreeMap;
use std::net::IpAddr;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_feeds::{CacheKey, Explained, Poll, Resolved, Site, resolved};
use flotilla_store::{Ledger, read_counts};
use flotilla_workflows::fleet::Adoption;
use flotilla_workflows::fleet::Part;
use flotilla_workflows::{Class, Cohort, InstallKey, Network, Problem, Result, State};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reports::history::replay_until;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    pub channel: ChannelName,
    pub platform: Platform,
    #[serde(default)]
    pub have: Vec<ReleaseId>,
    /// The install's id, which places it in rollouts.
    pub id: Option<String>,
    /// The version of its operating system.
    pub os_version: Option<Version>,
}

impl Resolve {
    pub fn new(channel: ChannelName, platform: Platform) -> Self {
        Self { channel, platform, have: Vec::new(), id: None, os_version: None }
    }
}

operation!(Resolve => Resolved, Get "resolve", Viewer, "Find the newest set that works for a client", |ask, control, _, _| {
    let mut have = BTreeMap::new();
    ReleaseId::add_all(&mut have, ask.have)?;
    have.keys().try_for_each(|name| control.state().check_name(name))?;
    let cohort = ask.id.as_deref().and_then(InstallKey::of).map_or(Cohort::Unknown, Cohort::Key);
    resolved(&control.state().catalogue(&ask.channel)?, ask.platform, &have, cohort, ask.os_version)
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GetFleet {
    /// By default, those of the config, and the side channels that are delayed or pinned.
    pub channel: Option<ChannelName>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Fleet {
    pub channels: Vec<Adoption>,
    /// Counts that could not be read.
    pub faults: Vec<Problem>,
}

operation!(GetFleet => Fleet, Get "fleet", Viewer, "Show what installs run, and how releases fare", |get, control, _, _| {
    let state = control.state();
    let channels = get.channel.map_or_else(|| state.main_channels(), |channel| vec![channel]);
    let (tally, faults) = read_counts(control.ledger.store(), &Part::all(&channels), control.now())?;
    let adoption = |channel| Ok(tally.adoption(&state.catalogue(channel)?, &state.policy(channel), control.now()));
    Ok(Fleet { channels: channels.iter().map(adoption).collect::<Result<_>>()?, faults })
});

/// A client, given by the URL that it polls, or described. What is described adds to the URL's query.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Explain {
    /// The feed's URL or path, with the client's query.
    pub feed: Option<String>,
    /// Without a feed. By default, the default channel.
    pub channel: Option<ChannelName>,
    /// Without a feed. By default, all that are shipped for the platform.
    pub component: Vec<Name>,
    pub platform: Option<Platform>,
    pub id: Option<String>,
    pub have: Vec<ReleaseId>,
    /// The version of its operating system.
    pub os_version: Option<Version>,
    /// The `Cookie` header that it sent.
    pub cookie: Option<String>,
    pub address: Option<IpAddr>,
    /// By default, now.
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// The last entry at that time.
    pub entry: u64,
    pub feeds: Vec<Explained>,
}

impl Explain {
    /// The request that the client would send, read as a server reads it.
    fn poll(&self, state: &State) -> Result<Poll> {
        let own = self
            .feed
            .as_deref()
            .and_then(|url| url.trim().split('#').next()?.split_once('?'))
            .map_or("", |(_, query)| query);
        let mut query = url::form_urlencoded::Serializer::for_suffix(format!("{own}&"), own.len() + 1);
        query.extend_pairs(self.id.iter().map(|id| ("id", id)));
        query.extend_pairs(self.platform.map(|platform| ("platform", platform.to_string())));
        query.extend_pairs(self.os_version.iter().map(|version| ("os_version", version.as_str())));
        query.extend_pairs(self.have.iter().map(|id| ("have", id.to_string())));
        self.have
            .iter()
            .try_for_each(|id| state.check_name(&id.component))
            .map_err(|problem| problem.in_field("have"))?;
        let cookie = self.cookie.as_deref().unwrap_or_default().trim().trim_start_matches("Cookie:");
        // Cookies count only in an extension check, which a described client makes too.
        let check = if self.feed.is_none() && !cookie.is_empty() { "&x=" } else { "" };
        let mut cache_key = CacheKey::read(&(query.finish() + check), [cookie])?;
        cache_key
            .place(self.address.filter(|_| state.config().cohort_by_address).map(Network::of_client), || {
                None
            });
        cache_key.poll()
    }

    fn feeds(&self, state: &State) -> Result<Vec<Explained>> {
        let site = Site::new(state)?;
        let poll = self.poll(state)?;
        if let Some(url) = &self.feed {
            if self.channel.is_some() || !self.component.is_empty() {
                return Err(Problem::input(
                    "bad_input",
                    "a feed already names its channel and its components",
                ));
            }
            return Ok(vec![
                site.explain(site.find_feed(url).map_err(|problem| problem.in_field("feed"))?, &poll),
            ]);
        }
        let lacking =
            || Problem::input("bad_input", "name a feed, or describe a client with at least its platform");
        let (platform, channel) = self
            .platform
            .zip(self.channel.as_ref().or(state.config().default_channel()))
            .ok_or_else(lacking)?;
        let catalogue = state.catalogue(channel)?;
        self.component.iter().try_for_each(|name| state.config().component(name).map(drop))?;
        let is_meant = |name, platforms: &[Platform]| {
            if self.component.is_empty() {
                platforms.contains(&platform)
            } else {
                self.component.contains(name)
            }
        };
        let meant = catalogue.components.iter().filter(|(name, listing)| is_meant(name, &listing.platforms));
        meant.map(|(name, _)| site.explain_component(&catalogue, name, &poll)).collect()
    }
}

operation!(Explain => Explanation, Get "explain", Viewer, "Say what a client is offered, and why", |explain, control, _, _| {
    let past = explain.at.map(|at| replay_until(control, at)).transpose().map_err(|problem| if problem.class == Class::Input { problem.in_field("at") } else { problem })?;
    let state = past.iter().flatten().last().map_or(control.state(), Ledger::state);
    Ok(Explanation { entry: state.seq(), feeds: explain.feeds(state)? })
});
