//! The order of channels: what one offers must have held up on the one before.

use flotilla_compat::{ChannelName, Platform, ReleaseId};

use super::issue::{Age, Issue, Standing};
use super::place::Place;
use crate::channel::{Catalogue, Offering, Status, Step};
use crate::ledger::State;
use crate::release::FileRef;

/// The channel on which a release must have held up, and how it stands there. A side channel of this one
/// takes the place of the channel before, for a release that the latter never had.
pub(crate) fn tried_on<'a>(
    state: &'a State,
    before: &Catalogue,
    id: &ReleaseId,
    platform: Platform,
) -> Option<(&'a ChannelName, Option<&'a Offering>)> {
    let channel = &before.channel;
    let on = |channel| state.track(channel, &id.component, platform)?.offering(&id.version);
    if let Some(side) = state.side(channel) {
        // A side channel is outside the order, but a ring heeds a stop on its parent, or on the way to that.
        let above = state.ancestors(channel);
        let on_the_way = state.channels_before(above.last()?).ok()?.iter().rev();
        let (nearest, there) =
            above.into_iter().chain(on_the_way).find_map(|name| Some((name, on(name)?)))?;
        return (side.is_ring() && stopped(there).is_some()).then_some((nearest, Some(there)));
    }
    let earlier = state.channels_before(channel).ok()?.last()?;
    if let Some(there) = on(earlier) {
        return Some((earlier, Some(there)));
    }
    let here = before.offering(id, platform);
    let is_own_side = |name: &&ChannelName| state.side(name).is_some_and(|side| side.parent == *channel);
    let sides = state.sides_that_had(id).iter().filter(is_own_side);
    let tries = sides.filter_map(|name| Some((name, state.own_offering(name, id, platform)?)));
    let came_first = tries.filter(|(_, there)| here.is_none_or(|here| there.cohort < here.cohort));
    match came_first.min_by_key(|(_, there)| (stopped(there).is_some(), there.live_at)) {
        // It was stopped there by the very stop that is being undone here.
        Some((_, there))
            if stopped(there).is_some()
                && here.is_some_and(|here| here.last_stopped() >= there.last_stopped()) =>
        {
            None
        }
        Some((side, there)) => Some((side, Some(there))),
        None => Some((earlier, None)),
    }
}

pub(super) fn review(place: &Place) -> Vec<Issue> {
    let mut issues = Vec::new();
    for one in place.moves.iter().filter(|one| place.gaining.contains(&one.release) || one.step == Step::Open)
    {
        let id = &one.release;
        let Some((earlier, there)) = tried_on(place.state_after, place.before, id, place.platform) else {
            continue;
        };
        let out_of_order =
            |standing| Issue::OutOfOrder { release: id.clone(), earlier: earlier.clone(), standing };
        if let (Step::Promote(_), Some(there)) = (&one.step, there) {
            issues.extend(unsettled(place, id, earlier, there));
        }
        issues.extend(match &one.step {
            Step::Promote(files) => match standing(there, files) {
                Some(standing) => Some(out_of_order(standing)),
                None => there.and_then(|there| soak(place, id, earlier, there)),
            },
            // A resumption offers nothing new, so only a stop there counts against it.
            Step::Resume => there.and_then(stopped).map(out_of_order),
            Step::Roll(_) | Step::Open if !place.promoted.contains(id) => {
                there.and_then(|there| stopped_earlier(place, id, earlier, there))
            }
            _ => None,
        });
    }
    issues
}

fn stopped(there: &Offering) -> Option<Standing> {
    match there.status() {
        Status::Live => None,
        Status::Halted => Some(Standing::Halted),
        Status::Withdrawn => Some(Standing::Withdrawn),
    }
}

/// `None` if these files are live there, for some clients at least.
fn standing(there: Option<&Offering>, files: &[FileRef]) -> Option<Standing> {
    let Some(there) = there else { return Some(Standing::NeverOffered) };
    match stopped(there) {
        None if there.files != files => Some(Standing::OtherFiles),
        None if there.share.percent.0 == 0 => Some(Standing::AtZero),
        other => other,
    }
}

fn soak(place: &Place, id: &ReleaseId, earlier: &ChannelName, there: &Offering) -> Option<Issue> {
    let soak = place.world.state.policy(place.channel()).soak;
    let until = soak.after(there.live_at);
    (!soak.is_zero() && until > place.world.now).then(|| Issue::Soak {
        release: id.clone(),
        earlier: earlier.clone(),
        until,
    })
}

/// What a shipment waits for besides: that the release has reached everyone there, and has soaked since.
fn unsettled(place: &Place, id: &ReleaseId, earlier: &ChannelName, there: &Offering) -> Option<Issue> {
    let release = id.clone();
    let earlier = earlier.clone();
    if there.status() != Status::Live {
        return None;
    }
    if there.is_partial() {
        return Some(Issue::StillRamping { release, earlier });
    }
    let soak = place.world.state.policy(place.channel()).soak;
    let until = soak.after(there.shared_at);
    let has_ramped = there.shared_at > there.live_at;
    (has_ramped && !soak.is_zero() && until > place.world.now).then_some(Issue::SoakAfterRamp {
        release,
        earlier,
        until,
    })
}

fn stopped_earlier(place: &Place, id: &ReleaseId, earlier: &ChannelName, there: &Offering) -> Option<Issue> {
    stopped(there)?;
    let last_moved = place.before.offering(id, place.platform)?.since();
    let age = if there.since() > last_moved { Age::New } else { Age::Old };
    Some(Issue::StoppedEarlier { release: id.clone(), earlier: earlier.clone(), entry: there.since(), age })
}
