//! Going through a zip.

use std::cell::Cell;
use std::io::{self, BufReader, Read, Seek};

use flotilla_workflows::{Problem, Result};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::apple_double;
use crate::entry::{Contents, Entry, EntryKind, Visit, damaged, unreadable};
use crate::limits::{
    Allowance, MAX_ENTRIES, MAX_LISTED_ENTRIES, MAX_LISTING_BYTES, MAX_PATH_BYTES, listing_too_large,
    too_many_entries,
};
use crate::metered::Metered;

const FORM: &str = "zip";

fn broken(what: &str, cause: ZipError) -> Problem {
    match cause {
        ZipError::Io(cause) => unreadable(FORM, what, &cause),
        _ => damaged(FORM, format!("{what} is missing or damaged")),
    }
}

/// Reads the list of entries. The zip may follow other bytes, as it does in a CRX.
pub fn open_zip<R: Read + Seek>(reader: R) -> Result<ZipArchive<R>> {
    ZipArchive::new(reader).map_err(|cause| broken("the list of entries at its end", cause))
}

/// Shows each entry to `visit`, and checks its size and checksum. The entries may come to `limit` bytes.
pub fn walk_zip(reader: impl Read + Seek, limit: u64, visit: Visit) -> Result<()> {
    let left = Cell::new(MAX_LISTING_BYTES);
    let opened = open_zip(Metered { reader: BufReader::new(reader), left: &left });
    let is_past_limit = left.replace(u64::MAX) == 0;
    let mut archive = match opened {
        // A file that is cut short is searched for its list from end to end.
        Ok(_) if is_past_limit => return Err(listing_too_large()),
        other => other?,
    };
    check_listing(&archive, limit)?;
    for index in 0..archive.len() {
        let name = name_of(&archive, index)?;
        let what = format!("its entry {name:.200?}");
        let entry = archive.by_index(index).map_err(|cause| broken(&what, cause))?;
        let size = entry.size();
        if entry.is_dir() {
            visit(Entry { name: &name, kind: EntryKind::Folder, contents: &mut io::empty() })?;
        } else if entry.is_symlink() {
            let target = io::read_to_string(entry.take(MAX_PATH_BYTES as u64));
            let kind = EntryKind::Link(target.map_err(|cause| unreadable(FORM, &what, &cause))?);
            visit(Entry { name: &name, kind, contents: &mut io::empty() })?;
        } else {
            let is_executable = entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
            Contents::new(entry, size).show(FORM, &name, EntryKind::File { size, is_executable }, visit)?;
        }
    }
    Ok(())
}

fn name_of(archive: &ZipArchive<impl Read + Seek>, index: usize) -> Result<String> {
    let fault = |cause| broken("the name of an entry", cause);
    Ok(archive.by_index_data(index).map_err(fault)?.name().map_err(fault)?.into_owned())
}

/// Refuses what the list alone gives away, before anything is unpacked.
fn check_listing(archive: &ZipArchive<impl Read + Seek>, limit: u64) -> Result<()> {
    let mut allowance = Allowance::new(limit);
    let mut unpacked = 0;
    for index in 0..archive.len() {
        let name = name_of(archive, index)?;
        let entry = archive.by_index_data(index).map_err(|cause| broken("its list of entries", cause))?;
        let is_attributes = apple_double::is_sequestered(&name) || apple_double::owner(&name).is_some();
        unpacked += usize::from(!is_attributes);
        if unpacked > MAX_ENTRIES || index >= MAX_LISTED_ENTRIES {
            return Err(too_many_entries());
        }
        allowance.take(entry.size())?;
        let refusal = |why: &str| Problem::input("bad_package", format!("its entry {name:.200?} {why}"));
        if entry.encrypted() {
            return Err(refusal("has a password").hint("zip it again without one"));
        }
        if ![CompressionMethod::Stored, CompressionMethod::Deflated].contains(&entry.compression()) {
            let why = "is packed by a method that updaters do not read, such as Deflate64, bzip2 or LZMA";
            return Err(refusal(why).hint("zip it again with plain Deflate"));
        }
    }
    Ok(())
}
