//! Counting in memory, and handing the counts to the store away from any request.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use flotilla_feeds::CacheKey;
use flotilla_store::{CountWriter, Store};
use flotilla_workflows::Result;
use flotilla_workflows::fleet::{Batch, Poller, Tally};
use jiff::Timestamp;

use super::Replica;
use super::answers::Finished;
use super::view::View;

const FLUSH_INTERVAL: Duration = Duration::from_secs(3);

pub(crate) struct Counter {
    seen: Mutex<Batch>,
    writer: Mutex<CountWriter>,
}

impl Counter {
    pub(crate) fn new(store: Store) -> Self {
        Self { seen: Mutex::default(), writer: Mutex::new(CountWriter::new(store)) }
    }

    fn batch(&self) -> MutexGuard<'_, Batch> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn count<T>(&self, count: impl FnOnce(&mut Tally) -> T) -> T {
        count(self.batch().tally())
    }

    fn flush(&self, now: Timestamp) -> Result<()> {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        // Taken first, so that no poll waits while it is added up.
        let batch = std::mem::take(&mut *self.batch());
        writer.add(batch.finish(), now)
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
            let poller = Poller { have, install: cache_key.install(), cohort: cache_key.cohort(), served };
            let now = self.clock.now();
            counter.batch().poll(*kind, poller, |channel| view.site.catalogue(channel.as_str()), now);
        }
    }

    /// Hands the store what has been counted. Call it once more before the process ends.
    pub fn flush_counts(&self) -> Result<()> {
        self.counter.as_ref().map_or(Ok(()), |counter| counter.flush(self.clock.now()))
    }
}

/// Starts a thread that flushes for as long as the replica is in use.
pub(crate) fn keep_flushing(replica: &Arc<Replica>) -> Result<()> {
    replica.background.repeat("counts", FLUSH_INTERVAL, replica, |replica| {
        let flushed = replica.flush_counts();
        flushed
            .map_err(|fault| fault.about("fleet counts stay in memory, and automatic halts cannot see them"))
    })
}
