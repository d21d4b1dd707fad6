//! A candidate: one commit's releases, and the evidence of the lanes that built them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ParseError, ReleaseId, serde_as_text};
use flotilla_signing::Digest;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{Display, EnumMessage, VariantArray};

use super::access::{Label, Via};
use crate::config::OsSigning;
use crate::problem::{Problem, Result};
use crate::release::FileRef;
use crate::words::serde_as_word;

/// The payload type of an envelope that holds [`Candidate::statement`].
pub const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";

/// A whole Git object name, in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit(Box<str>);

impl FromStr for Commit {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let name = text.trim().to_ascii_lowercase();
        if matches!(name.len(), 40 | 64) && name.chars().all(|c| c.is_ascii_hexdigit()) {
            return Ok(Self(name.into()));
        }
        Err(ParseError::new(text, "a whole commit", "give the 40 or 64 hex digits that git rev-parse prints"))
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_text!(Commit);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum LaneResult {
    Success,
    // GitHub Actions and GitLab call a job's status by these words, so it can be passed on as it is.
    #[strum(to_string = "failure", serialize = "failed", serialize = "cancelled", serialize = "canceled")]
    Failure,
}

serde_as_word!(LaneResult, "a result");

/// What opening a candidate freezes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub commit: Commit,
    pub releases: BTreeSet<ReleaseId>,
    /// The digest of what all lanes build from besides the source.
    pub resources: Option<Digest>,
    /// Each lane that must attest, with the least signing that it needs. If a request leaves it
    /// empty, there is one per operating system.
    #[serde(default)]
    pub lanes: BTreeMap<Label, OsSigning>,
}

/// What one lane says of its own run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub commit: Commit,
    pub resources: Option<Digest>,
    pub result: LaneResult,
    #[serde(default)]
    pub files: Vec<Built>,
    #[serde(default)]
    pub toolchain: BTreeMap<String, String>,
    #[serde(default)]
    pub os_signing: OsSigning,
}

/// A file that a lane built.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Built {
    pub name: String,
    pub sha256: Digest,
    /// By default, whichever release of the candidate has a file with this digest.
    pub release: Option<ReleaseId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    pub evidence: Evidence,
    pub actor: String,
    pub via: Via,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    pub id: Label,
    pub identity: Identity,
    #[schemars(with = "String")]
    pub opened_at: Timestamp,
    /// The latest of each lane.
    pub attestations: BTreeMap<Label, Attestation>,
    /// `None` until the gate passes, and again once a lane attests something else.
    pub gate: Option<Passed>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Passed {
    pub entry: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub files: BTreeMap<ReleaseId, Vec<FileRef>>,
}

impl Candidate {
    /// The files of a release that passed the gate.
    pub fn gated(&self, release: &ReleaseId) -> Option<&[FileRef]> {
        self.gate.as_ref()?.files.get(release).map(Vec::as_slice)
    }

    pub(crate) fn passed(&self) -> Result<&Passed> {
        let id = &self.id;
        let ungated = || {
            Problem::refused("not_gated", format!("{id} has not passed the gate"))
                .hint(format!("run: flotilla candidate gate {id}"))
        };
        self.gate.as_ref().ok_or_else(ungated)
    }

    /// The evidence as an in-toto statement, whose subjects are the gated files.
    pub fn statement(&self, product: &str) -> Result<Value> {
        let passed = self.passed()?;
        let subjects = passed.files.iter().flat_map(|(release, files)| {
            files.iter().map(move |FileRef { platform, name, sha256 }| {
                json!({ "name": name, "digest": { "sha256": sha256 }, "annotations": { "release": release, "platform": platform } })
            })
        });
        Ok(json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": Vec::from_iter(subjects),
            "predicateType": "urn:flotilla:gate:v1",
            "predicate": {
                "product": product,
                "candidate": self.id,
                "identity": self.identity,
                "lanes": self.attestations,
                "gate": { "entry": passed.entry, "at": passed.at },
            },
        }))
    }
}
