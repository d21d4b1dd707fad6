//! How many installs a change would touch.

use std::fmt;

use flotilla_compat::{Name, Version};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tally;
use super::sample::KEPT;
use crate::channel::{Catalogue, Offering, Status};
use crate::offer::{Client, Cohort, misfit, offered};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Impact {
    /// Those that gave an id or a cookie in the last seven days.
    pub installs: u64,
    /// Offered an update that they were not offered before.
    pub moved: u64,
    /// Left on a release that the change stops or retires, or unable to take the one that it offers.
    pub stranded: u64,
    /// Offered an update that does not work with the rest of what they run, unless they say what that is.
    pub exposed: u64,
    pub estimated: bool,
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { installs, moved, stranded, exposed, .. } = self;
        let about = if self.estimated { "about " } else { "" };
        write!(
            f,
            "of {about}{installs} known installs, it moves {moved}, strands {stranded} and exposes {exposed} to skew"
        )
    }
}

/// Whether an install is moved, stranded or exposed on account of one component.
fn effects([before, after]: [&Catalogue; 2], client: &Client, name: &Name, running: &Version) -> [bool; 3] {
    let update = |catalogue, client: &Client| {
        offered(catalogue, name, client)
            .next()
            .map(|one| one.release)
            .filter(|release| release.id.version > *running)
    };
    let [old, new] = [before, after].map(|catalogue| update(catalogue, client).map(|release| &release.id));
    let [old_blind, new_blind] = [before, after].map(|catalogue| update(catalogue, &client.silent()));
    let fresh = new_blind.filter(|release| old_blind.is_none_or(|old| old.id != release.id));
    let is_exposed = fresh.is_some_and(|release| misfit(after, client, release).is_some());

    let is_abandoned = |catalogue: &Catalogue| {
        let mut tracks = catalogue.components.get(name).into_iter().flat_map(|listing| &listing.tracks);
        tracks.any(|(platform, track)| {
            let gone = |one: &Offering| one.status() != Status::Live || !track.field().contains(running);
            client.platform.is_none_or(|own| own == *platform) && track.offering(running).is_some_and(gone)
        })
    };
    let is_retired = |catalogue: &Catalogue| {
        catalogue
            .components
            .get(name)
            .is_some_and(|own| own.tracks().all(|track| !track.field().contains(running)))
    };
    let is_left =
        new.is_none() && ((is_abandoned(after) && !is_abandoned(before)) || (fresh.is_some() && !is_exposed));
    [new.is_some() && new != old, is_left || (is_retired(after) && !is_retired(before)), is_exposed]
}

impl Tally {
    /// `None` if no install of the channel is known.
    pub fn impact(&self, before: &Catalogue, after: &Catalogue, now: Timestamp) -> Option<Impact> {
        let sample = self.installs(&after.channel);
        let (mut active, mut counts) = (0, [0; 3]);
        for (key, install) in sample.iter().filter(|(_, install)| install.is_active(now)) {
            let client = Client {
                platform: install.platform,
                have: install.have(),
                cohort: Cohort::Key(install.placed_by.unwrap_or(key)),
                key: None,
            };
            let all = Vec::from_iter(
                client.have.iter().map(|(name, running)| effects([before, after], &client, name, running)),
            );
            active += 1;
            (0..3).for_each(|effect| counts[effect] += usize::from(all.iter().any(|one| one[effect])));
        }
        let [moved, stranded, exposed] = counts.map(|count| sample.estimate(count));
        (active > 0).then(|| Impact {
            installs: sample.estimate(active),
            moved,
            stranded,
            exposed,
            estimated: sample.iter().count() >= KEPT,
        })
    }
}
