//! Deciding that a release must be halted.

use std::fmt;

use flotilla_compat::{ChannelName, ReleaseId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};

use super::sample::{Merge, Sample};
use super::trial::{Trace, Trial, round_of};
use super::{Outcome, Tally};
use crate::channel::{Catalogue, Listing, Status};
use crate::config::{Percent, Policy};
use crate::words::serde_as_word;

/// How many standard errors a cohort must be worse by. It is looked at again and again, so this is strict.
const CERTAINTY: f64 = 4.0;
/// What the stuck rate is held against when no earlier release has one.
const ASSUMED_STUCK: f64 = 0.5;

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
}

/// The evidence for an automatic halt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alarm {
    pub channel: ChannelName,
    pub release: ReleaseId,
    /// The entry since which the evidence was gathered.
    pub since: u64,
    pub symptom: Symptom,
    pub limit: Percent,
}

impl Rate {
    /// `verdict` is `None` for an install that does not count.
    fn of<T: Merge>(sample: &Sample<T>, verdict: impl Fn(&T) -> Option<bool>) -> Self {
        let verdicts = sample.iter().filter_map(|(_, record)| verdict(record));
        let (affected, all) =
            verdicts.fold((0, 0), |(affected, all), verdict| (affected + usize::from(verdict), all + 1));
        Self { affected: sample.estimate(affected), installs: sample.estimate(all), sampled: all as u64 }
    }

    fn fraction(self) -> f64 {
        self.affected as f64 / self.installs.max(1) as f64
    }

    fn is_enough(self, policy: &Policy) -> bool {
        // A slice of a sample can stand for a hundred installs on the strength of four.
        let least = u64::from(policy.min_installs());
        self.installs >= least && self.sampled >= least.min(super::sample::KEPT as u64 / 4)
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
        write!(f, "{} {what}", self.rate)?;
        self.baseline.iter().try_for_each(|baseline| write!(f, ", against {baseline} {whose}"))
    }
}

impl Symptom {
    fn is_over(&self, limit: Percent, policy: &Policy) -> bool {
        let ours = self.rate.fraction();
        let sampled = self.rate.sampled as f64;
        let (theirs, error) = match (self.sign, self.baseline.filter(|baseline| baseline.is_enough(policy))) {
            (Sign::Failed, _) => (0.0, 0.0),
            (Sign::Silent, None) => return false,
            (Sign::Stuck, None) => (ASSUMED_STUCK, (ASSUMED_STUCK * (1.0 - ASSUMED_STUCK) / sampled).sqrt()),
            (_, Some(baseline)) => {
                let theirs = baseline.fraction();
                let others = baseline.sampled as f64;
                let pooled = (ours * sampled + theirs * others) / (sampled + others);
                (theirs, (pooled * (1.0 - pooled) * (1.0 / sampled + 1.0 / others)).sqrt())
            }
        };
        self.rate.is_enough(policy) && ours - theirs >= limit.fraction().max(CERTAINTY * error)
    }
}

/// Of the installs that polled again after `patience`, those that were still behind.
fn stuck(trial: &Trial, patience: i64) -> Rate {
    let verdict = |trace: &Trace| {
        trace
            .behind
            .filter(|_| trace.last - trace.first >= patience)
            .map(|behind| behind - trace.first >= patience)
    };
    Rate::of(&trial.inside, verdict)
}

/// Half as long again as installs outside the rollout take between polls. Without it, those whom a
/// wider share has just reached would all seem silent until their next poll is due.
fn usual_gap(trial: &Trial, percent: Percent, now: Timestamp) -> i64 {
    let outside = trial.outside.iter().filter(|(_, trace)| trace.place >= Some(percent));
    let mut quiet = Vec::from_iter(outside.map(|(_, trace)| now.as_second() - trace.last));
    quiet.sort_unstable();
    // At any moment, the median install is half-way to its next poll.
    quiet.get(quiet.len() / 2).map_or(0, |median| 3 * median)
}

impl Tally {
    /// How a release fares in its present round. Signs that no install can show yet are left out.
    pub(super) fn symptoms(
        &self,
        catalogue: &Catalogue,
        id: &ReleaseId,
        policy: &Policy,
        now: Timestamp,
    ) -> Option<(u64, Vec<Symptom>)> {
        let trials = &self.channels.get(&catalogue.channel)?.trials;
        let listing = catalogue.components.get(&id.component)?;
        let trial = trials.get(id).filter(|trial| Some(trial.round) == round_of(listing, &id.version))?;
        let patience = policy.patience().seconds();
        let known = |rate: &Rate| rate.sampled > 0;

        let failed = Rate::of(&trial.reports, |outcome| Some(*outcome == Outcome::Failed));
        let is_live = |version| {
            listing
                .tracks()
                .any(|track| track.offering(version).is_some_and(|one| one.status() == Status::Live))
        };
        let earlier = trials
            .range(..id)
            .rev()
            .find(|(other, _)| other.component == id.component && is_live(&other.version));
        let mut symptoms = vec![
            Symptom { sign: Sign::Failed, rate: failed, baseline: None },
            Symptom {
                sign: Sign::Stuck,
                rate: stuck(trial, patience),
                baseline: earlier.map(|(_, trial)| stuck(trial, patience)).filter(known),
            },
        ];

        // Polls are traced only while it is on offer, so at any other time everyone would seem silent.
        let newest = listing.tracks().filter_map(|track| track.offerings().last());
        let on_offer = newest.filter(|one| one.version == id.version && one.status() == Status::Live);
        if let Some(percent) = on_offer.map(|one| one.share.percent).max() {
            let cutoff = now.as_second() - patience.max(usual_gap(trial, percent, now));
            let silent =
                |trace: &Trace| (trace.lacked_it && trace.first <= cutoff).then_some(trace.last <= cutoff);
            // Those whom the rollout has reached since are traced on the inside.
            let outside =
                Rate::of(&trial.outside, |trace| silent(trace).filter(|_| trace.place >= Some(percent)));
            symptoms.push(Symptom {
                sign: Sign::Silent,
                rate: Rate::of(&trial.inside, silent),
                baseline: Some(outside).filter(known),
            });
        }
        symptoms.retain(|symptom| known(&symptom.rate));
        Some((trial.round, symptoms))
    }

    /// The releases that the channel's policy says to halt. Only a component's highest release ever
    /// offered is judged, so that no flood of reports can walk a channel back through its history.
    pub fn alarms(&self, catalogue: &Catalogue, policy: &Policy, now: Timestamp) -> Vec<Alarm> {
        let alarm = |(name, listing): (_, &Listing)| {
            let limit = policy.halt_failure_percent?;
            let newest = || listing.tracks().filter_map(|track| track.offerings().last());
            let highest = newest().map(|offering| &offering.version).max()?;
            newest().find(|offering| offering.version == *highest && offering.status() == Status::Live)?;
            let release = ReleaseId::new(name, highest);
            let (since, symptoms) = self.symptoms(catalogue, &release, policy, now)?;
            let symptom = symptoms.into_iter().find(|symptom| symptom.is_over(limit, policy))?;
            Some(Alarm { channel: catalogue.channel.clone(), release, since, symptom, limit })
        };
        catalogue.components.iter().filter_map(alarm).collect()
    }
}

impl Alarm {
    /// Whether nobody has resumed or narrowed the release since the evidence was weighed.
    pub(crate) fn is_current(&self, catalogue: &Catalogue) -> bool {
        catalogue
            .components
            .get(&self.release.component)
            .and_then(|listing| round_of(listing, &self.release.version))
            == Some(self.since)
    }
}
