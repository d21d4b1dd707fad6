//! What the installer put into a folder, and so all that it may ever delete there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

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
        Self { format: FORMAT, items }
    }

    /// For a folder of which nothing is known. Nothing in it is deleted.
    pub(crate) fn empty() -> Self {
        Self::new(BTreeMap::new())
    }

    /// Lists a folder that has just been unpacked, before any program has run in it.
    pub(crate) fn of(root: &Path) -> Result<Self> {
        let mut items = BTreeMap::new();
        for path in disk::walk(root) {
            let item = Item::at(&path).map_err(failed("read", &path))?;
            items.extend(name_in(root, &path).map(str::to_owned).zip(item));
        }
        Ok(Self::new(items))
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

    /// Deletes the installer's own under `root`, and `root` if that was all. A folder goes only
    /// once it is empty, so a file that a running app adds meanwhile is safe too.
    pub(crate) fn clear(&self, root: &Path) {
        // Links go first: a set's are known from its `set.json`, which a kill must not take before them.
        let (links, others): (Vec<_>, Vec<_>) =
            disk::walk(root).into_iter().partition(|path| path.is_symlink());
        for path in links.iter().chain(others.iter().rev()) {
            if self.vouches_for(root, path) {
                let _stays_if_it_cannot_go =
                    if disk::is_folder(path) { fs::remove_dir(path) } else { fs::remove_file(path) };
            }
        }
        if disk::is_folder(root) {
            let _stays_unless_empty = fs::remove_dir(root);
        }
    }
}
