//! Cutting one channel's catalogue out of the state.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, ReleaseId};

use super::state::State;
use crate::channel::{Catalogue, Listing, Releases};
use crate::problem::Result;

impl State {
    pub fn catalogue(&self, channel: &ChannelName) -> Result<Catalogue> {
        let config = self.config();
        config.channels_before(channel)?;
        let mut components = BTreeMap::new();
        for (name, component) in &config.components {
            let tracks = self.channels.get(channel).and_then(|components| components.get(name));
            let mut tracks = tracks.cloned().unwrap_or_default();
            tracks.retain(|platform, _| component.platforms.contains(platform));
            let listing = Listing {
                kind: component.kind,
                platforms: component.platforms.clone(),
                key: self.key(name).cloned(),
                earlier_keys: self.keys(name).filter(|key| Some(*key) != self.key(name)).cloned().collect(),
                given_id: self.given_extension_id(name),
                pinned: self.pins(name).last().cloned(),
                releases: Releases::new(),
                capabilities: BTreeSet::new(),
                tracks,
            };
            components.insert(name.clone(), listing);
        }

        for release in self.all_releases().filter(|release| self.was_shown(&release.id)) {
            let bundled =
                release.contract.bundles.iter().filter_map(|(name, v)| self.find(&ReleaseId::new(name, v)));
            for release in bundled.chain([release]) {
                if let Some(listing) = components.get_mut(&release.id.component) {
                    listing.publish(release);
                }
            }
        }
        Ok(Catalogue {
            product: config.product.clone(),
            base_url: config.base_url.clone(),
            earlier_urls: self.earlier_urls.clone(),
            channel: channel.clone(),
            default_channel: config.default_channel().unwrap_or(channel).clone(),
            components,
            holds: Default::default(),
            bad: self.pair_results.bad.clone(),
        })
    }
}
