//! How one release fares with the installs that are offered it, and with those that are not.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Name, ParseError, Platform, ReleaseId, Version, serde_as_text};
use serde::{Deserialize, Serialize};

use super::Outcome;
use super::sample::{Merge, Sample};
use crate::channel::{Listing, Offering};
use crate::config::Percent;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Trial {
    /// Evidence from before a release was resumed must not halt it again, so a later round sets it aside.
    pub(super) round: u64,
    pub(super) reports: Sample<Outcome>,
    pub(super) inside: Sample<Trace>,
    /// Installs that only the cohort kept from it, to compare with.
    pub(super) outside: Sample<Trace>,
    #[serde(default, skip_serializing_if = "Seen::is_empty")]
    pub(super) past_rounds: Seen,
}

/// Installs that were offered a release, or reported on it. It is for people to read, and judges nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Seen {
    pub(super) reports: Sample<Outcome>,
    pub(super) inside: Sample<Trace>,
}

impl Seen {
    pub(super) fn len(&self) -> usize {
        self.reports.len() + self.inside.len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Merge for Seen {
    fn take_in(&mut self, other: Self) {
        self.reports.take_in(other.reports);
        self.inside.take_in(other.inside);
    }
}

impl Trial {
    pub(super) fn into_all_rounds(self) -> Seen {
        let mut all = self.past_rounds;
        all.take_in(Seen { reports: self.reports, inside: self.inside });
        all
    }
}

/// Whom a trial is about. Those of one component on one platform sort next to each other.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subject {
    pub(super) component: Name,
    /// `None` for the installs that do not name theirs.
    pub(super) platform: Option<Platform>,
    pub(super) version: Version,
}

impl Subject {
    pub(super) fn new(id: &ReleaseId, platform: Option<Platform>) -> Self {
        Self { component: id.component.clone(), platform, version: id.version.clone() }
    }

    /// Whether the two differ only in their version.
    pub(super) fn is_in_line_with(&self, other: &Self) -> bool {
        self.component == other.component && self.platform == other.platform
    }

    /// How the release is offered on each platform that these installs may be on.
    pub(super) fn offerings<'a>(&self, listing: &'a Listing) -> impl Iterator<Item = &'a Offering> {
        let tracks =
            listing.tracks.iter().filter(|(platform, _)| self.platform.is_none_or(|own| own == **platform));
        tracks.filter_map(|(_, track)| track.offering(&self.version))
    }

    /// The round that the release is in for them, if it was ever offered there.
    pub(super) fn round(&self, listing: &Listing) -> Option<u64> {
        self.offerings(listing).map(|offering| offering.round).max()
    }
}

/// `COMPONENT@VERSION`, and then the platform after a space, if there is one.
impl FromStr for Subject {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.split_once(' ') {
            Some((id, platform)) => Ok(Self::new(&id.parse()?, Some(platform.parse()?))),
            None => Ok(Self::new(&text.parse()?, None)),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.component, self.version)?;
        self.platform.iter().try_for_each(|platform| write!(f, " {platform}"))
    }
}

serde_as_text!(Subject);

/// One install's polls. Times are Unix seconds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Trace {
    pub(super) first: i64,
    pub(super) last: i64,
    /// False if it already ran the release whenever it polled.
    pub(super) lacked_it: bool,
    /// When it last said that it runs something older.
    pub(super) behind: Option<i64>,
    pub(super) place: Option<Percent>,
    /// Whether it has said that it runs the release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) had_it: bool,
}

impl Merge for Trace {
    fn take_in(&mut self, other: Self) {
        *self = Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            lacked_it: self.lacked_it || other.lacked_it,
            behind: self.behind.max(other.behind),
            place: self.place.max(other.place),
            had_it: self.had_it || other.had_it,
        };
    }
}

/// An install counts once, and as failed if it ever said so.
impl Merge for Outcome {
    fn take_in(&mut self, other: Self) {
        *self = other.max(*self);
    }
}

impl Merge for Trial {
    fn take_in(&mut self, other: Self) {
        match self.round.cmp(&other.round) {
            Ordering::Less => {
                let past = std::mem::replace(self, other);
                self.past_rounds.take_in(past.into_all_rounds());
            }
            Ordering::Equal => {
                self.reports.take_in(other.reports);
                self.inside.take_in(other.inside);
                self.outside.take_in(other.outside);
                self.past_rounds.take_in(other.past_rounds);
            }
            Ordering::Greater => self.past_rounds.take_in(other.into_all_rounds()),
        }
    }
}
