//! The threads that do a server's timed work. Neither a failure nor a panic ends one.

use std::any::Any;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use flotilla_workflows::{Problem, Result};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

/// Short enough that a halt which is overdue follows soon after the store comes back.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The duty that keeps the static site up to date.
pub(crate) const PUBLISH: &str = "publish";
/// The duty that checks an admin plane's HSM.
pub(crate) const HSM: &str = "hsm";

type ByDuty<M> = Family<[(&'static str, String); 1], M>;

/// Starts the duties of one server, and knows how each fares.
#[derive(Clone, Default)]
pub(crate) struct Background {
    pub(crate) failing: ByDuty<Gauge>,
    pub(crate) panics: ByDuty<Counter>,
    /// The duties that have panicked, and have not succeeded since.
    panicked: Arc<Mutex<BTreeSet<String>>>,
}

impl Background {
    /// Starts a thread that takes a turn after each `pace`, and less and less often while turns
    /// fail. It ends when `owner` is no longer in use.
    pub(crate) fn repeat<T: Send + Sync + 'static>(
        &self,
        duty: &str,
        pace: Duration,
        owner: &Arc<T>,
        mut turn: impl FnMut(&T) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let thread = std::thread::Builder::new().name(duty.to_owned());
        let background = self.clone();
        let duty = duty.to_owned();
        let owner = Arc::downgrade(owner);
        let run = move || {
            let mut pause = pace;
            while let Some(owner) = owner.upgrade() {
                let succeeded = background.take_turn(&duty, || turn(&owner));
                pause = if succeeded { pace } else { LONGEST_PAUSE.min(pause * 2) };
                drop(owner);
                std::thread::sleep(pause);
            }
        };
        thread.spawn(run).map(drop).map_err(Problem::io("start a thread"))
    }

    /// Whether some duty has panicked, and has not succeeded since.
    pub(crate) fn has_panicked(&self) -> bool {
        !self.panicked().is_empty()
    }

    /// Whether the last turn of a duty failed.
    pub(crate) fn is_failing(&self, duty: &str) -> bool {
        self.failing.get(&[("duty", duty.to_owned())]).is_some_and(|gauge| gauge.get() > 0)
    }

    fn panicked(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.panicked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the turn succeeded.
    fn take_turn(&self, duty: &str, turn: impl FnOnce() -> Result<()>) -> bool {
        let label = [("duty", duty.to_owned())];
        // A duty notes its progress only after it has made it, so a turn that was cut short can be taken again.
        let ended = catch_unwind(AssertUnwindSafe(turn));
        let succeeded = matches!(ended, Ok(Ok(())));
        self.failing.get_or_create(&label).set((!succeeded).into());
        match ended {
            Ok(Ok(())) => {
                self.panicked().remove(duty);
            }
            Ok(Err(cause)) => tracing::error!(duty, code = %cause.code, "will try again: {cause}"),
            Err(panic) => {
                tracing::error!(duty, code = "duty_panicked", "will try again: {}", message_of(&*panic));
                self.panics.get_or_create(&label).inc();
                self.panicked().insert(duty.to_owned());
            }
        }
        succeeded
    }
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    match panic.downcast_ref::<String>() {
        Some(message) => message,
        None => panic.downcast_ref::<&str>().copied().unwrap_or("it panicked"),
    }
}
