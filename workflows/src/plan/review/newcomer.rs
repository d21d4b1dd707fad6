//! Whether clients would take a release that is promoted, and go on working once they have.

use std::cmp::Ordering;

use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;

use super::issue::Issue;
use super::place::Place;
use crate::channel::{Offering, Track};
use crate::release::{File, Release};

pub(super) fn review(place: &Place) -> Vec<Issue> {
    let mut issues = Vec::new();
    for id in &place.gaining {
        issues.extend(update_url(place, id));
    }
    let lost = place.promoted.iter().filter(|id| place.world.state.was_stopped_in_lost_entries(id));
    issues.extend(lost.map(|id| Issue::StoppedAndLost { release: (*id).clone() }));
    // An import promotes a whole history at once, and clients take only the newest.
    let mut promoted = Vec::from_iter(place.promoted.iter().rev().copied());
    promoted.dedup_by_key(|id| &id.component);
    for id in promoted.into_iter().rev() {
        let Some((release, payload)) = payload_of(place, id) else { continue };
        let track = place.before.track(&id.component, place.platform);
        let earlier = track.map_or(&[][..], Track::offerings);
        issues.extend(foreign_rescue(place, release));
        let is_whole =
            place.after.offering(id, place.platform).is_some_and(|offering| !offering.is_partial());
        let is_beneath = is_whole && track.is_some_and(|track| track.has_room_beneath_rollout(&id.version));
        let passed = if is_beneath {
            earlier.partition_point(|other| other.version <= id.version)
        } else {
            earlier.len()
        };
        let (earlier, rollouts) = earlier.split_at(passed);
        issues.extend(unwelcome(place, id, payload, earlier).or_else(|| major_jump(id, earlier)));
        issues.extend(rollouts.iter().find_map(|rollout| outranks(place, id, payload, rollout)));
        issues.extend(new_permissions(place, id, payload, track));
        issues.extend(unproved_key(place, id, payload));
        issues.extend(evidence(place, release, payload));
    }
    issues
}

/// An imported file keeps its own signature, but a signed feed that lists it gets ours.
fn unproved_key(place: &Place, id: &ReleaseId, payload: &File) -> Option<Issue> {
    let state = place.state_after;
    let is_signed_here =
        payload.outside.is_none() || state.config().components.get(&id.component)?.signed_feed;
    let is_unproved = is_signed_here && !state.key_standing(&id.component).may_sign();
    is_unproved.then(|| Issue::UnprovedKey { component: id.component.clone() })
}

fn evidence(place: &Place, release: &Release, payload: &File) -> Vec<Issue> {
    let (state, id) = (place.world.state, &release.id);
    let policy = state.policy(place.channel());
    let mut issues = Vec::new();
    if policy.needs_candidate(&id.component) {
        issues.push(Issue::NeedsCandidate { release: id.clone() });
    }
    let lanes = state.lanes_lacking(policy.lanes(&id.component), release, payload);
    if !lanes.is_empty() && state.candidates().any(|candidate| candidate.gated(id).is_some()) {
        issues.push(Issue::LacksLanes { release: id.clone(), lanes: lanes.into_iter().cloned().collect() });
    }
    issues
}

fn payload_of<'a>(place: &Place<'a>, id: &ReleaseId) -> Option<(&'a Release, &'a File)> {
    let release = place.after.release(&id.component, &id.version)?;
    Some((release, release.payload_in(place.after.offering(id, place.platform)?)?))
}

fn earlier_payload<'a>(place: &Place<'a>, id: &ReleaseId, earlier: &Offering) -> Option<&'a File> {
    place.before.release(&id.component, &earlier.version)?.payload_in(earlier)
}

/// An extension polls the address inside it from then on, wherever it was installed from.
fn update_url(place: &Place, id: &ReleaseId) -> Option<Issue> {
    let url = payload_of(place, id)?.1.details.update_url.clone()?;
    let is_served = place.state_after.config().channel_polled_at(&url).is_some();
    (!is_served).then(|| Issue::WrongUpdateUrl { release: id.clone(), url })
}

fn foreign_rescue(place: &Place, release: &Release) -> Option<Issue> {
    let original = release.restores.clone()?;
    let is_repack = place.abilities(&release.id.component)?.can_be_repacked;
    let is_foreign = is_repack && place.before.offering(&release.id, place.platform).is_none();
    is_foreign.then(|| Issue::ForeignRescue { release: release.id.clone(), original })
}

/// Why clients would not take the release, if they would not. Some client runs each release that was
/// ever offered, withdrawn or not.
fn unwelcome(place: &Place, id: &ReleaseId, payload: &File, earlier: &[Offering]) -> Option<Issue> {
    let release = id.clone();
    let highest = earlier.iter().rev().find(|other| other.version != id.version);
    if let Some(highest) = highest.filter(|highest| highest.version > id.version) {
        return Some(Issue::NotHighest { release, highest: highest.version.clone() });
    }
    let comparator = place.abilities(&id.component)?.comparator?;
    let ours = payload.compared(&id.version);
    if !comparator.reads(ours) {
        return Some(Issue::UnreadableVersion { release });
    }
    // Imported versions need not rank as their builds do.
    let is_imported = |other: &&Offering| {
        other.version < id.version && other.files.first().is_some_and(|file| file.sha256 == Digest::UNKNOWN)
    };
    highest.into_iter().chain(earlier.iter().filter(is_imported)).find_map(|rival| {
        let theirs = earlier_payload(place, id, rival)?.compared(&rival.version);
        let ranking = comparator.compare(ours, theirs).filter(|ranking| *ranking != Ordering::Greater)?;
        Some(Issue::NotRankedHigher {
            release: release.clone(),
            rival: rival.version.clone(),
            ours: ours.to_owned(),
            theirs: theirs.to_owned(),
            is_equal: ranking == Ordering::Equal,
        })
    })
}

/// Clients that took the fix would never go on to the rollout, and those inside it would leave it for the fix.
fn outranks(place: &Place, id: &ReleaseId, payload: &File, rollout: &Offering) -> Option<Issue> {
    let comparator = place.abilities(&id.component)?.comparator?;
    let ours = payload.compared(&id.version);
    let theirs = earlier_payload(place, id, rollout)?.compared(&rollout.version);
    (comparator.compare(ours, theirs)? != Ordering::Less).then(|| Issue::OutranksRollout {
        release: id.clone(),
        rollout: rollout.version.clone(),
        ours: ours.to_owned(),
        theirs: theirs.to_owned(),
    })
}

fn major_jump(id: &ReleaseId, earlier: &[Offering]) -> Option<Issue> {
    let from = &earlier.last()?.version;
    let jumps = id.version.numbers()[0] > from.numbers()[0].saturating_add(1);
    jumps.then(|| Issue::MajorJump { release: id.clone(), from: from.clone() })
}

fn new_permissions(place: &Place, id: &ReleaseId, payload: &File, track: Option<&Track>) -> Option<Issue> {
    let previous = earlier_payload(place, id, track?.baseline()?)?;
    // Nobody has read the manifest of an imported extension.
    let old = &Some(previous).filter(|previous| previous.outside.is_none())?.details.prompts;
    let is_covered = |prompt: &String| old.contains("<all_urls>") && prompt.contains("://");
    let added = payload.details.prompts.difference(old).filter(|prompt| !is_covered(prompt));
    let permissions = Vec::from_iter(added.cloned());
    (!permissions.is_empty()).then(|| Issue::NewPermissions { release: id.clone(), permissions })
}
