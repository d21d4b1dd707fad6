//! Removing the sets, releases and downloads that are no longer needed. Only this module deletes them.
//!
//! A set or a release leaves in three steps, and a kill between any two loses nothing:
//!
//! 1. One rename takes it to `retired/`, so that it is never found half removed.
//! 2. What its inventory vouches for is deleted, file by file.
//! 3. If anything is left, one rename takes the folder to `kept/`.
//!
//! What cannot be moved or deleted, such as a file in use on Windows, waits for a later run.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;
use flotilla_workflows::Result;

use crate::disk::{self, entries};
use crate::folder::{self, Folder, Place, Set, WORKSPACE_PREFIX};
use crate::inventory::Inventory;
use crate::kept::Kept;
use crate::lock::Package;
use crate::{host, unpack};

/// Starts the name of a set once it has left `sets/`.
const SET_PREFIX: &str = "set-";

/// The sweeping of one run, which holds the folder's lock.
pub(crate) struct Sweeper<'a> {
    folder: &'a Folder,
    pub(crate) kept: Vec<Kept>,
}

impl<'a> Sweeper<'a> {
    pub(crate) fn new(folder: &'a Folder) -> Self {
        Self { folder, kept: Vec::new() }
    }

    /// The current set, and the one before it.
    fn sets_in_use(&self) -> Result<Vec<Set>> {
        let Some(current) = self.folder.current()? else { return Ok(Vec::new()) };
        Ok(self.folder.before(&current)?.into_iter().chain([current]).collect())
    }

    /// Removes every other set and release, and what killed runs left half done.
    pub(crate) fn sweep(&mut self) -> Result<()> {
        let in_use = self.sets_in_use()?;
        self.sweep_scratch();
        for (name, path) in entries(&self.folder.place(Place::Retired)) {
            self.dispose(&name, &path);
        }
        self.take_missing_inventories();

        // Sets go before the releases that they link to.
        let numbers = BTreeSet::from_iter(in_use.iter().map(|set| set.number));
        for (name, path) in entries(&self.folder.place(Place::Sets)) {
            if name.parse().is_ok_and(|number| !numbers.contains(&number)) {
                self.retire(&path, &format!("{SET_PREFIX}{name}"));
            }
        }
        let packages = in_use.iter().flat_map(|set| set.lock.packages());
        let parts = BTreeSet::from_iter(packages.map(|(id, package)| folder::part_name(&id, package)));
        for (name, path) in entries(&self.folder.place(Place::Parts)) {
            if folder::is_part_name(&name) && !parts.contains(&name) {
                self.retire(&path, &name);
            }
        }
        self.sweep_inventories();
        Ok(())
    }

    /// Removes the downloads that neither set uses. A run that fails leaves them for the next try.
    pub(crate) fn sweep_downloads(&self) -> Result<()> {
        let in_use = self.sets_in_use()?;
        let packages = in_use.iter().flat_map(|set| set.lock.packages());
        let used = BTreeSet::from_iter(packages.map(|(_, package)| package.sha256.to_string()));
        for (name, path) in entries(&self.folder.place(Place::Cache)) {
            let is_download = name.strip_suffix(".part").unwrap_or(&name).parse::<Digest>().is_ok();
            if is_download && !used.contains(&name) {
                drop(fs::remove_file(path));
            }
        }
        Ok(())
    }

    fn sweep_scratch(&mut self) {
        let scratch = self.folder.place(Place::Scratch);
        for (name, path) in entries(&scratch) {
            if name.starts_with(WORKSPACE_PREFIX) {
                drop(fs::remove_dir_all(path));
            } else if let Some(random) = name.strip_prefix(".tmp")
                && disk::is_folder(&scratch)
            {
                // An installer that took no inventories put old releases here, with an app's files in them.
                self.retire(&path, &format!("tmp-{random}"));
            }
        }
    }

    fn sweep_inventories(&self) {
        for (name, path) in entries(&self.folder.place(Place::Inventories)) {
            let Some(part) = name.strip_suffix(".json").filter(|part| folder::is_part_name(part)) else {
                continue;
            };
            let is_in = |place| disk::is_taken(&self.folder.place(place).join(part));
            if !is_in(Place::Parts) && !is_in(Place::Retired) {
                drop(fs::remove_file(path));
            }
        }
    }

    /// For a release that was unpacked with no inventory, the package in the cache says what it held.
    fn take_missing_inventories(&self) {
        let sets = entries(&self.folder.place(Place::Sets));
        for lock in sets.filter_map(|(_, path)| folder::lock_in(&path).ok().flatten()) {
            for (id, package) in lock.packages() {
                let _or_all_of_it_is_kept = self.take_missing_inventory(&id, package);
            }
        }
    }

    fn take_missing_inventory(&self, id: &ReleaseId, package: &Package) -> Result<()> {
        let part = folder::part_name(id, package);
        let archive = self.folder.cached(package.sha256);
        let is_missing = self.folder.part(id, package).exists() && !self.folder.has_inventory(&part);
        if !is_missing || !host::holds(&archive, &package.file()) {
            return Ok(());
        }
        let workspace = self.folder.workspace()?;
        unpack::unpack(&archive, package, workspace.path())?;
        self.folder.save_inventory(&part, &Inventory::of(workspace.path())?)
    }

    fn retire(&mut self, path: &Path, name: &str) {
        let retired = self.folder.place(Place::Retired).join(name);
        if !disk::is_taken(&retired) && disk::rename(path, &retired).is_ok() {
            self.dispose(name, &retired);
        }
    }

    fn dispose(&mut self, name: &str, retired: &Path) {
        let inventory = match name {
            part if folder::is_part_name(part) => self.folder.inventory(part),
            set if set.starts_with(SET_PREFIX) => folder::set_inventory(retired),
            _ => None,
        };
        inventory.unwrap_or_else(Inventory::empty).clear(retired);
        if !disk::is_taken(retired) {
            return;
        }
        let kept = self.folder.place(Place::Kept);
        let mut place = kept.join(name);
        let mut number = 1;
        while disk::is_taken(&place) {
            number += 1;
            place = kept.join(format!("{name}.{number}"));
        }
        let _or_it_stays_where_it_is =
            disk::create_folder(&kept).and_then(|()| disk::rename(retired, &place));
        let found = Kept::at(if disk::is_taken(retired) { retired.to_owned() } else { place });
        if !self.kept.contains(&found) {
            self.kept.push(found);
        }
    }
}
