//! What can be done with a folder.

use std::ffi::OsString;
use std::path::PathBuf;

use flotilla_workflows::{Problem, Result};

use crate::folder::Folder;
use crate::folder::memory::{Memory, Origin};
use crate::job::Job;
use crate::lock::Lock;
use crate::outcome::{Outcome, Status};
use crate::progress::{Progress, Silent};
use crate::repair::{self, Verification};
use crate::reports;
use crate::run::{self, Event, Service};
use crate::trial::{self, Confirmation};
use crate::update::{self, Options};

/// One folder that holds, or is to hold, an installation. Its methods block, so in async code call
/// them on a thread of their own.
#[derive(Debug, Clone)]
pub struct Installer(Folder);

impl Installer {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        Self(Folder(std::path::absolute(&folder).unwrap_or(folder)))
    }

    /// Installs the newest sound set. In a folder that has one, it updates, and keeps the new origin.
    pub fn install(&self, origin: Origin, options: &Options, progress: &dyn Progress) -> Result<Outcome> {
        let current = self.0.current()?;
        if options.dry_run && self.0.memory()?.is_none() {
            // Verifying needs a place to work in, and this folder is to stay as it is.
            let elsewhere = tempfile::tempdir().map_err(Problem::io("make a temporary folder"))?;
            let mut outcome = Self::new(elsewhere.path()).install_here(None, origin, options, progress)?;
            for path in outcome.components.iter_mut().filter_map(|installed| installed.path.as_mut()) {
                *path = self.0.0.join(path.strip_prefix(elsewhere.path()).unwrap_or(path));
            }
            return Ok(outcome);
        }
        self.install_here(current.map(|set| set.lock), origin, options, progress)
    }

    fn install_here(
        &self,
        current: Option<Lock>,
        origin: Origin,
        options: &Options,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        let busy = self.0.take()?;
        let memory = Memory::new(origin, self.0.memory()?)?;
        if let Some(set) = current.filter(|set| set.platform != memory.platform) {
            let message = format!("{} holds {} for {}", self.0.0.display(), set.product, set.platform);
            return Err(Problem::input("foreign_folder", message).hint("choose another folder"));
        }
        let mut job = Job::new(&self.0, busy, memory, progress);
        // An origin that does not verify is not kept.
        let catalogue = job.catalogue(None)?;
        update::update(&mut job, catalogue, options)
    }

    /// Moves to the newest sound set, which after a rescue may hold lower versions.
    pub fn update(&self, options: &Options, progress: &dyn Progress) -> Result<Outcome> {
        let mut job = Job::resume(&self.0, progress)?;
        let catalogue = job.catalogue(None);
        let remembered = job.remember();
        if !options.dry_run {
            // A machine that cannot update still runs something.
            reports::send(&mut job);
        }
        remembered?;
        update::update(&mut job, catalogue?, options)
    }

    /// Switches to the set that [`Options::download_only`] has fetched, if there is one. It works with no
    /// network, but first gives the host a moment to say that the set has been stopped.
    pub fn apply(&self, options: &Options, progress: &dyn Progress) -> Result<Outcome> {
        update::apply(&mut Job::resume(&self.0, progress)?, options)
    }

    /// Ends the trial of the set that the caller runs from. It does not wait for a run that is under way.
    pub fn confirm(&self) -> Result<Confirmation> {
        trial::confirm(&self.0)
    }

    /// Returns to the last confirmed set, or else the one before, and passes over the releases that it
    /// leaves. It needs no network.
    pub fn rollback(&self) -> Result<Outcome> {
        trial::rollback(&mut Job::resume(&self.0, &Silent)?)
    }

    /// Compares the current set's files with what was installed. It changes nothing, and needs no network.
    pub fn verify(&self) -> Result<Verification> {
        let faults = repair::faults(&self.0, &self.0.installed()?.current)?;
        Ok(Verification { faults, ..Verification::default() })
    }

    /// Restores what [`Installer::verify`] finds. It downloads a package only if its own copy is damaged.
    pub fn repair(&self, progress: &dyn Progress) -> Result<Verification> {
        repair::repair(&Job::resume(&self.0, progress)?)
    }

    /// Keeps a program running and up to date, and returns its exit status. It takes over the process's signals.
    pub fn run(&self, service: &Service, tell: &dyn Fn(Event)) -> Result<i32> {
        run::run(&self.0, service, tell)
    }

    /// The program that [`Installer::run`] would start.
    pub fn program(&self, service: &Service) -> Result<PathBuf> {
        run::program(&self.0, service)
    }

    /// If the last confirmed set has another `flotilla-install`, lets that do the `run` that `command_line`
    /// asks for, and returns its exit status. On Unix, this process becomes that one.
    pub fn hand_over(&self, service: &Service, command_line: &[OsString]) -> Result<Option<i32>> {
        run::hand_over(&self.0, service, command_line)
    }

    /// It needs no network, and does not wait for a run that is under way.
    pub fn status(&self) -> Result<Status> {
        Status::of(&self.0)
    }

    /// A command of `flotilla-install` for this folder, as it would be typed.
    pub fn command(&self, words: &str) -> String {
        self.0.command(words)
    }

    /// The installed set, for [`Options::lock`].
    pub fn lock(&self) -> Result<Lock> {
        Ok(self.0.installed()?.current.lock)
    }
}
