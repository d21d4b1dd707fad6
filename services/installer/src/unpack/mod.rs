//! Unpacking a package without trusting it.

mod links;
mod names;
mod tree;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use flotilla_archive::{Entry, EntryKind, Gunzip, unpacked_limit, walk_tar, walk_zip};
use flotilla_workflows::Result;

use crate::disk::{self, failed};
use crate::lock::Package;
use names::as_refusal;
pub(crate) use names::inside;
use tree::Tree;

/// Unpacks a zip or a .tar.gz into an empty folder. Any other file is placed there as it is.
///
/// A fault of the package is a refusal. Any other error is this machine's.
pub(crate) fn unpack(archive: &Path, package: &Package, into: &Path) -> Result<()> {
    let mut file = File::open(archive).map_err(failed("read", archive))?;
    let limit = unpacked_limit(package.size);
    let mut tree = Tree::new(into, limit);
    let walked = if package.name.has_extension("zip") {
        walk_zip(file, limit, &mut |entry| tree.add(entry))
    } else if package.name.is_tar_gz() {
        walk_tar("tar.gz", Gunzip::new(BufReader::new(file)), limit, &mut |entry| tree.add(entry))
    } else {
        let kind = EntryKind::File { size: package.size, is_executable: true };
        tree.add(Entry { name: package.name.as_str(), kind, contents: &mut file })
    };
    walked.map_err(as_refusal)?;
    // A zip made on Windows has no modes.
    for program in package.executable.iter().chain(package.health_check.first()) {
        let path = inside(into, program)?;
        if path.try_exists().map_err(failed("read", &path))? && !disk::is_folder(&path) {
            disk::make_executable(&path).map_err(failed("write", &path))?;
        }
    }
    tree.finish().map_err(as_refusal)
}

#[cfg(test)]
mod tests;
