//! What an installer remembers of a release, for the day when the catalogue no longer lists it.

use std::collections::BTreeMap;

use flotilla_compat::{ReleaseId, Version};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::format;

/// All that the resolver asks about a release that is already installed. It never changes after staging.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReleaseTerms {
    contract: format::Contract,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    restores: Option<Version>,
}

pub(super) fn listed(catalogue: &format::Catalogue) -> BTreeMap<ReleaseId, ReleaseTerms> {
    let releases = catalogue.components.values().flat_map(|listing| listing.releases.values());
    let terms = |release: &format::Release| ReleaseTerms {
        contract: release.contract.clone(),
        restores: release.restores.clone(),
    };
    releases.map(|release| (release.id.clone(), terms(release))).collect()
}

pub(super) fn add(catalogue: &mut format::Catalogue, id: &ReleaseId, terms: &ReleaseTerms) {
    let Some(listing) = catalogue.components.get_mut(&id.component) else { return };
    listing.releases.entry(id.version.clone()).or_insert_with(|| format::Release {
        id: id.clone(),
        kind: listing.kind,
        contract: terms.contract.clone(),
        notes: (),
        files: Vec::new(),
        staged_at: Timestamp::UNIX_EPOCH,
        expired: false,
        restores: terms.restores.clone(),
    });
}
