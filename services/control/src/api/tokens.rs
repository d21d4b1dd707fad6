//! Tokens, and who holds one.

use flotilla_signing::{Digest, TokenSecret};
use flotilla_workflows::plan::{IssueToken, Request, RevokeToken};
use flotilla_workflows::{Grant, Label, Period, Problem, Token, Via};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::commit::Terms;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WhoAmI {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Caller {
    pub actor: String,
    pub via: Via,
    pub grant: Grant,
    /// The most that one staging may upload.
    pub max_upload_bytes: u64,
}

operation!(WhoAmI => Caller, Get "whoami", Viewer, "Show who the token stands for", |_, control, author, _| {
    let max_upload_bytes = control.settings.max_upload_bytes;
    Ok(Caller { actor: author.actor.clone(), via: author.via.clone(), grant: author.grant.clone(), max_upload_bytes })
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListTokens {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TokenList {
    pub tokens: Vec<Token>,
}

operation!(ListTokens => TokenList, Get "tokens", Admin, "List the tokens, without their secrets", |_, control, _, _| {
    let mut tokens: Vec<Token> = control.state().tokens().cloned().collect();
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
#[non_exhaustive]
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

operation!(RevokeToken => Outcome, Post "tokens/revoke", Admin, "Revoke a token", |revoke, control, author, progress| {
    control.commit(Request::RevokeToken(revoke), Terms::default(), author, progress)
});
