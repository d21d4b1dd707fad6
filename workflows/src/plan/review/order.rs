//! The order of channels: what one offers must have held up on the one before.

use flotilla_compat::{ChannelName, ReleaseId};

use super::issue::{Age, Issue, Standing};
use super::place::Place;
use crate::channel::{Offering, Status, Step};
use crate::release::FileRef;

pub(super) fn review(place: &Place) -> Vec<Issue> {
    let state = place.state_after;
    let before = state.config().channels_before(place.channel()).unwrap_or_default();
    let Some(earlier) = before.last() else { return Vec::new() };
    let mut issues = Vec::new();
    for one in place.moves.iter().filter(|one| place.gaining.contains(&one.release) || one.step == Step::Open)
    {
        let id = &one.release;
        let there =
            state.track(earlier, &id.component, place.platform).and_then(|track| track.offering(&id.version));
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
    let soak = place.world.state.config().policy(place.channel()).soak;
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
    let soak = place.world.state.config().policy(place.channel()).soak;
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
