//! The one decision: which releases a client may be offered, and why not the others.

mod cohort;
mod fit;
mod resolve;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;

use flotilla_compat::{CHROMIUM, Name, Platform, Range, Version, Violation};

use crate::channel::{Catalogue, Hold, Listing, Offering, Status};
use crate::config::Percent;
use crate::release::{Exclusion, File, Release};

pub use cohort::{Cohort, InstallKey, OWN_GROUPS, Rollouts};
pub(crate) use fit::{broken_rules, misfit};
pub use resolve::{resolve, resolve_with};

/// What a client has told us about itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Client {
    /// Without it, only what is offered on all of a component's platforms is safe.
    pub platform: Option<Platform>,
    /// The versions of components and capabilities that it runs.
    pub have: BTreeMap<Name, Version>,
    pub cohort: Cohort,
    /// Which of the component's keys it trusts, from 0, if there have been several.
    pub key: Option<usize>,
    /// The version of its operating system.
    pub os_version: Option<Version>,
}

impl Client {
    /// The same client, on a platform that a feed implies.
    #[must_use]
    pub fn on(&self, platform: Platform) -> Self {
        Self { platform: Some(platform), ..self.clone() }
    }

    /// The same client, had it not said what it runs.
    pub(crate) fn silent(&self) -> Self {
        Self {
            platform: self.platform,
            have: BTreeMap::new(),
            cohort: self.cohort,
            key: self.key,
            os_version: self.os_version.clone(),
        }
    }
}

/// A release that the client may take, and the file that it would download.
#[derive(Debug, Clone, Copy)]
pub struct Offered<'a> {
    pub release: &'a Release,
    pub offering: &'a Offering,
    pub payload: &'a File,
    /// Set if the client must itself hold back all but this many of its groups.
    pub open_groups: Option<u8>,
}

/// Why a release that the channel has promoted is not for this client.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Withheld {
    Halted,
    Withdrawn,
    #[strum(serialize = "not_on_platform")]
    NotOn(Platform),
    OutsideCohort {
        percent: Percent,
        place: Percent,
    },
    NoCohortKey(Percent),
    NoOpenGroup(Percent),
    Overtaken,
    OtherKey,
    NeedsChromium(Version),
    ExcludedSystem(Box<Exclusion>),
    /// The client must first pass through a release in this range.
    SteppingStone(Box<Range>),
    Misfit(Box<Violation>),
    /// The client has not shown that it runs none of these.
    Held(Box<Hold>),
}

impl Withheld {
    /// Stable, for scripts.
    pub fn code(&self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Halted => f.write_str("it is halted"),
            Self::Withdrawn => f.write_str("it was withdrawn"),
            Self::SteppingStone(range) => write!(f, "it upgrades only from {range}"),
            Self::Misfit(violation) => write!(f, "with it, {violation}"),
            Self::Held(hold) => write!(
                f,
                "it is held while {hold} is in the field, and this client has not said which {} it runs",
                hold.component
            ),
            Self::NotOn(platform) => write!(f, "it is not offered on {platform}"),
            Self::OutsideCohort { percent, place } => {
                write!(f, "it is at {percent}, and this client's turn comes above {place}")
            }
            Self::NoCohortKey(percent) => {
                write!(f, "it is at {percent}, and this client sent nothing to place it by")
            }
            Self::NoOpenGroup(percent) => {
                write!(f, "it is at {percent}, which opens none of this client's {OWN_GROUPS} groups")
            }
            Self::OtherKey => f.write_str("it is not signed with the key of this feed"),
            Self::Overtaken => f.write_str("a higher release overtook its rollout"),
            Self::ExcludedSystem(exclusion) => write!(f, "it is kept from {exclusion}"),
            Self::NeedsChromium(minimum) => write!(f, "it needs Chromium {minimum} or newer"),
        }
    }
}

/// Every release that the channel ever promoted for `component`, newest first.
fn promoted<'a>(
    catalogue: &'a Catalogue,
    component: &Name,
    client: &Client,
) -> impl Iterator<Item = (&'a Listing, Offered<'a>)> {
    catalogue.components.get(component).into_iter().flat_map(move |listing| {
        let platform = client.platform.or(listing.platforms.first().copied());
        let offerings =
            platform.and_then(|platform| listing.track(platform)).map_or(&[][..], |track| track.offerings());
        // Both lists are in version order, and every offering has its release.
        let mut releases = listing.releases.iter().rev();
        offerings.iter().rev().filter_map(move |offering| {
            let (_, release) = releases.find(|(version, _)| **version == offering.version)?;
            let payload = release.payload_in(offering)?;
            Some((
                listing,
                Offered { release, offering, payload, open_groups: client.cohort.open_groups(offering) },
            ))
        })
    })
}

/// Judges every release that the channel ever promoted for `component`, newest first, and gives
/// every reason against each. Releases are judged only as the iterator is read.
pub fn offer<'a>(
    catalogue: &'a Catalogue,
    component: &Name,
    client: &Client,
) -> impl Iterator<Item = (Offered<'a>, Vec<Withheld>)> {
    promoted(catalogue, component, client).map(move |(listing, offered)| {
        let mut reasons = Vec::new();
        let Ok(()) = judge::<Infallible>(catalogue, listing, offered, client, |reason| {
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
            Ok(())
        });
        (offered, reasons)
    })
}

/// The releases against which [`offer`] has no reason.
///
/// The first is the offer. Later ones are fallbacks, for feeds whose clients apply limits of their
/// own, such as a minimum OS.
pub fn offered<'a>(
    catalogue: &'a Catalogue,
    component: &Name,
    client: &Client,
) -> impl Iterator<Item = Offered<'a>> {
    let passes = move |(listing, offered): &(&Listing, Offered)| {
        judge(catalogue, listing, *offered, client, Err).is_ok()
    };
    promoted(catalogue, component, client).filter(passes).map(|(_, offered)| offered)
}

/// Like [`offered`], with the held releases too. It is for whoever sees to it that a whole set fits.
pub(crate) fn offered_or_held<'a>(
    catalogue: &'a Catalogue,
    component: &Name,
    client: &Client,
) -> impl Iterator<Item = Offered<'a>> {
    let object = |reason| if matches!(reason, Withheld::Held(_)) { Ok(()) } else { Err(reason) };
    let passes = move |(listing, offered): &(&Listing, Offered)| {
        judge(catalogue, listing, *offered, client, object).is_ok()
    };
    promoted(catalogue, component, client).filter(passes).map(|(_, offered)| offered)
}

/// Hands each reason against a release to `object`, which may end the search.
fn judge<E>(
    catalogue: &Catalogue,
    listing: &Listing,
    offered: Offered,
    client: &Client,
    mut object: impl FnMut(Withheld) -> Result<(), E>,
) -> Result<(), E> {
    let mut check = |reason: Option<Withheld>| reason.map_or(Ok(()), &mut object);
    let release = offered.release;
    let platforms = client.platform.as_ref().map_or(listing.platforms.as_slice(), std::slice::from_ref);
    for &platform in platforms {
        let track = listing.track(platform);
        let offering = match client.platform {
            Some(_) => Some(offered.offering),
            None => track.and_then(|track| track.offering(&release.id.version)),
        };
        let Some((track, offering)) = track.zip(offering) else {
            check(Some(Withheld::NotOn(platform)))?;
            continue;
        };
        check(match offering.status() {
            Status::Live => track.has_overtaken(offering).then_some(Withheld::Overtaken),
            Status::Halted => Some(Withheld::Halted),
            Status::Withdrawn => Some(Withheld::Withdrawn),
        })?;
        check(client.cohort.objection(offering).filter(|_| offering.status() != Status::Withdrawn))?;
        check(excluded_system(release, platform, client))?;
        if offering.may_be_held && client.cohort != Cohort::First {
            let mut holds = catalogue.holds(&release.id, platform).iter();
            check(
                holds
                    .find(|hold| !has_answered(catalogue, client, hold))
                    .map(|hold| Withheld::Held(hold.clone().into())),
            )?;
        }

        // A client that we cannot place may be on a platform that has moved on from this release.
        if client.platform.is_none() && catalogue.judges(&release.id, platform) {
            let mut there = up_to_date_on(catalogue, client, platform);
            there.have.remove(&release.id.component);
            check(does_not_fit(catalogue, &there, release))?;
        }
    }
    check(lacks_signature(offered.payload, client))?;
    check(needs_newer_browser(offered.payload, client))?;
    check(needs_stepping_stone(listing, release, client))?;
    check(does_not_fit(catalogue, client, release))
}

/// The client, were it on `platform` and had it taken every update of what it has not mentioned.
fn up_to_date_on(catalogue: &Catalogue, client: &Client, platform: Platform) -> Client {
    let newest = catalogue.each(platform, |_, track| {
        track.rolling().filter(|offering| client.cohort.objection(offering).is_none()).or(track.baseline())
    });
    let mut there = client.on(platform);
    for (release, _) in newest {
        there.have.entry(release.id.component.clone()).or_insert_with(|| release.id.version.clone());
    }
    there
}

/// Whether the client has said enough for [`misfit`] to judge what the hold is about.
fn has_answered(catalogue: &Catalogue, client: &Client, hold: &Hold) -> bool {
    let runs = client.have.get(&hold.component);
    runs.is_some_and(|version| catalogue.release(&hold.component, version).is_some())
        || hold.ruled.as_ref().is_some_and(|name| client.have.contains_key(name))
}

fn lacks_signature(payload: &File, client: &Client) -> Option<Withheld> {
    let key = client.key?;
    // Clients of the first key took an imported file as its feed gave it, signed or not.
    let is_taken_as_it_was = key == 0 && payload.outside.is_some();
    (payload.signature_by(key).is_none() && !is_taken_as_it_was).then_some(Withheld::OtherKey)
}

fn excluded_system(release: &Release, platform: Platform, client: &Client) -> Option<Withheld> {
    let version = client.os_version.as_ref()?;
    let exclusion = release.amendment.exclusions(platform.os()).find(|one| one.versions.covers(version))?;
    Some(Withheld::ExcludedSystem(exclusion.clone().into()))
}

fn needs_newer_browser(payload: &File, client: &Client) -> Option<Withheld> {
    let minimum = payload.details.min_chromium.as_ref()?;
    let browser = client.have.get(CHROMIUM)?;
    (browser < minimum).then(|| Withheld::NeedsChromium(minimum.clone()))
}

fn needs_stepping_stone(listing: &Listing, release: &Release, client: &Client) -> Option<Withheld> {
    let range = release.contract.upgrade_from.as_ref()?;
    let installed = client.have.get(&release.id.component)?;
    let is_too_old = *installed < release.id.version && !range.covers(listing.seen_as(installed));
    is_too_old.then(|| Withheld::SteppingStone(range.clone().into()))
}

fn does_not_fit(catalogue: &Catalogue, client: &Client, release: &Release) -> Option<Withheld> {
    misfit(catalogue, client, release).map(|violation| Withheld::Misfit(violation.into()))
}
