//! Stopping, continuing and ending a shipment, and saying what it waits for.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed};
use flotilla_signing::Digest;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::selector::Selector;
use crate::channel::{Offering, Share, Shipment, ShipmentEnd, ShipmentId, Step};
use crate::ledger::{Event, State};
use crate::plan::world::World;
use crate::problem::{Problem, Result};

/// Ends a shipment, or the ramp of a promotion. What it has offered stays as it is.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelShipment {
    pub shipment: ShipmentId,
}

/// Records what a shipment has come to wait for, so that webhooks hear of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoteWait {
    pub(crate) shipment: ShipmentId,
    pub(crate) channel: ChannelName,
    pub(crate) waits_for: String,
    pub(crate) until: Option<Timestamp>,
    /// One for each thing that it waits for. Each is told once, however its figures change.
    pub(crate) keys: Vec<Digest>,
}

/// A halt of one version leaves alone the shipment of another, which may be its fix.
fn is_named(shipment: &Shipment, named: &[Selector]) -> bool {
    let names = |one: &Selector, id: &ReleaseId| {
        one.component == id.component && one.version.as_ref().is_none_or(|version| *version == id.version)
    };
    shipment.releases().any(|id| named.iter().any(|one| names(one, id)))
}

/// The platforms that a draft is about, and for which a shipment has something.
fn platforms(draft: &Draft, shipment: &Shipment) -> impl Iterator<Item = Platform> + use<> {
    let progress = shipment.releases().flat_map(|id| shipment.progress(&draft.before, id));
    let platforms = progress.map(|(platform, _)| platform).filter(|platform| draft.scope.includes(*platform));
    BTreeSet::from_iter(platforms).into_iter()
}

/// Whether a shipment has been opened since an entry, and is still open.
pub(super) fn is_open_since(draft: &Draft, entry: u64) -> bool {
    let mut open = draft.world.state.open_shipments(&draft.scope.channel);
    open.any(|shipment| shipment.id.0 > entry && platforms(draft, shipment).next().is_some())
}

/// Whether an open shipment has yet to offer the release anywhere on the draft's channel.
pub(super) fn is_to_come(draft: &Draft, id: &ReleaseId) -> bool {
    Platform::ALL.iter().all(|platform| draft.before.offering(id, *platform).is_none())
        && draft.world.state.shipments_of(&draft.scope.channel, id).next().is_some()
}

/// Stops the channel's shipments that have something that is named, or with none named, all of them.
/// One that has a stopped release takes no step anyway.
pub(super) fn stop(draft: &mut Draft, named: &[Selector]) {
    let channel = draft.scope.channel.clone();
    let open = draft.world.state.open_shipments(&channel);
    for shipment in open.filter(|shipment| named.is_empty() || is_named(shipment, named)) {
        let platforms =
            Vec::from_iter(platforms(draft, shipment).filter(|on| !shipment.stopped.contains_key(on)));
        if !platforms.is_empty() {
            let id = shipment.id;
            draft.created.push(Event::ShipmentStopped { shipment: id, platforms });
            draft.note_once(&format!("this stops {id}; resume continues it, and cancel ends it"));
        }
    }
}

/// Continues the stopped shipments that a resumption is for, where none of their releases stays stopped.
/// One that names nothing is for the latest stop alone.
pub(super) fn go_on(draft: &mut Draft, named: &[Selector]) -> Result<()> {
    let after = draft.after()?;
    let channel = draft.scope.channel.clone();
    let open = Vec::from_iter(draft.world.state.open_shipments(&channel));
    let tracks = draft.tracks(None)?;
    let halts = tracks.iter().flat_map(|(.., track)| track.offerings()).filter_map(Offering::last_stopped);
    let latest = halts.chain(open.iter().flat_map(|shipment| shipment.stopped.values().copied())).max();
    let undone = draft
        .moves
        .iter()
        .filter_map(|one| draft.before.offering(&one.release, one.platform)?.last_stopped());
    let undone = Vec::from_iter(undone);
    for shipment in open {
        let is_meant = |entry: &u64| {
            is_named(shipment, named)
                || undone.contains(entry)
                || (named.is_empty() && Some(*entry) == latest)
        };
        let meant = platforms(draft, shipment)
            .filter(|platform| shipment.stopped.get(platform).is_some_and(is_meant));
        let mut platforms = Vec::from_iter(meant);
        for (id, platform, _) in shipment.stopped_releases(&after) {
            if platforms.contains(&platform) {
                platforms.retain(|other| *other != platform);
                draft.note(platform, format!("{} stays stopped, since {id} does", shipment.id));
            }
        }
        if !platforms.is_empty() {
            draft.created.push(Event::ShipmentContinued { shipment: shipment.id, platforms });
        }
    }
    Ok(())
}

/// What a summary ends with, where a draft stops or continues shipments.
pub(super) fn summary(draft: &Draft) -> String {
    let part = |event: &Event| match event {
        Event::ShipmentStopped { shipment, .. } => Some(format!("; stop {shipment}")),
        Event::ShipmentContinued { shipment, .. } => Some(format!("; continue {shipment}")),
        _ => None,
    };
    draft.created.iter().filter_map(part).collect()
}

pub(super) fn arrive(state: &State, id: ShipmentId) -> Result<Intent> {
    let Some(shipment) = state.shipment(id).filter(|one| one.end.is_none()) else {
        return Ok(Intent::default());
    };
    let channel = &shipment.cargo.channel;
    let catalogue = state.catalogue(channel)?;
    let (passed, reached): (Vec<_>, Vec<_>) =
        shipment.releases().partition(|release| shipment.was_passed(&catalogue, release));
    let mut outcomes = Vec::new();
    if !reached.is_empty() {
        outcomes.push(format!("{channel} has {}", listed(&reached)));
    }
    if !passed.is_empty() {
        outcomes.push(format!("a higher version took the place of {} on {channel}", listed(&passed)));
    }
    let summary = format!("finish {id}: {}", outcomes.join("; "));
    let mut intent = Intent { channel: Some(channel.clone()), ..Intent::new("ship", summary) };
    if shipment.has_arrived(&catalogue) {
        let end = if reached.is_empty() { ShipmentEnd::Replaced } else { ShipmentEnd::Done };
        intent.events.push(Event::ShipmentEnded { shipment: id, end });
    }
    Ok(intent)
}

pub(super) fn cancel(world: World, request: &CancelShipment) -> Result<Intent> {
    let state = world.state;
    let id = request.shipment;
    let shipment = state.shipment(id);
    let began_here = |offering: &Offering| offering.cohort == id.0;
    let has_promotion = |channel: &&ChannelName| {
        let tracks =
            state.own_tracks(channel).into_iter().flat_map(|all| all.values()).flat_map(|own| own.values());
        tracks.flat_map(|track| track.offerings()).any(began_here)
    };
    let busy = state.busy_channels();
    let channel = shipment.map(|one| &one.cargo.channel).or(busy.iter().find(has_promotion));
    let unknown = || {
        Problem::input("unknown_shipment", format!("there is no shipment {id}"))
            .hint("run: flotilla shipments")
    };
    let channel = channel.ok_or_else(unknown)?;
    match shipment.and_then(|one| one.end) {
        Some(ShipmentEnd::Cancelled) => return Ok(Intent::new("cancel", format!("cancel {id}"))),
        Some(end @ (ShipmentEnd::Done | ShipmentEnd::Replaced)) => {
            let problem = Problem::refused("shipment_ended", format!("{id} is already {end}"));
            return Err(problem.hint("to undo it, halt or roll back"));
        }
        None => {}
    }
    let mut draft = Draft::new(world, "cancel", &Scope::whole(channel))?;
    draft
        .created
        .extend(shipment.map(|_| Event::ShipmentEnded { shipment: id, end: ShipmentEnd::Cancelled }));
    for (name, platform, track) in draft.tracks(None)? {
        for offering in track.offerings().iter().filter(|offering| !offering.share.ramp.is_empty()) {
            let release = ReleaseId::new(name, &offering.version);
            if shipment.map_or(began_here(offering), |own| own.steers(&release, platform)) {
                let percent = offering.share.percent;
                draft.push(&release, platform, Step::Roll(Share::fixed(percent)));
                draft.note(platform, format!("the ramp of {release} ends at {percent}; halt, rollback or rollout moves it from there"));
            }
        }
    }
    Ok(draft.finish(format!("cancel {id} on {channel}")))
}

pub(super) fn note_wait(state: &State, request: &NoteWait) -> Intent {
    let NoteWait { shipment, channel, waits_for, until, keys } = request.clone();
    let mut intent = Intent::new("wait", format!("{shipment} on {channel} waits for {waits_for}"));
    let untold = Vec::from_iter(keys.into_iter().filter(|key| state.answer_to(*key).is_none()));
    if !untold.is_empty() {
        intent.events.push(Event::Waiting { shipment, channel, waits_for, until });
        intent.events.extend(untold.into_iter().map(|retry_key| Event::Answered { retry_key }));
    }
    intent
}
