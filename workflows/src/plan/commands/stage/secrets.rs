//! The rule for secrets: the product's own keys are never published, and others only with a reason.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Stage;
use crate::plan::commands::intent::Intent;
use crate::plan::review::issue::Issue;
use crate::problem::{Problem, Result};
use crate::team::Author;

const OWN_KEY: &str = "own_key_in_package";
const SECRET: &str = "secret_in_package";

/// Where a secret is, and of what kind. It holds nothing of the secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FoundSecret {
    pub owner: Owner,
    /// The name of the staged file.
    pub file: String,
    /// From the top of that file, with `/` between the parts. For the file itself, its name.
    pub path: String,
    /// Like `a private key`.
    pub what: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// Whoever has this key can sign in the product's name.
    Product,
    Other,
}

impl FoundSecret {
    fn problem(&self) -> Problem {
        let Self { owner, file, path, what } = self;
        let code = match owner {
            Owner::Product => OWN_KEY,
            Owner::Other => SECRET,
        };
        let place = if path == file { file.clone() } else { format!("{path} in {file}") };
        Problem::refused(code, format!("{place} holds {what}"))
    }

    fn is_at(&self, typed: &str) -> bool {
        self.path == typed.replace('\\', "/").trim_start_matches("./")
    }
}

/// Adds one blocker that names every secret which is not allowed, and a waiver for each that is.
pub(super) fn check(intent: &mut Intent, request: &Stage, author: &Author) -> Result<()> {
    if !request.allow_secrets.is_empty() && author.reason.is_none() {
        return Err(Problem::input("bad_input", "allowing a secret takes a reason")
            .hint("add --reason 'why anyone may read it'"));
    }
    let mut refused = Vec::new();
    for secret in BTreeSet::from_iter(&request.secrets) {
        if secret.owner == Owner::Other && request.allow_secrets.iter().any(|path| secret.is_at(path)) {
            intent.notes.push(format!("{}, and anyone will be able to read it", secret.problem()));
            let FoundSecret { file, path, what, .. } = secret.clone();
            intent.findings.add(None, Issue::NamedSecret { file, path, what });
        } else {
            refused.push(secret);
        }
    }
    for path in &request.allow_secrets {
        if !request.secrets.iter().any(|secret| secret.is_at(path)) {
            intent.notes.push(format!("--allow-secret was not needed for {path}"));
        }
    }
    if !refused.is_empty() {
        intent.refuse(refusal(request, &refused, author));
    }
    Ok(())
}

fn refusal(request: &Stage, secrets: &[&FoundSecret], author: &Author) -> Problem {
    let release = &request.release;
    let problem = if secrets.iter().any(|secret| secret.owner == Owner::Product) {
        let message =
            format!("{release} would publish a private key of this product, and anyone could sign with it");
        Problem::refused(OWN_KEY, message).hint("take the key out and build again; no option allows it")
    } else {
        let paths = BTreeSet::from_iter(secrets.iter().map(|secret| &secret.path));
        let quoted = paths.into_iter().filter_map(|path| shlex::try_quote(path).ok());
        let mut flags = Vec::from_iter(quoted.map(|path| format!("--allow-secret {path}")));
        // The command takes only one reason.
        flags.extend(author.reason.is_none().then(|| "--reason 'meant to be public'".to_owned()));
        Problem::refused(SECRET, format!("{release} would publish secrets")).hint(format!(
            "take them out and build again; or if anyone may read them, add: {}",
            flags.join(" ")
        ))
    };
    Problem { causes: secrets.iter().map(|secret| secret.problem()).collect(), ..problem }
}
