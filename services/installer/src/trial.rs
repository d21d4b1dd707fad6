//! The two ends of a set's trial: it is confirmed, or the folder goes back.

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Problem, Result};
use serde::Serialize;

use crate::folder::in_use::Usage;
use crate::folder::marks::Mark;
use crate::folder::shelf::Shelf;
use crate::folder::{Folder, Set};
use crate::job::Job;
use crate::outcome::{Installed, Outcome, list};
use crate::progress::Silent;
use crate::reports;

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Confirmation {
    /// False if it was confirmed already.
    pub changed: bool,
    /// False if the caller still runs from an earlier set, which is then the one confirmed.
    pub current: bool,
    pub components: Vec<Installed>,
}

/// An update may have switched sets since the app started, and the app can vouch only for its own.
pub(crate) fn confirm(folder: &Folder) -> Result<Confirmation> {
    let current = folder.installed()?.current;
    let users = folder.memory()?.map(|memory| memory.users).unwrap_or_default();
    let sets = folder.sets()?;
    let set = Usage::of(folder, &users)?.set_of_caller(&current, &sets).ok_or_else(|| {
        Problem::refused(
            "not_current",
            "the program that asks runs from a release that is in no installed set",
        )
        .hint("confirm once it has been started from the current set")
    })?;

    let changed = !folder.has_mark(set.number, Mark::Confirmed)?;
    if changed {
        folder.mark(set.number, Mark::Confirmed)?;
        // If an update is at work, the next one sends them.
        if let Ok(mut job) = Job::resume(folder, &Silent) {
            reports::send(&mut job);
        }
    }
    Ok(Confirmation { changed, current: set.number == current.number, components: list(folder, &set.lock) })
}

/// The set to return to, if its files are there.
pub(crate) fn way_back<'a>(folder: &Folder, shelf: &'a Shelf) -> Result<&'a Set> {
    let refused = |why: String| Problem::refused("no_previous_set", why);
    let set =
        shelf.way_back.as_ref().ok_or_else(|| refused("there is no earlier set to return to".into()))?;
    match set.lock.packages().find(|(id, package)| !folder.has_part(id, package)) {
        Some((id, _)) => Err(refused(format!("the files of {id} have been deleted"))
            .hint("to fetch them again, update with a lock file")),
        None => Ok(set),
    }
}

/// Makes the way back the current set, and holds the failure against `blamed`. It needs no network.
pub(crate) fn go_back(job: &mut Job, shelf: &Shelf, blamed: &[ReleaseId]) -> Result<()> {
    let set = way_back(job.folder, shelf)?;
    job.memory.blame(blamed);
    job.memory.waiting = None;
    job.folder.relink(set)?;
    job.switch(Some(&shelf.current), set)
}

pub(crate) fn rollback(job: &mut Job) -> Result<Outcome> {
    let folder = job.folder;
    Outcome::of_sweeping(folder, |sweeper| {
        sweeper.sweep(&job.memory)?;
        let shelf = folder.installed()?;
        let set = way_back(folder, &shelf)?;

        // The next update must not land on a release that this goes back past.
        let mut skipped = std::mem::take(&mut job.memory.unconfirmed);
        skipped.retain(|id| set.lock.is_below(id));
        job.memory.bad.extend(skipped);

        go_back(job, &shelf, &shelf.newcomers())?;
        reports::send(job);
        Ok(Outcome::moved(folder, Some(&shelf.current), set))
    })
}
