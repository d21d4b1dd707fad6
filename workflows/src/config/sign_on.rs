//! The OpenID Connect provider that vouches for people, and what its groups may do.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::base_url::BaseUrl;
use super::channel_scope::ChannelScope;
use super::grant::Grant;
use super::role::TeamRole;
use super::transit::Transit;
use crate::problem::{Problem, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignOn {
    pub issuer: BaseUrl,
    pub client_id: String,
    /// The address of the admin plane, as browsers reach it.
    pub console_url: BaseUrl,
    /// Scopes to ask for, besides the usual ones.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub scopes: BTreeSet<String>,
    /// The claim that names a person in the log. One that starts with a slash is a JSON pointer.
    #[serde(default = "email")]
    pub name_claim: String,
    /// The claim that lists a person's groups, likewise.
    #[serde(default = "groups")]
    pub groups_claim: String,
    /// A person has the rights of each of their groups.
    pub groups: BTreeMap<String, Grant>,
}

fn email() -> String {
    "email".to_owned()
}

fn groups() -> String {
    "groups".to_owned()
}

impl SignOn {
    /// Where the provider sends a browser back to, under `console_url`.
    pub const RETURN_PATH: &str = "/sign-on/done";

    pub fn redirect_uri(&self) -> String {
        format!("{}{}", self.console_url, Self::RETURN_PATH)
    }

    pub(super) fn validate(&self, config: &Config) -> Result<()> {
        let bad = |why: &str| Err(Problem::input("bad_config", why));
        if self.issuer.transit() == Transit::Clear || self.console_url.transit() == Transit::Clear {
            return bad("issuer and console_url must be https addresses");
        }
        if self.issuer.path().contains("/.well-known/") {
            return bad("issuer is the address without /.well-known/openid-configuration");
        }
        if !self.console_url.path().is_empty() {
            return bad("console_url has no path; write it like https://admin.example.com");
        }
        let is_word = |text: &String| !text.is_empty() && !text.contains(char::is_whitespace);
        if !is_word(&self.client_id) || !self.scopes.iter().all(is_word) {
            return bad("client_id, and each of scopes, is one word");
        }
        if self.groups.is_empty() {
            return bad("nobody could sign in; add a group like: groups.releases = { role = \"manager\" }");
        }
        for (group, grant) in &self.groups {
            grant.validate(config).map_err(|problem| problem.about(format!("the group {group}")))?;
            // A token's scope follows a rename by itself, but this one is in the file.
            for (old, new) in &config.renamed.channels {
                if grant.channels.contains(&ChannelScope::Named(old.clone())) {
                    return bad(&format!("the group {group} is for {old}, which is now called {new}"));
                }
            }
        }
        Ok(())
    }

    /// The rights of someone in these groups, from the highest role down.
    pub(crate) fn grants_of(&self, groups: &BTreeSet<String>) -> Vec<Grant> {
        let mut grants: Vec<Grant> = Vec::new();
        for grant in groups.iter().filter_map(|group| self.groups.get(group)) {
            if !grants.contains(grant) {
                grants.push(grant.clone());
            }
        }
        grants.sort_by_key(|grant| match grant.role {
            TeamRole::Admin => 0,
            TeamRole::Manager => 1,
            TeamRole::Stager => 2,
            TeamRole::Responder => 3,
            TeamRole::Viewer => 4,
        });
        grants
    }
}
