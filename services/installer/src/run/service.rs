//! What `run` is asked to do, and what it says while it does so.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use flotilla_compat::{Name, ReleaseId, listed};
use flotilla_workflows::Problem;
use reqwest::Url;
use serde::Serialize;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Service {
    pub component: Name,
    /// Named from the top of the component's package.
    pub program: String,
    pub arguments: Vec<OsString>,
    /// A `flotilla-install` binary. Updates run in a process of their own, which gives its memory back.
    pub installer: PathBuf,
    /// How long the program must run, once it is ready, for its set to be confirmed.
    pub trial: Duration,
    /// It is ready while this answers 2xx. With none, it is ready while it runs.
    pub ready: Option<Url>,
    /// How long a program on trial may go without being ready.
    pub ready_timeout: Duration,
    /// How long the program has to end, before it is killed.
    pub stop_timeout: Duration,
    pub updates: Updates,
    pub check_every: Duration,
    /// Whether an exit with status 0 is a crash too.
    pub restart_always: bool,
    /// Sends the program's standard output to standard error, which leaves the first to events.
    pub divert_output: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Updates {
    /// Switch to a new set, and restart the program on it
    AtOnce,
    /// Download a new set, and switch when this command next starts
    AtNextStart,
    /// Never look for one
    Off,
}

impl Service {
    pub fn new(component: Name, program: String, installer: PathBuf) -> Self {
        Self {
            component,
            program,
            arguments: Vec::new(),
            installer,
            trial: Duration::from_secs(60),
            ready: None,
            ready_timeout: Duration::from_secs(60),
            stop_timeout: Duration::from_secs(10),
            updates: Updates::AtOnce,
            check_every: Duration::from_secs(3600),
            restart_always: false,
            divert_output: false,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    Started {
        release: ReleaseId,
        pid: u32,
        on_trial: bool,
    },
    Crashed {
        reason: String,
    },
    Confirmed {
        releases: Vec<ReleaseId>,
    },
    /// `releases` is the set that it went back to.
    FellBack {
        reason: String,
        passed_over: Vec<ReleaseId>,
        releases: Vec<ReleaseId>,
    },
    /// The earlier set failed too, so these are no longer passed over, and are not reported.
    Cleared {
        releases: Vec<ReleaseId>,
    },
    /// The update that the next `Checked` tells of should not be put off.
    Critical,
    /// A look for updates has ended.
    Checked {
        changed: bool,
        waiting: bool,
    },
    /// Something failed, and the program runs on.
    Warning {
        error: Problem,
    },
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { release, pid, on_trial } => {
                write!(f, "started {release} as process {pid}{}", if *on_trial { ", on trial" } else { "" })
            }
            Self::Crashed { reason } => write!(f, "{reason}"),
            Self::Confirmed { releases } => write!(f, "confirmed {}", listed(releases)),
            Self::FellBack { reason, passed_over, releases } => {
                write!(f, "went back to {}, as {reason}", listed(releases))?;
                if passed_over.is_empty() {
                    return Ok(());
                }
                write!(f, "; updates pass over {}", listed(passed_over))
            }
            Self::Cleared { releases } => {
                write!(f, "the earlier set fails too, so nothing is held against {}", listed(releases))
            }
            Self::Critical => write!(f, "this update is critical"),
            Self::Checked { changed: true, .. } => write!(f, "switched to a new set"),
            Self::Checked { waiting: true, .. } => write!(f, "a new set is downloaded"),
            Self::Checked { .. } => write!(f, "up to date"),
            Self::Warning { error } => write!(f, "{}", error.described("warning")),
        }
    }
}
