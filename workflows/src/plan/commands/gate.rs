//! The gate: whether a candidate's evidence and its staged files tell one story.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ReleaseId, counted};
use flotilla_signing::Digest;
use serde::{Deserialize, Serialize};

use super::candidate::disagreements;
use super::intent::Intent;
use crate::ledger::{Event, State};
use crate::problem::{Problem, Result};
use crate::release::{File, Release, Role};
use crate::team::{Built, Candidate, Label, LaneResult};

/// The caller has read the candidate's files back from the store, and says what it found.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    pub candidate: Label,
    pub read: BTreeSet<Digest>,
    /// Files whose digest or signature did not verify.
    pub faults: Vec<Problem>,
}

fn names(built: &Built, release: &ReleaseId, file: &File) -> bool {
    built.sha256 == file.sha256 && built.release.as_ref().is_none_or(|named| named == release)
}

fn lane_failures(state: &State, candidate: &Candidate, releases: &[&Release]) -> Vec<Problem> {
    let mut failures = Vec::new();
    let lanes = Vec::from_iter(candidate.identity.lanes.keys().map(Label::as_str));
    for (lane, needed) in &candidate.identity.lanes {
        let fail = |code, what: String| Problem::refused(code, format!("lane {lane} {what}"));
        let Some(evidence) = candidate.attestations.get(lane).map(|attestation| &attestation.evidence) else {
            failures.push(fail("lane_missing", "has not attested".into()));
            continue;
        };
        failures.extend(disagreements(candidate, lane, evidence));
        if evidence.result != LaneResult::Success {
            failures.push(fail("lane_failed", "failed".into()));
        } else if evidence.os_signing < *needed {
            failures.push(fail("lane_unsigned", format!("must be {needed}, but is {}", evidence.os_signing)));
        } else {
            for release in releases {
                for File { name, sha256, .. } in
                    state.files_short_of(candidate, (lane.as_str(), *needed), &lanes, release)
                {
                    let what = format!(
                        "must be {needed}, but no lane has attested that of {name} of {}, with SHA-256 {sha256}",
                        release.id
                    );
                    failures.push(fail("file_unsigned", what));
                }
            }
        }
        let is_staged = |built: &&Built| {
            releases.iter().any(|release| release.files.iter().any(|file| names(built, &release.id, file)))
        };
        for Built { name, sha256, .. } in evidence.files.iter().filter(|built| !is_staged(built)) {
            failures.push(fail(
                "file_not_staged",
                format!("attested {name} with SHA-256 {sha256}, but no such file is staged"),
            ));
        }
    }
    failures
}

pub(super) fn intent(state: &State, request: &Gate) -> Result<Intent> {
    let candidate = state.candidate(&request.candidate)?;
    let (mut releases, mut failures) = (Vec::new(), Vec::new());
    for id in &candidate.identity.releases {
        match state.find(id) {
            Some(release) => releases.push(release.as_ref()),
            None => failures.push(Problem::refused("release_missing", format!("{id} has not been staged"))),
        }
    }
    failures.splice(..0, lane_failures(state, candidate, &releases));

    let attested = || candidate.attestations.values().flat_map(|attestation| &attestation.evidence.files);
    let mut files = BTreeMap::new();
    for Release { id, files: staged, .. } in releases {
        // A component that did not change is pinned, not built again: an earlier gate vouches for it.
        let earlier: Vec<_> = state.candidates().filter_map(|other| other.gated(id)).flatten().collect();
        for file in staged {
            let what = format!("{} of {id} for {}", file.name, file.platform);
            // No lane builds the files that staging makes from those that it is given.
            let is_vouched_for = file.details.delta_base.is_some()
                || matches!(file.role, Role::Blockmap | Role::InstallerCopy)
                || earlier.contains(&&file.reference());
            if !is_vouched_for && !attested().any(|built| names(built, id, file)) {
                failures.push(Problem::refused(
                    "file_not_attested",
                    format!("no lane attested {what}, with SHA-256 {}", file.sha256),
                ));
            } else if !request.read.contains(&file.sha256) {
                failures.push(Problem::refused(
                    "file_not_verified",
                    format!("{what} was staged while the gate ran"),
                ));
            }
        }
        files.insert(id.clone(), staged.iter().map(File::reference).collect());
    }
    failures.extend(request.faults.iter().cloned());

    let id = &candidate.id;
    let mut intent = Intent::new("gate", format!("pass the gate of {id}"));
    if !failures.is_empty() {
        let problem = Problem::refused(
            "gate_failed",
            format!("{id} fails the gate in {}", counted(failures.len(), "way")),
        );
        intent.refuse(Problem {
            causes: failures,
            ..problem.hint("run the lanes in question again, and then the gate")
        });
    } else if candidate.gate.as_ref().is_none_or(|passed| passed.files != files) {
        intent.events.push(Event::GatePassed { candidate: id.clone(), files });
    }
    Ok(intent)
}

/// The releases that a promotion names, or all of the candidate's, each with only its gated files.
pub(super) fn gated_releases(state: &State, id: &Label, named: &[ReleaseId]) -> Result<Vec<Release>> {
    let candidate = state.candidate(id)?;
    let all = &candidate.identity.releases;
    if let Some(foreign) = named.iter().find(|release| !all.contains(release)) {
        return Err(Problem::refused("not_gated", format!("{foreign} is not part of {id}")));
    }
    candidate.passed()?;
    let gated = |release: &ReleaseId| {
        let files = candidate.gated(release).unwrap_or_default();
        let mut release = Release::clone(state.release(release)?);
        release.files.retain(|file| files.contains(&file.reference()));
        Ok(release)
    };
    all.iter().filter(|release| named.is_empty() || named.contains(release)).map(gated).collect()
}
