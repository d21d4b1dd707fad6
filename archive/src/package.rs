//! Going through a package as the installer takes it.

use std::io::{BufReader, Read, Seek};

use flotilla_workflows::{FileName, Result};

use crate::entry::{Entry, EntryKind, Visit};
use crate::gzip::Gunzip;
use crate::limits::unpacked_limit;
use crate::tar_walk::walk_tar;
use crate::zip_walk::walk_zip;

/// Shows each entry of a zip or a tar.gz to `visit`. Any other file is its own only entry.
pub fn walk_package(name: &FileName, size: u64, mut package: impl Read + Seek, visit: Visit) -> Result<()> {
    let limit = unpacked_limit(size);
    if name.has_extension("zip") {
        walk_zip(package, limit, visit)
    } else if name.is_tar_gz() {
        walk_tar("tar.gz", Gunzip::new(BufReader::new(package)), limit, visit)
    } else {
        let kind = EntryKind::File { size, is_executable: true };
        visit(Entry { name: name.as_str(), kind, contents: &mut package })
    }
}
