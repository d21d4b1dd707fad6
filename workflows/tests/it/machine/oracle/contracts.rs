//! What works together, as the manual tells it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use flotilla_compat::{Constraint, Contract, Name, ReleaseId, Target};
use flotilla_workflows::{Event, Finding};

/// What one client runs.
pub(super) type Set = BTreeMap<Name, ReleaseId>;

#[derive(Debug, Clone)]
pub(super) struct Fault {
    holder: ReleaseId,
    /// The holder, or what it is a rebuild of.
    code: ReleaseId,
    rule: Rule,
    /// The release that the holder cannot work with. `None` if what it needs is missing.
    other: Option<ReleaseId>,
}

#[derive(Debug, Clone, PartialEq)]
enum Rule {
    Requires(Constraint),
    Conflicts(Constraint),
    BadWith(ReleaseId),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rule {
            Rule::Requires(constraint) => write!(f, "{} without {constraint}", self.holder),
            Rule::Conflicts(constraint) => write!(f, "{} with {constraint}", self.holder),
            Rule::BadWith(other) => write!(f, "{} with the code of {other}", self.holder),
        }
    }
}

impl Fault {
    pub(super) fn repeats(&self, earlier: &Self) -> bool {
        self.code == earlier.code && self.rule == earlier.rule
    }

    pub(super) fn is_within(&self, set: &Set) -> bool {
        let has = |release: &ReleaseId| set.contains_key(&release.component);
        has(&self.holder) && self.other.as_ref().is_some_and(has)
    }

    /// Looks only for the names in it, so that any wording will do.
    pub(super) fn is_named_in(&self, text: &str) -> bool {
        let against = match &self.rule {
            Rule::Requires(constraint) | Rule::Conflicts(constraint) => constraint.to_string(),
            Rule::BadWith(_) => self.other.as_ref().unwrap().to_string(),
        };
        text.contains(&self.holder.to_string()) && text.contains(&against)
    }
}

#[derive(Clone)]
struct Staged {
    contract: Contract,
    code: ReleaseId,
    is_for_any_platform: bool,
    is_taken_down: bool,
}

#[derive(Clone, Default)]
pub(super) struct Contracts {
    releases: BTreeMap<ReleaseId, Staged>,
    bad_pairs: BTreeSet<[ReleaseId; 2]>,
}

impl Contracts {
    pub(super) fn learn(&mut self, events: &[Event]) {
        for event in events {
            match event {
                Event::ReleaseCreated { release, contract, restores, .. } => {
                    let staged = Staged {
                        contract: contract.clone(),
                        code: ReleaseId::new(
                            &release.component,
                            restores.as_ref().unwrap_or(&release.version),
                        ),
                        is_for_any_platform: false,
                        is_taken_down: false,
                    };
                    self.releases.insert(release.clone(), staged);
                }
                Event::FileAdded { release, file } if file.platform == Target::Any => {
                    self.releases.get_mut(release).unwrap().is_for_any_platform = true;
                }
                Event::TakenDown { release } => self.releases.get_mut(release).unwrap().is_taken_down = true,
                Event::PairRecorded { pair, finding } => {
                    let mut pair = pair.each_ref().map(|release| self.code(release).clone());
                    pair.sort();
                    match finding {
                        Some(Finding::Bad { .. }) => self.bad_pairs.insert(pair),
                        _ => self.bad_pairs.remove(&pair),
                    };
                }
                _ => {}
            }
        }
    }

    fn code(&self, release: &ReleaseId) -> &ReleaseId {
        &self.releases[release].code
    }

    pub(super) fn bundled(&self, release: &ReleaseId) -> impl Iterator<Item = ReleaseId> {
        self.releases[release].contract.bundles.iter().map(|(name, version)| ReleaseId::new(name, version))
    }

    /// The releases that a client has in effect, once it has this one.
    pub(super) fn shipped_by(&self, release: &ReleaseId) -> Vec<ReleaseId> {
        let mut shipped = Vec::from_iter(self.bundled(release));
        shipped.push(release.clone());
        // A takedown is for a fault in the files, such as a secret, and a rebuild has other files.
        let originals = shipped.iter().map(|one| self.code(one).clone());
        let originals = Vec::from_iter(originals.filter(|code| !self.releases[code].is_taken_down));
        shipped.extend(originals);
        shipped
    }

    /// Whether a release for `any` platform is of no use without these components.
    pub(super) fn is_idle_without(&self, release: &ReleaseId, absent: &BTreeSet<Name>) -> bool {
        let staged = &self.releases[release];
        staged.is_for_any_platform && staged.contract.requires.iter().any(|need| absent.contains(&need.name))
    }

    pub(super) fn faults(&self, set: &Set) -> Vec<Fault> {
        let mut faults = Vec::new();
        for holder in set.values() {
            let Staged { contract, code, .. } = &self.releases[holder];
            let mut report = |rule, other: Option<&ReleaseId>| {
                faults.push(Fault {
                    holder: holder.clone(),
                    code: code.clone(),
                    rule,
                    other: other.cloned(),
                });
            };
            let is_met = |term: &Constraint| {
                set.get(&term.name).is_some_and(|other| term.range.covers(&self.code(other).version))
            };
            for need in contract.requires.iter().filter(|need| !is_met(need)) {
                report(Rule::Requires(need.clone()), set.get(&need.name));
            }
            for conflict in contract.conflicts.iter().filter(|conflict| is_met(conflict)) {
                report(Rule::Conflicts(conflict.clone()), set.get(&conflict.name));
            }
            for other in set.values() {
                if self.bad_pairs.contains(&[code.clone(), self.code(other).clone()]) {
                    report(Rule::BadWith(self.code(other).clone()), Some(other));
                }
            }
        }
        faults
    }
}
