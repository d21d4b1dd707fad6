//! Where the time comes from: this machine's clock, for as long as it agrees with the store's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use flotilla_store::Store;
use flotilla_workflows::{Problem, Result};
use jiff::{SignedDuration, Timestamp};

/// Far more than a slow reply or a date in whole seconds can explain.
const TOLERANCE: SignedDuration = SignedDuration::from_mins(2);
/// How long an answer of the store is used before it is asked again.
const READING_LIFE: Duration = Duration::from_secs(60);
/// The same while the clocks differ. The count since the reading stands still while a machine sleeps.
const DOUBTED_READING_LIFE: Duration = Duration::from_secs(1);

/// A program picks one, and hands it to everything that needs to know the time.
#[derive(Debug, Clone, Copy)]
pub struct Clock(pub fn() -> Timestamp);

impl Clock {
    pub const SYSTEM: Self = Self(Timestamp::now);

    pub fn now(self) -> Timestamp {
        to_the_millisecond(self.0())
    }
}

/// As the ledger records times.
fn to_the_millisecond(time: Timestamp) -> Timestamp {
    Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time)
}

/// What the store said when it was asked for the time.
#[derive(Clone, Copy)]
struct Reading {
    time: Timestamp,
    /// It is counted on from here, so that a jump of this machine's clock shows at once.
    taken: Instant,
}

/// This machine's clock, held against the store's. Clones share what the store has said.
#[derive(Clone)]
pub struct CheckedClock {
    own: Clock,
    reading: Arc<ArcSwapOption<Reading>>,
}

impl CheckedClock {
    pub fn new(own: Clock) -> Self {
        Self { own, reading: Arc::default() }
    }

    /// This machine's time, or the store's if they are known to differ. It never asks the store.
    pub fn now(&self) -> Timestamp {
        let own = self.own.now();
        self.differing_store_time(own).unwrap_or(own)
    }

    fn last_reading(&self) -> Option<Reading> {
        self.reading.load().as_deref().copied()
    }

    fn differing_store_time(&self, own: Timestamp) -> Option<Timestamp> {
        let reading = self.last_reading()?;
        let stores = reading.time.checked_add(reading.taken.elapsed()).ok()?;
        (own.duration_since(stores).abs() > TOLERANCE).then(|| to_the_millisecond(stores))
    }

    /// Asks the store for its time, unless it has just said it. If it gives none, its last answer stands.
    pub fn compare_with(&self, store: &Store) {
        let life = if self.check().is_ok() { READING_LIFE } else { DOUBTED_READING_LIFE };
        if self.last_reading().is_some_and(|reading| reading.taken.elapsed() < life) {
            return;
        }
        if let Ok(time) = store.time() {
            let reading = Reading { time, taken: Instant::now() };
            self.reading.store(Some(Arc::new(reading)));
        }
    }

    /// The same, without waiting for the answer.
    pub(crate) fn compare_in_background(&self, store: Store) {
        let clock = self.clone();
        // Without the thread, whoever needs the answer asks for it.
        drop(std::thread::Builder::new().name("clock".to_owned()).spawn(move || clock.compare_with(&store)));
    }

    /// Fails if the two clocks are known to differ. It never asks the store.
    pub fn check(&self) -> Result<()> {
        let own = self.own.now();
        let Some(stores) = self.differing_store_time(own) else { return Ok(()) };
        let message = format!("this machine's clock says {own:.0}, but the store's says {stores:.0}");
        Err(Problem::environment("wrong_clock", message)
            .hint("set whichever clock is wrong; halts and rollbacks work meanwhile"))
    }
}
