//! Tokens, and who holds one.

use std::collections::BTreeSet;

use flotilla_signing::{Digest, Progress, TokenSecret};
use flotilla_workflows::plan::{IssueToken, Request, RevokeToken};
use flotilla_workflows::{Author, Entry, Event, Grant, Label, Period, Problem, Result, Token, Via};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::archive;
use crate::commit::{Outcome, Terms};
use crate::control::Control;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WhoAmI {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    pub actor: String,
    pub via: Via,
    /// The one with the highest role.
    pub grant: Grant,
    /// Those of a person's other groups.
    #[serde(default)]
    pub other_grants: Vec<Grant>,
    /// The most that one staging may upload.
    pub max_upload_bytes: u64,
}

impl Caller {
    pub(super) fn of(control: &Control, author: &Author) -> Self {
        let Author { actor, via, grant, other_grants, .. } = author.clone();
        Self { actor, via, grant, other_grants, max_upload_bytes: control.settings.max_upload_bytes }
    }

    /// For asking ahead what the plane would allow.
    pub fn author(&self) -> Author {
        Author {
            grant: self.grant.clone(),
            other_grants: self.other_grants.clone(),
            ..Author::direct(&self.actor)
        }
    }
}

operation!(WhoAmI => Caller, Get "whoami", Viewer, "Show who the token stands for", |_, control, author, _| {
    Ok(Caller::of(control, author))
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListTokens {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TokenList {
    pub tokens: Vec<Token>,
}

operation!(ListTokens => TokenList, Get "tokens", Admin, "List the tokens, without their secrets", |_, control, _, _| {
    let mut tokens: Vec<Token> = control.state_with_archives()?.tokens().cloned().collect();
    // There is a session for each person and day, so those that are over are left out.
    tokens.retain(|token| token.vouched.is_none() || control.state().holder(token.sha256, control.now()).is_ok());
    tokens.sort_by_key(|token| (token.name.clone(), token.expires_at));
    Ok(TokenList { tokens })
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    pub name: Label,
    /// By default, the token's name.
    pub person: Option<Label>,
    pub grant: Grant,
    /// By default, 90 days.
    pub expires_in: Option<Period>,
    /// The digest of a secret that the caller made: `flt_` and 64 random hex digits. That is safe to
    /// retry. Without it the server makes the secret, and says it once.
    pub sha256: Option<Digest>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct IssuedToken {
    /// The secret, if the server made it.
    pub token: Option<String>,
    pub entry: Option<u64>,
    #[serde(flatten)]
    pub issued: Token,
}

operation!(CreateToken => IssuedToken, Post "tokens", Admin, "Issue a token", |create, control, author, progress| {
    let secret = TokenSecret::generate()?;
    let sha256 = create.sha256.unwrap_or(secret.digest());
    let request = IssueToken {
        person: create.person.unwrap_or_else(|| create.name.clone()),
        name: create.name,
        grant: create.grant,
        expires_in: create.expires_in.unwrap_or(Period::days(90)),
        sha256,
    };
    let entry = control.commit(Request::IssueToken(request), Terms::default(), author, progress)?.entry;
    let lost = || Problem::refused("token_exists", "an earlier try issued the token, and its secret is not kept").hint("revoke it, and issue another");
    let issued = control.state().token(sha256).ok_or_else(lost)?.clone();
    Ok(IssuedToken { token: create.sha256.is_none().then(|| secret.export().to_owned()), entry, issued })
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Revoke {
    pub name: Label,
    /// Leave valid the tokens that it issued. By default they are revoked, with all that they issued.
    #[serde(default)]
    pub keep_issued: bool,
    /// Only say what would be revoked.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Revocation {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Every token that the plan revokes, the named one first.
    pub revoked: Vec<Token>,
    /// The tokens that came from one of that name, and stay valid.
    pub kept: Vec<Token>,
}

operation!(Revoke => Revocation, Post "tokens/revoke", Admin, "Revoke a token, and those that it issued", revoke);

fn revoke(
    asked: Revoke,
    control: &mut Control,
    author: &Author,
    progress: &dyn Progress,
) -> Result<Revocation> {
    let mut revocation =
        RevokeToken { name: asked.name, keep_issued: asked.keep_issued, history: Vec::new() };
    revocation.history = issuing_entries(control, revocation.doubts(control.state()))?;
    let request = Request::RevokeToken(revocation.clone());
    let outcome = if asked.dry_run {
        Outcome {
            entry: None,
            proposal: None,
            published: None,
            new_keys: None,
            steps: Vec::new(),
            shipment: None,
            plan: archive::answer(control, &request, author)?
                .map_or_else(|| control.plan(&request, author), Ok)?,
        }
    } else {
        control.commit(request, Terms::default(), author, progress)?
    };
    let revoked = Vec::from_iter(outcome.plan.events.iter().filter_map(|event| match event {
        Event::TokenRevoked { sha256 } => control.state().token(*sha256).cloned(),
        _ => None,
    }));
    let kept = revocation.survivors(control.state(), &outcome.plan.events, control.now());
    Ok(Revocation { kept: kept.into_iter().cloned().collect(), revoked, outcome })
}

/// Reads the ledger backwards, only until it has the entry that issued each of `tokens`.
fn issuing_entries(control: &Control, mut tokens: BTreeSet<Digest>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for seq in (1..=control.state().seq()).rev() {
        if tokens.is_empty() {
            break;
        }
        let entry = control.ledger.entry(seq)?;
        let sought = tokens.len();
        for event in &entry.events {
            if let Event::TokenIssued { token } = event {
                tokens.remove(&token.sha256);
            }
        }
        if tokens.len() < sought {
            entries.push(entry);
        }
    }
    Ok(entries)
}
