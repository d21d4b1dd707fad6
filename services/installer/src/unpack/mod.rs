//! Unpacking a package without trusting it.

mod apple_double;
mod links;
mod names;
mod tree;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use flotilla_workflows::{Problem, Result};
use zip::result::ZipError;

use crate::disk::{self, failed};
use crate::lock::Package;
use names::bad;
pub(crate) use names::inside;
use tree::{Tree, unreadable};

const MAX_LINK_BYTES: u64 = 4096;

/// Unpacks a zip or a .tar.gz into an empty folder. Any other file is placed there as it is.
///
/// A fault of the package is a refusal. Any other error is this machine's.
pub(crate) fn unpack(archive: &Path, package: &Package, into: &Path) -> Result<()> {
    let file = BufReader::new(File::open(archive).map_err(failed("read", archive))?);
    let mut tree = Tree::new(into, package.size.saturating_mul(100).saturating_add(64 << 20));
    if package.name.has_extension("zip") {
        unzip(&mut tree, file)?;
    } else if package.name.is_tar_gz() {
        untar(&mut tree, flate2::bufread::MultiGzDecoder::new(file))?;
    } else {
        tree.file(package.name.as_str(), 0o755, file)?;
    }
    // A zip made on Windows has no modes.
    for program in package.executable.iter().chain(package.health_check.first()) {
        let path = inside(into, program)?;
        if path.try_exists().map_err(failed("read", &path))? && !disk::is_folder(&path) {
            disk::make_executable(&path).map_err(failed("write", &path))?;
        }
    }
    tree.finish()
}

fn zip_fault(cause: ZipError) -> Problem {
    match cause {
        ZipError::Io(cause) => unreadable(cause),
        other => bad(other),
    }
}

fn unzip(tree: &mut Tree, file: BufReader<File>) -> Result<()> {
    let mut archive = zip::ZipArchive::new(file).map_err(zip_fault)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(zip_fault)?;
        let name = entry.name().map_err(bad)?.into_owned();
        if entry.is_dir() {
            tree.folder(&name)?;
        } else if entry.is_symlink() {
            tree.link(&name, io::read_to_string(entry.take(MAX_LINK_BYTES)).map_err(unreadable)?.into())?;
        } else {
            tree.file(&name, entry.unix_mode().unwrap_or(0), entry)?;
        }
    }
    Ok(())
}

fn untar(tree: &mut Tree, stream: impl Read) -> Result<()> {
    // Long names and skipped entries expand too.
    let mut archive = tar::Archive::new(stream.take(tree.limit.saturating_add(1 << 20)));
    for entry in archive.entries().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = entry.path().map_err(bad)?.to_string_lossy().into_owned();
        let target = entry.link_name().map_err(bad)?.unwrap_or_default().into_owned();
        let mode = entry.header().mode().unwrap_or(0);
        match entry.header().entry_type() {
            tar::EntryType::Directory => tree.folder(&name)?,
            tar::EntryType::Symlink => tree.link(&name, target)?,
            tar::EntryType::Link => tree.hard_link(&name, &target.to_string_lossy())?,
            tar::EntryType::Regular | tar::EntryType::Continuous | tar::EntryType::GNUSparse => {
                tree.file(&name, mode, entry)?;
            }
            tar::EntryType::XGlobalHeader => {}
            _ => return Err(bad(format!("{name:?} is neither a file, a folder nor a link"))),
        }
    }
    match archive.into_inner().limit() {
        0 => Err(tree.too_large()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
