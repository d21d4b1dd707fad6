//! Matching the claims of a CI job's token with the config's trust rules.

use std::collections::BTreeSet;

use serde_json::Value;

use super::access::{Author, Via};
use crate::config::{BaseUrl, Config, Grant, NEVER_TRUSTED, Trust};
use crate::problem::{Problem, Result};

/// What only someone with write access to the repository can cause. Most other events carry the
/// default branch's ref although a stranger's comment, issue or pull request is behind them.
const DEFAULT_EVENTS: &[&str] = &[
    // On both.
    "push",
    "schedule",
    // On GitHub Actions.
    "release",
    "workflow_dispatch",
    // On GitLab, a pipeline that a member starts by hand or through the API.
    "web",
    "api",
];

/// The claims that say what started a job: GitHub's, and GitLab's.
const EVENT_CLAIMS: [&str; 2] = ["event_name", "pipeline_source"];

/// The first of `names` that is there. GitLab's names come first, since its `ref` is the short one.
fn claim<'a>(claims: &'a Value, names: &[&str]) -> &'a str {
    names.iter().find_map(|name| claims[name].as_str()).unwrap_or_default()
}

fn repository(claims: &Value) -> &str {
    claim(claims, &["project_path", "repository"])
}

/// The workflow's path, if it is kept in the job's own repository.
fn workflow(claims: &Value) -> Option<&str> {
    let (place, _) = claim(claims, &["ci_config_ref_uri", "workflow_ref"]).split_once('@')?;
    let (owner, path) = match place.split_once("//") {
        Some((project, path)) => (project.split_once('/')?.1, path),
        None => place.find("/.github/").map(|at| (&place[..at], &place[at + 1..]))?,
    };
    owner.eq_ignore_ascii_case(repository(claims)).then_some(path)
}

impl Trust {
    fn allows_event(&self, event: &str) -> bool {
        if self.events.is_empty() { DEFAULT_EVENTS.contains(&event) } else { self.events.contains(event) }
    }

    /// A token that does not say what started its job is not accepted.
    fn accepts_start(&self, claims: &Value) -> bool {
        let events = Vec::from_iter(EVENT_CLAIMS.iter().filter_map(|name| claims.get(name)));
        let is_allowed = |event: &&Value| event.as_str().is_some_and(|event| self.allows_event(event));
        !events.is_empty() && events.iter().all(is_allowed)
    }

    /// The first thing about a job that this rule does not accept.
    fn objection(&self, claims: &Value) -> Option<&str> {
        let is_ours = |audience: &Value| {
            audience
                .as_str()
                .is_some_and(|text| text.trim_end_matches('/') == self.audience.trim_end_matches('/'))
        };
        let git_ref = claim(claims, &["ref_path", "ref"]);
        let is_workflow = |wanted: &String| {
            workflow(claims)
                .is_some_and(|path| path == wanted || path.strip_prefix(".github/workflows/") == Some(wanted))
        };
        let checks = [
            (
                "audience",
                claims["aud"].as_array().map_or(is_ours(&claims["aud"]), |all| all.iter().any(is_ours)),
            ),
            ("repository", repository(claims).eq_ignore_ascii_case(&self.repository)),
            (
                "ref",
                self.git_ref
                    .strip_suffix('*')
                    .map_or(git_ref == self.git_ref, |start| git_ref.starts_with(start)),
            ),
            ("workflow", self.workflow.as_ref().is_none_or(is_workflow)),
            ("event", self.accepts_start(claims)),
        ];
        let further =
            self.claims.iter().map(|(name, value)| (name.as_str(), claims[name] == *value.as_str()));
        checks.into_iter().chain(further).find(|(_, holds)| !holds).map(|(what, _)| what)
    }
}

impl Config {
    /// The job behind `claims`, whose signature by `issuer` and whose times the caller has checked.
    pub fn trusted_job(&self, issuer: &BaseUrl, claims: &Value) -> Result<Author> {
        let mut objections = BTreeSet::new();
        for trust in self.trust.iter().filter(|trust| trust.issuer == *issuer) {
            if let Some(objection) = trust.objection(claims) {
                objections.insert(objection);
                continue;
            }
            let via = Via::Oidc { issuer: issuer.to_string(), subject: claim(claims, &["sub"]).to_owned() };
            let grant =
                Grant { role: trust.role, components: trust.components.clone(), channels: BTreeSet::new() };
            return Ok(Author::new(format!("ci:{}", repository(claims)), via, grant));
        }
        let hint = match claim(claims, &EVENT_CLAIMS) {
            _ if !objections.contains("event") => {
                "compare the token's claims with [[trust]] in flotilla.toml".into()
            }
            "" => "the token must say what started the job, in event_name or pipeline_source".into(),
            NEVER_TRUSTED => {
                format!("anyone's pull request starts {NEVER_TRUSTED}; stage from another workflow")
            }
            event => format!(
                "{event} started it; if no stranger can cause that, list it in the events of [[trust]]"
            ),
        };
        let objections = Vec::from_iter(objections).join(" or ");
        Err(Problem::unauthenticated(format!("no trust rule accepts this job's {objections}")).hint(hint))
    }
}
