//! The safe way to ship what was refused: promote this, retire that, then promote the other.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{Name, Part, Platform, ReleaseId, Rule, Set, Version, Violation, listed};

use super::draft::Draft;
use super::skew::{self, Hazard};
use super::{ByPlatform, Versions, World};
use crate::{Catalogue, Step};

/// How many of a component's staged releases are tried as the missing piece.
const MAX_TRIED: usize = 50;

/// The highest live release of each component on one platform.
#[derive(Clone)]
struct Baselines<'a> {
    world: World<'a>,
    parts: BTreeMap<&'a Name, Part<'a>>,
}

impl<'a> Baselines<'a> {
    fn of(world: World<'a>, catalogue: &Catalogue, platform: Platform) -> Self {
        Self::short_of(world, catalogue, platform, &BTreeSet::new())
    }

    /// The same, but a rollout of one of `unfinished` does not count yet.
    fn short_of(
        world: World<'a>,
        catalogue: &Catalogue,
        platform: Platform,
        unfinished: &BTreeSet<ReleaseId>,
    ) -> Self {
        let parts = catalogue
            .each(platform, |name, track| match track.top() {
                Some(top) if unfinished.contains(&ReleaseId::new(name, &top.version)) => track.baseline(),
                top => top,
            })
            .filter_map(|(release, _)| world.state.find(&release.id))
            .map(|r| r.part());
        Self { world, parts: parts.map(|part| (part.name, part)).collect() }
    }

    fn with(&self, part: Part<'a>) -> Self {
        let mut next = self.clone();
        next.parts.insert(part.name, part);
        next
    }

    fn set(&self) -> Set<'a> {
        Set::running(self.parts.values().copied(), |name, version| self.world.state.part(name, version))
    }

    fn violations(&self) -> Vec<Violation> {
        self.set().violations(&self.world.state.pair_results.bad)
    }
}

/// What to do instead of moving those releases at once, on each platform where that is refused.
/// Where the platforms need different commands, the commands name their platforms.
pub(super) fn advise(
    draft: &Draft,
    after: &Catalogue,
    refused: &[(Platform, BTreeSet<ReleaseId>)],
) -> BTreeMap<Platform, String> {
    let scope: String = draft.scope.platforms.iter().map(|target| format!(" --platform {target}")).collect();
    let each = refused
        .iter()
        .map(|(platform, ids)| ((advice(draft, after, *platform, ids, &scope), ids), *platform));
    let groups = ByPlatform::from_iter(each).0;
    let mut found = BTreeMap::new();
    for ((text, ids), platforms) in &groups {
        let only =
            format!(" --platform {}", Vec::from_iter(platforms.iter().map(Platform::to_string)).join(","));
        let is_alone = groups.iter().all(|((other, _), _)| other == text);
        let text = if is_alone { text.clone() } else { advice(draft, after, platforms[0], ids, &only) };
        found.extend(platforms.iter().map(|platform| (*platform, text.clone())));
    }
    found
}

/// The advice for one platform. Each command gets the flags in `only`.
fn advice(
    draft: &Draft,
    after: &Catalogue,
    platform: Platform,
    requested: &BTreeSet<ReleaseId>,
    only: &str,
) -> String {
    let world = draft.world;
    let mut pending: Vec<Part> =
        requested.iter().filter_map(|id| world.state.part(&id.component, &id.version)).collect();
    let arriving = Set::running(pending.iter().copied(), |name, version| world.state.part(name, version));
    let is_needed = |other: Part| {
        arriving.parts().any(|part| part.contract.requires.iter().any(|required| other.satisfies(required)))
    };
    let is_unfinished = |release: &crate::Release| {
        let baseline = after.baselines(platform).find(|(own, _)| own.id.component == release.id.component);
        !requested.contains(&release.id)
            && is_needed(release.part())
            && baseline.is_none_or(|(own, _)| !is_needed(own.part()))
    };
    if let Some((release, _)) = after.rolling(platform).find(|(release, _)| is_unfinished(release)) {
        return finish_first(after, &release.id);
    }

    let mut goal = Baselines::of(world, after, platform);
    while let Some(violation) =
        goal.violations().into_iter().find(|violation| after.judges(&violation.release, platform))
    {
        let Some(missing) = missing_piece(draft, platform, &goal, &pending, &violation) else {
            return match &violation.rule {
                _ if draft.before.violations(platform).contains(&violation) => {
                    format!(
                        "it is broken already; first run: flotilla halt {} {}",
                        draft.scope.channel, violation.release
                    )
                }
                _ if let Some(id) = halted_piece(draft, platform, &goal, requested) => {
                    format!(
                        "it works with {id}, which is halted; stage and promote a release in its place, or first run: flotilla resume {} {id}{only}",
                        draft.scope.channel
                    )
                }
                Rule::Requires(required) if requested.contains(&violation.release) => {
                    format!("first stage and promote a release that gives {required}")
                }
                _ => format!("first stage and promote a release that works with {}", listed(requested)),
            };
        };
        goal = goal.with(missing);
        pending.push(missing);
    }

    let mut now = Baselines::short_of(world, &draft.before, platform, requested);
    let mut field = draft.before.field(platform);
    // Each step changes the paths that older clients take.
    let mut so_far = draft.before.clone();
    let (channel, mut commands) = (&draft.scope.channel, Vec::new());
    while !pending.is_empty() {
        let can_follow = |now: &Baselines, part: Part| {
            now.parts
                .get(part.name)
                .is_none_or(|old| old.version == part.version || part.contract.upgrades_from(old.seen_as))
                && now
                    .with(part)
                    .violations()
                    .iter()
                    .all(|violation| !after.judges(&violation.release, platform))
        };
        // A staged release on the way to a pending one, after which some pending one can follow.
        let detour = || {
            let on_the_way = pending.iter().flat_map(|goal| {
                usable(draft, platform, goal.name).filter(move |part| part.version < goal.version)
            });
            let mut ahead = on_the_way
                .filter(|part| now.parts.get(part.name).is_none_or(|old| old.version < part.version));
            ahead.find(|part| {
                can_follow(&now, *part) && pending.iter().any(|next| can_follow(&now.with(*part), *next))
            })
        };
        let part = match pending.iter().position(|part| can_follow(&now, *part)) {
            Some(index) => pending.remove(index),
            None => match detour() {
                Some(part) => part,
                None => return bridge(&now, &pending),
            },
        };
        if let Some(release) = world.state.find(&part.id()) {
            so_far.suppose(release, platform, &Step::Promote(Vec::new()));
        }
        // An old release inside a bundle brings the stepping stones above it back into the field.
        let stones = part
            .contract
            .bundles
            .iter()
            .filter_map(|(name, version)| Some((name, so_far.components.get(name)?, version)));
        let stones = stones.flat_map(|(name, listing, from)| {
            listing.path(platform, from).map(move |next| ReleaseId::new(name, next))
        });
        let is_offered =
            |id: &ReleaseId| now.parts.get(&id.component).is_some_and(|held| *held.version == id.version);
        let arriving = stones.filter(|id| !is_offered(id)).chain([part.id()]).collect();
        let new = skew::arrive(world, &mut field, &arriving);
        let is_stuck = |hazard: &Hazard| {
            let name = &hazard.component;
            let staying = [
                now.parts.get(name).map(|baseline| baseline.version),
                part.supplies(name),
                part.contract.bundles.get(name),
            ];
            hazard.versions.is_empty()
                || hazard.versions.iter().any(|version| arriving.contains(&ReleaseId::new(name, version)))
                || staying.into_iter().flatten().any(|version| hazard.versions.contains(version))
        };
        let (stuck, clearable): (Vec<_>, Vec<_>) =
            skew::hazards(world, after, platform, &field, &new).into_iter().partition(is_stuck);
        for mut hazard in clearable {
            if let Some(advice) = behind_rollout(&draft.before, &so_far, platform, &hazard, part) {
                return advice;
            }
            let present: BTreeSet<&Version> =
                field.releases(&hazard.component).map(|held| held.version).collect();
            hazard.versions.retain(|version| present.contains(version));
            // A stepping stone cannot be retired ahead of the versions that pass through it.
            if let Some(listing) = so_far.components.get(&hazard.component) {
                let passing = present
                    .iter()
                    .filter(|from| listing.path(platform, from).any(|next| hazard.versions.contains(next)));
                hazard.versions.extend(passing.map(|version| (*version).clone()).collect::<Vec<_>>());
            }
            if !hazard.versions.is_empty() {
                let kept: Vec<&Version> =
                    present.into_iter().filter(|v| !hazard.versions.contains(v)).collect();
                commands
                    .push(format!("flotilla retire {channel} {}{only}", retire_arguments(&hazard, &kept)));
                field
                    .retain(|held| *held.name != hazard.component || !hazard.versions.contains(held.version));
            }
        }
        // Clearing one provider of a capability may have made another harmless.
        if !stuck.is_empty()
            && let Some(hazard) = skew::hazards(world, after, platform, &field, &new).first()
        {
            let goal = hazard
                .range_to_reach()
                .map_or(format!("that works with {}", hazard.release), |range| format!("in {range}"));
            return format!(
                "no safe order exists yet: first promote a release of {} {goal}, and retire those before it",
                hazard.component
            );
        }
        commands.extend(commands_to_offer(draft, platform, &now, part, only));
        now = now.with(part);
    }
    let numbered = commands.iter().zip(1..).map(|(command, number)| format!("\n  {number}. {command}"));
    format!(
        "ship it in this order, retiring only once clients have moved on:{}",
        numbered.collect::<String>()
    )
}

fn finish_first(channel: &Catalogue, id: &ReleaseId) -> String {
    format!(
        "first finish the rollout of {id}: flotilla rollout {} {} --percent 100",
        channel.channel, id.component
    )
}

/// What to do if `part` must not meet a baseline that cannot be retired until its rollout ends.
fn behind_rollout(
    before: &Catalogue,
    channel: &Catalogue,
    platform: Platform,
    hazard: &Hazard,
    part: Part,
) -> Option<String> {
    let track = channel.track(&hazard.component, platform)?;
    let rolling = channel.part(&hazard.component, &track.rolling()?.version)?;
    track.baseline().filter(|baseline| hazard.versions.contains(&baseline.version))?;
    let own = before.baselines(platform).find(|(release, _)| release.id.component == *part.name);
    let waits =
        |required| part.satisfies(required) && own.is_none_or(|(own, _)| !own.part().satisfies(required));
    Some(if rolling.contract.requires.iter().any(waits) {
        format!(
            "no safe order exists, so finish both rollouts at once: flotilla rollout {} {} {} --percent 100 --accept-skew REASON",
            channel.channel, rolling.name, part.name
        )
    } else {
        finish_first(channel, &rolling.id())
    })
}

/// The command that offers `part`, after those that the channel's other rules ask for.
fn commands_to_offer(
    draft: &Draft,
    platform: Platform,
    now: &Baselines,
    part: Part,
    only: &str,
) -> Vec<String> {
    let (state, channel, id) = (draft.world.state, &draft.scope.channel, part.id());
    let major = |version: &Version| version.numbers()[0];
    let jumps = now
        .parts
        .get(part.name)
        .is_some_and(|old| major(part.version) > major(old.version).saturating_add(1));
    let flags = [(jumps, " --allow-jump"), (!is_complete(draft, part), " --partial")];
    let flags: String = flags.iter().filter(|(is_needed, _)| *is_needed).map(|(_, flag)| *flag).collect();

    let has_seen = |earlier: &&_| {
        state.track(earlier, part.name, platform).is_some_and(|track| track.offering(part.version).is_some())
    };
    let earlier = state
        .config()
        .channels_before(channel)
        .unwrap_or_default()
        .iter()
        .rev()
        .take_while(|earlier| !has_seen(earlier));
    let mut commands: Vec<String> =
        earlier.map(|earlier| format!("flotilla promote {earlier} {id}{only}{flags}")).collect();
    commands.reverse();
    let set = now.with(part).set();
    let pairs = super::advance::untested(state, channel, &set, &[id.clone()].into());
    commands.extend(pairs.iter().map(|[a, b]| format!("flotilla record tested {a} {b} --link URL")));
    commands.push(match draft.moves.iter().any(|one| one.release == id && one.step == Step::Resume) {
        true => format!("flotilla resume {channel} {id}{only}"),
        false => format!("flotilla promote {channel} {id}{only}{flags}"),
    });
    commands
}

/// Whether a release has a file for every platform in scope.
fn is_complete(draft: &Draft, part: Part) -> bool {
    let release = draft.world.state.find(&part.id());
    draft
        .platforms(part.name)
        .unwrap_or_default()
        .iter()
        .all(|platform| release.is_some_and(|release| release.payload(*platform).is_some()))
}

/// A component's releases that could be promoted here and were never stopped anywhere, newest first.
fn usable<'a>(
    draft: &Draft<'a>,
    platform: Platform,
    name: &Name,
) -> impl Iterator<Item = Part<'a>> + use<'a> {
    let state = draft.world.state;
    let highest = state
        .track(&draft.scope.channel, name, platform)
        .and_then(|track| track.offerings().last())
        .map(|o| &o.version);
    let above =
        state.releases(name).rev().take(MAX_TRIED).filter(move |release| Some(&release.id.version) > highest);
    let was_stopped = |id: &ReleaseId| {
        state
            .tracks(&id.component)
            .filter_map(|track| track.offering(&id.version))
            .any(|o| o.status() != crate::Status::Live)
    };
    above
        .filter(move |release| {
            release.payload(platform).is_some() && release.restores.is_none() && !was_stopped(&release.id)
        })
        .map(|release| release.part())
}

/// A staged release, of a component not yet being moved, that mends `violation`. Best is one that
/// works with what is offered now, then one for every platform, then one that another channel has
/// seen, then the newest.
fn missing_piece<'a>(
    draft: &Draft<'a>,
    platform: Platform,
    goal: &Baselines<'a>,
    pending: &[Part],
    violation: &Violation,
) -> Option<Part<'a>> {
    let state = draft.world.state;
    let mut names: BTreeSet<&Name> =
        violation.found.iter().chain([&violation.release]).map(|id| &id.component).collect();
    if let Rule::Requires(required) = &violation.rule {
        names.extend(state.providers.get(&required.name).into_iter().flatten().chain([&required.name]));
    }
    names.retain(|name| pending.iter().all(|part| part.name != *name));
    let (count, now) = (goal.violations().len(), Baselines::of(draft.world, &draft.before, platform));
    let mending = names
        .into_iter()
        .flat_map(|name| usable(draft, platform, name))
        .filter(|part| goal.with(*part).violations().len() < count);
    mending.min_by_key(|part| {
        (
            !now.with(*part).violations().is_empty(),
            !is_complete(draft, *part),
            !state.was_promoted(&part.id()),
        )
    })
}

/// A halted release, of a component that is not being moved, with which `goal` breaks fewer rules.
fn halted_piece<'a>(
    draft: &Draft<'a>,
    platform: Platform,
    goal: &Baselines<'a>,
    requested: &BTreeSet<ReleaseId>,
) -> Option<ReleaseId> {
    let (state, count) = (draft.world.state, goal.violations().len());
    let others =
        draft.before.components.iter().filter(|(name, _)| requested.iter().all(|id| id.component != **name));
    let mut halted = others.filter_map(|(name, listing)| Some((name, listing.track(platform)?))).flat_map(
        |(name, track)| track.halted().take(MAX_TRIED).filter_map(move |one| state.part(name, &one.version)),
    );
    halted.find(|part| goal.with(*part).violations().len() < count).map(|part| part.id())
}

/// No pending release works with the baselines of the others.
fn bridge(now: &Baselines, pending: &[Part]) -> String {
    for part in pending {
        if let Some((range, old)) = part.contract.upgrade_from.as_ref().zip(now.parts.get(part.name))
            && !range.covers(old.seen_as)
        {
            return format!(
                "first stage and promote a release of {} in {range}, as a stepping stone from {}",
                part.name, old.version
            );
        }
    }
    let stuck = pending.iter().find_map(|part| {
        let violations = now.with(*part).violations();
        let sides = violations.iter().flat_map(|v| v.found.iter().chain([&v.release]));
        let other = sides
            .filter(|id| id.component != *part.name)
            .find_map(|id| pending.iter().find(|p| *p.name == id.component))?;
        Some((part.name, now.set().get(other.name)?.id(), other.id()))
    });
    let needed = stuck
        .map_or("one that works with both the old and the new".to_owned(), |(name, old, new)| {
            format!("a release of {name} that works with both {old} and {new}")
        });
    format!(
        "no safe order exists, because none of {} can go first; ship a bridge release first, {needed}, or promote them together with --accept-skew REASON",
        listed(pending.iter().map(Part::id))
    )
}

/// A range if one tells the versions to retire from those to keep, and otherwise each by name.
fn retire_arguments(hazard: &Hazard, kept: &[&Version]) -> String {
    let name = &hazard.component;
    let bounds = hazard
        .range_to_reach()
        .and_then(|range| range.minimum())
        .into_iter()
        .chain(kept.first().map(|v| (*v).clone()));
    let mut ranges = bounds.filter_map(|bound| {
        let [major, minor, patch, _] = bound.numbers();
        let third = if patch == 0 { String::new() } else { format!(".{patch}") };
        format!("{name} <{major}.{minor}{third}").parse::<Versions>().ok()
    });
    match ranges.find(|range| {
        hazard.versions.iter().all(|v| range.include(v)) && !kept.iter().any(|v| range.include(v))
    }) {
        Some(range) => format!("'{range}'"),
        None => {
            hazard.versions.iter().map(|version| format!("{name}@{version}")).collect::<Vec<_>>().join(" ")
        }
    }
}
