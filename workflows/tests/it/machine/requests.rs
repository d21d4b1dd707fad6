//! Turning a wish into the request that it means in the present state.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Contract, Name, ReleaseId, Target, Version};
use flotilla_workflows::plan::{
    Apply, Expire, Halt, Import, Imported, Promote, Record, Request, Rescue, Resume, Retire, Rollback,
    Rollout, Scope, Selector, Stage, Takedown, World,
};
use flotilla_workflows::{Config, File, Finding, Offering, Outside, Percent, Ramp, State, Status};

use super::actions::{Edit, Files, Named, Pick, Place, Share, Term, Wish};
use super::setup::{self, CHANNELS, PLATFORMS, file};
use crate::product::parsed;

/// `None` if there is nothing that the wish could be about.
pub(super) fn request(world: World, wish: &Wish) -> Option<Request> {
    let state = world.state;
    Some(match wish {
        Wish::Stage { component, files, terms } => {
            let component = parsed(component);
            let contract = contract(state, &component, terms);
            Request::Stage(Stage { contract, ..stage(state, &component, *files)? })
        }
        Wish::Rebuild { of } => {
            let original = pick(state, &CHANNELS, *of)?;
            let stage = stage(state, &original.component, Files::EachPlatform)?;
            Request::Stage(Stage { restores: Some(original.version), ..stage })
        }
        Wish::Import { place, component, has_new_item } => {
            Request::Import(import(state, place, &parsed(component), *has_new_item))
        }
        Wish::Promote { place, releases, share, flags } => {
            let mut releases = picks(state, place, releases)?;
            releases.sort();
            releases.dedup_by_key(|release| release.component.clone());
            let (percent, ramp) = percent_or_ramp(*share);
            Request::Promote(Promote {
                percent,
                ramp,
                partial: flags.partial,
                accept_skew: reason(flags.accept_skew),
                skip_order: reason(flags.skip_order),
                ..Promote::new(scope(place), releases)
            })
        }
        Wish::Rollout { place, named, share, flags } => {
            let (percent, ramp) = percent_or_ramp(Some(*share));
            Request::Rollout(Rollout {
                skip_evidence: None,
                percent,
                ramp,
                accept_skew: reason(flags.accept_skew),
                skip_order: reason(flags.skip_order),
                ..Rollout::new(scope(place), selectors(state, place, named)?)
            })
        }
        Wish::Halt { place, named, everywhere } => {
            let components = selectors(state, place, named)?;
            Request::Halt(Halt { scope: scope(place), components, everywhere: *everywhere })
        }
        Wish::Resume { place, named, flags } => Request::Resume(Resume {
            skip_evidence: None,
            accept_skew: reason(flags.accept_skew),
            skip_order: reason(flags.skip_order),
            ..Resume::new(scope(place), selectors(state, place, named)?)
        }),
        Wish::Rollback { place, named, entries_back, rescues } => {
            let mut rollback = Rollback::new(scope(place), selectors(state, place, named)?);
            if let Some(back) = entries_back {
                rollback.to = Some(state.seq().saturating_sub(*back).max(1));
                rollback.components.iter_mut().for_each(|selector| selector.version = None);
            }
            if *rescues { Request::Rescue(rescue(world, rollback)?) } else { Request::Rollback(rollback) }
        }
        Wish::Takedown(release) => Request::Takedown(Takedown { release: pick(state, &CHANNELS, *release)? }),
        Wish::Retire { place, release, all_below } => {
            let release = pick(state, &[place.channel], *release)?;
            let below = format!("{} <{}", release.component, three_numbers(&release.version));
            let versions = if *all_below { below } else { release.to_string() };
            Request::Retire(Retire::new(scope(place), vec![parsed(versions)]))
        }
        Wish::Record { pair: [one, other], is_bad } => {
            let pair = [pick(state, &CHANNELS, *one)?, pick(state, &CHANNELS, *other)?];
            let finding = is_bad.map(|is_bad| match is_bad {
                true => Finding::Bad { why: "it crashes".to_owned() },
                false => Finding::Tested { link: "https://example.com/run".to_owned() },
            });
            Request::Record(Record { pair, finding })
        }
        Wish::Apply { edit, allow_removal, accept_broken } => Request::Apply(Apply {
            allow_removal: *allow_removal,
            accept_broken: reason(*accept_broken),
            ..Apply::new(edited(state.config(), *edit))
        }),
        Wish::Expire => Request::Expire(Expire { keep: 1, spare: BTreeSet::new() }),
    })
}

fn reason(is_given: bool) -> Option<String> {
    is_given.then(|| "we must".to_owned())
}

fn scope(place: &Place) -> Scope {
    Scope { channel: parsed(place.channel), platforms: Vec::from_iter(place.platform.map(Target::Only)) }
}

fn percent_or_ramp(share: Option<Share>) -> (Option<Percent>, Option<Ramp>) {
    match share {
        Some(Share::Percent(text)) => (Some(parsed(text)), None),
        Some(Share::Ramp(text)) => (None, Some(parsed(text))),
        None => (None, None),
    }
}

fn pick(state: &State, channels: &[&str], pick: Pick) -> Option<ReleaseId> {
    let (index, is_meant): (usize, fn(&Offering) -> bool) = match pick {
        Pick::Newest(name) => return Some(state.releases(&parsed(name)).next_back()?.id.clone()),
        Pick::Staged(index) => {
            return from_end(state.all_releases().map(|release| &release.id).collect(), index);
        }
        Pick::Live(index) => (index, |offering| offering.status() == Status::Live),
        Pick::Rolling(index) => {
            (index, |offering| offering.status() == Status::Live && offering.is_partial())
        }
        Pick::Stopped(index) => (index, |offering| offering.status() != Status::Live),
    };
    let mut found = Vec::new();
    for channel in channels.iter().map(parsed) {
        for id in state.all_releases().map(|release| &release.id) {
            let tracks =
                PLATFORMS.iter().filter_map(|platform| state.track(&channel, &id.component, *platform));
            let offerings = tracks.filter_map(|track| track.offering(&id.version));
            let last_moved = offerings.filter(|offering| is_meant(offering)).map(Offering::since).max();
            found.extend(last_moved.map(|entry| (entry, id)));
        }
    }
    found.sort();
    from_end(found.into_iter().map(|(_, id)| id).collect(), index)
}

fn from_end(releases: Vec<&ReleaseId>, index: usize) -> Option<ReleaseId> {
    releases.into_iter().rev().cycle().nth(index).cloned()
}

fn picks(state: &State, place: &Place, picks: &[Pick]) -> Option<Vec<ReleaseId>> {
    picks.iter().map(|one| pick(state, &[place.channel], *one)).collect()
}

fn selectors(state: &State, place: &Place, named: &Named) -> Option<Vec<Selector>> {
    Some(match named {
        Named::Nothing => Vec::new(),
        Named::Component(of) => vec![parsed(pick(state, &[place.channel], *of)?.component.as_str())],
        Named::Releases(all) => picks(state, place, all)?.iter().map(|id| parsed(id.to_string())).collect(),
    })
}

fn next_release(state: &State, component: &Name) -> ReleaseId {
    let minor = state.releases(component).next_back().map_or(0, |newest| newest.id.version.numbers()[1] + 1);
    parsed(format!("{component}@1.{minor}.0"))
}

/// A rescue's version has a fourth number, which a range cannot hold.
fn three_numbers(version: &Version) -> String {
    let [major, minor, patch, _] = version.numbers();
    format!("{major}.{minor}.{patch}")
}

fn stage(state: &State, component: &Name, files: Files) -> Option<Stage> {
    let release = next_release(state, component);
    let platforms = &state.config().components.get(component)?.platforms;
    let targets = match files {
        Files::Any => vec![Target::Any],
        Files::EachPlatform => platforms.iter().copied().map(Target::Only).collect(),
        Files::FirstPlatform => vec![Target::Only(platforms[0])],
    };
    Some(Stage {
        files: targets.into_iter().map(|target| file(&release, target)).collect(),
        release,
        contract: Contract::default(),
        notes: None,
        key: state.key(component)?.clone(),
        restores: None,
        secrets: Vec::new(),
        allow_secrets: Vec::new(),
        faults: Vec::new(),
        allow_faults: Vec::new(),
    })
}

fn contract(state: &State, own: &Name, terms: &[Term]) -> Contract {
    let other = |of: Pick| pick(state, &CHANNELS, of).filter(|id| id.component != *own);
    let constraint = |operator: &str, of: Pick| {
        other(of).map(|id| parsed(format!("{} {operator}{}", id.component, three_numbers(&id.version))))
    };
    let mut contract = Contract::default();
    for term in terms {
        match *term {
            Term::RequiresAtLeast(of) => contract.requires.extend(constraint(">=", of)),
            Term::RequiresExactly(of) => contract.requires.extend(constraint("=", of)),
            Term::Conflicts(of) => contract.conflicts.extend(constraint("=", of)),
            Term::Bundles(of) => {
                let inner = other(of);
                contract.bundles.extend(inner.map(|id| (id.component, id.version)));
            }
            Term::UpgradesFromPrevious => {
                let previous = state.releases(own).next_back().map(|release| &release.id.version);
                contract.upgrade_from = previous.map(|from| parsed(format!(">={}", three_numbers(from))));
            }
        }
    }
    contract
}

/// The old feed goes on listing all that was ever imported from it.
fn import(state: &State, place: &Place, component: &Name, has_new_item: bool) -> Import {
    let imported = state.releases(component).filter(|release| release.files[0].outside.is_some());
    let mut releases = Vec::from_iter(imported.map(|release| release.id.clone()));
    if has_new_item || releases.is_empty() {
        releases.push(next_release(state, component));
    }
    let item = |release: ReleaseId| {
        let outside = Outside::at(format!("https://old.example.com/{release}.zip"));
        let file = File { outside: Some(outside.into()), ..file(&release, Target::Any) };
        Imported::new(release, file)
    };
    Import {
        files: releases.into_iter().map(item).collect(),
        ..Import::new(scope(place), Some(component.clone()), String::new())
    }
}

fn rescue(world: World, rollback: Rollback) -> Option<Rescue> {
    let mut rescue = Rescue::after(rollback);
    for repack in rescue.repacks(world).ok()? {
        let repacked = file(&repack.rescue, repack.source.platform);
        rescue.repacked.insert(repack.rescue, repacked);
    }
    Some(rescue)
}

fn edited(config: &Config, edit: Edit) -> Config {
    let mut config = config.clone();
    match edit {
        Edit::Platform(name, platform) => {
            if let Some(component) = config.components.get_mut(name) {
                toggle(&mut component.platforms, platform);
            }
        }
        Edit::Component(name) => {
            if config.components.remove(name).is_none() {
                config.components.insert(parsed(name), setup::component(name, &PLATFORMS[..2]));
            }
        }
        Edit::Channel(name) => {
            toggle(&mut config.channels, parsed(name));
            config.policy.remove(&parsed::<ChannelName>(name));
        }
    }
    config
}

/// Sorting also puts `beta` before `stable`.
fn toggle<T: Ord>(list: &mut Vec<T>, item: T) {
    match list.binary_search(&item) {
        Ok(index) => drop(list.remove(index)),
        Err(index) => list.insert(index, item),
    }
}
