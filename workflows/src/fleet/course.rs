//! How a release has fared over time, in all its rounds.

use flotilla_compat::ReleaseId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sample::Sample;
use super::symptom::Rate;
use super::tally::{Outcome, Tally};
use super::trial::{Seen, Subject, Trace, Trial};
use crate::channel::Catalogue;
use crate::offer::InstallKey;

const STEPS: i64 = 24;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Reach {
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// Those that had been offered the release by then, or had it.
    pub installs: u64,
    /// Those of them that had taken it. An install is dated by its last poll from an older version.
    #[serde(default)]
    pub updated: u64,
    /// The failures among their reports. A report has no time of its own, so it counts from when its
    /// install was reached, or else only in the last point.
    #[serde(default)]
    pub reports: Rate,
}

/// The trials of one release, each with the round that the release is in now.
pub(super) struct Course<'a>(Vec<(&'a Trial, u64)>);

impl Tally {
    pub(super) fn course<'a>(&'a self, catalogue: &Catalogue, id: &ReleaseId) -> Course<'a> {
        let (Some(listing), Some(own)) =
            (catalogue.components.get(&id.component), self.channels.get(&catalogue.channel))
        else {
            return Course(Vec::new());
        };
        let of = |platform| {
            let subject = Subject::new(id, platform);
            own.trials.get(&subject).zip(subject.round(listing))
        };
        Course(listing.platforms.iter().copied().map(Some).chain([None]).filter_map(of).collect())
    }
}

fn failures(reports: &Sample<Outcome>, counts: impl Fn(InstallKey) -> bool) -> Rate {
    let counted = Vec::from_iter(reports.iter().filter(|(install, _)| counts(*install)));
    let failed = counted.iter().filter(|(_, outcome)| **outcome == Outcome::Failed).count();
    Rate::within(reports, failed, counted.len())
}

fn installs(seen: &[Seen], counts: impl Fn(&Trace) -> bool) -> u64 {
    let of = |one: &Seen| one.inside.estimate(one.inside.iter().filter(|(_, trace)| counts(trace)).count());
    seen.iter().map(of).sum()
}

impl Course<'_> {
    /// The reports from before the judging last began again, if there were any.
    pub(super) fn reports_set_aside(&self) -> Option<Rate> {
        let of = |(trial, round): &(&Trial, u64)| match trial.round < *round {
            true => failures(&(*trial).clone().into_all_rounds().reports, |_| true),
            false => failures(&trial.past_rounds.reports, |_| true),
        };
        Some(self.0.iter().map(of).fold(Rate::default(), Rate::plus)).filter(|rate| rate.sampled > 0)
    }

    /// At even steps, from the first install that it reached up to now.
    pub(super) fn reach(&self, now: Timestamp) -> Vec<Reach> {
        let seen = Vec::from_iter(self.0.iter().map(|(trial, _)| (*trial).clone().into_all_rounds()));
        let firsts = seen.iter().flat_map(|one| one.inside.iter()).map(|(key, trace)| (key, trace.first));
        let firsts = std::collections::BTreeMap::from_iter(firsts);
        let now = now.as_second();
        let Some(start) = firsts.values().copied().min().filter(|start| *start < now) else {
            return Vec::new();
        };
        let point = |step| {
            let at = start + (now - start) * step / STEPS;
            let was_reached =
                |install| step == STEPS || firsts.get(&install).is_some_and(|first| *first <= at);
            let reports = seen.iter().map(|one| failures(&one.reports, was_reached));
            Some(Reach {
                at: Timestamp::from_second(at).ok()?,
                installs: installs(&seen, |trace| trace.first <= at),
                updated: installs(&seen, |trace| trace.had_it && trace.behind.unwrap_or(trace.first) <= at),
                reports: reports.fold(Rate::default(), Rate::plus),
            })
        };
        (0..=STEPS).filter_map(point).collect()
    }
}
