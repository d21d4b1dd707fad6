//! Reading archives without trusting them.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use flotilla_signing::{Counted, Progress};
use flotilla_workflows::{Code, Problem, Result};
use zip::ZipArchive;

use super::metered::Metered;
use super::spool::Reader;
use super::{Spool, bad_package};
use crate::text::read_limited;

const MAX_UNPACKED_BYTES: u64 = 64 << 30;
const MAX_PATH_BYTES: usize = 4096;
/// The parser holds an entry's long name and its extended attributes in memory.
const MAX_TAR_HEADER_BYTES: u64 = 16 << 20;
pub(super) const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// A zip whose every entry unpacks to what it claims.
pub(super) struct Zip<'a> {
    pub(super) archive: ZipArchive<BufReader<Reader<'a>>>,
    /// The entries that are not folders.
    pub(super) files: Vec<String>,
}

fn damaged(what: &str, cause: impl std::fmt::Display) -> Problem {
    bad_package(format!("it is not a complete, readable {what} ({cause})"))
        .hint(format!("it must be a {what}; if it is one, it may be cut short"))
}

fn check_path(path: &str) -> Result<()> {
    if path.len() > MAX_PATH_BYTES {
        let message = format!("its entry {path:.60}... has a path of more than {MAX_PATH_BYTES} bytes");
        return Err(Problem::input(Code::TooLarge, message));
    }
    let escapes = path.starts_with(['/', '\\'])
        || path.split(['/', '\\']).any(|part| part == "..")
        || path.get(1..2) == Some(":");
    if escapes {
        Err(bad_package(format!("its entry {path:?} would be unpacked outside the folder")))
    } else {
        Ok(())
    }
}

/// Opens a zip, which may follow a CRX header, and checks every entry's path and checksum.
pub(super) fn checked_zip<'a>(spool: &'a Spool, progress: &dyn Progress) -> Result<Zip<'a>> {
    let broken = |cause: zip::result::ZipError| damaged("zip", cause);
    let mut archive = ZipArchive::new(BufReader::new(spool.read())).map_err(broken)?;
    let mut total = 0u64;
    for index in 0..archive.len() {
        total = total.saturating_add(archive.by_index_data(index).map_err(broken)?.size());
    }
    if total > MAX_UNPACKED_BYTES {
        return Err(Problem::input(
            Code::TooLarge,
            format!("it unpacks to more than {} GiB", MAX_UNPACKED_BYTES >> 30),
        ));
    }
    progress.begin("checking the archive", total);
    let mut files = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(broken)?;
        let name = entry.name().map_err(broken)?.into_owned();
        let size = entry.size();
        let is_folder = entry.is_dir();
        check_path(&name)?;
        let unpacked = io::copy(&mut Counted(entry.take(size + 1), progress), &mut io::sink());
        if unpacked.map_err(|cause| damaged("zip", format!("{name}: {cause}")))? != size {
            return Err(damaged("zip", format!("{name} has the wrong size")));
        }
        files.extend((!is_folder).then_some(name));
    }
    if files.is_empty() {
        return Err(bad_package("it is a zip with no files in it"));
    }
    Ok(Zip { archive, files })
}

/// One entry of a tar that is not a folder.
pub(super) struct Member<'a> {
    pub(super) path: String,
    /// Whether it is a plain file with something in it.
    pub(super) is_plain: bool,
    pub(super) contents: &'a mut dyn Read,
}

/// Shows each member of a .tar.gz to `visit`, and checks the archive to its last byte.
pub(super) fn walk_tar_gz(
    spool: &Spool,
    progress: &dyn Progress,
    mut visit: impl FnMut(Member) -> Result<()>,
) -> Result<()> {
    let left = Cell::new(MAX_TAR_HEADER_BYTES);
    let broken = |cause: io::Error| {
        if left.get() > 0 {
            return damaged("tar.gz", cause);
        }
        let message = format!("an entry of it has a header of more than {} MiB", MAX_TAR_HEADER_BYTES >> 20);
        Problem::input(Code::TooLarge, message)
    };
    progress.begin("checking the archive", spool.size);
    let compressed = Counted(spool.read(), progress);
    let unpacked = flate2::read::MultiGzDecoder::new(compressed).take(MAX_UNPACKED_BYTES);
    let mut archive = tar::Archive::new(Metered { reader: unpacked, left: &left });
    for entry in archive.entries().map_err(broken)? {
        let mut entry = entry.map_err(broken)?;
        left.set(u64::MAX);
        let kind = entry.header().entry_type();
        let path = entry.path().map_err(broken)?.to_string_lossy().into_owned();
        if !kind.is_dir() && !kind.is_pax_global_extensions() {
            check_path(&path)?;
            visit(Member { path, is_plain: kind.is_file() && entry.size() > 0, contents: &mut entry })?;
        }
        // What is left of a sparse file is not read, since its holes could be of any size.
        let unread = if kind.is_gnu_sparse() {
            entry.header().entry_size().map_err(broken)?
        } else {
            io::copy(&mut entry, &mut io::sink()).map(|_| 0).map_err(broken)?
        };
        left.set(MAX_TAR_HEADER_BYTES.saturating_add(unread));
    }
    // The gzip checksum comes after the last entry.
    io::copy(&mut archive.into_inner().reader, &mut io::sink()).map(drop).map_err(broken)
}

impl Zip<'_> {
    /// Reads a small entry, such as a manifest.
    pub(super) fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        let entry = self.archive.by_name(name).map_err(io::Error::other);
        entry
            .and_then(|entry| read_limited(entry, MAX_MANIFEST_BYTES))
            .map_err(|cause| bad_package(format!("cannot read its {name}: {cause}")))
    }
}
