//! A package, unpacked into one temporary file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use flotilla_archive::{Entry, EntryKind, apple_double, plain_path, walk_package};
use flotilla_signing::{Digest, copy_hashed};
use flotilla_workflows::{FileName, Problem, Result};

use crate::format::tree::{Node, Tree};

#[derive(Debug, Clone, Copy)]
pub(super) struct Held {
    pub(super) sha256: Digest,
    pub(super) size: u64,
    start: u64,
}

pub struct Unpacked {
    pub(super) tree: Tree<Held>,
    /// The entries that hold a Mac's attributes, and are never put on a disk.
    left_out: BTreeSet<String>,
    contents: Mutex<File>,
}

fn ambiguous(name: &str) -> Problem {
    Problem::input("bad_package", format!("its entry {name:.200?} is not one plain file, folder or link"))
}

impl Unpacked {
    /// It is bad input if the tree would depend on the order of the entries.
    pub fn read(name: &FileName, size: u64, package: impl Read + Seek) -> Result<Self> {
        let failed = Problem::io("unpack it into a temporary file");
        let mut file = BufWriter::with_capacity(1 << 20, tempfile::tempfile().map_err(&failed)?);
        let mut tree = Tree::new();
        let mut left_out = BTreeSet::new();
        let mut end = 0;
        walk_package(name, size, package, &mut |Entry { name, kind, contents }| {
            let path = plain_path(name)?;
            let mut head = Vec::new();
            contents.take(apple_double::MAGIC.len() as u64).read_to_end(&mut head).map_err(&failed)?;
            let node = match kind {
                EntryKind::Folder => Node::Folder,
                EntryKind::File { is_executable, .. } => {
                    let copied = copy_hashed(head.as_slice().chain(contents), |chunk| file.write_all(chunk));
                    let (sha256, size) = copied.map_err(&failed)?;
                    end += size;
                    Node::File { contents: Held { sha256, size, start: end - size }, is_executable }
                }
                EntryKind::Link(target) => Node::Link(target),
                EntryKind::HardLink(original) => {
                    let original = plain_path(&original)?;
                    match tree.get(&original) {
                        Some(Node::HardLink(first)) => Node::HardLink(first.clone()),
                        _ => Node::HardLink(original),
                    }
                }
                EntryKind::Other => return Err(ambiguous(name)),
            };
            left_out.extend(apple_double::is_left_out(name, &head).then(|| path.clone()));
            let is_folder = matches!(node, Node::Folder);
            match tree.insert(path, node) {
                Some(Node::Folder) if is_folder => Ok(()),
                Some(_) => Err(ambiguous(name)),
                None => Ok(()),
            }
        })?;
        let contents = file.into_inner().map_err(|cause| failed(cause.into_error()))?.into();
        let mut unpacked = Self { tree, left_out, contents };
        unpacked.drop_implied_folders();
        Ok(unpacked)
    }

    /// Of all its files.
    pub fn size(&self) -> u64 {
        let size = |node: &Node<Held>| if let Node::File { contents, .. } = node { contents.size } else { 0 };
        self.tree.values().map(size).sum()
    }

    fn drop_implied_folders(&mut self) {
        let mut implied = BTreeSet::from([String::new()]);
        for path in self.tree.keys().filter(|path| !self.left_out.contains(*path)) {
            implied.extend(path.match_indices('/').map(|(end, _)| path[..end].to_owned()));
        }
        self.tree.retain(|path, node| !(matches!(node, Node::Folder) && implied.contains(path)));
    }

    /// The files that unpacking puts on a disk, in the order of their paths.
    pub(super) fn files_on_disk(&self) -> Vec<(&String, Held)> {
        let held = |node: &Node<Held>| match node {
            Node::File { contents, .. } => Some(*contents),
            Node::Folder | Node::Link(_) | Node::HardLink(_) => None,
        };
        let on_disk = self.tree.iter().filter(|(path, _)| !self.left_out.contains(*path));
        on_disk
            .filter_map(|(path, node)| match node {
                Node::HardLink(original) => Some((path, held(self.tree.get(original)?)?)),
                other => Some((path, held(other)?)),
            })
            .collect()
    }

    pub(super) fn load(&self, held: Held) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(held.size as usize)?;
        let mut file = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(held.start))?;
        (&*file).take(held.size).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
