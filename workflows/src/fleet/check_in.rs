//! What an installer says of itself at each check.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Name, Platform, Version};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::batch::{Asking, Poller, Served};
use super::tally::{Tally, key_of};
use crate::channel::Catalogue;
use crate::offer::{Client, Cohort, offered_or_held};
use crate::problem::Result;

/// The whole set that an install runs. Anyone can send one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckIn {
    pub id: String,
    pub channel: ChannelName,
    pub platform: Platform,
    pub have: BTreeMap<Name, Version>,
}

impl Tally {
    /// Counts it as a poll for each component that it names.
    pub fn check_in(&mut self, catalogue: &Catalogue, check_in: &CheckIn, now: Timestamp) -> Result<()> {
        let install = key_of(&check_in.id)?;
        let cohort = Cohort::Key(install);
        let mut have = check_in.have.clone();
        have.retain(|name, _| catalogue.components.contains_key(name));
        let client = Client { platform: Some(check_in.platform), have, cohort, key: None, os_version: None };
        let serve = |(name, version): (&Name, &Version)| Served {
            channel: catalogue.channel.clone(),
            component: name.clone(),
            client: client.clone(),
            installed: Some(version.clone()),
            offer: offered_or_held(catalogue, name, &client)
                .next()
                .map(|offered| offered.release.id.version.clone()),
        };
        let served = Vec::from_iter(client.have.iter().map(serve));
        let poller = Poller {
            have: &client.have,
            install: Some(install),
            link: None,
            cohort,
            served: &served,
            asking: Asking::CheckIn,
        };
        self.poll(catalogue, poller, now);
        Ok(())
    }
}
