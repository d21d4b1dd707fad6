//! Fleet counts in the store.
//!
//! Each replica adds what it has seen to one of a few slots, by a conditional write, and moves to
//! another when it meets a rival. The sum of the slots is the fleet. So replicas may come and go,
//! and nothing is left to clean up.

use flotilla_workflows::fleet::Tally;
use flotilla_workflows::{Code, Problem, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backend::{Headers, Store, Tag, Written};

const FORMAT: u32 = 1;
const FOLDER: &str = "fleet";
const SLOTS: u8 = 16;
const MAX_SLOT_BYTES: u64 = 256 << 20;
/// How many batches a slot remembers, so that one whose reply was lost is not added twice.
const REMEMBERED: usize = 64;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Slot {
    format: u32,
    batches: Vec<u64>,
    tally: Tally,
}

fn read_slot(store: &Store, key: &str) -> Result<(Slot, Option<Tag>)> {
    let Some((bytes, tag)) = store.read_tagged(key, MAX_SLOT_BYTES)? else {
        return Ok((Slot { format: FORMAT, batches: Vec::new(), tally: Tally::default() }, None));
    };
    let unreadable = || {
        let problem = Problem::environment(
            Code::CountsDamaged,
            format!("{key} is damaged, or from a newer Flotilla, and is left out of the counts"),
        );
        problem.hint("if it is damaged, delete it")
    };
    let slot = serde_json::from_slice::<Slot>(&bytes).ok().filter(|slot| slot.format == FORMAT);
    Ok((slot.ok_or_else(unreadable)?, Some(tag)))
}

/// The counts of every replica, and a problem for each slot that had to be left out.
pub fn read_counts(store: &Store, now: Timestamp) -> Result<(Tally, Vec<Problem>)> {
    let mut sum = Tally::default();
    let mut faults = Vec::new();
    for key in store.list(FOLDER, "")? {
        match read_slot(store, &key) {
            Ok((slot, _)) => sum.absorb(slot.tally, now),
            Err(cause) if cause.is(Code::Io) => return Err(cause),
            Err(cause) => faults.push(cause),
        }
    }
    Ok((sum, faults))
}

/// Adds one replica's counts to the store.
pub struct CountWriter {
    store: Store,
    slot: u8,
    /// A batch that may or may not have arrived, with its id.
    sending: Option<(u64, Tally)>,
    waiting: Tally,
}

impl CountWriter {
    pub fn new(store: Store) -> Self {
        Self { store, slot: 0, sending: None, waiting: Tally::default() }
    }

    /// After a failure nothing is lost: the next call sends it too.
    pub fn add(&mut self, seen: Tally, now: Timestamp) -> Result<()> {
        self.waiting.absorb(seen, now);
        self.send(now)?;
        self.sending =
            (!self.waiting.is_empty()).then(|| (fastrand::u64(..), std::mem::take(&mut self.waiting)));
        self.send(now)
    }

    fn send(&mut self, now: Timestamp) -> Result<()> {
        let Some((id, batch)) = &self.sending else { return Ok(()) };
        for _ in 0..SLOTS {
            match self.try_slot(*id, batch, now) {
                Ok(true) => {
                    self.sending = None;
                    return Ok(());
                }
                Err(cause) if !cause.is(Code::CountsDamaged) => return Err(cause),
                _ => self.slot = (self.slot + fastrand::u8(1..SLOTS)) % SLOTS,
            }
        }
        Err(Problem::environment("contended", "no slot for fleet counts was free"))
    }

    /// Whether the present slot holds the batch afterwards.
    fn try_slot(&self, id: u64, batch: &Tally, now: Timestamp) -> Result<bool> {
        let key = format!("{FOLDER}/{:02}.json", self.slot);
        let (mut slot, tag) = read_slot(&self.store, &key)?;
        if slot.batches.contains(&id) {
            return Ok(true);
        }
        slot.batches.insert(0, id);
        slot.batches.truncate(REMEMBERED);
        slot.tally.absorb(batch.clone(), now);
        let bytes = serde_json::to_vec(&slot).map_err(Problem::io("write fleet counts"))?;
        Ok(self.store.write_if(&key, tag.as_ref(), &bytes, Headers::PRIVATE)? == Written::Yes
            || read_slot(&self.store, &key)?.0.batches.contains(&id))
    }
}
