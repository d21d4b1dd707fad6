//! One thing that the doctor found.

use std::fmt::{self, Display};

use flotilla_compat::listed;
use flotilla_workflows::Problem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SHOWN_PATHS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    /// It works today, and something will go wrong if it is left.
    Warning,
    Fault,
}

impl Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Fault => "fault",
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// What was looked at, such as `store` or `tls`.
    pub check: String,
    pub severity: Severity,
    pub message: String,
    /// Set unless all is well.
    pub fix: Option<String>,
}

/// The findings of one check.
pub(super) struct Findings {
    check: &'static str,
    pub(super) all: Vec<Diagnosis>,
}

impl Findings {
    pub(super) fn of(check: &'static str) -> Self {
        Self { check, all: Vec::new() }
    }

    pub(super) fn add(&mut self, severity: Severity, message: impl Display, fix: impl Display) {
        let fix = (severity != Severity::Ok).then(|| fix.to_string());
        self.all.push(Diagnosis {
            check: self.check.to_owned(),
            severity,
            message: message.to_string(),
            fix,
        });
    }

    pub(super) fn ok(&mut self, message: impl Display) {
        self.add(Severity::Ok, message, "");
    }

    /// `usual_fix` serves where the problem has no hint.
    pub(super) fn problem(&mut self, problem: &Problem, usual_fix: &str) {
        self.add(Severity::Fault, problem, problem.hint.as_deref().unwrap_or(usual_fix));
    }

    /// For a sentence of `status`, whose remedy, if it has one, follows a semicolon.
    pub(super) fn sentence(&mut self, severity: Severity, sentence: &str, usual_fix: &str) {
        let (message, fix) = sentence.split_once("; ").unwrap_or((sentence, usual_fix));
        self.add(severity, message, fix);
    }

    /// Says that all is well, if nothing else was said.
    pub(super) fn or_ok(mut self, message: impl Display) -> Self {
        if self.all.is_empty() {
            self.ok(message);
        }
        self
    }
}

/// The first few of some paths, for a message.
pub(super) fn some(paths: &[&str]) -> String {
    match paths.len().saturating_sub(SHOWN_PATHS) {
        0 => listed(paths),
        more => format!("{} and {more} more", listed(&paths[..SHOWN_PATHS])),
    }
}
