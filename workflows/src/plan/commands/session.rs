//! Signing in at the provider, and signing out.

use flotilla_signing::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use super::token::check_is_someone;
use crate::ledger::Event;
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::team::{Label, Token, Vouched};

/// Gives its author a token for a while. Only an admin plane asks for it, once the provider has vouched.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub vouched: Vouched,
    pub sha256: Digest,
    pub until: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignOut {
    pub session: Digest,
    pub until: Timestamp,
}

pub(super) fn sign_in(World { state, author, .. }: World, request: &SignIn) -> Result<Intent> {
    let person: Label = author.actor.parse()?;
    check_is_someone(&person)?;
    if state.token(request.sha256).is_some() {
        return Err(Problem::input("bad_input", "another token has that secret"));
    }
    let mut intent = Intent::new("session", format!("sign in as {}", author.grant));
    let token = Token {
        // All of a person's sessions have one name, so that one command revokes them.
        name: person.clone(),
        person,
        grant: author.grant.clone(),
        sha256: request.sha256,
        issuers: Vec::new(),
        issued_by: None,
        expires_at: request.until,
        revoked: false,
        vouched: Some(request.vouched.clone()),
    };
    intent.events.push(Event::TokenIssued { token });
    Ok(intent)
}

pub(super) fn sign_out(world: World, request: &SignOut) -> Intent {
    let mut intent = Intent::new("session", "sign out".to_owned());
    if !world.state.is_signed_out(request.session) {
        intent.events.push(Event::SignedOut { session: request.session, until: request.until });
    }
    intent
}
