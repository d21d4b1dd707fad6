//! The layout of an installation.
//!
//! Nothing that `current` leads to is ever replaced or deleted, and one rename replaces `current`. So a run
//! that dies leaves only leftovers, which the next run sweeps away.

pub(crate) mod in_use;
pub(crate) mod inventory;
pub(crate) mod kept;
pub(crate) mod marks;
pub(crate) mod memory;
mod sets;
pub(crate) mod shelf;
pub(crate) mod sweep;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;
use flotilla_workflows::{Code, Problem, Result};
use serde::Serialize;
use tempfile::TempDir;

use crate::disk::{self, failed};
use crate::lock::{Lock, Package};
use inventory::Inventory;
use memory::Memory;
pub(crate) use sets::Set;

const CURRENT: &str = "current";
/// Everything but `current` is in here. An app's files get in too, since `current` leads here.
const OWN: &str = ".flotilla-install";
/// Starts the name of a [`Folder::workspace`].
const WORKSPACE_PREFIX: &str = ".tmp_work_";
/// How much of its package's digest the name of a part ends in.
const PART_DIGITS: usize = 16;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Place {
    Sets,
    Marks,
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

impl Place {
    fn name(self) -> &'static str {
        match self {
            Self::Sets => "sets",
            Self::Marks => "marks",
            Self::Parts => "parts",
            Self::Inventories => "inventories",
            Self::Cache => "cache",
            Self::Scratch => "tmp",
            Self::Retired => "retired",
            Self::Kept => "kept",
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Folder(pub(crate) PathBuf);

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

impl Folder {
    fn own(&self, name: &str) -> PathBuf {
        self.0.join(OWN).join(name)
    }

    pub(crate) fn place(&self, place: Place) -> PathBuf {
        self.own(place.name())
    }

    /// A command of the installer for this folder, as it would be typed.
    pub(crate) fn command(&self, words: &str) -> String {
        let folder = self.0.to_string_lossy();
        let quoted = match shlex::try_quote(&folder) {
            Ok(quoted) if cfg!(unix) => quoted.into_owned(),
            Ok(_) | Err(_) => format!("\"{folder}\""),
        };
        format!("flotilla-install {words} --dir {quoted}")
    }

    pub(crate) fn not_installed(&self) -> Problem {
        Problem::input("not_installed", format!("nothing is installed in {}", self.0.display()))
            .hint("check --dir, or run: flotilla-install install")
    }

    /// A name under `kept/` that nothing has yet.
    pub(crate) fn place_to_keep(&self, name: &str) -> PathBuf {
        let kept = self.place(Place::Kept);
        let mut place = kept.join(name);
        let mut number = 1;
        while disk::is_taken(&place) {
            number += 1;
            place = kept.join(format!("{name}.{number}"));
        }
        place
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

    /// Whether anything that was unpacked has been deleted.
    pub(crate) fn lacks_files(&self, id: &ReleaseId, package: &Package) -> bool {
        let is_partial = |held: Inventory| !held.missing(&self.part(id, package)).is_empty();
        !self.has_part(id, package) || self.inventory(&part_name(id, package)).is_some_and(is_partial)
    }

    pub(crate) fn lacks_files_of(&self, set: &Lock) -> bool {
        set.packages().any(|(id, package)| self.lacks_files(&id, package))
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
                Code::Busy,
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
}
