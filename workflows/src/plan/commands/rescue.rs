//! Moving the clients that already took a withdrawn release.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Platform, ReleaseId, Version};
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::rollback::{self, Rollback};
use super::scope::Scope;
use super::selector::Selector;
use crate::channel::{Listing, Move, Offering, Status, Step, Track};
use crate::ledger::{Event, State};
use crate::plan::review::issue::Issue;
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::release::next_version;
use crate::release::{File, Release};

/// A rollback that also moves the clients which already updated.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rescue {
    pub scope: Scope,
    #[serde(default)]
    pub components: Vec<Selector>,
    pub to: Option<u64>,
    /// The packages that [`Rescue::repacks`] asks for. Whoever holds the keys fills it in.
    #[serde(default)]
    pub repacked: BTreeMap<ReleaseId, File>,
}

impl Rescue {
    pub fn after(Rollback { scope, components, to }: Rollback) -> Self {
        Self { scope, components, to, repacked: BTreeMap::new() }
    }

    /// The plain rollback that it begins with.
    pub(crate) fn rollback(&self) -> Rollback {
        Rollback { scope: self.scope.clone(), components: self.components.clone(), to: self.to }
    }

    /// The packages that must be made before this can be planned.
    pub fn repacks(&self, world: World) -> Result<Vec<Repack>> {
        let mut withdrawal = rollback::withdraw(world, &self.rollback())?;
        survey(&mut withdrawal.draft, &withdrawal.entries)
    }
}

pub(super) fn intent(world: World, request: &Rescue) -> Result<Intent> {
    let rollback = request.rollback();
    let mut withdrawal = rollback::withdraw(world, &rollback)?;
    let repacks = survey(&mut withdrawal.draft, &withdrawal.entries)?;
    carry_out(&mut withdrawal.draft, repacks, &request.repacked)?;
    withdrawal.finish(&rollback)
}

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
    is_promised: impl Fn(&ReleaseId) -> bool,
) -> Result<ReleaseId> {
    versions
        .map(|version| ReleaseId::new(&top.component, &version))
        .find(|id| state.find(id).is_none() && !is_promised(id))
        .ok_or_else(|| Problem::refused("not_newer", format!("no version is left above {top}")))
}

/// The rebuilds that open incidents ask for on any channel, each with the version whose code it is to hold.
fn asked_rebuilds(state: &State) -> Result<Vec<(ReleaseId, Option<Version>)>> {
    let mut asked = Vec::new();
    for channel in &state.main_channels() {
        for incident in state.catalogue(channel)?.incidents() {
            asked
                .push((ReleaseId::new(&incident.release.component, &incident.rebuild_as), incident.restores));
        }
    }
    Ok(asked)
}

/// Recalls what cannot be re-packed, and returns what can. `entries` are those whose withdrawals count.
fn survey(draft: &mut Draft, entries: &BTreeSet<u64>) -> Result<Vec<Repack>> {
    let state = draft.world.state;
    let after = draft.after()?;
    let mut repacks: Vec<Repack> = Vec::new();
    let mut asked = asked_rebuilds(state)?;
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
            !file.is_unread() && (draft.world.clients)(listing.kind, platform).can_be_repacked
        }) {
            Some(_) if let Some(earlier) = stopped_rescue(listing, track, &bad) => {
                let (id, channel) = (ReleaseId::new(name, &earlier.version), &after.channel);
                draft.note_once(&format!("its rescue, {id}, was stopped by entry {}, and no other is made; to offer it again, run: flotilla resume {channel} {id}", earlier.since()));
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
                draft.report(platform, Issue::Invalid(problem.hint(hint)));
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
                        let is_promised = |id: &ReleaseId| repacks.iter().any(|repack| repack.rescue == *id);
                        let rescue =
                            first_unused(state, &top, next_version::for_repack(&top.version), is_promised)?;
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
                // One version cannot hold two different builds.
                let is_promised = |id: &ReleaseId| {
                    asked.iter().any(|(other, code)| other == id && code.as_ref() != baseline)
                };
                let rebuild =
                    first_unused(state, &top, next_version::for_rebuild(&top.version), is_promised)?;
                let rebuild_as = rebuild.version.clone();
                asked.push((rebuild, baseline.cloned()));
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

/// Offers each re-packed release to everyone, and says what is left to do for the rest.
fn carry_out(draft: &mut Draft, repacks: Vec<Repack>, made: &BTreeMap<ReleaseId, File>) -> Result<()> {
    for Repack { rescue, original, platforms, .. } in repacks {
        let lacking = || {
            Problem::refused(
                "plan_changed",
                format!("another change came first, and {rescue} has not been packed"),
            )
            .hint("run the command again")
        };
        let (file, restores) = (made.get(&rescue).ok_or_else(lacking)?, original.part().seen_as.clone());
        let (release, contract) = (rescue.clone(), super::stage::contract_of(&original)?);
        let file = &super::stage::placed(draft.world.state, &draft.created, &rescue, file)?;
        draft.intent.notes.push(format!("{rescue} holds the code of {restores}, and goes to everyone; that code will meet whatever data the withdrawn release wrote"));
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
    // The code of a held release is as little for everyone under its new number.
    let was_held = |one: &&Move| {
        let code = draft.created.iter().find_map(|event| match event {
            Event::ReleaseCreated { release, restores, .. } if *release == one.release => restores.as_ref(),
            _ => None,
        });
        code.is_some_and(|code| {
            !draft.before.holds(&ReleaseId::new(&one.release.component, code), one.platform).is_empty()
        })
    };
    for one in Vec::from_iter(draft.moves.iter().filter(was_held).cloned()) {
        draft.push(&one.release, one.platform, Step::Hold);
    }
    let after = draft.after()?;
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
        let kind = after.components.get(&incident.release.component).map(|listing| listing.kind);
        let client = kind
            .zip(incident.platforms.first())
            .map(|(kind, platform)| (draft.world.clients)(kind, *platform));
        if let Some((client, lower)) =
            client.filter(|client| client.may_go_down).zip(incident.restores.as_ref())
        {
            draft.note_once(&format!(
                "{} goes down to {lower} too, in apps that allow downgrades",
                client.client
            ));
        }
        draft.intent.notes.push(incident.to_string());
    }
    Ok(())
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
            .intent
            .notes
            .push(format!("{id} is staged below the rescue, so it can no longer be promoted here"));
    }
}
