//! Finding the rebuild that an incident asks for among the staged releases.

use flotilla_workflows::{Fix, Incident, Release, State};

pub(super) fn with_staged_fix(state: &State, incident: Incident) -> Incident {
    if incident.fix.is_some() {
        return incident;
    }
    let name = &incident.release.component;
    let tracks =
        incident.platforms.iter().filter_map(|platform| state.track(&incident.channel, name, *platform));
    let highest = tracks.filter_map(|track| track.offerings().last()).map(|offering| &offering.version).max();
    let would_do = |release: &Release| {
        release.restores.is_some()
            && release.restores == incident.restores
            && release.is_available()
            && incident.platforms.iter().all(|platform| release.payload(*platform).is_some())
            && !state.is_stopped_anywhere(&release.id)
    };
    let mut higher = state.releases(name).rev().take_while(|release| Some(&release.id.version) > highest);
    let staged =
        higher.find(|release| would_do(release)).map(|release| Fix::Staged(release.id.version.clone()));
    Incident { fix: staged, ..incident }
}
