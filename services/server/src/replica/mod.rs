//! Following the ledger.

pub(crate) mod answers;
mod counter;
pub(crate) mod document;
mod limiter;
pub(crate) mod metrics;
mod per_thread;
pub(crate) mod renewal;
pub(crate) mod view;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use flotilla_control::Clock;
use flotilla_store::{Blobs, CertificateInUse, Ledger, Store};
use flotilla_workflows::{BaseUrl, Problem, Result};

use crate::background::Background;
use counter::Counter;
use limiter::Limiter;
use metrics::Metrics;
use view::View;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);
/// Every so many looks, the check that the store still holds the last entry.
const CONFIRM_EVERY: u32 = 4;
/// Every so many looks, the dearer check that no entry follows a gap.
const THOROUGH_EVERY: u32 = 40;
/// A store that hangs gives no error for a long time, so silence counts as a fault too.
const SILENCE: Duration = Duration::from_secs(5);

/// How promoted files reach clients.
#[derive(Debug, Clone)]
pub enum Downloads {
    Stream,
    /// To the same path under this address.
    Redirect(BaseUrl),
}

/// Whether polls, downloads and reports are counted. Without it a replica writes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counting {
    On,
    Off,
}

/// The newest state that verified. It goes on answering from it whatever happens to the store.
pub struct Replica {
    pub(crate) view: ArcSwap<View>,
    pub(crate) store: Store,
    pub(crate) blobs: Blobs,
    pub(crate) downloads: Downloads,
    pub(crate) clock: Clock,
    pub(crate) background: Background,
    pub(crate) metrics: Metrics,
    pub(crate) counter: Option<Counter>,
    pub(crate) limiter: Limiter,
    /// Why the last look at the ledger failed, if it did.
    fault: ArcSwapOption<Problem>,
    followed: ArcSwap<Instant>,
    /// Set by an admin plane that does not hold the ledger's present key.
    pub(crate) is_key_stale: AtomicBool,
    /// Those that this server speaks TLS with, by their labels.
    certificates: Mutex<BTreeMap<&'static str, CertificateInUse>>,
}

pub(crate) struct Health {
    pub(crate) entry: u64,
    /// The code of what keeps it from following the ledger.
    pub(crate) fault: Option<String>,
    pub(crate) age: Duration,
}

impl Replica {
    /// Starts a thread that follows `ledger` for as long as the replica is in use.
    pub fn follow(
        mut ledger: Ledger,
        downloads: Downloads,
        counting: Counting,
        clock: Clock,
    ) -> Result<Arc<Self>> {
        let background = Background::default();
        let replica = Arc::new(Self {
            view: ArcSwap::from_pointee(View::new(ledger.state())?),
            store: ledger.store().clone(),
            blobs: Blobs::new(ledger.store().clone()),
            downloads,
            clock,
            metrics: Metrics::new(&background),
            background,
            counter: (counting == Counting::On).then(|| Counter::new(ledger.store().clone(), clock)),
            limiter: Limiter::new(),
            fault: ArcSwapOption::empty(),
            followed: ArcSwap::from_pointee(Instant::now()),
            is_key_stale: AtomicBool::new(false),
            certificates: Mutex::default(),
        });
        counter::keep_flushing(&replica)?;
        let mut look = 0;
        replica.background.repeat("replica", FOLLOW_INTERVAL, &replica, move |replica| {
            let stepped = replica.step(&mut ledger, look);
            look = (look + 1) % THOROUGH_EVERY;
            // A fault of the ledger has a report of its own, and must not slow the next look.
            replica.note_fault(stepped.err());
            Ok(())
        })?;
        Ok(replica)
    }

    pub(crate) fn certificates(&self) -> MutexGuard<'_, BTreeMap<&'static str, CertificateInUse>> {
        self.certificates.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn health(&self) -> Health {
        let age = self.followed.load().elapsed();
        let fault = self.fault.load_full().map(|fault| fault.code.to_string());
        Health {
            entry: self.view.load().entry,
            fault: fault.or((age > SILENCE).then(|| "timeout".to_owned())),
            age,
        }
    }

    fn step(&self, ledger: &mut Ledger, look: u32) -> Result<()> {
        let read = ledger.advance_all();
        // The entries before a bad one are good, and one of them may be a halt.
        if ledger.state().seq() != self.view.load().entry {
            self.view.store(Arc::new(View::new(ledger.state())?));
            tracing::info!(entry = ledger.state().seq(), "serving a new state");
        }
        read?;
        if look == 0 || self.fault.load().is_some() {
            ledger.catch_up()?;
        } else if look.is_multiple_of(CONFIRM_EVERY) {
            ledger.confirm_end()?;
        }
        self.followed.store(Arc::new(Instant::now()));
        Ok(())
    }

    /// Records how a look ended. A fault is logged when it begins, and when it ends.
    fn note_fault(&self, fault: Option<Problem>) {
        let earlier = self.fault.load_full();
        match &fault {
            Some(fault) => {
                self.metrics.follow_errors.get_or_create(&[("code", fault.code.to_string())]).inc();
                if earlier.is_none_or(|earlier| earlier.code != fault.code) {
                    let entry = self.view.load().entry;
                    tracing::error!(code = %fault.code, entry, "serving the last good state: {fault}");
                }
            }
            None if earlier.is_some() => tracing::info!("following the ledger again"),
            None => {}
        }
        self.fault.store(fault.map(Arc::new));
    }
}
