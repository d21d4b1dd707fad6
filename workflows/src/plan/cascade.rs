//! Keeps a channel sound while releases are taken off it.

use flotilla_compat::{CHROMIUM, Constraint, Name, Platform, ReleaseId, Violation};

use super::draft::Draft;
use crate::{Catalogue, Client, Result, Status, Step, offered};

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
        for (fallback, need) in stranded_fallbacks(&draft.before, &channel, platform) {
            draft.note(
                platform,
                format!("also {verb} {fallback}, which older clients fall back to: it needs {need}"),
            );
            take(draft, &mut channel, &fallback, platform, step);
            dragged.push(fallback);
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
    note_exposed(draft, &after);
    Ok(after)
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

/// Skew never blocks a retreat, but it is listed.
fn note_exposed(draft: &mut Draft, after: &Catalogue) {
    for platform in draft.touched_platforms() {
        let moved = draft.moves.iter().filter(|one| one.platform == platform).map(|one| one.release.clone());
        let is_affected = |id: &ReleaseId| {
            draft.moves.iter().any(|one| one.platform == platform && one.release.component == id.component)
        };
        let restored = after.heads(platform).map(|(release, _)| release.id.clone()).filter(is_affected);
        let hazards = super::skew::hazards(
            draft.world,
            after,
            platform,
            &after.field(platform),
            &moved.chain(restored).collect(),
        );
        for hazard in hazards {
            draft.note(platform, format!("left exposed: {}", hazard.describe(after)));
        }
    }
}

fn note_consequences(draft: &mut Draft, after: &Catalogue, step: &Step) {
    for one in draft.moves.clone() {
        let ReleaseId { component, version } = &one.release;
        if one.step == Step::Enter {
            draft.note(one.platform, format!("{} was retired, and is in the field again", one.release));
        } else if one.step == *step {
            if after.track(component, one.platform).is_some_and(|track| track.top().is_none()) {
                draft.note(
                    one.platform,
                    format!("{component} has no earlier release, so its feed will be empty"),
                );
            }
            for (carrier, _) in after.heads(one.platform) {
                if carrier.contract.bundles.get(component) == Some(version) {
                    draft.note(one.platform, format!("{} still ships inside {}", one.release, carrier.id));
                }
            }
        }
    }
}

/// Says that stopping a release moves nobody off it, and what does.
pub(super) fn note_stayers(draft: &mut Draft, step: &Step, remedy: &str) {
    let stopped = draft.moved(|taken| taken == step);
    if !stopped.is_empty() {
        draft.plan.notes.push(format!(
            "clients that already updated to {stopped} stay where they are, and one that has downloaded it may still install it; {remedy}"
        ));
    }
}
