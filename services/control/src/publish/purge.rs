//! Telling a CDN which paths changed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use flotilla_store::Ledger;
use flotilla_workflows::plan::Request;
use flotilla_workflows::{Problem, Result};

use super::Publisher;
use super::limited_process::LimitedProcess;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long a halt waits for the command. It is not ended then, since a halt needs the purge most of all.
const RETREAT_WAIT: Duration = Duration::from_secs(3);

/// A shell command, and the folder to run it in.
#[derive(Debug, Clone)]
pub(crate) struct Purge {
    command: String,
    folder: PathBuf,
    follows_retreat: bool,
}

enum End {
    Exited(ExitStatus),
    OutOfTime,
    StillRunning,
}

impl Publisher {
    /// Sets how long the publication that follows `request` waits for the purge command.
    pub(crate) fn pace_purge_for(&mut self, request: &Request) {
        if let Some(purge) = &mut self.purge {
            purge.follows_retreat = request.is_retreat();
        }
    }
}

/// Whoever waits for an earlier purge, as an admin plane may, must be free to sign and publish a halt.
fn has_new_retreat(ledger: &mut Ledger) -> bool {
    let mut entries = std::iter::from_fn(|| ledger.advance().ok().flatten());
    entries.any(|entry| ["halt", "rollback", "takedown"].iter().any(|action| entry.is_action(action)))
}

impl Purge {
    pub(crate) fn new(command: String, folder: PathBuf) -> Self {
        Self { command, folder, follows_retreat: false }
    }

    /// Gives the command one URL a line on its standard input. File names never reach the shell.
    pub(super) fn run(&self, ledger: &Ledger, paths: &BTreeSet<&String>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let base = &ledger.state().config().base_url;
        let urls: String = paths.iter().map(|path| flotilla_feeds::url_of(base, path) + "\n").collect();
        // The command is not quoted: it may hold a token.
        let failed = |code: &'static str, why: String| {
            Problem::environment(code, format!("the files are written, but the purge command {why}"))
        };
        let limit = TIME_LIMIT.as_secs();
        match self.wait_for(&urls, ledger.clone()) {
            Ok(End::Exited(status)) if status.success() => Ok(()),
            Ok(End::Exited(status)) => Err(failed("purge_failed", format!("ended with {status}"))),
            Ok(End::OutOfTime) => Err(failed("purge_failed", format!("took more than {limit} seconds"))),
            Ok(End::StillRunning) => {
                let why = format!("is still running, and may do so for {limit} seconds");
                Err(failed("purge_running", why).hint("give it that time, or mend it if it hangs"))
            }
            Err(cause) => Err(failed("purge_failed", format!("could not be run: {cause}"))),
        }
    }

    fn wait_for(&self, urls: &str, mut ledger: Ledger) -> io::Result<End> {
        // A command that outlives us must not keep our output open, or whoever reads it would wait too.
        let output = tempfile::NamedTempFile::new()?;
        let mut printed = output.reopen()?;
        let process = LimitedProcess::start(self.shell(urls, output.into_file())?, TIME_LIMIT)?;
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().name("purge".to_owned()).spawn(move || sender.send(process.wait()))?;
        let end = loop {
            match receiver.recv_timeout(RETREAT_WAIT) {
                Ok(status) => break status?.map_or(End::OutOfTime, End::Exited),
                Err(RecvTimeoutError::Disconnected) => return Err(io::Error::other("its thread has ended")),
                Err(_) if self.follows_retreat || has_new_retreat(&mut ledger) => break End::StillRunning,
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        let length = printed.metadata()?.len();
        let _only_informs = io::copy(&mut io::Read::take(&mut printed, length), &mut io::stderr());
        Ok(end)
    }

    fn shell(&self, urls: &str, output: File) -> io::Result<Command> {
        // A file rather than a pipe, so that a command which reads nothing cannot block us.
        let mut input = tempfile::tempfile()?;
        input.write_all(urls.as_bytes())?;
        input.rewind()?;
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let mut command = Command::new(shell);
        command.args([flag, &self.command]).current_dir(PathBuf::from(".").join(&self.folder));
        command.stdin(input).stdout(output.try_clone()?).stderr(output);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("FLOTILLA_"))
        {
            command.env_remove(name);
        }
        Ok(command)
    }
}
