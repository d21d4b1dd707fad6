//! Finding the rebuild that an incident asks for among the staged releases.

use flotilla_workflows::{Fix, Incident, Release, State, Status};

pub(super) fn with_staged_fix(state: &State, incident: Incident) -> Incident {
    let name = &incident.release.component;
    let tracks =
        incident.platforms.iter().filter_map(|platform| state.track(&incident.channel, name, *platform));
    let highest = tracks.filter_map(|track| track.offerings().last()).map(|offering| &offering.version).max();
    let channels = state.main_channels();
    let was_stopped = |release: &Release| {
        let tracks = channels.iter().flat_map(|channel| state.platform_tracks(channel, name));
        tracks.filter_map(|track| track.offering(&release.id.version)).any(|one| one.status() != Status::Live)
    };
    let would_do = |release: &Release| {
        release.restores.is_some()
            && release.restores == incident.restores
            && release.is_available()
            && incident.platforms.iter().all(|platform| release.payload(*platform).is_some())
            && !was_stopped(release)
    };
    let mut higher = state.releases(name).rev().take_while(|release| Some(&release.id.version) > highest);
    let staged =
        higher.find(|release| would_do(release)).map(|release| Fix::Staged(release.id.version.clone()));
    Incident { fix: incident.fix.clone().or(staged), ..incident }
}
