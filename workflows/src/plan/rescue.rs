//! Moving the clients that already took a withdrawn release.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Contract, Name, Platform, ReleaseId, Version, listed};

use super::draft::Draft;
use crate::release::next_version;
use crate::{
    Catalogue, Event, File, Listing, Offering, Problem, Release, Result, State, Status, Step, Track,
};

/// A package to make: the code of one release, under a higher version.
#[derive(Debug, Clone)]
pub struct Repack {
    pub rescue: ReleaseId,
    pub source: File,
    original: Release,
    platforms: Vec<Platform>,
}

/// The first of `versions` that no release has or is about to have.
fn first_unused(
    state: &State,
    top: &ReleaseId,
    versions: impl Iterator<Item = Version>,
    taken: &[Repack],
) -> Result<ReleaseId> {
    versions
        .map(|version| ReleaseId::new(&top.component, &version))
        .find(|id| state.find(id).is_none() && taken.iter().all(|repack| repack.rescue != *id))
        .ok_or_else(|| Problem::refused("not_newer", format!("no version is left above {top}")))
}

/// Recalls what cannot be re-packed, and returns what can. `entries` are those whose withdrawals count.
pub(super) fn survey(draft: &mut Draft, after: &Catalogue, entries: &BTreeSet<u64>) -> Result<Vec<Repack>> {
    let (state, mut repacks) = (draft.world.state, Vec::<Repack>::new());
    let mut has_found = false;
    for (name, platform, _) in draft.tracks(None)? {
        let (Some(listing), Some(track)) = (after.components.get(name), after.track(name, platform)) else {
            continue;
        };
        let is_meant = |offering: &&Offering| {
            offering.status() == Status::Withdrawn && entries.contains(&offering.since())
        };
        let baseline = track.baseline().map(|baseline| &baseline.version);
        let (bad, below): (Vec<&Offering>, Vec<&Offering>) =
            track.offerings().iter().rev().filter(is_meant).partition(|one| Some(&one.version) > baseline);
        has_found |= bad.len() + below.len() > 0;
        if let Some((baseline, one)) = baseline.zip(below.first()).filter(|_| bad.is_empty()) {
            let version = &one.version;
            draft.note(platform, format!("{name}@{version} gets no rescue, since {baseline} is offered above it; clients that cannot run that stay where they are"));
        }
        let highest = listing
            .tracks()
            .filter_map(|track| track.offerings().last())
            .map(|offering| &offering.version)
            .max();
        let Some(top) = highest.filter(|_| !bad.is_empty()).map(|version| ReleaseId::new(name, version))
        else {
            continue;
        };

        let good = track.baseline().and_then(|baseline| {
            let release = listing.release(&baseline.version)?;
            Some((release, release.payload_in(baseline)?))
        });
        match good.filter(|(_, file)| {
            file.elsewhere().is_none() && (draft.world.clients)(listing.kind, platform).can_be_repacked
        }) {
            Some(_) if let Some(earlier) = stopped_rescue(listing, track, &bad) => {
                let (id, channel) = (ReleaseId::new(name, &earlier.version), &after.channel);
                let verb = if earlier.status() == Status::Halted { "resume" } else { "promote" };
                draft.note(platform, format!("its rescue, {id}, was stopped by entry {}, and no other is made; to offer it again, run: flotilla {verb} {channel} {id}", earlier.since()));
            }
            Some(_) if let Some(rolling) = track.rolling() => {
                let (id, channel) = (ReleaseId::new(name, &rolling.version), &after.channel);
                let problem = Problem::refused(
                    "rollout_in_progress",
                    format!("a rescue would have to outrank {id}, which is rolling out"),
                );
                let hint = if draft
                    .before
                    .track(name, platform)
                    .and_then(Track::rolling)
                    .is_none_or(|old| old.version != rolling.version)
                {
                    "go back to before that rollout began, or leave out --rescue".to_owned()
                } else {
                    format!(
                        "to withdraw now, leave out --rescue; for a rescue, take that to 100%, or first run: flotilla halt {channel} {id}"
                    )
                };
                draft.block(platform, problem.hint(hint));
            }
            Some((original, source)) => {
                let lowest = bad.iter().filter_map(|one| listing.release(&one.version)?.payload_in(one));
                let lowest = lowest.map(|file| &file.details.min_chromium).min();
                if let Some(minimum) = source
                    .details
                    .min_chromium
                    .as_ref()
                    .filter(|_| Some(&source.details.min_chromium) > lowest)
                {
                    draft.note(platform, format!("{} needs Chromium {minimum} or newer, and so does its rescue; older ones stay on the withdrawn release", original.id));
                }
                match repacks.iter_mut().find(|known| known.original.id == original.id) {
                    Some(known) => known.platforms.push(platform),
                    None => {
                        let rescue =
                            first_unused(state, &top, next_version::for_repack(&top.version), &repacks)?;
                        repacks.push(Repack {
                            rescue,
                            source: source.clone(),
                            original: original.clone(),
                            platforms: vec![platform],
                        });
                    }
                }
            }
            None => {
                let rebuild_as =
                    first_unused(state, &top, next_version::for_rebuild(&top.version), &[])?.version;
                for offering in bad.into_iter().filter(|offering| offering.recall.is_none()) {
                    draft.push(
                        &ReleaseId::new(name, &offering.version),
                        platform,
                        Step::Recall { rebuild_as: rebuild_as.clone() },
                    );
                }
            }
        }
    }
    if !has_found {
        draft.note_once("this withdraws nothing, so it rescues nobody; name the bad release, or an entry before its promotion");
    }
    Ok(repacks)
}

/// A repack that was stopped after all of `bad` were withdrawn. Making another would undo that.
fn stopped_rescue<'a>(listing: &Listing, track: &'a Track, bad: &[&Offering]) -> Option<&'a Offering> {
    track.offerings().iter().rfind(|one| {
        one.status() != Status::Live
            && bad.iter().all(|bad| one.version > bad.version && one.since() > bad.since())
            && listing.release(&one.version).is_some_and(|release| release.restores.is_some())
    })
}

/// The terms of the original, except that clients may also come from above it.
pub(super) fn contract_of(original: &Release) -> Result<Contract> {
    let lowest = original.contract.upgrade_from.as_ref().and_then(|range| range.minimum());
    Ok(Contract {
        upgrade_from: lowest.map(|lowest| format!(">={lowest}").parse()).transpose()?,
        ..original.contract.clone()
    })
}

/// Offers each re-packed release to everyone, and says what is left to do for the rest.
pub(super) fn carry_out(
    draft: &mut Draft,
    withdrawn: &Catalogue,
    repacks: Vec<Repack>,
    made: &BTreeMap<ReleaseId, File>,
) -> Result<Catalogue> {
    let repacked = BTreeSet::from_iter(repacks.iter().map(|repack| repack.rescue.component.clone()));
    for Repack { rescue, original, platforms, .. } in repacks {
        let lacking = || {
            Problem::refused(
                "plan_changed",
                format!("another change came first, and {rescue} has not been packed"),
            )
            .hint("run the command again")
        };
        let (file, restores) = (made.get(&rescue).ok_or_else(lacking)?, original.part().seen_as.clone());
        let (release, contract) = (rescue.clone(), contract_of(&original)?);
        let file = &super::stage::placed(draft.world.state, &draft.created, &rescue, file)?;
        draft.plan.notes.push(format!("{rescue} holds the code of {restores}, and goes to everyone; that code will meet whatever data the withdrawn release wrote"));
        draft.created.push(Event::ReleaseCreated {
            release,
            kind: original.kind,
            contract,
            restores: Some(restores),
        });
        draft.created.push(Event::FileAdded { release: rescue.clone(), file: file.clone() });
        platforms
            .into_iter()
            .for_each(|platform| draft.push(&rescue, platform, Step::Promote(vec![file.reference()])));
        note_passed_over(draft, &rescue.component, &original.id.version, &rescue.version);
    }
    let after = draft.after()?;
    block_breakage(draft, withdrawn, &after, &repacked);
    let recalled = Vec::from_iter(
        draft
            .moves
            .iter()
            .filter(|one| matches!(one.step, Step::Recall { .. }))
            .map(|one| one.release.clone()),
    );
    for incident in after.incidents().into_iter().filter(|incident| recalled.contains(&incident.release)) {
        if let Some(lower) = &incident.restores {
            draft.note_once(&format!(
                "flotilla-install is told to go down from {} to {lower}",
                incident.release
            ));
        }
        draft.plan.notes.push(incident.to_string());
    }
    Ok(after)
}

/// A rescue also outranks what a live release bundles, and the rest may need that.
fn block_breakage(draft: &mut Draft, withdrawn: &Catalogue, after: &Catalogue, repacked: &BTreeSet<Name>) {
    let carries = |release: &&Release| release.contract.bundles.keys().any(|name| repacked.contains(name));
    for platform in draft.touched_platforms() {
        let carriers = after.heads(platform).map(|(release, _)| release).filter(carries);
        let carriers = listed(carriers.map(|one| &one.id));
        let old = withdrawn.violations(platform);
        for violation in
            after.violations(platform).iter().filter(|new| old.iter().all(|old| old.rule != new.rule))
        {
            let sides = violation.found.iter().chain([&violation.release]);
            let others = listed(sides.filter(|id| !repacked.contains(&id.component)));
            let hint = match [&carriers, &others].into_iter().find(|names| !names.is_empty()) {
                Some(names) => format!("roll back {names} with it, or leave out --rescue"),
                None => "go further back with --to ENTRY, or leave out --rescue".to_owned(),
            };
            draft.block(platform, super::advance::broken(after, violation).hint(hint));
        }
    }
}

/// Staged releases that the rescue leaves unable to be promoted here.
fn note_passed_over(draft: &mut Draft, name: &Name, above: &Version, rescue: &Version) {
    let state = draft.world.state;
    let same_three = |version: &Version| version.numbers()[..3] == rescue.numbers()[..3];
    let between = state
        .releases(name)
        .map(|release| &release.id)
        .filter(|id| id.version > *above && id.version < *rescue && same_three(&id.version));
    for id in between.filter(|id| !state.was_promoted(id)) {
        draft
            .plan
            .notes
            .push(format!("{id} is staged below the rescue, so it can no longer be promoted here"));
    }
}
