//! Moving ended proposals, dead tokens and old candidates out of the state.
//!
//! An entry says what leaves, so replay needs none of the rules here, and older entries fold as they always did.

use std::collections::BTreeSet;

use flotilla_compat::{Platform, ReleaseId};
use flotilla_signing::Digest;
use jiff::Timestamp;

use super::event::Archive;
use super::state::State;
use crate::team::{Candidate, Token};

/// The fewest entries from one archive to the next. Reading history costs one entry for each archive.
const INTERVAL: u64 = 50;
/// The newest candidates stay, whatever has become of their releases.
const RECENT_CANDIDATES: usize = 20;
/// For each kind of record, so that an archive fits in an entry. The next archive takes the rest.
const MAX_BYTES: usize = 4 << 20;

impl State {
    /// What can leave the state, if it is time and there is any. `now` judges which tokens have expired.
    pub fn due_for_archive(&self, now: Timestamp) -> Option<Archive> {
        let previous = self.last_archive();
        if self.seq() < previous.unwrap_or(0) + INTERVAL {
            return None;
        }
        let proposals = as_many_as_fit(self.proposals().filter(|proposal| proposal.end.is_some()));
        let tokens = as_many_as_fit(self.unneeded_tokens(now));
        let candidates = as_many_as_fit(self.old_candidates());
        let is_empty = proposals.is_empty() && tokens.is_empty() && candidates.is_empty();
        (!is_empty).then_some(Archive { previous, proposals, tokens, candidates })
    }

    fn unneeded_tokens(&self, now: Timestamp) -> Vec<&Token> {
        // An open proposal is void because its proposer's token is revoked, so that token must stay to say so.
        let parties = self.open_proposals().flat_map(|open| open.approvals.iter().chain([&open.proposer]));
        let in_proposals: BTreeSet<Digest> = parties.filter_map(|party| party.token).collect();
        let is_dead = |token: &Token| token.check(now).is_err();
        let (mut unneeded, mut needed): (Vec<_>, Vec<_>) =
            self.tokens().partition(|token| is_dead(token) && !in_proposals.contains(&token.sha256));

        // Revoking goes by name and down the line of issuers, and dead tokens are links in both.
        while let Some(token) = needed.pop() {
            let is_link = |other: &mut &Token| {
                may_have_issued(other, token) || (is_dead(token) && other.name == token.name)
            };
            needed.extend(unneeded.extract_if(.., is_link));
        }
        unneeded
    }

    fn old_candidates(&self) -> Vec<&Candidate> {
        let mut newest_first = Vec::from_iter(self.candidates());
        newest_first.sort_by_key(|candidate| std::cmp::Reverse(candidate.opened_at));
        let mut gated_since = BTreeSet::new();
        let mut old = Vec::new();
        for (rank, candidate) in newest_first.into_iter().enumerate() {
            let releases = &candidate.identity.releases;
            // A gate vouches for a release that later candidates pin, so the newest gate of each stays.
            let is_spent = |id| self.has_replaced(id) || gated_since.contains(id);
            let is_old = rank >= RECENT_CANDIDATES
                && releases.iter().any(|id| self.has_replaced(id))
                && releases.iter().all(is_spent)
                && !self.open_proposals().any(|open| open.request["candidate"] == *candidate.id.as_str());
            old.extend(is_old.then_some(candidate));
            gated_since.extend(releases.iter().filter(|id| candidate.gated(id).is_some()));
        }
        old
    }

    /// Whether a higher release is the baseline on the last channel, and wherever else the component is offered.
    fn has_replaced(&self, id: &ReleaseId) -> bool {
        let is_on_last_channel = self.config().channels.last().is_some_and(|last| {
            Platform::ALL.iter().any(|platform| self.track(last, &id.component, *platform).is_some())
        });
        let mut baselines = self.tracks(&id.component).map(|track| track.baseline());
        is_on_last_channel && baselines.all(|baseline| baseline.is_some_and(|one| one.version > id.version))
    }
}

fn may_have_issued(issuer: &Token, token: &Token) -> bool {
    match token.issued_by {
        Some(sha256) => sha256 == issuer.sha256,
        None => issuer.lineage().eq(&token.issuers),
    }
}

/// A record that is too large by itself stays in the state.
fn as_many_as_fit<'a, T: Clone + serde::Serialize + 'a>(records: impl IntoIterator<Item = &'a T>) -> Vec<T> {
    let mut room = MAX_BYTES;
    let fits = |record: &&T| {
        let size = serde_json::to_vec(record).map_or(usize::MAX, |bytes| bytes.len());
        let left = room.checked_sub(size);
        room = left.unwrap_or(room);
        left.is_some()
    };
    records.into_iter().filter(fits).cloned().collect()
}
