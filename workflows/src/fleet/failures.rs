//! Reports of failure, and the platforms that they tell against.

use std::collections::BTreeMap;

use flotilla_compat::Platform;

use super::evidence::Evidence;
use super::odds::{Contrast, Finding, Usual};
use super::symptom::{Rate, Sign, Symptom};
use super::tally::Outcome;
use crate::config::Policy;

/// One failure may be the machine's own fault.
const FEWEST_FAILURES: u64 = 2;

/// The reports on one release. Those under `None` are from installs whose platform is not known.
pub(super) struct Failures(BTreeMap<Option<Platform>, Rate>);

fn symptom(platform: Option<Platform>, rate: Rate) -> Symptom {
    Symptom { sign: Sign::Failed, rate, baseline: None, platform }
}

fn finding(failed: Rate, policy: &Policy) -> Finding {
    Contrast { ours: failed.count(), usual: Usual::Assumed(0.0), visible: 1.0 }
        .finding(policy.failure_limit())
}

impl Failures {
    pub(super) fn of(evidence: &[Evidence]) -> Self {
        let polled_from = |install| {
            let has_seen = |one: &&Evidence| one.trial.is_some_and(|trial| trial.inside.has(install));
            evidence.iter().find(has_seen)?.platform
        };
        let mut rates = BTreeMap::<_, Rate>::new();
        for (named, trial) in evidence.iter().filter_map(|one| Some((one.platform, one.trial?))) {
            let mut counts = BTreeMap::<_, (usize, usize)>::new();
            for (install, outcome) in trial.reports.iter() {
                let (failed, all) = counts.entry(named.or_else(|| polled_from(install))).or_default();
                *failed += usize::from(*outcome == Outcome::Failed);
                *all += 1;
            }
            for (platform, (failed, all)) in counts {
                let rate = rates.entry(platform).or_default();
                *rate = rate.plus(Rate::within(&trial.reports, failed, all));
            }
        }
        Self(rates)
    }

    pub(super) fn total(&self) -> Symptom {
        symptom(None, self.0.values().copied().fold(Rate::default(), Rate::plus))
    }

    /// Why a platform should be halted, if it should. Its own reports may say so. Or all the reports
    /// together do, before any one platform has enough.
    pub(super) fn against(&self, platform: Platform, policy: &Policy) -> Option<Symptom> {
        let limit = policy.failure_limit().fraction();
        let is_over = |rate: &Rate| rate.fraction() >= limit;
        let own = self.0.get(&Some(platform)).copied().unwrap_or_default();
        let total = self.total();
        // A small platform may never have enough reports of its own, and yet leave no doubt.
        let is_certain = total.rate.is_enough(policy) && finding(own, policy) == Finding::Ill;
        if is_over(&own) && (own.is_enough(policy) || is_certain) {
            return Some(symptom(Some(platform), own));
        }
        let unplaced = self.0.get(&None).filter(|rate| is_over(rate) && rate.is_enough(policy));
        if unplaced.is_none() && !(is_over(&total.rate) && total.rate.is_enough(policy)) {
            return None;
        }
        let most = self.0.values().filter(|rate| is_over(rate)).map(|rate| rate.affected).max()?;
        let is_failing = |rate: &Rate| is_over(rate) && rate.affected >= most.min(FEWEST_FAILURES);
        let failing = Vec::from_iter(self.0.iter().filter(|(_, rate)| is_failing(rate)).map(|(on, _)| *on));
        // A fault that is not one platform's own spares only those with enough reports to have shown it.
        let is_widespread = failing.len() > 1 || failing.contains(&None);
        let is_cleared = !is_over(&own) && own.sampled as f64 * limit >= 1.0;
        let is_halted = is_failing(&own) || (is_widespread && !is_cleared);
        is_halted.then(|| unplaced.map_or(total, |rate| symptom(None, *rate)))
    }

    /// Failures that are too few to halt a platform, and too many to let its ramp go on.
    pub(super) fn doubt(&self, platform: Platform, policy: &Policy) -> Option<Symptom> {
        [Some(platform), None].into_iter().find_map(|on| {
            let rate = self.0.get(&on).filter(|rate| rate.affected >= FEWEST_FAILURES)?;
            (finding(*rate, policy) >= Finding::Doubtful).then(|| symptom(on, *rate))
        })
    }
}
