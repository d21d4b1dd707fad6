//! When a program has run well, and what follows when it has not. No I/O.

use std::time::Duration;

use crate::backoff::doubled;

/// A set on trial is given up at this many crashes.
const TRIAL_CRASHES: u32 = 3;
/// With no set to go back to, `run` ends at this many crashes in a row.
const LAST_CRASH: u32 = 5;
/// A program that has lived this long does not crash "in a row".
pub(super) const STEADY: Duration = Duration::from_secs(10);
const FIRST_RESTART: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_secs(15);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum AfterCrash {
    Restart(Duration),
    FallBack,
    GiveUp,
}

/// `crashes` includes this one.
pub(super) fn after_crash(crashes: u32, can_fall_back: bool) -> AfterCrash {
    match crashes {
        TRIAL_CRASHES.. if can_fall_back => AfterCrash::FallBack,
        LAST_CRASH.. => AfterCrash::GiveUp,
        _ => AfterCrash::Restart(doubled(FIRST_RESTART, crashes.saturating_sub(1), HOUR)),
    }
}

/// The time until the next look for updates, before jitter, after that many have failed in a row.
pub(super) fn until_next_check(every: Duration, failures: u32) -> Duration {
    let Some(earlier) = failures.checked_sub(1) else { return every };
    let longest = every.saturating_mul(8).min(HOUR).max(every);
    doubled(FIRST_RETRY.min(every), earlier, longest)
}

/// How one start of the program has gone. Times count from that start.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Life {
    pub(super) age: Duration,
    first_ready: Option<Duration>,
    last_ready: Duration,
}

impl Life {
    pub(super) fn observe(&mut self, age: Duration, is_ready: bool) {
        self.age = age;
        if is_ready {
            self.first_ready.get_or_insert(age);
            self.last_ready = age;
        }
    }

    pub(super) fn was_ever_ready(&self) -> bool {
        self.first_ready.is_some()
    }

    /// Whether it is ready now, and first was at least `time` ago.
    pub(super) fn has_run_well_for(&self, time: Duration) -> bool {
        self.first_ready.is_some_and(|first| self.last_ready == self.age && self.age - first >= time)
    }

    pub(super) fn time_not_ready(&self) -> Duration {
        self.age - self.last_ready
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[test]
    fn the_third_crash_ends_a_trial_and_the_fifth_ends_a_run_with_no_way_back() {
        let restart = |millis| AfterCrash::Restart(Duration::from_millis(millis));
        assert_eq!(
            [1, 2, 3].map(|count| after_crash(count, true)),
            [restart(250), restart(500), AfterCrash::FallBack]
        );
        assert_eq!(
            [3, 4, 5].map(|count| after_crash(count, false)),
            [restart(1000), restart(2000), AfterCrash::GiveUp]
        );
    }

    #[test]
    fn a_failed_check_is_soon_tried_again_and_then_ever_more_rarely() {
        let pauses = |every| {
            [0, 1, 2, 3, 9, u32::MAX].map(|failures| until_next_check(seconds(every), failures).as_secs())
        };
        assert_eq!(pauses(3600), [3600, 15, 30, 60, 3600, 3600]);
        assert_eq!(pauses(2), [2, 2, 4, 8, 16, 16]);
    }

    #[test]
    fn a_trial_counts_from_readiness_and_ends_only_while_the_program_is_ready() {
        let mut life = Life::default();
        life.observe(seconds(50), false);
        assert_eq!(life.time_not_ready(), seconds(50));
        life.observe(seconds(55), true);
        assert!(!life.has_run_well_for(seconds(10)));
        life.observe(seconds(70), false);
        assert!(!life.has_run_well_for(seconds(10)));
        assert_eq!(life.time_not_ready(), seconds(15));
        life.observe(seconds(71), true);
        assert!(life.has_run_well_for(seconds(10)));
    }
}
