//! A change that waits for approvals, or for its time.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ParseError, serde_as_text};
use flotilla_signing::Digest;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};

use crate::words::serde_as_word;

/// `p12` is the proposal made by entry 12.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProposalId(pub(crate) u64);

impl ProposalId {
    pub fn entry(self) -> u64 {
        self.0
    }
}

impl FromStr for ProposalId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = text.trim().trim_start_matches(['p', 'P', '#']).parse();
        number.map(Self).map_err(|_| ParseError::new(text, "a proposal", "write it like p12"))
    }
}

impl fmt::Display for ProposalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}", self.0)
    }
}

serde_as_text!(ProposalId);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    pub id: ProposalId,
    pub summary: String,
    /// Kept as plain JSON, so that replaying the ledger never depends on what a request looks like.
    pub request: serde_json::Value,
    /// The plan that is agreed to. If the request comes to another, the proposal is void.
    pub digest: Digest,
    /// What `digest` covers. In format 1 that included the wording of waivers, so it is made anew.
    #[serde(default = "first_digest_format", skip_serializing_if = "is_first_digest_format")]
    pub digest_format: u8,
    pub proposer: Party,
    pub reason: Option<String>,
    /// It takes effect no sooner.
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    /// The approvals that the policy asked for when it was made.
    pub needed: u8,
    pub approvals: Vec<Party>,
    /// `None` while it is open.
    pub end: Option<End>,
}

impl Proposal {
    pub const DIGEST_FORMAT: u8 = 2;

    /// Whether it has the approvals that the policy asked for when it was made.
    pub fn is_agreed(&self) -> bool {
        self.approvals.len() >= self.needed.into()
    }
}

fn first_digest_format() -> u8 {
    1
}

fn is_first_digest_format(format: &u8) -> bool {
    *format == first_digest_format()
}

/// A person, and the token that they used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Party {
    pub person: String,
    pub token: Option<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum End {
    Done,
    Void,
    Cancelled,
}

serde_as_word!(End, "how a proposal ends");

/// Who stood behind a change that was proposed first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub proposal: ProposalId,
    pub proposed_by: String,
    /// The proposer's.
    pub reason: Option<String>,
    pub approved_by: Vec<String>,
}

/// What a change still waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub proposal: ProposalId,
    /// How many more people must approve.
    pub approvals_missing: u8,
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
}

impl Waiting {
    pub(crate) fn missing(needed: u8, given: usize) -> u8 {
        needed.saturating_sub(given.try_into().unwrap_or(u8::MAX))
    }
}
