//! The part of the state that no client sees: tokens, proposals and candidates.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use flotilla_compat::{ChannelName, Name, ReleaseId};
use flotilla_signing::Digest;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::event::{Archive, Event};
use super::state::State;
use crate::config::{ChannelScope, Grant, Renamed, SignOn, TeamRole};
use crate::problem::{Problem, Result};
use crate::team::{
    Author, Candidate, End, Label, Party, Passed, Proposal, ProposalId, Token, Via, Vouched, session_ended,
};

/// How many requests are remembered, so that a retry of one is not carried out again.
const REMEMBERED: usize = 1000;
/// An ended session is remembered so much longer, in case some plane's clock is behind.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(24);

const VOID_REMEMBERED: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Team {
    tokens: Arc<BTreeMap<Digest, Token>>,
    admin_token_used: bool,
    /// The last few proposals that became void, each with when.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lately_void: Vec<(ProposalId, Timestamp)>,
    /// The sessions that were ended early, each until it would have run out.
    signed_out: Arc<BTreeMap<Digest, Timestamp>>,
    proposals: Arc<BTreeMap<ProposalId, Arc<Proposal>>>,
    candidates: Arc<BTreeMap<Label, Arc<Candidate>>>,
    answered: Arc<VecDeque<(Digest, u64)>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_archive: Option<u64>,
}

fn edit<'a, K: Ord + Clone, V: Clone>(map: &'a mut Arc<BTreeMap<K, Arc<V>>>, key: &K) -> Option<&'a mut V> {
    Arc::make_mut(map).get_mut(key).map(Arc::make_mut)
}

impl Team {
    /// Returns `None` if the event names something that is not there, or is not about the team.
    pub(crate) fn apply(&mut self, event: &Event, seq: u64, at: Timestamp) -> Option<()> {
        match event {
            Event::TokenIssued { token } => {
                Arc::make_mut(&mut self.tokens).insert(token.sha256, token.clone());
            }
            Event::TokenRevoked { sha256 } => {
                Arc::make_mut(&mut self.tokens).get_mut(sha256)?.revoked = true;
                for open in Arc::make_mut(&mut self.proposals).values_mut().filter(|one| one.end.is_none()) {
                    Arc::make_mut(open).approvals.retain(|party| party.token != Some(*sha256));
                }
            }
            Event::SignedOut { session, until } => {
                let signed_out = Arc::make_mut(&mut self.signed_out);
                signed_out.retain(|_, until| at.duration_since(*until) < CLOCK_MARGIN);
                signed_out.insert(*session, *until);
            }
            Event::AdminTokenUsed => self.admin_token_used = true,
            Event::Proposed { proposal } => {
                Arc::make_mut(&mut self.proposals).insert(proposal.id, Arc::new((**proposal).clone()));
            }
            Event::Approved { proposal, by } => {
                edit(&mut self.proposals, proposal)?.approvals.push(by.clone())
            }
            Event::ProposalRebound { proposal, digest, digest_format } => {
                let proposal = edit(&mut self.proposals, proposal)?;
                proposal.digest = *digest;
                proposal.digest_format = *digest_format;
            }
            Event::ProposalEnded { proposal, end } => {
                edit(&mut self.proposals, proposal)?.end = Some(*end);
                if *end == End::Void {
                    self.lately_void.insert(0, (*proposal, at));
                    self.lately_void.truncate(VOID_REMEMBERED);
                }
            }
            Event::CandidateOpened { candidate: id, identity } => {
                let candidate = Candidate {
                    id: id.clone(),
                    identity: identity.clone(),
                    opened_at: at,
                    attestations: BTreeMap::new(),
                    gate: None,
                };
                Arc::make_mut(&mut self.candidates).insert(id.clone(), Arc::new(candidate));
            }
            Event::LanesRaised { candidate, lanes } => {
                let candidate = edit(&mut self.candidates, candidate)?;
                candidate.identity.lanes = lanes.clone();
                candidate.gate = None;
            }
            Event::LaneAttested { candidate, lane, attestation } => {
                let candidate = edit(&mut self.candidates, candidate)?;
                candidate.attestations.insert(lane.clone(), attestation.clone());
                candidate.gate = None;
            }
            Event::GatePassed { candidate, files } => {
                edit(&mut self.candidates, candidate)?.gate =
                    Some(Passed { entry: seq, at, files: files.clone() });
            }
            Event::Answered { retry_key } => {
                let answered = Arc::make_mut(&mut self.answered);
                answered.push_front((*retry_key, seq));
                answered.truncate(REMEMBERED);
            }
            Event::Archived { archive } => {
                for proposal in &archive.proposals {
                    Arc::make_mut(&mut self.proposals).remove(&proposal.id)?;
                }
                for token in &archive.tokens {
                    Arc::make_mut(&mut self.tokens).remove(&token.sha256)?;
                }
                for candidate in &archive.candidates {
                    Arc::make_mut(&mut self.candidates).remove(&candidate.id)?;
                }
                self.last_archive = Some(seq);
            }
            _ => return None,
        }
        Some(())
    }

    /// Follows an edit of the config that sets up a provider, names another, or takes it away.
    pub(super) fn change_provider(&mut self, old: Option<&SignOn>, new: Option<&SignOn>) {
        if old.map(|old| &old.issuer) == new.map(|new| &new.issuer) {
            return;
        }
        // They stay ended if their provider comes back.
        let sessions = self.tokens.values().filter(|token| token.vouched.is_some());
        Arc::make_mut(&mut self.signed_out).extend(sessions.map(|token| (token.sha256, token.expires_at)));

        let is_unvouched = |party: &Party, sign_on: Option<&SignOn>| {
            let token = party.token.and_then(|sha256| self.tokens.get(&sha256));
            sign_on.is_some_and(|sign_on| token.and_then(|token| token.vouched_by(sign_on)).is_none())
        };
        for open in Arc::make_mut(&mut self.proposals).values_mut().filter(|one| one.end.is_none()) {
            let open = Arc::make_mut(open);
            open.approvals.retain(|party| !is_unvouched(party, new));
            // What a token has proposed takes one more approval where there is a provider.
            if open.needed > 0 && open.proposer.token.is_some() {
                open.needed -= u8::from(is_unvouched(&open.proposer, old));
                open.needed = open.needed.saturating_add(is_unvouched(&open.proposer, new).into());
            }
        }
    }

    /// A token keeps its rights, and a candidate its evidence.
    pub(super) fn rename(&mut self, renamed: &Renamed) {
        for Token { grant, .. } in Arc::make_mut(&mut self.tokens).values_mut() {
            let channels = grant.channels.iter().map(|scope| match scope {
                ChannelScope::Named(channel) => ChannelScope::Named(renamed.channel(channel)),
                ChannelScope::StartingWith(_) => scope.clone(),
            });
            grant.channels = channels.collect();
            grant.components = grant.components.iter().map(|name| renamed.component(name)).collect();
        }
        for candidate in Arc::make_mut(&mut self.candidates).values_mut().map(Arc::make_mut) {
            candidate.identity.releases =
                candidate.identity.releases.iter().map(|id| renamed.release(id)).collect();
            for built in
                candidate.attestations.values_mut().flat_map(|attestation| &mut attestation.evidence.files)
            {
                built.release = built.release.as_ref().map(|id| renamed.release(id));
            }
            if let Some(gate) = &mut candidate.gate {
                gate.files =
                    gate.files.iter().map(|(id, files)| (renamed.release(id), files.clone())).collect();
            }
        }
    }

    /// What a gate found is not true of another release under the same version.
    pub(super) fn reopen_gates(&mut self, release: &ReleaseId) {
        for candidate in
            Arc::make_mut(&mut self.candidates).values_mut().filter(|one| one.gated(release).is_some())
        {
            Arc::make_mut(candidate).gate = None;
        }
    }
}

impl State {
    /// The newest entry that holds an [`Archive`].
    pub fn last_archive(&self) -> Option<u64> {
        self.team.last_archive
    }

    /// Puts archived records back in this copy alone. A record that is here already is newer, and stays.
    pub fn restore(&mut self, archive: Archive) {
        let Team { proposals, tokens, candidates, .. } = &mut self.team;
        for proposal in archive.proposals {
            Arc::make_mut(proposals).entry(proposal.id).or_insert(proposal.into());
        }
        for token in archive.tokens {
            Arc::make_mut(tokens).entry(token.sha256).or_insert(token);
        }
        for candidate in archive.candidates {
            Arc::make_mut(candidates).entry(candidate.id.clone()).or_insert(candidate.into());
        }
    }

    /// Whether an author has the role on that channel and for that component. `None` leaves either open.
    pub fn gives_role(
        &self,
        author: &Author,
        role: TeamRole,
        channel: Option<&ChannelName>,
        component: Option<&Name>,
    ) -> bool {
        let check_scope = |grant: &Grant| {
            channel.iter().try_for_each(|channel| grant.check_channel(channel, &self.ancestors(channel)))?;
            component.iter().try_for_each(|component| grant.check_component(component))
        };
        author.check(role, check_scope).is_ok()
    }

    /// Revoked and expired ones too, until they are archived.
    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.team.tokens.values()
    }

    pub fn token(&self, sha256: Digest) -> Option<&Token> {
        self.team.tokens.get(&sha256)
    }

    /// The holder of the token whose secret has this digest.
    pub fn holder(&self, sha256: Digest, now: Timestamp) -> Result<Author> {
        let unknown = || {
            Problem::unauthenticated(
                "this token is not one of this product's, or has expired or been revoked",
            )
            .hint("check FLOTILLA_TOKEN and the server's address")
        };
        let token = self.token(sha256).ok_or_else(unknown)?;
        token.check(now)?;
        let via = Via::Token { name: token.name.clone(), sha256 };
        let mut author = Author::new(token.person.to_string(), via, token.grant.clone());
        let Some(vouched) = &token.vouched else { return Ok(author) };
        if self.is_signed_out(sha256) {
            return Err(session_ended("has ended"));
        }
        let sign_on = self.config().sign_on.as_ref().filter(|sign_on| token.vouched_by(sign_on).is_some());
        let mut grants = sign_on.into_iter().flat_map(|sign_on| sign_on.grants_of(&vouched.groups));
        author.grant = grants.next().ok_or_else(|| session_ended("has no rights any more"))?;
        author.other_grants = grants.collect();
        Ok(author)
    }

    pub fn is_signed_out(&self, session: Digest) -> bool {
        self.team.signed_out.contains_key(&session)
    }

    /// What the present provider has said of the holder of a token.
    pub(crate) fn vouched(&self, token: Option<Digest>) -> Option<&Vouched> {
        self.token(token?)?.vouched_by(self.config().sign_on.as_ref()?)
    }

    /// From then on, tokens are no longer made freely on the store.
    pub fn admin_token_used(&self) -> bool {
        self.team.admin_token_used
    }

    /// The last few proposals that became void, each with when. The latest comes first.
    pub fn lately_void(&self) -> impl Iterator<Item = (ProposalId, Timestamp)> {
        self.team.lately_void.iter().copied()
    }

    /// Oldest first.
    pub fn proposals(&self) -> impl DoubleEndedIterator<Item = &Proposal> {
        self.team.proposals.values().map(Arc::as_ref)
    }

    pub fn open_proposals(&self) -> impl Iterator<Item = &Proposal> {
        self.proposals().filter(|proposal| proposal.end.is_none())
    }

    pub fn proposal(&self, id: ProposalId) -> Result<&Proposal> {
        let unknown = || {
            Problem::input("unknown_proposal", format!("there is no proposal {id}"))
                .hint("run: flotilla proposals")
        };
        self.team.proposals.get(&id).map(Arc::as_ref).ok_or_else(unknown)
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.team.candidates.values().map(Arc::as_ref)
    }

    pub fn candidate(&self, id: &Label) -> Result<&Candidate> {
        let unknown = || {
            let or_archived = if self.team.last_archive.is_some() { ", or it has been archived" } else { "" };
            Problem::input("unknown_candidate", format!("there is no candidate {id}{or_archived}"))
                .hint("run: flotilla candidate list")
        };
        self.team.candidates.get(id).map(Arc::as_ref).ok_or_else(unknown)
    }

    /// The entry that a recent request with this key made.
    pub fn answer_to(&self, retry_key: Digest) -> Option<u64> {
        self.team.answered.iter().find(|(key, _)| *key == retry_key).map(|(_, seq)| *seq)
    }
}
