//! Reading a delta as an archive, in memory that does not grow with its files.

mod steps;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flotilla_archive::{Contents, Entry, EntryKind, Visit};
use flotilla_signing::Hashed;
use flotilla_workflows::{Problem, Result};

use crate::format::damaged;
use crate::format::streams::{self, Opened};
use crate::format::table::{self, Recipe};
use crate::format::tree::{self, Node, Tree};
use steps::Stepping;

/// The unpacked tree that a delta starts from.
pub struct Base {
    root: PathBuf,
    paths: Vec<String>,
}

impl Base {
    /// `paths` are of the files that the package put under `root`, with `/` between their parts.
    pub fn new(root: &Path, mut paths: Vec<String>) -> Self {
        paths.sort();
        Self { root: root.to_owned(), paths }
    }

    fn open(&self, old: usize) -> io::Result<File> {
        let path = PathBuf::from_iter(self.root.iter().chain(Path::new(&self.paths[old])));
        // Opening a pipe would wait for its writer.
        if !fs::metadata(&path)?.is_file() {
            return Err(damaged("an old file has been replaced by something else"));
        }
        File::open(path)
    }
}

fn unusable(cause: impl std::fmt::Display) -> Problem {
    Problem::environment("bad_delta", format!("the delta cannot be applied: {cause}"))
}

/// Shows each entry of the new tree to `visit`. Only the end tells whether that was the tree which the
/// delta names, so after an error all that was shown must be thrown away.
pub fn walk_delta(delta: &Path, base: &Base, visit: Visit) -> Result<()> {
    let mut delta = streams::open(delta).map_err(unusable)?;
    let listed = table::read(&mut delta.table, &base.paths).map_err(unusable)?;
    // A hard link needs its original to be there.
    let (hard_links, others): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|(_, node)| matches!(node, Node::HardLink(_)));
    let mut made = Tree::new();
    for (path, node) in others.into_iter().chain(hard_links) {
        let mut show = |kind| visit(Entry { name: &path, kind, contents: &mut io::empty() });
        let node = match node {
            Node::Folder => show(EntryKind::Folder).map(|()| Node::Folder)?,
            Node::Link(to) => show(EntryKind::Link(to.clone())).map(|()| Node::Link(to))?,
            Node::HardLink(to) => show(EntryKind::HardLink(to.clone())).map(|()| Node::HardLink(to))?,
            Node::File { contents: recipe, is_executable } => {
                let (size, reader) = follow(recipe, &mut delta, base).map_err(unusable)?;
                let mut reader = Hashed::new(reader.take(size));
                let kind = EntryKind::File { size, is_executable };
                Contents::new(&mut reader, size).show("delta", &path, kind, visit)?;
                Node::File { contents: reader.digest(), is_executable }
            }
        };
        made.insert(path, node);
    }
    if tree::digest(&made, |digest| *digest) != delta.tree {
        return Err(unusable("its result is not the tree that was signed"));
    }
    Ok(())
}

/// The size and the contents of the next file.
fn follow<'a>(recipe: Recipe, delta: &'a mut Opened, base: &Base) -> io::Result<(u64, Box<dyn Read + 'a>)> {
    match recipe {
        Recipe::Same { old } => {
            let file = base.open(old)?;
            Ok((file.metadata()?.len(), Box::new(file)))
        }
        Recipe::Steps { old, size } => {
            let old = old.map(|old| base.open(old)).transpose()?;
            Ok((size, Box::new(Stepping::begin(&mut delta.streams, old)?)))
        }
    }
}
