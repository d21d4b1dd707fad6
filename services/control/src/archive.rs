//! Writing and reading the entries that hold what has left the state.

use std::borrow::Cow;

use flotilla_workflows::plan::{Plan, Request, World, submit};
use flotilla_workflows::{Archive, Author, Candidate, Code, Event, Filter, Label, Problem, Result, State};

use crate::control::Control;

impl Control {
    /// The state with every ended proposal, dead token and old candidate. It is for reading, and never for a change.
    pub fn state_with_archives(&self) -> Result<State> {
        let mut state = self.state().clone();
        let mut next = state.last_archive();
        while let Some(seq) = next {
            let archive = self.archive_at(seq)?;
            next = archive.previous.filter(|previous| *previous < seq);
            state.restore(archive);
        }
        Ok(state)
    }

    /// The state that `filter` needs in order to tell what an entry is about.
    pub fn state_for(&self, filter: &Filter) -> Result<Cow<'_, State>> {
        if filter.channel.is_none() && filter.component.is_none() {
            return Ok(Cow::Borrowed(self.state()));
        }
        self.state_with_archives().map(Cow::Owned)
    }

    /// A candidate of any age.
    pub(crate) fn find_candidate(&self, id: &Label) -> Result<Candidate> {
        match self.state().candidate(id) {
            Ok(candidate) => Ok(candidate.clone()),
            Err(_) => self.state_with_archives()?.candidate(id).cloned(),
        }
    }

    fn archive_at(&self, seq: u64) -> Result<Archive> {
        let archive = self.ledger.entry(seq)?.events.into_iter().find_map(|event| match event {
            Event::Archived { archive } => Some(*archive),
            _ => None,
        });
        archive.ok_or_else(|| {
            Problem::environment(Code::LedgerDamaged, format!("ledger entry {seq} has been replaced"))
                .hint("run: flotilla verify")
        })
    }
}

/// The event that archives what was already over before `events`, and still is after them.
pub(crate) fn event_if_due(control: &Control, events: &[Event]) -> Option<Event> {
    let due = control.state().due_for_archive(control.now())?;
    // A clock that runs ahead must not end a token for good.
    let now = match due.tokens.iter().all(|token| token.revoked) {
        true => control.now(),
        false => control.ledger.store().time().ok()?.min(control.now()),
    };
    let archive = control.state().due_for_archive(now)?;
    let after = control.state().with(events, now).ok()?.due_for_archive(now)?;
    archive.is_within(&after).then(|| Event::Archived { archive: archive.into() })
}

/// The answer to a request about a proposal or token that has been archived. It changes nothing.
pub(crate) fn answer(control: &Control, request: &Request, author: &Author) -> Result<Option<Plan>> {
    let knows = |state: &State| match request {
        Request::Approve(approve) => state.proposal(approve.proposal).is_ok(),
        Request::Cancel(cancel) => state.proposal(cancel.proposal).is_ok(),
        Request::Settle(settle) => state.proposal(settle.proposal).is_ok(),
        Request::RevokeToken(revoke) => state.tokens().any(|token| token.name == revoke.name),
        // Issuing the same secret again must not bring a dead token back.
        Request::IssueToken(issue) => state.token(issue.sha256).is_some(),
        _ => true,
    };
    if knows(control.state()) {
        return Ok(None);
    }
    let state = control.state_with_archives()?;
    if !knows(&state) {
        return Ok(None);
    }
    let mut plan = submit(World { state: &state, ..control.world(author) }, request, None)?;
    // All that it could do is to revoke tokens that have already expired.
    plan.events.clear();
    Ok(Some(plan))
}
