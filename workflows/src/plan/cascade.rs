//! Keeps a channel sound while releases are taken off it.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{CHROMIUM, Constraint, Name, Platform, ReleaseId, Violation};

use super::Selector;
use super::draft::Draft;
use crate::{Catalogue, Client, Move, Offering, Result, Status, Step, Track, offered};

/// Which releases go with one that is stopped, besides those that cannot work without it.
#[derive(Clone, Copy)]
pub(super) enum Kin<'a> {
    /// The rollout that it overtook, and the rescues that hold its code.
    GoToo,
    /// None, since the request says how each release of these components is to stand. Empty for all.
    AreSettled(&'a [Selector]),
}

impl Kin<'_> {
    fn settles(self, component: &Name) -> bool {
        matches!(self, Self::AreSettled(named) if named.is_empty() || named.iter().any(|one| one.component == *component))
    }
}

/// Takes `step` (halt or withdraw) on further releases until the draft breaks no rule that held
/// before, and says what clients are left with. Returns the channel as it ends.
pub(super) fn settle(draft: &mut Draft, step: &Step, kin: Kin) -> Result<Catalogue> {
    let mut channel = draft.after()?;
    let verb = if *step == Step::Halt { "halts" } else { "withdraws" };
    let mut dragged = Vec::new();
    for platform in draft.touched_platforms() {
        let old = draft.before.violations(platform);
        // The moves are a queue: each is searched for kin once, and may add further ones.
        let mut searched = 0;
        loop {
            let found = match draft.moves.get(searched) {
                Some(one) if matches!(kin, Kin::GoToo) && one.platform == platform && one.step == *step => {
                    kin_of(one, &draft.before, &channel).unwrap_or_default()
                }
                Some(_) => Vec::new(),
                None => match culprits(|one| old.contains(one), &channel, platform).next() {
                    Some(culprit) => vec![culprit],
                    None => break,
                },
            };
            searched = draft.moves.len().min(searched + 1);
            for (id, why) in found {
                draft.note(platform, format!("also {verb} {id}: {why}"));
                take(draft, &mut channel, &id, platform, step);
                dragged.push(id);
            }
        }
        let stranded = stranded_fallbacks(&draft.before, &channel, platform);
        for (fallback, need) in stranded.into_iter().filter(|(id, _)| !kin.settles(&id.component)) {
            draft.note(
                platform,
                format!("also {verb} {fallback}, which older clients fall back to: it needs {need}"),
            );
            take(draft, &mut channel, &fallback, platform, step);
            dragged.push(fallback);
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
    let after = draft.enter_field()?;
    super::aftermath::note(draft, &after, step);
    Ok(after)
}

fn status(channel: &Catalogue, id: &ReleaseId, platform: Platform) -> Option<Status> {
    Some(channel.track(&id.component, platform)?.offering(&id.version)?.status())
}

fn can_take(status: Status, step: &Step) -> bool {
    matches!((status, step), (Status::Live, _) | (Status::Halted, Step::Withdraw))
}

/// The releases that go with one which is being stopped, each with the reason.
fn kin_of(one: &Move, before: &Catalogue, channel: &Catalogue) -> Option<Vec<(ReleaseId, String)>> {
    let ReleaseId { component, version } = &one.release;
    let (before, track) = (before.track(component, one.platform)?, channel.track(component, one.platform)?);
    let stopped = before.offering(version)?;
    let revived = track.rolling().filter(|rolling| before.has_overtaken(rolling));
    let why = |other: &Offering| {
        let was_halted_with_it = (other.status(), other.since()) == (Status::Halted, stopped.since());
        if other.version > *version {
            let restores = channel.release(component, &other.version)?.restores.as_ref();
            (restores == Some(version)).then(|| format!("it holds the code of {version}"))
        } else {
            (other.is_partial() && (revived == Some(other) || was_halted_with_it))
                .then(|| "its rollout ended when it was overtaken".to_owned())
        }
    };
    let others = track.offerings().iter().filter(|other| can_take(other.status(), &one.step));
    Some(
        others
            .filter_map(|other| Some((why(other)?, other)))
            .map(|(why, other)| (ReleaseId::new(component, &other.version), why))
            .collect(),
    )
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
            let is_old = |new: &Violation| {
                old.iter().any(|old| (&old.release, &old.rule) == (&new.release, &new.rule))
            };
            let mut supposed = resumed(draft, channel, halted.iter(), platform);
            let next = |supposed: &Catalogue| {
                culprits(is_old, supposed, platform).find(|(id, _)| halted.contains(id) && open.contains(id))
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
    is_old: impl Fn(&Violation) -> bool,
    channel: &Catalogue,
    platform: Platform,
) -> impl Iterator<Item = (ReleaseId, String)> {
    let new = channel.violations(platform).into_iter().filter(move |one| !is_old(one));
    new.filter_map(move |violation| Some((culprit(channel, &violation, platform)?, violation.to_string())))
}

/// Of the releases on offer that bring the two sides of a violation, the one promoted last: the set was
/// sound before it came. The holder of the rule loses a tie.
fn culprit(channel: &Catalogue, violation: &Violation, platform: Platform) -> Option<ReleaseId> {
    let sides = violation.found.iter().chain([&violation.release]);
    let carriers = sides.flat_map(|side| {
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
        offered(catalogue, name, &Client::default().on(platform))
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
