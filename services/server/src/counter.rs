//! Counting in memory, and handing the counts to the store away from any request.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::{HeaderMap, header};
use flotilla_compat::Version;
use flotilla_feeds::{Poll, Site};
use flotilla_store::{CountWriter, Store};
use flotilla_workflows::fleet::{Poller, Served, Tally};
use flotilla_workflows::{Problem, Result};
use jiff::Timestamp;

use crate::Replica;

const FLUSH_INTERVAL: Duration = Duration::from_secs(3);

pub(crate) struct Counter {
    seen: Mutex<Tally>,
    writer: Mutex<CountWriter>,
}

/// One question per component: a feed that all platforms share asks for each, but has one reader.
pub(crate) fn one_each(served: Vec<Served>) -> Vec<Served> {
    let mut by_component = BTreeMap::new();
    for one in served {
        by_component
            .entry(one.component.clone())
            .and_modify(|held: &mut Served| {
                held.client.platform = None;
                held.offer = held.offer.take().max(one.offer.clone());
            })
            .or_insert(one);
    }
    by_component.into_values().collect()
}

/// Sparkle and WinSparkle send `Name/VERSION Sparkle/...`. It is good enough to count by, not to decide by.
fn version_in_agent(headers: &HeaderMap) -> Option<Version> {
    let (app, _) = headers.get(header::USER_AGENT)?.to_str().ok()?.split_once("Sparkle/")?;
    app.rsplit_once('/')?.1.split(' ').next()?.parse().ok()
}

impl Counter {
    pub(crate) fn new(store: Store) -> Self {
        Self { seen: Mutex::default(), writer: Mutex::new(CountWriter::new(store)) }
    }

    pub(crate) fn count<T>(&self, count: impl FnOnce(&mut Tally) -> T) -> T {
        count(&mut self.seen.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn poll(&self, site: &Site, poll: &Poll, served: &[Served], headers: &HeaderMap) {
        let (now, said) = (Timestamp::now(), version_in_agent(headers));
        let poller = Poller {
            have: &poll.client.have,
            install: poll.install,
            cohort: poll.client.cohort,
            said: said.as_ref(),
        };
        self.count(|tally| {
            for together in served.chunk_by(|a, b| a.channel == b.channel) {
                site.catalogue(together[0].channel.as_str())
                    .into_iter()
                    .for_each(|catalogue| tally.poll(catalogue, together, poller, now));
            }
        });
    }

    fn flush(&self) -> Result<()> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner).add(self.count(std::mem::take))
    }
}

impl Replica {
    /// Hands the store what has been counted. Call it once more before the process ends.
    pub fn flush_counts(&self) -> Result<()> {
        self.counter.as_ref().map_or(Ok(()), Counter::flush)
    }
}

/// Starts a thread that flushes for as long as the replica is in use.
pub(crate) fn keep_flushing(replica: &Arc<Replica>) -> Result<()> {
    let replica = Arc::downgrade(replica);
    let run = move || {
        let mut was_failing = false;
        loop {
            std::thread::sleep(FLUSH_INTERVAL);
            let Some(replica) = replica.upgrade() else { return };
            let fault = replica.flush_counts().err();
            if let Some(fault) = fault.as_ref().filter(|_| !was_failing) {
                tracing::error!(code = %fault.code, "fleet counts stay in memory, and automatic halts cannot see them: {fault}");
            }
            was_failing = fault.is_some();
            replica
                .metrics
                .duty_failing
                .get_or_create(&[("duty", "counts".to_owned())])
                .set(was_failing.into());
        }
    };
    std::thread::Builder::new()
        .name("counts".into())
        .spawn(run)
        .map(drop)
        .map_err(Problem::io("start a thread"))
}
