//! The layout of an installation.
//!
//! Nothing that `current` leads to is ever changed, and one rename replaces `current`. So a run
//! that dies leaves only leftovers, which the next run sweeps away.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;
use flotilla_workflows::{Problem, Result};

use crate::disk::{self, failed};
use crate::lock::{self, Lock, Package};
use crate::memory::{self, Memory};

/// Everything but `current` is in here, so that sweeping can never touch a file of the user's.
const OWN: &str = ".flotilla-install";

#[derive(Debug, Clone)]
pub(crate) struct Folder(pub(crate) PathBuf);

/// A set that is in the folder. A later one has a higher number.
#[derive(Debug, Clone)]
pub(crate) struct Set {
    pub(crate) number: u64,
    pub(crate) lock: Lock,
}

fn part_name(id: &ReleaseId, package: &Package) -> String {
    format!("{}-{}-{:.16}", id.component, id.version, package.sha256)
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

impl Folder {
    fn own(&self, name: &str) -> PathBuf {
        self.0.join(OWN).join(name)
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.own("tmp")
    }

    pub(crate) fn cached(&self, sha256: Digest) -> PathBuf {
        self.own("cache").join(sha256.to_string())
    }

    /// Where a release is unpacked. Sets share it.
    pub(crate) fn part(&self, id: &ReleaseId, package: &Package) -> PathBuf {
        self.own("parts").join(part_name(id, package))
    }

    pub(crate) fn set_path(&self, number: u64) -> PathBuf {
        self.own("sets").join(number.to_string())
    }

    /// Keeps other runs out until the result is dropped, or this process dies.
    pub(crate) fn take(&self) -> Result<File> {
        for path in ["tmp", "cache", "parts", "sets"].map(|name| self.own(name)) {
            fs::create_dir_all(&path).map_err(failed("create", &path))?;
        }
        let path = self.own("busy");
        let file = File::create(&path).map_err(failed("create", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(fs::TryLockError::Error(cause)) => Err(failed("lock", &path)(cause)),
            Err(fs::TryLockError::WouldBlock) => Err(Problem::environment(
                "busy",
                format!("another installer is at work in {}", self.0.display()),
            )
            .hint("try again when it has ended")),
        }
    }

    pub(crate) fn memory(&self) -> Result<Option<Memory>> {
        let read = disk::read_json(&self.own("state.json"), memory::FORMAT);
        read.map_err(|problem| {
            if problem.code == "damaged" {
                problem.hint("delete that file, and install again")
            } else {
                problem
            }
        })
    }

    pub(crate) fn remember(&self, memory: &Memory) -> Result<()> {
        disk::replace_json(&self.own("state.json"), memory)
    }

    fn set(&self, number: u64) -> Result<Option<Set>> {
        Ok(disk::read_json(&self.set_path(number).join("set.json"), lock::FORMAT)?
            .map(|lock| Set { number, lock }))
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
        let path = self.set_path(set.number);
        fs::create_dir(&path).map_err(failed("create", &path))?;
        for (id, package) in set.lock.packages().filter(|_| !cfg!(windows)) {
            let link = path.join(id.component.as_str());
            disk::symlink(Path::new("../../parts").join(part_name(&id, package)), &link)
                .map_err(failed("create", &link))?;
        }
        disk::replace_json(&path.join("set.json"), &set.lock)?;
        disk::sync_folder(&self.own("sets")).map_err(failed("write", &path))
    }

    pub(crate) fn switch_to(&self, set: &Set) -> Result<()> {
        let (next, target) =
            (self.scratch().join("current"), Path::new(OWN).join("sets").join(set.number.to_string()));
        if cfg!(windows) {
            disk::write(&next, target.to_string_lossy().as_bytes())?;
        } else {
            disk::symlink(target, &next).map_err(failed("create", &next))?;
        }
        disk::rename(&next, &self.0.join("current"))
    }

    /// Removes all but the current set and the one before it. With `downloads`, also the downloads
    /// that neither uses; otherwise they stay for the next try.
    pub(crate) fn sweep(&self, downloads: bool) -> Result<()> {
        let current = self.current()?;
        let before = current.as_ref().map(|set| self.before(set)).transpose()?.flatten();
        let mut kept = BTreeSet::new();
        for set in current.iter().chain(&before) {
            kept.insert(set.number.to_string());
            kept.extend(
                set.lock
                    .packages()
                    .flat_map(|(id, package)| [part_name(&id, package), package.sha256.to_string()]),
            );
        }
        // Each goes by one rename, sets first, so that nothing is ever found half removed. What is
        // in use on Windows cannot go, and waits for a later run.
        let bin = tempfile::tempdir_in(self.scratch()).map_err(failed("write in", &self.scratch()))?;
        let places = ["sets", "parts"].into_iter().chain(downloads.then_some("cache"));
        for (name, path) in
            places.flat_map(|place| entries(&self.own(place))).filter(|(name, _)| !kept.contains(name))
        {
            drop(fs::rename(path, bin.path().join(name)));
        }
        for (_, path) in entries(&self.scratch()) {
            drop(fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)));
        }
        Ok(())
    }
}
