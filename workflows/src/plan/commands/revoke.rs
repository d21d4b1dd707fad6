//! Revoking a token, with every token that came from it.
//!
//! Whoever holds an admin's token can issue more, so revoking that one alone would not shut them out.

use std::collections::BTreeSet;

use flotilla_compat::listed;
use flotilla_signing::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use crate::config::TeamRole;
use crate::ledger::{Entry, Event, State};
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::team::{Label, Token, Via};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevokeToken {
    pub name: Label,
    pub keep_issued: bool,
    /// The entries that issued the tokens of [`RevokeToken::doubts`].
    #[serde(skip)]
    pub history: Vec<Entry>,
}

impl RevokeToken {
    /// The tokens of which the state does not say enough, so that the plan needs the entries that
    /// issued them. There are rarely any, and then nothing has to be read.
    pub fn doubts(&self, state: &State) -> BTreeSet<Digest> {
        let named = self.named(state);
        let issued = self.descendants(state, &named);
        if issued.iter().all(|token| token.revoked) {
            return BTreeSet::new();
        }
        let has_several_issuers =
            |token: &&Token| state.tokens().filter(|issuer| self.may_have_issued(issuer, token)).count() > 1;
        let mut doubts = Vec::from_iter(issued.into_iter().filter(has_several_issuers));
        if named.len() > 1 && named.iter().all(|token| token.revoked) {
            doubts.extend(named);
        }
        doubts.iter().map(|token| token.sha256).collect()
    }

    /// The tokens that came from any holder of the name, and still work after `plan`.
    pub fn survivors<'a>(&self, state: &'a State, events: &[Event], now: Timestamp) -> Vec<&'a Token> {
        let is_ended = |token: &Token| events.contains(&Event::TokenRevoked { sha256: token.sha256 });
        let mut issued = self.descendants(state, &self.named(state));
        issued.retain(|token| token.check(now).is_ok() && !is_ended(token));
        issued
    }

    /// A name is free again once its token has expired or been revoked, so several may have it.
    /// A person's sessions all count, even those from under another name. So do the tokens that were
    /// issued to them, where people sign on.
    fn named<'a>(&self, state: &'a State) -> Vec<&'a Token> {
        let people = Vec::from_iter(
            state.tokens().filter(|token| token.name == self.name).filter_map(|token| token.vouched.as_ref()),
        );
        let is_theirs = |token: &Token| {
            token.vouched.as_ref().is_some_and(|own| people.iter().any(|person| person.is_same_person(own)))
        };
        let is_a_person = !people.is_empty() || self.name.as_str().contains('@');
        let takes_their_tokens = is_a_person && state.config().sign_on.is_some() && !self.keep_issued;
        let is_for_them = |token: &Token| {
            takes_their_tokens && token.person.as_str().eq_ignore_ascii_case(self.name.as_str())
        };
        state
            .tokens()
            .filter(|token| token.name == self.name || is_theirs(token) || is_for_them(token))
            .collect()
    }

    /// The holders of the name that are not yet revoked, expired ones included. If there is none,
    /// it is the last holder, whose tokens may have outlived it.
    fn targets<'a>(&self, state: &'a State) -> Vec<&'a Token> {
        let (revoked, standing): (Vec<_>, Vec<_>) =
            self.named(state).into_iter().partition(|token| token.revoked);
        if !standing.is_empty() {
            return standing;
        }
        let last = revoked.into_iter().max_by_key(|token| self.issuing_entry(token).map(|entry| entry.seq));
        Vec::from_iter(last)
    }

    fn issuing_entry(&self, wanted: &Token) -> Option<&Entry> {
        let issues_it =
            |event: &Event| matches!(event, Event::TokenIssued { token } if token.sha256 == wanted.sha256);
        self.history.iter().find(|entry| entry.events.iter().any(issues_it))
    }

    /// Where neither the token nor the history names the issuing token, any admin token of the
    /// issuing person may be it.
    fn may_have_issued(&self, issuer: &Token, token: &Token) -> bool {
        if let Some(sha256) = token.issued_by {
            return sha256 == issuer.sha256;
        }
        match self.issuing_entry(token) {
            Some(entry) => matches!(entry.via, Via::Token { sha256, .. } if sha256 == issuer.sha256),
            None => issuer.grant.role == TeamRole::Admin && issuer.lineage().eq(&token.issuers),
        }
    }

    /// What `roots` issued, what those issued, and so on, in order of name. An issuer that has
    /// expired or been revoked does not break the chain.
    fn descendants<'a>(&self, state: &'a State, roots: &[&'a Token]) -> Vec<&'a Token> {
        let mut seen = BTreeSet::from_iter(roots.iter().map(|token| token.sha256));
        let mut issuers = roots.to_vec();
        let mut found = Vec::new();
        while let Some(issuer) = issuers.pop() {
            for token in state.tokens() {
                if self.may_have_issued(issuer, token) && seen.insert(token.sha256) {
                    found.push(token);
                    issuers.extend((token.grant.role == TeamRole::Admin).then_some(token));
                }
            }
        }
        found.sort_by_key(|token| (&token.name, token.expires_at));
        found
    }
}

fn names(tokens: &[&Token]) -> String {
    listed(tokens.iter().map(|token| &token.name))
}

pub(super) fn intent(World { state, author, now, .. }: World, request: &RevokeToken) -> Result<Intent> {
    let name = &request.name;
    let targets = request.targets(state);
    if targets.is_empty() && name.as_str().contains('@') {
        // The likeliest other address would be a colleague's.
        let problem =
            Problem::input("unknown_token", format!("there is nothing to revoke under the name {name}"));
        return Err(problem.advise(
            "to see the tokens and sessions, run",
            vec![vec!["token".to_owned(), "list".to_owned()]],
        ));
    }
    if targets.is_empty() {
        let known = state.tokens().map(|token| token.name.as_str());
        return Err(Problem::unknown("unknown_token", "token", name.as_str(), known));
    }
    let mut issued = if request.keep_issued { Vec::new() } else { request.descendants(state, &targets) };
    issued.retain(|token| !token.revoked);

    let mut intent = Intent::new("token", format!("revoke the token {name}"));
    let ended = targets.iter().chain(&issued).filter(|token| !token.revoked);
    intent.events.extend(ended.map(|token| Event::TokenRevoked { sha256: token.sha256 }));
    let personal = Vec::from_iter(
        targets.iter().copied().filter(|token| token.name != *name && token.vouched.is_none()),
    );
    if !personal.is_empty() {
        intent.summary += &format!(", with that person's own: {}", names(&personal));
    }
    if !issued.is_empty() {
        intent.summary += &format!(", and those that came from it: {}", names(&issued));
    }
    let kept = request.survivors(state, &intent.events, now);
    if !kept.is_empty() {
        intent.summary += &format!("; keep {}", names(&kept));
    }
    if issued.iter().any(|token| author.token() == Some(token.sha256)) {
        intent.notes.push(format!("your own token came from {name}, so it is among those revoked"));
    }
    Ok(intent)
}
