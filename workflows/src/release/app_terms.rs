//! What an app's release tells Sparkle and WinSparkle, beyond its file.

use flotilla_compat::Version;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::is_web;
use crate::problem::{Problem, Result};

/// Builds are compared with the installed one, by the client's own comparator.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AppTerms {
    /// Who may not skip it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical: Option<Audience>,
    /// Who is sent to `link` instead of installing it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub informational: Option<Audience>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// The whole version history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_notes_link: Option<String>,
    /// The newest macOS that runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_os: Option<Version>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_arm64: bool,
    /// Older builds do not see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_update_build: Option<String>,
    /// Older builds are asked first, as for a major upgrade.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_autoupdate_build: Option<String>,
    /// Whether the archive or the disk image holds a `.pkg`, and not an app.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub installs_package: bool,
    /// The command line of a Windows installer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installer_arguments: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    Everyone,
    /// The installs below this build.
    Below(String),
}

impl Audience {
    pub fn below(&self) -> Option<&str> {
        if let Self::Below(build) = self { Some(build) } else { None }
    }
}

impl AppTerms {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The one term that a release of any kind can have.
    pub fn only_critical() -> Self {
        Self { critical: Some(Audience::Everyone), ..Self::default() }
    }

    /// One bad link would make Sparkle reject the whole feed.
    pub(crate) fn validate(&self) -> Result<()> {
        let bad = |message: String| Err(Problem::input("bad_input", message));
        let is_web = |link: &&String| {
            url::Url::parse(link).is_ok_and(|url| is_web(&url)) && !link.contains(char::is_whitespace)
        };
        if let Some(link) =
            self.link.iter().chain(&self.full_notes_link).find(|link| !is_web(link) || link.len() > 4096)
        {
            return bad(format!("{link:.100?} is not an http or https URL"));
        }
        if self.informational.is_some() && self.link.is_none() {
            return bad("an informational update needs a page to open; add --link URL".into());
        }
        let below = self.critical.iter().chain(&self.informational).filter_map(Audience::below);
        let mut builds =
            below.chain(self.min_update_build.as_deref()).chain(self.min_autoupdate_build.as_deref());
        if let Some(build) =
            builds.find(|build| build.len() > 100 || !build.starts_with(|c: char| c.is_ascii_digit()))
        {
            return bad(format!(
                "{build:.100?} is not a build: use up to 100 characters, starting with a digit"
            ));
        }
        match self
            .installer_arguments
            .as_ref()
            .is_some_and(|text| text.len() > 4096 || text.contains(char::is_control))
        {
            true => bad("installer arguments are one line of up to 4096 bytes".into()),
            false => Ok(()),
        }
    }
}
