//! What makes a set of releases sound. Every other check in the product is measured against this.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::contract::{Constraint, Contract};
use crate::name::{Name, ReleaseId};
use crate::text::listed;
use crate::version::Version;

/// The capability that a browser reports in every extension check. Where no release provides it
/// the browser is someone else's, and only the feed can judge a requirement on it.
pub const CHROMIUM: &str = "chromium";

/// A release, as far as compatibility goes.
#[derive(Debug, Clone, Copy)]
pub struct Part<'a> {
    pub name: &'a Name,
    pub version: &'a Version,
    pub contract: &'a Contract,
    /// The version that ranges see: its own, or for a rescue, that of the release that it restores.
    pub seen_as: &'a Version,
}

impl<'a> Part<'a> {
    /// Something that a client says it runs, and of which nothing else is known.
    pub fn reported(name: &'a Name, version: &'a Version) -> Self {
        static NO_TERMS: std::sync::LazyLock<Contract> = std::sync::LazyLock::new(Contract::default);
        Self { name, version, contract: &NO_TERMS, seen_as: version }
    }

    pub fn id(&self) -> ReleaseId {
        ReleaseId::new(self.name, self.version)
    }

    /// The version at which this part answers to `name`, as that component or as its provider.
    pub fn supplies(&self, name: &Name) -> Option<&'a Version> {
        if self.name == name { Some(self.seen_as) } else { self.contract.provides.get(name) }
    }

    pub fn satisfies(&self, required: &Constraint) -> bool {
        self.supplies(&required.name).is_some_and(|version| required.range.matches(version))
    }

    pub fn falls_under(&self, conflict: &Constraint) -> bool {
        self.supplies(&conflict.name).is_some_and(|version| conflict.range.covers(version))
    }
}

/// A release that another is known not to work with, whatever their contracts say.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BadPair {
    pub with: ReleaseId,
    pub why: String,
}

/// Every known-bad pair, listed under both of its releases.
pub type BadPairs = BTreeMap<ReleaseId, Vec<BadPair>>;

/// One demand of a release on the rest of a set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Rule {
    Requires(Constraint),
    Conflicts(Constraint),
    KnownBad(BadPair),
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requires(constraint) => write!(f, "needs {constraint}"),
            Self::Conflicts(constraint) => write!(f, "conflicts with {constraint}"),
            Self::KnownBad(pair) => write!(f, "is known not to work with {} ({})", pair.with, pair.why),
        }
    }
}

/// A rule that a set breaks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub release: ReleaseId,
    pub rule: Rule,
    /// The members that the rule was tested against. Empty when nothing answers to the name.
    pub found: Vec<ReleaseId>,
}

impl Violation {
    /// The holder of the rule, and what it was tested against.
    pub fn sides(&self) -> impl Iterator<Item = &ReleaseId> {
        self.found.iter().chain([&self.release])
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.release, self.rule)?;
        match &self.rule {
            Rule::KnownBad(_) => Ok(()),
            Rule::Requires(c) if self.found.is_empty() => write!(f, ", but the set has no {}", c.name),
            _ => write!(f, ", but the set has {}", listed(&self.found)),
        }
    }
}

/// What one client runs: at most one release of each component.
#[derive(Debug, Clone, Default)]
pub struct Set<'a>(BTreeMap<&'a Name, Part<'a>>);

impl<'a> Set<'a> {
    /// The set that results from installing `parts` and everything that they bundle, keeping the
    /// highest release of each component. `find` looks a bundled release up.
    pub fn running(
        parts: impl IntoIterator<Item = Part<'a>>,
        find: impl Fn(&Name, &Version) -> Option<Part<'a>>,
    ) -> Self {
        let mut set = Self::default();
        for part in parts {
            let bundled = part.contract.bundles.iter().filter_map(|(name, version)| find(name, version));
            for part in bundled.chain([part]) {
                if set.get(part.name).is_none_or(|held| held.version < part.version) {
                    set.0.insert(part.name, part);
                }
            }
        }
        set
    }

    pub fn get(&self, name: &Name) -> Option<Part<'a>> {
        self.0.get(name).copied()
    }

    pub fn parts(&self) -> impl Iterator<Item = Part<'a>> + '_ {
        self.0.values().copied()
    }

    /// Every rule that the set breaks. A sound set has none.
    pub fn violations(&self, bad: &BadPairs) -> Vec<Violation> {
        let mut violations = Vec::new();
        for part in self.parts() {
            let mut report = |rule, found| violations.push(Violation { release: part.id(), rule, found });
            for required in &part.contract.requires {
                if self.parts().any(|other| other.satisfies(required)) {
                    continue;
                }
                let found = self.ids_where(|other| other.supplies(&required.name).is_some());
                if !found.is_empty() || required.name.as_str() != CHROMIUM {
                    report(Rule::Requires(required.clone()), found);
                }
            }
            for conflict in &part.contract.conflicts {
                let found = self.ids_where(|other| other.name != part.name && other.falls_under(conflict));
                if !found.is_empty() {
                    report(Rule::Conflicts(conflict.clone()), found);
                }
            }
            // Each pair is listed twice; the component that sorts first speaks for it.
            for pair in
                bad.get(&part.id()).into_iter().flatten().filter(|pair| *part.name < pair.with.component)
            {
                if self.get(&pair.with.component).is_some_and(|other| *other.version == pair.with.version) {
                    report(Rule::KnownBad(pair.clone()), vec![pair.with.clone()]);
                }
            }
        }
        violations
    }

    fn ids_where(&self, test: impl Fn(&Part) -> bool) -> Vec<ReleaseId> {
        self.parts().filter(test).map(|part| part.id()).collect()
    }
}
