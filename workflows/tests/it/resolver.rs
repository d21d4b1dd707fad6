//! The resolver against a search of every set and every path.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use flotilla_compat::{BadPair, BadPairs, Contract, Name, ReleaseId, Set, Version};
use flotilla_workflows::{Event, Finding, State, Step, resolve};

use crate::product::{PLATFORM, Product, parsed};

pub(crate) type Running = BTreeMap<Name, Version>;

pub(crate) fn name(index: usize) -> Name {
    parsed(format!("c{index:02}"))
}

/// Terms on other components' majors `1..=top`, and on two capabilities.
pub(crate) fn random_contract(rng: &mut Rng, state: &State, own: &ReleaseId, top: u64) -> Contract {
    let others: Vec<&Name> =
        state.config().components.keys().filter(|name| **name != own.component).collect();
    let range =
        |rng: &mut Rng| format!("{}{}", rng.choice([">=", ">=", "<=", "="]).unwrap(), rng.u64(1..=top));
    let mut contract = Contract::default();
    for other in &others {
        match rng.u8(0..16) {
            0..=3 => contract.requires.push(parsed(format!("{other} {}", range(rng)))),
            4 => contract.conflicts.push(parsed(format!("{other} ={}", rng.u64(1..=top)))),
            // Only what bundles nothing itself, which staging would have flattened.
            5 => contract.bundles.extend(
                rng.choice(
                    state.releases(other).filter(|r| r.contract.bundles.is_empty()).collect::<Vec<_>>(),
                )
                .map(|release| ((*other).clone(), release.id.version.clone())),
            ),
            _ => {}
        }
    }
    for capability in ["api", "chromium"] {
        match rng.u8(0..14) {
            0..=3 => drop(
                contract.provides.insert(parsed(capability), parsed(format!("{}.0.0", rng.u64(1..=top)))),
            ),
            4 => contract.requires.push(parsed(format!("{capability} {}", range(rng)))),
            5 if rng.bool() => contract.conflicts.push(parsed(format!("{capability} {}", range(rng)))),
            _ => {}
        }
    }
    let major = own.version.numbers()[0];
    contract.upgrade_from = (major > 1 && rng.u8(0..3) == 0).then(|| parsed(format!(">={}", major - 1)));
    contract
}

/// What a client runs once the bundles of these releases are counted.
pub(crate) fn effective<'a>(state: &'a State, running: &Running) -> Set<'a> {
    let find = |name: &Name, version: &Version| {
        state.find(&ReleaseId::new(name, version)).map(|release| release.part())
    };
    Set::running(running.iter().map(|(name, version)| find(name, version).unwrap()), find)
}

pub(crate) fn versions(set: &Set) -> Running {
    set.parts().map(|part| (part.name.clone(), part.version.clone())).collect()
}

struct Case {
    product: Product,
    live: BTreeSet<ReleaseId>,
    bad: BadPairs,
    have: Running,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let count = rng.usize(2..=4);
        let mut case = Self {
            product: Product::new(count, &[PLATFORM]),
            live: BTreeSet::new(),
            bad: BadPairs::new(),
            have: Running::new(),
        };
        let mut staged = Vec::new();
        for (major, component) in
            (1..=4).flat_map(|major| (0..count).map(move |component| (major, component)))
        {
            let id: ReleaseId = parsed(format!(
                "{}@{major}.0.0{}",
                name(component),
                if rng.u8(0..12) == 0 { "-rc.1" } else { "" }
            ));
            let contract = random_contract(rng, &case.product.state, &id, 4);
            case.product.stage(&id, contract);
            let fate = rng.u8(0..10);
            if fate > 0 {
                case.product.force(&id, None);
                if rng.u8(0..2 + 2 * major) == 0 {
                    case.have.entry(id.component.clone()).or_insert(id.version.clone());
                }
            }
            match fate {
                0 => {}
                1 => case.product.force(&id, Some(Step::Halt)),
                2 => case.product.force(&id, Some(Step::Withdraw)),
                _ => drop(case.live.insert(id.clone())),
            }
            staged.push(id);
        }
        let pair = [(); 2].map(|()| rng.choice(&staged).unwrap().clone());
        if pair[0].component != pair[1].component {
            for (a, b) in [(0, 1), (1, 0)] {
                case.bad.insert(pair[a].clone(), vec![BadPair { with: pair[b].clone(), why: "x".into() }]);
            }
            case.product
                .record(&[Event::PairRecorded { pair, finding: Some(Finding::Bad { why: "x".into() }) }]);
        }
        case
    }

    fn start(&self) -> Running {
        versions(&effective(&self.product.state, &self.have))
    }

    /// Every sound set that can be had by keeping each component or taking a live release of it.
    fn sound_sets(&self) -> BTreeSet<Running> {
        let start = self.start();
        let mut picks = vec![start.clone()];
        for component in self.product.state.config().components.keys() {
            let newer = self
                .live
                .iter()
                .filter(|id| id.component == *component && Some(&id.version) > start.get(component));
            let taken = newer.flat_map(|id| {
                picks.iter().cloned().map(|pick| {
                    pick.into_iter().chain([(id.component.clone(), id.version.clone())]).collect()
                })
            });
            picks = taken.chain(picks.iter().cloned()).collect();
        }
        // A bundle hides the release that it outranks, and what that one would have bundled.
        let sets = picks.iter().map(|pick| effective(&self.product.state, pick));
        let has_origin = |set: &Set| {
            set.parts().all(|part| {
                start.get(part.name) == Some(part.version)
                    || self.live.contains(&part.id())
                    || set.parts().any(|other| other.contract.bundles.get(part.name) == Some(part.version))
            })
        };
        sets.filter(|set| set.violations(&self.bad).is_empty() && has_origin(set))
            .map(|set| versions(&set))
            .collect()
    }

    fn can_move(&self, from: &Running, to: &Running) -> bool {
        from.iter().all(|(name, old)| {
            let contract = |new| &self.product.state.find(&ReleaseId::new(name, new)).unwrap().contract;
            to.get(name).is_some_and(|new| new == old || (new > old && contract(new).upgrades_from(old)))
        })
    }

    /// The sound sets that some path of sound sets leads to, and that leave nothing offered out.
    fn answers(&self, sound: &BTreeSet<Running>) -> Vec<Running> {
        let (mut unreached, mut reached, mut frontier): (Vec<_>, Vec<Running>, _) =
            (sound.iter().cloned().collect(), Vec::new(), vec![self.start()]);
        while let Some(from) = frontier.pop() {
            let found: Vec<Running> = unreached.extract_if(.., |to| self.can_move(&from, to)).collect();
            frontier.extend(found.iter().cloned());
            reached.extend(found);
        }
        reached.retain(|set| self.live.iter().all(|id| set.contains_key(&id.component)));
        reached
    }
}

#[test]
fn the_resolver_agrees_with_brute_force_on_random_catalogues() {
    let (mut impossible, mut grouped, mut stones) = (0, 0, 0);
    for seed in 0..4000 {
        let case = Case::random(&mut Rng::with_seed(seed));
        let (catalogue, sound) = (case.product.catalogue(), case.sound_sets());
        let answers = case.answers(&sound);
        let resolution = match resolve(&catalogue, PLATFORM, &case.have, Default::default()) {
            Ok(resolution) => resolution,
            Err(problem) => {
                assert!(answers.is_empty(), "seed {seed}: {problem}, but {answers:?}");
                assert!(
                    problem.code == "no_compatible_set"
                        && problem.message.contains(": c0") | problem.message.contains(": each of"),
                    "seed {seed}: {problem}"
                );
                impossible += 1;
                continue;
            }
        };
        let answer: Running =
            resolution.set.iter().map(|c| (c.part.name.clone(), c.part.version.clone())).collect();
        assert!(answers.contains(&answer), "seed {seed}: {answer:?} is not among {answers:?}");
        let beats = |other: &&Running| {
            **other != answer && answer.iter().all(|(name, own)| other.get(name) >= Some(own))
        };
        assert_eq!(answers.iter().find(beats), None, "seed {seed}: it beats {answer:?}");

        let mut running = case.start();
        for step in &resolution.steps {
            let with = |members: &[flotilla_compat::Candidate]| -> Running {
                running
                    .clone()
                    .into_iter()
                    .chain(members.iter().map(|c| (c.part.name.clone(), c.part.version.clone())))
                    .collect()
            };
            assert!(
                step.len() == 1 || step.chunks(1).all(|one| !sound.contains(&with(one))),
                "seed {seed}: one could go alone"
            );
            let next = with(step);
            assert!(
                sound.contains(&next) && case.can_move(&running, &next),
                "seed {seed}: from {running:?} to {next:?}"
            );
            running = next;
        }
        assert_eq!(running, answer, "seed {seed}");
        let moved: Vec<&Name> = resolution.steps.iter().flatten().map(|c| c.part.name).collect();
        grouped += usize::from(moved.len() > resolution.steps.len());
        stones += usize::from(moved.len() > moved.iter().collect::<BTreeSet<_>>().len());
    }
    assert!(impossible.min(grouped).min(stones) > 100, "too few hard cases: {impossible} {grouped} {stones}");
}

#[test]
fn a_pathological_catalogue_stops_at_the_limit() {
    let problem =
        resolve(&Product::pigeonhole(12).catalogue(), PLATFORM, &Running::new(), Default::default())
            .unwrap_err();
    assert_eq!(problem.code, "too_complex", "{problem}");
}
