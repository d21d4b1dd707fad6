//! A file that is given to be staged, and what is declared about it.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use flotilla_compat::{Target, Version};
use flotilla_signing::Progress;
use flotilla_workflows::{FileName, Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Spool;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StageFile {
    /// Never taken from the wire: a caller must not name a file of the server's.
    #[serde(skip)]
    pub path: PathBuf,
    /// An upload, which has no path so that a crash leaves nothing behind.
    #[serde(skip)]
    pub received: Option<Arc<File>>,
    pub platform: Target,
    #[serde(default)]
    pub role: Role,
    /// The upload is a folder that the sender zipped, which only an extension may be.
    #[serde(default)]
    pub folder: bool,
    /// The public name. By default, the last part of the path.
    pub name: Option<FileName>,
    pub build: Option<String>,
    pub min_os: Option<Version>,
    /// A program in the package and its arguments, which our installer runs before it switches.
    pub health_check: Option<String>,
    /// For a Sparkle delta, the build that it applies to.
    pub delta_from: Option<String>,
    /// Where clients are to download it. The store then keeps no copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl StageFile {
    pub fn new(path: PathBuf, platform: Target, role: Role) -> Self {
        Self {
            path,
            received: None,
            platform,
            role,
            folder: false,
            name: None,
            build: None,
            min_os: None,
            health_check: None,
            delta_from: None,
            url: None,
        }
    }

    /// Opens the file for sending to an admin plane, with its size. A folder is zipped first.
    pub fn open_for_upload(&mut self) -> Result<(File, u64)> {
        self.folder = self.path.is_dir();
        let own_name = self.path.file_name().unwrap_or_default().to_string_lossy();
        // An extension's public name comes from its manifest, so any will do for the journey.
        self.name = self.name.take().or(if self.folder {
            Some("folder.zip".parse()?)
        } else {
            Some(own_name.parse()?)
        });
        super::open_for_upload(&self.path)
    }

    pub(super) fn spool(&self, progress: &dyn Progress) -> Result<Spool> {
        match &self.received {
            Some(file) => Spool::copy_open(file, &self.label(), progress),
            None => Spool::copy(&self.path, progress),
        }
    }

    /// What to call the file in a message.
    pub(crate) fn label(&self) -> String {
        self.name.as_ref().map_or_else(|| self.path.display().to_string(), FileName::to_string)
    }
}
