//! The append-only, hash-chained, signed log, and the state that it folds into.

use flotilla_signing::{Digest, EdKey, PublicKey};
use flotilla_workflows::plan::Plan;
use flotilla_workflows::{Entry, Problem, Result, State};
use jiff::{Timestamp, Unit};

use crate::seal::{Seal, damaged, seal};
use crate::{Created, Store};

const KIND: &str = "ledger entry";
const FOLDER: &str = "ledger";
const MAX_ENTRY_BYTES: u64 = 16 << 20;

/// A verified view of a store's ledger, up to the last entry read.
#[derive(Clone)]
pub struct Ledger {
    store: Store,
    state: State,
    head: Digest,
}

/// Who makes a change, and why.
#[derive(Debug, Clone)]
pub struct Author {
    pub actor: String,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Appended {
    Entry(u64),
    /// Another writer took the slot. Refresh, and plan again.
    LostRace,
}

fn key(seq: u64) -> String {
    format!("{FOLDER}/{seq:020}.json")
}

fn about_entry(seq: u64) -> impl Fn(Problem) -> Problem {
    move |problem| problem.about(format!("ledger entry {seq}"))
}

/// Checks one stored entry's signature and number, and returns it with its digest.
fn checked(bytes: &[u8], seq: u64, key: &PublicKey) -> Result<(Entry, Digest)> {
    let seal = Seal::parse(bytes).map_err(about_entry(seq))?;
    let entry: Entry = seal.open(KIND, key).map_err(about_entry(seq))?;
    if entry.seq != seq {
        return Err(damaged(format!("ledger entry {seq} is a copy of entry {}", entry.seq)));
    }
    Ok((entry, seal.digest()))
}

fn sealed_entry(
    seq: u64,
    prev: Option<Digest>,
    plan: &Plan,
    author: &Author,
    key: &EdKey,
) -> Result<Vec<u8>> {
    let mut id = [0; 16];
    getrandom::fill(&mut id).map_err(Problem::io("get random bytes"))?;
    let now = Timestamp::now();
    let entry = Entry {
        seq,
        prev,
        id: hex::encode(id),
        at: now.round(Unit::Millisecond).unwrap_or(now),
        actor: author.actor.clone(),
        action: plan.action.clone(),
        summary: plan.summary.clone(),
        reason: author.reason.clone(),
        waivers: plan.waivers.clone(),
        events: plan.events.clone(),
    };
    let bytes = seal(KIND, &entry, key)?;
    if bytes.len() as u64 > MAX_ENTRY_BYTES {
        return Err(Problem::input(
            "too_large",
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
    pub fn create(store: Store, plan: &Plan, author: &Author, signer: &EdKey) -> Result<Self> {
        let _either_way = store.create(&key(1), &sealed_entry(1, None, plan, author, signer)?)?;
        Self::open(store, Some(&signer.public()))
    }

    /// Reads and checks the whole ledger. Without `trusted`, it believes the key in the first entry.
    pub fn open(store: Store, trusted: Option<&PublicKey>) -> Result<Self> {
        let mut ledger = Self::first(store, trusted)?;
        ledger.catch_up()?;
        Ok(ledger)
    }

    /// The ledger just after its first entry.
    pub fn first(store: Store, trusted: Option<&PublicKey>) -> Result<Self> {
        let Some(bytes) = store.read(&key(1), MAX_ENTRY_BYTES)? else {
            return Err(match Self::exists(&store)? {
                true => damaged("ledger entry 1 is missing"),
                false => Problem::input("not_initialized", format!("there is no ledger in {store}"))
                    .hint("run: flotilla init"),
            });
        };
        let seal = Seal::parse(&bytes).map_err(about_entry(1))?;
        let state = State::begin(&seal.peek().map_err(about_entry(1))?)?;
        if trusted.is_some_and(|trusted| trusted != state.ledger_key()) {
            let message =
                format!("the ledger in {store} was started with another key, {}", state.ledger_key());
            return Err(Problem::environment("wrong_ledger", message)
                .hint("check the store's address and the ledger key"));
        }
        let (_, head) = checked(&bytes, 1, state.ledger_key())?;
        Ok(Self { store, state, head })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Folds in the next entry and returns it, if there is one. A forged entry changes nothing.
    pub fn advance(&mut self) -> Result<Option<Entry>> {
        let bytes = self.store.read(&key(self.state.seq() + 1), MAX_ENTRY_BYTES)?;
        bytes.map(|bytes| self.fold(&bytes)).transpose()
    }

    fn fold(&mut self, bytes: &[u8]) -> Result<Entry> {
        let seq = self.state.seq() + 1;
        let (entry, digest) = checked(bytes, seq, self.state.ledger_key())?;
        if entry.prev != Some(self.head) {
            return Err(damaged(format!("ledger entry {seq} does not follow from entry {}", seq - 1)));
        }
        self.state.apply(&entry.events, entry.at)?;
        self.head = digest;
        Ok(entry)
    }

    /// Folds in every entry that follows, and fails if the ledger goes on after a gap.
    ///
    /// A writer that mistook a lost entry for the end would fill the gap and fork history.
    pub fn catch_up(&mut self) -> Result<()> {
        while self.advance()?.is_some() {}
        let later = self.store.list(FOLDER, &key(self.state.seq()))?;
        let last = later
            .iter()
            .filter_map(|key| key.strip_prefix("ledger/")?.strip_suffix(".json")?.parse().ok())
            .max();
        while let Some(last) = last.filter(|last| self.state.seq() < *last) {
            if self.advance()?.is_none() {
                return Err(damaged(format!(
                    "ledger entry {} is missing, though entry {last} exists",
                    self.state.seq() + 1
                )));
            }
        }
        Ok(())
    }

    /// Commits a plan as the next entry, if that slot is still free.
    pub fn append(&mut self, plan: &Plan, author: &Author, signer: &EdKey) -> Result<Appended> {
        if signer.public() != *self.state.ledger_key() {
            return Err(Problem::refused(
                "wrong_key",
                format!("this is not the key of the ledger in {}", self.store),
            ));
        }
        // An entry can never be taken back, so one that would not replay must not be written.
        self.state.with(&plan.events, Timestamp::now())?;
        let seq = self.state.seq() + 1;
        let bytes = sealed_entry(seq, Some(self.head), plan, author, signer)?;
        match self.store.create(&key(seq), &bytes)? {
            Created::Yes => self.fold(&bytes).map(|_| Appended::Entry(seq)),
            Created::Taken => Ok(Appended::LostRace),
        }
    }

    /// Reads one earlier entry, checking its signature.
    pub fn entry(&self, seq: u64) -> Result<Entry> {
        let bytes = self.store.read(&key(seq), MAX_ENTRY_BYTES)?;
        let bytes = bytes.ok_or_else(|| damaged(format!("ledger entry {seq} is missing")))?;
        Ok(checked(&bytes, seq, self.state.ledger_key())?.0)
    }
}
