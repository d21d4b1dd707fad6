//! The time that `run` spends on one set.

use std::fs::File;
use std::time::{Duration, Instant};

use flotilla_workflows::Result;

use super::rules::STEADY;
use crate::folder::marks::Mark;
use crate::folder::{Folder, Set};

pub(super) struct Stint {
    pub(super) set: Set,
    pub(super) is_confirmed: bool,
    /// Whether this `run`'s own program has come through the trial.
    pub(super) has_run_well: bool,
    /// Shared with each other `run` whose program has yet to.
    trial_lock: Option<File>,
    pub(super) crashes: u32,
    pub(super) installer_crashes: u32,
    pub(super) longest_life: Duration,
    /// When to start the program, if it is not running. `None` once it has been given up.
    pub(super) start_at: Option<Instant>,
}

impl Stint {
    pub(super) fn begin(folder: &Folder, set: Set) -> Self {
        let is_confirmed = folder.has_mark(set.number, Mark::Confirmed).unwrap_or(false);
        let join_trial =
            || folder.mark(set.number, Mark::Trial).ok().filter(|file| file.lock_shared().is_ok());
        Self {
            is_confirmed,
            has_run_well: false,
            trial_lock: if is_confirmed { None } else { join_trial() },
            crashes: 0,
            installer_crashes: 0,
            longest_life: Duration::ZERO,
            start_at: Some(Instant::now()),
            set,
        }
    }

    pub(super) fn is_on_trial(&self) -> bool {
        !self.is_confirmed && !self.has_run_well
    }

    pub(super) fn note_crash(&mut self, age: Duration) {
        if age >= STEADY && !self.is_on_trial() {
            self.crashes = 0;
        }
        self.crashes += 1;
        self.longest_life = self.longest_life.max(age);
    }

    /// Confirms the set, unless another `run` still has its own program on trial. The last one to finish does it.
    pub(super) fn pass(&mut self, folder: &Folder) -> Result<()> {
        self.has_run_well = true;
        self.crashes = 0;
        if let Some(lock) = self.trial_lock.take() {
            let _or_closing_ends_it = lock.unlock();
        }
        self.confirm_if_last(folder)
    }

    pub(super) fn confirm_if_last(&self, folder: &Folder) -> Result<()> {
        let trial = folder.mark(self.set.number, Mark::Trial)?;
        if trial.try_lock().is_ok() {
            let _or_closing_ends_it = trial.unlock();
            folder.mark(self.set.number, Mark::Confirmed)?;
        }
        Ok(())
    }
}
