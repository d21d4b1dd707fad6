//! One file of a release.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Os, ParseError, ReleaseId, Target, Version, serde_as_text};
use flotilla_signing::{Digest, Signature};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::app_terms::AppTerms;
use super::metadata::Metadata;
use super::outside::{Custody, Outside};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub platform: Target,
    pub role: Role,
    pub name: FileName,
    /// All zeros for an imported file whose feed did not say, as is its size.
    pub sha256: Digest,
    pub size: u64,
    /// Where it is published, if not under `/artifacts/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Set if it was checked and signed here, and is kept at this address instead of in the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosted_at: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<Box<Outside>>,
    /// Ed25519 over the whole file, by the component's first key. A CRX has its signature inside it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// The same by its second key, its third, and so on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_signatures: Vec<Option<Signature>>,
    #[serde(default, skip_serializing_if = "Details::is_empty")]
    pub details: Details,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// What an updater downloads.
    #[default]
    Update,
    /// Another form of the release, for people.
    Download,
    /// Turns an earlier release into this one.
    Delta,
    /// Tells electron-updater which parts of the update payload it already has.
    Blockmap,
    /// The update payload as a tar.gz, for `flotilla-install`, which reads no other compression.
    InstallerCopy,
}

/// What was read from the package, or declared for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Details {
    /// What Sparkle and WinSparkle compare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_os: Option<Version>,
    /// Where a universal app needs more on ARM than `min_os`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_os_arm64: Option<Version>,
    /// Where an extension will look for its updates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_chromium: Option<Version>,
    /// The permissions and hosts of an extension that Chromium asks the user about.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub prompts: BTreeSet<String>,
    /// The path of the program in its archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<String>,
    /// Whether a CLI's archive holds more than its program.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_other_files: bool,
    /// What our installer runs before it switches: a program in the package, and its arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub health_check: Vec<String>,
    /// For a delta that staging made, the digest of the package that it starts from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_base: Option<Digest>,
    /// And of the package whose unpacked tree it makes. A delta without it is offered to no installer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_result: Option<Digest>,
    /// For a delta of Sparkle or Velopack, the build that it applies to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_from: Option<String>,
    #[serde(skip_serializing_if = "AppTerms::is_empty")]
    pub app: AppTerms,
    /// In base64, for electron-updater.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha512: Option<String>,
    /// The size of the blockmap at the end of an AppImage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blockmap_size: Option<u64>,
    /// Tauri's signatures, by each of the component's keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub minisign: Vec<Option<String>>,
    /// Whether the app has the component's key built in.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub holds_key: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub velopack: Option<VelopackPackage>,
    #[serde(skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

/// What Velopack's feed says of a package, besides its size and SHA-256.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VelopackPackage {
    pub app_id: String,
    /// Velopack's own channel. Once installed, the app polls `releases.NAME.json`.
    pub feed_name: String,
    pub sha1: String,
}

impl VelopackPackage {
    /// The channel of a package that was given none.
    pub fn default_feed_name(os: Os) -> &'static str {
        match os {
            Os::Macos => "osx",
            Os::Linux => "linux",
            Os::Windows => "win",
        }
    }

    pub fn new(app_id: &str, feed_name: &str, sha1: String) -> Result<Self, ParseError> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if let Some(odd) =
            [app_id, feed_name].into_iter().find(|text| text.len() > 100 || !text.chars().all(is_plain))
        {
            return Err(ParseError::new(
                odd,
                "an id or a channel of Velopack",
                "use up to 100 letters, digits and . _ -",
            ));
        }
        Ok(Self { app_id: app_id.to_owned(), feed_name: feed_name.to_owned(), sha1 })
    }
}

impl Details {
    pub fn min_os_on(&self, platform: flotilla_compat::Platform) -> Option<&Version> {
        match &self.min_os_arm64 {
            Some(os) if platform.is_arm() => Some(os),
            _ => self.min_os.as_ref(),
        }
    }

    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Picks out a file within its release, and pins its bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileRef {
    pub platform: Target,
    pub name: FileName,
    pub sha256: Digest,
}

impl File {
    pub fn new(platform: Target, role: Role, name: FileName, sha256: Digest, size: u64) -> Self {
        Self {
            platform,
            role,
            name,
            sha256,
            size,
            path: None,
            hosted_at: None,
            outside: None,
            signature: None,
            later_signatures: Vec::new(),
            details: Details::default(),
        }
    }

    /// By each key that the component has had, oldest first, up to the one that it had at staging.
    pub fn signatures(&self) -> impl Iterator<Item = Option<Signature>> {
        [self.signature].into_iter().chain(self.later_signatures.iter().copied())
    }

    /// `key` counts the component's keys from 0.
    pub fn signature_by(&self, key: usize) -> Option<Signature> {
        self.signatures().nth(key).flatten()
    }

    /// An imported file is pinned by its address, so that fetching it later changes no reference.
    pub fn reference(&self) -> FileRef {
        let sha256 = if self.outside.is_some() { Digest::UNKNOWN } else { self.sha256 };
        FileRef { platform: self.platform, name: self.name.clone(), sha256 }
    }

    /// Its address, if the store does not hold it.
    pub fn elsewhere(&self) -> Option<&str> {
        let outside = self.outside.as_ref().filter(|_| self.is_unread());
        self.hosted_at.as_deref().or(outside.map(|outside| outside.url.as_str()))
    }

    /// Whether Flotilla has never had its bytes, and so cannot vouch for them.
    pub fn is_unread(&self) -> bool {
        self.outside
            .as_ref()
            .is_some_and(|outside| matches!(outside.custody, Custody::Unverified | Custody::Page))
    }

    pub fn is_page(&self) -> bool {
        self.outside.as_ref().is_some_and(|outside| outside.custody == Custody::Page)
    }

    pub fn known_sha256(&self) -> Option<Digest> {
        Some(self.sha256).filter(|digest| *digest != Digest::UNKNOWN)
    }

    pub fn known_size(&self) -> Option<u64> {
        Some(self.size).filter(|size| *size > 0)
    }

    /// Where it is published. The path ends in the file's own name, because updaters act on its extension.
    pub fn public_path(&self, release: &ReleaseId) -> String {
        self.path.clone().unwrap_or_else(|| {
            format!("/artifacts/{}/{}/{}/{}", release.component, release.version, self.platform, self.name)
        })
    }

    /// The name that a download is saved under.
    pub fn public_name(&self) -> &str {
        self.path.as_ref().and_then(|path| path.rsplit('/').next()).unwrap_or(self.name.as_str())
    }

    /// The text that a client compares with what it has installed.
    pub fn compared<'a>(&'a self, version: &'a Version) -> &'a str {
        self.details.build.as_deref().unwrap_or(version.as_str())
    }
}

/// A name that is one path segment on every system.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileName(Box<str>);

impl FileName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The ending as it is spelled, with its dot, like `.dmg` or `.tar.gz`. It may be empty.
    pub fn extension(&self) -> &str {
        self.0.to_ascii_lowercase().rfind(".tar.").or(self.0.rfind('.')).map_or("", |at| &self.0[at..])
    }

    pub fn is_tar_gz(&self) -> bool {
        self.has_extension("tar.gz") || self.has_extension("tgz")
    }

    /// Whether the name ends in `.{extension}`, in any letter case.
    pub fn has_extension(&self, extension: &str) -> bool {
        let name = self.0.to_ascii_lowercase();
        name.strip_suffix(&extension.to_ascii_lowercase()).is_some_and(|stem| stem.ends_with('.'))
    }
}

impl FromStr for FileName {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let forbidden = |c: char| c.is_control() || c == '/' || c == '\\';
        if text.is_empty() || text.len() > 255 || text.starts_with('.') || text.contains(forbidden) {
            let expected = "use up to 255 bytes, with no slash, control character or leading dot";
            return Err(ParseError::new(text, "a usable file name", expected));
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_text!(FileName);
