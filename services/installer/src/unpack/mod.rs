//! Unpacking a package without trusting it.

mod links;
mod names;
mod tree;

use std::fs::File;
use std::path::Path;

use flotilla_archive::{Visit, unpacked_limit, walk_package};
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
    let file = File::open(archive).map_err(failed("read", archive))?;
    unpack_entries(package, into, |visit| walk_package(&package.name, package.size, file, visit))
}

/// Writes the entries that `walk` shows into an empty folder.
pub(crate) fn unpack_entries(
    package: &Package,
    into: &Path,
    walk: impl FnOnce(Visit) -> Result<()>,
) -> Result<()> {
    let mut tree = Tree::new(into, unpacked_limit(package.size));
    walk(&mut |entry| tree.add(entry)).map_err(as_refusal)?;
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
