//! Changing who is offered a release: by hand, or by a ramp's next step.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::selector::{Picked, Selector};
use crate::channel::{Catalogue, Offering, Ramp, Share, Step};
use crate::config::Percent;
use crate::ledger::State;
use crate::plan::review::soundness::mixtures;
use crate::plan::world::World;
use crate::problem::{Problem, Result};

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
}

impl Rollout {
    pub fn new(scope: Scope, components: Vec<Selector>) -> Self {
        Self { scope, components, percent: None, ramp: None, accept_skew: None, skip_order: None }
    }
}

/// Takes the next step of the ramps that began in one entry, if it is due.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepRamp {
    channel: ChannelName,
    cohort: u64,
}

impl StepRamp {
    pub fn of(channel: &ChannelName, offering: &Offering) -> Self {
        Self { channel: channel.clone(), cohort: offering.cohort }
    }

    pub fn due(state: &State, now: Timestamp) -> BTreeSet<Self> {
        let channels = state.channels.iter().filter(|(channel, _)| state.config().channels.contains(channel));
        let tracks = channels.flat_map(|(channel, all)| {
            all.values().flat_map(|own| own.values()).map(move |track| (channel, track))
        });
        tracks
            .filter_map(|(channel, track)| {
                Some(Self::of(channel, track.rolling().filter(|one| is_due(one, now))?))
            })
            .collect()
    }
}

fn is_due(offering: &Offering, now: Timestamp) -> bool {
    offering.next_step_at().is_some_and(|at| at <= now)
}

pub(super) fn intent(world: World, request: &Rollout) -> Result<Intent> {
    let share = Share::asked(request.percent, request.ramp.as_ref(), request.accept_skew.as_ref())?;
    let share = share.ok_or_else(|| Problem::input("bad_input", "a rollout needs a percentage or a ramp"))?;
    let mut draft = Draft::new(world, "rollout", &request.scope)?;
    for selector in Selector::each(&request.components) {
        let mut rolling = rolling(&mut draft, selector, &share)?;
        if selector.is_none() {
            leave_narrowed(&mut draft, &mut rolling, &share)?;
        }
        for (id, platform, offering) in rolling.into_iter().filter(|(.., offering)| offering.share != share) {
            roll(&mut draft, &id, platform, offering, &share);
        }
    }
    narrow_dependants(&mut draft, share.percent)?;
    draft.enter_field()?;
    let summary = format!("{} to {share}", draft.summary("roll out", &Step::Roll(share.clone())));
    Ok(draft.finish(summary))
}

/// The rollouts that a selector names. Finding none is a refusal, unless they have ended as is asked.
fn rolling<'a>(draft: &mut Draft<'a>, selector: Option<&Selector>, share: &Share) -> Result<Picked<'a>> {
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
        draft
            .intent
            .refuse(problem.hint(format!("{name}@{} is halted, and must first be resumed", halted.version)));
    } else if share.percent < Percent::ALL || !has_ended {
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

pub(super) fn step(world: World, request: &StepRamp) -> Result<Intent> {
    let mut draft = Draft::new(world, "ramp", &Scope::whole(&request.channel))?;
    let mut moved = BTreeSet::new();
    for (name, platform, track) in draft.tracks(None)? {
        let due = track.rolling().filter(|one| one.cohort == request.cohort && is_due(one, world.now));
        let Some((offering, next)) = due.and_then(|one| Some((one, one.share.next()?))) else { continue };
        if draft.intent.accepts_skew.is_none() {
            draft.intent.accepts_skew = offering.share.accept_skew.clone();
        }
        moved.insert(format!("{name}@{} to {}", offering.version, next.percent));
        draft.push(&ReleaseId::new(name, &offering.version), platform, Step::Roll(next));
    }
    draft.enter_field()?;
    Ok(draft.finish(format!("ramp {} on {}", listed(moved), request.channel)))
}
