//! How much an archive may hold.

use flotilla_workflows::{Code, Problem};

/// The folders above an entry count too, whether or not the archive lists them.
pub(crate) const MAX_ENTRIES: usize = 200_000;
/// A Mac's tools may add an entry of attributes for each, which is not unpacked.
pub(crate) const MAX_LISTED_ENTRIES: usize = 2 * MAX_ENTRIES;
pub(crate) const MAX_PATH_BYTES: usize = 4096;
/// Parsers hold a listing in memory, such as a zip's directory. The names of a tar may come to as much.
pub const MAX_LISTING_BYTES: u64 = 64 << 20;
/// The parser holds an entry's long name and its extended attributes in memory.
pub(crate) const MAX_TAR_HEADER_BYTES: u64 = 16 << 20;

/// How many bytes the installer unpacks from an archive of this size.
pub fn unpacked_limit(size: u64) -> u64 {
    size.saturating_mul(100).saturating_add(64 << 20)
}

pub fn expands_past(limit: u64) -> Problem {
    Problem::input(Code::ExpandsTooFar, format!("it expands to more than {} MiB", limit >> 20))
}

pub(crate) fn too_many_entries() -> Problem {
    Problem::input(Code::TooLarge, format!("it has more than {MAX_ENTRIES} entries"))
        .hint("leave out what is not needed at run time, or bundle many small files into one")
}

pub(crate) fn listing_too_large() -> Problem {
    Problem::input(Code::TooLarge, format!("its list of entries is over {} MiB", MAX_LISTING_BYTES >> 20))
}

/// What is left of the bytes that an archive may unpack to.
pub(crate) struct Allowance {
    limit: u64,
    used: u64,
}

impl Allowance {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    /// Takes the size that an entry declares, before any of it is read.
    pub(crate) fn take(&mut self, size: u64) -> Result<(), Problem> {
        self.used = self.used.saturating_add(size);
        if self.used > self.limit {
            return Err(expands_past(self.limit));
        }
        Ok(())
    }
}
