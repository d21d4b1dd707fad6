//! Going on from a ledger that has lost its newest entries, without undoing what they stopped.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, ReleaseId, listed, listed_briefly};
use flotilla_signing::Digest;
use serde::{Deserialize, Serialize};

use super::cascade::{self, Kin};
use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::takedown::{self, Takedown};
use crate::channel::{Share, ShipmentEnd, Status, Step};
use crate::ledger::{Event, Outline, State, TufRoot};
use crate::plan::world::World;
use crate::problem::Result;
use crate::team::End;

/// Some TUF clients read a version as a floating-point number.
const HIGHEST_BELIEVED_VERSION: u64 = 1 << 50;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recover {
    /// What the live site shows, if that is of entries which the ledger lacks.
    pub outline: Option<Outline>,
    /// Everything by which the site shows those entries.
    pub witnesses: Vec<Digest>,
    /// The roots that it has published since. The caller has checked their signatures.
    pub roots: Vec<TufRoot>,
}

/// The releases that the site names, and that the ledger has not promoted there.
#[derive(Default)]
struct Unknown {
    offered: BTreeSet<ReleaseId>,
    stopped: BTreeSet<ReleaseId>,
}

pub(super) fn intent(world: World, request: &Recover) -> Result<Intent> {
    let state = world.state;
    let mut intent = Intent::new("restore", format!("go on from entry {}", state.seq()));
    intent.events.extend(request.roots.iter().map(|root| Event::RootSigned { root: root.clone() }));
    end_what_may_have_ended(&mut intent, state);

    let mut unknown = Unknown::default();
    let followers = state.followers().filter(|(name, side)| {
        let is_listed = request.outline.as_ref().is_some_and(|outline| !outline.of_channel(name).is_empty());
        side.is_open() && (is_listed || side.has_own_rollout())
    });
    for channel in state.main_channels().iter().chain(followers.map(|(name, _)| name)) {
        intent.absorb(follow_stops(world, channel, request.outline.as_ref(), &mut unknown)?);
    }
    for release in request.outline.iter().flat_map(|outline| &outline.taken_down) {
        let so_far = state.with(&intent.events, world.now)?;
        if so_far.find(release).is_some_and(|known| known.taken_down.is_none()) {
            let request = Takedown { release: release.clone() };
            intent.events.extend(takedown::intent(World { state: &so_far, ..world }, &request)?.events);
            intent.notes.push(format!("{release} was taken down, and stays so"));
        }
    }
    for (id, excluded) in request.outline.iter().flat_map(|outline| &outline.excluded) {
        let Some(mut amendment) = state.find(id).map(|release| release.amendment.clone()) else { continue };
        let lost = Vec::from_iter(excluded.iter().filter(|one| !amendment.excluded.contains(one)).cloned());
        if !lost.is_empty() {
            intent.notes.push(format!("{id} was kept from {}, and stays so", flotilla_compat::listed(&lost)));
            amendment.excluded.extend(lost);
            intent.events.push(Event::Amended { release: id.clone(), amendment });
        }
    }
    if !unknown.offered.is_empty() {
        intent.notes.push(format!(
            "the site offered {}, which no feed has now; stage and promote the very same files again, or a higher version",
            listed_briefly(&unknown.offered)
        ));
    }
    intent.notes.extend(request.outline.iter().flat_map(|outline| lost_keys(state, outline)));
    intent.events.push(Event::Recovered {
        witnesses: request.witnesses.clone(),
        stopped: unknown.stopped.into_iter().collect(),
        tuf_base: tuf_base(world, request.outline.as_ref()),
    });
    Ok(intent)
}

/// The keys that the site shows to have been made in the lost entries.
fn lost_keys(state: &State, outline: &Outline) -> Vec<String> {
    let mut notes = Vec::new();
    for name in
        state.config().components.keys().filter(|name| outline.keys_of(name) > state.keys(name).count())
    {
        notes.push(format!(
            "the key of {name} was rotated since, and is the old one again; installs that trust only the newer key get no update, and if the old one had leaked, run: flotilla keys rotate {name}"
        ));
    }
    if outline.tuf_version > 0 && state.tuf().roots().is_empty() {
        notes.push("TUF was turned on since, and its root is lost, so what flotilla-install has installed must be installed again".to_owned());
    }
    notes
}

/// Installers refuse a version that is not above those that they have seen. The clock gives one
/// even when no site is left to ask, since no ledger gains an entry every millisecond.
fn tuf_base(world: World, outline: Option<&Outline>) -> u64 {
    let published = outline.map_or(0, |outline| outline.tuf_version).min(HIGHEST_BELIEVED_VERSION);
    let own = world.state.tuf().version_at(world.state.seq());
    u64::try_from(world.now.as_millisecond()).unwrap_or(0).max(published).max(own)
}

/// No site shows a revocation or a cancellation, so each is assumed.
fn end_what_may_have_ended(intent: &mut Intent, state: &State) {
    let tokens = Vec::from_iter(state.tokens().filter(|token| !token.revoked));
    intent.events.extend(tokens.iter().map(|token| Event::TokenRevoked { sha256: token.sha256 }));
    if !tokens.is_empty() {
        let names = listed_briefly(BTreeSet::from_iter(tokens.iter().map(|token| &token.name)));
        let glass = if state.admin_token_used() { " --break-glass REASON" } else { "" };
        intent.notes.push(format!("every token has ended: {names}; to make the first new one, run: flotilla token create NAME --role admin{glass}"));
    }
    let mut waiting = Vec::new();
    for proposal in state.open_proposals() {
        intent.events.push(Event::ProposalEnded { proposal: proposal.id, end: End::Cancelled });
        waiting.push(proposal.id.to_string());
    }
    for shipment in state.shipments().filter(|shipment| shipment.end.is_none()) {
        intent.events.push(Event::ShipmentEnded { shipment: shipment.id, end: ShipmentEnd::Cancelled });
        waiting.push(shipment.id.to_string());
    }
    if !waiting.is_empty() {
        intent.notes.push(format!(
            "what was waiting is cancelled ({}); ask again for what you still want",
            listed(waiting)
        ));
    }
    if !state.config().trust.is_empty() {
        intent.notes.push(
            "CI jobs are trusted as they were then; check [[trust]] with: flotilla config show".to_owned(),
        );
    }
}

/// Stops and narrows what the site has stopped and narrowed, and ends every ramp where it is.
fn follow_stops(
    world: World,
    channel: &ChannelName,
    outline: Option<&Outline>,
    unknown: &mut Unknown,
) -> Result<Intent> {
    let mut draft = Draft::new(world, "restore", &Scope::whole(channel))?;
    let standings = outline.map_or(&[][..], |outline| outline.of_channel(channel));
    for standing in standings {
        let id = &standing.release;
        for &platform in &standing.platforms {
            let track = world.state.track(channel, &id.component, platform);
            let ours = track.and_then(|track| track.offering(&id.version)).map(|offering| offering.status());
            match (ours, standing.status) {
                (None, Status::Live) => drop(unknown.offered.insert(id.clone())),
                (None, Status::Halted | Status::Withdrawn) => drop(unknown.stopped.insert(id.clone())),
                (Some(Status::Live), Status::Halted) => draft.push(id, platform, Step::Halt),
                (Some(Status::Live | Status::Halted), Status::Withdrawn) => {
                    draft.push(id, platform, Step::Withdraw)
                }
                (Some(_), Status::Live | Status::Halted) | (Some(Status::Withdrawn), Status::Withdrawn) => {}
            }
        }
    }
    for (name, platform, track) in draft.tracks(None)? {
        for offering in track.offerings().iter().filter(|offering| offering.status() != Status::Withdrawn) {
            let id = ReleaseId::new(name, &offering.version);
            if world.state.own_offering(channel, &id, platform).is_none() {
                continue;
            }
            let theirs = standings
                .iter()
                .find(|standing| standing.release == id && standing.platforms.contains(&platform));
            let share = Share::fixed(
                theirs
                    .map_or(offering.share.percent, |standing| standing.percent.min(offering.share.percent)),
            );
            if share != offering.share {
                draft.note_once(&format!("{id} stays at {}; to go on, use: flotilla rollout", share.percent));
                draft.push(&id, platform, Step::Roll(share));
            }
        }
    }
    cascade::settle(&mut draft, &Step::Halt, Kin::GoToo)?;
    let stopped = draft.moved(|step| matches!(step, Step::Halt | Step::Withdraw));
    if !stopped.is_empty() {
        draft.note_once(&format!("what was stopped since stays stopped: {stopped}"));
    }
    Ok(draft.finish(String::new()))
}
