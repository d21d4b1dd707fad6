//! Changing who is offered a release: by hand, or by a ramp's next step.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, listed};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::{Pass, Plan, Scope, Selector, World, advance, order};
use crate::{
    Catalogue, OWN_GROUPS, Offering, Percent, PlacedBy, Problem, Ramp, Release, Result, Share, State, Step,
};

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

pub(super) fn plan(world: World, request: &Rollout) -> Result<Plan> {
    let share = Share::asked(request.percent, request.ramp.as_ref(), request.accept_skew.as_ref())?;
    let share = share.ok_or_else(|| Problem::input("bad_input", "a rollout needs a percentage or a ramp"))?;
    let mut draft = Draft::new(world, "rollout", &request.scope)?;
    draft.waive("skew", Pass::reason(request.accept_skew.as_deref()));

    draft.waive("channel_order", Pass::reason(request.skip_order.as_deref()));
    let mut widens = false;
    for selector in Selector::each(&request.components) {
        let tracks = draft.tracks(selector.map(|named| &named.component))?;
        let version = selector.and_then(|named| named.version.as_ref());
        let is_meant = |offering: &&Offering| version.is_none_or(|version| *version == offering.version);
        let rolling = Vec::from_iter(tracks.iter().filter_map(|(name, platform, track)| {
            Some((*name, *platform, track.rolling().filter(is_meant)?))
        }));
        if rolling.is_empty() {
            let (what, channel) = (
                selector.map_or("nothing is".to_owned(), |name| format!("{name} is not")),
                &request.scope.channel,
            );
            let problem = Problem::refused("no_rollout", format!("{what} rolling out on {channel}"));
            let has_ended = tracks
                .iter()
                .any(|(.., track)| version.is_none() || track.baseline().filter(is_meant).is_some());
            if tracks.iter().any(|(.., track)| track.halted().any(|one| is_meant(&one))) {
                draft.plan.blockers.push(
                    problem.hint(format!("what is halted must first be resumed: flotilla resume {channel}")),
                );
            } else if share.percent < Percent::ALL || !has_ended {
                draft
                    .plan
                    .blockers
                    .push(problem.hint(
                        "start one with promote --percent; to stop what has reached everyone, halt it",
                    ));
            }
        }
        for (name, platform, offering) in rolling.into_iter().filter(|(.., offering)| offering.share != share)
        {
            widens |= share.widens(offering.share.percent);
            roll(&mut draft, &ReleaseId::new(name, &offering.version), platform, offering, &share);
        }
    }
    // Narrowing is a retreat, which no rule may block.
    let after = if widens { advance::check(&mut draft)? } else { draft.after()? };
    let summary = format!("{} to {share}", draft.summary("roll out", &Step::Roll(share.clone())));
    Ok(draft.finish(&after, summary))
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
    if share.widens(offering.share.percent) {
        order::check_not_stopped(draft, id, platform, None);
    }
    draft.push(id, platform, Step::Roll(share.clone()));
}

pub(super) fn step(world: World, request: &StepRamp) -> Result<Plan> {
    let scope = Scope { channel: request.channel.clone(), platforms: Vec::new() };
    let mut draft = Draft::new(world, "ramp", &scope)?;
    let mut moved = BTreeSet::new();
    for (name, platform, track) in draft.tracks(None)? {
        let due = track.rolling().filter(|one| one.cohort == request.cohort && is_due(one, world.now));
        if let Some((offering, next)) = due.and_then(|one| Some((one, one.share.next()?))) {
            if let Some(reason) = &offering.share.accept_skew {
                draft.waive("skew", Pass::Reason(reason));
            }
            moved.insert(format!("{name}@{} to {}", offering.version, next.percent));
            let id = ReleaseId::new(name, &offering.version);
            // Only a change that passed or waived this check can set a ramp going.
            order::check_not_stopped(&mut draft, &id, platform, Some(offering.since()));
            draft.push(&id, platform, Step::Roll(next));
        }
    }
    let after = advance::check(&mut draft)?;
    Ok(draft.finish(&after, format!("ramp {} on {}", listed(moved), scope.channel)))
}

/// Blocks what a rollout makes of a platform, beyond the sets inside and outside all of it, and
/// says how each feed's clients are placed.
pub(super) fn check(draft: &mut Draft, after: &Catalogue, platform: Platform, moving: &BTreeSet<ReleaseId>) {
    let (world, channel) = (draft.world, &after.channel);
    let rolling: Vec<(&Release, &Offering)> = after.rolling(platform).collect();
    let abilities = |release: &Release| (world.clients)(release.kind, platform);
    // Whether every client that is inside the first rollout is inside the second too.
    let implies = |(a, own): (&Release, &Offering), (b, other): (&Release, &Offering)| {
        let by = abilities(a).placed_by;
        let same_key = by == abilities(b).placed_by && by != PlacedBy::OwnGroups;
        a.id == b.id || (same_key && own.cohort == other.cohort && own.share.percent <= other.share.percent)
    };

    for &one in &rolling {
        let (id, share) = (&one.0.id, &one.1.share);
        let of = |name: &Name| rolling.iter().copied().find(|(release, _)| release.id.component == *name);
        let first_in =
            after.violations_inside(platform, |name| of(name).is_some_and(|other| implies(one, other)));
        let last_in =
            after.violations_inside(platform, |name| of(name).is_none_or(|other| !implies(other, one)));
        let broken = after.violations(platform);
        for violation in first_in.into_iter().chain(last_in).filter(|violation| !broken.contains(violation)) {
            if violation
                .found
                .iter()
                .chain([&violation.release])
                .any(|side| moving.iter().any(|id| id.component == side.component))
            {
                let message = format!(
                    "the rollouts on {channel} do not share one cohort, so until they end some clients stay where {violation}"
                );
                draft.block(
                    platform,
                    Problem::refused("skew", message)
                        .hint("finish one rollout before the other, or add --accept-skew REASON"),
                );
            }
        }
        let second = after.track(&id.component, platform).and_then(|track| track.live().nth(1));
        let second = second
            .filter(|other| other.is_partial())
            .map(|other| ReleaseId::new(&id.component, &other.version));
        if let Some(second) = second.filter(|second| moving.contains(id) || moving.contains(second)) {
            let earlier = if moving.contains(id) { &second } else { id };
            let problem = Problem::refused(
                "rollout_in_progress",
                format!("{earlier} is still rolling out on {channel}"),
            );
            draft.block(platform, problem.hint("finish it, halt it or roll it back first"));
        }
        if !moving.contains(id) {
            continue;
        }
        let together = listed(
            rolling
                .iter()
                .filter(|other| implies(one, **other) && implies(**other, one))
                .map(|(release, _)| &release.id),
        );
        if together != id.to_string() {
            draft.note(platform, format!("{together} share one cohort"));
        }
        let client = abilities(one.0);
        draft.note(
            platform,
            format!(
                "{id}: {} {}",
                client.client,
                placing(client.placed_by, share.percent, world.state.config().cohort_by_address)
            ),
        );
        draft.note_once(
            "download links and the static site stay on the baseline until 100%, apart from Sparkle's groups and flotilla-install",
        );
        if !share.ramp.is_empty() {
            draft.note_once("a ramp moves on only while an admin plane is running");
        }
    }
}

fn placing(by: PlacedBy, percent: Percent, by_address: bool) -> String {
    match by {
        PlacedBy::Never => "gets the baseline until 100%".to_owned(),
        PlacedBy::Header => "is placed by the staging id that it sends".to_owned(),
        PlacedBy::Cookie if by_address => {
            "is placed by the cookie that it sends back, or else by its address".to_owned()
        }
        PlacedBy::Cookie => {
            "is placed by the cookie that it sends back; without one it gets the baseline".to_owned()
        }
        _ if by_address => "is placed by ?id=, or else by its address".to_owned(),
        PlacedBy::OwnGroups if percent.of(OWN_GROUPS) > 0 => {
            format!(
                "is placed by ?id=; without one it opens {} of its {OWN_GROUPS} phased groups, which a manual check bypasses",
                percent.of(OWN_GROUPS)
            )
        }
        PlacedBy::OwnGroups => format!(
            "is placed by ?id=; without one it gets the baseline, as {percent} opens none of its {OWN_GROUPS} phased groups"
        ),
        PlacedBy::Nothing => "is placed by ?id=; without one it gets the baseline".to_owned(),
    }
}
