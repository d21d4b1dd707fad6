//! The one decision: which releases a client may be offered, and why not the others.

use std::collections::BTreeMap;
use std::fmt;

use flotilla_compat::{CHROMIUM, Name, Platform, Range, Version, Violation};

use crate::fit::misfit;
use crate::{Catalogue, File, Listing, Offering, Release, Status};

/// What a client has told us about itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Client {
    /// Without it, only what is offered on all of a component's platforms is safe.
    pub platform: Option<Platform>,
    /// The versions of components and capabilities that it runs.
    pub have: BTreeMap<Name, Version>,
}

impl Client {
    /// The same client, on a platform that a feed implies.
    #[must_use]
    pub fn on(&self, platform: Platform) -> Self {
        Self { platform: Some(platform), ..self.clone() }
    }
}

/// A release that the client may take, and the file that it would download.
#[derive(Debug, Clone, Copy)]
pub struct Offered<'a> {
    pub release: &'a Release,
    pub offering: &'a Offering,
    pub payload: &'a File,
}

/// Why a release that the channel has promoted is not for this client.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Withheld {
    Halted,
    Withdrawn,
    NotOn(Platform),
    NeedsChromium(Version),
    /// The client must first pass through a release in this range.
    SteppingStone(Box<Range>),
    Misfit(Box<Violation>),
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Halted => f.write_str("it is halted"),
            Self::Withdrawn => f.write_str("it was withdrawn"),
            Self::SteppingStone(range) => write!(f, "it upgrades only from {range}"),
            Self::Misfit(violation) => write!(f, "with it, {violation}"),
            Self::NotOn(platform) => write!(f, "it is not offered on {platform}"),
            Self::NeedsChromium(minimum) => write!(f, "it needs Chromium {minimum} or newer"),
        }
    }
}

/// Judges every release that the channel ever promoted for `component`, newest first.
///
/// The first `Ok` is the offer. Later ones are fallbacks, for feeds whose clients apply limits of
/// their own, such as a minimum OS. Releases are judged only as the iterator is read.
pub fn offer<'a>(
    catalogue: &'a Catalogue,
    component: &Name,
    client: &Client,
) -> impl Iterator<Item = (&'a Version, Result<Offered<'a>, Withheld>)> {
    catalogue.components.get(component).into_iter().flat_map(move |listing| {
        let platform = client.platform.or(listing.platforms.first().copied());
        let offerings =
            platform.and_then(|platform| listing.track(platform)).map_or(&[][..], |track| track.offerings());
        // Both lists are in version order, and every offering has its release.
        let mut releases = listing.releases.iter().rev();
        offerings.iter().rev().filter_map(move |offering| {
            let (_, release) = releases.find(|(version, _)| **version == offering.version)?;
            let offered = Offered { release, offering, payload: release.file(offering.files.first()?)? };
            Some((&offering.version, judge(catalogue, listing, offered, client).map(|()| offered)))
        })
    })
}

/// The releases that [`offer`] lets the client take, newest first.
pub fn offered<'a>(
    catalogue: &'a Catalogue,
    component: &Name,
    client: &Client,
) -> impl Iterator<Item = Offered<'a>> {
    offer(catalogue, component, client).filter_map(|(_, verdict)| verdict.ok())
}

fn judge(
    catalogue: &Catalogue,
    listing: &Listing,
    offered: Offered,
    client: &Client,
) -> Result<(), Withheld> {
    let version = &offered.offering.version;
    for &platform in client.platform.as_ref().map_or(listing.platforms.as_slice(), std::slice::from_ref) {
        let there = client
            .platform
            .map_or_else(|| listing.track(platform)?.offering(version), |_| Some(offered.offering));
        match there.map(Offering::status) {
            Some(Status::Live) => {}
            Some(Status::Halted) => return Err(Withheld::Halted),
            Some(Status::Withdrawn) => return Err(Withheld::Withdrawn),
            None => return Err(Withheld::NotOn(platform)),
        }
        // A client that we cannot place may be on a platform that has moved on from this release.
        if client.platform.is_none() && catalogue.judges(&offered.release.id, platform) {
            let baselines = catalogue
                .baselines(platform)
                .map(|(release, _)| (release.id.component.clone(), release.id.version.clone()));
            let up_to_date = Client {
                platform: Some(platform),
                have: baselines
                    .chain(client.have.clone())
                    .filter(|(name, _)| *name != offered.release.id.component)
                    .collect(),
            };
            misfit(catalogue, &up_to_date, offered.release)
                .map_or(Ok(()), |violation| Err(Withheld::Misfit(violation.into())))?;
        }
    }
    if let Some((minimum, browser)) =
        offered.payload.details.min_chromium.as_ref().zip(client.have.get(CHROMIUM))
        && browser < minimum
    {
        return Err(Withheld::NeedsChromium(minimum.clone()));
    }
    let Release { id, contract, .. } = offered.release;
    if let Some((range, installed)) = contract.upgrade_from.as_ref().zip(client.have.get(&id.component))
        && installed < version
        && !range.covers(installed)
    {
        return Err(Withheld::SteppingStone(range.clone().into()));
    }
    misfit(catalogue, client, offered.release)
        .map_or(Ok(()), |violation| Err(Withheld::Misfit(violation.into())))
}
