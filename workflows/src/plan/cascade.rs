//! Keeps a channel sound while releases are taken off it.

use std::sync::Arc;

use flotilla_compat::{Platform, ReleaseId, Violation, listed};

use super::draft::Draft;
use crate::{Catalogue, Result, Status, Step};

/// Takes `step` (halt or withdraw) on further releases until the draft breaks no rule that held
/// before, and says what clients are left with. Returns the channel as it ends.
pub(super) fn settle(draft: &mut Draft, step: &Step) -> Result<Catalogue> {
    let mut channel = draft.after()?;
    let verb = if *step == Step::Halt { "halts" } else { "withdraws" };
    let mut dragged = Vec::new();
    for platform in draft.touched_platforms() {
        let old = draft.before.violations(platform);
        while let Some(violation) = channel.violations(platform).into_iter().find(|new| !old.contains(new))
            && let Some(culprit) = culprit(&channel, &violation, platform)
        {
            draft.note(platform, format!("also {verb} {culprit}: {violation}"));
            take(draft, &mut channel, &culprit, platform, step);
            dragged.push(culprit);
        }
    }
    // Where a release is not judged, it shares the fate that it met everywhere that it is.
    for id in dragged {
        let is_live = |platform: &Platform| {
            let offering =
                channel.track(&id.component, *platform).and_then(|track| track.offering(&id.version));
            offering.is_some_and(|offering| offering.status() == Status::Live)
        };
        let left: Vec<Platform> = Platform::ALL.iter().copied().filter(is_live).collect();
        if left.iter().all(|platform| !channel.judges(&id, *platform)) {
            left.into_iter().for_each(|platform| take(draft, &mut channel, &id, platform, step));
        }
    }
    let after = draft.enter_field()?;
    note_consequences(draft, &after, step);
    Ok(after)
}

/// Of the baselines that bring the two sides of a violation, the one promoted last: the set was
/// sound before it came. The holder of the rule loses a tie.
fn culprit(channel: &Catalogue, violation: &Violation, platform: Platform) -> Option<ReleaseId> {
    let sides = violation.found.iter().chain([&violation.release]);
    let carriers = sides.flat_map(|side| {
        channel.baselines(platform).filter(move |(release, _)| {
            release.id == *side || release.contract.bundles.get(&side.component) == Some(&side.version)
        })
    });
    carriers.max_by_key(|(_, offering)| offering.promoted).map(|(release, _)| release.id.clone())
}

fn take(draft: &mut Draft, channel: &mut Catalogue, id: &ReleaseId, platform: Platform, step: &Step) {
    draft.push(id, platform, step.clone());
    if let Some(track) =
        channel.components.get_mut(&id.component).and_then(|listing| listing.tracks.get_mut(&platform))
    {
        Arc::make_mut(track).apply(&id.version, step, draft.world.state.seq() + 1, draft.world.now);
    }
}

fn note_consequences(draft: &mut Draft, after: &Catalogue, step: &Step) {
    for one in draft.moves.clone() {
        let ReleaseId { component, version } = &one.release;
        if one.step == Step::Enter {
            draft.note(one.platform, format!("{} was retired, and is in the field again", one.release));
        } else if one.step == *step {
            if after.track(component, one.platform).is_some_and(|track| track.baseline().is_none()) {
                draft.note(
                    one.platform,
                    format!("{component} has no earlier release, so its feed will be empty"),
                );
            }
            for (carrier, _) in after.baselines(one.platform) {
                if carrier.contract.bundles.get(component) == Some(version) {
                    draft.note(one.platform, format!("{} still ships inside {}", one.release, carrier.id));
                }
            }
        }
    }
    let stopped = listed(draft.moved(|taken| taken == step));
    if !stopped.is_empty() {
        draft.plan.notes.push(format!(
            "clients that already updated to {stopped} stay where they are, and one that has downloaded it may still install it; only a higher version moves them"
        ));
    }
}
