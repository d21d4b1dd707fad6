//! Writing an archive's entries into a folder, within limits.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flotilla_workflows::{Problem, Result};

use super::apple_double;
use super::links::{self, Link};
use super::names::{bad, inside};
use crate::disk::{self, failed};

const MAX_ENTRIES: usize = 200_000;
/// Attributes come first in an AppleDouble file, and a resource fork after them.
const MAX_ATTRIBUTE_BYTES: u64 = 1 << 20;

/// For an error while an archive is read. The system gives a number to its own, and a decoder does not.
pub(super) fn unreadable(cause: io::Error) -> Problem {
    if cause.raw_os_error().is_some() { Problem::io("read the package")(cause) } else { bad(cause) }
}

pub(super) struct Tree<'a> {
    pub(super) root: &'a Path,
    pub(super) limit: u64,
    written: u64,
    entries: usize,
    folders: BTreeSet<PathBuf>,
    files: BTreeSet<PathBuf>,
    links: Vec<Link>,
    /// AppleDouble entries that hold a code signature, each with the file that it signs.
    signatures: Vec<(PathBuf, Vec<u8>)>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(root: &'a Path, limit: u64) -> Self {
        Self {
            root,
            limit,
            written: 0,
            entries: 0,
            folders: BTreeSet::from([root.to_owned()]),
            files: BTreeSet::new(),
            links: Vec::new(),
            signatures: Vec::new(),
        }
    }

    pub(super) fn too_large(&self) -> Problem {
        bad(format!("it expands to more than {} MiB", self.limit >> 20))
    }

    fn count_bytes(&mut self, count: usize) -> Result<()> {
        self.written += count as u64;
        if self.written > self.limit { Err(self.too_large()) } else { Ok(()) }
    }

    /// Where an entry goes, with the folders above it made.
    fn place(&mut self, name: &str) -> Result<PathBuf> {
        let path = inside(self.root, name)?;
        let above = path.ancestors().skip(1);
        let missing =
            above.take_while(|folder| folder.starts_with(self.root) && !self.folders.contains(*folder));
        let missing = Vec::from_iter(missing.map(Path::to_owned));
        self.entries += 1 + missing.len();
        if self.entries > MAX_ENTRIES {
            return Err(bad(format!("it has more than {MAX_ENTRIES} entries")));
        }
        for folder in missing.into_iter().rev() {
            self.make_folder(name, folder)?;
        }
        Ok(path)
    }

    fn make_folder(&mut self, name: &str, path: PathBuf) -> Result<()> {
        match fs::create_dir(&path) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => {
                return Err(failed("create", &path)(cause));
            }
            Err(_) if fs::symlink_metadata(&path).map_err(failed("read", &path))?.is_file() => {
                return Err(bad(format!("{name:?} needs a folder where another entry is a file")));
            }
            Ok(()) | Err(_) => {}
        }
        self.folders.insert(path);
        Ok(())
    }

    pub(super) fn folder(&mut self, name: &str) -> Result<()> {
        if apple_double::is_sequestered(name) {
            return Ok(());
        }
        let path = self.place(name)?;
        self.make_folder(name, path)
    }

    /// Of the mode, only whether it may be run is kept.
    pub(super) fn file(&mut self, name: &str, mode: u32, mut contents: impl Read) -> Result<()> {
        let mut start = Vec::new();
        if let Some(owner) = apple_double::owner(name) {
            contents.by_ref().take(MAX_ATTRIBUTE_BYTES).read_to_end(&mut start).map_err(unreadable)?;
            if start.starts_with(&apple_double::MAGIC) {
                self.count_bytes(start.len())?;
                if !apple_double::signature(&start).is_empty() {
                    self.signatures.push((inside(self.root, &owner)?, start));
                }
                return Ok(());
            }
        }
        if apple_double::is_sequestered(name) {
            return Ok(());
        }

        let path = self.place(name)?;
        let unwritable = failed("write", &path);
        let mut file = self.create(name, &path)?;
        let mut contents = start.chain(contents);
        let mut chunk = vec![0; 1 << 16];
        while let count @ 1.. = contents.read(&mut chunk).map_err(unreadable)? {
            self.count_bytes(count)?;
            file.write_all(&chunk[..count]).map_err(&unwritable)?;
        }
        if mode & 0o111 != 0 {
            disk::make_executable(&path).map_err(&unwritable)?;
        }
        file.sync_all().map_err(unwritable)
    }

    /// A name that comes twice is replaced, as `tar` does. Two names that only this disk takes for one are not.
    fn create(&mut self, name: &str, path: &Path) -> Result<File> {
        let is_first = self.files.insert(path.to_owned());
        let created = if is_first { File::create_new(path) } else { File::create(path) };
        created.map_err(|cause| match cause.kind() {
            _ if disk::is_folder(path) => bad(format!("{name:?} is a file where another entry is a folder")),
            io::ErrorKind::AlreadyExists => bad(format!(
                "{name:?} and another entry have names that this disk takes for the same, as it ignores case"
            )),
            _ => failed("write", path)(cause),
        })
    }

    pub(super) fn link(&mut self, name: &str, target: PathBuf) -> Result<()> {
        let path = self.place(name)?;
        self.links.push(Link { path, target });
        Ok(())
    }

    pub(super) fn hard_link(&mut self, name: &str, target: &str) -> Result<()> {
        let original = inside(self.root, target)?;
        let path = self.place(name)?;
        if !self.files.contains(&original) || disk::is_taken(&path) {
            return Err(bad(format!("{name:?} is not a new name for an earlier file")));
        }
        fs::hard_link(original, &path).map_err(failed("create", &path))?;
        self.files.insert(path);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        for (path, attributes) in self.signatures.iter().filter(|(path, _)| self.files.contains(path)) {
            for (name, value) in apple_double::signature(attributes) {
                disk::set_attribute(path, name, value).map_err(failed("write", path))?;
            }
        }
        let links = std::mem::take(&mut self.links);
        if cfg!(windows) {
            links::copy(&mut self, links)?;
        } else {
            links::make(self.root, &links)?;
        }
        self.folders.iter().try_for_each(|folder| disk::sync_folder(folder).map_err(failed("write", folder)))
    }
}
