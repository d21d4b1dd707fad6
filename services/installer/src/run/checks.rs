//! Looking for updates, in a process of its own. It can be killed at any moment, as every update can.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flotilla_workflows::{Code, Problem};
use serde::Deserialize;

use super::rules;
use crate::backoff::jittered;
use crate::child::Child;
use crate::folder::Folder;

const MAX_ANSWER_BYTES: u64 = 16 << 20;
/// After a check that met another installer at work.
const BUSY_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Errand {
    Update,
    Download,
    Apply,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum Answer {
    Failed {
        error: Problem,
    },
    Done {
        changed: bool,
        waiting: bool,
        /// The installer that looked may be older than this one.
        #[serde(default)]
        critical: bool,
    },
    /// The installer ended with nothing that can be read.
    #[serde(skip)]
    Crashed(String),
}

pub(super) struct Check {
    child: Child,
    output: JoinHandle<Vec<u8>>,
}

impl Check {
    pub(super) fn start(installer: &Path, folder: &Folder, errand: Errand) -> std::io::Result<Self> {
        let mut command = Command::new(installer);
        command.args(match errand {
            Errand::Update => &["update", "--one-step"][..],
            Errand::Download => &["update", "--download-only"],
            Errand::Apply => &["apply"],
        });
        command.args(["--json", "--dir"]).arg(&folder.0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = Child::start(command)?;
        let pipe = child.take_output();
        let output = std::thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            let _or_it_cannot_be_parsed =
                pipe.map(|pipe| pipe.take(MAX_ANSWER_BYTES).read_to_end(&mut bytes));
            bytes
        })?;
        Ok(Self { child, output })
    }

    pub(super) fn has_ended(&mut self) -> bool {
        !matches!(self.child.status(), Ok(None))
    }

    pub(super) fn answer(mut self) -> Answer {
        let how = self.child.kill().map_or_else(|cause| cause.to_string(), |status| status.to_string());
        let output = self.output.join().unwrap_or_default();
        serde_json::from_slice(&output).unwrap_or(Answer::Crashed(format!("ended with {how}")))
    }
}

/// When the next check is due.
pub(super) struct Schedule {
    every: Duration,
    failures: u32,
    /// `None` while one runs, unless another is wanted straight after it.
    due: Option<Instant>,
}

impl Schedule {
    pub(super) fn new(every: Duration) -> Self {
        Self { every, failures: 0, due: None }
    }

    pub(super) fn hasten(&mut self) {
        self.due = Some(Instant::now());
    }

    pub(super) fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }

    pub(super) fn note_start(&mut self) {
        self.due = None;
    }

    pub(super) fn note_end(&mut self, answer: &Answer) {
        let pause = match answer {
            Answer::Failed { error } if error.is(Code::Busy) => BUSY_PAUSE.min(self.every),
            Answer::Done { .. } => {
                self.failures = 0;
                self.every
            }
            Answer::Failed { .. } | Answer::Crashed(_) => {
                self.failures = self.failures.saturating_add(1);
                rules::until_next_check(self.every, self.failures)
            }
        };
        self.due = self.due.or(Instant::now().checked_add(jittered(pause)));
    }
}
