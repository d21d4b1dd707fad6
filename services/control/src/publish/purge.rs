//! Telling a CDN which paths changed.

use std::collections::BTreeSet;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use flotilla_workflows::{BaseUrl, Problem, Result};

const TIMEOUT: Duration = Duration::from_secs(60);

/// A shell command, and the folder to run it in.
#[derive(Debug, Clone)]
pub(crate) struct Purge {
    pub(crate) command: String,
    pub(crate) folder: PathBuf,
}

impl Purge {
    /// Gives the command one URL a line on its standard input. File names never reach the shell.
    pub(super) fn run(&self, base: &BaseUrl, paths: &BTreeSet<&String>) -> Result<()> {
        let urls: String = paths.iter().map(|path| flotilla_feeds::url_of(base, path) + "\n").collect();
        // The command is not quoted: it may hold a token.
        let failed = |why: String| {
            Problem::environment(
                "purge_failed",
                format!("the files are written, but the purge command {why}"),
            )
        };
        match (!urls.is_empty()).then(|| self.spawn(&urls)) {
            None => Ok(()),
            Some(Ok(Some(status))) if status.success() => Ok(()),
            Some(Ok(Some(status))) => Err(failed(format!("ended with {status}"))),
            Some(Ok(None)) => Err(failed(format!("took more than {} seconds", TIMEOUT.as_secs()))),
            Some(Err(cause)) => Err(failed(format!("could not be run: {cause}"))),
        }
    }

    fn spawn(&self, urls: &str) -> io::Result<Option<ExitStatus>> {
        // A file rather than a pipe, so that a command which reads nothing cannot block us.
        let mut input = tempfile::tempfile()?;
        input.write_all(urls.as_bytes())?;
        input.rewind()?;
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let mut command = Command::new(shell);
        command
            .args([flag, &self.command])
            .current_dir(PathBuf::from(".").join(&self.folder))
            .stdin(input)
            .stdout(io::stderr());
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("FLOTILLA_"))
        {
            command.env_remove(name);
        }
        let mut child = command.spawn()?;
        let start = Instant::now();
        while start.elapsed() < TIMEOUT {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        child.kill().and_then(|()| child.wait()).map(|_| None)
    }
}
