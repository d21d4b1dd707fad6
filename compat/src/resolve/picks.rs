//! Sets of release numbers.

use std::fmt;
use std::ops::Bound;

use pubgrub::{Ranges, VersionSet};

/// A component's release, counting from 1 in its choices, or [`ABSENT`].
pub(super) type Pick = u32;
pub(super) const ABSENT: Pick = 0;

/// Half-open runs only. `Ranges` takes its values to be continuous, so any other kind of bound
/// could leave a set that it believes is not empty, between two neighbouring numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Picks(Ranges<Pick>);

thread_local! {
    static OPERATIONS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// How many times this thread has compared or combined two sets.
///
/// It is the measure of a search's work. Counting decisions would not bound it, because each one
/// costs more as the solver learns; and a clock would give different answers on different machines.
pub(super) fn operations() -> u64 {
    OPERATIONS.get()
}

fn counted<T>(result: T) -> T {
    OPERATIONS.set(OPERATIONS.get() + 1);
    result
}

pub(super) fn run(from: Pick, until: Pick) -> Picks {
    Picks(if from < until { Ranges::between(from, until) } else { Ranges::empty() })
}

pub(super) fn runs(ascending: impl IntoIterator<Item = Pick>) -> Picks {
    let picks: Vec<Pick> = ascending.into_iter().collect();
    Picks(
        picks
            .chunk_by(|a, b| a + 1 == *b)
            .flat_map(|chunk| run(chunk[0], chunk[chunk.len() - 1] + 1).0)
            .collect(),
    )
}

impl Picks {
    /// `None` for a set that is empty or has no end.
    pub(super) fn highest(&self) -> Option<Pick> {
        match self.0.bounding_range()?.1 {
            Bound::Excluded(end) => end.checked_sub(1),
            _ => None,
        }
    }
}

impl VersionSet for Picks {
    type V = Pick;

    fn empty() -> Self {
        Self(Ranges::empty())
    }

    fn singleton(pick: Pick) -> Self {
        run(pick, pick + 1)
    }

    fn complement(&self) -> Self {
        Self(self.0.complement())
    }

    fn intersection(&self, other: &Self) -> Self {
        counted(Self(self.0.intersection(&other.0)))
    }

    fn contains(&self, pick: &Pick) -> bool {
        self.0.contains(pick)
    }

    fn union(&self, other: &Self) -> Self {
        counted(Self(self.0.union(&other.0)))
    }

    fn is_disjoint(&self, other: &Self) -> bool {
        counted(self.0.is_disjoint(&other.0))
    }

    fn subset_of(&self, other: &Self) -> bool {
        counted(self.0.subset_of(&other.0))
    }
}

impl fmt::Display for Picks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
