//! One part of a product, as the config declares it.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Platform, Target, Version, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::install::Install;
use super::kind::Kind;
use crate::problem::{Problem, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Component {
    pub kind: Kind,
    #[serde(default = "every_platform", deserialize_with = "platform_list")]
    pub platforms: Vec<Platform>,
    /// From how many of the latest promoted releases staging makes deltas. By default, 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deltas: Option<u8>,
    /// For the files that are staged without one of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check: Option<String>,
    /// Further paths, each with the standard feed or download path that it answers as.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub paths: BTreeMap<String, String>,
    /// Where new files are published, by platform. `any` stands for the rest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<Target, String>,
    /// For an app, how a build is made from a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// For an app, whether its Mac appcasts are signed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signed_feed: bool,
    /// For a bundle, the program that each zip must hold; for a CLI, which of several is meant. On Windows, `.exe` is added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executable: Option<String>,
    /// For a CLI, whether its own updater takes only a zip or a tar.gz of exactly one file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_file: bool,
    /// For an extension that is installed already, its id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extension_id: Option<flotilla_signing::ExtensionId>,
    /// The key that installed clients trust. Nothing is signed with another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_key: Option<flotilla_signing::PublicKey>,
    /// For an extension, the version that `bundled-manifest.xml` stays on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<Version>,
    /// Facts about each file, for `release.json` and for its object in a bucket. Values may hold placeholders.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<Name, String>,
    #[serde(default, skip_serializing_if = "Install::is_empty")]
    pub install: Install,
}

/// Whether a bucket can keep it as an object's metadata.
pub(crate) fn is_header_text(text: &str) -> bool {
    text.len() <= 200 && text.chars().all(|c| c == ' ' || c.is_ascii_graphic())
}

fn every_platform() -> Vec<Platform> {
    Platform::ALL.to_vec()
}

/// Expands `macos-universal` and `any`, and makes order and repeats irrelevant.
fn platform_list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Platform>, D::Error> {
    let targets = Vec::<Target>::deserialize(from)?;
    Ok(targets.into_iter().flat_map(Target::platforms).collect::<BTreeSet<_>>().into_iter().collect())
}

impl Component {
    pub(super) fn validate(&self, name: &Name) -> Result<()> {
        let bad = |message: String| Err(Problem::input("bad_config", message));
        self.validate_layout().map_err(|problem| problem.about(name))?;
        self.install.validate().map_err(|problem| problem.about(name))?;
        if let Some((field, _)) = self.metadata.iter().find(|(_, value)| !is_header_text(value)) {
            return bad(format!("metadata.{field} of {name} must be up to 200 characters of plain ASCII"));
        }
        let particular = [
            ("build", self.build.is_some()),
            ("signed_feed", self.signed_feed),
            ("executable", self.executable.is_some()),
            ("one_file", self.one_file),
            ("public_key", self.public_key.is_some()),
            ("pin", self.pin.is_some()),
            ("install", !self.install.is_empty()),
            ("extension_id", self.extension_id.is_some()),
        ];
        for (setting, is_set) in particular {
            let kinds = Kind::with_setting(setting);
            if is_set && !kinds.contains(&self.kind) {
                return bad(format!("{name} has {setting}, which is only for the kind {}", listed(kinds)));
            }
        }
        if self.platforms.is_empty() {
            return bad(format!("{name} lists no platforms; leave the list out to mean all of them"));
        }
        Ok(())
    }
}
