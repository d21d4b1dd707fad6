//! Unpacking a package without trusting it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};

use flotilla_workflows::{Problem, Result};

use crate::disk::{self, failed};
use crate::lock::Package;

const MAX_ENTRIES: usize = 200_000;
/// Each folder above an entry is remembered by its whole path.
const MAX_PATH_BYTES: usize = 4096;
const MAX_LINK_BYTES: u64 = 4096;

fn bad(why: impl Display) -> Problem {
    Problem::refused("bad_package", format!("it cannot be unpacked: {why}"))
}

/// Unpacks a zip or a .tar.gz into an empty folder. Any other file is placed there as it is.
///
/// A fault of the package is a refusal. Any other error is this machine's.
pub(crate) fn unpack(archive: &Path, package: &Package, into: &Path) -> Result<()> {
    let file = BufReader::new(File::open(archive).map_err(failed("read", archive))?);
    let limit = package.size.saturating_mul(100).saturating_add(64 << 20);
    let mut tree = Tree {
        root: into,
        limit,
        written: 0,
        entries: 0,
        folders: BTreeSet::from([into.to_owned()]),
        links: Vec::new(),
    };
    if package.name.has_extension("zip") {
        tree.zip(file)?;
    } else if package.name.is_tar_gz() {
        tree.tar(flate2::bufread::MultiGzDecoder::new(file))?;
    } else {
        tree.file(package.name.as_str(), 0o755, file)?;
    }
    // A zip made on Windows has no modes.
    for program in package.executable.iter().chain(package.health_check.first()) {
        let path = inside(into, program)?;
        if path.is_file() {
            disk::make_executable(&path).map_err(failed("write", &path))?;
        }
    }
    tree.finish()
}

pub(crate) fn inside(root: &Path, name: &str) -> Result<PathBuf> {
    if name.len() > MAX_PATH_BYTES {
        return Err(bad(format!("{name:.60}... is a path of more than {MAX_PATH_BYTES} bytes")));
    }
    let plain = name.replace('\\', "/");
    let has_drive = plain.get(1..2) == Some(":") || (cfg!(windows) && plain.contains(':'));
    if has_drive || !goes_only_down(Path::new(&plain)) {
        return Err(bad(format!("{name:?} would be outside its folder")));
    }
    Ok(root.join(plain).components().collect())
}

fn goes_only_down(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

struct Tree<'a> {
    root: &'a Path,
    limit: u64,
    written: u64,
    entries: usize,
    folders: BTreeSet<PathBuf>,
    /// Made last, so that nothing is ever written through one.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Tree<'_> {
    fn zip(&mut self, file: BufReader<File>) -> Result<()> {
        let mut archive = zip::ZipArchive::new(file).map_err(bad)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(bad)?;
            let name = entry.name().map_err(bad)?.into_owned();
            if entry.is_dir() {
                self.folder(&name)?;
            } else if entry.is_symlink() {
                self.link(&name, io::read_to_string(entry.take(MAX_LINK_BYTES)).map_err(bad)?.into())?;
            } else {
                self.file(&name, entry.unix_mode().unwrap_or(0), entry)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, stream: impl Read) -> Result<()> {
        // Long names and skipped entries expand too.
        let mut archive = tar::Archive::new(stream.take(self.limit.saturating_add(1 << 20)));
        for entry in archive.entries().map_err(bad)? {
            let entry = entry.map_err(bad)?;
            let name = entry.path().map_err(bad)?.to_string_lossy().into_owned();
            let target = entry.link_name().map_err(bad)?.unwrap_or_default().into_owned();
            let mode = entry.header().mode().unwrap_or(0);
            match entry.header().entry_type() {
                tar::EntryType::Directory => self.folder(&name)?,
                tar::EntryType::Symlink => self.link(&name, target)?,
                tar::EntryType::Link => {
                    let original = inside(self.root, &target.to_string_lossy())?;
                    let path = self.place(&name)?;
                    fs::hard_link(original, path).map_err(|cause| bad(format!("{name:?}: {cause}")))?;
                }
                tar::EntryType::Regular | tar::EntryType::Continuous | tar::EntryType::GNUSparse => {
                    self.file(&name, mode, entry)?
                }
                tar::EntryType::XGlobalHeader => {}
                _ => return Err(bad(format!("{name:?} is neither a file, a folder nor a link"))),
            }
        }
        match archive.into_inner().limit() {
            0 => Err(self.too_large()),
            _ => Ok(()),
        }
    }

    fn too_large(&self) -> Problem {
        bad(format!("it expands to more than {} MiB", self.limit >> 20))
    }

    /// Where an entry goes, with the folders above it made.
    fn place(&mut self, name: &str) -> Result<PathBuf> {
        let path = inside(self.root, name)?;
        let missing = path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(self.root) && !self.folders.contains(*folder));
        let missing = Vec::from_iter(missing.map(Path::to_owned));
        self.entries += 1 + missing.len();
        if self.entries > MAX_ENTRIES {
            return Err(bad(format!("it has more than {MAX_ENTRIES} entries")));
        }
        missing
            .first()
            .map_or(Ok(()), |folder| fs::create_dir_all(folder).map_err(failed("create", folder)))?;
        self.folders.extend(missing);
        Ok(path)
    }

    fn folder(&mut self, name: &str) -> Result<()> {
        let path = self.place(name)?;
        fs::create_dir_all(&path).map_err(failed("create", &path))?;
        self.folders.insert(path);
        Ok(())
    }

    /// Of the mode, only whether it may be run is kept.
    fn file(&mut self, name: &str, mode: u32, mut contents: impl Read) -> Result<()> {
        let path = self.place(name)?;
        let (unwritable, mut chunk) = (failed("write", &path), [0; 1 << 16]);
        let mut file = File::create(&path).map_err(&unwritable)?;
        while let count @ 1.. = contents.read(&mut chunk).map_err(bad)? {
            self.written += count as u64;
            if self.written > self.limit {
                return Err(self.too_large());
            }
            file.write_all(&chunk[..count]).map_err(&unwritable)?;
        }
        if mode & 0o111 != 0 {
            disk::make_executable(&path).map_err(&unwritable)?;
        }
        file.sync_all().map_err(unwritable)
    }

    fn link(&mut self, name: &str, target: PathBuf) -> Result<()> {
        let path = self.place(name)?;
        self.links.push((path, target));
        Ok(())
    }

    fn finish(self) -> Result<()> {
        let root = self.root.canonicalize().map_err(failed("read", self.root))?;
        let refuse = |path: &Path, why: &str| {
            bad(format!("the link {:?} {why}", path.strip_prefix(self.root).unwrap_or(path)))
        };
        for (path, target) in &self.links {
            disk::symlink(target, path).map_err(|cause| match cause.kind() {
                io::ErrorKind::AlreadyExists => refuse(path, "is in the place of another entry"),
                _ => failed("create", path)(cause),
            })?;
        }
        for (path, target) in &self.links {
            let stays =
                path.canonicalize().map_or_else(|_| goes_only_down(target), |real| real.starts_with(&root));
            if !stays || target.has_root() {
                return Err(refuse(path, "leads outside its folder"));
            }
        }
        self.folders.iter().try_for_each(|folder| disk::sync_folder(folder).map_err(failed("write", folder)))
    }
}

#[cfg(test)]
mod tests;
