//! Halting a release.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, ReleaseId, Target, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cascade::{self, Kin};
use super::draft::Draft;
use super::elsewhere;
use super::follow;
use super::intent::Intent;
use super::scope::Scope;
use super::selector::{Picked, Selector, is_repack, select_to_stop};
use super::shipment_control;
use crate::channel::{Offering, Status, Step};
use crate::fleet::Alarm;
use crate::ledger::Event;
use crate::plan::world::World;
use crate::problem::Result;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Halt {
    pub scope: Scope,
    /// Empty for the channel's latest promotion.
    #[serde(default)]
    pub components: Vec<Selector>,
    /// Also halt the same releases on every other channel.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub everywhere: bool,
}

impl Halt {
    pub fn new(scope: Scope, components: Vec<Selector>) -> Self {
        Self { scope, components, everywhere: false }
    }
}

pub(super) fn intent(world: World, request: &Halt) -> Result<Intent> {
    let mut draft = Draft::new(world, "halt", &request.scope)?;
    let mut selectors = Vec::new();
    for selector in &request.components {
        let is_to_come = selector.release().is_some_and(|id| shipment_control::is_to_come(&draft, &id));
        if !is_to_come && !unlist(&mut draft, selector)? && !follow::halt_ahead(&mut draft, selector)? {
            selectors.push(selector.clone());
        }
    }
    let names_nothing_offered = selectors.is_empty() && !request.components.is_empty();
    if request.components.is_empty() {
        selectors = rescued_last(&draft)?;
    }
    let mut picked = if names_nothing_offered { Vec::new() } else { select_to_stop(&draft, &selectors)? };
    if picked.is_empty() && !names_nothing_offered {
        let what = if selectors.is_empty() {
            "nothing".to_owned()
        } else {
            format!("no release of {}", listed(&selectors))
        };
        draft.note_once(&format!("{what} is being offered, so there is nothing to halt"));
    }
    if request.components.is_empty() {
        spare_finished_promotion(&mut draft, &mut picked);
    }
    let mut meant = BTreeSet::from_iter(request.components.iter().filter_map(Selector::release));
    for (id, platform, offering) in picked {
        meant.insert(id.clone());
        let stopped = match offering.status() {
            Status::Live => {
                draft.push(&id, platform, Step::Halt);
                note_rollout_above(&mut draft, &id, platform);
                continue;
            }
            Status::Halted => "halted",
            Status::Withdrawn => "withdrawn",
        };
        let top = draft.before.track(&id.component, platform).and_then(|track| track.top());
        let instead = top.filter(|top| {
            top.version != id.version && !request.components.iter().any(|named| named.version.is_some())
        });
        let instead = instead.map(|top| format!("; to halt {}@{} too, name it", id.component, top.version));
        draft.note(platform, format!("{id} is already {stopped}{}", instead.unwrap_or_default()));
        draft.intent.stopped_before.insert((id, platform));
    }
    cascade::settle(&mut draft, &Step::Halt, Kin::GoToo)?;
    draft.note_stayers(&Step::Halt, "a higher version, or rollback --rescue, moves them");
    shipment_control::stop(&mut draft, &request.components);
    let summary = draft.summary("halt", &Step::Halt) + &shipment_control::summary(&draft);
    let mut intent = draft.finish(summary);
    let beyond = if request.everywhere { elsewhere::halt } else { elsewhere::note };
    beyond(world, &request.scope, &meant, &mut intent)?;
    Ok(intent)
}

fn note_rollout_above(draft: &mut Draft, id: &ReleaseId, platform: Platform) {
    let rolling = draft.before.track(&id.component, platform).and_then(|track| track.rolling());
    let is_fix = |rolling: &&Offering| {
        draft.before.offering(id, platform).is_some_and(|own| own.promoted > rolling.promoted)
    };
    if let Some(rolling) = rolling.filter(is_fix).filter(|rolling| rolling.version > id.version) {
        let above = ReleaseId::new(&id.component, &rolling.version);
        let command = format!("flotilla halt {} {above}", draft.scope.channel);
        draft.note_once(&format!(
            "{above} stays on offer at {}; to halt that too, run: {command}",
            rolling.share.percent
        ));
    }
}

/// The components whose rescues are the channel's latest promotion. A halt passes over a rescue, and
/// must not land on the earlier promotion of some other component instead.
fn rescued_last(draft: &Draft) -> Result<Vec<Selector>> {
    let latest = draft.latest_promotion(None, |_, _, _| true)?;
    let releases = latest.iter().filter_map(|(id, ..)| draft.world.state.find(id));
    let rescues = releases.filter(|release| is_repack(draft.world, release));
    let components = BTreeSet::from_iter(rescues.map(|release| release.id.component.clone()));
    Ok(components.into_iter().map(|component| Selector { component, version: None }).collect())
}

/// A halt that names nothing is for the latest thing that was set going. Where that is a shipment which
/// has yet to offer anything, what has already reached everyone is not meant.
fn spare_finished_promotion(draft: &mut Draft, picked: &mut Picked) {
    let Some(latest) = picked.iter().map(|(.., offering)| offering.promoted).max() else { return };
    let is_finished = picked.iter().all(|(.., one)| one.status() == Status::Live && !one.is_partial());
    if is_finished && shipment_control::is_open_since(draft, latest) {
        let spared = BTreeSet::from_iter(picked.drain(..).map(|(id, ..)| id.to_string()));
        let channel = draft.scope.channel.clone();
        let named = Vec::from_iter(spared.iter().map(String::as_str)).join(" ");
        draft.note_once(&format!(
            "{} came before the waiting shipment, and stays on offer; to halt that too, run: flotilla halt {channel} {named}",
            listed(&spared)
        ));
    }
}

/// Takes off an imported item that only apps on another Sparkle channel see. Returns whether the selector names one.
fn unlist(draft: &mut Draft, selector: &Selector) -> Result<bool> {
    let mut is_opt_in = false;
    for (name, platform, track) in draft.tracks(Some(&selector.component))? {
        let found = selector.version.as_ref().and_then(|version| track.opt_ins.get_key_value(version));
        let Some((version, file)) = found else { continue };
        is_opt_in = true;
        if file.is_some() {
            draft.push(&ReleaseId::new(name, version), platform, Step::Unlist);
        }
    }
    Ok(is_opt_in)
}

/// The halt that the evidence calls for, with that evidence.
pub(super) fn on_alarm(world: World, alarm: &Alarm) -> Result<Intent> {
    let Alarm { channel, release, platforms, since, symptom, .. } = alarm;
    let mut halt = automatic(world, channel, release, platforms, *since, &symptom.to_string())?;
    if !halt.events.is_empty() {
        halt.events.push(Event::Alarmed { alarm: alarm.clone() });
    }
    Ok(halt)
}

/// The halt that a failed check calls for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HaltOnCheck {
    pub(crate) channel: ChannelName,
    pub(crate) release: ReleaseId,
    pub(crate) platforms: Vec<Platform>,
    /// The round in which the check was asked.
    pub(crate) since: u64,
    pub(crate) why: String,
}

pub(super) fn on_check(world: World, request: &HaltOnCheck) -> Result<Intent> {
    let HaltOnCheck { channel, release, platforms, since, why } = request;
    automatic(world, channel, release, platforms, *since, why)
}

/// It does nothing if someone has resumed or narrowed the release since it was judged.
fn automatic(
    world: World,
    channel: &ChannelName,
    release: &ReleaseId,
    platforms: &[Platform],
    since: u64,
    why: &str,
) -> Result<Intent> {
    let catalogue = world.state.catalogue(channel)?;
    if catalogue.round(release, platforms) != Some(since) {
        return Ok(Intent::default());
    }
    let mut others = Platform::ALL.iter().filter(|platform| !platforms.contains(platform));
    let mut scope = Scope::whole(channel);
    let mut place = String::new();
    if !platforms.is_empty() && others.any(|platform| catalogue.offering(release, *platform).is_some()) {
        scope.platforms = platforms.iter().copied().map(Target::Only).collect();
        place = format!(" [{}]", Platform::describe(platforms));
    }
    let mut halt = intent(world, &Halt::new(scope, vec![Selector::of(release)]))?;
    halt.summary += &format!("{place}, automatically: {why}");
    Ok(halt)
}
