//! On Unix, the program leads a process group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{self, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

const BUSY_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Child {
    leader: process::Child,
    /// A shell that kills the group once its input closes, which it does however the installer ends.
    /// A machine with no shell has none.
    guard: Option<process::Child>,
    is_released: bool,
}

fn start_guard(group: u32) -> io::Result<process::Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("read line; kill -s KILL -- -{group}")]);
    shell.env_clear().current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// A file that is open for writing cannot be run. If another thread of the app starts a process while
/// a package is unpacked, that process holds the package's files open for its first moments.
fn spawn_once_written(command: &mut Command) -> io::Result<process::Child> {
    let began = Instant::now();
    loop {
        let spawned = command.spawn();
        let is_busy = spawned.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::ExecutableFileBusy);
        if !is_busy || began.elapsed() > BUSY_PATIENCE {
            return spawned;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Child {
    pub(crate) fn start(mut command: Command) -> io::Result<Self> {
        let leader = spawn_once_written(command.process_group(0))?;
        let guard = start_guard(leader.id()).ok();
        Ok(Self { leader, guard, is_released: false })
    }

    pub(crate) fn id(&self) -> u32 {
        self.leader.id()
    }

    pub(crate) fn take_output(&mut self) -> Option<ChildStdout> {
        self.leader.stdout.take()
    }

    /// `None` while the program itself runs.
    pub(crate) fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.leader.try_wait()
    }

    /// Whether all that it started has ended too.
    pub(crate) fn is_over(&mut self) -> bool {
        !matches!(self.status(), Ok(None)) && test_kill_process_group(Pid::from_child(&self.leader)).is_err()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        let _may_have_ended = kill_process(Pid::from_child(&self.leader), signal);
    }

    pub(crate) fn signal_all(&self, signal: Signal) {
        let _may_have_ended = kill_process_group(Pid::from_child(&self.leader), signal);
    }

    pub(crate) fn kill(&mut self) -> io::Result<ExitStatus> {
        self.signal_all(Signal::KILL);
        // It may have left its group.
        self.leader.kill()?;
        self.leader.wait()
    }

    /// Lets what it started live on.
    pub(crate) fn release(mut self) {
        self.is_released = true;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_released {
            let _may_have_ended = self.kill();
        }
        if let Some(guard) = &mut self.guard {
            let _may_have_ended = guard.kill().and_then(|()| guard.wait());
        }
    }
}

// Other systems run a script that is open for writing.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::OpenOptionsExt;

    use super::*;

    #[test]
    fn a_program_that_is_still_open_for_writing_starts_once_it_is_closed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("check");
        let mut file = std::fs::File::options().create_new(true).write(true).mode(0o755).open(&path).unwrap();
        file.write_all(b"#!/bin/sh\nexit 7\n").unwrap();
        let refusal = Command::new(&path).spawn().unwrap_err();
        assert_eq!(refusal.kind(), io::ErrorKind::ExecutableFileBusy);

        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(200));
            drop(file);
        });
        let mut child = Child::start(Command::new(&path)).unwrap();
        assert_eq!(child.leader.wait().unwrap().code(), Some(7));
    }
}
