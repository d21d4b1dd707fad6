//! Adding up the stored counts.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_workflows::fleet::{Part, Tally};
use flotilla_workflows::{Code, Problem, Result};
use jiff::Timestamp;

use super::file::{CountFile, FOLDER, part_name};
use super::{note, pulse};
use crate::backend::{Stat, Store};

const AT_ONCE: usize = 16;

/// The files of `parts`. One of format 1 holds something of each.
fn keys(store: &Store, parts: &[Part]) -> Result<Vec<String>> {
    let names = BTreeSet::from_iter(parts.iter().map(Part::to_string));
    let mut keys = store.list(FOLDER, "")?;
    keys.retain(|key| {
        key != pulse::KEY
            && !note::ALL.contains(&key.as_str())
            && part_name(key).is_none_or(|part| names.contains(part))
    });
    Ok(keys)
}

/// Returns a problem for each file that had to be left out.
fn add_files(sum: &mut Tally, store: &Store, keys: &[String], now: Timestamp) -> Result<Vec<Problem>> {
    let mut faults = Vec::new();
    for keys in keys.chunks(AT_ONCE) {
        for file in store.each(keys, |key| CountFile::read(store, key)) {
            match file {
                Ok((file, _)) => sum.absorb(file.tally, now),
                Err(cause) if cause.is(Code::Io) => return Err(cause),
                Err(cause) => faults.push(cause),
            }
        }
    }
    Ok(faults)
}

/// The counts of every replica, in at least `parts`, and a problem for each file that was left out.
pub fn read_counts(store: &Store, parts: &[Part], now: Timestamp) -> Result<(Tally, Vec<Problem>)> {
    let mut sum = Tally::default();
    let faults = add_files(&mut sum, store, &keys(store, parts)?, now)?;
    Ok((sum, faults))
}

/// Follows parts that hold only samples, and reads a file again only when it has changed.
#[derive(Default)]
pub struct SampleWatch {
    /// A sample takes an install once, so a file that has changed is simply added again.
    sum: Tally,
    added: BTreeMap<String, Option<Stat>>,
}

impl SampleWatch {
    pub fn refresh(&mut self, store: &Store, parts: &[Part], now: Timestamp) -> Result<&Tally> {
        let keys = keys(store, parts)?;
        // What a deleted file held must stop counting.
        if self.added.keys().any(|key| !keys.contains(key)) {
            *self = Self::default();
        }
        let mut present = BTreeMap::new();
        for keys in keys.chunks(AT_ONCE) {
            for (key, stat) in keys.iter().zip(store.each(keys, |key| store.stat(key))) {
                present.insert(key.clone(), stat?);
            }
        }
        // A bucket dates files to the second, which could hide the second of two quick writes of new reports.
        let newest = Part::NEW_REPORTS.to_string();
        let has_changed =
            |key: &String| self.added.get(key) != present.get(key) || part_name(key) == Some(&newest);
        let changed = Vec::from_iter(keys.into_iter().filter(has_changed));
        // `flotilla fleet` names the files that are damaged.
        add_files(&mut self.sum, store, &changed, now)?;
        self.added = present;
        Ok(&self.sum)
    }
}
