//! What a staging asks for, and what it answers.

use flotilla_compat::{Contract, Name, ReleaseId, Version};
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{AppTerms, File, FileName, Metadata};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hosting::Out;
use super::notes::NotesFile;
use crate::package::input::StageFile;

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
    /// Fields for `release.json`, and for the placeholders of the component's `metadata`. They are public.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
    /// The version whose code was rebuilt for a rescue. Contracts take the release for that one.
    pub restores: Option<Version>,
    /// Paths inside the files, of secrets that may be published. It takes a `reason`, and never covers
    /// one of the product's own keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_secrets: Vec<String>,
    /// Checks of the packages that are wrong about these files. It takes a `reason`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_package_faults: Vec<FaultCode>,
    /// Never taken from the wire.
    #[serde(skip)]
    pub out: Out,
    /// Check everything, and write nothing.
    #[serde(default)]
    pub dry_run: bool,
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
    /// What was taken on trust, of files that cannot be opened.
    #[serde(default)]
    pub assumed: Vec<String>,
    /// Files that were already staged, and whose lost or damaged blobs were stored again.
    #[serde(default)]
    pub repaired: Vec<FileName>,
    /// Those that this staging made for `flotilla-install`.
    #[serde(default)]
    pub deltas: Vec<super::delta::Saving>,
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
            metadata: Metadata::new(),
            restores: None,
            allow_secrets: Vec::new(),
            allow_package_faults: Vec::new(),
            out: Out::Nowhere,
            dry_run: false,
        }
    }
}
