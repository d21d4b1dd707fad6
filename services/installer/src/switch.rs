//! Moving a folder from one set to the next: fetch, unpack, check, and only then switch.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flotilla_compat::{ReleaseId, listed};
use flotilla_signing::Progress;
use flotilla_workflows::fleet::Outcome;
use flotilla_workflows::{Catalogue, Class, Problem, Result};

use crate::disk;
use crate::folder::{Folder, Set, part_name};
use crate::host::Host;
use crate::inventory::Inventory;
use crate::lock::{Lock, Package};
use crate::memory::{Memory, this_platform};
use crate::unpack::unpack;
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

    /// Brings back what someone has deleted of the present set, and replaces nothing. Returns notes.
    pub(crate) fn repair(&self, set: &Set) -> Result<Vec<String>> {
        self.folder.relink(set)?;
        let mut notes = Vec::new();
        for (id, package) in set.lock.packages() {
            if self.repair_part(&id, package, &set.lock)? {
                notes.push(format!("files of {id} had been deleted, and are back"));
            }
        }
        Ok(notes)
    }

    /// Returns whether anything was missing.
    fn repair_part(&self, id: &ReleaseId, package: &Package, lock: &Lock) -> Result<bool> {
        let archive = || self.obtain(&Host::new(self.folder, self.memory, self.progress)?, id, package, lock);
        if !self.folder.has_part(id, package) {
            return self.add_part(&archive()?, id, package).map(|()| true);
        }
        let part = self.folder.part(id, package);
        let inventory = self.folder.inventory(&part_name(id, package)).unwrap_or_else(Inventory::empty);
        let missing = inventory.missing(&part);
        if missing.is_empty() {
            return Ok(false);
        }
        let workspace = self.folder.workspace()?;
        self.unpack_into(workspace.path(), &archive()?, id, package)?;
        for name in missing {
            disk::put_back(&workspace.path().join(name), &part.join(name))?;
        }
        Ok(true)
    }

    fn unpack_all(&self, host: &Host, lock: &Lock) -> Result<Option<Blame>> {
        for (id, package) in lock.packages().filter(|(id, package)| !self.folder.has_part(id, package)) {
            // A bad download is not held against a release. A package that cannot be unpacked is.
            let archive = self.obtain(host, &id, package, lock)?;
            match self.add_part(&archive, &id, package) {
                Err(problem) if problem.class == Class::Refused => return Ok(Some(Blame(vec![id], problem))),
                added => added?,
            }
        }
        Ok(None)
    }

    /// The inventory comes first, so that no program ever runs in a part that has none.
    fn add_part(&self, archive: &Path, id: &ReleaseId, package: &Package) -> Result<()> {
        let workspace = self.folder.workspace()?;
        let tree = workspace.path().join("part");
        disk::create_folder(&tree)?;
        self.unpack_into(&tree, archive, id, package)?;
        self.folder.save_inventory(&part_name(id, package), &Inventory::of(&tree)?)?;
        let part = self.folder.part(id, package);
        if disk::is_folder(&part) {
            let _only_if_empty = fs::remove_dir(&part);
        }
        disk::rename(&tree, &part)
    }

    fn obtain(&self, host: &Host, id: &ReleaseId, package: &Package, lock: &Lock) -> Result<PathBuf> {
        host.obtain(id, &package.file(), &choose::deltas(self.catalogue, id, lock.platform))
    }

    fn unpack_into(&self, tree: &Path, archive: &Path, id: &ReleaseId, package: &Package) -> Result<()> {
        self.progress.begin(&format!("unpacking {id}"), 0);
        unpack(archive, package, tree).map_err(|problem| problem.about(id))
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
