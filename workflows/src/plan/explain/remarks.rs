//! What a person should know of a change that can go ahead. None of it is a rule.

use std::collections::BTreeSet;

use flotilla_compat::{Platform, ReleaseId, Version, listed};

use super::{amendments, sharing, wording};
use crate::channel::{Catalogue, Hold, Move, Offering, Status, Step, Track};
use crate::config::{OlderSystems, Percent, PlacedBy};
use crate::ledger::State;
use crate::offer::OWN_GROUPS;
use crate::plan::commands::decision::Decision;
use crate::plan::commands::intent::Notes;
use crate::plan::review::amendments::Amended;
use crate::plan::review::order::tried_on;
use crate::plan::review::place::ChannelChange;
use crate::plan::review::policy::Purpose;
use crate::plan::review::soundness::implies;
use crate::plan::world::World;
use crate::release::{BundleType, File};

pub(super) fn all(world: World, decision: &Decision) -> Vec<String> {
    let mut all = decision.notes.clone();
    for change in decision.channels.iter().filter(|_| decision.purpose != Purpose::Upkeep) {
        let mut notes = Notes::default();
        for one in &change.moves {
            for note in about_move(world, decision, change, one) {
                notes.add(one.platform, note);
            }
        }
        sharing::note(world, change, &mut notes);
        let is_own = decision.channel.as_ref() == Some(&change.after.channel);
        let place = if is_own { String::new() } else { format!("on {}: ", change.after.channel) };
        all.extend(notes.finish().map(|note| format!("{place}{note}")));
    }
    for amended in Amended::all(world.state, &decision.after, &decision.events) {
        all.extend(amendments::notes(world, &amended, decision.approvals_needed));
    }
    let starts = decision.way.iter().filter(|leg| matches!(leg.decision.purpose, Purpose::ShipStep { .. }));
    all.extend(starts.flat_map(|leg| self::all(world, &leg.decision)));
    all.extend(decision.warnings.iter().map(|found| wording::warning(world, decision, found)));
    let mut seen = BTreeSet::new();
    all.retain(|note| seen.insert(note.clone()));
    all
}

fn about_move(world: World, decision: &Decision, change: &ChannelChange, one: &Move) -> Vec<String> {
    let id = &one.release;
    let is_retreat = matches!(decision.purpose, Purpose::Retreat | Purpose::Rescue);
    match &one.step {
        Step::Promote(_) | Step::Resume | Step::Roll(_)
            if !is_retreat && decision.purpose != Purpose::Import =>
        {
            let mut notes = placing(world, &change.after, one);
            if !matches!(one.step, Step::Roll(_)) {
                notes.extend(about_offer(&decision.after, change, one));
            }
            notes
        }
        Step::Roll(_) => still_bundled(&change.after, one)
            .map(|carrier| format!("{id} still ships inside {carrier}"))
            .collect(),
        Step::Halt | Step::Withdraw if is_retreat => about_stop(change, one),
        Step::Enter if is_retreat => vec![format!("{id} was retired, and is in the field again")],
        Step::Hold => {
            let note = |hold: &Hold| {
                format!(
                    "{id} is held while {hold} is in the field: it goes only to clients that say which {} they run, where it fits{}",
                    hold.component,
                    if hold.binds_installers() { ", and not to flotilla-install" } else { "" }
                )
            };
            change.after.holds(id, one.platform).iter().map(note).collect()
        }
        Step::Open => {
            let share =
                change.after.offering(id, one.platform).filter(|offering| offering.status() == Status::Live);
            let note = |offering: &Offering| {
                format!(
                    "{id} now also goes to the clients that it was kept from, at once to {} of them",
                    offering.share.percent
                )
            };
            share.map(note).into_iter().collect()
        }
        Step::Retire => {
            let carriers = still_bundled(&change.after, one);
            carriers
                .map(|carrier| format!("a new install of {carrier} runs {id} until its first update"))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn still_bundled<'a>(channel: &'a Catalogue, one: &'a Move) -> impl Iterator<Item = &'a ReleaseId> {
    let heads = channel.heads(one.platform).map(|(release, _)| release);
    heads
        .filter(|head| head.contract.bundles.get(&one.release.component) == Some(&one.release.version))
        .map(|head| &head.id)
}

fn about_offer(
    state: &State,
    ChannelChange { before, after, .. }: &ChannelChange,
    one: &Move,
) -> Vec<String> {
    let Move { release: id, platform, .. } = one;
    let mut notes = Vec::new();
    if let Some((earlier, Some(there))) = tried_on(state, before, id, *platform) {
        notes.extend(
            there.is_partial().then(|| format!("{id} has reached only {} of {earlier}", there.share.percent)),
        );
        if state.side(earlier).is_some_and(|side| side.parent == after.channel) {
            notes.push(format!(
                "{id} has been tried on the side channel {earlier}, in place of the channel before"
            ));
        }
    }
    if let Some((side, at)) = state.side(&after.channel).and_then(|side| Some((side, side.expires?))) {
        let (channel, parent) = (&after.channel, &side.parent);
        notes.push(format!(
            "{channel} expires at {at:.0}; installs that have {id} then keep it until {parent} offers a higher version"
        ));
        let soak = state.policy(parent).soak;
        let has_soaked_at = after.offering(id, *platform).map(|offering| soak.after(offering.live_at));
        if !soak.is_zero() && has_soaked_at >= Some(at) {
            notes.push(format!(
                "{channel} expires before {id} has had the soak of {soak} that {parent} demands"
            ));
        }
    }
    let above = after.track(&id.component, *platform).and_then(|track| track.offerings().last());
    let is_fix = before.track(&id.component, *platform).is_some_and(|track| track.would_be_fix(&id.version));
    if let Some(rollout) =
        above.filter(|above| is_fix && above.version > id.version && one.step != Step::Resume)
    {
        notes.push(format!(
            "{id} goes beneath {}, which stays as it is at {}; installs that have that do not go down, so it needs the same fix",
            rollout.version, rollout.share.percent
        ));
    }
    if let Some(release) = state.find(id).filter(|release| !release.amendment.is_empty()) {
        notes.push(format!("{id} has been amended; see: flotilla show {}", release.id));
    }
    if !after.judges(id, *platform) {
        notes.push(format!("{id} is not checked where what it requires is not shipped"));
    }
    let baseline = after.track(&id.component, *platform).and_then(Track::baseline);
    if let Some(baseline) = baseline.filter(|baseline| baseline.version > id.version) {
        notes.push(format!("{id} is only a fallback, since {} is offered above it", baseline.version));
    }

    let payload = |side: &'_ Catalogue, version: &Version| -> Option<File> {
        side.release(&id.component, version)?
            .payload_in(side.track(&id.component, *platform)?.offering(version)?)
            .cloned()
    };
    let Some(new) = payload(after, &id.version).map(|file| file.details) else { return notes };
    if let Some(url) =
        new.update_url.filter(|url| state.config().channel_polled_at(url) != state.config().default_channel())
    {
        notes.push(format!("{id} was staged under another default channel: its installs will poll {url}"));
    }
    let previous = before.track(&id.component, *platform).and_then(Track::baseline);
    let Some(old) = previous.and_then(|previous| payload(before, &previous.version)).map(|file| file.details)
    else {
        return notes;
    };
    if after.components.get(&id.component).is_some_and(|own| own.kind.abilities(*platform).keeps_its_type) {
        let types = |side: &Catalogue, version| {
            bundle_types(side, &ReleaseId::new(&id.component, version), *platform)
        };
        let had = previous.map(|previous| types(before, &previous.version)).unwrap_or_default();
        for lost in &had - &types(after, &id.version) {
            notes.push(format!("{id} has no {lost} file, so the installs of that type get no update"));
        }
    }
    let fate =
        match after.components.get(&id.component).map(|own| own.kind.abilities(*platform).older_systems) {
            Some(OlderSystems::KeepTheirLast) | None => "keep the last release that they can run",
            Some(OlderSystems::GetNothing) => "get no more updates",
            Some(OlderSystems::TakeIt) => {
                "are offered it all the same, as their updater cannot be told, and will not start it"
            }
        };
    for (what, old, new) in [("OS", old.min_os, new.min_os), ("Chromium", old.min_chromium, new.min_chromium)]
    {
        if let Some(minimum) = new.as_ref().filter(|_| new > old) {
            notes.push(format!("{id} needs {what} {minimum} or newer; older ones {fate}"));
        }
    }
    notes
}

fn bundle_types(channel: &Catalogue, id: &ReleaseId, platform: Platform) -> BTreeSet<BundleType> {
    let offered = channel.release(&id.component, &id.version).zip(channel.offering(id, platform));
    let files = offered.into_iter().flat_map(|(release, offering)| release.files_in(offering));
    files.filter_map(|file| BundleType::of(file, platform.os())).collect()
}

/// How the clients of a release that is rolling out come to be inside.
fn placing(world: World, after: &Catalogue, one: &Move) -> Vec<String> {
    let Move { release: id, platform, .. } = one;
    let rolling = Vec::from_iter(after.rolling(*platform));
    let Some(&own) = rolling.iter().find(|(release, _)| release.id == *id) else { return Vec::new() };
    let is_alike = |other: &&_| {
        implies(world.clients, *platform, own, **other) && implies(world.clients, *platform, **other, own)
    };
    let together = Vec::from_iter(rolling.iter().filter(is_alike).map(|(release, _)| &release.id));
    let abilities = (world.clients)(own.0.kind, *platform);
    let how = placed(abilities.placed_by, own.1.share.percent, world.state.config().cohort_by_address);
    let shared = (together.len() > 1).then(|| format!("{} share one cohort", listed(together)));
    shared.into_iter().chain([format!("{id}: {} {how}", abilities.client)]).collect()
}

fn placed(by: PlacedBy, percent: Percent, by_address: bool) -> String {
    let open = percent.of(OWN_GROUPS);
    match by {
        PlacedBy::Never => "gets the baseline until 100%".to_owned(),
        PlacedBy::Header => "is placed by the staging id that it sends".to_owned(),
        PlacedBy::Cookie if by_address => {
            "is placed by the cookie that it sends back, or else by its address".to_owned()
        }
        PlacedBy::Cookie => {
            "is placed by the cookie that it sends back; without one it gets the baseline".to_owned()
        }
        PlacedBy::OwnGroups | PlacedBy::Nothing if by_address => {
            "is placed by ?id=, or else by its address".to_owned()
        }
        PlacedBy::OwnGroups if open > 0 => format!(
            "is placed by ?id=; without one it opens {open} of its {OWN_GROUPS} phased groups, which a manual check bypasses"
        ),
        PlacedBy::OwnGroups => format!(
            "is placed by ?id=; without one it gets the baseline, as {percent} opens none of its {OWN_GROUPS} phased groups"
        ),
        PlacedBy::Nothing => "is placed by ?id=; without one it gets the baseline".to_owned(),
    }
}

/// What a halt or a withdrawal leaves clients with.
fn about_stop(ChannelChange { before, after, .. }: &ChannelChange, one: &Move) -> Vec<String> {
    let id = &one.release;
    let Some(track) = after.track(&id.component, one.platform) else { return Vec::new() };
    let mut notes = Vec::new();
    let Some(top) = track.top() else {
        return vec![format!("{} has no other live release, so its feed will be empty", id.component)];
    };
    // A rescue stands above what it replaces, which was no fallback.
    let was_below = before
        .track(&id.component, one.platform)
        .and_then(Track::baseline)
        .is_some_and(|old| old.version > id.version);
    if was_below && top.version > id.version && before.offering(id, one.platform).is_some() {
        notes.push(format!("{id} is a fallback here, which clients that can run nothing newer lose"));
        let versions = cut_off(before, after, id, one.platform, &top.version);
        if !versions.is_empty() {
            notes.push(format!(
                "{id} is a stepping stone, so clients on {} can no longer reach the newest release",
                listed(versions)
            ));
        }
    }
    notes.extend(still_bundled(after, one).map(|carrier| format!("{id} still ships inside {carrier}")));
    notes
}

/// The versions in the field from which a stopped release was the only way up to `top`.
fn cut_off<'a>(
    before: &Catalogue,
    after: &'a Catalogue,
    stopped: &ReleaseId,
    platform: Platform,
    top: &Version,
) -> Vec<&'a Version> {
    let [old, new] = [before, after].map(|side| side.components.get(&stopped.component));
    let is_cut_off = |from: &&Version| {
        old.is_some_and(|old| old.path(platform, from).any(|stone| *stone == stopped.version))
            && new.and_then(|new| new.path(platform, from).last()) != Some(top)
    };
    after.track(&stopped.component, platform).into_iter().flat_map(Track::field).filter(is_cut_off).collect()
}
