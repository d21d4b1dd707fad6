//! Saying where the files are that the installer did not install.

use std::fmt;
use std::path::{Path, PathBuf};

use flotilla_compat::listed;
use flotilla_workflows::Problem;
use serde::{Serialize, Serializer};

use super::inventory::Inventory;
use super::{Folder, Set, part_name, sets};
use crate::disk;

/// How many files a sentence names.
const MOST_NAMED: usize = 20;

/// Files that the installer did not install, or that have changed since, and so does not delete.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Kept {
    /// Where they are now.
    #[serde(serialize_with = "path_as_text")]
    pub folder: PathBuf,
    /// The whole path of each file, link and empty folder among them.
    #[serde(serialize_with = "paths_as_text")]
    pub files: Vec<PathBuf>,
}

/// An app may give a file a name that is not Unicode, which JSON cannot hold.
pub(crate) fn path_as_text<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path.to_string_lossy())
}

pub(crate) fn paths_as_text<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}

impl Kept {
    pub(crate) fn at(folder: PathBuf) -> Self {
        let mut files = disk::walk(&folder);
        files.retain(|path| !disk::is_full_folder(path));
        Self { folder, files }
    }

    /// For a run that fails after it has kept something.
    pub(crate) fn as_cause(&self) -> Problem {
        Problem::environment("kept", format!("what the installer did not install is kept in {self}"))
    }
}

/// An app's files that `current` led to in the set `left`, and no longer does in `present`.
pub(crate) fn left_behind(installation: &Folder, left: &Set, present: &Set) -> Vec<Kept> {
    let top = installation.set_path(left.number);
    let mut places = vec![(sets::inventory(&top), top)];
    let replaced = left.lock.beyond(Some(&present.lock));
    for (id, package) in left.lock.packages().filter(|(id, _)| replaced.contains(id)) {
        let inventory = installation.inventory(&part_name(&id, package));
        places.push((inventory, installation.part(&id, package)));
    }
    let mut found = Vec::new();
    for (inventory, folder) in places {
        let files = inventory.unwrap_or_else(Inventory::empty).strangers(&folder);
        if !files.is_empty() {
            found.push(Kept { folder, files });
        }
    }
    found
}

/// The folder, and the first files in it.
impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = self.folder.display();
        let first = self.files.iter().take(MOST_NAMED);
        let names = listed(first.map(|file| file.strip_prefix(&self.folder).unwrap_or(file).display()));
        match self.files.len() {
            0 => write!(f, "{folder}"),
            1..=MOST_NAMED => write!(f, "{folder} ({names})"),
            count => write!(f, "{folder} ({names} and {} more)", count - MOST_NAMED),
        }
    }
}
