//! Who acts, and what they have proposed or attested. No client sees any of it.

mod access;
mod candidate;
mod channel_scope;
mod ci_job;
mod proposal;

pub use access::{Author, Grant, Label, Token, Via, checked_reason};
pub use candidate::{
    Attestation, Built, Candidate, Commit, Evidence, Identity, LaneResult, Passed, STATEMENT_TYPE,
};
pub use channel_scope::ChannelScope;
pub use proposal::{Approval, End, Party, Proposal, ProposalId, Waiting};
