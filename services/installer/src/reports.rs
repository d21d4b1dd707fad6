//! Telling the host what runs here, and how each release fared.
//!
//! A static site takes none of this, so no failure here fails a command.

use std::time::Duration;

use flotilla_compat::ReleaseId;
use flotilla_workflows::fleet::{CheckIn, Outcome, Report};
use reqwest::StatusCode;
use serde::Serialize;

use crate::folder::shelf::Shelf;
use crate::job::Job;

const PATIENCE: Duration = Duration::from_secs(5);

/// Sends the whole current set, and then the reports that are due. Those that the host could not
/// take are kept for the next time.
pub(crate) fn send(job: &mut Job) {
    let Ok(shelf) = job.folder.shelf() else { return };
    if !job.memory.reports || job.is_offline || shelf.as_ref().is_some_and(|shelf| !check_in(job, shelf)) {
        return;
    }
    let count = job.memory.unsent.len();
    for (id, outcome) in job.memory.unsent.clone() {
        if outcome == Outcome::Installed && !shelf.as_ref().is_some_and(|shelf| has_settled(shelf, &id)) {
            continue;
        }
        let report = Report {
            id: job.memory.id.clone(),
            channel: job.memory.channel.clone(),
            component: id.component.clone(),
            version: id.version.clone(),
            outcome,
            platform: Some(job.memory.platform),
            bytes_saved: job.memory.saved.get(&id).copied(),
        };
        match post(job, "report", &report) {
            Some(status) if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() => {
                job.memory.unsent.remove(&id);
                job.memory.saved.remove(&id);
            }
            Some(_) | None => break,
        }
    }
    if job.memory.unsent.len() < count {
        let _or_they_are_sent_again = job.remember();
    }
}

/// Where sets are confirmed, a release has been installed only once it has run well.
fn has_settled(shelf: &Shelf, id: &ReleaseId) -> bool {
    shelf.last_confirmed().unwrap_or(&shelf.current).lock.has(id)
}

/// Returns whether the host answered.
fn check_in(job: &Job, shelf: &Shelf) -> bool {
    let components = shelf.current.lock.components.iter();
    let check_in = CheckIn {
        id: job.memory.id.clone(),
        channel: job.memory.channel.clone(),
        platform: job.memory.platform,
        have: components.map(|(name, locked)| (name.clone(), locked.version.clone())).collect(),
    };
    post(job, "check-in", &check_in).is_some()
}

fn post(job: &Job, what: &str, body: &impl Serialize) -> Option<StatusCode> {
    let http = job.http().ok()?;
    let request = http.client.post(format!("{}/v1/{what}", job.memory.base_url)).timeout(PATIENCE).json(body);
    http.wait(async { Some(request.send().await.ok()?.status()) })
}
