//! The checks on anything that moves a channel forward: promotions and resumptions.

use std::collections::BTreeSet;

use flotilla_compat::{Name, Platform, ReleaseId};

use super::draft::Draft;
use super::{sequence, skew};
use crate::{Catalogue, Finding, Problem, Result, Step};

/// Blocks the draft if it ends on a broken set, causes skew, or lacks a test that the channel
/// demands. Returns the channel as it ends.
pub(super) fn check(draft: &mut Draft) -> Result<Catalogue> {
    let after = draft.enter_field()?;
    for platform in draft.touched_platforms() {
        let moves = draft
            .moves
            .iter()
            .filter(|one| one.platform == platform && matches!(one.step, Step::Promote(_) | Step::Resume));
        let moving: BTreeSet<ReleaseId> = moves.map(|one| one.release.clone()).collect();
        let mut field = draft.before.field(platform);
        let new = skew::arrive(draft.world, &mut field, &moving);

        let broken = |violation| {
            Problem::refused("broken_set", format!("{} would be broken: {violation}", after.channel))
        };
        let mut problems: Vec<Problem> = after.violations(platform).into_iter().map(broken).collect();
        if problems.is_empty() {
            let hazards = skew::hazards(draft.world, &after, platform, &field, &new);
            problems.extend(hazards.iter().map(|hazard| Problem::refused("skew", hazard.describe(&after))));
        }
        let advice = (!problems.is_empty()).then(|| sequence::advice(draft, &after, platform, &moving));
        for problem in problems {
            draft.block(platform, Problem { hint: advice.clone(), ..problem });
        }
        if draft.world.state.config().policy(&after.channel).require_tested {
            check_tested(draft, &after, platform, &new);
        }
        note_blind_spots(draft, &after, platform, &moving);
    }
    Ok(after)
}

fn check_tested(draft: &mut Draft, after: &Catalogue, platform: Platform, new: &BTreeSet<ReleaseId>) {
    let set = after.end_set(platform);
    for holder in set.parts() {
        for other in set
            .parts()
            .filter(|other| holder.contract.requires.iter().any(|required| other.satisfies(required)))
        {
            let (a, b) = (holder.id(), other.id());
            let is_tested =
                matches!(draft.world.state.knowledge.finding(&a, &b), Some(Finding::Tested { .. }));
            if !is_tested && (new.contains(&a) || new.contains(&b)) {
                let problem = Problem::refused(
                    "untested",
                    format!("{} demands tested pairs, and {a} with {b} is not one", after.channel),
                );
                draft.block(
                    platform,
                    problem.hint(format!("test them, then run: flotilla record tested {a} {b} --link URL")),
                );
            }
        }
    }
}

/// Says where the checks cannot see.
fn note_blind_spots(draft: &mut Draft, after: &Catalogue, platform: Platform, moving: &BTreeSet<ReleaseId>) {
    for id in moving {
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
                && release.contract.requires.iter().any(|required| required.name == other.component)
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
