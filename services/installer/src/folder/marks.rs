//! What is known of each set, as empty files named `NUMBER.WORD`.
//!
//! Making one is a single step and takes no lock, so an app can confirm its set during an update.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;

use flotilla_workflows::Result;

use super::{Folder, Place};
use crate::disk::{self, failed};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    /// It has run well.
    Confirmed,
    /// The folder went back from it, so it is no way back for a later set.
    Abandoned,
    /// Each `run` locks this until its own program has run well on the set.
    Trial,
}

impl Mark {
    fn word(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::Abandoned => "abandoned",
            Self::Trial => "trial",
        }
    }
}

/// The number of the set that a file among the marks is about.
pub(super) fn set_of(name: &str) -> Option<u64> {
    let (number, word) = name.split_once('.')?;
    let is_ours = [Mark::Confirmed, Mark::Abandoned, Mark::Trial].iter().any(|mark| mark.word() == word);
    number.parse().ok().filter(|_| is_ours)
}

impl Folder {
    fn mark_path(&self, set: u64, mark: Mark) -> PathBuf {
        self.place(Place::Marks).join(format!("{set}.{}", mark.word()))
    }

    /// Returns the open file, which can be locked.
    pub(crate) fn mark(&self, set: u64, mark: Mark) -> Result<File> {
        let marks = self.place(Place::Marks);
        disk::create_folder(&marks)?;
        let path = self.mark_path(set, mark);
        let opened = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let file = opened.map_err(failed("create", &path))?;
        disk::sync_folder(&marks).map_err(failed("write", &marks))?;
        Ok(file)
    }

    pub(crate) fn has_mark(&self, set: u64, mark: Mark) -> Result<bool> {
        let path = self.mark_path(set, mark);
        fs::exists(&path).map_err(failed("read", &path))
    }

    /// Every number that a set has, or that a mark is still about.
    pub(super) fn numbers_taken(&self) -> Result<BTreeSet<u64>> {
        let mut numbers = self.set_numbers()?;
        numbers.extend(disk::names(&self.place(Place::Marks))?.iter().filter_map(|name| set_of(name)));
        Ok(numbers)
    }
}
