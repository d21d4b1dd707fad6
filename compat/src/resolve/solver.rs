//! The search, put to PubGrub.
//!
//! A path is a series of sound sets, one per round, starting from what is installed. Each
//! component in each round is one PubGrub package, whose versions are its picks.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use std::sync::Arc;

use pubgrub::{
    Dependencies, DependencyProvider, DerivationTree, External, PackageResolutionStatistics, PubGrubError,
    VersionSet,
};

use super::Source;
use super::needs::{Demands, Needs, Why};
use super::picks::{ABSENT, Pick, Picks, operations, run};

/// The most set operations that one search may take.
pub(super) const MAX_STEPS: u64 = 10_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounds {
    /// One round that ignores stepping stones. No path can end on a better set.
    Unchecked,
    Exactly(usize),
}

/// A release, and a term of its that helps to make the question impossible.
pub(super) type Cause = (usize, Pick, Why);

pub(super) enum Failure {
    Impossible(Vec<Cause>),
    TooHard,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Package {
    Root,
    /// A component in a round. Round 0 is what is installed.
    At(usize, usize),
    /// A need that can be met in several ways, which are its versions.
    Either(usize),
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("out of steps")]
struct OutOfSteps;

struct Search<'s, 'q, 'a> {
    needs: &'s Needs<'q, 'a>,
    rounds: Rounds,
    last: usize,
    /// The round and the ways of each [`Package::Either`].
    eithers: RefCell<Vec<(usize, Vec<Demands>)>>,
    /// The count of operations at which to give up.
    limit: u64,
}

/// Returns the set of each round, the installed one first.
pub(super) fn solve(needs: &Needs, rounds: Rounds) -> Result<Vec<Vec<Pick>>, Failure> {
    let last = if let Rounds::Exactly(count) = rounds { count } else { 1 };
    let search = Search { needs, rounds, last, eithers: RefCell::default(), limit: operations() + MAX_STEPS };
    match pubgrub::resolve(&search, Package::Root, 0u32) {
        Ok(chosen) => {
            let pick =
                |round, c| chosen.get(&Package::At(round, c)).copied().unwrap_or_else(|| needs.installed(c));
            Ok((0..=last)
                .map(|round| (0..needs.components.len()).map(|c| pick(round, c)).collect())
                .collect())
        }
        Err(PubGrubError::NoSolution(tree)) => Err(Failure::Impossible(search.causes(tree))),
        Err(_) => Err(Failure::TooHard),
    }
}

impl Search<'_, '_, '_> {
    fn root(&self) -> Vec<(Package, Picks)> {
        let mut wanted = Vec::new();
        for (c, choices) in self.needs.components.iter().enumerate() {
            let installed = self.needs.installed(c);
            let end = self.needs.end(c);
            let must_run = choices.iter().any(|candidate| candidate.source != Source::Bundled);
            wanted.push((Package::At(self.last, c), run(must_run.into(), end)));
            if self.rounds != Rounds::Unchecked {
                wanted.push((Package::At(0, c), run(installed, installed + 1)));
                wanted.extend((1..self.last).map(|round| (Package::At(round, c), run(installed, end))));
            }
        }
        wanted
    }

    fn either(&self, round: usize, ways: &[Demands]) -> (Package, Picks) {
        let mut eithers = self.eithers.borrow_mut();
        let known = eithers.iter().position(|(at, held)| *at == round && held == ways);
        let index = known.unwrap_or_else(|| {
            eithers.push((round, ways.to_vec()));
            eithers.len() - 1
        });
        (Package::Either(index), run(0, ways.len() as Pick))
    }

    /// What a release depends on in a round, each with the term behind it.
    fn terms(
        &self,
        round: usize,
        component: usize,
        pick: Pick,
        mut each: impl FnMut(Package, Picks, Option<&Why>),
    ) {
        for need in self.needs.of(component, pick).iter() {
            match &need.ways[..] {
                [only] => only
                    .iter()
                    .for_each(|(c, picks)| each(Package::At(round, *c), picks.clone(), Some(&need.why))),
                ways => {
                    let (package, picks) = self.either(round, ways);
                    each(package, picks, Some(&need.why));
                }
            }
        }
        if self.rounds != Rounds::Unchecked {
            let range = self
                .needs
                .candidate(component, pick)
                .and_then(|found| found.part.contract.upgrade_from.clone());
            each(
                Package::At(round - 1, component),
                self.needs.sources(component, pick),
                range.map(Why::UpgradeFrom).as_ref(),
            );
        }
    }

    /// Walks the proof without recursion: it can be as deep as the search was long.
    fn causes(&self, root: DerivationTree<Package, Picks, String>) -> Vec<Cause> {
        let mut nodes = vec![Arc::new(root)];
        let mut seen = HashSet::new();
        let mut causes = Vec::new();
        let mut next = 0;
        while let Some(node) = nodes.get(next).cloned() {
            next += 1;
            match &*node {
                DerivationTree::Derived(derived) => {
                    let unseen = [&derived.cause1, &derived.cause2]
                        .into_iter()
                        .filter(|cause| seen.insert(Arc::as_ptr(cause)));
                    nodes.extend(unseen.cloned());
                }
                DerivationTree::External(External::FromDependencyOf(Package::At(round, c), picks, on, _)) => {
                    for pick in (1..self.needs.end(*c)).filter(|pick| picks.contains(pick)) {
                        self.terms(*round, *c, pick, |package, _, why| {
                            causes.extend(why.filter(|_| package == *on).map(|why| (*c, pick, why.clone())));
                        });
                    }
                }
                DerivationTree::External(_) => {}
            }
        }
        causes
    }
}

impl DependencyProvider for Search<'_, '_, '_> {
    type P = Package;
    type V = Pick;
    type VS = Picks;
    type Priority = (usize, Reverse<usize>);
    type M = String;
    type Err = OutOfSteps;

    /// The last round is decided first, each component at the highest pick still possible. That is
    /// what makes the answer one that no other beats.
    fn prioritize(&self, package: &Package, _: &Picks, _: &PackageResolutionStatistics) -> Self::Priority {
        match *package {
            Package::Root => (usize::MAX, Reverse(0)),
            Package::At(0, component) => (usize::MAX, Reverse(component)),
            Package::At(round, component) => (round, Reverse(component)),
            Package::Either(index) => (0, Reverse(index)),
        }
    }

    fn choose_version(&self, _: &Package, picks: &Picks) -> Result<Option<Pick>, OutOfSteps> {
        Ok(picks.highest())
    }

    fn get_dependencies(
        &self,
        package: &Package,
        pick: &Pick,
    ) -> Result<Dependencies<Package, Picks, String>, OutOfSteps> {
        let mut all: Vec<(Package, Picks)> = Vec::new();
        match *package {
            Package::Root => all = self.root(),
            Package::At(0, _) => {}
            Package::At(round, component) => self.terms(round, component, *pick, |on, picks, _| {
                match all.iter_mut().find(|(known, _)| *known == on) {
                    Some((_, held)) => *held = held.intersection(&picks),
                    None => all.push((on, picks)),
                }
            }),
            Package::Either(index) => {
                let (round, ways) = &self.eithers.borrow()[index];
                all.extend(
                    ways[*pick as usize].iter().map(|(c, picks)| (Package::At(*round, *c), picks.clone())),
                );
            }
        }
        // Bounded, so that there always is a highest pick.
        for (on, picks) in &mut all {
            if let Package::At(_, component) = on {
                *picks = picks.intersection(&run(ABSENT, self.needs.end(*component)));
            }
        }
        Ok(Dependencies::Available(all.into_iter().collect()))
    }

    fn should_cancel(&self) -> Result<(), OutOfSteps> {
        if operations() > self.limit { Err(OutOfSteps) } else { Ok(()) }
    }
}
