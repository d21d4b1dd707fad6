//! The tree that an archive's entries would make on one system, and what would go wrong there.

use std::collections::HashMap;

use flotilla_compat::Os;
use flotilla_workflows::{Problem, Result};

use crate::entry::EntryKind;
use crate::limits::{MAX_ENTRIES, too_many_entries};
use crate::names::{plain_path, unfit_for_windows};

const TOP: usize = 0;
const MOST_LINKS_IN_A_ROW: usize = 32;
/// What a file system allows one part of a path, in bytes or on Windows and macOS in characters.
const MAX_NAME_LENGTH: usize = 255;

#[derive(PartialEq)]
enum Shape {
    Folder,
    File,
    Link(String),
}

struct Node {
    parent: usize,
    name: String,
    shape: Shape,
}

/// Where a path leads, once every link on the way is followed.
enum End {
    At(usize),
    Nowhere,
    Outside,
    InCircles,
}

pub struct Layout {
    os: Os,
    nodes: Vec<Node>,
    /// By parent, and by name as the system tells names apart.
    children: HashMap<(usize, String), usize>,
}

fn refusal(name: &str, why: &str) -> Problem {
    Problem::input("bad_package", format!("its entry {name:.200?} {why}"))
}

impl Layout {
    pub fn new(os: Os) -> Self {
        let top = Node { parent: TOP, name: String::new(), shape: Shape::Folder };
        Self { os, nodes: vec![top], children: HashMap::new() }
    }

    /// Takes in the next entry, or says why it cannot be unpacked. Returns its [plain path](plain_path).
    pub fn admit(&mut self, name: &str, kind: &EntryKind) -> Result<String> {
        let path = plain_path(name)?;
        let parts = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
        if let Some(why) = parts.iter().find_map(|part| self.unfit(part)) {
            return Err(refusal(name, why));
        }
        let (shape, is_new) = match kind {
            EntryKind::Folder => return self.folder(name, &parts).map(|_| path),
            // A file that comes twice is replaced, as `tar` does.
            EntryKind::File { .. } => (Shape::File, false),
            EntryKind::Link(target) => (Shape::Link(target.clone()), true),
            EntryKind::HardLink(original) if self.is_file(&plain_path(original)?) => (Shape::File, true),
            EntryKind::HardLink(_) => return Err(refusal(name, "is not a new name for an earlier file")),
            EntryKind::Other => return Err(refusal(name, "is neither a file, a folder nor a link")),
        };
        let Some((own_name, above)) = parts.split_last() else { return Err(refusal(name, "has no name")) };
        let parent = self.folder(name, above)?;
        match self.child(parent, own_name).map(|index| &self.nodes[index]) {
            None => self.add(parent, own_name, shape).map(|_| path),
            Some(other) if other.name != *own_name => {
                Err(refusal(name, &format!("and {:?} are one name on a disk that ignores case", other.name)))
            }
            Some(other) if other.shape == Shape::File && !is_new => Ok(path),
            Some(other) if other.shape == Shape::Folder && !is_new => {
                Err(refusal(name, "is a file where another entry is a folder"))
            }
            Some(_) => Err(refusal(name, "is in the place of another entry")),
        }
    }

    /// Says what is wrong with the links, which can be told only once every entry is there.
    pub fn check_links(&self) -> Result<()> {
        for (index, node) in self.nodes.iter().enumerate() {
            let Shape::Link(target) = &node.shape else { continue };
            let goes_up = target.split('/').any(|part| part == "..");
            // Windows gets a copy of what each link leads to.
            let is_copied = self.os == Os::Windows;
            let why = match self.follow(node.parent, target, &mut 0) {
                _ if target.is_empty() => "is a link to nothing",
                End::Outside => "is a link that leads outside its folder",
                End::Nowhere | End::InCircles if goes_up && !is_copied => {
                    "is a link that goes up and finds nothing, so it may lead outside its folder"
                }
                End::InCircles if is_copied => {
                    "is a link that leads in a circle, so no copy can stand for it"
                }
                End::At(end) if is_copied && self.ancestors(index).any(|above| above == end) => {
                    "is a link that leads in a circle, so no copy can stand for it"
                }
                End::At(_) | End::Nowhere | End::InCircles => continue,
            };
            return Err(refusal(&self.path_of(index), why));
        }
        Ok(())
    }

    /// The entry that a plain path leads to, through any links.
    pub fn resolve(&self, path: &str) -> Option<String> {
        match self.follow(TOP, path, &mut 0) {
            End::At(index) => Some(self.path_of(index)),
            End::Nowhere | End::Outside | End::InCircles => None,
        }
    }

    fn unfit(&self, name: &str) -> Option<&'static str> {
        let length = if self.os == Os::Linux { name.len() } else { name.chars().count() };
        if length > MAX_NAME_LENGTH || name.contains('\0') {
            return Some("has a name that no disk can hold");
        }
        unfit_for_windows(name).filter(|_| self.os == Os::Windows)
    }

    fn key(&self, parent: usize, name: &str) -> (usize, String) {
        match self.os {
            Os::Linux => (parent, name.to_owned()),
            Os::Macos | Os::Windows => (parent, name.to_lowercase()),
        }
    }

    fn child(&self, parent: usize, name: &str) -> Option<usize> {
        self.children.get(&self.key(parent, name)).copied()
    }

    fn add(&mut self, parent: usize, name: &str, shape: Shape) -> Result<usize> {
        let index = self.nodes.len();
        if index > MAX_ENTRIES {
            return Err(too_many_entries());
        }
        self.children.insert(self.key(parent, name), index);
        self.nodes.push(Node { parent, name: name.to_owned(), shape });
        Ok(index)
    }

    /// Finds or makes a folder. Nothing is ever placed through a link.
    fn folder(&mut self, entry: &str, parts: &[&str]) -> Result<usize> {
        let mut folder = TOP;
        for part in parts {
            folder = match self.child(folder, part) {
                Some(index) if self.nodes[index].shape == Shape::Folder => index,
                Some(_) => {
                    return Err(refusal(entry, "needs a folder where another entry is a file or a link"));
                }
                None => self.add(folder, part, Shape::Folder)?,
            };
        }
        Ok(folder)
    }

    fn is_file(&self, path: &str) -> bool {
        let found = path.split('/').try_fold(TOP, |folder, part| self.child(folder, part));
        found.is_some_and(|index| self.nodes[index].shape == Shape::File)
    }

    fn follow(&self, from: usize, path: &str, followed: &mut usize) -> End {
        if path.starts_with('/') {
            return End::Outside;
        }
        let mut here = from;
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            let next = match part {
                ".." if here == TOP => return End::Outside,
                ".." => Some(self.nodes[here].parent),
                name => self.child(here, name),
            };
            let Some(next) = next else { return End::Nowhere };
            here = match &self.nodes[next].shape {
                Shape::Folder | Shape::File => next,
                Shape::Link(_) if *followed == MOST_LINKS_IN_A_ROW => return End::InCircles,
                Shape::Link(target) => {
                    *followed += 1;
                    match self.follow(here, target, followed) {
                        End::At(index) => index,
                        other => return other,
                    }
                }
            };
        }
        End::At(here)
    }

    /// The node itself first, and the top last.
    fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |index| (*index != TOP).then(|| self.nodes[*index].parent))
    }

    fn path_of(&self, index: usize) -> String {
        let named = self.ancestors(index).filter(|index| *index != TOP);
        let mut parts = Vec::from_iter(named.map(|index| self.nodes[index].name.as_str()));
        parts.reverse();
        parts.join("/")
    }
}
