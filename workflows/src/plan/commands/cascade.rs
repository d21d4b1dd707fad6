//! Keeps a channel sound while releases are taken off it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use flotilla_compat::{CHROMIUM, Constraint, Name, Platform, ReleaseId, Violation};

use super::draft::Draft;
use super::selector::Selector;
use crate::channel::{Catalogue, Offering, Status, Step, Track};
use crate::ledger::State;
use crate::offer::{Client, offered_or_held};
use crate::plan::review::issue::Age;
use crate::plan::review::soundness::age;
use crate::plan::review::stops::inside;
use crate::problem::Result;

/// Which releases go with one that is stopped, besides those that cannot work without it.
#[derive(Clone, Copy)]
pub(super) enum Kin<'a> {
    /// The rollout that it overtook, and all that ships its code.
    GoToo,
    /// None of these components, since the request says how each of their releases is to stand. Empty for all.
    AreSettled(&'a [Selector]),
}

impl Kin<'_> {
    fn settles(self, component: &Name) -> bool {
        matches!(self, Self::AreSettled(named) if named.is_empty() || named.iter().any(|one| one.component == *component))
    }
}

/// For each release, those on the channel that bundle it or hold its code.
pub(super) fn carriers(channel: &Catalogue) -> BTreeMap<ReleaseId, Vec<ReleaseId>> {
    let mut carriers: BTreeMap<ReleaseId, Vec<ReleaseId>> = BTreeMap::new();
    for release in channel.components.values().flat_map(|listing| listing.releases.values()) {
        inside(release).for_each(|inner| carriers.entry(inner).or_default().push(release.id.clone()));
    }
    carriers
}

/// Takes `step` (halt or withdraw) on further releases, until the draft breaks no rule that held
/// before and nothing offers the code that it stops.
pub(super) fn settle(draft: &mut Draft, step: &Step, kin: Kin) -> Result<()> {
    let state = draft.world.state;
    let mut channel = draft.after()?;
    let carriers = carriers(&channel);
    let verb = if *step == Step::Halt { "halts" } else { "withdraws" };
    let mut dragged = BTreeSet::new();
    let mut platforms = draft.touched_platforms();
    platforms.extend(draft.intent.stopped_before.iter().map(|(_, platform)| platform));
    for platform in platforms {
        let old = draft.before.violations(platform);
        let taken = draft.moves.iter().filter(|one| one.platform == platform && one.step == *step);
        let earlier = draft.intent.stopped_before.iter().filter(|(_, on)| *on == platform).map(|(id, _)| id);
        let mut unsearched = VecDeque::from_iter(taken.map(|one| &one.release).chain(earlier).cloned());
        loop {
            let found = match unsearched.pop_front() {
                Some(stopped) => {
                    let mut found = shipping(&stopped, &carriers);
                    found.extend(overtaken(&stopped, platform, &draft.before, &channel).unwrap_or_default());
                    found.retain(|(id, _)| {
                        !kin.settles(&id.component)
                            && status(&channel, id, platform).is_some_and(|now| can_take(now, step))
                    });
                    found
                }
                None => match culprits(state, &old, &channel, platform).next() {
                    Some(culprit) => vec![culprit],
                    None => break,
                },
            };
            for (id, why) in found {
                draft.note(platform, format!("also {verb} {id}: {why}"));
                take(draft, &mut channel, &id, platform, step);
                unsearched.push_back(id.clone());
                dragged.insert(id);
            }
        }
        let stranded = stranded_fallbacks(&draft.before, &channel, platform);
        for (fallback, need) in stranded.into_iter().filter(|(id, _)| !kin.settles(&id.component)) {
            draft.note(
                platform,
                format!("also {verb} {fallback}, which older clients fall back to: it needs {need}"),
            );
            take(draft, &mut channel, &fallback, platform, step);
            dragged.insert(fallback);
        }
        if *step == Step::Withdraw {
            dragged.extend(withdraw_halted(draft, &mut channel, platform, kin));
        }
    }
    // Where a release is not judged, it shares the fate that it met everywhere that it is.
    for id in dragged {
        let (judged, others): (Vec<Platform>, Vec<Platform>) =
            Platform::ALL.iter().partition(|platform| channel.judges(&id, **platform));
        if judged.iter().any(|platform| status(&channel, &id, *platform) == Some(Status::Live)) {
            continue;
        }
        for platform in others {
            if status(&channel, &id, platform).is_some_and(|status| can_take(status, step)) {
                take(draft, &mut channel, &id, platform, step);
            }
        }
    }
    draft.enter_field()
}

pub(super) fn status(channel: &Catalogue, id: &ReleaseId, platform: Platform) -> Option<Status> {
    Some(channel.track(&id.component, platform)?.offering(&id.version)?.status())
}

fn can_take(status: Status, step: &Step) -> bool {
    matches!((status, step), (Status::Live, _) | (Status::Halted, Step::Withdraw))
}

/// The releases that ship the code of a stopped one, each with the reason.
fn shipping(stopped: &ReleaseId, carriers: &BTreeMap<ReleaseId, Vec<ReleaseId>>) -> Vec<(ReleaseId, String)> {
    let why = |carrier: &ReleaseId| match carrier.component == stopped.component {
        true => format!("it holds the code of {}", stopped.version),
        false => format!("it bundles {stopped}"),
    };
    carriers.get(stopped).into_iter().flatten().map(|carrier| (carrier.clone(), why(carrier))).collect()
}

/// The rollouts that ended when a release overtook them, and that stopping it would start again.
fn overtaken(
    stopped: &ReleaseId,
    platform: Platform,
    before: &Catalogue,
    channel: &Catalogue,
) -> Option<Vec<(ReleaseId, String)>> {
    let ReleaseId { component, version } = stopped;
    let before = before.track(component, platform)?;
    let track = channel.track(component, platform)?;
    let since = before.offering(version)?.since();
    let revived = track.rolling().filter(|rolling| before.has_overtaken(rolling));
    let has_ended = |other: &&Offering| {
        let was_halted_with_it = (other.status(), other.since()) == (Status::Halted, since);
        other.is_partial() && other.version < *version && (revived == Some(*other) || was_halted_with_it)
    };
    let ended =
        track.offerings().iter().filter(has_ended).map(|other| ReleaseId::new(component, &other.version));
    Some(ended.map(|id| (id, "its rollout ended when it was overtaken".to_owned())).collect())
}

/// Withdraws the halted releases that would have been withdrawn too, had they been live. So a
/// rollback after a halt ends as it would have without one, and a rescue finds all of them.
fn withdraw_halted(
    draft: &mut Draft,
    channel: &mut Catalogue,
    platform: Platform,
    kin: Kin,
) -> Vec<ReleaseId> {
    // Each halt is undone alone: what another one stopped is no help to its releases.
    let mut halts: BTreeMap<u64, Vec<ReleaseId>> = BTreeMap::new();
    let mut open = BTreeSet::new();
    for (name, listing) in &channel.components {
        for one in listing.track(platform).into_iter().flat_map(halted_above_baseline) {
            halts.entry(one.since()).or_default().push(ReleaseId::new(name, &one.version));
        }
        let old = draft.before.track(name, platform).filter(|_| !kin.settles(name));
        open.extend(
            old.into_iter().flat_map(halted_above_baseline).map(|one| ReleaseId::new(name, &one.version)),
        );
    }
    halts.retain(|_, halted| halted.iter().any(|id| open.contains(id)));
    let mut taken = Vec::new();
    loop {
        let count = taken.len();
        for halted in halts.values() {
            let withdrawn =
                draft.moves.iter().filter(|one| one.platform == platform && one.step == Step::Withdraw);
            let as_it_was = halted.iter().chain(withdrawn.map(|one| &one.release));
            let old = resumed(draft, &draft.before, as_it_was, platform).violations(platform);
            let mut supposed = resumed(draft, channel, halted.iter(), platform);
            let state = draft.world.state;
            let next = |supposed: &Catalogue| {
                culprits(state, &old, supposed, platform)
                    .find(|(id, _)| halted.contains(id) && open.contains(id))
            };
            while let Some((id, why)) = next(&supposed) {
                draft.note(platform, format!("also withdraws {id}, which is halted: {why}"));
                take(draft, channel, &id, platform, &Step::Withdraw);
                take(draft, &mut supposed, &id, platform, &Step::Withdraw);
                taken.push(id);
            }
        }
        if taken.len() == count {
            return taken;
        }
    }
}

/// What some clients would end on if it were resumed, even under a rollout.
fn halted_above_baseline(track: &Track) -> impl Iterator<Item = &Offering> {
    let baseline = track.baseline().map(|baseline| &baseline.version);
    let above = track.offerings().iter().rev().take_while(move |one| Some(&one.version) > baseline);
    above.filter(|one| one.status() == Status::Halted)
}

/// A copy of `side`, in which those of `ids` that are halted are live.
fn resumed<'a>(
    draft: &Draft,
    side: &Catalogue,
    ids: impl Iterator<Item = &'a ReleaseId>,
    platform: Platform,
) -> Catalogue {
    let mut supposed = side.clone();
    ids.filter(|id| status(side, id, platform) == Some(Status::Halted))
        .filter_map(|id| draft.world.state.find(id))
        .for_each(|one| supposed.suppose(one, platform, &Step::Resume));
    supposed
}

/// For each violation that is new, the release to stop and the reason.
pub(super) fn culprits(
    state: &State,
    old: &[Violation],
    channel: &Catalogue,
    platform: Platform,
) -> impl Iterator<Item = (ReleaseId, String)> {
    let new = channel.violations(platform).into_iter().filter(move |one| age(state, old, one) == Age::New);
    new.filter_map(move |violation| Some((culprit(channel, &violation, platform)?, violation.to_string())))
}

/// Of the releases on offer that bring the two sides of a violation, the one promoted last: the set was
/// sound before it came. The holder of the rule loses a tie.
fn culprit(channel: &Catalogue, violation: &Violation, platform: Platform) -> Option<ReleaseId> {
    let carriers = violation.sides().flat_map(|side| {
        channel.heads(platform).filter(move |(release, _)| {
            release.id == *side || release.contract.bundles.get(&side.component) == Some(&side.version)
        })
    });
    carriers.max_by_key(|(_, offering)| offering.promoted).map(|(release, _)| release.id.clone())
}

/// Live releases below their baselines that need what the channel has just stopped giving.
fn stranded_fallbacks(
    before: &Catalogue,
    after: &Catalogue,
    platform: Platform,
) -> Vec<(ReleaseId, Constraint)> {
    let live = |catalogue: &'_ Catalogue, name: &Name| -> Vec<ReleaseId> {
        offered_or_held(catalogue, name, &Client::default().on(platform))
            .map(|offered| offered.release.id.clone())
            .collect()
    };
    let (old, new) = (before.end_set(platform), after.end_set(platform));
    let is_lost = |required: &&Constraint| {
        old.parts().any(|part| part.satisfies(required)) && !new.parts().any(|part| part.satisfies(required))
    };
    let fallbacks = after.components.keys().flat_map(|name| live(after, name).into_iter().skip(1));
    let lost = |id: &ReleaseId| {
        after
            .release(&id.component, &id.version)?
            .contract
            .requires
            .iter()
            .filter(|r| r.name.as_str() != CHROMIUM)
            .find(is_lost)
            .cloned()
    };
    fallbacks.filter_map(|id| Some((id.clone(), lost(&id)?))).collect()
}

fn take(draft: &mut Draft, channel: &mut Catalogue, id: &ReleaseId, platform: Platform, step: &Step) {
    draft.push(id, platform, step.clone());
    if let Some(release) = draft.world.state.find(id) {
        channel.suppose(release, platform, step);
    }
}
