//! Releases whose failures a person should look at, though nothing has halted them.

use std::fmt;

use flotilla_compat::ReleaseId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::failures::Failures;
use super::symptom::Rate;
use super::tally::Tally;
use crate::channel::{Catalogue, Status};
use crate::config::Policy;

/// Where the channel halts nothing by itself, this rate still draws attention.
const WORRYING: f64 = 0.05;
const FEWEST_REPORTS: u64 = 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Worry {
    pub release: ReleaseId,
    /// The failures among the reports.
    pub reports: Rate,
    /// Whether those are from before the judging of its rollout began again.
    pub is_set_aside: bool,
}

impl fmt::Display for Worry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sample = if self.reports.is_estimate() { "a sample of " } else { "" };
        write!(f, "{:.1}% of {sample}{} reports ", 100.0 * self.reports.fraction(), self.reports.sampled)?;
        match self.is_set_aside {
            true => f.write_str("were failures before the judging began again"),
            false => f.write_str("are failures"),
        }
    }
}

impl Rate {
    /// Half-way to an automatic halt is already worth a look.
    pub fn is_worrying(self, policy: &Policy) -> bool {
        let limit = if policy.halts(true) { policy.failure_limit().fraction() / 2.0 } else { WORRYING };
        self.installs >= FEWEST_REPORTS && self.fraction() >= limit
    }
}

impl Tally {
    /// About the highest release that each track offers.
    pub fn worries(&self, catalogue: &Catalogue, policy: &Policy) -> Vec<Worry> {
        let mut tops = std::collections::BTreeMap::new();
        for (name, listing) in &catalogue.components {
            for track in listing.tracks() {
                let Some(top) = track.rolling().or(track.baseline()) else { continue };
                *tops.entry(ReleaseId::new(name, &top.version)).or_insert(false) |= track.rolling().is_some();
            }
        }
        let worry = |(release, is_rolling): (ReleaseId, bool)| {
            let mut evidence = self.evidence(catalogue, &release);
            // Where it is stopped already, its failures call for nothing more.
            evidence.retain(|one| one.offering.status() == Status::Live);
            let reports = Failures::of(&evidence).total().rate;
            if reports.is_worrying(policy) {
                return Some(Worry { release, reports, is_set_aside: false });
            }
            // Failures that were set aside count until there are enough new reports.
            if !is_rolling || reports.installs >= FEWEST_REPORTS {
                return None;
            }
            let reports = self.course(catalogue, &release).reports_set_aside()?;
            reports.is_worrying(policy).then_some(Worry { release, reports, is_set_aside: true })
        };
        tops.into_iter().filter_map(worry).collect()
    }
}
