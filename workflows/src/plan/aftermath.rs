//! What a halt or a rollback leaves clients with. None of it blocks one.

use std::collections::BTreeSet;

use flotilla_compat::{Platform, ReleaseId, Version, listed};

use super::draft::Draft;
use crate::{Catalogue, Move, Step, Track};

pub(super) fn note(draft: &mut Draft, after: &Catalogue, step: &Step) {
    note_consequences(draft, after, step);
    note_exposed(draft, after);
}

fn note_exposed(draft: &mut Draft, after: &Catalogue) {
    // A rescue that follows its rollback is read for approval, and must say this too.
    let mut stopped = draft.plan.already_stopped.clone();
    stopped.extend(draft.moves.iter().map(|one| (one.release.clone(), one.platform)));
    for platform in BTreeSet::from_iter(stopped.iter().map(|(_, platform)| *platform)) {
        let moved = stopped.iter().filter(|(_, on)| *on == platform).map(|(id, _)| id.clone());
        let is_affected =
            |id: &ReleaseId| stopped.iter().any(|(one, on)| *on == platform && one.component == id.component);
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
                    format!("{component} has no other live release, so its feed will be empty"),
                );
            }
            if after
                .track(component, one.platform)
                .and_then(Track::baseline)
                .is_some_and(|baseline| baseline.version > *version)
            {
                draft.note(
                    one.platform,
                    format!(
                        "{} is a fallback here, which clients that can run nothing newer lose",
                        one.release
                    ),
                );
            }
            if let Some(versions) = cut_off(&draft.before, after, &one) {
                let (stone, versions) = (&one.release, listed(versions));
                draft.note(one.platform, format!("{stone} is a stepping stone, so clients on {versions} can no longer reach the newest release"));
            }
            for (carrier, _) in after.heads(one.platform) {
                if carrier.contract.bundles.get(component) == Some(version) {
                    draft.note(one.platform, format!("{} still ships inside {}, and no rescue takes clients off it until that is stopped too", one.release, carrier.id));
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

/// Names the live releases that hold the code of a stopped one. A repeated command leaves them alone.
pub(super) fn note_holders(draft: &mut Draft, stopped: &ReleaseId, platform: Platform) {
    let (state, name) = (draft.world.state, &stopped.component);
    let live = state.track(&draft.scope.channel, name, platform).into_iter().flat_map(Track::live);
    let releases = live.filter_map(|offering| state.find(&ReleaseId::new(name, &offering.version)));
    for holder in releases.filter(|release| release.restores.as_ref() == Some(&stopped.version)) {
        let id = &holder.id;
        draft.note(
            platform,
            format!(
                "{id} holds the code of {}, and is still offered; to stop it too, name it",
                stopped.version
            ),
        );
    }
}

/// The versions in the field from which a release below the top was the only way up.
fn cut_off<'a>(before: &Catalogue, after: &'a Catalogue, one: &Move) -> Option<Vec<&'a Version>> {
    let [old, new] = [before, after].map(|side| side.components.get(&one.release.component));
    let (old, track) = (old?, after.track(&one.release.component, one.platform)?);
    let top = Some(&track.top()?.version).filter(|top| **top > one.release.version)?;
    let is_cut_off = |from: &&Version| {
        old.path(one.platform, from).any(|stone| *stone == one.release.version)
            && new.and_then(|new| new.path(one.platform, from).last()) != Some(top)
    };
    Some(Vec::from_iter(track.field().iter().filter(is_cut_off))).filter(|found| !found.is_empty())
}
