//! A process with a time limit. On Unix, whatever it starts ends with it, and the limit holds even if Flotilla exits.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use process_wrap::std::ChildWrapper;

pub(super) struct LimitedProcess {
    child: Child,
    deadline: Instant,
    _watchdog: Option<Watchdog>,
}

/// Leads the process group, and kills it when the time is up or when it is dropped.
struct Watchdog(Box<dyn ChildWrapper>);

impl Watchdog {
    #[cfg(unix)]
    fn over(command: &mut Command, limit: Duration) -> io::Result<Option<Self>> {
        use std::os::unix::process::CommandExt;
        use std::process::Stdio;

        use process_wrap::std::{CommandWrap, ProcessGroup};

        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("sleep {} && kill -s KILL 0", limit.as_secs())]);
        shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = Self(CommandWrap::from(shell).wrap(ProcessGroup::leader()).spawn()?);
        command.process_group(watchdog.0.id().cast_signed());
        Ok(Some(watchdog))
    }

    #[cfg(not(unix))]
    fn over(_: &mut Command, _: Duration) -> io::Result<Option<Self>> {
        Ok(None)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _may_have_ended = self.0.start_kill();
        let _reaped = self.0.wait();
    }
}

impl LimitedProcess {
    pub(super) fn start(mut command: Command, limit: Duration) -> io::Result<Self> {
        let deadline = Instant::now() + limit;
        let watchdog = Watchdog::over(&mut command, limit)?;
        Ok(Self { child: command.spawn()?, deadline, _watchdog: watchdog })
    }

    /// `None` if it ran out of time.
    pub(super) fn wait(mut self) -> io::Result<Option<ExitStatus>> {
        loop {
            let status = self.child.try_wait()?;
            if Instant::now() >= self.deadline {
                self.child.kill()?;
                self.child.wait()?;
                return Ok(None);
            }
            if status.is_some() {
                return Ok(status);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use super::*;

    /// The pipe closes only when every process that the script started has ended.
    fn start(script: &str, limit: u64) -> io::Result<(LimitedProcess, io::PipeReader)> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new("sh");
        command.args(["-c", script]).stdout(writer);
        Ok((LimitedProcess::start(command, Duration::from_secs(limit))?, reader))
    }

    fn printed(mut pipe: io::PipeReader) -> io::Result<String> {
        let mut text = String::new();
        pipe.read_to_string(&mut text).map(|_| text)
    }

    #[test]
    fn children_end_with_the_process() -> io::Result<()> {
        let (process, pipe) = start("(sleep 30; echo survived) & exit 3", 60)?;
        assert_eq!(process.wait()?.and_then(|status| status.code()), Some(3));
        assert_eq!(printed(pipe)?, "");
        Ok(())
    }

    #[test]
    fn the_limit_ends_children_although_nobody_waits() -> io::Result<()> {
        let (process, pipe) = start("(sleep 30; echo survived) & wait", 1)?;
        assert_eq!(printed(pipe)?, "");
        assert_eq!(process.wait()?, None);
        Ok(())
    }
}
