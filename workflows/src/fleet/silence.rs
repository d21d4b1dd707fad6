//! Whether the installs inside a rollout stop polling more often than those outside.
//!
//! Chance alone puts an install inside, so both sides sleep, travel and get uninstalled alike. The
//! comparison therefore assumes nothing about how often installs poll.

use super::odds::{Contrast, Count, Usual};
use super::symptom::Rate;
use super::trial::{Trace, Trial};
use crate::config::Percent;

/// An install is silent if it has not polled since some moment. The moments that are tried are those
/// since which all but these shares of the installs outside have polled.
const USUALLY_SILENT: [f64; 8] = [0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5];

pub(super) struct Silence {
    pub(super) inside: Rate,
    pub(super) outside: Rate,
    pub(super) contrast: Contrast,
}

/// The installs that one step of a rollout has reached, and their match outside.
struct Step {
    inside: Count,
    outside: Count,
    /// The share of those inside that would be silent by now, and are not anyway, had the release ended them.
    visible: f64,
}

impl Step {
    fn new(inside: &[&Trace], lasts_outside: &[i64], since: i64) -> Self {
        let count = |is_counted: fn(&Trace, i64) -> bool| {
            inside.iter().filter(|trace| is_counted(trace, since)).count() as f64
        };
        let all = inside.len() as f64;
        let silent_outside = lasts_outside.partition_point(|last| *last < since);
        let outside = Count { affected: silent_outside as f64, all: lasts_outside.len() as f64 };
        // One that updates only when it restarts is at no risk while it polls from the old version.
        let have_tried = count(|trace, since| trace.behind.unwrap_or(trace.first) < since);
        Self {
            inside: Count { affected: count(|trace, since| trace.last < since), all },
            outside,
            visible: (have_tried / all - outside.share()).max(0.0),
        }
    }

    /// How plainly a fault would show. It does not depend on how many installs inside are silent.
    fn clarity(&self) -> f64 {
        self.visible * self.visible / (self.outside.share() + USUALLY_SILENT[0])
    }

    /// `None` if either side is empty.
    fn clearest(inside: &[&Trace], mut lasts_outside: Vec<i64>, latest: i64) -> Option<Self> {
        inside.first()?;
        lasts_outside.sort_unstable();
        let moment = |share: &f64| lasts_outside.get((share * lasts_outside.len() as f64) as usize);
        let steps = USUALLY_SILENT
            .iter()
            .filter_map(moment)
            .map(|since| Self::new(inside, &lasts_outside, latest.min(*since)));
        steps.max_by(|a, b| a.clarity().total_cmp(&b.clarity()))
    }
}

/// `percents` are those that the rollout has had, rising. No install that has polled since `latest` is silent.
pub(super) fn silence(trial: &Trial, percents: &[Percent], latest: i64) -> Option<Silence> {
    let widest = percents.last().copied();
    let mut steps = Vec::new();
    let mut below = None;
    for percent in percents.iter().copied().map(Some) {
        let is_reached = |trace: &&Trace| trace.lacked_it && trace.place >= below && trace.place < percent;
        let inside = Vec::from_iter(trial.inside.iter().map(|(_, trace)| trace).filter(is_reached));
        // Only an install that has polled since a step began is seen inside it, so the same is asked of its match.
        let began = inside.iter().map(|trace| trace.first).min().filter(|_| below.is_some());
        let is_match = |trace: &&Trace| trace.place >= widest && Some(trace.last) >= began;
        let outside = trial.outside.iter().map(|(_, trace)| trace).filter(is_match);
        steps.extend(Step::clearest(&inside, outside.map(|trace| trace.last).collect(), latest));
        below = percent;
    }
    // A step that has only just begun would thin out what the others show.
    let clearest = steps.iter().map(|step| step.visible).max_by(f64::total_cmp)?;
    steps.retain(|step| 2.0 * step.visible >= clearest);

    let all: f64 = steps.iter().map(|step| step.inside.all).sum();
    let mean = |of: fn(&Step) -> f64| steps.iter().map(|step| of(step) * step.inside.all).sum::<f64>() / all;
    let ours = Count { affected: steps.iter().map(|step| step.inside.affected).sum(), all };
    let matched = mean(|step| step.outside.all);
    let theirs = Count { affected: matched * mean(|step| step.outside.share()), all: matched };
    Some(Silence {
        inside: Rate::within(&trial.inside, ours.affected as usize, ours.all as usize),
        outside: Rate::within(&trial.outside, theirs.affected.round() as usize, theirs.all.round() as usize),
        contrast: Contrast { ours, usual: Usual::Counted(theirs), visible: mean(|step| step.visible) },
    })
}
