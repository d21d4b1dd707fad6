//! How many reports each address may send.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use flotilla_workflows::Network;

/// One address may be a whole office, which updates within minutes.
const BURST: u64 = 2000;
const MILLISECONDS_EACH: u64 = 100;
const BUCKETS: usize = 1 << 16;

/// Senders share a fixed number of allowances by a secret hash, so no address is kept, and no
/// number of them makes it grow.
pub(crate) struct Limiter {
    /// For each, the time at which it will be full again.
    buckets: Box<[AtomicU64]>,
    hasher: RandomState,
    start: Instant,
}

impl Limiter {
    pub(crate) fn new() -> Self {
        Self {
            buckets: (0..BUCKETS).map(|_| AtomicU64::new(0)).collect(),
            hasher: RandomState::new(),
            start: Instant::now(),
        }
    }

    pub(crate) fn admits(&self, sender: Option<Network>, now: Instant) -> bool {
        let now = now.duration_since(self.start).as_millis() as u64;
        let spend = |full_at: u64| {
            Some(full_at.max(now) + MILLISECONDS_EACH)
                .filter(|full_at| full_at - now <= BURST * MILLISECONDS_EACH)
        };
        self.buckets[self.hasher.hash_one(sender) as usize % BUCKETS]
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
            .is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_address_gets_a_burst_and_then_ten_a_second() {
        let limiter = Limiter::new();
        let office = "192.0.2.1".parse().ok();
        let admitted = |after| {
            (0..5000).filter(|_| limiter.admits(office, limiter.start + Duration::from_secs(after))).count()
        };
        assert_eq!([admitted(0), admitted(1), admitted(100_000)], [2000, 10, 2000]);
    }
}
