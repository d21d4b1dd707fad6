//! Deciding which of a replica's counts are stored when.

use std::collections::BTreeMap;

use flotilla_workflows::fleet::{Part, Tally};
use flotilla_workflows::{Problem, Result};
use jiff::Timestamp;

use super::allowance::Allowance;
use super::pulse::PulseWriter;
use super::queue::{Queue, Slots};
use crate::backend::Store;

/// After so much, one call starts on no further part.
const MOST_BYTES_AT_ONCE: u64 = 1 << 20;

/// Adds one replica's counts to the store.
pub struct CountWriter {
    slots: Slots,
    /// The reports that it has queued for automatic halts, so that each is written there once.
    known_reports: Tally,
    new_reports: Queue,
    /// These take turns, as the allowance permits.
    queues: BTreeMap<Part, Queue>,
    allowance: Allowance,
    /// Why a part's last turn failed.
    failures: BTreeMap<Part, Problem>,
    pulse: PulseWriter,
}

impl CountWriter {
    pub fn new(store: Store) -> Self {
        Self {
            slots: Slots::new(store),
            known_reports: Tally::default(),
            new_reports: Queue::default(),
            queues: BTreeMap::new(),
            allowance: Allowance::new(),
            failures: BTreeMap::new(),
            pulse: PulseWriter::new(),
        }
    }

    /// Stores new reports at once, and as much of the rest as the allowance permits. What is not
    /// stored stays in memory. It fails for as long as the last turn of any part has failed.
    pub fn add(&mut self, seen: Tally, now: Timestamp) -> Result<()> {
        self.queue(seen, now);
        let reports = self.new_reports.send(&Part::NEW_REPORTS, &mut self.slots, now);
        // New reports may come while one part is written, and must not wait for many more.
        let began = self.slots.bytes_sent;
        for part in self.waiting_parts() {
            if !self.allowance.has_room(now) || self.slots.bytes_sent - began > MOST_BYTES_AT_ONCE {
                break;
            }
            self.take_turn(part, now);
        }
        self.conclude(reports, now)
    }

    /// Stores everything, whatever the allowance.
    pub fn finish(&mut self, seen: Tally, now: Timestamp) -> Result<()> {
        self.queue(seen, now);
        let reports = self.new_reports.send(&Part::NEW_REPORTS, &mut self.slots, now);
        for part in self.waiting_parts() {
            self.take_turn(part, now);
        }
        self.conclude(reports, now)
    }

    /// Says that a report was refused, because its address had sent too many.
    pub fn note_dropped_report(&mut self, now: Timestamp) {
        self.pulse.dropped_at = Some(now);
    }

    /// How many bytes of counts it has sent to the store.
    pub fn bytes_sent(&self) -> u64 {
        self.slots.bytes_sent
    }

    fn queue(&mut self, seen: Tally, now: Timestamp) {
        self.new_reports.push(self.known_reports.learn_reports(&seen), now);
        for (part, tally) in seen.into_parts() {
            self.queues.entry(part).or_default().push(tally, now);
        }
    }

    /// The one whose turn is longest ago comes first.
    fn waiting_parts(&self) -> Vec<Part> {
        let mut waiting = Vec::from_iter(self.queues.iter().filter(|(_, queue)| !queue.is_empty()));
        waiting.sort_by_key(|(_, queue)| queue.served);
        waiting.into_iter().map(|(part, _)| part.clone()).collect()
    }

    fn take_turn(&mut self, part: Part, now: Timestamp) {
        let before = self.slots.bytes_sent;
        let sent = self.queues.entry(part.clone()).or_default().send(&part, &mut self.slots, now);
        self.allowance.spend(self.slots.bytes_sent - before);
        match sent {
            Ok(()) => self.failures.remove(&part),
            Err(cause) => self.failures.insert(part, cause),
        };
    }

    fn conclude(&mut self, reports: Result<()>, now: Timestamp) -> Result<()> {
        let failure = reports.err().or_else(|| self.failures.values().next().cloned());
        let noted = self.pulse.note(&self.slots.store, failure.as_ref(), now);
        failure.map_or(noted, Err)
    }
}
