//! Who acts, how that was proved, and what they may do.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ParseError, serde_as_text};
use flotilla_signing::Digest;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::person::Vouched;
use crate::config::{Grant, SignOn, TeamRole};
use crate::problem::{Problem, Result};

/// The name of a person, a token, a lane or a candidate. Letter case and spacing do not count, so
/// that nobody becomes a second person by typing their name differently.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(Box<str>);

impl Label {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// For a command in a hint. A label has no character that is special inside double quotes.
    pub(crate) fn quoted(&self) -> String {
        format!("\"{self}\"")
    }
}

impl FromStr for Label {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let folded = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let is_allowed = |c: char| c.is_alphanumeric() || " -_.@+'".contains(c);
        if (1..=100).contains(&folded.len()) && folded.chars().all(is_allowed) {
            return Ok(Self(folded.into()));
        }
        Err(ParseError::new(text, "a name", "use up to 100 letters, digits, spaces and - _ . @ + '"))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_text!(Label);

/// A token, without its secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub name: Label,
    pub person: Label,
    pub grant: Grant,
    /// Of the secret, which is 256 random bits and so needs no slow hash.
    pub sha256: Digest,
    /// Who issued it, who issued their token, and so on. Empty if it was made on the store.
    pub issuers: Vec<Label>,
    /// The token that issued it. Where this is missing though there are `issuers`, only the entry
    /// that issued it says which of that person's tokens did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issued_by: Option<Digest>,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    pub revoked: bool,
    /// Set if it is a session that began at the provider. Its rights then follow from its groups,
    /// and `grant` is only the highest that it had at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vouched: Option<Vouched>,
}

impl Token {
    /// The `issuers` of a token that this one issues.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Label> {
        [&self.person].into_iter().chain(&self.issuers)
    }

    pub(crate) fn vouched_by(&self, sign_on: &SignOn) -> Option<&Vouched> {
        self.vouched.as_ref().filter(|vouched| vouched.issuer == sign_on.issuer)
    }

    /// Fails if it no longer opens anything.
    pub fn check(&self, now: Timestamp) -> Result<()> {
        let what = match (self.revoked, self.expires_at <= now) {
            (true, _) => "was revoked".to_owned(),
            (_, true) => format!("expired at {:.0}", self.expires_at),
            _ => return Ok(()),
        };
        if self.vouched.is_some() {
            return Err(session_ended(&what));
        }
        Err(Problem::unauthenticated(format!("the token {} {what}", self.name))
            .hint("ask an admin for a new one"))
    }
}

pub(crate) fn session_ended(how: &str) -> Problem {
    Problem::unauthenticated(format!("your session {how}")).advise("run", vec![vec!["login".to_owned()]])
}

/// How the actor of an entry was known.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Via {
    /// They held the ledger key, and named themselves.
    #[default]
    Store,
    Token {
        name: Label,
        sha256: Digest,
    },
    Oidc {
        issuer: String,
        subject: String,
    },
    /// The admin plane acted by itself.
    Timer,
}

/// Who asks for a change, and why.
#[derive(Debug, Clone)]
pub struct Author {
    pub actor: String,
    pub via: Via,
    /// The one with the highest role.
    pub grant: Grant,
    /// Those of a person's other groups.
    pub other_grants: Vec<Grant>,
    pub reason: Option<String>,
    /// Why approvals may be passed over. It counts only straight on the store.
    pub break_glass: Option<String>,
    /// Equal for a request and its retries, of which only one is carried out.
    pub retry_key: Option<Digest>,
}

impl Author {
    pub(crate) fn new(actor: String, via: Via, grant: Grant) -> Self {
        Self { actor, via, grant, other_grants: Vec::new(), reason: None, break_glass: None, retry_key: None }
    }

    /// Someone who works straight on the store, and so cannot be held to a role.
    pub fn direct(actor: impl Into<String>) -> Self {
        Self::new(actor.into(), Via::Store, Grant::unscoped(TeamRole::Admin))
    }

    pub fn timer() -> Self {
        Self { via: Via::Timer, ..Self::direct("flotilla") }
    }

    /// Fails unless one and the same grant has the role and passes `check_scope`.
    pub fn check(&self, role: TeamRole, check_scope: impl Fn(&Grant) -> Result<()>) -> Result<()> {
        let grants = [&self.grant].into_iter().chain(&self.other_grants);
        let verdicts = grants.filter(|grant| grant.role.includes(role)).map(check_scope);
        let verdicts = Vec::from_iter(verdicts);
        if verdicts.iter().any(Result::is_ok) {
            return Ok(());
        }
        verdicts.into_iter().next().unwrap_or_else(|| self.grant.check_role(role))
    }

    pub fn check_role(&self, role: TeamRole) -> Result<()> {
        self.check(role, |_| Ok(()))
    }

    pub fn token(&self) -> Option<Digest> {
        if let Via::Token { sha256, .. } = self.via { Some(sha256) } else { None }
    }
}

/// Trims text that goes into the log, and refuses it if it is empty or too long.
pub fn checked_reason(text: &str) -> Result<String> {
    match text.trim() {
        "" => Err(Problem::input("bad_input", "a reason cannot be empty")),
        text if text.len() > 4096 => Err(Problem::input("too_large", "a reason can be at most 4096 bytes")),
        text => Ok(text.to_owned()),
    }
}
