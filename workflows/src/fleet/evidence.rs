//! What the counts hold about one release, for the installs of one platform.

use flotilla_compat::{Platform, ReleaseId};
use jiff::Timestamp;

use super::odds::{Contrast, Finding, Usual};
use super::silence::silence;
use super::symptom::{Rate, Sign, Symptom};
use super::tally::{Tally, WEEK};
use super::trial::{Subject, Trace, Trial};
use crate::channel::{Catalogue, Offering, Status};
use crate::config::{Percent, Policy};

/// How many may stay on the old version, where the release before does not show that fewer do.
const ASSUMED_BEHIND: f64 = 0.5;

pub(super) struct Evidence<'a> {
    pub(super) platform: Option<Platform>,
    /// For installs that do not name their platform, the widest.
    pub(super) offering: &'a Offering,
    /// Of the present round. `None` if no install has been seen in it.
    pub(super) trial: Option<&'a Trial>,
    /// Whether polls are being traced. If not, every install would seem silent.
    is_on_offer: bool,
    /// Those of the releases before, the highest first, each with whether that is still live.
    earlier: Vec<(&'a Trial, bool)>,
}

/// A sign, and how it compares with what is usual.
pub(super) struct Weighed {
    pub(super) symptom: Symptom,
    pub(super) contrast: Contrast,
}

impl Weighed {
    pub(super) fn finding(&self, policy: &Policy) -> Finding {
        self.contrast.finding(policy.failure_limit())
    }
}

impl Tally {
    /// One for each platform on which the release has been offered, and one for the installs that name none.
    pub(super) fn evidence<'a>(&'a self, catalogue: &'a Catalogue, id: &ReleaseId) -> Vec<Evidence<'a>> {
        let Some(listing) = catalogue.components.get(&id.component) else { return Vec::new() };
        let trials = self.channels.get(&catalogue.channel).map(|own| &own.trials);
        let is_live = |offering: &Offering| offering.status() == Status::Live;
        let of = |platform: Option<Platform>| {
            let subject = Subject::new(id, platform);
            let offering = subject.offerings(listing).max_by_key(|one| (is_live(one), one.share.percent))?;
            let is_top = listing
                .tracks()
                .any(|track| track.offerings().last().is_some_and(|top| std::ptr::eq(top, offering)));
            let lower = trials.into_iter().flat_map(|all| all.range(..&subject).rev());
            let earlier = lower.take_while(|(other, _)| other.is_in_line_with(&subject));
            Some(Evidence {
                platform,
                offering,
                trial: trials
                    .and_then(|all| all.get(&subject))
                    .filter(|trial| Some(trial.round) == subject.round(listing)),
                is_on_offer: is_top && is_live(offering),
                earlier: earlier
                    .map(|(other, trial)| (trial, other.offerings(listing).any(is_live)))
                    .collect(),
            })
        };
        listing.platforms.iter().copied().map(Some).chain([None]).filter_map(of).collect()
    }
}

/// How many installs a trial has seen since `since`, inside the rollout or outside.
fn installs_seen(trial: &Trial, since: i64) -> u64 {
    let inside = Rate::of(&trial.inside, |trace| (trace.last >= since).then_some(true));
    let outside = Rate::of(&trial.outside, |trace| (trace.last >= since).then_some(true));
    // An install that a wider share has reached is in both samples.
    inside.installs.max(outside.installs)
}

/// Of the installs that say what they run and have polled again, those for which `is_behind` holds.
fn behind(trial: &Trial, is_behind: fn(&Trace) -> bool) -> Rate {
    let counts = |trace: &Trace| trace.behind.is_some() && (trace.last > trace.first || trace.had_it);
    Rate::of(&trial.inside, |trace| counts(trace).then(|| is_behind(trace)))
}

fn is_still_behind(trace: &Trace) -> bool {
    !trace.had_it && trace.behind == Some(trace.last)
}

/// Of the installs that polled again after `patience`, those that were behind then.
fn behind_after(trial: &Trial, patience: i64) -> Rate {
    let verdict = |trace: &Trace| {
        let behind = trace.behind.filter(|_| trace.last - trace.first >= patience)?;
        Some(behind - trace.first >= patience)
    };
    Rate::of(&trial.inside, verdict)
}

impl Evidence<'_> {
    /// How many installs could be offered the release, by the polls since its round began.
    pub(super) fn installs_seen(&self) -> u64 {
        self.trial.map_or(0, |trial| installs_seen(trial, i64::MIN))
    }

    /// How many there were in the week before.
    pub(super) fn installs_before(&self) -> u64 {
        let since = self.offering.live_at.as_second() - WEEK;
        self.earlier.iter().map(|(trial, _)| installs_seen(trial, since)).max().unwrap_or(0)
    }

    /// The trial of the last release that was not stopped.
    fn trial_before(&self) -> Option<&Trial> {
        self.earlier.iter().find(|(_, is_live)| *is_live).map(|(trial, _)| *trial)
    }

    fn symptom(&self, sign: Sign, rate: Rate, baseline: Option<Rate>) -> Symptom {
        Symptom { sign, rate, baseline, platform: self.platform }
    }

    /// No install that has polled since `latest` is silent. `None` at 100%, where there is nobody to compare with.
    pub(super) fn silent(&self, latest: Timestamp) -> Option<Weighed> {
        let present = self.offering.share.percent;
        let mut percents: Vec<Percent> = self.offering.percents_from(self.offering.round).collect();
        percents.retain(|percent| *percent <= present);
        percents.dedup();
        let found = silence(self.trial.filter(|_| self.is_on_offer)?, &percents, latest.as_second())?;
        Some(Weighed {
            symptom: self.symptom(Sign::Silent, found.inside, Some(found.outside)),
            contrast: found.contrast,
        })
    }

    /// The installs that have yet to move. Where they are quick to, no more may be behind than were slow to take
    /// the release before. Where they are not, half of them must have moved, or as many as that one ever moved.
    pub(super) fn lagging(&self, policy: &Policy) -> Option<Weighed> {
        let rate = Some(behind(self.trial?, is_still_behind)).filter(|rate| rate.sampled > 0)?;
        let before = self.trial_before().map(|trial| {
            (behind(trial, |trace| trace.behind > Some(trace.first)), behind(trial, is_still_behind))
        });
        let baseline = match before.filter(|(slow, _)| slow.is_enough(policy)) {
            Some((slow, _)) if slow.fraction() < ASSUMED_BEHIND => Some(slow),
            Some((_, left)) if left.fraction() > ASSUMED_BEHIND => Some(left),
            Some(_) | None => None,
        };
        Some(self.against(rate, baseline))
    }

    /// The installs that have stayed on the old version for longer than the policy's patience.
    pub(super) fn stuck(&self, policy: &Policy) -> Option<Weighed> {
        let patience = policy.patience_with_old_versions().seconds();
        let rate = Some(behind_after(self.trial?, patience)).filter(|rate| rate.sampled > 0)?;
        let baseline = self.trial_before().map(|trial| behind_after(trial, patience));
        Some(self.against(rate, baseline.filter(|baseline| baseline.is_enough(policy))))
    }

    fn against(&self, behind: Rate, baseline: Option<Rate>) -> Weighed {
        let usual =
            baseline.map_or(Usual::Assumed(ASSUMED_BEHIND), |baseline| Usual::Counted(baseline.count()));
        Weighed {
            symptom: self.symptom(Sign::Stuck, behind, baseline),
            contrast: Contrast { ours: behind.count(), usual, visible: 1.0 },
        }
    }
}
