//! Telling a person or an app how far an update has come.

use std::fmt;

use flotilla_compat::ReleaseId;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "step", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// Fetching and verifying the catalogue.
    Catalogue,
    Download {
        release: ReleaseId,
    },
    Unpack {
        release: ReleaseId,
    },
    HealthCheck {
        release: ReleaseId,
    },
    Switch,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Catalogue => write!(f, "looking for updates"),
            Self::Download { release } => write!(f, "downloading {release}"),
            Self::Unpack { release } => write!(f, "unpacking {release}"),
            Self::HealthCheck { release } => write!(f, "checking {release}"),
            Self::Switch => write!(f, "switching"),
        }
    }
}

/// Implement either `step` or `begin`.
pub trait Progress: Sync {
    /// A step starts, and the one before it is over. `bytes` is 0 where there are none to count.
    fn step(&self, step: &Step, bytes: u64) {
        self.begin(&step.to_string(), bytes);
    }

    /// The same, in words.
    fn begin(&self, _task: &str, _bytes: u64) {}

    fn advance(&self, bytes: u64);
}

/// For callers with nobody watching.
#[derive(Debug, Clone, Copy)]
pub struct Silent;

impl Progress for Silent {
    fn advance(&self, _: u64) {}
}
