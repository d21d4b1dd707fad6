//! A release: files, a contract and notes under one `component@version`.

mod amendment;
mod app_terms;
mod bundle_type;
mod file;
mod file_path;
mod metadata;
pub(crate) mod next_version;
mod outside;
mod pair_results;

use flotilla_compat::{Contract, Part, Platform, ReleaseId, Version};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Kind;

pub use amendment::{Amendment, Exclusion, Span, Systems};
pub use app_terms::{AppTerms, Audience};
pub use bundle_type::BundleType;
pub use file::{Details, File, FileName, FileRef, Role, VelopackPackage};
pub use metadata::Metadata;
pub use outside::{Custody, Element, Outside};
pub use pair_results::Finding;
pub(crate) use pair_results::PairResults;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub id: ReleaseId,
    /// The kind that its files were checked as.
    pub kind: Kind,
    pub contract: Contract,
    pub notes: Option<Notes>,
    pub files: Vec<File>,
    #[schemars(with = "String")]
    pub staged_at: Timestamp,
    /// Its files were collected as garbage, so it can never be offered again.
    pub expired: bool,
    /// The entry that took it down. Its files stay in the store, and are never public again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_down: Option<u64>,
    /// Its deltas from releases that were taken down.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) deltas_taken_down: Vec<FileRef>,
    /// Set for a rescue: the version whose code it holds, and that contracts take it for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<Version>,
    #[serde(default, skip_serializing_if = "Amendment::is_empty")]
    pub amendment: Amendment,
}

/// Release notes as they were written, and as the safe HTML that clients are shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notes {
    pub source: String,
    pub html: String,
    /// The HTML in further languages, by language tag.
    #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub translations: std::collections::BTreeMap<String, String>,
}

impl Release {
    pub fn part(&self) -> Part<'_> {
        let version = &self.id.version;
        Part {
            name: &self.id.component,
            version,
            contract: &self.contract,
            seen_as: self.restores.as_ref().unwrap_or(version),
        }
    }

    /// Whether its files may still be served, once it has been promoted.
    pub fn is_available(&self) -> bool {
        !self.expired && self.taken_down.is_none()
    }

    /// Whether a takedown has ended public access to one of its files.
    pub(crate) fn is_taken_down(&self, file: &File) -> bool {
        self.taken_down.is_some() || self.is_delta_taken_down(file)
    }

    pub(crate) fn is_delta_taken_down(&self, file: &File) -> bool {
        self.deltas_taken_down.iter().any(|delta| delta.platform == file.platform && delta.name == file.name)
    }

    /// The files that serve a platform: the most specific update payload first, if there is one.
    pub(crate) fn files_for(&self, platform: Platform) -> Vec<&File> {
        let mut files: Vec<&File> = self.files.iter().filter(|file| file.platform.serves(platform)).collect();
        files.sort_by_key(|file| (file.role, file.platform, &file.name));
        files
    }

    /// What an updater on `platform` would download if the release were promoted now.
    pub fn payload(&self, platform: Platform) -> Option<&File> {
        self.files_for(platform).into_iter().find(|file| file.role == Role::Update)
    }

    /// The file that installers are sent in place of an update payload, if they cannot unpack that.
    pub(crate) fn installer_copy(&self, payload: &File) -> Option<&File> {
        let is_its_copy =
            |file: &&File| file.role == Role::InstallerCopy && file.platform == payload.platform;
        self.files.iter().find(is_its_copy).filter(|_| payload.role == Role::Update)
    }

    /// Whether it was imported from an appcast item of this build, however that is spelt.
    pub(crate) fn is_imported_as(&self, platform: Platform, build: &str) -> bool {
        let is_equal =
            |own: &String| own == build || own.parse::<Version>().is_ok_and(|own| build.parse() == Ok(own));
        self.imported_build(platform).is_some_and(is_equal)
    }

    pub(crate) fn imported_build(&self, platform: Platform) -> Option<&String> {
        self.payload(platform).filter(|file| file.outside.is_some())?.details.build.as_ref()
    }

    pub fn file(&self, wanted: &FileRef) -> Option<&File> {
        self.files.iter().find(|file| file.platform == wanted.platform && file.name == wanted.name)
    }
}
