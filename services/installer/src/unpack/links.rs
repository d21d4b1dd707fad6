//! The links of an archive. They are made last, so that nothing is ever written through one.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use flotilla_archive::{Entry, EntryKind};
use flotilla_workflows::{Problem, Result};

use super::names::bad;
use super::tree::Tree;
use crate::disk::{self, failed};

const MOST_LINKS_IN_A_ROW: usize = 32;

pub(super) struct Link {
    pub(super) path: PathBuf,
    pub(super) target: PathBuf,
}

impl Link {
    fn refusal(&self, root: &Path, why: &str) -> Problem {
        bad(format!("the link {:?} {why}", self.path.strip_prefix(root).unwrap_or(&self.path)))
    }

    /// Where it leads if no other link is on the way. `None` if that is outside `root`.
    fn end(&self, root: &Path) -> Option<PathBuf> {
        let mut end = self.path.parent()?.to_owned();
        for step in self.target.components() {
            match step {
                Component::Normal(name) => end.push(name),
                Component::CurDir => {}
                Component::ParentDir if end != root => drop(end.pop()),
                Component::ParentDir | Component::RootDir | Component::Prefix(_) => return None,
            }
        }
        Some(end)
    }
}

pub(super) fn make(root: &Path, links: &[Link]) -> Result<()> {
    let real_root = root.canonicalize().map_err(failed("read", root))?;
    for link in links {
        disk::link(&link.target, &link.path).map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => link.refusal(root, "is in the place of another entry"),
            _ => failed("create", &link.path)(cause),
        })?;
    }
    // The layout has followed each link already, but the disk has the last word on which names are the same.
    for link in links {
        if link.path.canonicalize().is_ok_and(|real| !real.starts_with(&real_root)) {
            return Err(link.refusal(root, "leads outside its folder"));
        }
    }
    Ok(())
}

/// Puts a copy of what each link leads to in its place, for Windows. A link that leads nowhere is left out.
pub(super) fn copy(tree: &mut Tree, links: Vec<Link>) -> Result<()> {
    let root = tree.root;
    tree.begin_copies();
    let mut waiting = Vec::new();
    for link in links {
        let end = link.end(root).ok_or_else(|| link.refusal(root, "leads outside its folder"))?;
        if disk::is_taken(&link.path) {
            return Err(link.refusal(root, "is in the place of another entry"));
        }
        waiting.push((link, end));
    }

    // A link may lead through another, or to a folder that holds one. Each round copies those that do not.
    for _ in 0..MOST_LINKS_IN_A_ROW {
        let unmade = BTreeSet::from_iter(waiting.iter().map(|(link, _)| link.path.clone()));
        let must_wait = |end: &PathBuf| {
            let holds_one = unmade.range(end.clone()..).next().is_some_and(|path| path.starts_with(end));
            holds_one || end.ancestors().any(|above| unmade.contains(above))
        };
        let ready: Vec<_>;
        (waiting, ready) = waiting.into_iter().partition(|(_, end)| must_wait(end));
        for (link, end) in ready.iter().filter(|(_, end)| disk::is_taken(end)) {
            copy_all(tree, end, &link.path)?;
        }
    }
    match waiting.first() {
        Some((link, _)) => Err(link.refusal(root, "leads in a circle, so no copy can stand for it")),
        None => Ok(()),
    }
}

fn copy_all(tree: &mut Tree, from: &Path, to: &Path) -> Result<()> {
    let mut originals = vec![from.to_owned()];
    originals.extend(disk::walk_whole(from)?);
    for original in originals {
        let copy = PathBuf::from_iter(to.iter().chain(original.strip_prefix(from).unwrap_or(&original)));
        let name = copy.strip_prefix(tree.root).unwrap_or(&copy).to_string_lossy();
        if disk::is_folder(&original) {
            tree.add(Entry { name: &name, kind: EntryKind::Folder, contents: &mut io::empty() })?;
        } else {
            let mut file = fs::File::open(&original).map_err(failed("read", &original))?;
            let size = file.metadata().map_err(failed("read", &original))?.len();
            tree.add(Entry {
                name: &name,
                kind: EntryKind::File { size, is_executable: false },
                contents: &mut file,
            })?;
        }
    }
    Ok(())
}
