//! Contracts, compiled on demand to sets of release numbers.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use pubgrub::VersionSet;

use super::picks::{ABSENT, Pick, Picks, run, runs};
use super::{Candidate, Source};
use crate::contract::Constraint;
use crate::name::{Name, ReleaseId};
use crate::range::Range;
use crate::set::{BadPairs, CHROMIUM, Part, Rule};
use crate::version::Version;

/// Components, each with the picks that it must be among.
pub(super) type Demands = Vec<(usize, Picks)>;

/// One thing that a release needs. It is met when all the demands of any one way are.
pub(super) struct Need {
    pub(super) ways: Vec<Demands>,
    pub(super) why: Why,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Why {
    Rule(Rule),
    Bundles(ReleaseId),
    OnlyBundled,
    UpgradeFrom(Range),
}

/// For each component, some of its picks.
type ByComponent = BTreeMap<usize, Vec<Pick>>;

type Compiled = Rc<[Need]>;

pub(super) struct Needs<'q, 'a> {
    pub(super) components: &'q [&'q [Candidate<'a>]],
    bad: &'q BadPairs,
    by_name: BTreeMap<&'a Name, usize>,
    pre_releases: Vec<OnceCell<Vec<Pick>>>,
    /// These stand out of order, as ranges see them.
    rescues: Vec<OnceCell<Vec<Pick>>>,
    providers: OnceCell<BTreeMap<&'a Name, ByComponent>>,
    carriers: OnceCell<BTreeMap<(&'a Name, &'a Version), ByComponent>>,
    compiled: RefCell<HashMap<(usize, Pick), Compiled>>,
}

impl<'q, 'a> Needs<'q, 'a> {
    pub(super) fn new(components: &'q [&'q [Candidate<'a>]], bad: &'q BadPairs) -> Self {
        let names = components
            .iter()
            .enumerate()
            .filter_map(|(index, choices)| Some((choices.first()?.part.name, index)));
        Self {
            components,
            bad,
            by_name: names.collect(),
            pre_releases: vec![OnceCell::new(); components.len()],
            rescues: vec![OnceCell::new(); components.len()],
            providers: OnceCell::new(),
            carriers: OnceCell::new(),
            compiled: RefCell::default(),
        }
    }

    pub(super) fn candidate(&self, component: usize, pick: Pick) -> Option<Candidate<'a>> {
        self.components[component].get((pick as usize).checked_sub(1)?).copied()
    }

    /// One past the highest pick.
    pub(super) fn end(&self, component: usize) -> Pick {
        self.components[component].len() as Pick + 1
    }

    pub(super) fn installed(&self, component: usize) -> Pick {
        self.candidate(component, 1).is_some_and(|first| first.source == Source::Installed).into()
    }

    /// The first pick whose version fails `is_before`.
    fn first_not(&self, component: usize, is_before: impl Fn(&Version) -> bool) -> Pick {
        self.components[component].partition_point(|candidate| is_before(candidate.part.version)) as Pick + 1
    }

    fn covered(&self, component: usize, range: &Range) -> Picks {
        let in_order = run(
            self.first_not(component, |v| range.starts_above(v)),
            self.first_not(component, |v| !range.ends_below(v)),
        );
        let rescues = self.rescues[component].get_or_init(|| {
            let all = self.components[component].iter().zip(1..);
            all.filter(|(one, _)| !std::ptr::eq(one.part.seen_as, one.part.version))
                .map(|(_, pick)| pick)
                .collect()
        });
        if rescues.is_empty() {
            return in_order;
        }
        let inside = self.picks_where(component, rescues, |part| range.covers(part.seen_as));
        in_order.intersection(&runs(rescues.iter().copied()).complement()).union(&inside)
    }

    fn picks_where(&self, component: usize, among: &[Pick], test: impl Fn(Part) -> bool) -> Picks {
        runs(
            among
                .iter()
                .copied()
                .filter(|pick| self.candidate(component, *pick).is_some_and(|c| test(c.part))),
        )
    }

    fn index<K: Ord, I: Iterator<Item = K>>(&self, keys: impl Fn(Part<'a>) -> I) -> BTreeMap<K, ByComponent> {
        let mut index: BTreeMap<K, ByComponent> = BTreeMap::new();
        for (component, choices) in self.components.iter().enumerate() {
            for (candidate, pick) in choices.iter().zip(1..) {
                keys(candidate.part)
                    .for_each(|key| index.entry(key).or_default().entry(component).or_default().push(pick));
            }
        }
        index
    }

    fn providers(&self, capability: &Name) -> impl Iterator<Item = (usize, &[Pick])> {
        let index = self.providers.get_or_init(|| self.index(|part| part.contract.provides.keys()));
        index.get(capability).into_iter().flatten().map(|(component, picks)| (*component, picks.as_slice()))
    }

    /// The components that are, or can provide, `name`.
    pub(super) fn suppliers(&self, name: &Name) -> Vec<usize> {
        self.by_name.get(name).map_or_else(|| self.providers(name).map(|(c, _)| c).collect(), |c| vec![*c])
    }

    fn ways_to_meet(&self, required: &Constraint) -> Vec<Demands> {
        if let Some(&c) = self.by_name.get(&required.name) {
            let is_pre = |pick: &Pick| {
                self.candidate(c, *pick).is_some_and(|found| found.part.version.is_pre_release())
            };
            let pre_releases = self.pre_releases[c].get_or_init(|| (1..self.end(c)).filter(is_pre).collect());
            let unmatched = self.picks_where(c, pre_releases, |part| !part.satisfies(required));
            return vec![vec![(c, self.covered(c, &required.range).intersection(&unmatched.complement()))]];
        }
        let providers = || self.providers(&required.name);
        let mut ways: Vec<Demands> = providers()
            .map(|(c, picks)| vec![(c, self.picks_where(c, picks, |p| p.satisfies(required)))])
            .collect();
        if required.name.as_str() == CHROMIUM {
            ways.push(providers().map(|(c, picks)| (c, runs(picks.iter().copied()).complement())).collect());
        }
        ways
    }

    fn compile(&self, component: usize, Candidate { part, source }: Candidate<'a>) -> Vec<Need> {
        let mut needs = Vec::new();
        for required in &part.contract.requires {
            needs.push(Need {
                ways: self.ways_to_meet(required),
                why: Why::Rule(Rule::Requires(required.clone())),
            });
        }
        for conflict in &part.contract.conflicts {
            let mut banned: Demands = match self.by_name.get(&conflict.name) {
                Some(&c) => vec![(c, self.covered(c, &conflict.range))],
                None => self
                    .providers(&conflict.name)
                    .map(|(c, picks)| (c, self.picks_where(c, picks, |p| p.falls_under(conflict))))
                    .collect(),
            };
            banned.retain(|(c, _)| *c != component);
            let demands = banned.into_iter().map(|(c, picks)| (c, picks.complement())).collect();
            needs.push(Need { ways: vec![demands], why: Why::Rule(Rule::Conflicts(conflict.clone())) });
        }
        for pair in self.bad.get(&part.id()).into_iter().flatten() {
            let Some(&c) = self.by_name.get(&pair.with.component) else { continue };
            let exactly = run(
                self.first_not(c, |v| *v < pair.with.version),
                self.first_not(c, |v| *v <= pair.with.version),
            );
            // A partner that this client cannot get is no obstacle, and may be a release that nobody has seen.
            if exactly == Picks::empty() {
                continue;
            }
            needs.push(Need {
                ways: vec![vec![(c, exactly.complement())]],
                why: Why::Rule(Rule::KnownBad(pair.clone())),
            });
        }
        for (name, version) in &part.contract.bundles {
            let Some(&c) = self.by_name.get(name) else { continue };
            let at_least = run(self.first_not(c, |v| v < version), self.end(c));
            needs.push(Need {
                ways: vec![vec![(c, at_least)]],
                why: Why::Bundles(ReleaseId::new(name, version)),
            });
        }
        if source == Source::Bundled {
            let index = self.carriers.get_or_init(|| self.index(|part| part.contract.bundles.iter()));
            let carriers = index.get(&(part.name, part.version)).into_iter().flatten();
            let ways = carriers.map(|(c, picks)| vec![(*c, runs(picks.iter().copied()))]).collect();
            needs.push(Need { ways, why: Why::OnlyBundled });
        }
        needs
    }

    /// What one release needs of the set around it.
    pub(super) fn of(&self, component: usize, pick: Pick) -> Compiled {
        let compile = || {
            self.candidate(component, pick)
                .map(|found| self.compile(component, found))
                .unwrap_or_default()
                .into()
        };
        Rc::clone(self.compiled.borrow_mut().entry((component, pick)).or_insert_with(compile))
    }

    /// The picks from which a client may move straight to `pick`, or stay on it.
    pub(super) fn sources(&self, component: usize, pick: Pick) -> Picks {
        let Some(range) =
            self.candidate(component, pick).and_then(|found| found.part.contract.upgrade_from.as_ref())
        else {
            return run(ABSENT, pick + 1);
        };
        self.covered(component, range)
            .intersection(&run(1, pick))
            .union(&run(ABSENT, 1))
            .union(&run(pick, pick + 1))
    }

    /// Rounds that suffice for any reachable set. Two rounds can be merged unless a component has
    /// to stop inside some `upgrade-from` range between them, and a client enters each range once.
    pub(super) fn rounds_enough(&self) -> usize {
        let distinct = |choices: &&[Candidate]| {
            let mut ranges: Vec<&Range> =
                choices.iter().filter_map(|c| c.part.contract.upgrade_from.as_ref()).collect();
            ranges.dedup();
            ranges.len()
        };
        1 + self.components.iter().map(distinct).sum::<usize>()
    }
}
