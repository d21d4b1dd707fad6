//! The newest sound set that a client can reach, and a safe order in which to reach it.
//!
//! `needs` compiles contracts to sets of release numbers, `solver` searches them with PubGrub,
//! `order` splits the result into steps, and `explain` puts a failure into words.

mod explain;
mod needs;
mod order;
mod picks;
mod solver;

use std::fmt;

use needs::Needs;
use picks::Pick;
use pubgrub::VersionSet;
use solver::{Failure, MAX_STEPS, Rounds, solve};

use crate::set::{BadPairs, Part};

/// The most times that one answer moves any one component.
const MAX_ROUNDS: usize = 16;

/// How a client can come to run a release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Installed,
    Offered,
    /// Only inside another release.
    Bundled,
    /// By going down to it, on a rescue's word. It is an outcome, never a choice.
    Recalled,
}

#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    pub part: Part<'a>,
    pub source: Source,
}

/// The releases of one component that a client could run, lowest first. An installed release is
/// the first, since nothing goes below it. The answer must include a component that has an
/// installed or offered release.
pub type Choices<'a> = Vec<Candidate<'a>>;

#[derive(Debug, Clone)]
pub struct Resolution<'a> {
    /// The whole final set: what stays, and then the rest in the order that they arrive.
    pub set: Vec<Candidate<'a>>,
    /// Groups that switch together. The set is sound after each.
    pub steps: Vec<Vec<Candidate<'a>>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unresolved {
    /// No sound set exists.
    Conflict { why: String, remedy: String },
    /// The search passed its limit.
    TooHard,
}

impl fmt::Display for Unresolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflict { why, .. } => f.write_str(why),
            Self::TooHard => write!(f, "the contracts are too entangled to resolve in {MAX_STEPS} steps"),
        }
    }
}

/// How much work a question may take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// It is too hard unless the newest releases within reach fit together, as they nearly always do.
    Glance,
    Search,
}

/// Finds a sound set such that no other reachable one is newer in one component and older in none.
/// Where several qualify, components earlier in the list are kept newer.
pub fn resolve<'a>(components: &[Choices<'a>], bad: &BadPairs) -> Result<Resolution<'a>, Unresolved> {
    resolve_with(components, bad, Effort::Search)
}

/// The same answer as [`resolve`], or [`Unresolved::TooHard`].
pub fn resolve_with<'a>(
    components: &[Choices<'a>],
    bad: &BadPairs,
    effort: Effort,
) -> Result<Resolution<'a>, Unresolved> {
    let whole: Vec<&[Candidate]> = components.iter().map(Vec::as_slice).collect();
    match search(&within_reach(whole.clone()), bad, effort) {
        // The releases left out are part of the explanation.
        Err(Unresolved::Conflict { why, remedy }) => match search(&whole, bad, effort) {
            Err(Unresolved::TooHard) => Err(Unresolved::Conflict { why, remedy }),
            fuller => fuller,
        },
        answer => answer,
    }
}

/// Drops each component's newest releases while they need another newer than any that is left.
/// The solver would find the same, but one release at a time and a hundred times slower.
fn within_reach<'q, 'a>(mut components: Vec<&'q [Candidate<'a>]>) -> Vec<&'q [Candidate<'a>]> {
    let places = components
        .iter()
        .enumerate()
        .filter_map(|(index, choices)| Some((choices.first()?.part.name, index)));
    let places: std::collections::BTreeMap<_, _> = places.collect();
    let mut has_dropped = true;
    while std::mem::take(&mut has_dropped) {
        for index in 0..components.len() {
            while let [rest @ .., newest] = components[index]
                && rest.iter().any(|candidate| candidate.source != Source::Bundled)
                && newest.part.contract.requires.iter().any(|required| {
                    let best = places.get(&required.name).and_then(|other| components[*other].last());
                    best.is_some_and(|best| required.range.starts_above(best.part.version))
                })
            {
                components[index] = rest;
                has_dropped = true;
            }
        }
    }
    components
}

/// The path of one round to each component's newest release, if that is sound. No set can be better.
fn straight_to_the_newest(needs: &Needs) -> Option<Vec<Vec<Pick>>> {
    let components = 0..needs.components.len();
    let start = Vec::from_iter(components.clone().map(|c| needs.installed(c)));
    let newest = Vec::from_iter(components.clone().map(|c| needs.end(c) - 1));
    let is_direct = components.into_iter().all(|c| needs.sources(c, newest[c]).contains(&start[c]));
    (is_direct && order::is_sound(needs, &newest)).then(|| vec![start, newest])
}

fn search<'a>(
    components: &[&[Candidate<'a>]],
    bad: &BadPairs,
    effort: Effort,
) -> Result<Resolution<'a>, Unresolved> {
    let needs = Needs::new(components, bad);
    if let Some(path) = straight_to_the_newest(&needs) {
        return Ok(resolution(&needs, &path[0].clone(), &order::steps(&needs, path)));
    }
    if effort == Effort::Glance {
        return Err(Unresolved::TooHard);
    }
    let unresolved = |failure| match failure {
        Failure::TooHard => Unresolved::TooHard,
        Failure::Impossible(causes) => explain::conflict(&needs, &causes),
    };
    let mut path = solve(&needs, Rounds::Unchecked).map_err(unresolved)?;
    let start = path[0].clone();
    let best = path[1].clone();
    if (0..start.len()).any(|c| !needs.sources(c, best[c]).contains(&start[c])) {
        // Stepping stones stand in the way. Most need one more round, so longer paths come last.
        let most = needs.rounds_enough().min(MAX_ROUNDS);
        for rounds in std::iter::successors(Some(2), |rounds| (*rounds < most).then(|| most.min(rounds * 2)))
        {
            match solve(&needs, Rounds::Exactly(rounds)) {
                Ok(found) => path = found,
                Err(Failure::Impossible(_)) if rounds < most => continue,
                Err(failure) => return Err(unresolved(failure)),
            }
            if path[rounds] == best {
                break;
            }
        }
    }
    Ok(resolution(&needs, &start, &order::steps(&needs, path)))
}

fn resolution<'a>(needs: &Needs<'_, 'a>, start: &[Pick], steps: &[Vec<(usize, Pick)>]) -> Resolution<'a> {
    let mut set: Vec<(usize, Pick)> = start.iter().copied().enumerate().collect();
    for moved in steps.iter().flatten() {
        set.retain(|(component, _)| *component != moved.0);
        set.push(*moved);
    }
    let candidates =
        |picks: &[(usize, Pick)]| picks.iter().filter_map(|(c, pick)| needs.candidate(*c, *pick)).collect();
    Resolution { set: candidates(&set), steps: steps.iter().map(|step| candidates(step)).collect() }
}
