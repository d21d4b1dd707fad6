//! How one release fares with the installs that are offered it, and with those that are not.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::Outcome;
use super::sample::{Merge, Sample};
use crate::channel::Listing;
use crate::config::Percent;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Trial {
    /// Evidence from before a release was resumed must not halt it again, so a later round replaces it.
    pub(super) round: u64,
    pub(super) reports: Sample<Outcome>,
    pub(super) inside: Sample<Trace>,
    /// Installs that only the cohort kept from it, to compare with.
    pub(super) outside: Sample<Trace>,
}

/// The round that a release is in on a channel, if it was ever offered there.
pub(super) fn round_of(listing: &Listing, version: &flotilla_compat::Version) -> Option<u64> {
    listing.tracks().filter_map(|track| track.offering(version)).map(|offering| offering.round).max()
}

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
}

impl Merge for Trace {
    fn take_in(&mut self, other: Self) {
        *self = Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            lacked_it: self.lacked_it || other.lacked_it,
            behind: self.behind.max(other.behind),
            place: self.place.max(other.place),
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
            Ordering::Less => *self = other,
            Ordering::Equal => {
                self.reports.take_in(other.reports);
                self.inside.take_in(other.inside);
                self.outside.take_in(other.outside);
            }
            Ordering::Greater => {}
        }
    }
}
