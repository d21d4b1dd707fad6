//! What is odd about a new release, beside the one before it. Each is only a warning.

use std::collections::BTreeSet;

use flotilla_compat::{CHROMIUM, Contract, Name, ReleaseId, listed};

use super::Stage;
use crate::ledger::State;
use crate::release::{File, Release, Role};

/// A count of builds may grow fast, but not by this many times from one release to the next.
const MOST_GROWTH: u64 = 10;

/// `contract` is `None` where the release exists already, and keeps its own.
pub(super) fn find(state: &State, request: &Stage, contract: Option<&Contract>) -> Vec<String> {
    let id = &request.release;
    let mut doubts =
        BTreeSet::from_iter(request.files.iter().filter_map(|file| unknown_base(state, id, file)));
    doubts.extend(request.files.iter().filter_map(|file| lacking_metadata(state, id, file)));
    let mut lower = state.releases(&id.component).rev().filter(|other| other.id.version < id.version);
    let Some(before) = lower.find(|other| other.taken_down.is_none()) else { return Vec::from_iter(doubts) };
    if request.restores.is_none() {
        doubts.extend(contract.and_then(|contract| dropped_terms(id, contract, before)));
    }
    for file in request.files.iter().filter(|file| file.role == Role::Update) {
        for old in file.platform.platforms().filter_map(|platform| before.payload(platform)) {
            doubts.extend(jump_of_build(id, file, &before.id, old));
            let had_one_file = old.details.executable.is_some() && !old.details.has_other_files;
            if file.details.has_other_files && had_one_file {
                doubts.insert(format!(
                    "{} holds more than its program, unlike the archives of {}; make sure that the tool's own updater takes that",
                    file.name, before.id
                ));
            }
        }
    }
    Vec::from_iter(doubts)
}

/// What each term is about, as the flag that states it.
fn terms(contract: &Contract) -> BTreeSet<String> {
    let named = |flag: &str, name: &Name| format!("--{flag} {name}");
    // The package states which Chromium it needs.
    let required = contract.requires.iter().filter(|one| one.name.as_str() != CHROMIUM);
    let mut terms = BTreeSet::from_iter(required.map(|one| named("requires", &one.name)));
    terms.extend(contract.conflicts.iter().map(|one| named("conflicts", &one.name)));
    terms.extend(contract.provides.keys().map(|name| named("provides", name)));
    terms.extend(contract.bundles.keys().map(|name| named("bundles", name)));
    terms.extend(contract.upgrade_from.as_ref().map(|_| "--upgrade-from".to_owned()));
    terms
}

fn dropped_terms(id: &ReleaseId, contract: &Contract, before: &Release) -> Option<String> {
    let dropped = &terms(&before.contract) - &terms(contract);
    (!dropped.is_empty()).then(|| {
        format!(
            "{id} drops terms that {} has ({}): it has no {}. If that is a mistake, stage it again after you run: flotilla discard {id}",
            before.id,
            before.contract,
            listed(dropped)
        )
    })
}

fn lacking_metadata(state: &State, id: &ReleaseId, file: &File) -> Option<String> {
    let component = state.config().components.get(&id.component).filter(|_| file.role == Role::Update)?;
    let held = state.find(id).and_then(|release| release.file(&file.reference()));
    let mut file = file.clone();
    file.details.metadata.extend(held.map(|held| held.details.metadata.clone()).unwrap_or_default());
    let (field, _) = component.metadata_of(id, &file).find(|(_, value)| value.is_none())?;
    let needed = component.metadata.get(field)?.rsplit('{').next()?.split('}').next()?;
    Some(format!(
        "{id} gets no {field} in its metadata; before you promote it, stage it again with --metadata {needed}=VALUE"
    ))
}

fn unknown_base(state: &State, id: &ReleaseId, delta: &File) -> Option<String> {
    let from = delta.details.delta_from.as_deref()?;
    let mut others = state.releases(&id.component).filter(|other| other.id != *id);
    let has_build = |other: &Release| {
        other.files.iter().any(|file| file.role == Role::Update && file.compared(&other.id.version) == from)
    };
    (!others.any(|other| has_build(other))).then(|| {
        format!(
            "{} is from the build {from}, which no release of {} has, so no client may ever take it",
            delta.name, id.component
        )
    })
}

/// A client that has taken a build never takes a lower one, so a typo there is for good.
fn jump_of_build(id: &ReleaseId, file: &File, before: &ReleaseId, old: &File) -> Option<String> {
    let ours = file.details.build.as_deref()?;
    // An imported download for Linux states no build.
    if old.outside.is_some() && old.details.build.is_none() {
        return None;
    }
    let theirs = old.compared(&before.version);
    let first = |build: &str| build.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
    let (new, was) = (first(ours)?, first(theirs)?);
    // The review sees to a jump of the version itself.
    let follows_version = new == id.version.numbers()[0];
    let jumps = match (theirs.contains('.'), ours.contains('.')) {
        (true, false) => new > was.saturating_add(1),
        _ => new > was.saturating_add(1).saturating_mul(MOST_GROWTH),
    };
    (jumps && !follows_version).then(|| {
        format!("the build jumps from {theirs} in {before} to {ours}; clients compare that, and will never take a lower one")
    })
}
