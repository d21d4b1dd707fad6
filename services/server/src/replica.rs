//! Following the ledger.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
use flotilla_store::{Blobs, Ledger};
use flotilla_workflows::{Problem, Result};

use crate::view::View;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);

/// The newest state that verified. It goes on answering from it whatever happens to the store.
pub struct Replica {
    pub(crate) view: ArcSwap<View>,
    pub(crate) blobs: Blobs,
    /// Why the last look at the ledger failed, if it did.
    pub(crate) fault: ArcSwapOption<Problem>,
}

impl Replica {
    /// Starts a thread that follows `ledger` for as long as the replica is in use.
    pub fn follow(ledger: Ledger) -> Result<Arc<Self>> {
        let view = ArcSwap::from_pointee(View::new(ledger.state())?);
        let replica =
            Arc::new(Self { view, blobs: Blobs::new(ledger.store().clone()), fault: ArcSwapOption::empty() });
        let weak = Arc::downgrade(&replica);
        std::thread::Builder::new()
            .name("follow".into())
            .spawn(move || run(&weak, ledger))
            .map_err(Problem::io("start a thread"))?;
        Ok(replica)
    }

    fn step(&self, ledger: &mut Ledger) -> Result<()> {
        let read = std::iter::from_fn(|| ledger.advance().transpose()).try_for_each(|entry| entry.map(drop));
        // The entries before a bad one are good, and one of them may be a halt.
        if ledger.state().seq() != self.view.load().entry {
            self.view.store(Arc::new(View::new(ledger.state())?));
            tracing::info!(entry = ledger.state().seq(), "serving a new state");
        }
        read
    }
}

fn run(replica: &Weak<Replica>, mut ledger: Ledger) {
    while let Some(replica) = replica.upgrade() {
        let fault = replica.step(&mut ledger).err().map(Arc::new);
        let earlier = replica.fault.swap(fault.clone());
        match (&fault, &earlier) {
            (Some(fault), _) if earlier.as_ref().is_none_or(|earlier| earlier.code != fault.code) => {
                tracing::error!(code = %fault.code, "still serving entry {}: {fault}", ledger.state().seq());
            }
            (None, Some(_)) => tracing::info!("following the ledger again"),
            _ => {}
        }
        drop(replica);
        std::thread::sleep(FOLLOW_INTERVAL);
    }
}
