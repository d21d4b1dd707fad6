//! The folder of each set, and the `current` that leads to one of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use flotilla_compat::ReleaseId;
use flotilla_signing::Digest;
use flotilla_workflows::{Code, Problem, Result};

use super::inventory::{Inventory, Item};
use super::marks::Mark;
use super::{CURRENT, Folder, OWN, Place, part_name};
use crate::disk::{self, failed};
use crate::lock::{self, Lock};

const SET_FILE: &str = "set.json";

/// A set that is in the folder. A later one has a higher number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Set {
    pub(crate) number: u64,
    pub(crate) lock: Lock,
}

impl Set {
    pub(super) fn has_part_named(&self, name: &str) -> bool {
        self.lock.packages().any(|(id, package)| part_name(&id, package) == name)
    }
}

/// The name and target of each link in a set's folder. Windows has none.
fn links(lock: &Lock) -> impl Iterator<Item = (String, String)> {
    let packages = lock.packages().filter(|_| !cfg!(windows));
    packages
        .map(|(id, package)| (id.component.to_string(), format!("../../parts/{}", part_name(&id, package))))
}

fn lock_in(set_path: &Path) -> Result<Option<Lock>> {
    disk::read_json(&set_path.join(SET_FILE), lock::FORMAT, disk::damaged)
}

/// What [`Folder::add`] put into a set's folder.
pub(super) fn inventory(set_path: &Path) -> Option<Inventory> {
    let lock = lock_in(set_path).ok()??;
    let mut items = BTreeMap::from_iter(links(&lock).map(|(name, target)| (name, Item::Link { target })));
    let text = disk::json(&lock).ok()?;
    items.insert(SET_FILE.to_owned(), Item::File { sha256: Digest::of(&text), size: text.len() as u64 });
    Some(Inventory::new(items))
}

impl Folder {
    pub(super) fn set_path(&self, number: u64) -> PathBuf {
        self.place(Place::Sets).join(number.to_string())
    }

    fn set(&self, number: u64) -> Result<Option<Set>> {
        Ok(lock_in(&self.set_path(number))?.map(|lock| Set { number, lock }))
    }

    pub(super) fn set_numbers(&self) -> Result<BTreeSet<u64>> {
        Ok(disk::names(&self.place(Place::Sets))?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// Oldest first. A damaged set is left out, but one that could not be read this time is an error.
    pub(crate) fn sets(&self) -> Result<Vec<Set>> {
        let mut sets = Vec::new();
        for number in self.set_numbers()? {
            match self.set(number) {
                Err(problem) if problem.is(Code::Damaged) => {}
                set => sets.extend(set?),
            }
        }
        Ok(sets)
    }

    /// On Windows, where a link needs privileges, `current` is a text file that holds the path.
    pub(crate) fn current(&self) -> Result<Option<Set>> {
        let path = self.0.join(CURRENT);
        let foreign = || {
            Problem::input("foreign_folder", format!("{} does not lead to an installed set", path.display()))
                .hint("move it away, or choose another folder")
        };
        let read =
            if cfg!(windows) { fs::read_to_string(&path).map(PathBuf::from) } else { fs::read_link(&path) };
        let target = match read {
            Ok(target) => target,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(cause)
                if matches!(cause.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData) =>
            {
                return Err(foreign());
            }
            Err(_) if disk::is_folder(&path) => return Err(foreign()),
            Err(cause) => return Err(failed("read", &path)(cause)),
        };
        let name = target.strip_prefix(Path::new(OWN).join(Place::Sets.name())).ok().and_then(Path::to_str);
        let number = name.and_then(|name| name.parse().ok()).ok_or_else(foreign)?;
        self.set(number)?.map(Some).ok_or_else(foreign)
    }

    /// Lays out a set whose parts are all unpacked. Nobody sees it yet.
    pub(crate) fn add(&self, current: Option<&Set>, lock: &Lock) -> Result<Set> {
        let taken = self.numbers_taken()?;
        // Those above the current set were gone back from, and are here only because something uses them.
        for number in taken.iter().filter(|number| current.is_none_or(|current| **number > current.number)) {
            self.mark(*number, Mark::Abandoned)?;
        }
        let set = Set { number: taken.last().map_or(1, |last| last.saturating_add(1)), lock: lock.clone() };

        let workspace = self.workspace()?;
        let draft = workspace.path().join("set");
        disk::create_folder(&draft)?;
        for (name, target) in links(lock) {
            let link = draft.join(name);
            disk::link(Path::new(&target), &link).map_err(failed("create", &link))?;
        }
        disk::write(&draft.join(SET_FILE), &disk::json(lock)?)?;
        disk::sync_folder(&draft).map_err(failed("write", &draft))?;
        disk::rename(&draft, &self.set_path(set.number))?;
        Ok(set)
    }

    pub(crate) fn missing_link(&self, set: &Set, id: &ReleaseId) -> Option<PathBuf> {
        let link = self.set_path(set.number).join(id.component.as_str());
        (!cfg!(windows) && disk::is_gone(&link)).then_some(link)
    }

    /// Makes again the links of a set that someone has deleted.
    pub(crate) fn relink(&self, set: &Set) -> Result<()> {
        for (name, target) in links(&set.lock) {
            let link = self.set_path(set.number).join(name);
            if disk::is_gone(&link) {
                disk::link(Path::new(&target), &link).map_err(failed("create", &link))?;
            }
        }
        Ok(())
    }

    pub(crate) fn switch_to(&self, set: &Set) -> Result<()> {
        let workspace = self.workspace()?;
        let next = workspace.path().join(CURRENT);
        let target = Path::new(OWN).join(Place::Sets.name()).join(set.number.to_string());
        if cfg!(windows) {
            disk::write(&next, target.to_string_lossy().as_bytes())?;
        } else {
            disk::link(&target, &next).map_err(failed("create", &next))?;
        }
        // A health check may have put something else in its place.
        self.current()?;
        disk::rename(&next, &self.0.join(CURRENT))
    }
}
