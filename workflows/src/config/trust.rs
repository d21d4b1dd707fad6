//! Which CI jobs may act with no stored secret.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::base_url::BaseUrl;
use super::role::TeamRole;
use super::transit::Transit;
use crate::problem::{Problem, Result};

/// Anyone's pull request starts such a job, with no other job or check in between.
pub(crate) const NEVER_TRUSTED: &str = "pull_request_target";

/// Accepts the OIDC tokens of one repository's jobs, on GitHub Actions or GitLab.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    pub issuer: BaseUrl,
    pub audience: String,
    /// Like `acme/browser`.
    pub repository: String,
    /// Like `refs/heads/main`, or with a final `*`, `refs/tags/v*`.
    #[serde(rename = "ref")]
    pub git_ref: String,
    /// The path of the workflow file in that repository. By default, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    /// The events that may start the job. Empty for those that take write access to the repository.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub events: BTreeSet<String>,
    /// Further claims that must have exactly these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub claims: BTreeMap<String, String>,
    #[serde(default = "stager")]
    pub role: TeamRole,
    /// Empty for every component.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub components: BTreeSet<Name>,
}

fn stager() -> TeamRole {
    TeamRole::Stager
}

fn is_event_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

impl Trust {
    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        let bad =
            |why: &str| Err(Problem::input("bad_config", format!("trust in {}: {why}", self.repository)));
        if !TeamRole::Stager.includes(self.role) {
            return bad("a CI identity is at most a stager; only people promote and halt");
        }
        if self.issuer.transit() == Transit::Clear {
            return bad("the issuer must be an https address");
        }
        if self.audience.trim().is_empty()
            || !self.repository.contains('/')
            || self.repository.contains(['*', ':'])
        {
            return bad("give an audience, and one repository like acme/browser");
        }
        if !self.git_ref.starts_with("refs/") || self.git_ref.trim_end_matches('*').contains('*') {
            return bad("write ref like refs/heads/main or refs/tags/v*, with * only at the end");
        }
        if self.events.contains(NEVER_TRUSTED) {
            return bad(&format!("anyone's pull request starts {NEVER_TRUSTED}, so events cannot list it"));
        }
        if let Some(event) = self.events.iter().find(|event| !is_event_name(event)) {
            return bad(&format!("{event:?} is not the name of one event, like push or workflow_dispatch"));
        }
        self.components.iter().try_for_each(|name| config.component(name).map(drop))
    }
}
