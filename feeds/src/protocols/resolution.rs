//! The resolver's answer, as installers read it.

use std::collections::BTreeMap;

use flotilla_compat::{Candidate, Effort, Name, Platform, Resolution, Source, Version};
use flotilla_signing::{Digest, Signature};
use flotilla_workflows::{Catalogue, Cohort, Result, resolve_with};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::urls::artifact_url;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Resolved {
    /// The whole final set, in install order.
    pub components: Vec<ResolvedRelease>,
    /// Groups that switch together, stepping stones included.
    pub steps: Vec<Vec<ResolvedRelease>>,
}

/// The file fields are empty for a release that this channel never offered by itself.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ResolvedRelease {
    pub name: Name,
    pub version: Version,
    pub action: Action,
    pub url: Option<String>,
    pub sha256: Option<Digest>,
    pub size: Option<u64>,
    pub signature: Option<Signature>,
    /// Set if it is to be installed, and is marked as not to be put off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub critical: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Keep,
    Install,
    /// It arrives inside another release of its step.
    Bundled,
    /// A rescue takes the client down to it.
    Downgrade,
}

/// Resolves for one client, and says where each file is.
pub fn resolved(
    catalogue: &Catalogue,
    platform: Platform,
    have: &BTreeMap<Name, Version>,
    cohort: Cohort,
    os_version: Option<Version>,
) -> Result<Resolved> {
    Ok(describe(
        catalogue,
        platform,
        &resolve_with(catalogue, platform, have, cohort, os_version, Effort::Search)?,
    ))
}

/// Says where each file of a resolution is.
pub fn describe(catalogue: &Catalogue, platform: Platform, resolution: &Resolution) -> Resolved {
    let describe = |Candidate { part, source }: &Candidate| {
        let offering = catalogue.track(part.name, platform).and_then(|track| track.offering(part.version));
        let release = catalogue
            .release(part.name, part.version)
            .filter(|release| *source != Source::Bundled && release.taken_down.is_none());
        let file = offering.zip(release).and_then(|(offering, release)| release.payload_in(offering));
        ResolvedRelease {
            name: part.name.clone(),
            version: part.version.clone(),
            action: match source {
                Source::Installed => Action::Keep,
                Source::Offered => Action::Install,
                Source::Bundled => Action::Bundled,
                Source::Recalled => Action::Downgrade,
            },
            url: file.map(|file| artifact_url(&catalogue.base_url, &part.id(), file)),
            sha256: file.and_then(|file| file.known_sha256()),
            size: file.and_then(|file| file.known_size()),
            signature: file.and_then(|file| file.signatures().last().flatten()),
            critical: *source == Source::Offered && release.is_some_and(|release| release.is_critical()),
        }
    };
    let steps = resolution.steps.iter().map(|step| step.iter().map(describe).collect()).collect();
    Resolved { components: resolution.set.iter().map(describe).collect(), steps }
}
