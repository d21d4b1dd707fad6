//! Reading who someone is from the claims that the provider has signed.

use std::collections::BTreeSet;

use flotilla_compat::listed;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::access::{Author, Label, Via};
use crate::config::{BaseUrl, SignOn};
use crate::problem::{Code, Problem, Result};

/// How many of a stranger's groups a refusal names.
const SHOWN_GROUPS: usize = 20;

/// What the provider said of a person when they signed in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Vouched {
    pub issuer: BaseUrl,
    /// It stays the same when their name changes.
    pub subject: String,
    /// Only those that the config named.
    pub groups: BTreeSet<String>,
}

impl Vouched {
    pub(crate) fn is_same_person(&self, other: &Self) -> bool {
        self.issuer == other.issuer && self.subject == other.subject
    }
}

fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    if name.starts_with('/') { claims.pointer(name).unwrap_or(&Value::Null) } else { &claims[name] }
}

impl SignOn {
    /// Whether the claims say who someone is, whether that is verified, and which groups they are in.
    pub fn has_all_in(&self, claims: &Value) -> bool {
        let has = |name: &str| !claim(claims, name).is_null();
        let is_named = has(&self.name_claim) && (self.name_claim != "email" || has("email_verified"));
        is_named && has(&self.groups_claim)
    }

    /// The person behind `claims`, which the caller has checked to be the provider's.
    pub fn person(&self, claims: &Value) -> Result<(Author, Vouched)> {
        let name = self.name_in(claims)?;
        let subject = claims["sub"].as_str().filter(|subject| (1..=255).contains(&subject.len()));
        let subject = subject.ok_or_else(|| Problem::unauthenticated("the provider names no subject"))?;
        let all_groups: Vec<&str> = match claim(claims, &self.groups_claim) {
            Value::Array(groups) => groups.iter().filter_map(Value::as_str).collect(),
            one => one.as_str().into_iter().collect(),
        };
        let known = all_groups.iter().filter(|group| self.groups.contains_key(**group));
        let groups = BTreeSet::from_iter(known.map(|group| (*group).to_owned()));
        let Some(grant) = self.grants_of(&groups).into_iter().next() else {
            return Err(self.no_rights(&name, &all_groups));
        };
        let via = Via::Oidc { issuer: self.issuer.to_string(), subject: subject.to_owned() };
        let vouched = Vouched { issuer: self.issuer.clone(), subject: subject.to_owned(), groups };
        Ok((Author::new(name.to_string(), via, grant), vouched))
    }

    fn name_in(&self, claims: &Value) -> Result<Label> {
        let refuse = |why: String| {
            Problem::unauthenticated(why)
                .hint("an admin can have the provider send that, or set name_claim under [sign_on]")
        };
        let name_claim = &self.name_claim;
        let Some(name) = claim(claims, name_claim).as_str() else {
            return Err(refuse(format!("the provider does not say your {name_claim}")));
        };
        // Some providers write it as text, and some that let nobody choose an address leave it out.
        if name_claim == "email" && (claims["email_verified"] == false || claims["email_verified"] == "false")
        {
            return Err(Problem::unauthenticated("the provider has not verified your email address")
                .hint("verify it there, and sign in again"));
        }
        name.parse().map_err(|cause| refuse(format!("your {name_claim} cannot be your name here: {cause}")))
    }

    fn no_rights(&self, name: &Label, groups: &[&str]) -> Problem {
        let found = match groups {
            [] => format!("the provider lists no groups by name under the claim {}", self.groups_claim),
            [one] if one.contains(',') => {
                format!("the provider sends {one:?} as one group, and must send a list")
            }
            _ => format!("the provider lists {}", listed(groups.iter().take(SHOWN_GROUPS))),
        };
        Problem::refused(Code::Forbidden, format!("{name} is in no group that has a role here: {found}"))
            .hint("ask an admin to add you to a group that [sign_on.groups] names")
    }
}
