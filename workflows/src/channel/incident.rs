//! Rescues that are not over, because some clients can be moved only by a new build.

use std::fmt;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalogue::{Catalogue, Listing};
use super::track::{Offering, Status, Track};
use crate::release::next_version;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    pub channel: ChannelName,
    /// The highest release that was recalled.
    pub release: ReleaseId,
    pub platforms: Vec<Platform>,
    /// The entry that opened it.
    pub entry: u64,
    /// The good code, if the channel has any.
    pub restores: Option<Version>,
    /// The lowest version to rebuild that as.
    pub rebuild_as: Version,
    /// For an app, the build that the new one must outrank.
    pub above_build: Option<String>,
    /// The release that will end it, once there is one.
    #[serde(default)]
    pub fix: Option<Fix>,
    /// Whether the component has other platforms, which the fix need not touch.
    #[serde(default)]
    pub spares_platforms: bool,
}

/// A release above the recalled one, and why the clients on that do not get it yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fix {
    /// A rebuild that the channel has yet to offer. Only `status` looks for one.
    Staged(Version),
    RollingOut(Version),
    Held(Version),
}

/// Only the track's highest offering can still be sent further.
fn offered_fix(track: &Track, recalled: &Offering) -> Option<Fix> {
    let highest = track.offerings().last().filter(|highest| highest.version > recalled.version)?;
    if track.rolling() == Some(highest) {
        return Some(Fix::RollingOut(highest.version.clone()));
    }
    (track.baseline() == Some(highest)).then(|| Fix::Held(highest.version.clone()))
}

/// It stays open until something higher is offered to everyone, or the release is retired.
/// `open` is the highest release that is.
fn recalled<'a>(track: &'a Track, open: Option<&Offering>) -> Option<&'a Offering> {
    let is_above = |offering: &&Offering| open.is_none_or(|open| open.version < offering.version);
    let mut suspects = track.offerings().iter().rev().take_while(is_above);
    suspects.find(|offering| offering.recall.is_some() && track.field().contains(&offering.version))
}

/// What a rebuild must outrank, if more has been offered since `asked` was asked for. A rebuild that is
/// on its way does not count.
fn offered_since<'a>(listing: &'a Listing, asked: &Version) -> Option<&'a Offering> {
    let is_on_its_way = |one: &&Offering| {
        let is_rebuild = listing.release(&one.version).is_some_and(|release| release.restores.is_some());
        one.status() == Status::Live && (is_rebuild || one.version == *asked)
    };
    let later = listing.tracks().filter_map(|track| {
        let mut above = track.offerings().iter().rev().take_while(|one| one.version >= *asked);
        above.find(|one| !is_on_its_way(one))
    });
    later.max_by_key(|one| &one.version)
}

impl Catalogue {
    pub fn incidents(&self) -> Vec<Incident> {
        let mut incidents: Vec<Incident> = Vec::new();
        for &platform in Platform::ALL {
            let open = |name: &Name| self.open_to_all(name, platform).next();
            for (release, offering) in self.each(platform, |name, track| recalled(track, open(name))) {
                let name = &release.id.component;
                let (Some(recall), Some(listing), Some(track)) =
                    (&offering.recall, self.components.get(name), self.track(name, platform))
                else {
                    continue;
                };
                let later = offered_since(listing, &recall.rebuild_as);
                let rebuild_as = later.and_then(|one| next_version::for_rebuild(&one.version).next());
                let highest = later.and_then(|one| listing.release(&one.version));
                let highest = highest.filter(|one| one.payload(platform).is_some()).unwrap_or(release);
                let good = track.live().find(|one| one.version < offering.version && !one.is_partial());
                let found = Incident {
                    channel: self.channel.clone(),
                    release: release.id.clone(),
                    platforms: vec![platform],
                    entry: recall.entry,
                    restores: good.map(|good| good.version.clone()),
                    fix: offered_fix(track, offering),
                    spares_platforms: false,
                    rebuild_as: rebuild_as.unwrap_or_else(|| recall.rebuild_as.clone()),
                    above_build: highest
                        .payload(platform)
                        .and_then(|file| file.details.build.clone())
                        .filter(|build| build != highest.id.version.as_str()),
                };
                match incidents
                    .iter_mut()
                    .find(|known| Incident { platforms: vec![platform], ..(**known).clone() } == found)
                {
                    Some(known) => known.platforms.push(platform),
                    None => incidents.push(found),
                }
            }
        }
        for incident in &mut incidents {
            let listing = self.components.get(&incident.release.component);
            incident.spares_platforms =
                listing.is_some_and(|own| own.platforms.len() > incident.platforms.len());
        }
        incidents
    }
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { release, rebuild_as, channel, .. } = self;
        let platforms = Platform::describe(&self.platforms);
        if let Some(fix) = &self.fix {
            let (version, why, command, flags) = match fix {
                Fix::Staged(version) => (version, "is only staged", "promote", ""),
                Fix::RollingOut(version) => (version, "is still rolling out", "rollout", " --percent 100"),
                Fix::Held(version) => (version, "is held", "promote", " --accept-skew REASON"),
            };
            let only = match self.spares_platforms {
                true => format!(" --platform {}", listed(&self.platforms).replace(' ', "")),
                false => String::new(),
            };
            return write!(
                f,
                "stock updaters on {channel} stay on {release} while {version} {why} [{platforms}]; \
                 to send it to them all now, run: flotilla {command} {channel} {}@{version}{only}{flags}",
                release.component
            );
        }
        let code = self
            .restores
            .as_ref()
            .map_or("working code".to_owned(), |version| format!("the code of {version}"));
        let build = self
            .above_build
            .as_ref()
            .map(|build| format!(", with a build above {build}"))
            .unwrap_or_default();
        let flag = self
            .restores
            .as_ref()
            .map(|version| format!("; stage it with --restores {version}"))
            .unwrap_or_default();
        write!(
            f,
            "stock updaters stay on {release} until you rebuild {code} as {rebuild_as} or higher{build}, and promote it to {channel} [{platforms}]{flag}"
        )
    }
}
