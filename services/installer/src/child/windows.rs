//! On Windows, the program is in a job, which the system ends when the installer does.

use std::io;
use std::process::{ChildStdout, Command, ExitStatus};

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};

pub(crate) struct Child(Box<dyn ChildWrapper>);

/// A program starts a moment before it joins its own job. This puts the installer itself in one,
/// so that a kill at that moment leaves nothing behind either.
pub(crate) fn tie_all_to_this_process() {
    let mut limits = win32job::ExtendedLimitInfo::new();
    limits.limit_kill_on_job_close();
    if let Ok(job) = win32job::Job::create_with_limit_info(&limits)
        && job.assign_current_process().is_ok()
    {
        let _open_until_the_process_ends = job.into_handle();
    }
}

impl Child {
    pub(crate) fn start(command: Command) -> io::Result<Self> {
        CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn().map(Self)
    }

    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    pub(crate) fn take_output(&mut self) -> Option<ChildStdout> {
        self.0.stdout().take()
    }

    /// `None` while the program itself runs.
    pub(crate) fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.inner_mut().try_wait()
    }

    /// Whether all that it started has ended too.
    pub(crate) fn is_over(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    pub(crate) fn kill(&mut self) -> io::Result<ExitStatus> {
        self.0.start_kill()?;
        self.0.inner_mut().wait()
    }

    /// A job cannot outlive the installer, so what the program started ends all the same.
    pub(crate) fn release(self) {}
}

impl Drop for Child {
    fn drop(&mut self) {
        let _may_have_ended = self.kill();
    }
}
