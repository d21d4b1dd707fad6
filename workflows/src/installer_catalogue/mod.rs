//! The catalogue that `flotilla-install` downloads. It is public, so it holds only what its channel has offered.
//!
//! Installed programs parse it, so it has types of its own, and the planner's are free to change.

mod abridge;
mod deltas;
mod followers;
mod format;
mod read;
mod shelf;
mod stops;
mod terms;
mod write;

use std::collections::BTreeMap;

use flotilla_compat::{Platform, ReleaseId};

use crate::channel::Catalogue;
use crate::config::BaseUrl;
use crate::problem::{Problem, Result};

pub use deltas::{Chain, Deltas};
pub use followers::Follower;
pub use stops::HowStopped;
pub use terms::ReleaseTerms;

/// The published form of one channel. It lists only the releases that can still matter.
#[derive(Debug)]
pub struct InstallerCatalogue(format::Document);

impl InstallerCatalogue {
    pub const FORMAT: u32 = 1;

    pub fn of(catalogue: &Catalogue) -> Self {
        Self(format::Document {
            format: Self::FORMAT,
            catalogue: write::catalogue(&catalogue.for_installers()),
        })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).map(Self).map_err(|cause| {
            Problem::environment("format_too_new", format!("the catalogue is not readable: {cause}"))
        })
    }

    /// Where the product is now, if it has moved from `base`. A mirror is no address that it has had.
    pub fn new_address(&self, base: &BaseUrl) -> Option<&BaseUrl> {
        let catalogue = &self.0.catalogue;
        catalogue.moved_from.contains(base).then_some(&catalogue.base_url)
    }

    /// The releases that are stopped on a platform, and of which no offering is listed.
    pub fn unlisted_stops(&self, platform: Platform) -> BTreeMap<ReleaseId, HowStopped> {
        stops::read(&self.0.catalogue, platform)
    }

    pub fn deltas(&self) -> Deltas {
        let listings = self.0.catalogue.components.iter();
        Deltas(listings.map(|(name, listing)| (name.clone(), listing.deltas.clone())).collect())
    }

    /// The live releases that no install should put off. The catalogue need not list them otherwise.
    pub fn critical(&self) -> Vec<ReleaseId> {
        let listings = self.0.catalogue.components.iter();
        listings
            .flat_map(|(name, own)| own.critical.iter().map(move |version| ReleaseId::new(name, version)))
            .collect()
    }

    /// The terms of every release that is listed.
    pub fn terms(&self) -> BTreeMap<ReleaseId, ReleaseTerms> {
        terms::listed(&self.0.catalogue)
    }

    /// Puts back what an earlier catalogue said of releases that this one leaves out. None of them is offered.
    pub fn add_terms(&mut self, earlier: &BTreeMap<ReleaseId, ReleaseTerms>) {
        for (id, own) in earlier {
            terms::add(&mut self.0.catalogue, id, own);
        }
    }

    pub fn to_json(&self) -> String {
        // It holds no map with a non-text key, which is the only way that this can fail.
        serde_json::to_string(&self.0).unwrap_or_default()
    }
}

/// The channel as an installer sees it, for `offer` and `resolve`.
impl From<InstallerCatalogue> for Catalogue {
    fn from(published: InstallerCatalogue) -> Self {
        read::catalogue(published.0.catalogue)
    }
}
