//! The stopped releases that the catalogue names by version alone, so that a lock file cannot bring one back.

use std::collections::BTreeMap;

use flotilla_compat::{Platform, ReleaseId, Version};
use serde::{Deserialize, Serialize};

use super::format;
use crate::channel::{Listing, Offering, Status};

/// What the publisher did to a release that nobody is offered any more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum HowStopped {
    #[strum(serialize = "halted")]
    Halted,
    #[strum(serialize = "withdrawn")]
    Withdrawn,
    #[strum(serialize = "narrowed to 0%")]
    Narrowed,
    /// In a way that only a later version of this program knows.
    #[serde(other)]
    #[strum(serialize = "stopped")]
    Otherwise,
}

impl HowStopped {
    pub fn of(offering: &Offering) -> Option<Self> {
        match offering.status() {
            Status::Halted => Some(Self::Halted),
            Status::Withdrawn => Some(Self::Withdrawn),
            Status::Live => offering.share.percent.is_zero().then_some(Self::Narrowed),
        }
    }
}

/// The stops of a listing, but for the versions whose offerings are published.
pub(super) fn write(listing: &Listing, is_published: impl Fn(&Version) -> bool) -> Vec<format::Stopped> {
    let mut places = BTreeMap::<_, Vec<Platform>>::new();
    for (platform, track) in &listing.tracks {
        for offering in track.offerings() {
            if let Some(how) = HowStopped::of(offering).filter(|_| !is_published(&offering.version)) {
                places.entry((how, &offering.version)).or_default().push(*platform);
            }
        }
    }
    let mut groups = BTreeMap::<_, Vec<Version>>::new();
    for ((how, version), platforms) in places {
        groups.entry((how, platforms)).or_default().push(version.clone());
    }
    groups
        .into_iter()
        .map(|((how, platforms), versions)| format::Stopped { how, platforms, versions })
        .collect()
}

pub(super) fn read(catalogue: &format::Catalogue, platform: Platform) -> BTreeMap<ReleaseId, HowStopped> {
    let mut stops = BTreeMap::new();
    for (name, listing) in &catalogue.components {
        for group in listing.stopped.iter().filter(|group| group.platforms.contains(&platform)) {
            stops.extend(group.versions.iter().map(|version| (ReleaseId::new(name, version), group.how)));
        }
    }
    stops
}
