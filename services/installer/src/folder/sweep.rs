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
use std::path::{Path, PathBuf};

use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;
use flotilla_workflows::Result;

use super::in_use::Usage;
use super::inventory::Inventory;
use super::kept::Kept;
use super::memory::Memory;
use super::{Folder, Place, WORKSPACE_PREFIX, is_part_name, marks, part_name, sets};
use crate::disk::{self, entries};
use crate::lock::{Lock, Package};
use crate::unpack;

/// Starts the name of a set once it has left `sets/`.
const SET_PREFIX: &str = "set-";

/// What a sweep leaves alone.
#[derive(Default)]
struct Needed {
    sets: BTreeSet<u64>,
    parts: BTreeSet<String>,
    downloads: BTreeSet<String>,
}

impl Needed {
    fn add(&mut self, lock: &Lock) {
        for (id, package) in lock.packages() {
            self.parts.insert(part_name(&id, package));
            self.downloads.insert(package.sha256.to_string());
        }
    }
}

/// The sweeping of one run, which holds the folder's lock.
pub(crate) struct Sweeper<'a> {
    folder: &'a Folder,
    pub(crate) kept: Vec<Kept>,
}

impl<'a> Sweeper<'a> {
    pub(crate) fn new(folder: &'a Folder) -> Self {
        Self { folder, kept: Vec::new() }
    }

    /// The current set, the way back, and the set that waits.
    fn needed(&self, memory: &Memory) -> Result<Needed> {
        let mut needed = Needed::default();
        for set in self.folder.shelf()?.iter().flat_map(|shelf| shelf.sets()) {
            needed.sets.insert(set.number);
            needed.add(&set.lock);
        }
        memory.waiting.iter().for_each(|lock| needed.add(lock));
        Ok(needed)
    }

    /// A program that runs from one release may need the rest of its set.
    fn add_what_is_in_use(&self, memory: &Memory, needed: &mut Needed) -> Result<()> {
        let usage = Usage::of(self.folder, &memory.users)?;
        let mut unclaimed = usage.parts();
        unclaimed.retain(|part| !needed.parts.contains(*part));
        needed.parts.extend(unclaimed.iter().map(|part| (*part).to_owned()));
        needed.sets.extend(usage.sets());
        for set in self.folder.sets()?.iter().rev() {
            if needed.sets.contains(&set.number) || unclaimed.iter().any(|part| set.has_part_named(part)) {
                unclaimed.retain(|part| !set.has_part_named(part));
                needed.sets.insert(set.number);
                needed.add(&set.lock);
            }
        }
        Ok(())
    }

    /// Each set and release that is not needed, with the name that it is to have in `retired/`.
    /// Sets come before the releases that they link to.
    fn spare(&self, needed: &Needed) -> Vec<(PathBuf, String)> {
        let mut spare = Vec::new();
        for (name, path) in entries(&self.folder.place(Place::Sets)) {
            if name.parse().is_ok_and(|number| !needed.sets.contains(&number)) {
                spare.push((path, format!("{SET_PREFIX}{name}")));
            }
        }
        for (name, path) in entries(&self.folder.place(Place::Parts)) {
            if is_part_name(&name) && !needed.parts.contains(&name) {
                spare.push((path, name));
            }
        }
        spare
    }

    /// Removes the sets and releases that nothing needs, and what killed runs left half done.
    pub(crate) fn sweep(&mut self, memory: &Memory) -> Result<()> {
        let mut needed = self.needed(memory)?;
        self.sweep_scratch();
        for (name, path) in entries(&self.folder.place(Place::Retired)) {
            self.dispose(&name, &path);
        }
        self.take_missing_inventories()?;

        // Where it cannot be told what is in use, everything stays.
        if !self.spare(&needed).is_empty() && self.add_what_is_in_use(memory, &mut needed).is_ok() {
            for (path, name) in self.spare(&needed) {
                self.retire(&path, &name);
            }
        }
        self.sweep_inventories();
        self.sweep_marks();
        Ok(())
    }

    fn sweep_marks(&self) {
        for (name, path) in entries(&self.folder.place(Place::Marks)) {
            if marks::set_of(&name).is_some_and(|number| disk::is_gone(&self.folder.set_path(number))) {
                drop(fs::remove_file(path));
            }
        }
    }

    /// Removes the downloads that no needed set uses. A run that fails leaves them for the next try.
    pub(crate) fn sweep_downloads(&self, memory: &Memory) -> Result<()> {
        let used = self.needed(memory)?.downloads;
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
            let Some(part) = name.strip_suffix(".json").filter(|part| is_part_name(part)) else {
                continue;
            };
            let has_left = |place| disk::is_gone(&self.folder.place(place).join(part));
            if has_left(Place::Parts) && has_left(Place::Retired) {
                drop(fs::remove_file(path));
            }
        }
    }

    /// For a release that was unpacked with no inventory, the package in the cache says what it held.
    fn take_missing_inventories(&self) -> Result<()> {
        for set in self.folder.sets()? {
            for (id, package) in set.lock.packages() {
                let _or_all_of_it_is_kept = self.take_missing_inventory(&id, package);
            }
        }
        Ok(())
    }

    fn take_missing_inventory(&self, id: &ReleaseId, package: &Package) -> Result<()> {
        let part = part_name(id, package);
        let archive = self.folder.cached(package.sha256);
        let is_missing = self.folder.part(id, package).exists() && !self.folder.has_inventory(&part);
        if !is_missing || !disk::holds(&archive, &package.file())? {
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
            part if is_part_name(part) => self.folder.inventory(part),
            set if set.starts_with(SET_PREFIX) => sets::inventory(retired),
            _ => None,
        };
        if !inventory.unwrap_or_else(Inventory::empty).clear(retired) || !disk::is_taken(retired) {
            return;
        }
        let kept = self.folder.place(Place::Kept);
        let place = self.folder.place_to_keep(name);
        let _or_it_stays_where_it_is =
            disk::create_folder(&kept).and_then(|()| disk::rename(retired, &place));
        let found = Kept::at(if disk::is_taken(retired) { retired.to_owned() } else { place });
        if !self.kept.contains(&found) {
            self.kept.push(found);
        }
    }
}
