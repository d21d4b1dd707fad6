//! What each channel offers now.

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use flotilla_feeds::Site;
use flotilla_workflows::{BaseUrl, Catalogue, Proposal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Control;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Status {
    pub product: String,
    pub base_url: BaseUrl,
    /// The last entry of the ledger.
    pub entry: u64,
    pub channels: Vec<ChannelStatus>,
    /// Releases that no channel has ever offered.
    pub staged: Vec<ReleaseId>,
    /// Changes that wait for approvals, or for their time.
    pub proposals: Vec<Proposal>,
    /// What is wrong with the site, if there is one: it lags, or cannot be read.
    pub site_problem: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChannelStatus {
    pub name: ChannelName,
    pub components: Vec<TrackStatus>,
    pub feeds: Vec<String>,
    /// Rules that what is offered now breaks.
    pub problems: Vec<String>,
}

/// A component, on the platforms where it stands alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TrackStatus {
    pub name: Name,
    pub platforms: Vec<Platform>,
    pub version: Option<Version>,
    pub halted: Vec<Version>,
    /// The versions that clients may be running.
    pub field: Vec<Version>,
}

impl Control {
    pub(crate) fn status(&self) -> Result<Status> {
        let (state, config) = (self.state(), self.state().config());
        let site = Site::new(state)?;
        let catalogues = config.channels.iter().filter_map(|channel| site.catalogue(channel.as_str()));
        let unpromoted = state.all_releases().filter(|release| !state.was_promoted(&release.id));
        Ok(Status {
            product: config.product.clone(),
            base_url: config.base_url.clone(),
            entry: state.seq(),
            proposals: state.open_proposals().cloned().collect(),
            site_problem: self.publisher.as_ref().and_then(|publisher| match publisher.lags(state) {
                Ok(lags) => lags.then(|| "the site lags behind the ledger; run: flotilla publish".to_owned()),
                Err(cause) => Some(cause.message),
            }),
            channels: catalogues.map(|catalogue| channel(&site, catalogue)).collect(),
            staged: unpromoted.map(|release| release.id.clone()).collect(),
        })
    }
}

fn channel(site: &Site, catalogue: &Catalogue) -> ChannelStatus {
    let mut components: Vec<TrackStatus> = Vec::new();
    for (name, listing) in &catalogue.components {
        for &platform in &listing.platforms {
            let track = listing.track(platform);
            let version = track.and_then(|track| track.baseline()).map(|offering| offering.version.clone());
            let halted: Vec<_> =
                track.iter().flat_map(|track| track.halted()).map(|o| o.version.clone()).collect();
            let field: Vec<_> = track.iter().flat_map(|track| track.field()).cloned().collect();
            let is_alike = |row: &&mut TrackStatus| {
                (&row.name, &row.version, &row.halted, &row.field) == (name, &version, &halted, &field)
            };
            match components.iter_mut().find(is_alike) {
                Some(row) => row.platforms.push(platform),
                None => components.push(TrackStatus {
                    name: name.clone(),
                    platforms: vec![platform],
                    version,
                    halted,
                    field,
                }),
            }
        }
    }
    let violations = Platform::ALL.iter().flat_map(|platform| catalogue.violations(*platform));
    let problems: std::collections::BTreeSet<String> =
        violations.map(|violation| violation.to_string()).collect();
    let feeds = site.feeds().filter(|feed| feed.channel == catalogue.channel);
    ChannelStatus {
        name: catalogue.channel.clone(),
        components,
        feeds: feeds.map(|feed| format!("{}{}", catalogue.base_url, feed.path)).collect(),
        problems: problems.into_iter().collect(),
    }
}
