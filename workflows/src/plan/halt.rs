//! Halting a release, and resuming it.

use flotilla_compat::{Name, ReleaseId, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cascade::{self, Kin};
use super::draft::Draft;
use super::selector::select;
use super::{Pass, Plan, Scope, Selector, World, advance, aftermath};
use crate::fleet::Alarm;
use crate::{Event, Offering, Problem, Result, Status, Step};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Halt {
    pub scope: Scope,
    /// Empty for the channel's latest promotion.
    #[serde(default)]
    pub components: Vec<Selector>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    pub scope: Scope,
    /// Empty for the newest halted release of each component, and what was halted with it.
    #[serde(default)]
    pub components: Vec<Selector>,
    /// Why skew is acceptable.
    pub accept_skew: Option<String>,
    /// Why it may stay stopped on the channel before this one.
    pub skip_order: Option<String>,
}

impl Resume {
    pub fn new(scope: Scope, components: Vec<Selector>) -> Self {
        Self { scope, components, accept_skew: None, skip_order: None }
    }
}

pub(super) fn halt(world: World, request: &Halt) -> Result<Plan> {
    let mut draft = Draft::new(world, "halt", &request.scope)?;
    // A halted release still counts as the latest, so that halting twice goes no further back.
    let latest = |component: Option<&Name>| {
        draft.latest_promotion(component, |_, _, o| o.status() != Status::Withdrawn)
    };
    let mut unlisted = Vec::new();
    let mut selectors = Vec::new();
    for selector in &request.components {
        let tracks = draft.tracks(Some(&selector.component))?;
        let found = tracks.iter().filter_map(|(name, platform, track)| {
            let (version, file) = track.opt_ins.get_key_value(selector.version.as_ref()?)?;
            Some((ReleaseId::new(name, version), *platform, file.is_some()))
        });
        let before = unlisted.len();
        unlisted.extend(found);
        selectors.extend((unlisted.len() == before).then(|| selector.clone()));
    }
    let picked = if selectors.is_empty() && !unlisted.is_empty() {
        Vec::new()
    } else {
        select(&draft, &selectors, latest)?
    };
    for (id, platform, _) in unlisted.iter().filter(|(.., is_listed)| *is_listed) {
        draft.push(id, *platform, Step::Unlist);
    }
    if picked.is_empty() && unlisted.is_empty() {
        let what = if selectors.is_empty() {
            "nothing".to_owned()
        } else {
            format!("no release of {}", listed(&selectors))
        };
        draft.plan.notes.push(format!("{what} is being offered, so there is nothing to halt"));
    }
    for (id, platform, offering) in picked {
        let stopped = match offering.status() {
            Status::Live => {
                draft.push(&id, platform, Step::Halt);
                continue;
            }
            Status::Halted => "halted",
            Status::Withdrawn => "withdrawn",
        };
        draft.note(platform, format!("{id} is already {stopped}"));
        aftermath::note_holders(&mut draft, &id, platform);
        draft.plan.already_stopped.insert((id, platform));
    }
    let after = cascade::settle(&mut draft, &Step::Halt, Kin::GoToo)?;
    aftermath::note_stayers(&mut draft, &Step::Halt, "a higher version, or rollback --rescue, moves them");
    let summary = draft.summary("halt", &Step::Halt);
    Ok(draft.finish(&after, summary))
}

/// The halt that the evidence calls for, with that evidence.
pub(super) fn on_alarm(world: World, alarm: &Alarm) -> Result<Plan> {
    if !alarm.is_current(&world.state.catalogue(&alarm.channel)?) {
        return Ok(Plan::default());
    }
    let scope = Scope { channel: alarm.channel.clone(), platforms: Vec::new() };
    let ReleaseId { component, version } = alarm.release.clone();
    let mut plan =
        halt(world, &Halt { scope, components: vec![Selector { component, version: Some(version) }] })?;
    if !plan.events.is_empty() {
        plan.summary += &format!(", automatically: {}", alarm.symptom);
        plan.events.push(Event::Alarmed { alarm: alarm.clone() });
    }
    Ok(plan)
}

pub(super) fn resume(world: World, request: &Resume) -> Result<Plan> {
    let mut draft = Draft::new(world, "resume", &request.scope)?;
    draft.waive("skew", Pass::reason(request.accept_skew.as_deref()));
    draft.waive("channel_order", Pass::reason(request.skip_order.as_deref()));
    // Only each track's newest halt is undone: an earlier one had a reason of its own.
    let halts: Vec<u64> = draft
        .tracks(None)?
        .iter()
        .filter_map(|(.., track)| track.halted().next())
        .map(Offering::since)
        .collect();
    let last_halted = |component: Option<&Name>| {
        let mut picked = Vec::new();
        for (name, platform, track) in draft.tracks(component)? {
            let together = track.offerings().iter().filter(|o| {
                o.status() == Status::Halted && halts.contains(&o.since()) && !track.has_replaced(o)
            });
            picked.extend(
                together.map(|offering| (ReleaseId::new(name, &offering.version), platform, offering)),
            );
        }
        Ok(picked)
    };
    for (id, platform, offering) in select(&draft, &request.components, last_halted)? {
        match offering.status() {
            Status::Halted => {
                super::order::check(&mut draft, &id, platform, None)?;
                draft.push(&id, platform, Step::Resume);
            }
            Status::Live => {}
            Status::Withdrawn => {
                let problem = Problem::refused("withdrawn", format!("{id} was rolled back, not halted"));
                let (channel, track) = (&request.scope.channel, draft.before.track(&id.component, platform));
                let hint = if track.and_then(|track| track.offerings().last()) == Some(offering) {
                    format!("run: flotilla promote {channel} {id}")
                } else {
                    format!(
                        "a higher version has been offered, so run: flotilla rollback {channel} --to ENTRY (see: flotilla log)"
                    )
                };
                draft.block(platform, problem.hint(hint));
            }
        }
    }
    let after = advance::check(&mut draft)?;
    for (name, platform, _) in draft.tracks(None)? {
        if let Some(offering) = after.track(name, platform).and_then(|track| track.standing_halts().next()) {
            draft.note(platform, format!("{name}@{} stays halted; to resume it, name it", offering.version));
        }
    }
    let summary = draft.summary("resume", &Step::Resume);
    Ok(draft.finish(&after, summary))
}
