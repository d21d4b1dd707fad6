//! Withdrawing a release from every channel, and ending public access to its files.

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cascade::{self, Kin};
use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::side_stops::followers_holding;
use crate::channel::{Move, Status, Step};
use crate::ledger::{Event, State};
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::release::{File, Release, Role};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Takedown {
    pub release: ReleaseId,
}

impl Takedown {
    /// A takedown cannot be undone, so the log must say why it was made.
    pub fn check_reason(reason: Option<&str>) -> Result<()> {
        let problem = || Problem::input("needs_reason", "a takedown needs a reason, for the log");
        reason.map(drop).ok_or_else(|| problem().hint("add --reason TEXT"))
    }
}

pub(super) fn intent(world: World, request: &Takedown) -> Result<Intent> {
    let state = world.state;
    // The files of a component that has left the config are still on the site.
    let named = state.find(&request.release).map_or_else(|| state.release(&request.release), Ok)?;
    let releases = with_repacks(world, named);
    let mut intent =
        Intent::new("takedown", format!("take down {}", listed(releases.iter().map(|one| &one.id))));
    // Any other follower gets its parent's withdrawals, and what follows from them.
    let followers = followers_holding(state, &releases.iter().map(|release| release.id.clone()).collect());
    for channel in state.channels.keys().chain(followers) {
        withdraw_from(&mut intent, world, channel, &releases)?;
    }
    for release in releases.iter().filter(|release| release.taken_down.is_none()) {
        intent.events.push(Event::TakenDown { release: release.id.clone() });
        intent.events.extend(deltas_from(state, release));
    }
    if let Some(entry) = named.taken_down {
        intent.notes.push(format!("{} was taken down by entry {entry}", named.id));
    }
    note_remains(&mut intent, state, named);
    Ok(intent)
}

/// The release, and the rescues that Flotilla made by packing its very contents again.
fn with_repacks<'a>(world: World<'a>, named: &'a Release) -> Vec<&'a Release> {
    let can_be_repacked =
        Platform::ALL.iter().any(|platform| (world.clients)(named.kind, *platform).can_be_repacked);
    let same_component = world.state.releases(&named.id.component).map(AsRef::as_ref);
    let is_repack = |other: &&Release| can_be_repacked && other.restores.as_ref() == Some(&named.id.version);
    std::iter::once(named).chain(same_component.filter(is_repack)).collect()
}

/// The moves that take `releases` off a channel, on every platform that it has ever had.
fn withdrawals(state: &State, channel: &ChannelName, releases: &[&Release]) -> Vec<Move> {
    let mut moves = Vec::new();
    for Release { id, .. } in releases {
        for &platform in Platform::ALL.iter() {
            let Some(track) = state.track(channel, &id.component, platform) else { continue };
            let mut take = |step| moves.push(Move { release: id.clone(), platform, step });
            if track.offering(&id.version).is_some_and(|offering| offering.status() != Status::Withdrawn) {
                take(Step::Withdraw);
            }
            if track.opt_ins.get(&id.version).is_some_and(Option::is_some) {
                take(Step::Unlist);
            }
        }
    }
    moves
}

fn withdraw_from(
    intent: &mut Intent,
    world: World,
    channel: &ChannelName,
    releases: &[&Release],
) -> Result<()> {
    let moves = withdrawals(world.state, channel, releases);
    // A channel that has left the config has no clients to keep sound, but it may come back.
    if !world.state.config().channels.contains(channel)
        && !world.state.side(channel).is_some_and(|side| side.is_open())
    {
        intent.events.extend((!moves.is_empty()).then(|| Event::Moved { channel: channel.clone(), moves }));
        return Ok(());
    }
    let mut draft = Draft::new(world, "takedown", &Scope::whole(channel))?;
    moves.into_iter().for_each(|one| draft.push(&one.release, one.platform, one.step));
    // The channel may offer the code only inside other releases.
    let carriers = cascade::carriers(&draft.before);
    for carrier in releases.iter().flat_map(|release| carriers.get(&release.id)).flatten() {
        for &platform in Platform::ALL {
            let is_offered =
                cascade::status(&draft.before, carrier, platform).is_some_and(|now| now != Status::Withdrawn);
            if is_offered && carrier.component != releases[0].id.component {
                draft.push(carrier, platform, Step::Withdraw);
            }
        }
    }
    cascade::settle(&mut draft, &Step::Withdraw, Kin::GoToo)?;
    intent.absorb(draft.finish(String::new()));
    Ok(())
}

/// A delta can hold pieces of the file that it applies to.
fn deltas_from(state: &State, base: &Release) -> Vec<Event> {
    let applies_to_base = |delta: &File| {
        base.files.iter().filter(|file| matches!(file.role, Role::Update | Role::InstallerCopy)).any(|file| {
            delta.details.delta_base == Some(file.sha256)
                || delta.details.delta_from.as_deref() == Some(file.compared(&base.id.version))
        })
    };
    let mut events = Vec::new();
    for release in state.releases(&base.id.component) {
        for delta in release.files.iter().filter(|file| applies_to_base(file) && !release.is_taken_down(file))
        {
            events.push(Event::DeltaTakenDown { release: release.id.clone(), file: delta.reference() });
        }
    }
    events
}

/// Says where the same contents can still be had.
fn note_remains(intent: &mut Intent, state: &State, named: &Release) {
    let id = &named.id;
    let shares_a_file = |other: &Release| {
        let is_shared = |file: &File| named.files.iter().any(|own| own.known_sha256() == Some(file.sha256));
        other.files.iter().any(is_shared)
    };
    let others = state.all_releases().filter(|other| other.id != *id && other.is_available());
    for other in others.filter(|other| state.was_promoted(&other.id)) {
        let tie = if other.contract.bundles.get(&id.component) == Some(&id.version) {
            "bundles"
        } else if shares_a_file(other) {
            "has a file with the same bytes as one of"
        } else {
            continue;
        };
        let other = &other.id;
        intent.notes.push(format!(
            "{other} {tie} {id}, and stays public; to end that, run: flotilla takedown {other} --reason TEXT"
        ));
    }
    for url in named.files.iter().filter(|file| !file.is_page()).filter_map(File::elsewhere) {
        intent.notes.push(format!("Flotilla never held {url}, so remove it from that host yourself"));
    }
    if state.was_promoted(id) {
        intent.notes.push(format!(
            "whoever has downloaded {id} keeps it: replace any secret that it holds, and move its installs with a higher version, or with rollback --rescue"
        ));
    }
}
