//! Counting in memory, and handing the counts to the store away from any request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use flotilla_control::{CheckedClock, Clock};
use flotilla_feeds::CacheKey;
use flotilla_store::{CountWriter, Store};
use flotilla_workflows::Result;
use flotilla_workflows::fleet::{Asking, Batch, Poller, Tally};
use jiff::Timestamp;

use super::Replica;
use super::answers::Finished;
use super::per_thread::PerThread;
use super::view::View;

const FLUSH_INTERVAL: Duration = Duration::from_secs(3);

pub(crate) struct Counter {
    seen: PerThread<Batch>,
    writer: Mutex<CountWriter>,
    store: Store,
    /// Whether a report has been refused since the last flush, because its address had sent too many.
    pub(crate) has_dropped_report: AtomicBool,
    /// Polls that are dated by a wrong clock would make installs seem stuck or silent.
    clock: CheckedClock,
}

impl Counter {
    pub(crate) fn new(store: Store, clock: Clock) -> Self {
        let clock = CheckedClock::new(clock);
        clock.compare_with(&store);
        Self {
            seen: PerThread::new(Batch::default),
            writer: Mutex::new(CountWriter::new(store.clone())),
            store,
            has_dropped_report: AtomicBool::new(false),
            clock,
        }
    }

    pub(crate) fn count<T>(&self, count: impl FnOnce(&mut Tally, Timestamp) -> T) -> T {
        count(self.seen.own().tally(), self.clock.now())
    }

    fn flush(&self, write: fn(&mut CountWriter, Tally, Timestamp) -> Result<()>) -> Result<()> {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        if self.has_dropped_report.swap(false, Ordering::Relaxed) {
            writer.note_dropped_report(self.clock.now());
        }
        let now = self.clock.now();
        let mut tallies = self.seen.each().map(|mut batch| batch.take(now));
        let mut all = tallies.next().unwrap_or_default();
        tallies.for_each(|tally| all.absorb(tally, now));
        write(&mut writer, all, now)
    }
}

impl Replica {
    pub(crate) fn count_poll(
        &self,
        view: &View,
        cache_key: &CacheKey,
        Finished { kind, have, served, .. }: &Finished,
    ) {
        if let Some(counter) = &self.counter {
            let poller = Poller {
                have,
                install: cache_key.install(),
                link: cache_key.link(),
                cohort: cache_key.cohort(),
                served,
                asking: Asking::Feed,
            };
            let now = || counter.clock.now();
            counter.seen.own().poll(*kind, poller, |channel| view.site.catalogue(channel.as_str()), now);
        }
    }

    /// Hands the store all that has been counted. Call it before the process ends.
    pub fn flush_counts(&self) -> Result<()> {
        self.counter.as_ref().map_or(Ok(()), |counter| counter.flush(CountWriter::finish))
    }
}

/// Starts a thread that flushes for as long as the replica is in use.
pub(crate) fn keep_flushing(replica: &Arc<Replica>) -> Result<()> {
    replica.background.repeat("counts", FLUSH_INTERVAL, replica, |replica| {
        let Some(counter) = &replica.counter else { return Ok(()) };
        counter.clock.compare_with(&counter.store);
        let flushed = counter.flush(CountWriter::add);
        flushed
            .map_err(|fault| fault.about("fleet counts stay in memory, and automatic halts cannot see them"))
    })
}
