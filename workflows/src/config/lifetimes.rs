//! The `[tuf]` table of the config.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::period::Period;
use crate::problem::{Problem, Result};

/// How long signed metadata lasts, which is how long a hijacked host can hide a newer state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Lifetimes {
    /// Without it nothing expires, and only stock updaters are served.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub enabled: bool,
    /// Of the timestamp, the snapshot and the targets.
    pub expires: Period,
    pub root_expires: Period,
}

impl Default for Lifetimes {
    fn default() -> Self {
        Self { enabled: true, expires: Period::days(7), root_expires: Period::days(365) }
    }
}

impl Lifetimes {
    pub(crate) fn validate(&self) -> Result<()> {
        if self.expires.seconds() < 3 || self.root_expires < self.expires {
            return Err(Problem::input(
                "bad_config",
                "tuf.expires must be at least 3s, and no longer than tuf.root_expires",
            ));
        }
        Ok(())
    }
}
