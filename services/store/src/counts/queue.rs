//! The counts that wait to be added to one part, and the write that adds them.

use flotilla_workflows::fleet::{Part, Tally};
use flotilla_workflows::{Code, Problem, Result};
use jiff::Timestamp;

use super::file::{CountFile, key};
use crate::backend::{Headers, Store, Written};

const SLOTS: u8 = 16;
/// Each sends a whole file, so a store that refuses them all must not get many.
const TRIES: usize = 4;
/// How many batches a file remembers.
const REMEMBERED: usize = 64;

#[derive(Default)]
pub(super) struct Queue {
    /// A batch that may or may not have arrived, with its id.
    sending: Option<(u64, Tally)>,
    waiting: Tally,
    /// When it last had its turn.
    pub(super) served: Option<Timestamp>,
}

impl Queue {
    pub(super) fn push(&mut self, tally: Tally, now: Timestamp) {
        self.waiting.absorb(tally, now);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sending.is_none() && self.waiting.is_empty()
    }

    /// After a failure nothing is lost: the next call sends it too.
    pub(super) fn send(&mut self, part: &Part, slots: &mut Slots, now: Timestamp) -> Result<()> {
        self.served = Some(now);
        while !self.is_empty() {
            let (id, batch) =
                self.sending.get_or_insert_with(|| (fastrand::u64(..), std::mem::take(&mut self.waiting)));
            slots.add(part, *id, batch, now)?;
            self.sending = None;
        }
        Ok(())
    }
}

/// The slot of each part that one replica writes to.
pub(super) struct Slots {
    pub(super) store: Store,
    chosen: std::collections::BTreeMap<Part, u8>,
    /// All that was sent, whether or not the store took it.
    pub(super) bytes_sent: u64,
}

impl Slots {
    pub(super) fn new(store: Store) -> Self {
        Self { store, chosen: Default::default(), bytes_sent: 0 }
    }

    fn add(&mut self, part: &Part, id: u64, batch: &Tally, now: Timestamp) -> Result<()> {
        for _ in 0..TRIES {
            let slot = self.chosen.get(part).copied().unwrap_or(0);
            match self.try_slot(part, slot, id, batch, now) {
                Ok(Written::Yes) => return Ok(()),
                Err(cause) if !cause.is(Code::CountsDamaged) => return Err(cause),
                Ok(Written::Conflict) | Err(_) => {
                    self.chosen.insert(part.clone(), (slot + fastrand::u8(1..SLOTS)) % SLOTS);
                }
            }
        }
        Err(Problem::environment("contended", format!("no slot of {part} took the fleet counts")))
    }

    fn try_slot(&mut self, part: &Part, slot: u8, id: u64, batch: &Tally, now: Timestamp) -> Result<Written> {
        let key = key(part, slot);
        let (mut file, tag) = CountFile::read(&self.store, &key)?;
        if file.batches.contains(&id) {
            return Ok(Written::Yes);
        }
        if part.holds_sums() {
            file.batches.insert(0, id);
            file.batches.truncate(REMEMBERED);
        }
        file.tally.absorb(batch.clone(), now);
        // The other part is written first, so a failure leaves a copy rather than a gap. Only samples spill.
        if let Some((other, spilled)) = part.spill(&mut file.tally) {
            self.add(&other, id, &spilled, now)?;
        }
        let bytes = file.encode(&key)?;
        self.bytes_sent += bytes.len() as u64;
        let written = self.store.write_if(&key, tag.as_ref(), &bytes, Headers::PRIVATE)?;
        let may_be_ours = written == Written::Conflict && part.holds_sums();
        if may_be_ours && CountFile::read(&self.store, &key)?.0.batches.contains(&id) {
            return Ok(Written::Yes);
        }
        Ok(written)
    }
}
