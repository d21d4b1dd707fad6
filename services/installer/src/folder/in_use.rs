//! Which sets and releases running programs still need.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flotilla_workflows::Result;
use serde::{Deserialize, Serialize};

use super::{CURRENT, Folder, OWN, Place, Set};
use crate::disk::failed;
use crate::processes::{self, Process, ProcessId};

/// A program that was started through `current`, and the set that this led to at the time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct User {
    #[serde(flatten)]
    process: ProcessId,
    set: u64,
}

#[derive(Debug, PartialEq)]
enum Held {
    Current,
    Set(u64),
    Part(String),
}

/// What `path` names in the installation at `root`, which is a canonical path.
fn held(root: &Path, path: &Path) -> Option<Held> {
    let names = Vec::from_iter(path.iter());
    let is_root =
        |end: usize| PathBuf::from_iter(&names[..end]).canonicalize().is_ok_and(|real| real == root);
    let is_way_in = |at: &usize| (names[*at] == CURRENT || names[*at] == OWN) && is_root(*at);
    let at = (1..names.len()).find(is_way_in)?;
    match names[at..] {
        [name, ..] if name == CURRENT => Some(Held::Current),
        [_, place, name, ..] if place == Place::Parts.name() => Some(Held::Part(name.to_str()?.to_owned())),
        [_, place, name, ..] if place == Place::Sets.name() => Some(Held::Set(name.to_str()?.parse().ok()?)),
        _ => None,
    }
}

/// One look at the machine's programs.
pub(crate) struct Usage {
    processes: Vec<Process<Held>>,
    users: Vec<User>,
}

impl Usage {
    /// `users` are those that earlier switches have noted.
    pub(crate) fn of(folder: &Folder, users: &[User]) -> Result<Self> {
        let root = folder.0.canonicalize().map_err(failed("read", &folder.0))?;
        let processes = processes::running(move |path| held(&root, path))?;
        let is_alive = |user: &&User| processes.iter().any(|process| process.id == user.process);
        let users = users.iter().filter(is_alive).copied().collect();
        Ok(Self { processes, users })
    }

    /// The users to remember when `current` stops leading to the set `left`.
    pub(crate) fn users_on_leaving(mut self, left: u64) -> Vec<User> {
        for process in self.processes.iter().filter(|process| process.holds.contains(&Held::Current)) {
            if self.set_noted_for(process.id).is_none() && process.id.pid != std::process::id() {
                self.users.push(User { process: process.id, set: left });
            }
        }
        self.users
    }

    fn set_noted_for(&self, process: ProcessId) -> Option<u64> {
        self.users.iter().find(|user| user.process == process).map(|user| user.set)
    }

    pub(crate) fn parts(&self) -> BTreeSet<&str> {
        self.processes.iter().flat_map(parts_held_by).collect()
    }

    pub(crate) fn sets(&self) -> BTreeSet<u64> {
        let mut sets = BTreeSet::from_iter(self.users.iter().map(|user| user.set));
        for held in self.processes.iter().flat_map(|process| &process.holds) {
            match held {
                Held::Set(number) => drop(sets.insert(*number)),
                Held::Current | Held::Part(_) => {}
            }
        }
        sets
    }

    /// The set of the program that started this one. A caller that is no part of the installation
    /// means `current`. `None` if it runs from a release that no set holds.
    pub(crate) fn set_of_caller<'a>(&self, current: &'a Set, all: &'a [Set]) -> Option<&'a Set> {
        let find = |pid| self.processes.iter().find(|process| process.id.pid == pid);
        let ancestors = std::iter::successors(find(std::process::id()), |process| find(process.parent?));
        // Windows reuses the number of a parent that has ended, so the line can be a circle.
        for ancestor in ancestors.skip(1).take(self.processes.len()) {
            if let Some(number) = self.set_noted_for(ancestor.id) {
                return all.iter().find(|set| set.number == number);
            }
            let parts = Vec::from_iter(parts_held_by(ancestor));
            if !parts.is_empty() {
                let holds_them = |set: &&Set| parts.iter().all(|part| set.has_part_named(part));
                return [current].into_iter().chain(all.iter().rev()).find(holds_them);
            }
        }
        Some(current)
    }
}

fn parts_held_by(process: &Process<Held>) -> impl Iterator<Item = &str> {
    process.holds.iter().filter_map(|held| match held {
        Held::Part(name) => Some(name.as_str()),
        Held::Current | Held::Set(_) => None,
    })
}
