//! Candidates, from opening to the exported evidence.

use flotilla_signing::{Envelope, Progress, Silent};
use flotilla_workflows::plan::{Attest, Gate, Request};
use flotilla_workflows::{Author, Candidate, Code, Identity, Label, Result, STATEMENT_TYPE};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commit::Terms;
use crate::control::Control;
use crate::package::stored::verify_file;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CandidateReply {
    pub candidate: Label,
    pub changed: bool,
    /// The entry written, or `None` if there was nothing to change.
    pub entry: Option<u64>,
    pub notes: Vec<String>,
    pub record: Candidate,
}

fn change(control: &mut Control, id: &Label, request: Request, author: &Author) -> Result<CandidateReply> {
    let outcome = control.commit(request, Terms::default(), author, &Silent)?;
    let record = control.state().candidate(id)?.clone();
    Ok(CandidateReply {
        candidate: id.clone(),
        changed: outcome.entry.is_some(),
        entry: outcome.entry,
        notes: outcome.plan.notes,
        record,
    })
}

operation!(Identity => CandidateReply, Post "candidates/open", Stager, "Open a candidate, or find it again", |identity, control, author, _| {
    let id = identity.candidate(control.state())?;
    change(control, &id, Request::OpenCandidate(identity), author)
});

operation!(Attest => CandidateReply, Post "candidates/attest", Stager, "Record what a lane built", |attest, control, author, _| {
    change(control, &attest.candidate.clone(), Request::Attest(attest), author)
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunGate {
    pub candidate: Label,
}

fn read_files(control: &Control, candidate: &Label, progress: &dyn Progress) -> Result<Gate> {
    let mut gate = Gate { candidate: candidate.clone(), read: Default::default(), faults: Vec::new() };
    let releases = &control.state().candidate(candidate)?.identity.releases;
    for release in releases.iter().filter_map(|id| control.state().find(id)) {
        for file in &release.files {
            gate.read.insert(file.sha256);
            match verify_file(control, &release.id, file, progress) {
                // A store that is down says nothing about the candidate.
                Err(cause) if cause.is(Code::Io) => return Err(cause),
                checked => gate.faults.extend(checked.err()),
            }
        }
    }
    Ok(gate)
}

operation!(RunGate => CandidateReply, Post "candidates/gate", Stager, "Check every lane and file of a candidate", |gate, control, author, progress| {
    let request = Request::Gate(read_files(control, &gate.candidate, progress)?);
    change(control, &gate.candidate, request, author)
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCandidate {
    pub candidate: Label,
}

operation!(GetCandidate => Candidate, Get "candidate", Viewer, "Show one candidate", |get, control, _, _| {
    control.find_candidate(&get.candidate)
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListCandidates {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CandidateList {
    /// Oldest first.
    pub candidates: Vec<Candidate>,
}

operation!(ListCandidates => CandidateList, Get "candidates", Viewer, "List the candidates", |_, control, _, _| {
    let mut candidates: Vec<Candidate> = control.state_with_archives()?.candidates().cloned().collect();
    candidates.sort_by_key(|candidate| candidate.opened_at);
    Ok(CandidateList { candidates })
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportEvidence {
    pub candidate: Label,
}

operation!(ExportEvidence => Envelope, Get "candidate/evidence", Viewer, "Export a gated candidate as a signed in-toto statement", |export, control, _, _| {
    let statement = control.find_candidate(&export.candidate)?.statement(&control.state().config().product)?;
    Ok(Envelope::sign(STATEMENT_TYPE, &statement.to_string(), &control.keyring.require_ledger(control.state())?)?)
});

/// Why the gate would fail even if every file verified, if it would. No file is read.
pub fn gate_outlook(
    control: &Control,
    candidate: &Label,
    author: &Author,
) -> Result<Option<flotilla_workflows::Problem>> {
    let releases = control
        .state()
        .candidate(candidate)?
        .identity
        .releases
        .iter()
        .filter_map(|id| control.state().find(id));
    let read = releases.flat_map(|release| &release.files).map(|file| file.sha256).collect();
    Ok(control
        .plan(&Request::Gate(Gate { candidate: candidate.clone(), read, faults: Vec::new() }), author)?
        .check()
        .err())
}
