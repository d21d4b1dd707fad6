//! Moving a folder from one set to the next: fetch, unpack, check, and only then switch.

use std::fs;
use std::time::Duration;

use flotilla_compat::{ReleaseId, listed};
use flotilla_signing::Progress;
use flotilla_workflows::fleet::Outcome;
use flotilla_workflows::{Catalogue, Problem, Result};

use crate::disk::{self, failed};
use crate::folder::{Folder, Set};
use crate::host::Host;
use crate::lock::Lock;
use crate::memory::{Memory, this_platform};
use crate::unpack::{BAD_PACKAGE, unpack};
use crate::{choose, health};

pub(crate) struct Switch<'a> {
    pub(crate) folder: &'a Folder,
    pub(crate) memory: &'a Memory,
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) patience: Duration,
    pub(crate) progress: &'a dyn Progress,
}

/// Releases that do not work here, and what showed it.
struct Blame(Vec<ReleaseId>, Problem);

impl Switch<'_> {
    pub(crate) fn run(&self, old: Option<&Set>, lock: Lock) -> Result<Set> {
        let new = Set { number: old.map_or(1, |old| old.number + 1), lock };
        let host = Host::new(self.folder, self.memory, self.progress)?;
        let blame = match self.unpack_all(&host, &new.lock)? {
            None => self.check_all(old, &new)?,
            blame => blame,
        };
        if let Some(Blame(releases, problem)) = blame {
            let mut memory = self.memory.clone();
            memory.bad.extend(releases.iter().cloned());
            self.folder.remember(&memory)?;
            host.report(&releases, Outcome::Failed);
            let kept = if old.is_some() { "the installed set stays" } else { "nothing is installed" };
            return Err(problem
                .hint(format!("{kept}; later runs pass over {}, unless you add --retry", listed(releases))));
        }
        self.folder.add(&new)?;
        self.folder.switch_to(&new)?;
        host.report(&new.lock.beyond(old.map(|old| &old.lock)), Outcome::Installed);
        Ok(new)
    }

    /// Brings back a part of the present set that someone has deleted.
    pub(crate) fn repair(&self, lock: &Lock) -> Result<()> {
        if lock.packages().all(|(id, package)| self.folder.part(&id, package).exists()) {
            return Ok(());
        }
        let blame = self.unpack_all(&Host::new(self.folder, self.memory, self.progress)?, lock)?;
        blame.map_or(Ok(()), |Blame(_, problem)| Err(problem))
    }

    fn unpack_all(&self, host: &Host, lock: &Lock) -> Result<Option<Blame>> {
        for (id, package) in lock.packages().filter(|(id, package)| !self.folder.part(id, package).exists()) {
            let archive =
                host.obtain(&id, &package.file(), &choose::deltas(self.catalogue, &id, lock.platform))?;
            let scratch = tempfile::tempdir_in(self.folder.scratch())
                .map_err(failed("write in", &self.folder.scratch()))?;
            let tree = scratch.path().join("part");
            fs::create_dir(&tree).map_err(failed("create", &tree))?;
            self.progress.begin(&format!("unpacking {id}"), 0);
            match unpack(&archive, package, &tree).map_err(|problem| problem.about(&id)) {
                Err(problem) if problem.code == BAD_PACKAGE => return Ok(Some(Blame(vec![id], problem))),
                unpacked => unpacked?,
            }
            disk::rename(&tree, &self.folder.part(&id, package))?;
        }
        Ok(None)
    }

    /// Every component is checked, since one that stays may not work with one that changes.
    fn check_all(&self, old: Option<&Set>, new: &Set) -> Result<Option<Blame>> {
        let changed = new.lock.beyond(old.map(|old| &old.lock));
        let runs_here = this_platform().is_ok_and(|here| here == new.lock.platform);
        for (id, package) in new.lock.packages().filter(|_| runs_here) {
            let check = |set| health::check(self.folder, set, &id, package, self.patience);
            self.progress.begin(&format!("checking {id}"), 0);
            let Some(why) = check(new)? else { continue };
            let blamed = match old.filter(|_| !changed.contains(&id)) {
                // What was broken before says nothing about the update, which may even be its cure.
                Some(old) if check(old)?.is_some() => continue,
                Some(_) => changed,
                None => vec![id.clone()],
            };
            return Ok(Some(Blame(
                blamed,
                Problem::environment("unhealthy", format!("{id} failed its health check: {why}")),
            )));
        }
        Ok(None)
    }
}
