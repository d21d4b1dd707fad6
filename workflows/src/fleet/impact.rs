//! How many installs a change would touch.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use flotilla_compat::{Name, Platform, ReleaseId, Version, Violation, listed};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tally;
use super::sample::KEPT;
use crate::channel::{Catalogue, Offering, Status};
use crate::offer::{Client, Cohort, misfit, offered, offered_or_held, resolve};

/// How many of the pairs that a change exposes are named.
const NAMED_PAIRS: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Impact {
    /// Those that gave an id or a cookie in the last seven days.
    pub installs: u64,
    /// Offered an update that they were not offered before.
    pub moved: u64,
    /// Left on a release that the change stops or retires, or unable to take the one that it offers.
    pub stranded: u64,
    /// Offered an update that does not work with the rest of what they run, unless they say what that is.
    pub exposed: u64,
    /// What would not work for those, the commonest first.
    #[serde(default)]
    pub exposed_pairs: Vec<String>,
    /// Those that have not named their version of one of `unknown_components`. They may be touched too.
    #[serde(default)]
    pub unknown: u64,
    /// Of the components that the change moves, and those that have rules with them.
    #[serde(default)]
    pub unknown_components: Vec<Name>,
    pub estimated: bool,
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { installs, moved, stranded, exposed, .. } = self;
        let about = if self.estimated { "about " } else { "" };
        write!(
            f,
            "of {about}{installs} known installs, it moves {moved}, strands {stranded} and exposes {exposed} to skew"
        )?;
        if self.unknown > 0 {
            let names = listed(&self.unknown_components);
            write!(
                f,
                "; {} of them are unknown, as they have not named their version of {names}",
                self.unknown
            )?;
        }
        self.exposed_pairs.iter().try_for_each(|pair| write!(f, "\n  - {pair}"))
    }
}

/// What a change does to an install on account of one component.
struct Effect {
    is_moved: bool,
    /// It has no update, though what it runs is stopped, or others have one.
    is_left: bool,
    is_retired: bool,
    exposed_to: Option<Violation>,
}

fn effect([before, after]: [&Catalogue; 2], client: &Client, name: &Name, running: &Version) -> Effect {
    let update = |catalogue, client: &Client| {
        offered(catalogue, name, client)
            .next()
            .map(|one| one.release)
            .filter(|release| release.id.version > *running)
    };
    let [old, new] = [before, after].map(|catalogue| update(catalogue, client).map(|release| &release.id));
    let [old_blind, new_blind] = [before, after].map(|catalogue| update(catalogue, &client.silent()));
    let fresh = new_blind.filter(|release| old_blind.is_none_or(|old| old.id != release.id));
    let exposed_to = fresh.and_then(|release| misfit(after, client, release));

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
    let is_newly_abandoned = is_abandoned(after) && !is_abandoned(before);
    let cannot_take_it = fresh.is_some() && exposed_to.is_none();
    let is_left = new.is_none() && (is_newly_abandoned || cannot_take_it);
    Effect {
        is_moved: new.is_some() && new != old,
        is_left,
        is_retired: is_retired(after) && !is_retired(before),
        exposed_to,
    }
}

/// A platform, what is run there, and the highest releases on offer before and after.
type Situation = (Platform, BTreeMap<Name, Version>, Vec<ReleaseId>);

/// Installers take whole sets, so one may move where no part of it could alone, or stay where one could.
struct Installers {
    /// Before and after the change.
    channels: [Catalogue; 2],
    /// Installs in the same situation end on the same set.
    answers: BTreeMap<Situation, bool>,
}

impl Installers {
    /// Whether the change leads it to another set than before, and than the one that it runs.
    fn is_moved(&mut self, client: &Client, platform: Platform) -> bool {
        let blind = client.silent();
        let tops = self.channels.iter().flat_map(|channel| {
            channel.components.keys().filter_map(|name| offered_or_held(channel, name, &blind).next())
        });
        let tops = tops.map(|top| top.release.id.clone()).collect();
        let updates = |channel| {
            let steps = resolve(channel, platform, &client.have, client.cohort).map(|found| found.steps);
            let taken = steps.unwrap_or_default().into_iter().flatten();
            // It may have been told to install only some of the components.
            BTreeSet::from_iter(
                taken.map(|one| one.part.id()).filter(|id| client.have.contains_key(&id.component)),
            )
        };
        *self.answers.entry((platform, client.have.clone(), tops)).or_insert_with(|| {
            let [old, new] = self.channels.each_ref().map(updates);
            !new.is_subset(&old)
        })
    }
}

/// The components whose versions decide what a change does to an install.
fn concerned<'a>(before: &Catalogue, after: &'a Catalogue) -> BTreeSet<&'a Name> {
    let mut concerned = BTreeSet::new();
    for &platform in Platform::ALL {
        let moves = |name: &Name| before.track(name, platform) != after.track(name, platform);
        concerned.extend(after.components.keys().filter(|name| moves(name)));
        let offered_before = BTreeSet::from_iter(
            before.heads(platform).map(|(release, offering)| (&release.id, offering.share.percent)),
        );
        for (release, offering) in after.heads(platform) {
            let is_new = !offered_before.contains(&(&release.id, offering.share.percent));
            let rules = release.contract.requires.iter().chain(&release.contract.conflicts);
            concerned.extend(
                rules.filter(|_| is_new).flat_map(|rule| after.suppliers(&rule.name)).map(|(name, _)| name),
            );
        }
    }
    concerned
}

impl Tally {
    /// `None` if no install of the channel is known.
    pub fn impact(&self, before: &Catalogue, after: &Catalogue, now: Timestamp) -> Option<Impact> {
        let sample = self.installs(&after.channel);
        let [mut active, mut moved, mut stranded, mut exposed] = [0; 4];
        let concerned = concerned(before, after);
        let mut installers =
            Installers { channels: [before, after].map(Catalogue::for_installers), answers: BTreeMap::new() };
        let mut unknown = 0;
        let mut unknown_components = BTreeSet::new();
        let mut pairs: BTreeMap<String, usize> = BTreeMap::new();
        for (key, install) in sample.iter().filter(|(_, install)| install.is_active(now)) {
            let client = Client {
                platform: install.platform,
                have: install.have(),
                cohort: Cohort::Key(install.placed_by.unwrap_or(key)),
                key: None,
                os_version: None,
            };
            let effects = Vec::from_iter(
                client.have.iter().map(|(name, running)| effect([before, after], &client, name, running)),
            );
            let unnamed =
                Vec::from_iter(concerned.iter().copied().filter(|name| !client.have.contains_key(*name)));
            unknown += usize::from(!unnamed.is_empty());
            unknown_components.extend(unnamed);
            active += 1;
            // Only an installer names all that it runs.
            let as_installer =
                install.whole_at.and(install.platform).map(|on| installers.is_moved(&client, on));
            let is_left = |effect: &Effect| effect.is_left && as_installer != Some(true);
            moved +=
                usize::from(as_installer.unwrap_or_else(|| effects.iter().any(|effect| effect.is_moved)));
            stranded += usize::from(effects.iter().any(|effect| effect.is_retired || is_left(effect)));
            exposed += usize::from(effects.iter().any(|effect| effect.exposed_to.is_some()));
            for violation in effects.iter().filter_map(|effect| effect.exposed_to.as_ref()) {
                *pairs.entry(violation.to_string()).or_default() += 1;
            }
        }
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_by_key(|(_, installs)| std::cmp::Reverse(*installs));
        (active > 0).then(|| Impact {
            installs: sample.estimate(active),
            moved: sample.estimate(moved),
            stranded: sample.estimate(stranded),
            exposed: sample.estimate(exposed),
            exposed_pairs: pairs.into_iter().take(NAMED_PAIRS).map(|(pair, _)| pair).collect(),
            unknown: sample.estimate(unknown),
            unknown_components: unknown_components.into_iter().cloned().collect(),
            estimated: sample.iter().count() >= KEPT,
        })
    }
}
