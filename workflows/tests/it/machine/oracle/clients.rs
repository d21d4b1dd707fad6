//! The kinds of client, and what each ends on when it takes every update that it is sent.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Platform, ReleaseId, listed};
use flotilla_workflows::{Catalogue, Client, Cohort, InstallKey, PlacedBy, Rollouts, offered, resolve};

use super::contracts::{Contracts, Fault, Set};
use super::{Failure, Promise};
use crate::machine::setup::PLATFORMS;

const IDS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ClientKind {
    /// It sends nothing that could place it in a rollout.
    Silent,
    /// It sends the same id to every feed.
    OneId,
    /// Its browser, its extension and its other programs are each placed by a key of their own.
    SeparateIds,
}

/// No key, and then one id for each mixture of rollouts that some id is inside.
pub(super) fn distinct_cohorts(catalogue: &Catalogue) -> Vec<Cohort> {
    let mut mixtures = BTreeMap::new();
    if catalogue.has_rollout() {
        let rollouts = Rollouts::of([catalogue]);
        for key in (0..IDS).filter_map(|id| InstallKey::of(&id.to_string())) {
            mixtures.insert(Vec::from_iter(rollouts.inside(key)), Cohort::Key(key));
        }
    }
    [Cohort::Unknown].into_iter().chain(mixtures.into_values()).collect()
}

/// What one channel has for one platform.
pub(super) struct Shelf<'a> {
    contracts: &'a Contracts,
    catalogue: &'a Catalogue,
    platform: Platform,
    /// For each platform, the components that no client has there.
    absent: BTreeMap<Platform, BTreeSet<Name>>,
}

impl<'a> Shelf<'a> {
    pub(super) fn new(contracts: &'a Contracts, catalogue: &'a Catalogue, platform: Platform) -> Self {
        let absent = PLATFORMS.map(|platform| (platform, absent_from(contracts, catalogue, platform)));
        Self { contracts, catalogue, platform, absent: absent.into() }
    }

    /// A release for `any` platform counts only where all that it requires is shipped, if there is such a place.
    fn counts(&self, release: &ReleaseId) -> bool {
        let is_idle = |platform: &Platform| self.contracts.is_idle_without(release, &self.absent[platform]);
        !is_idle(&self.platform)
            || self.catalogue.components[&release.component].platforms.iter().all(is_idle)
    }

    fn update(&self, component: &Name, client: &Client) -> Option<ReleaseId> {
        let mut offers = offered(self.catalogue, component, client).map(|offer| &offer.release.id);
        offers.find(|release| self.counts(release)).cloned()
    }

    /// Adds a release and what it bundles, wherever those are higher than what is there.
    fn install(&self, set: &mut Set, release: &ReleaseId) {
        let parts = self.contracts.bundled(release).chain([release.clone()]);
        for part in parts.filter(|part| self.catalogue.components.contains_key(&part.component)) {
            if set.get(&part.component).is_none_or(|held| held.version < part.version) {
                set.insert(part.component.clone(), part);
            }
        }
    }

    fn running<'b>(&self, releases: impl IntoIterator<Item = &'b ReleaseId>) -> Set {
        let mut set = Set::new();
        releases.into_iter().for_each(|release| self.install(&mut set, release));
        set
    }

    pub(super) fn end_sets(&self, cohorts: &[Cohort]) -> BTreeSet<(ClientKind, Set)> {
        let mut ends = BTreeSet::new();
        let mut answers = BTreeSet::new();
        for &cohort in cohorts {
            let client = Client { cohort, ..Client::default().on(self.platform) };
            let names = self.catalogue.components.keys();
            let updates = Vec::from_iter(names.filter_map(|name| self.update(name, &client)));
            if cohort == Cohort::Unknown {
                ends.insert((ClientKind::Silent, self.running(&updates)));
            }
            ends.insert((ClientKind::OneId, self.running(&updates)));
            answers.insert(updates);
        }
        let mixtures = self.mixtures(&answers);
        ends.extend(mixtures.iter().map(|updates| (ClientKind::SeparateIds, self.running(updates))));
        ends
    }

    /// Every way to take, for each kind of key, the updates of its components from one of the answers.
    fn mixtures(&self, answers: &BTreeSet<Vec<ReleaseId>>) -> BTreeSet<Vec<ReleaseId>> {
        let mut mixtures = BTreeSet::from([Vec::new()]);
        for key in [PlacedBy::OwnGroups, PlacedBy::Cookie, PlacedBy::Nothing, PlacedBy::Never] {
            let uses_key = |id: &&ReleaseId| self.placed_by(id) == key;
            for so_far in std::mem::take(&mut mixtures) {
                for updates in answers {
                    mixtures.insert(so_far.iter().chain(updates.iter().filter(uses_key)).cloned().collect());
                }
            }
        }
        mixtures
    }

    /// A client that says what it runs is sent nothing that breaks that, whatever was waived.
    pub(super) fn check_reporting_client(&self, installed: &Set) -> Result<(), Failure> {
        let mut set = self.running(installed.values().filter(|id| self.is_known(id)));
        for name in self.catalogue.components.keys() {
            let have = set.values().map(|id| (id.component.clone(), id.version.clone())).collect();
            let client = Client { have, cohort: Cohort::First, ..Client::default().on(self.platform) };
            let Some(update) = self.update(name, &client) else { continue };
            if set.get(name).is_none_or(|held| held.version >= update.version) {
                continue;
            }
            let before = set.clone();
            self.install(&mut set, &update);
            let old = self.contracts.faults(&before);
            let is_new =
                |fault: &Fault| fault.is_within(&before) && !old.iter().any(|old| fault.repeats(old));
            if let Some(fault) = self.contracts.faults(&set).into_iter().find(is_new) {
                let reported = listed(before.values());
                let detail = format!("{}: a client that reports {reported} gets {fault}", self.place());
                return Err(Promise::SetsAreSound.broken(detail));
            }
        }
        Ok(())
    }

    fn placed_by(&self, release: &ReleaseId) -> PlacedBy {
        self.catalogue.components[&release.component].kind.abilities(self.platform).placed_by
    }

    fn is_known(&self, release: &ReleaseId) -> bool {
        self.catalogue.components.contains_key(&release.component)
    }

    /// The resolver gives a sound set or none, and it gives one wherever `status` has no complaint.
    pub(super) fn check_installer(&self, cohorts: &[Cohort], must_answer: bool) -> Result<(), Failure> {
        let nothing = BTreeMap::new();
        for &cohort in cohorts {
            let complaint = match resolve(self.catalogue, self.platform, &nothing, cohort) {
                Ok(resolution) => {
                    let releases = Vec::from_iter(resolution.set.iter().map(|chosen| chosen.part.id()));
                    self.contracts.faults(&self.running(&releases)).first().map(Fault::to_string)
                }
                Err(problem) => must_answer.then_some(problem.message),
            };
            if let Some(complaint) = complaint {
                return Err(Promise::ResolverAgrees.broken(format!("{}: {complaint}", self.place())));
            }
        }
        Ok(())
    }

    fn place(&self) -> String {
        format!("{} on {}", self.catalogue.channel, self.platform)
    }
}

/// The components that are not shipped for a platform, and those that are of no use without them.
fn absent_from(contracts: &Contracts, catalogue: &Catalogue, platform: Platform) -> BTreeSet<Name> {
    let unshipped = catalogue.components.iter().filter(|(_, listing)| !listing.platforms.contains(&platform));
    let mut absent = BTreeSet::from_iter(unshipped.map(|(name, _)| name.clone()));
    let client = Client { cohort: Cohort::First, ..Client::default().on(platform) };
    loop {
        let is_idle = |name: &&Name| {
            let mut offers = offered(catalogue, name, &client).peekable();
            offers.peek().is_some()
                && offers.all(|offer| contracts.is_idle_without(&offer.release.id, &absent))
        };
        let mut present = catalogue.components.keys().filter(|name| !absent.contains(*name));
        let Some(idle) = present.find(is_idle) else { return absent };
        absent.insert(idle.clone());
    }
}
