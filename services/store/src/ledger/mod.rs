//! The append-only, hash-chained, signed log, and the state that it folds into.

mod anchored;
pub(crate) mod audit;
mod key_rotation;
pub(crate) mod repair;
pub(crate) mod seal;
mod snapshot;

use std::sync::Arc;

use flotilla_signing::{Digest, PublicKey, Signer};
use flotilla_workflows::plan::Plan;
use flotilla_workflows::{Author, Code, Entry, Event, Problem, Result, State};
use jiff::Timestamp;

use crate::backend::together::MAX_REQUESTS;
use crate::backend::{Store, Written};
use anchored::Anchored;
use audit::Checkpoint;
use key_rotation::KIND;
use seal::{Seal, damaged, seal};
use snapshot::{Found, Snapshot};

pub(crate) const FOLDER: &str = "ledger";
pub(crate) const MAX_ENTRY_BYTES: u64 = 16 << 20;

/// A verified view of a store's ledger, up to the last entry read.
#[derive(Clone)]
pub struct Ledger {
    /// `anchor`, as a store.
    store: Store,
    anchor: Arc<Anchored>,
    state: State,
    head: Digest,
    /// The entry of the newest snapshot known to be of use.
    snapshot: u64,
    /// The entry at which the ledger was opened. No snapshot up to there was of more use.
    opened_at: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Appended {
    Entry(u64),
    /// Another writer took the slot. Refresh, and plan again.
    LostRace,
}

/// Padded, so that keys sort as their numbers do.
pub(crate) fn numbered(folder: &str, seq: u64) -> String {
    format!("{folder}/{seq:020}.json")
}

/// The numbers in a folder that are above `after`, in order.
pub(crate) fn numbers(store: &Store, folder: &str, after: u64) -> Result<Vec<u64>> {
    let keys = store.list(folder, &numbered(folder, after))?;
    Ok(keys
        .iter()
        .filter_map(|key| key.strip_prefix(folder)?.strip_prefix('/')?.strip_suffix(".json")?.parse().ok())
        .collect())
}

fn key(seq: u64) -> String {
    numbered(FOLDER, seq)
}

fn about_entry(seq: u64) -> impl Fn(Problem) -> Problem {
    move |problem| problem.about(format!("ledger entry {seq}"))
}

/// Checks one stored entry's signature and number, and returns it with its digest. `before` is the
/// key of the entry before it.
fn checked(bytes: &[u8], seq: u64, before: &PublicKey) -> Result<(Entry, Digest)> {
    let seal = Seal::parse(bytes).map_err(about_entry(seq))?;
    let (entry, _) = key_rotation::open(&seal, before).map_err(about_entry(seq))?;
    if entry.seq != seq {
        return Err(damaged(format!("ledger entry {seq} is a copy of entry {}", entry.seq)));
    }
    Ok((entry, seal.digest()))
}

/// For a change of the ledger's own, which no client sees and no rule judges.
fn plan_of(action: &str, summary: String, event: Event) -> Plan {
    let mut plan = Plan::default();
    plan.action = action.into();
    plan.summary = summary;
    plan.events.push(event);
    plan
}

fn sealed_entry(
    seq: u64,
    prev: Option<Digest>,
    plan: &Plan,
    author: &Author,
    key: &dyn Signer,
    at: Timestamp,
) -> Result<Vec<u8>> {
    let mut id = [0; 16];
    getrandom::fill(&mut id).map_err(Problem::io("get random bytes"))?;

    let bytes = seal(KIND, &plan.entry(seq, prev, hex::encode(id), author, at), key)?;
    if bytes.len() as u64 > MAX_ENTRY_BYTES {
        return Err(Problem::input(
            Code::TooLarge,
            format!("the change needs a ledger entry of over {MAX_ENTRY_BYTES} bytes"),
        ));
    }
    Ok(bytes)
}

impl Ledger {
    /// Whether the store holds any part of a ledger.
    pub fn exists(store: &Store) -> Result<bool> {
        Ok(store.stat(&key(1))?.is_some() || !store.list(FOLDER, "")?.is_empty())
    }

    /// Writes the first entry, unless another writer just did, and opens the ledger.
    pub fn create(
        store: Store,
        plan: &Plan,
        author: &Author,
        signer: &dyn Signer,
        at: Timestamp,
    ) -> Result<Self> {
        let _either_way = store.create(&key(1), &sealed_entry(1, None, plan, author, signer, at)?)?;
        Self::open(store, Some(&signer.public()))
    }

    /// Reads and checks the newest good snapshot, and the entries after it. Without `trusted`, it
    /// believes the key in the first entry.
    pub fn open(store: Store, trusted: Option<&PublicKey>) -> Result<Self> {
        let (first, snapshots) = store.both(|| Self::first(store.clone()), || snapshot::list(&store));
        let mut ledger = first?;
        let (newest, other_versions) = ledger.find_snapshot(snapshots?);
        let resumed = match newest {
            Some(snapshot) => ledger.resume_from(snapshot)?,
            None => None,
        };
        let read = match resumed {
            Some(resumed) => {
                ledger = resumed;
                Ok(())
            }
            None => ledger.last_stored().and_then(|last| ledger.read_to(last)),
        };
        key_rotation::check_trusted(&ledger.state, trusted, &ledger.store)?;
        read?;
        for witness in other_versions {
            if witness.verify(&ledger.state).is_ok() {
                ledger.confirm(&witness.seen, "a snapshot")?;
            }
        }
        ledger.opened_at = ledger.state.seq();
        Ok(ledger)
    }

    /// The newest snapshot that can be used, and the newer ones of other versions.
    fn find_snapshot(&self, listed: Vec<u64>) -> (Option<Snapshot>, Vec<snapshot::Witness>) {
        let mut other_versions = Vec::new();
        for seq in listed.into_iter().rev() {
            match snapshot::read(&self.store, seq) {
                Ok(Found::Current(found)) if self.hands_over_to(&found.state) => {
                    return (Some(*found), other_versions);
                }
                Ok(Found::OtherVersion(witness)) => other_versions.push(witness),
                // A snapshot is only a short cut, so one that cannot be read is passed over.
                Ok(Found::Current(_) | Found::Nothing) | Err(_) => {}
            }
        }
        (None, other_versions)
    }

    /// The whole ledger, read from a snapshot onwards. `None` if the snapshot proves nothing.
    fn resume_from(&self, found: Snapshot) -> Result<Option<Self>> {
        let seen = found.checkpoint();
        let signer = found.state.ledger_key().clone();
        let mut resumed =
            Self { state: found.state, head: seen.digest, snapshot: seen.entry, ..self.clone() };
        let (confirmed, last) =
            self.store.both(|| resumed.confirm(&seen, "a snapshot"), || resumed.last_stored());
        confirmed?;
        resumed.read_to(last?)?;
        // A key that has been replaced may have leaked.
        Ok((*resumed.state.ledger_key() == signer).then_some(resumed))
    }

    /// Whether the store's entries lead from this ledger's first key to the key of `claimed`.
    fn hands_over_to(&self, claimed: &State) -> bool {
        let holds = |(seq, before): &(u64, PublicKey)| {
            let bytes = self.store.read(&key(*seq), MAX_ENTRY_BYTES).ok()??;
            let (entry, heir) = key_rotation::open(&Seal::parse(&bytes).ok()?, before).ok()?;
            // A snapshot must not hide that a key gave no consent.
            (key_rotation::usurper(&entry).is_none() || claimed.ledger_key_lost_at() >= Some(*seq))
                .then_some(heir)
        };
        let earlier = claimed.earlier_ledger_keys();
        let proven = [Some(self.state.ledger_key().clone())].into_iter().chain(earlier.iter().map(holds));
        proven.eq(earlier.iter().map(|(_, key)| key).chain([claimed.ledger_key()]).cloned().map(Some))
    }

    /// The ledger just after its first entry, whose key it believes.
    pub fn first(store: Store) -> Result<Self> {
        let Some(bytes) = store.read(&key(1), MAX_ENTRY_BYTES)? else {
            return Err(match Self::exists(&store)? {
                true => damaged("ledger entry 1 is missing"),
                false => Problem::input("not_initialized", format!("there is no ledger in {store}"))
                    .hint("run: flotilla init"),
            });
        };
        let seal = Seal::parse(&bytes).map_err(about_entry(1))?;
        let claimed: Entry = seal.peek().map_err(about_entry(1))?;
        let state = State::begin(&claimed.events, claimed.at)?;
        let (_, head) = checked(&bytes, 1, state.ledger_key_at(0))?;
        let anchor = Arc::new(Anchored::new(store, &bytes));
        Ok(Self { store: anchor.clone(), anchor, state, head, snapshot: 0, opened_at: 0 })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// It refuses every write once it no longer holds this ledger.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Folds in the next entry and returns it, if there is one. A bad entry changes nothing.
    pub fn advance(&mut self) -> Result<Option<Entry>> {
        let Some(bytes) = self.stored(self.state.seq() + 1)? else { return Ok(None) };
        let (entry, digest) = self.next_entry(&bytes)?;
        self.state = self.state.with(&entry.events, entry.at)?;
        self.head = digest;
        Ok(Some(entry))
    }

    /// Folds in the entries that follow, up to the first that is missing. If one is bad, the
    /// ledger is left just before it.
    pub fn advance_all(&mut self) -> Result<()> {
        match self.advance()? {
            Some(_) => self.advance_to(self.last_stored()?),
            None => Ok(()),
        }
    }

    /// Unlike [`Ledger::advance`], it reads many entries at once, and copies the state only once.
    pub(crate) fn advance_to(&mut self, last: u64) -> Result<()> {
        let start = self.clone();
        while self.state.seq() < last {
            let numbers = Vec::from_iter((self.state.seq() + 1..=last).take(MAX_REQUESTS));
            for read in self.store.each(&numbers, |seq| self.stored(*seq)) {
                let Some(bytes) = read? else { return Ok(()) };
                let (entry, digest) = self.next_entry(&bytes)?;
                if let Err(fault) = self.state.apply(&entry.events, entry.at) {
                    // The state now holds a part of the entry.
                    *self = start;
                    self.advance_to(entry.seq - 1)?;
                    return Err(fault);
                }
                self.head = digest;
            }
        }
        Ok(())
    }

    fn stored(&self, seq: u64) -> Result<Option<Vec<u8>>> {
        self.store.read(&key(seq), MAX_ENTRY_BYTES)
    }

    /// Checks the stored bytes of the next entry against the chain, and returns it with its digest.
    fn next_entry(&self, bytes: &[u8]) -> Result<(Entry, Digest)> {
        let seq = self.state.seq() + 1;
        let (entry, digest) = checked(bytes, seq, self.state.ledger_key())?;
        if entry.prev != Some(self.head) {
            return Err(damaged(format!("ledger entry {seq} does not follow from entry {}", seq - 1)));
        }
        // Opening judges such an entry by the pinned key, once it has read to the end.
        if let Some(key) = key_rotation::usurper(&entry).filter(|_| self.opened_at > 0) {
            return Err(key_rotation::taken_over(&self.store, seq, key));
        }
        Ok((entry, digest))
    }

    /// Fails unless the store still holds the last entry read. Otherwise it has gone, or was swapped
    /// or restored, and its lack of new entries means nothing.
    pub fn confirm_end(&self) -> Result<()> {
        self.confirm(&self.checkpoint(), "this process").or_else(|lost| self.anchor.check().and(Err(lost)))
    }

    /// Makes sure that this is the store's newest state.
    pub fn catch_up(&mut self) -> Result<()> {
        let (confirmed, last) = self.store.both(|| self.confirm_end(), || self.last_stored());
        confirmed?;
        self.read_to(last?)
    }

    /// The highest entry in the store. A listing may lag, so it also asks for the next entry by name.
    fn last_stored(&self) -> Result<u64> {
        let seq = self.state.seq();
        let (listed, next) =
            self.store.both(|| numbers(&self.store, FOLDER, seq), || self.store.stat(&key(seq + 1)));
        Ok(listed?.pop().or(next?.map(|_| seq + 1)).unwrap_or(seq))
    }

    /// Folds in every entry up to `last`, and fails at a gap.
    ///
    /// A writer that mistook a lost entry for the end would fill the gap and fork history.
    fn read_to(&mut self, last: u64) -> Result<()> {
        self.advance_to(last)?;
        if self.state.seq() < last {
            let missing = self.state.seq() + 1;
            return Err(damaged(format!("ledger entry {missing} is missing, though entry {last} exists")));
        }
        Ok(())
    }

    /// Commits a plan as the next entry, if that slot is still free.
    pub fn append(
        &mut self,
        plan: &Plan,
        author: &Author,
        signer: &dyn Signer,
        at: Timestamp,
    ) -> Result<Appended> {
        // An entry can never be taken back, so one that would not replay must not be written.
        let after = self.state.with(&plan.events, at)?;
        if after.moved_to().is_some() {
            self.check_not_sealed()?;
        }
        if signer.public() != *after.ledger_key() {
            return Err(Problem::refused(
                "wrong_key",
                format!("this is not the key of the ledger in {}", self.store),
            ));
        }

        let seq = self.state.seq() + 1;
        let bytes = sealed_entry(seq, Some(self.head), plan, author, signer, at)?;
        let in_doubt = |cause: Problem| {
            if !cause.is(Code::Io) {
                return cause;
            }
            cause
                .about(format!("entry {seq} may or may not have been committed"))
                .hint("run the same command again; it does only what is still undone")
        };
        self.confirm_end()?;
        if self.anchor.unchecked().create(&key(seq), &bytes).map_err(in_doubt)? == Written::Conflict {
            return Ok(Appended::LostRace);
        }
        // The store may have changed just before the write, which then went nowhere that counts.
        self.confirm_end().map_err(in_doubt)?;
        let (entry, digest) = checked(&bytes, seq, self.state.ledger_key())?;
        self.state = self.state.with(&entry.events, entry.at)?;
        self.head = digest;
        Ok(Appended::Entry(seq))
    }

    /// Hands the ledger to `new`, if the next slot is still free. `old` is `None` if that key is lost.
    pub fn rotate(
        &mut self,
        old: Option<&dyn Signer>,
        new: &dyn Signer,
        author: &Author,
        at: Timestamp,
    ) -> Result<Appended> {
        if old.is_some_and(|old| old.public() != *self.state.ledger_key()) {
            return Err(Problem::refused("wrong_key", "the ledger key was replaced meanwhile"));
        }
        let plan = match old {
            Some(old) => plan_of(
                "keys",
                "rotate the ledger key".into(),
                key_rotation::handover(old, new.public(), self.head)?,
            ),
            None => plan_of(
                "keys",
                "replace the lost ledger key".into(),
                Event::LedgerKeyReplaced { key: new.public() },
            ),
        };
        let appended = self.append(&plan, author, new, at)?;
        if appended != Appended::LostRace && self.state.seq() >= snapshot::INTERVAL {
            // The old key's snapshots no longer count. Without this one, readers only start more slowly.
            drop(snapshot::write(&self.store, &self.state, self.head, new));
        }
        Ok(appended)
    }

    pub fn check_not_sealed(&self) -> Result<()> {
        let Some(address) = self.state.moved_to() else { return Ok(()) };
        let message = format!("{} is sealed, since the store has moved to {address}", self.store);
        Err(Problem::refused("store_moved", message).hint(format!("put store = {address:?} in the config")))
    }

    /// Seals this store, or with no address, opens a copy of a sealed one.
    pub fn note_move(
        &mut self,
        to: Option<String>,
        signer: &dyn Signer,
        author: &Author,
        at: Timestamp,
    ) -> Result<Appended> {
        let summary = if to.is_some() { "seal the old store" } else { "go on in the new store" };
        self.append(&plan_of("move", summary.into(), Event::StoreMoved { to }), author, signer, at)
    }

    /// Reads one earlier entry, checking its signature.
    pub fn entry(&self, seq: u64) -> Result<Entry> {
        Ok(self.find(seq)?.ok_or_else(|| damaged(format!("ledger entry {seq} is missing")))?.0)
    }

    fn find(&self, seq: u64) -> Result<Option<(Entry, Digest)>> {
        let Some(bytes) = self.stored(seq)? else { return Ok(None) };
        let (entry, digest) = checked(&bytes, seq, self.state.ledger_key_at(seq.saturating_sub(1)))?;
        if key_rotation::usurper(&entry).is_some_and(|key| key != self.state.ledger_key_at(seq)) {
            return Err(damaged(format!("ledger entry {seq} is not signed by the ledger key")));
        }
        Ok(Some((entry, digest)))
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::new(self.state.seq(), self.head)
    }

    /// Fails unless the store still holds the entry that `witness` saw. A chain cannot show by
    /// itself that its end is gone.
    pub fn confirm(&self, seen: &Checkpoint, witness: &str) -> Result<()> {
        let what = match self.find(seen.entry)? {
            Some((_, digest)) if digest == seen.digest => return Ok(()),
            Some(_) => "the ledger holds a different one",
            None => "the ledger does not hold it",
        };
        let message = format!(
            "{witness} has seen entry {}, but {what}: the end of the ledger was lost, or this is another ledger",
            seen.entry
        );
        Err(Problem::environment(Code::LedgerTailLost, message)
            .hint("restore the missing entries; only if they are gone for good, run: flotilla repair --lost-entries"))
    }

    /// Writes a snapshot if enough entries have passed since the last.
    pub fn snapshot_if_due(&mut self, signer: &dyn Signer) -> Result<()> {
        let seq = self.state.seq();
        let is_due = |last: u64| seq >= last.saturating_add(snapshot::INTERVAL);
        if is_due(self.snapshot) {
            // Another writer may have made one since this ledger was opened.
            let is_new = |known: &u64| self.opened_at < *known && *known <= seq;
            self.snapshot = snapshot::list(&self.store)?.into_iter().rfind(is_new).unwrap_or(self.snapshot);
        }
        if is_due(self.snapshot) {
            snapshot::write(&self.store, &self.state, self.head, signer)?;
            self.snapshot = self.state.seq();
        }
        Ok(())
    }
}
