//! Issuing tokens.

use flotilla_signing::Digest;
use serde::{Deserialize, Serialize};

use super::{Pass, Plan, World};
use crate::{Author, Event, Grant, Label, Period, Problem, Result, State, TeamRole, Token, Via};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssueToken {
    pub name: Label,
    pub person: Label,
    pub grant: Grant,
    pub expires_in: Period,
    pub sha256: Digest,
}

pub(super) fn issue(World { state, author, now, .. }: World, request: &IssueToken) -> Result<Plan> {
    let IssueToken { name, person, grant, expires_in, sha256 } = request.clone();
    grant.components.iter().try_for_each(|name| state.config().component(name).map(drop))?;
    grant.channels.iter().try_for_each(|channel| state.config().channels_before(channel).map(drop))?;
    if grant.role == TeamRole::Admin && grant.check_unscoped().is_err() {
        return Err(Problem::input("bad_input", "an admin can issue any token, so it cannot have a scope")
            .hint("make it a manager"));
    }
    if person.as_str().eq_ignore_ascii_case(&Author::timer().actor) {
        let problem =
            Problem::input("bad_input", format!("in the log, {person} stands for the admin plane itself"));
        return Err(problem.hint("name someone else with --person"));
    }
    if expires_in.is_zero() {
        return Err(Problem::input("bad_input", "a token must last for at least a second"));
    }
    let mut plan = Plan::new("token", format!("issue the {} token {name} to {person}", grant.role));
    match state.token(sha256) {
        Some(held) if (&held.name, &held.person, &held.grant) == (&name, &person, &grant) => {
            return held.check(now).map(|()| plan);
        }
        Some(_) => return Err(Problem::input("bad_input", "another token has that secret")),
        None => {}
    }
    if state.tokens().any(|token| token.name == name && token.check(now).is_ok()) {
        let hint = format!(
            "choose another name, or first run: flotilla token revoke {} --keep-issued",
            name.quoted()
        );
        plan.blockers
            .push(Problem::refused("token_exists", format!("a token named {name} is in use")).hint(hint));
    }
    if author.via == Via::Store && state.admin_token_used() {
        let problem = Problem::refused(
            "needs_approval",
            "an admin token is in use, so tokens are no longer made on the store",
        )
        .hint("add --server URL with an admin's FLOTILLA_TOKEN; or if none is left, --break-glass REASON");
        plan.break_glass(problem, Pass::reason(author.break_glass.as_deref()));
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
    };
    plan.events.push(Event::TokenIssued { token });
    Ok(plan)
}

pub(super) fn note_admin(state: &State) -> Plan {
    let mut plan = Plan::new("token", "use an admin token for the first time".into());
    plan.events.extend((!state.admin_token_used()).then_some(Event::AdminTokenUsed));
    plan
}
