//! A small note by which replicas say whether their counts reach the store.

use flotilla_workflows::{Problem, Result};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::backend::{Headers, Store, Tag, Written};

pub(super) const KEY: &str = "fleet/pulse.json";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 64 << 10;
const MAX_MESSAGE_CHARS: usize = 1000;
const INTERVAL: SignedDuration = SignedDuration::from_mins(5);
/// After three intervals, what a replica has said no longer holds.
const LIFE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pulse {
    format: u32,
    /// When some replica last wrote this.
    pub at: Timestamp,
    failure: Option<Failure>,
    /// When a replica last refused a report, because its address had sent too many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dropped_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Failure {
    /// Random. Only that replica can say that it has recovered.
    replica: u32,
    at: Timestamp,
    message: String,
}

impl Pulse {
    /// `None` if no replica has left one.
    pub fn read(store: &Store) -> Result<Option<Self>> {
        Ok(Self::read_tagged(store)?.0)
    }

    /// One that cannot be understood is as good as none, and the next replica replaces it.
    fn read_tagged(store: &Store) -> Result<(Option<Self>, Option<Tag>)> {
        let (bytes, tag) = store.read_tagged(KEY, MAX_BYTES)?.unzip();
        let pulse = bytes.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        Ok((pulse.filter(|pulse| pulse.format == FORMAT), tag))
    }

    pub fn is_recent(&self, now: Timestamp) -> bool {
        now.duration_since(self.at) < LIFE
    }

    pub fn has_dropped_reports(&self, now: Timestamp) -> bool {
        self.dropped_at.is_some_and(|at| now.duration_since(at) < LIFE)
    }

    /// Why some replica cannot store its counts.
    pub fn failure(&self, now: Timestamp) -> Option<&str> {
        let recent = self.failure.as_ref().filter(|failure| now.duration_since(failure.at) < LIFE);
        recent.map(|failure| failure.message.as_str())
    }
}

pub(super) struct PulseWriter {
    replica: u32,
    written: Option<Timestamp>,
    was_failing: bool,
    pub(super) dropped_at: Option<Timestamp>,
    /// The same, as it was last written.
    told_dropped_at: Option<Timestamp>,
}

impl PulseWriter {
    pub(super) fn new() -> Self {
        Self {
            replica: fastrand::u32(..),
            written: None,
            was_failing: false,
            dropped_at: None,
            told_dropped_at: None,
        }
    }

    /// Writes when a failure begins or ends, when reports begin to be dropped, and otherwise once in each interval.
    pub(super) fn note(&mut self, store: &Store, failure: Option<&Problem>, now: Timestamp) -> Result<()> {
        let is_due = self.written.is_none_or(|written| now.duration_since(written).abs() >= INTERVAL);
        let is_news =
            |at: Timestamp| self.told_dropped_at.is_none_or(|told| at.duration_since(told) >= INTERVAL);
        if !is_due && self.was_failing == failure.is_some() && !self.dropped_at.is_some_and(is_news) {
            return Ok(());
        }
        let (earlier, tag) = Pulse::read_tagged(store)?;
        let dropped_at = self.dropped_at.max(earlier.as_ref().and_then(|pulse| pulse.dropped_at));
        let others =
            earlier.and_then(|pulse| pulse.failure).filter(|failure| failure.replica != self.replica);
        let own = failure.map(|cause| Failure {
            replica: self.replica,
            at: now,
            message: cause.message.chars().take(MAX_MESSAGE_CHARS).collect(),
        });
        let pulse = Pulse { format: FORMAT, at: now, failure: own.or(others), dropped_at };
        let bytes = serde_json::to_vec(&pulse).map_err(Problem::io("write the pulse of the fleet counts"))?;
        // After a lost race it is still due.
        if store.write_if(KEY, tag.as_ref(), &bytes, Headers::PRIVATE)? == Written::Yes {
            self.written = Some(now);
            self.was_failing = failure.is_some();
            self.told_dropped_at = self.dropped_at;
        }
        Ok(())
    }
}
