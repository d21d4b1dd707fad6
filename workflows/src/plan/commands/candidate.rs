//! Opening a candidate, and recording what a lane attests.

use std::collections::BTreeMap;

use flotilla_compat::{Name, listed};
use flotilla_signing::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use crate::config::OsSigning;
use crate::ledger::{Event, State};
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::team::{Attestation, Candidate, Evidence, Identity, Label, LaneResult};

const MAX_LANES: usize = 100;
const MAX_EVIDENCE_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attest {
    pub candidate: Label,
    pub lane: Label,
    pub evidence: Evidence,
}

impl Identity {
    /// The same for the same commit and versions, so that a pipeline that is run again finds it.
    pub fn candidate(&self, state: &State) -> Result<Label> {
        let is_same = |known: &&Candidate| {
            (&known.identity.commit, &known.identity.releases) == (&self.commit, &self.releases)
        };
        if let Some(known) = state.candidates().find(is_same) {
            return Ok(known.id.clone());
        }
        let whole = Digest::of(format!("{} {}", self.commit, listed(&self.releases)));
        Ok(format!("c-{:.7}-{whole:.8}", self.commit).parse()?)
    }
}

type Lanes = BTreeMap<Label, OsSigning>;

/// The lanes of both, each with the higher signing.
fn raised(lanes: &Lanes, more: &Lanes) -> Lanes {
    let mut all = Vec::from_iter(lanes.iter().chain(more));
    all.sort();
    all.into_iter().map(|(name, signing)| (name.clone(), *signing)).collect()
}

/// What the policies of all channels demand for these components.
fn demanded_lanes(state: &State, components: &[&Name]) -> Result<Lanes> {
    let mut lanes = Lanes::new();
    for policy in state.config().policy.values() {
        for lane in components.iter().flat_map(|name| policy.lanes(name)) {
            lanes = raised(&lanes, &Lanes::from([(lane.name.as_str().parse()?, lane.signing)]));
        }
    }
    Ok(lanes)
}

pub(super) fn open(state: &State, request: &Identity) -> Result<Intent> {
    let mut identity = request.clone();
    let components = Vec::from_iter(request.releases.iter().map(|id| &id.component));
    if components.is_empty() || components.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(Problem::input(
            "bad_input",
            "a candidate has at least one release, and one version of each component",
        ));
    }
    let demanded = demanded_lanes(state, &components)?;
    for name in components {
        let component = state.config().component(name)?;
        let has_policy = state.config().policy.values().any(|policy| !policy.lanes(name).is_empty());
        for platform in component.platforms.iter().filter(|_| request.lanes.is_empty() && !has_policy) {
            identity.lanes.insert(platform.os().as_str().parse()?, OsSigning::Unsigned);
        }
    }
    if request.lanes.is_empty() {
        identity.lanes = raised(&identity.lanes, &demanded);
    }
    if identity.lanes.len() > MAX_LANES {
        return Err(Problem::input("too_large", format!("a candidate has at most {MAX_LANES} lanes")));
    }
    let id = identity.candidate(state)?;
    let mut intent = Intent::new("candidate", format!("open candidate {id}: {}", listed(&identity.releases)));
    match state.candidate(&id).map(|known| &known.identity) {
        Err(_) => {
            if raised(&identity.lanes, &demanded) != identity.lanes {
                let note = "a channel demands more lanes or more signing, and will refuse it; to add those, open it again with no --lane";
                intent.notes.push(note.to_owned());
            }
            intent.events.push(Event::CandidateOpened { candidate: id, identity });
        }
        Ok(known) if *known == identity => {}
        Ok(known)
            if known.resources == identity.resources && request.lanes.is_empty() && !demanded.is_empty() =>
        {
            let lanes = raised(&known.lanes, &demanded);
            intent
                .events
                .extend((lanes != known.lanes).then_some(Event::LanesRaised { candidate: id, lanes }));
        }
        // A pipeline that is run again finds the candidate, though its lanes have been raised since.
        Ok(known)
            if *known == (Identity { lanes: raised(&identity.lanes, &demanded), ..identity.clone() }) => {}
        Ok(known) => {
            let what = if known.lanes == identity.lanes { "resources" } else { "lanes" };
            let problem =
                Problem::refused("immutable", format!("{id} was opened for this commit with other {what}"));
            intent.refuse(
                problem.hint(format!(
                    "see: flotilla candidate show {id}; a change needs a new commit or version"
                )),
            );
        }
    }
    Ok(intent)
}

/// Each way in which a lane built something other than the candidate.
pub(super) fn disagreements(candidate: &Candidate, lane: &Label, evidence: &Evidence) -> Vec<Problem> {
    let Candidate { id, identity, .. } = candidate;
    let shown = |digest: Option<Digest>| digest.map_or("none".to_owned(), |digest| digest.to_string());
    let mut found = Vec::new();
    if evidence.commit != identity.commit {
        found.push(format!("built commit {}, but {id} is of {}", evidence.commit, identity.commit));
    }
    if evidence.resources != identity.resources {
        found.push(format!(
            "used the resources {}, but {id} has {}",
            shown(evidence.resources),
            shown(identity.resources)
        ));
    }
    let foreign = evidence
        .files
        .iter()
        .filter_map(|file| file.release.as_ref())
        .filter(|id| !identity.releases.contains(id));
    found.extend(
        foreign.map(|release| format!("built {release}, but {id} is of {}", listed(&identity.releases))),
    );
    found.dedup();
    let problem = |what| {
        Problem::refused("wrong_identity", format!("lane {lane} {what}"))
            .hint("run the lane again from the candidate's commit and resources")
    };
    found.into_iter().map(problem).collect()
}

pub(super) fn attest(World { state, author, .. }: World, request: &Attest) -> Result<Intent> {
    let Attest { lane, evidence, .. } = request;
    let candidate = state.candidate(&request.candidate)?;
    if !candidate.identity.lanes.contains_key(lane) {
        return Err(Problem::unknown(
            "unknown_lane",
            "lane",
            lane.as_str(),
            candidate.identity.lanes.keys().map(Label::as_str),
        ));
    }
    if evidence.result == LaneResult::Success && evidence.files.is_empty() {
        return Err(Problem::input("bad_input", "a lane that succeeded names the files that it built")
            .hint("add --staged FILE or --file PATH"));
    }
    if serde_json::to_vec(evidence).is_ok_and(|bytes| bytes.len() > MAX_EVIDENCE_BYTES) {
        return Err(Problem::input(
            "too_large",
            format!("a lane's evidence is at most {} KiB", MAX_EVIDENCE_BYTES / 1024),
        ));
    }
    let mut intent =
        Intent::new("candidate", format!("attest {} of lane {lane} for {}", evidence.result, candidate.id));
    disagreements(candidate, lane, evidence).into_iter().for_each(|problem| intent.refuse(problem));
    if candidate.attestations.get(lane).is_none_or(|held| held.evidence != *evidence) {
        intent
            .notes
            .extend(candidate.gate.as_ref().map(|_| format!("{} must pass the gate again", candidate.id)));
        let attestation =
            Attestation { evidence: evidence.clone(), actor: author.actor.clone(), via: author.via.clone() };
        intent.events.push(Event::LaneAttested {
            candidate: candidate.id.clone(),
            lane: lane.clone(),
            attestation,
        });
    }
    Ok(intent)
}
