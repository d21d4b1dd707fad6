//! Going back from a set that has failed its trial, and deciding whose fault that was.
//!
//! The earlier set starts at once, even if the folder is busy or cannot be written. The failure is
//! reported only once that set has done better: otherwise the machine is at fault.

use std::time::{Duration, Instant};

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Code, Result};

use super::rules::Life;
use crate::folder::{Folder, Set};
use crate::job::Job;
use crate::progress::Silent;
use crate::trial;

const RETRY: Duration = Duration::from_secs(2);
/// By how much the earlier set must outlive the one that failed.
const MARGIN: Duration = Duration::from_secs(1);

pub(super) struct Retreat {
    from: Set,
    pub(super) blamed: Vec<ReleaseId>,
    /// How long the failed set ran at best.
    longest_life: Duration,
    /// When to try again to write it down. `None` once that is done.
    record_at: Option<Instant>,
    has_warned: bool,
}

impl Retreat {
    pub(super) fn new(from: Set, blamed: Vec<ReleaseId>, longest_life: Duration) -> Self {
        Self { from, blamed, longest_life, record_at: Some(Instant::now()), has_warned: false }
    }

    pub(super) fn is_recorded(&self) -> bool {
        self.record_at.is_none()
    }

    /// Makes `current` go back too. Only the first failure is returned.
    pub(super) fn record(&mut self, folder: &Folder) -> Result<()> {
        if self.record_at.is_none_or(|at| at > Instant::now()) {
            return Ok(());
        }
        let recorded = Job::resume(folder, &Silent).and_then(|mut job| {
            let shelf = folder.installed()?;
            if shelf.current == self.from { trial::go_back(&mut job, &shelf, &self.blamed) } else { Ok(()) }
        });
        self.record_at = recorded.is_err().then(|| Instant::now() + RETRY);
        match recorded {
            Err(problem) if !problem.is(Code::Busy) && !self.has_warned => {
                self.has_warned = true;
                Err(problem)
            }
            Ok(()) | Err(_) => Ok(()),
        }
    }

    pub(super) fn is_borne_out_by(&self, earlier_set: &Life) -> bool {
        earlier_set.has_run_well_for(self.longest_life + MARGIN)
    }

    /// Takes back the blame, and returns what had it.
    pub(super) fn clear(&mut self, folder: &Folder) -> Result<Vec<ReleaseId>> {
        let cleared = std::mem::take(&mut self.blamed);
        if self.is_recorded() && !cleared.is_empty() {
            let mut job = Job::resume(folder, &Silent)?;
            job.memory.clear(&cleared);
            job.remember()?;
        }
        Ok(cleared)
    }
}
