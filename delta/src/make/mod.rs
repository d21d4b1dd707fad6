//! Making a delta. The same two packages always give the same bytes.

mod align;
mod kin;
mod patch;
mod program;
mod unpacked;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::thread;

use flotilla_signing::{Digest, Progress};
use tempfile::{SpooledTempFile, spooled_tempfile};

use crate::format::streams::{self, Packed};
use crate::format::table::{self, Recipe};
use crate::format::tree::{self, Node, Tree};
use kin::Kin;
use unpacked::Held;
pub use unpacked::Unpacked;

/// A file that has changed is held in memory, and so is the one that it came from.
const MAX_CHANGED_FILE_BYTES: u64 = 2 << 30;
/// A quick compression tells about how large the delta will be.
const ESTIMATE_LEVEL: i32 = 3;
/// A longer stream waits in a temporary file.
const SPOOLED_BYTES: usize = 16 << 20;

/// The files of the old tree, and the ways to find the one that a new file came from.
struct Sources<'a> {
    old: &'a Unpacked,
    paths: Vec<String>,
    files: Vec<Held>,
    by_digest: HashMap<Digest, Vec<usize>>,
    kin: Option<Kin>,
    /// The one after the last that was used. It costs the table the least.
    next: usize,
}

impl<'a> Sources<'a> {
    fn of(old: &'a Unpacked) -> Self {
        let (paths, files): (Vec<_>, Vec<_>) =
            old.files_on_disk().into_iter().map(|(path, held)| (path.clone(), held)).unzip();
        let mut by_digest = HashMap::<_, Vec<_>>::new();
        for (number, file) in files.iter().enumerate() {
            by_digest.entry(file.sha256).or_default().push(number);
        }
        Self { old, paths, files, by_digest, kin: None, next: 0 }
    }

    fn same(&self, file: Held) -> Option<usize> {
        let equal = self.by_digest.get(&file.sha256)?;
        equal.get(equal.partition_point(|number| *number < self.next)).or(equal.last()).copied()
    }

    /// The number and the contents of the old file that is most like `bytes`.
    fn similar(&mut self, path: &String, bytes: &[u8]) -> io::Result<Option<(usize, Vec<u8>)>> {
        let fits = |number: &usize| self.files[*number].size <= MAX_CHANGED_FILE_BYTES;
        let load = |number: usize| self.old.load(self.files[number]).map(|bytes| (number, bytes));
        let namesake = self.paths.binary_search(path).ok().filter(fits).map(load).transpose()?;
        // A bundler may give the name of one chunk to another.
        if namesake.as_ref().is_some_and(|(_, old)| self.files.len() == 1 || kin::are_alike(old, bytes)) {
            return Ok(namesake);
        }
        if self.kin.is_none() {
            let mut kin = Kin::default();
            for number in (0..self.files.len()).filter(fits) {
                kin.add(number, &load(number)?.1);
            }
            self.kin = Some(kin);
        }
        match self.kin.as_ref().and_then(|kin| kin.nearest(bytes)) {
            Some(nearest) => load(nearest).map(Some),
            None => Ok(namesake),
        }
    }
}

struct Making<'a> {
    sources: Sources<'a>,
    streams: [SpooledTempFile; 7],
    estimate: zstd::Encoder<'static, Count>,
}

impl Making<'_> {
    /// `None` if the file is too large.
    fn add(&mut self, new: &Unpacked, path: &String, file: Held) -> io::Result<Option<Recipe>> {
        if let Some(old) = self.sources.same(file) {
            self.sources.next = old + 1;
            return Ok(Some(Recipe::Same { old }));
        }
        if file.size > MAX_CHANGED_FILE_BYTES {
            return Ok(None);
        }
        let bytes = new.load(file)?;
        let (old, old_bytes) = self.sources.similar(path, &bytes)?.unzip();
        let streams = patch::patch(&old_bytes.unwrap_or_default(), &bytes);
        for (all, own) in self.streams.iter_mut().zip(streams.into_array()) {
            all.write_all(&own)?;
            self.estimate.write_all(&own)?;
        }
        self.sources.next = old.map_or(self.sources.next, |old| old + 1);
        Ok(Some(Recipe::Steps { old, size: file.size }))
    }
}

/// It keeps only the count of what is written.
struct Count(u64);

impl Write for Count {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns a temporary file, or `None` if the delta would have more than `most_bytes`.
/// `progress` counts up to [`Unpacked::size`] of the new tree.
pub fn make(
    old: &Unpacked,
    new: &Unpacked,
    most_bytes: u64,
    progress: &dyn Progress,
) -> io::Result<Option<File>> {
    let mut making = Making {
        sources: Sources::of(old),
        streams: std::array::from_fn(|_| spooled_tempfile(SPOOLED_BYTES)),
        estimate: zstd::Encoder::new(Count(0), ESTIMATE_LEVEL)?,
    };
    let mut recipes = Tree::new();
    for (path, node) in &new.tree {
        let node = match node.clone() {
            Node::Folder => Node::Folder,
            Node::Link(target) => Node::Link(target),
            Node::HardLink(original) => Node::HardLink(original),
            Node::File { contents, is_executable } => {
                let recipe = making.add(new, path, contents)?;
                progress.advance(contents.size);
                // To compress what will be thrown away takes longest of all.
                let Some(contents) = recipe.filter(|_| making.estimate.get_ref().0 <= most_bytes) else {
                    return Ok(None);
                };
                Node::File { contents, is_executable }
            }
        };
        recipes.insert(path.clone(), node);
    }

    let Making { sources, streams, .. } = making;
    let table = table::write(&recipes, &sources.paths)?;
    let mut delta = tempfile::tempfile()?;
    streams::write(&mut delta, tree::digest(&new.tree, |file| file.sha256), &table, &pack(streams)?)?;
    let is_small = delta.stream_position()? <= most_bytes;
    delta.rewind()?;
    Ok(is_small.then_some(delta))
}

fn pack(streams: [SpooledTempFile; 7]) -> io::Result<Vec<Packed>> {
    thread::scope(|scope| {
        let start = |stream| thread::Builder::new().spawn_scoped(scope, || Packed::of(stream));
        let packing = streams.into_iter().map(start).collect::<io::Result<Vec<_>>>()?;
        packing
            .into_iter()
            .map(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
