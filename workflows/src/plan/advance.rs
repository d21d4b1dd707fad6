//! The checks on anything that moves a channel forward: promotions, resumptions and rollouts.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Set, Violation};

use super::draft::Draft;
use super::{rollout, sequence, skew};
use crate::{Catalogue, Finding, Incident, Problem, Result, Step};

/// Blocks the draft if it ends on a broken set, causes skew, or lacks a test that the channel
/// demands. Returns the channel as it ends.
pub(super) fn check(draft: &mut Draft) -> Result<Catalogue> {
    let after = draft.enter_field()?;
    let (mut checked, mut refused) = (Vec::new(), Vec::new());
    for platform in draft.touched_platforms() {
        let moves = draft.moves.iter().filter(|one| one.platform == platform && one.step.offers());
        let moving: BTreeSet<ReleaseId> = moves.map(|one| one.release.clone()).collect();
        let mut field = draft.before.field(platform);
        let entering = draft
            .moves
            .iter()
            .filter(|one| one.platform == platform && one.step == Step::Enter)
            .map(|one| &one.release);
        let is_stone = |id: &&ReleaseId| {
            after
                .components
                .get(&id.component)
                .is_some_and(|own| own.ahead_of_field(platform).contains(&id.version))
        };
        let new = skew::arrive(
            draft.world,
            &mut field,
            &entering.filter(is_stone).chain(&moving).cloned().collect(),
        );

        let mut problems = Vec::from_iter(after.violations(platform).iter().map(|one| broken(&after, one)));
        if problems.is_empty() {
            let hazards = skew::hazards(draft.world, &after, platform, &field, &new);
            problems.extend(hazards.iter().map(|hazard| Problem::refused("skew", hazard.describe(&after))));
        }
        refused.extend((!problems.is_empty()).then(|| (platform, moving.clone())));
        checked.push((platform, moving, new, problems));
    }
    let advice = sequence::advise(draft, &after, &refused);
    for (platform, moving, new, problems) in checked {
        let is_awaited = |id: &ReleaseId| {
            let is_about =
                |one: &Incident| one.release.component == id.component && one.platforms.contains(&platform);
            draft.before.incidents().iter().any(is_about)
        };
        let is_urgent = !problems.is_empty() && moving.iter().any(is_awaited);
        for problem in problems {
            let mut hint = advice.get(&platform).cloned().unwrap_or_default();
            if is_urgent && problem.code == "skew" && !hint.contains("--accept-skew") {
                hint.insert_str(0, "clients on the recalled release are waiting for this; to ship it now, add --accept-skew REASON; or else, ");
            }
            draft.block(platform, problem.hint(hint));
        }
        for [a, b] in untested(draft.world.state, &after.channel, &after.end_set(platform), &new) {
            let problem = Problem::refused(
                "untested",
                format!("{} demands tested pairs, and {a} with {b} is not one", after.channel),
            );
            draft.block(
                platform,
                problem.hint(format!("test them, then run: flotilla record tested {a} {b} --link URL")),
            );
        }
        rollout::check(draft, &after, platform, &moving);
        note_blind_spots(draft, &after, platform, &moving);
    }
    Ok(after)
}

pub(super) fn broken(after: &Catalogue, violation: &Violation) -> Problem {
    Problem::refused("broken_set", format!("{} would be broken: {violation}", after.channel))
}

/// The pairs in `set`, with one of `new` in them, that the channel wants tested and that are not.
pub(super) fn untested(
    state: &crate::State,
    channel: &ChannelName,
    set: &Set,
    new: &BTreeSet<ReleaseId>,
) -> Vec<[ReleaseId; 2]> {
    let holders = set.parts().filter(|_| state.config().policy(channel).require_tested);
    let pairs = holders.flat_map(|holder| {
        let needed = set
            .parts()
            .filter(move |other| holder.contract.requires.iter().any(|required| other.satisfies(required)));
        needed.map(move |other| [holder.id(), other.id()])
    });
    let is_tested =
        |[a, b]: &[ReleaseId; 2]| matches!(state.pair_results.finding(a, b), Some(Finding::Tested { .. }));
    pairs.filter(|pair| pair.iter().any(|id| new.contains(id)) && !is_tested(pair)).collect()
}

/// Says where the checks cannot see.
fn note_blind_spots(draft: &mut Draft, after: &Catalogue, platform: Platform, moving: &BTreeSet<ReleaseId>) {
    for id in moving {
        let carried = after.release(&id.component, &id.version).into_iter().flat_map(|release| {
            let bundled = release.contract.bundles.iter().map(|(name, version)| ("bundles", name, version));
            bundled
                .chain(release.restores.iter().map(|version| ("holds the code of", &id.component, version)))
        });
        for (how, name, version) in carried {
            let there = after.track(name, platform).and_then(|track| track.offering(version));
            if let Some(stopped) = there.filter(|offering| offering.status() != crate::Status::Live) {
                draft.note(
                    platform,
                    format!(
                        "{id} {how} {name}@{version}, which entry {} stopped, and so ships it again",
                        stopped.since()
                    ),
                );
            }
        }
        if !after.judges(id, platform) {
            draft.note(platform, format!("{id} is not checked where what it requires is not shipped"));
            continue;
        }
        let is_installed =
            |name: &Name| draft.before.track(name, platform).is_some_and(|track| !track.field().is_empty());
        let Some(release) = after.release(&id.component, &id.version).filter(|_| is_installed(&id.component))
        else {
            continue;
        };
        let is_first = |other: &&ReleaseId| {
            !is_installed(&other.component)
                && !release.contract.bundles.contains_key(&other.component)
                && release.contract.requires.iter().any(|required| {
                    after.part(&other.component, &other.version).is_some_and(|part| part.satisfies(required))
                })
        };
        if let Some(first) = moving.iter().find(is_first) {
            draft.note(
                platform,
                format!(
                    "{id} needs {}, which no installed client has yet, and no feed can make it install",
                    first.component
                ),
            );
        }
    }
}
