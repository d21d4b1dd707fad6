//! The catalogue that `flotilla-install` downloads. It is public, so it holds only what its channel has offered.
//!
//! Installed programs parse it, so it has types of its own, and the planner's are free to change.

mod abridge;
mod format;
mod read;
mod write;

use crate::channel::Catalogue;
use crate::problem::{Problem, Result};

/// The published form of one channel. Its size does not grow with history.
#[derive(Debug)]
pub struct InstallerCatalogue(format::Document);

impl InstallerCatalogue {
    pub const FORMAT: u32 = 1;

    pub fn of(catalogue: &Catalogue) -> Self {
        Self(format::Document { format: Self::FORMAT, catalogue: write::catalogue(catalogue) })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).map(Self).map_err(|cause| {
            Problem::environment("format_too_new", format!("the catalogue is not readable: {cause}"))
        })
    }

    pub fn to_json(&self) -> String {
        // It holds no map with a non-text key, which is the only way that this can fail.
        serde_json::to_string(&self.0).unwrap_or_default()
    }
}

/// The channel as an installer sees it, for `offer` and `resolve`.
impl From<InstallerCatalogue> for Catalogue {
    fn from(published: InstallerCatalogue) -> Self {
        read::catalogue(published.0.catalogue)
    }
}
