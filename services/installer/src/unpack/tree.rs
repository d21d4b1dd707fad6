//! Writing an archive's entries into a folder, once its layout has admitted them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flotilla_archive::{Entry, EntryKind, Layout, apple_double, expands_past};
use flotilla_compat::Os;
use flotilla_workflows::{Problem, Result};

use super::links::{self, Link};
use super::names::{bad, inside};
use crate::disk::{self, failed};

/// Attributes come first in an AppleDouble file, and a resource fork after them.
const MAX_ATTRIBUTE_BYTES: u64 = 1 << 20;

const THIS_OS: Os = match (cfg!(windows), cfg!(target_os = "macos")) {
    (true, _) => Os::Windows,
    (_, true) => Os::Macos,
    _ => Os::Linux,
};

/// Where the archive is at fault, the walk says so in place of this.
fn unreadable(cause: io::Error) -> Problem {
    Problem::io("read the package")(cause)
}

pub(super) struct Tree<'a> {
    pub(super) root: &'a Path,
    layout: Layout,
    /// The copies that stand for links count towards it too.
    limit: u64,
    written: u64,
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
            layout: Layout::new(THIS_OS),
            limit,
            written: 0,
            folders: BTreeSet::from([root.to_owned()]),
            files: BTreeSet::new(),
            links: Vec::new(),
            signatures: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, Entry { name, kind, contents }: Entry) -> Result<()> {
        let mut start = Vec::new();
        if let Some(owner) = apple_double::owner(name) {
            contents.take(MAX_ATTRIBUTE_BYTES).read_to_end(&mut start).map_err(unreadable)?;
            if !apple_double::signature(&start).is_empty() {
                self.signatures.push((inside(self.root, &owner)?, start.clone()));
            }
        }
        if apple_double::is_left_out(name, &start) {
            return Ok(());
        }
        let path = inside(self.root, &self.layout.admit(name, &kind)?)?;
        self.make_folders(path.parent().filter(|_| kind != EntryKind::Folder).unwrap_or(&path))?;
        match kind {
            EntryKind::File { is_executable, .. } => {
                self.write(&path, is_executable, start.chain(contents))?
            }
            EntryKind::Link(target) => self.links.push(Link { path, target: target.into() }),
            EntryKind::HardLink(original) => {
                fs::hard_link(inside(self.root, &original)?, &path).map_err(failed("create", &path))?;
                self.files.insert(path);
            }
            EntryKind::Folder | EntryKind::Other => {}
        }
        Ok(())
    }

    /// Forgets the links, so that copies can take their places.
    pub(super) fn begin_copies(&mut self) {
        self.layout = Layout::new(THIS_OS);
    }

    fn make_folders(&mut self, deepest: &Path) -> Result<()> {
        let is_missing = |folder: &&Path| folder.starts_with(self.root) && !self.folders.contains(*folder);
        let missing = Vec::from_iter(deepest.ancestors().take_while(is_missing));
        for folder in missing.into_iter().rev() {
            match fs::create_dir(folder) {
                Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(failed("create", folder)(cause));
                }
                Err(_) if fs::symlink_metadata(folder).map_err(failed("read", folder))?.is_file() => {
                    return Err(self.clash(folder));
                }
                Ok(()) | Err(_) => {}
            }
            self.folders.insert(folder.to_owned());
        }
        Ok(())
    }

    /// This disk may tell fewer names apart than its system usually does.
    fn clash(&self, path: &Path) -> Problem {
        let name = path.strip_prefix(self.root).unwrap_or(path);
        bad(format!("{name:?} and another entry have names that this disk takes for the same"))
    }

    fn write(&mut self, path: &Path, is_executable: bool, mut contents: impl Read) -> Result<()> {
        let unwritable = failed("write", path);
        let is_first = self.files.insert(path.to_owned());
        let created = if is_first { File::create_new(path) } else { File::create(path) };
        let mut file = created.map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => self.clash(path),
            _ => unwritable(cause),
        })?;
        let mut chunk = vec![0; 1 << 16];
        while let count @ 1.. = contents.read(&mut chunk).map_err(unreadable)? {
            self.written += count as u64;
            if self.written > self.limit {
                return Err(expands_past(self.limit));
            }
            file.write_all(&chunk[..count]).map_err(&unwritable)?;
        }
        if is_executable {
            disk::make_executable(path).map_err(&unwritable)?;
        }
        file.sync_all().map_err(unwritable)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        for (path, attributes) in self.signatures.iter().filter(|(path, _)| self.files.contains(path)) {
            for (name, value) in apple_double::signature(attributes) {
                disk::set_attribute(path, name, value).map_err(failed("write", path))?;
            }
        }
        self.layout.check_links()?;
        let links = std::mem::take(&mut self.links);
        if cfg!(windows) {
            links::copy(&mut self, links)?;
        } else {
            links::make(self.root, &links)?;
        }
        self.folders.iter().try_for_each(|folder| disk::sync_folder(folder).map_err(failed("write", folder)))
    }
}
