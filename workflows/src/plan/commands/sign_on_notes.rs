//! What an edit of `[sign_on]` does to who may act, for whoever must approve it.

use crate::config::{ChannelScope, Config, SignOn, TeamRole};
use crate::ledger::State;

pub(super) fn of_edit(state: &State, new: &Config) -> Vec<String> {
    let old = state.config();
    let Some(sign_on) = &new.sign_on else {
        let ended = "every sign-on session ends, and approvals by tokens count again";
        return Vec::from_iter(old.sign_on.as_ref().map(|_| ended.to_owned()));
    };
    let before = old.sign_on.as_ref();
    let mut notes = Vec::new();
    if before.is_none_or(|before| before.issuer != sign_on.issuer) {
        let issuer = &sign_on.issuer;
        notes.push(format!(
            "only people whom {issuer} vouches for can approve, and approvals given so far no longer count"
        ));
    }
    if before.is_some_and(|before| before.issuer != sign_on.issuer) {
        notes.push(
            "every sign-on session ends; if the new issuer is mistyped, nobody can sign in to approve its correction"
                .to_owned(),
        );
    }
    let has_admins = |sign_on: &SignOn| sign_on.groups.values().any(|grant| grant.role == TeamRole::Admin);
    if before.is_some_and(|before| has_admins(before)) && !has_admins(sign_on) {
        notes.push("no group is admin any more, so only an admin token can change the config".to_owned());
    }
    if before.is_none_or(|before| before.console_url != sign_on.console_url) {
        notes.push(format!("the provider must allow the redirect URI {}", sign_on.redirect_uri()));
    }
    if before.is_some_and(|before| before.client_id != sign_on.client_id) {
        notes.push(format!("the client is now {}", sign_on.client_id));
    }
    if before
        .is_some_and(|was| was.name_claim != sign_on.name_claim || was.groups_claim != sign_on.groups_claim)
    {
        notes.push(format!(
            "names now come from {}, and groups from {}",
            sign_on.name_claim, sign_on.groups_claim
        ));
    }
    for (group, grant) in &sign_on.groups {
        if before.and_then(|before| before.groups.get(group)) != Some(grant) {
            notes.push(format!("the group {group} is now {grant}"));
            for scope in &grant.channels {
                if let ChannelScope::Named(name) = scope
                    && !new.channels.contains(name)
                    && state.side(name).is_none()
                {
                    notes.push(format!("the group {group} is for {name}, but there is no such channel yet"));
                }
            }
        }
    }
    let old_groups = before.into_iter().flat_map(|before| before.groups.keys());
    for group in old_groups.filter(|group| !sign_on.groups.contains_key(*group)) {
        notes.push(format!("the group {group} loses its rights"));
    }
    notes
}
