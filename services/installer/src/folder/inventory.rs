//! What the installer put into a folder, and so all that it may ever delete there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use flotilla_signing::{Digest, copy_hashed};
use flotilla_workflows::Result;
use serde::{Deserialize, Serialize};

use crate::disk::{self, failed};

pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Item {
    Folder,
    File { sha256: Digest, size: u64 },
    Link { target: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Inventory {
    format: u32,
    /// By path from the top of the folder.
    items: BTreeMap<String, Item>,
    /// The files among them that may be run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    programs: BTreeSet<String>,
}

/// What has happened to something that was installed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Damage {
    Missing,
    /// Or it cannot be read.
    Changed,
    NotExecutable,
    /// Neither the release's inventory nor its package is there to compare with.
    Unknown,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "missing",
            Self::Changed => "changed",
            Self::NotExecutable => "no longer executable",
            Self::Unknown => "nothing to compare it with",
        })
    }
}

impl Item {
    /// `None` for what the installer never makes, such as a pipe or a link that is not Unicode.
    fn at(path: &Path) -> io::Result<Option<Self>> {
        let kind = fs::symlink_metadata(path)?.file_type();
        if kind.is_symlink() {
            Ok(fs::read_link(path)?.to_str().map(|target| Self::Link { target: target.to_owned() }))
        } else if kind.is_dir() {
            Ok(Some(Self::Folder))
        } else if kind.is_file() {
            let (sha256, size) = copy_hashed(File::open(path)?, |_| Ok(()))?;
            Ok(Some(Self::File { sha256, size }))
        } else {
            Ok(None)
        }
    }
}

fn name_in<'a>(root: &Path, path: &'a Path) -> Option<&'a str> {
    path.strip_prefix(root).ok()?.to_str()
}

impl Inventory {
    pub(crate) fn new(items: BTreeMap<String, Item>) -> Self {
        Self { format: FORMAT, items, programs: BTreeSet::new() }
    }

    /// For a folder of which nothing is known. Nothing in it is deleted.
    pub(crate) fn empty() -> Self {
        Self::new(BTreeMap::new())
    }

    /// Lists a folder that has just been unpacked, before any program has run in it.
    pub(crate) fn of(root: &Path) -> Result<Self> {
        let mut inventory = Self::empty();
        for path in disk::walk_whole(root)? {
            let item = Item::at(&path).map_err(failed("read", &path))?;
            let Some((name, item)) = name_in(root, &path).zip(item) else { continue };
            if disk::is_executable(&path) {
                inventory.programs.insert(name.to_owned());
            }
            inventory.items.insert(name.to_owned(), item);
        }
        Ok(inventory)
    }

    /// The paths of its files, with `/` between their parts.
    pub(crate) fn files(&self) -> Vec<String> {
        let files = self.items.iter().filter(|(_, item)| matches!(item, Item::File { .. }));
        files.map(|(name, _)| name.replace(std::path::MAIN_SEPARATOR, "/")).collect()
    }

    /// Whether `path` is still just what the installer put there. What cannot be read is not.
    fn vouches_for(&self, root: &Path, path: &Path) -> bool {
        let Some(item) = name_in(root, path).and_then(|name| self.items.get(name)) else { return false };
        Item::at(path).is_ok_and(|found| found.as_ref() == Some(item))
    }

    /// What is new or changed under `root`. A folder is named only if it holds nothing to name.
    pub(crate) fn strangers(&self, root: &Path) -> Vec<PathBuf> {
        let mut strangers = disk::walk(root);
        strangers.retain(|path| !disk::is_full_folder(path) && !self.vouches_for(root, path));
        strangers
    }

    /// What has been deleted under `root`, each folder before what it held. What was in a folder
    /// that an app has replaced with a link or a file does not count, as it has no place to go.
    pub(crate) fn missing(&self, root: &Path) -> Vec<&str> {
        let is_missing = |name: &&str| {
            let path = root.join(name);
            let mut above = path.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
            disk::is_gone(&path) && above.all(|folder| disk::is_folder(folder) || disk::is_gone(folder))
        };
        self.items.keys().map(String::as_str).filter(is_missing).collect()
    }

    /// What is no longer as it was installed. Of a folder that has gone or been replaced, only the folder is named.
    pub(crate) fn damage(&self, root: &Path) -> Vec<(&str, Damage)> {
        let mut found = Vec::new();
        for name in self.items.keys() {
            let path = root.join(name);
            let mut above = path.ancestors().skip(1).take_while(|folder| *folder != root);
            if !above.all(disk::is_folder) {
                continue;
            }
            if disk::is_gone(&path) {
                found.push((name.as_str(), Damage::Missing));
            } else if !self.vouches_for(root, &path) {
                found.push((name.as_str(), Damage::Changed));
            } else if self.programs.contains(name) && !disk::is_executable(&path) {
                found.push((name.as_str(), Damage::NotExecutable));
            }
        }
        found
    }

    /// Deletes the installer's own under `root`, and `root` if that was all. A folder goes only
    /// once it is empty, so a file that a running app adds meanwhile is safe too.
    /// Returns false if a file would not go, as one that is in use does on Windows.
    pub(crate) fn clear(&self, root: &Path) -> bool {
        // Links go first: a set's are known from its `set.json`, which a kill must not take before them.
        let (links, others): (Vec<_>, Vec<_>) =
            disk::walk(root).into_iter().partition(|path| path.is_symlink());
        for path in links.iter().chain(others.iter().rev()).filter(|path| self.vouches_for(root, path)) {
            if disk::is_folder(path) {
                let _stays_unless_empty = fs::remove_dir(path);
            } else if fs::remove_file(path).is_err() {
                return false;
            }
        }
        if disk::is_folder(root) {
            let _stays_unless_empty = fs::remove_dir(root);
        }
        true
    }
}
