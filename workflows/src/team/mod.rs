//! Who acts, and what they have proposed or attested. No client sees any of it.

mod access;
mod candidate;
mod ci_job;
mod person;
mod proposal;

pub(crate) use access::session_ended;
pub use access::{Author, Label, Token, Via, checked_reason};
pub use candidate::{
    Attestation, Built, Candidate, Commit, Evidence, Identity, LaneResult, Passed, STATEMENT_TYPE,
};
pub use person::Vouched;
pub use proposal::{Approval, End, Party, Proposal, ProposalId, Waiting};
