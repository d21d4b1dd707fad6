//! A stop stays a stop: nothing that was halted, withdrawn or narrowed comes back by the way.

use flotilla_compat::{ChannelName, Platform, ReleaseId};

use super::issue::Issue;
use super::place::Place;
use crate::channel::{Offering, Status, Step, Stop, Stopped};
use crate::ledger::State;
use crate::release::Release;

pub(super) fn review(place: &Place) -> Vec<Issue> {
    let listed = place.moves.iter().filter(|one| matches!(one.step, Step::List(_))).map(|one| &one.release);
    let mut issues = Vec::new();
    for release in place.gaining.iter().chain(listed).filter_map(|id| place.state_after.find(id)) {
        if release.is_available() {
            issues.extend(revival(place, release));
            issues.extend(carried(place, release));
        } else {
            issues.push(Issue::Unavailable { release: release.id.clone() });
        }
    }
    for opened in place.moves.iter().filter(|one| one.step == Step::Open).map(|one| &one.release) {
        let shipments = place.world.state.shipments_of(place.channel(), opened);
        let stopped = shipments.filter(|one| one.stops(place.before).contains_key(&place.platform));
        issues.extend(stopped.map(|one| Issue::OpensStopped { release: opened.clone(), shipment: one.id }));
    }
    issues
}

fn revival(place: &Place, release: &Release) -> Option<Issue> {
    let (state, id, platform) = (place.world.state, &release.id, place.platform);
    let now = place.after.offering(id, platform)?;
    let stop = match place.before.offering(id, platform) {
        Some(was) if was.status() == Status::Live && was.share == now.share => None,
        // An imported item that was edited, and then edited back, takes the place of the same build.
        Some(_) if is_build_live(place, release) => None,
        Some(was) => was.stop(),
        None if place.promoted.contains(id) => stop_on(state, place.channel(), id, platform),
        None => stopped_elsewhere_since(state, id, now),
    };
    Some(Issue::Revived { release: id.clone(), stop: stop? })
}

fn is_build_live(place: &Place, release: &Release) -> bool {
    let Some(build) = release.imported_build(place.platform) else { return false };
    let live =
        place.before.track(&release.id.component, place.platform).into_iter().flat_map(|track| track.live());
    let mut others = live.filter_map(|other| place.before.release(&release.id.component, &other.version));
    others.any(|other| other.id != release.id && other.is_imported_as(place.platform, build))
}

/// The releases whose code `release` ships: those that it bundles, and the one that it restores.
pub(crate) fn inside(release: &Release) -> impl Iterator<Item = ReleaseId> {
    let bundled = release.contract.bundles.iter().map(|(name, version)| ReleaseId::new(name, version));
    bundled.chain(release.restores.iter().map(|version| ReleaseId::new(&release.id.component, version)))
}

fn carried(place: &Place, carrier: &Release) -> Vec<Issue> {
    let (state, release) = (place.state_after, &carrier.id);
    let issue = |inner: ReleaseId| {
        let found = state.find(&inner)?;
        if found.taken_down.is_some() && inner.component != release.component {
            return Some(Issue::BundlesTakenDown { release: release.clone(), inner });
        }
        // A rebuild is the way to offer taken-down code without its fault.
        if found.taken_down.is_some() {
            return None;
        }
        // `gc` withdraws what it expires, and that is nobody's stop.
        let is_meant = |stop: &Stop| state.expired_by(&inner) != Some(stop.entry);
        let stop_of = |channel| stop_on(state, channel, &inner, place.platform).filter(is_meant);
        let was_here = Platform::ALL.iter().any(|on| place.after.offering(&inner, *on).is_some());
        let stop = if was_here { stop_of(place.channel()) } else { state.channels.keys().find_map(stop_of) };
        Some(Issue::CarriesStopped { release: release.clone(), inner, stop: stop? })
    };
    inside(carrier).filter_map(issue).collect()
}

/// The stop of a release on a platform. Where it was never offered there, it counts as stopped if
/// it is so on every platform that the channel did offer it on.
pub(crate) fn stop_on(
    state: &State,
    channel: &ChannelName,
    id: &ReleaseId,
    platform: Platform,
) -> Option<Stop> {
    let on = |platform: &Platform| state.track(channel, &id.component, *platform)?.offering(&id.version);
    if let Some(own) = on(&platform) {
        return own.stop();
    }
    let stops: Option<Vec<Stop>> = Platform::ALL.iter().filter_map(on).map(Offering::stop).collect();
    stops?.into_iter().max_by_key(|stop| stop.entry)
}

/// A stop that could not reach `offering`, because its channel or platform was out of the config.
pub(crate) fn stopped_elsewhere_since(state: &State, id: &ReleaseId, offering: &Offering) -> Option<Stop> {
    let everywhere = state.tracks(&id.component).filter_map(|track| track.offering(&id.version));
    let later = everywhere.filter_map(Offering::stop).filter(|stop| stop.entry > offering.since());
    later.max_by_key(|stop| (stop.how != Stopped::Narrowed, stop.entry))
}
