//! What a staging asks for, and what it answers.

use std::path::PathBuf;

use flotilla_compat::{Contract, Name, ReleaseId, Target, Version};
use flotilla_workflows::{AppTerms, File, FileName, Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::notes::NotesFile;
use crate::package;

/// What to stage.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Staging {
    pub component: Name,
    /// May be left to a package that states its own.
    pub version: Option<Version>,
    pub files: Vec<StageFile>,
    #[serde(default)]
    pub contract: Contract,
    pub notes: Option<NotesFile>,
    /// The notes in further languages, by language tag.
    #[serde(default)]
    pub translations: std::collections::BTreeMap<String, NotesFile>,
    /// For an app. With `informational`, there may be no files.
    #[serde(default)]
    pub app: AppTerms,
    /// The version whose code was rebuilt for a rescue. Contracts take the release for that one.
    pub restores: Option<Version>,
    /// Paths inside the files, of secrets that may be published. It takes a `reason`, and never covers
    /// one of the product's own keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_secrets: Vec<String>,
    /// Check everything, and write nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StageFile {
    /// Never taken from the wire: a caller must not name a file of the server's.
    #[serde(skip)]
    pub path: PathBuf,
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
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Staged {
    pub release: ReleaseId,
    /// Never true of a dry run.
    pub changed: bool,
    /// Whether the store lacked any of it.
    pub new: bool,
    pub entry: Option<u64>,
    pub files: Vec<File>,
    pub notes: Vec<String>,
}

impl Staging {
    pub fn new(component: Name, version: Option<Version>, files: Vec<StageFile>) -> Self {
        Self {
            component,
            version,
            files,
            contract: Contract::default(),
            notes: None,
            translations: Default::default(),
            app: AppTerms::default(),
            restores: None,
            allow_secrets: Vec::new(),
            dry_run: false,
        }
    }
}

impl StageFile {
    pub fn new(path: PathBuf, platform: Target, role: Role) -> Self {
        Self {
            path,
            platform,
            role,
            folder: false,
            name: None,
            build: None,
            min_os: None,
            health_check: None,
            delta_from: None,
        }
    }

    /// Opens the file for sending to an admin plane, with its size. A folder is zipped first.
    pub fn open_for_upload(&mut self) -> Result<(std::fs::File, u64)> {
        self.folder = self.path.is_dir();
        let own_name = self.path.file_name().unwrap_or_default().to_string_lossy();
        // An extension's public name comes from its manifest, so any will do for the journey.
        self.name = self.name.take().or(if self.folder {
            Some("folder.zip".parse()?)
        } else {
            Some(own_name.parse()?)
        });
        package::open_for_upload(&self.path)
    }

    /// What to call the file in a message.
    pub(super) fn label(&self) -> String {
        self.name.as_ref().map_or_else(|| self.path.display().to_string(), FileName::to_string)
    }
}
