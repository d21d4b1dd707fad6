//! The sequential probability ratio test by which a release's installs are compared with others.
//!
//! It weighs "at most 1 point worse" against "the policy's limit worse". Its bounds hold however
//! often it is looked at, which those of a test for a fixed number of installs do not.

use crate::config::Percent;

/// How much worse a good release may fare.
const TOLERATED: f64 = 0.01;
/// The odds at which a release is taken to be well, and, the other way, at which its ramp is held.
const LIKELY: f64 = 20.0;
/// The odds at which it is halted. Many platforms and signs are judged, so this is strict.
const CERTAIN: f64 = 10_000.0;
/// A bad release may be far past the limit, and should then be found the sooner.
const MULTIPLES_OF_LIMIT: [f64; 5] = [1.0, 2.0, 4.0, 8.0, 16.0];

/// Of `all` installs, `affected` show a sign.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Count {
    pub(super) affected: f64,
    pub(super) all: f64,
}

impl Count {
    pub(super) fn share(self) -> f64 {
        self.affected / self.all.max(1.0)
    }

    /// The logarithm of the chance of this count, if each install is affected with chance `rate`.
    fn log_chance(self, rate: f64) -> f64 {
        let rate = rate.clamp(1e-9, 1.0 - 1e-9);
        self.affected * rate.ln() + (self.all - self.affected) * (1.0 - rate).ln()
    }
}

/// What a release's installs are held against.
#[derive(Debug, Clone, Copy)]
pub(super) enum Usual {
    Counted(Count),
    Assumed(f64),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Contrast {
    pub(super) ours: Count,
    pub(super) usual: Usual,
    /// The share of our installs in which a fault could have shown so far.
    pub(super) visible: f64,
}

/// From the best news to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    Well,
    Undecided,
    Doubtful,
    Ill,
}

impl Contrast {
    /// The logarithm of the chance of both counts, if ours are `worse` by so much.
    fn log_chance(&self, worse: f64) -> f64 {
        let worse = worse * self.visible;
        match self.usual {
            Usual::Assumed(usual) => self.ours.log_chance(usual + worse),
            Usual::Counted(theirs) => {
                let both = |usual: f64| self.ours.log_chance(usual + worse) + theirs.log_chance(usual);
                highest(both, 1.0 - worse)
            }
        }
    }

    pub(super) fn finding(&self, limit: Percent) -> Finding {
        let limit = limit.fraction();
        let good = self.log_chance(TOLERATED.min(limit / 2.0));
        let odds = |worse: f64| (self.log_chance(worse.min(1.0)) - good).exp();
        let each = MULTIPLES_OF_LIMIT.map(|multiple| odds(multiple * limit));
        let of_a_fault = each.iter().sum::<f64>() / each.len() as f64;
        if of_a_fault >= CERTAIN {
            Finding::Ill
        } else if of_a_fault >= LIKELY {
            Finding::Doubtful
        } else if odds(limit) <= 1.0 / LIKELY {
            Finding::Well
        } else {
            Finding::Undecided
        }
    }
}

/// The highest value, between 0 and `end`, of a function that rises and then falls.
fn highest(function: impl Fn(f64) -> f64, end: f64) -> f64 {
    let mut low = 0.0;
    let mut high = end;
    for _ in 0..40 {
        let third = (high - low) / 3.0;
        if function(low + third) < function(high - third) {
            low += third;
        } else {
            high -= third;
        }
    }
    function(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Percent = Percent(500);

    /// Looks after every tenth install, and returns each finding.
    fn watch(seed: u64, worse: f64) -> impl Iterator<Item = Finding> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut counts = [Count::default(); 2];
        (0..100).map(move |_| {
            for (count, rate) in counts.iter_mut().zip([0.03 + worse, 0.03]) {
                count.affected += (0..10).filter(|_| random.f64() < rate).count() as f64;
                count.all += 10.0;
            }
            Contrast { ours: counts[0], usual: Usual::Counted(counts[1]), visible: 1.0 }.finding(LIMIT)
        })
    }

    #[test]
    fn looking_again_and_again_keeps_both_errors_within_their_bounds() {
        let ever =
            |worse, finding| (0..200).filter(|seed| watch(*seed, worse).any(|one| one == finding)).count();
        assert_eq!(ever(0.01, Finding::Ill), 0);
        // One in twenty of 200 is 10, give or take 3.
        assert!(ever(0.05, Finding::Well) <= 16);
        assert!(ever(0.0, Finding::Well) >= 190);
        assert_eq!(ever(0.2, Finding::Ill), 200);
    }
}
