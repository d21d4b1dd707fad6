//! Following the ledger.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use flotilla_store::{Blobs, Ledger};
use flotilla_workflows::{BaseUrl, Problem, Result};

use crate::counter::{self, Counter};
use crate::metrics::Metrics;
use crate::report::Limiter;
use crate::view::View;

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
    pub(crate) blobs: Blobs,
    pub(crate) downloads: Downloads,
    pub(crate) metrics: Metrics,
    pub(crate) counter: Option<Counter>,
    pub(crate) limiter: Limiter,
    /// Why the last look at the ledger failed, if it did.
    fault: ArcSwapOption<Problem>,
    followed: ArcSwap<Instant>,
    /// Set by an admin plane that does not hold the ledger's present key.
    pub(crate) is_key_stale: AtomicBool,
}

pub(crate) struct Health {
    pub(crate) entry: u64,
    /// The code of what keeps it from following the ledger.
    pub(crate) fault: Option<String>,
    pub(crate) age: Duration,
}

impl Replica {
    /// Starts a thread that follows `ledger` for as long as the replica is in use.
    pub fn follow(ledger: Ledger, downloads: Downloads, counting: Counting) -> Result<Arc<Self>> {
        let replica = Arc::new(Self {
            view: ArcSwap::from_pointee(View::new(ledger.state())?),
            blobs: Blobs::new(ledger.store().clone()),
            downloads,
            metrics: Metrics::new(),
            counter: (counting == Counting::On).then(|| Counter::new(ledger.store().clone())),
            limiter: Limiter::new(),
            fault: ArcSwapOption::empty(),
            followed: ArcSwap::from_pointee(Instant::now()),
            is_key_stale: AtomicBool::new(false),
        });
        counter::keep_flushing(&replica)?;
        let weak = Arc::downgrade(&replica);
        std::thread::Builder::new()
            .name("follow".into())
            .spawn(move || run(&weak, ledger))
            .map_err(Problem::io("start a thread"))?;
        Ok(replica)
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
        let read = std::iter::from_fn(|| ledger.advance().transpose()).try_for_each(|entry| entry.map(drop));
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
}

fn run(replica: &Weak<Replica>, mut ledger: Ledger) {
    for look in (0..THOROUGH_EVERY).cycle() {
        let Some(replica) = replica.upgrade() else { return };
        let earlier = replica.fault.load_full();
        let fault = replica.step(&mut ledger, look).err().map(Arc::new);
        match &fault {
            Some(fault) => {
                replica.metrics.follow_errors.get_or_create(&[("code", fault.code.to_string())]).inc();
                if earlier.is_none_or(|earlier| earlier.code != fault.code) {
                    tracing::error!(code = %fault.code, entry = ledger.state().seq(), "serving the last good state: {fault}");
                }
            }
            None if earlier.is_some() => tracing::info!("following the ledger again"),
            None => {}
        }
        replica.fault.store(fault);
        drop(replica);
        std::thread::sleep(FOLLOW_INTERVAL);
    }
}
