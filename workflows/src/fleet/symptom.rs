//! The signs of a bad release, as they are shown and stored.

use std::fmt;

use flotilla_compat::Platform;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};

use super::odds::Count;
use super::sample::{KEPT, Merge, Sample};
use crate::config::Policy;
use crate::words::serde_as_word;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Sign {
    Failed,
    /// It was offered the release, and still asks from an older version.
    Stuck,
    /// It was offered the release, and stopped polling.
    Silent,
}

serde_as_word!(Sign, "a sign");

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    pub affected: u64,
    pub installs: u64,
    /// How many installs the two figures rest on. If it is below `installs`, they are estimates.
    pub sampled: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Symptom {
    pub sign: Sign,
    pub rate: Rate,
    /// For `silent`, the installs outside the cohort; for `stuck`, those of the release before.
    pub baseline: Option<Rate>,
    /// Set where the figures are about one platform.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
}

impl Rate {
    pub fn is_estimate(&self) -> bool {
        self.sampled < self.installs
    }

    /// `verdict` is `None` for an install that does not count.
    pub(super) fn of<T: Merge>(sample: &Sample<T>, verdict: impl Fn(&T) -> Option<bool>) -> Self {
        let verdicts = Vec::from_iter(sample.iter().filter_map(|(_, record)| verdict(record)));
        Self::within(sample, verdicts.iter().filter(|is_affected| **is_affected).count(), verdicts.len())
    }

    /// What so many of a sample's installs stand for.
    pub(super) fn within<T: Merge>(sample: &Sample<T>, affected: usize, all: usize) -> Self {
        Self { affected: sample.estimate(affected), installs: sample.estimate(all), sampled: all as u64 }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            affected: self.affected.saturating_add(other.affected),
            installs: self.installs.saturating_add(other.installs),
            sampled: self.sampled + other.sampled,
        }
    }

    pub fn fraction(self) -> f64 {
        self.affected as f64 / self.installs.max(1) as f64
    }

    /// The installs that were really seen.
    pub(super) fn count(self) -> Count {
        Count { affected: self.fraction() * self.sampled as f64, all: self.sampled as f64 }
    }

    pub(super) fn is_enough(self, policy: &Policy) -> bool {
        // A slice of a sample can stand for a hundred installs on the strength of four.
        let least = u64::from(policy.min_installs());
        self.installs >= least && self.sampled >= least.min(KEPT as u64 / 4)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let about = if self.sampled < self.installs { "about " } else { "" };
        write!(f, "{about}{} of {} installs ({:.1}%)", self.affected, self.installs, 100.0 * self.fraction())
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, whose) = match self.sign {
            Sign::Failed => ("reported failure", ""),
            Sign::Stuck => ("keep asking from an older version", "for the release before"),
            Sign::Silent => ("went silent", "outside the rollout"),
        };
        let place = self.platform.map(|platform| format!(" on {platform}")).unwrap_or_default();
        write!(f, "{}{place} {what}", self.rate)?;
        self.baseline.iter().try_for_each(|baseline| write!(f, ", against {baseline} {whose}"))
    }
}
