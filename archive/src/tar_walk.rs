//! Going through a tar.

use std::cell::Cell;
use std::io::{self, Read};

use flotilla_workflows::{Code, Problem, Result};
use tar::EntryType;

use crate::entry::{Contents, Entry, EntryKind, Visit, unreadable};
use crate::limits::{
    Allowance, MAX_LISTED_ENTRIES, MAX_LISTING_BYTES, MAX_TAR_HEADER_BYTES, listing_too_large,
    too_many_entries,
};
use crate::metered::Metered;

/// For an error in the stream around a tar's entries. `form` is like `tar.gz`.
pub fn unreadable_tar(form: &str, cause: &io::Error) -> Problem {
    unreadable(form, "it", cause)
}

/// Shows each entry to `visit`, and stops at the tar's end mark. The entries may come to `limit` bytes.
pub fn walk_tar(form: &str, reader: impl Read, limit: u64, visit: Visit) -> Result<()> {
    let left = Cell::new(MAX_TAR_HEADER_BYTES);
    let broken = |cause: io::Error| {
        if left.get() > 0 {
            return unreadable_tar(form, &cause);
        }
        let message = format!("an entry of it has a header of more than {} MiB", MAX_TAR_HEADER_BYTES >> 20);
        Problem::input(Code::TooLarge, message)
    };
    let mut allowance = Allowance::new(limit);
    let mut listed_bytes = 0;
    let mut archive = tar::Archive::new(Metered { reader, left: &left });
    for (index, entry) in archive.entries().map_err(broken)?.enumerate() {
        let entry = entry.map_err(broken)?;
        let header_bytes = MAX_TAR_HEADER_BYTES - left.replace(u64::MAX);
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        listed_bytes += (name.len() + target.len()) as u64;
        if index >= MAX_LISTED_ENTRIES {
            return Err(too_many_entries());
        }
        if listed_bytes > MAX_LISTING_BYTES {
            return Err(listing_too_large());
        }
        let size = entry.size();
        allowance.take(size.saturating_add(header_bytes))?;

        let is_executable = entry.header().mode().is_ok_and(|mode| mode & 0o111 != 0);
        let kind = match entry.header().entry_type() {
            EntryType::Directory => Some(EntryKind::Folder),
            EntryType::Symlink => Some(EntryKind::Link(target)),
            EntryType::Link => Some(EntryKind::HardLink(target)),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                Some(EntryKind::File { size, is_executable })
            }
            EntryType::XGlobalHeader => None,
            _ => Some(EntryKind::Other),
        };
        let contents = Contents::new(entry, size);
        match kind {
            Some(kind) => contents.show(form, &name, kind, visit)?,
            None => contents.show(form, &name, EntryKind::Other, &mut |_: Entry| Ok(()))?,
        }
        left.set(MAX_TAR_HEADER_BYTES);
    }
    Ok(())
}
