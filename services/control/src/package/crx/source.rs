//! The files of an extension, by the names that Chromium finds them under.

use std::collections::BTreeMap;
use std::io::BufReader;

use flotilla_archive::open_zip;
use flotilla_workflows::Result;
use zip::ZipArchive;

use crate::package::spool::Reader;
use crate::package::{Spool, bad_package};
use crate::text::read_limited;

pub(super) struct Source<'a> {
    pub(super) archive: ZipArchive<BufReader<Reader<'a>>>,
    /// The place of each entry in the archive. A folder's name ends in `/`.
    pub(super) entries: BTreeMap<String, usize>,
}

impl<'a> Source<'a> {
    /// The zip has been checked already.
    pub(super) fn open(spool: &'a Spool) -> Result<Self> {
        let archive = open_zip(BufReader::new(spool.read()))?;
        let mut entries = BTreeMap::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_data(index).map_err(bad_package)?;
            entries.insert(entry.name().map_err(bad_package)?.trim_start_matches("./").to_owned(), index);
        }
        Ok(Self { archive, entries })
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &String> {
        self.entries.keys().filter(|path| !path.is_empty() && !path.ends_with('/'))
    }

    pub(super) fn has(&self, path: &str) -> bool {
        !path.is_empty() && !path.ends_with('/') && self.entries.contains_key(path)
    }

    pub(super) fn read(&mut self, path: &str, limit: u64) -> Result<Vec<u8>> {
        let index = *self.entries.get(path).ok_or_else(|| bad_package(format!("it has no {path}")))?;
        let entry = self.archive.by_index(index).map_err(std::io::Error::other);
        entry
            .and_then(|entry| read_limited(entry, limit))
            .map_err(|cause| bad_package(format!("cannot read its {path}: {cause}")))
    }
}
