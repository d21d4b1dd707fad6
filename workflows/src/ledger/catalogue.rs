//! Cutting one channel's catalogue out of the state.

use std::collections::BTreeMap;
use std::sync::Arc;

use flotilla_compat::{ChannelName, Name, ReleaseId};

use super::derived::Known;
use super::state::State;
use crate::channel::{Catalogue, Listing, SideChannel};
use crate::problem::Result;
use crate::release::Release;

impl State {
    pub fn catalogue(&self, channel: &ChannelName) -> Result<Catalogue> {
        self.check_channel(channel)?;
        let config = self.config();
        let known = self.derived.known.get_or_init(|| self.widely_known());
        let mut components = BTreeMap::new();
        for (name, component) in &config.components {
            let tracks = self.tracks_on(channel).and_then(|components| components.get(name));
            let mut tracks = tracks.cloned().unwrap_or_default();
            tracks.retain(|platform, _| component.platforms.contains(platform));
            let Known { releases, capabilities } = known.get(name).cloned().unwrap_or_default();
            let listing = Listing {
                kind: component.kind,
                platforms: component.platforms.clone(),
                key: self.key(name).cloned(),
                earlier_keys: self.keys(name).filter(|key| Some(*key) != self.key(name)).cloned().collect(),
                given_id: self.given_extension_id(name),
                pinned: self.pins(name).last().cloned(),
                releases,
                capabilities,
                tracks,
            };
            components.insert(name.clone(), listing);
        }

        // A follower's clients may also run what it once had, and no other channel is told of that.
        let (followers, source) = self.followed(channel);
        for release in followers.iter().flat_map(|side| self.releases_of(side)) {
            if let Some(listing) = components.get_mut(&release.id.component) {
                listing.publish(release);
            }
        }
        Ok(Catalogue {
            product: config.product.clone(),
            base_url: config.base_url.clone(),
            earlier_urls: self.earlier_urls.clone(),
            channel: channel.clone(),
            source: source.clone(),
            default_channel: config.default_channel().unwrap_or(channel).clone(),
            components,
            holds: Default::default(),
            bad: self.pair_results.bad.clone(),
        })
    }

    fn with_bundled<'a>(&'a self, release: &'a Arc<Release>) -> impl Iterator<Item = &'a Arc<Release>> {
        let bundles = release.contract.bundles.iter();
        bundles.filter_map(|(name, version)| self.find(&ReleaseId::new(name, version))).chain([release])
    }

    /// What was ever promoted to a side channel, and what that bundles.
    fn releases_of<'a>(&'a self, side: &'a SideChannel) -> impl Iterator<Item = &'a Arc<Release>> {
        side.promoted.iter().filter_map(|id| self.find(id)).flat_map(|release| self.with_bundled(release))
    }

    fn widely_known(&self) -> BTreeMap<Name, Known> {
        let mut known = BTreeMap::<Name, Known>::new();
        let shown = self.all_releases().filter(|release| self.was_shown_widely(&release.id));
        for release in shown.flat_map(|release| self.with_bundled(release)) {
            let Known { releases, capabilities } = known.entry(release.id.component.clone()).or_default();
            Arc::make_mut(releases).insert(release.id.version.clone(), Arc::clone(release));
            capabilities.extend(release.contract.provides.keys().cloned());
        }
        known
    }
}
