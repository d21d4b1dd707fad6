//! Issuing tokens.

use flotilla_signing::Digest;
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use crate::config::{ChannelScope, Grant, Period};
use crate::ledger::{Event, State};
use crate::plan::review::issue::Issue;
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::team::{Author, Label, Token, Via};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssueToken {
    pub name: Label,
    pub person: Label,
    pub grant: Grant,
    pub expires_in: Period,
    pub sha256: Digest,
}

pub(super) fn check_is_someone(person: &Label) -> Result<()> {
    if person.as_str().eq_ignore_ascii_case(&Author::timer().actor) {
        let message = format!("in the log, {person} stands for the admin plane itself");
        return Err(Problem::input("bad_input", message));
    }
    Ok(())
}

pub(super) fn issue(World { state, author, now, .. }: World, request: &IssueToken) -> Result<Intent> {
    let IssueToken { name, person, grant, expires_in, sha256 } = request.clone();
    grant.validate(state.config())?;
    for scope in &grant.channels {
        if let ChannelScope::Named(channel) = scope {
            state.check_channel(channel)?;
        }
    }
    check_is_someone(&person).map_err(|problem| problem.hint("name someone else with --person"))?;
    if expires_in.is_zero() {
        return Err(Problem::input("bad_input", "a token must last for at least a second"));
    }
    let mut intent = Intent::new("token", format!("issue the {} token {name} to {person}", grant.role));
    match state.token(sha256) {
        Some(held) if (&held.name, &held.person, &held.grant) == (&name, &person, &grant) => {
            return held.check(now).map(|()| intent);
        }
        Some(_) => return Err(Problem::input("bad_input", "another token has that secret")),
        None => {}
    }
    if state.tokens().any(|token| token.name == name && token.check(now).is_ok()) {
        let hint = format!(
            "choose another name, or first run: flotilla token revoke {} --keep-issued",
            name.quoted()
        );
        intent.refuse(Problem::refused("token_exists", format!("a token named {name} is in use")).hint(hint));
    }
    if author.via == Via::Store && state.admin_token_used() {
        intent.findings.add(None, Issue::TokenOnStore);
    }
    let issuer = author.token().and_then(|sha256| state.token(sha256));
    let token = Token {
        name,
        person,
        grant,
        sha256,
        issuers: issuer.into_iter().flat_map(Token::lineage).cloned().collect(),
        issued_by: issuer.map(|issuer| issuer.sha256),
        expires_at: expires_in.after(now),
        revoked: false,
        vouched: None,
    };
    intent.events.push(Event::TokenIssued { token });
    Ok(intent)
}

pub(super) fn note_admin(state: &State) -> Intent {
    let mut intent = Intent::new("token", "use an admin token for the first time".into());
    intent.events.extend((!state.admin_token_used()).then_some(Event::AdminTokenUsed));
    intent
}
