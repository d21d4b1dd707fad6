//! How much a replica may write. A bucket with versioning keeps every byte of it.

use jiff::Timestamp;

const BYTES_A_DAY: f64 = 100e6;
/// What can be saved up. It lets a small product store all of its counts every time.
const MOST_SAVED: f64 = 4e6;
const SECONDS_A_DAY: f64 = 86_400.0;

/// One write may overdraw it, and the next waits until that is made good.
pub(super) struct Allowance {
    balance: f64,
    at: Option<Timestamp>,
}

impl Allowance {
    pub(super) fn new() -> Self {
        Self { balance: MOST_SAVED, at: None }
    }

    pub(super) fn has_room(&mut self, now: Timestamp) -> bool {
        let seconds = self.at.replace(now).map_or(0.0, |then| now.duration_since(then).as_secs_f64());
        let earned = seconds.max(0.0) * BYTES_A_DAY / SECONDS_A_DAY;
        self.balance = MOST_SAVED.min(self.balance + earned);
        self.balance > 0.0
    }

    pub(super) fn spend(&mut self, bytes: u64) {
        self.balance -= bytes as f64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_large_writes_stays_within_the_allowance() -> Result<(), jiff::Error> {
        let mut allowance = Allowance::new();
        let mut written = 0;
        for second in (0..86_400).step_by(3) {
            while allowance.has_room(Timestamp::from_second(second)?) {
                allowance.spend(3_000_000);
                written += 3_000_000;
            }
        }
        assert_eq!(written, 105_000_000);
        Ok(())
    }
}
