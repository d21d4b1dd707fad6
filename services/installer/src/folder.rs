//! The layout of an installation.
//!
//! Nothing that `current` leads to is ever replaced or deleted, and one rename replaces `current`. So a run
//! that dies leaves only leftovers, which the next run sweeps away.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;
use flotilla_workflows::{Problem, Result};
use serde::Serialize;
use tempfile::TempDir;

use crate::disk::{self, failed};
use crate::inventory::{self, Inventory, Item};
use crate::lock::{self, Lock, Package};
use crate::memory::{self, Memory};

/// Everything but `current` is in here. An app's files get in too, since `current` leads here.
const OWN: &str = ".flotilla-install";
const SET_FILE: &str = "set.json";
/// Starts the name of a [`Folder::workspace`].
pub(crate) const WORKSPACE_PREFIX: &str = ".tmp_work_";
/// How much of its package's digest the name of a part ends in.
const PART_DIGITS: usize = 16;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Place {
    Sets,
    /// Unpacked releases.
    Parts,
    /// What each part held when it was unpacked.
    Inventories,
    Cache,
    Scratch,
    /// Sets and parts that are being removed.
    Retired,
    /// What was in those and is not the installer's. Nothing is ever removed from here.
    Kept,
}

#[derive(Debug, Clone)]
pub(crate) struct Folder(pub(crate) PathBuf);

/// A set that is in the folder. A later one has a higher number.
#[derive(Debug, Clone)]
pub(crate) struct Set {
    pub(crate) number: u64,
    pub(crate) lock: Lock,
}

/// The lock that keeps other runs out of a folder.
pub(crate) struct Busy(File);

impl Drop for Busy {
    /// Closing is not enough: a child that another thread is just starting shares the open file.
    fn drop(&mut self) {
        let _or_closing_ends_it = self.0.unlock();
    }
}

pub(crate) fn part_name(id: &ReleaseId, package: &Package) -> String {
    format!("{}-{}-{:.PART_DIGITS$}", id.component, id.version, package.sha256)
}

/// An app that writes to `..` puts other names among the parts.
pub(crate) fn is_part_name(name: &str) -> bool {
    let is_digest =
        |text: &str| text.len() == PART_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.rsplit_once('-').is_some_and(|(release, digest)| release.contains('-') && is_digest(digest))
}

/// The name and target of each link in a set's folder. Windows has none.
fn links(lock: &Lock) -> impl Iterator<Item = (String, String)> {
    let packages = lock.packages().filter(|_| !cfg!(windows));
    packages
        .map(|(id, package)| (id.component.to_string(), format!("../../parts/{}", part_name(&id, package))))
}

pub(crate) fn lock_in(set_path: &Path) -> Result<Option<Lock>> {
    disk::read_json(&set_path.join(SET_FILE), lock::FORMAT, disk::damaged)
}

/// What [`Folder::add`] put into a set's folder.
pub(crate) fn set_inventory(set_path: &Path) -> Option<Inventory> {
    let lock = lock_in(set_path).ok()??;
    let mut items = BTreeMap::from_iter(links(&lock).map(|(name, target)| (name, Item::Link { target })));
    let text = disk::json(&lock).ok()?;
    items.insert(SET_FILE.to_owned(), Item::File { sha256: Digest::of(&text), size: text.len() as u64 });
    Some(Inventory::new(items))
}

impl Folder {
    fn own(&self, name: &str) -> PathBuf {
        self.0.join(OWN).join(name)
    }

    pub(crate) fn place(&self, place: Place) -> PathBuf {
        self.own(match place {
            Place::Sets => "sets",
            Place::Parts => "parts",
            Place::Inventories => "inventories",
            Place::Cache => "cache",
            Place::Scratch => "tmp",
            Place::Retired => "retired",
            Place::Kept => "kept",
        })
    }

    /// A folder that is deleted whole, so no program may run in it, and `current` never leads to it.
    pub(crate) fn workspace(&self) -> Result<TempDir> {
        let scratch = self.place(Place::Scratch);
        tempfile::Builder::new()
            .prefix(WORKSPACE_PREFIX)
            .tempdir_in(&scratch)
            .map_err(failed("write in", &scratch))
    }

    fn replace_json(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        let workspace = self.workspace()?;
        let next = workspace.path().join("next");
        disk::write(&next, &disk::json(value)?)?;
        disk::rename(&next, path)
    }

    fn inventory_path(&self, part: &str) -> PathBuf {
        self.place(Place::Inventories).join(format!("{part}.json"))
    }

    pub(crate) fn has_inventory(&self, part: &str) -> bool {
        disk::is_taken(&self.inventory_path(part))
    }

    /// `None` if it is missing, damaged or of a newer format.
    pub(crate) fn inventory(&self, part: &str) -> Option<Inventory> {
        disk::read_json(&self.inventory_path(part), inventory::FORMAT, disk::damaged).ok()?
    }

    pub(crate) fn save_inventory(&self, part: &str, inventory: &Inventory) -> Result<()> {
        self.replace_json(&self.inventory_path(part), inventory)
    }

    pub(crate) fn cached(&self, sha256: Digest) -> PathBuf {
        self.place(Place::Cache).join(sha256.to_string())
    }

    /// Where a release is unpacked. Sets share it.
    pub(crate) fn part(&self, id: &ReleaseId, package: &Package) -> PathBuf {
        self.place(Place::Parts).join(part_name(id, package))
    }

    /// A folder that has been emptied is as good as gone, unless its package held nothing.
    pub(crate) fn has_part(&self, id: &ReleaseId, package: &Package) -> bool {
        let part = self.part(id, package);
        if fs::read_dir(&part).is_ok_and(|mut entries| entries.next().is_none()) {
            return self
                .inventory(&part_name(id, package))
                .is_some_and(|held| held.missing(&part).is_empty());
        }
        part.exists()
    }

    pub(crate) fn set_path(&self, number: u64) -> PathBuf {
        self.place(Place::Sets).join(number.to_string())
    }

    /// Keeps other runs out until the result is dropped, or this process dies.
    pub(crate) fn take(&self) -> Result<Busy> {
        for place in
            [Place::Scratch, Place::Cache, Place::Parts, Place::Inventories, Place::Sets, Place::Retired]
        {
            disk::create_folder(&self.place(place))?;
        }
        let path = self.own("busy");
        let opened = File::options().write(true).create(true).truncate(false).open(&path);
        let file = opened.map_err(failed("create", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(Busy(file)),
            Err(fs::TryLockError::Error(cause)) => Err(failed("lock", &path)(cause)),
            Err(fs::TryLockError::WouldBlock) => Err(Problem::environment(
                "busy",
                format!("another installer is at work in {}", self.0.display()),
            )
            .hint("try again when it has ended")),
        }
    }

    pub(crate) fn memory(&self) -> Result<Option<Memory>> {
        let damaged = |cause| disk::damaged(cause).hint("delete that file, and install again");
        disk::read_json(&self.own("state.json"), memory::FORMAT, damaged)
    }

    pub(crate) fn remember(&self, memory: &Memory) -> Result<()> {
        self.replace_json(&self.own("state.json"), memory)
    }

    fn set(&self, number: u64) -> Result<Option<Set>> {
        Ok(lock_in(&self.set_path(number))?.map(|lock| Set { number, lock }))
    }

    /// On Windows, where a link needs privileges, `current` is a text file that holds the path.
    pub(crate) fn current(&self) -> Result<Option<Set>> {
        let path = self.0.join("current");
        let target =
            if cfg!(windows) { fs::read_to_string(&path).map(PathBuf::from) } else { fs::read_link(&path) };
        if target.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
            return Ok(None);
        }
        let number = target
            .ok()
            .and_then(|target| target.strip_prefix(Path::new(OWN).join("sets")).ok()?.to_str()?.parse().ok());
        let foreign = || {
            Problem::input("foreign_folder", format!("{} does not lead to an installed set", path.display()))
                .hint("move it away, or choose another folder")
        };
        number.map(|number| self.set(number)).transpose()?.flatten().map(Some).ok_or_else(foreign)
    }

    pub(crate) fn before(&self, set: &Set) -> Result<Option<Set>> {
        self.set(set.number.saturating_sub(1))
    }

    /// Lays out a set whose parts are all unpacked. Nobody sees it yet.
    pub(crate) fn add(&self, set: &Set) -> Result<()> {
        let workspace = self.workspace()?;
        let draft = workspace.path().join("set");
        disk::create_folder(&draft)?;
        for (name, target) in links(&set.lock) {
            let link = draft.join(name);
            disk::symlink(target, &link).map_err(failed("create", &link))?;
        }
        disk::write(&draft.join(SET_FILE), &disk::json(&set.lock)?)?;
        disk::sync_folder(&draft).map_err(failed("write", &draft))?;
        disk::rename(&draft, &self.set_path(set.number))
    }

    /// Makes again the links of a set that someone has deleted.
    pub(crate) fn relink(&self, set: &Set) -> Result<()> {
        for (name, target) in links(&set.lock) {
            let link = self.set_path(set.number).join(name);
            if !disk::is_taken(&link) {
                disk::symlink(target, &link).map_err(failed("create", &link))?;
            }
        }
        Ok(())
    }

    pub(crate) fn switch_to(&self, set: &Set) -> Result<()> {
        let workspace = self.workspace()?;
        let next = workspace.path().join("current");
        let target = Path::new(OWN).join("sets").join(set.number.to_string());
        if cfg!(windows) {
            disk::write(&next, target.to_string_lossy().as_bytes())?;
        } else {
            disk::symlink(target, &next).map_err(failed("create", &next))?;
        }
        // A health check may have put something else in its place.
        self.current()?;
        disk::rename(&next, &self.0.join("current"))
    }
}
