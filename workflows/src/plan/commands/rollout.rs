//! Changing by hand who is offered a release.

use flotilla_compat::{Platform, ReleaseId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::selector::{Picked, Selector};
use crate::channel::{Catalogue, Judgement, Offering, Share, Status, Step};
use crate::config::{Percent, Ramp};
use crate::plan::review::soundness::mixtures;
use crate::plan::world::World;
use crate::problem::{Problem, Result, command_lines};
use crate::team::checked_reason;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollout {
    pub scope: Scope,
    /// Empty for everything that is rolling out.
    #[serde(default)]
    pub components: Vec<Selector>,
    pub percent: Option<Percent>,
    /// In place of `percent`, like `10:6h,50:1d,100`.
    pub ramp: Option<Ramp>,
    /// Why skew is acceptable.
    pub accept_skew: Option<String>,
    /// Why it may widen although it has been stopped on the channel before this one.
    pub skip_order: Option<String>,
    /// Why it may go on whatever the fleet's counts and the policy's checks say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip_evidence: Option<String>,
}

impl Rollout {
    pub fn new(scope: Scope, components: Vec<Selector>) -> Self {
        Self {
            scope,
            components,
            percent: None,
            ramp: None,
            accept_skew: None,
            skip_order: None,
            skip_evidence: None,
        }
    }
}

pub(super) fn intent(world: World, request: &Rollout) -> Result<Intent> {
    let share = Share::asked(request.percent, request.ramp.as_ref(), request.accept_skew.as_ref())?;
    if share.is_none() && request.skip_evidence.is_none() {
        return Err(Problem::input("bad_input", "a rollout needs a percentage or a ramp").in_field("percent"));
    }
    let mut draft = Draft::new(world, "rollout", &request.scope)?;
    for selector in Selector::each(&request.components) {
        let mut rolling = rolling(&mut draft, selector, share.as_ref())?;
        if let Some(share) = share.as_ref().filter(|_| selector.is_none()) {
            leave_narrowed(&mut draft, &mut rolling, share)?;
        }
        for (id, platform, offering) in rolling {
            if let Some(share) = share.as_ref().filter(|share| offering.share != **share) {
                roll(&mut draft, &id, platform, offering, share);
            }
            if request.skip_evidence.is_some() {
                skip_evidence(&mut draft, &id, platform, offering);
            }
        }
    }
    let summary = match &share {
        Some(share) => {
            narrow_dependants(&mut draft, share.percent)?;
            format!("{} to {share}", draft.summary("roll out", &Step::Roll(share.clone())))
        }
        None => draft.summary("go on with", &Step::Judge(Judgement::Skipped)),
    };
    draft.enter_field()?;
    Ok(draft.finish(summary + &without_evidence(request.skip_evidence.as_ref())?))
}

/// The rollouts that a selector names. Finding none is a refusal, unless they have ended as is asked.
fn rolling<'a>(
    draft: &mut Draft<'a>,
    selector: Option<&Selector>,
    share: Option<&Share>,
) -> Result<Picked<'a>> {
    let tracks = draft.tracks(selector.map(|named| &named.component))?;
    let version = selector.and_then(|named| named.version.as_ref());
    let is_meant = |offering: &&Offering| version.is_none_or(|version| *version == offering.version);
    let mut rolling = Vec::new();
    for (name, platform, track) in &tracks {
        let found = track.rolling().filter(is_meant);
        rolling.extend(found.map(|offering| (ReleaseId::new(name, &offering.version), *platform, offering)));
    }
    if !rolling.is_empty() {
        return Ok(rolling);
    }
    let what = selector.map_or("nothing is".to_owned(), |name| format!("{name} is not"));
    let problem = Problem::refused("no_rollout", format!("{what} rolling out on {}", draft.scope.channel));
    let has_ended =
        tracks.iter().any(|(.., track)| version.is_none() || track.baseline().filter(is_meant).is_some());
    let halted = tracks.iter().find_map(|(name, _, track)| Some((name, track.halted().find(is_meant)?)));
    if let Some((name, halted)) = halted {
        let release = format!("{name}@{}", halted.version);
        let resume =
            command_lines(&[vec!["resume".to_owned(), draft.scope.channel.to_string(), release.clone()]]);
        draft.intent.refuse(
            problem.hint(format!("{release} is halted, and must first be resumed; for that, run{resume}")),
        );
    } else if share.is_some_and(|share| share.percent < Percent::ALL) || !has_ended {
        draft.intent.refuse(
            problem.hint("start one with promote --percent; to stop what has reached everyone, halt it"),
        );
    }
    Ok(rolling)
}

/// A command that names nothing widens a narrowed release only if it cannot mean another: every
/// rollout is narrowed, and nothing on the channel has moved since.
fn leave_narrowed(draft: &mut Draft, rolling: &mut Picked, share: &Share) -> Result<()> {
    let tracks = draft.tracks(None)?;
    let last_move = tracks.iter().flat_map(|(.., track)| track.offerings()).map(Offering::since).max();
    let is_all_narrowed = rolling.iter().all(|(.., offering)| offering.stop().is_some());
    let is_left = |(.., offering): &mut (ReleaseId, Platform, &Offering)| {
        let is_plainly_meant = is_all_narrowed && Some(offering.since()) == last_move;
        offering.stop().is_some() && share.widens(offering.share.percent) && !is_plainly_meant
    };
    for (id, platform, offering) in rolling.extract_if(.., is_left) {
        draft.note(
            platform,
            format!("{id} was narrowed to {}, and stays there; to widen it, name it", offering.share.percent),
        );
    }
    Ok(())
}

/// Moves a release that is rolling out to another share.
pub(super) fn roll(
    draft: &mut Draft,
    id: &ReleaseId,
    platform: Platform,
    offering: &Offering,
    share: &Share,
) {
    if !offering.share.ramp.is_empty() && share.percent < Percent::ALL {
        draft.note(platform, format!("this replaces the ramp of {id}: {}", offering.share));
    }
    if share.percent < offering.share.percent {
        draft.note(platform, format!("clients that already updated to {id} stay on it"));
    }
    draft.push(id, platform, Step::Roll(share.clone()));
}

/// Narrows to `percent` the rollouts that do not work for clients outside those that the draft narrows.
fn narrow_dependants(draft: &mut Draft, percent: Percent) -> Result<()> {
    let step = Step::Roll(Share::fixed(percent));
    for platform in draft.touched_platforms() {
        let narrows = |id: &&ReleaseId| {
            let was =
                draft.before.track(&id.component, platform).and_then(|track| track.offering(&id.version));
            was.is_some_and(|was| was.share.percent > percent)
        };
        let moved = draft.moves.iter().filter(|one| one.platform == platform).map(|one| &one.release);
        let mut narrowed = Vec::from_iter(moved.filter(narrows).cloned());
        while !narrowed.is_empty()
            && let Some((id, why)) =
                next_dependant(draft.world, &draft.after()?, platform, &narrowed, percent)
        {
            draft.note(platform, format!("also narrows {id}, or some clients would end where {why}"));
            draft.push(&id, platform, step.clone());
            narrowed.push(id);
        }
    }
    Ok(())
}

/// A wider rollout that meets the wrong release of a narrowed component, and would not at `percent`.
fn next_dependant(
    world: World,
    channel: &Catalogue,
    platform: Platform,
    narrowed: &[ReleaseId],
    percent: Percent,
) -> Option<(ReleaseId, flotilla_compat::Violation)> {
    let is_narrowed = |side: &ReleaseId| narrowed.iter().any(|id| id.component == side.component);
    let mut mixed = mixtures(channel, platform, world.clients);
    // With no baseline to fall back to, the narrowed component is missing from the violation.
    mixed.retain(|violation| violation.found.is_empty() || violation.sides().any(is_narrowed));
    for (release, _) in channel.rolling(platform).filter(|(_, offering)| offering.share.percent > percent) {
        let mut supposed = channel.clone();
        supposed.suppose(world.state.find(&release.id)?, platform, &Step::Roll(Share::fixed(percent)));
        let left = mixtures(&supposed, platform, world.clients);
        if let Some(mended) = mixed.iter().find(|violation| !left.contains(violation)) {
            return Some((release.id.clone(), mended.clone()));
        }
    }
    None
}

/// Lets a release that is below 100% go on by time alone.
pub(super) fn skip_evidence(draft: &mut Draft, id: &ReleaseId, platform: Platform, offering: &Offering) {
    if offering.judgement != Some(Judgement::Skipped) || offering.status() != Status::Live {
        draft.push(id, platform, Step::Judge(Judgement::Skipped));
        draft.note(
            platform,
            format!("neither the fleet's counts nor a check will hold or halt {id} from now on"),
        );
    }
}

/// What a summary ends with, where the evidence is set aside.
pub(super) fn without_evidence(reason: Option<&String>) -> Result<String> {
    let reason = reason.map(|reason| checked_reason(reason)).transpose()?;
    Ok(reason.map(|reason| format!(", setting the evidence aside: {reason}")).unwrap_or_default())
}
