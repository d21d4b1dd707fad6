//! What `flotilla login` and `flotilla logout` ask of an admin plane.

use flotilla_signing::Digest;
use flotilla_workflows::plan::{Request, SignOut};
use flotilla_workflows::{Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Message;
use super::tokens::Caller;
use crate::commit::{Outcome, Terms};
use crate::control::Control;
use crate::identity::issuers::Issuers;
use crate::identity::sign_on::{Attempt, begin_sign_on, finish_sign_on};

/// A step of signing in, which is posted by someone who has no token yet.
pub trait Opening: Message {
    type Reply: Message;
    const PATH: &str;
    const SUMMARY: &str;

    fn run(self, control: &mut Control, issuers: &Issuers) -> Result<Self::Reply>;
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BeginLogin {
    /// The browser is sent on to this port of 127.0.0.1, with the provider's answer as its query.
    pub port: u16,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LoginBegun {
    /// For a browser.
    pub url: String,
    pub attempt: Attempt,
}

impl Opening for BeginLogin {
    type Reply = LoginBegun;
    const PATH: &str = "/api/v1/login/begin";
    const SUMMARY: &str = "Begin to sign in at the provider";

    fn run(self, control: &mut Control, issuers: &Issuers) -> Result<LoginBegun> {
        let (url, attempt) = begin_sign_on(control, issuers, Some(self.port))?;
        Ok(LoginBegun { url, attempt })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FinishLogin {
    pub attempt: Attempt,
    /// The query that the browser came back with.
    pub answer: String,
    /// The digest of a secret that the caller made, as for a token.
    pub sha256: Digest,
}

impl Opening for FinishLogin {
    type Reply = Caller;
    const PATH: &str = "/api/v1/login/finish";
    const SUMMARY: &str = "Turn the provider's answer into a session";

    fn run(self, control: &mut Control, issuers: &Issuers) -> Result<Caller> {
        let author = finish_sign_on(control, issuers, &self.attempt, &self.answer, self.sha256)?;
        Ok(Caller::of(control, &author))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logout {}

operation!(Logout => Outcome, Post "logout", Viewer, "End the caller's session on every admin plane", |_, control, author, progress| {
    let token = author.token().and_then(|sha256| control.state().token(sha256));
    let Some(token) = token.filter(|token| token.vouched.is_some()) else {
        return Err(Problem::refused("no_session", "this is a token, and not a session").hint("have an admin revoke it"));
    };
    let request = SignOut { session: token.sha256, until: token.expires_at };
    control.commit(Request::SignOut(request), Terms::default(), author, progress)
});
