//! Who counts as another person.

use flotilla_signing::Digest;

use crate::ledger::State;
use crate::plan::commands::decision::Decision;
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::team::{Party, Proposal, Token};

pub(super) fn is_author(World { state, author, .. }: World, party: &Party) -> bool {
    // A person may change their name at the provider, and is still one person.
    let both = state.vouched(author.token()).zip(state.vouched(party.token));
    party.person == author.actor || both.is_some_and(|(own, theirs)| own.is_same_person(theirs))
}

/// A token may be in anyone's hands, the approver's too. So where sign-on is set up, one more approval
/// takes the place of a proposer whom the provider has not vouched for.
pub(super) fn make_up_for_proposer(state: &State, proposer: Option<Digest>, decision: &mut Decision) {
    let is_token = proposer.is_some() && state.vouched(proposer).is_none();
    if is_token && decision.approvals_needed > 0 && state.config().sign_on.is_some() {
        decision.approvals_needed = decision.approvals_needed.saturating_add(1);
        decision
            .notes
            .push("a token proposes this, and not a person, so it takes one more approval".to_owned());
    }
}

fn self_approval(message: String) -> Problem {
    Problem::refused("self_approval", message).hint("ask another manager")
}

/// Fails unless the world's author may add an approval.
pub(super) fn check(world: World, proposal: &Proposal) -> Result<()> {
    let World { state, author, .. } = world;
    let has_sign_on = state.config().sign_on.is_some();
    let Some(token) = author.token().and_then(|sha256| state.token(sha256)) else {
        let problem = Problem::refused("needs_approval", "on the store nobody can prove who approves");
        let proof = if has_sign_on { "after flotilla login" } else { "with your own FLOTILLA_TOKEN" };
        return Err(problem.hint(format!("add --server URL, {proof}")));
    };
    if has_sign_on { check_person(world, token, proposal) } else { check_token(state, token, proposal) }
}

fn check_person(world: World, token: &Token, proposal: &Proposal) -> Result<()> {
    if world.state.vouched(Some(token.sha256)).is_none() {
        let message = format!("only people who have signed on can approve, and {} is a token", token.name);
        let login = vec![vec!["login".to_owned()]];
        return Err(Problem::refused("not_vouched", message).advise("unset FLOTILLA_TOKEN, and run", login));
    }
    if world.state.vouched(proposal.proposer.token).is_some() && is_author(world, &proposal.proposer) {
        return Err(self_approval(format!("you proposed {}, so you cannot approve it", proposal.id)));
    }
    Ok(())
}

/// Whoever issues a token can keep a copy of it, so a token stands for its issuers too.
fn check_token(state: &State, token: &Token, proposal: &Proposal) -> Result<()> {
    let id = proposal.id;
    let is_or_came_from =
        |party: &Party| token.lineage().any(|person| person.as_str() == party.person.to_lowercase());
    if is_or_came_from(&proposal.proposer) {
        let person = &proposal.proposer.person;
        return Err(self_approval(format!(
            "{person} proposed {id}, so neither they nor a token that they issued can approve it"
        )));
    }
    let issued_for = |party: &Party| {
        let theirs = party.token.and_then(|sha256| state.token(sha256));
        theirs.is_some_and(|theirs| theirs.issuers.contains(&token.person))
    };
    let mut others = proposal.approvals.iter().filter(|party| party.person != token.person.as_str());
    if let Some(other) = others.find(|party| is_or_came_from(party) || issued_for(party)) {
        let person = &other.person;
        return Err(self_approval(format!(
            "{person} has approved {id}, and one of you issued the other's token"
        )));
    }
    Ok(())
}
