//! Finding the old file that a new one is most like, wherever it has been moved.

use std::collections::{BTreeMap, BTreeSet};

/// How many marks stand for a file.
const MARKS: usize = 64;
/// A mark that more files have, such as one of a licence, tells none of them apart.
const MOST_SHARERS: usize = 64;
const SMALL_BYTES: usize = 1024;

/// The lowest hashes of all its runs of eight bytes. Files that are alike share many of them.
fn marks(file: &[u8]) -> BTreeSet<u64> {
    let mut lowest = BTreeSet::new();
    let mut limit = u64::MAX;
    for run in file.array_windows::<8>() {
        let mark = (u64::from_le_bytes(*run) ^ 0x5555_5555_5555_5555).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if mark < limit && lowest.insert(mark) && lowest.len() > MARKS {
            limit = lowest.pop_last().unwrap_or(limit);
        }
    }
    lowest
}

/// A small file counts as alike, since no other could save much.
pub(super) fn are_alike(old: &[u8], new: &[u8]) -> bool {
    new.len() < SMALL_BYTES || marks(old).intersection(&marks(new)).count() >= MARKS / 8
}

/// Each mark of each old file, with that file's number.
#[derive(Default)]
pub(super) struct Kin(BTreeSet<(u64, usize)>);

impl Kin {
    pub(super) fn add(&mut self, number: usize, file: &[u8]) {
        self.0.extend(marks(file).into_iter().map(|mark| (mark, number)));
    }

    pub(super) fn nearest(&self, file: &[u8]) -> Option<usize> {
        let mut votes = BTreeMap::<usize, usize>::new();
        for mark in marks(file) {
            for (_, number) in self.0.range((mark, 0)..=(mark, usize::MAX)).take(MOST_SHARERS) {
                *votes.entry(*number).or_default() += 1;
            }
        }
        votes.into_iter().max_by_key(|(_, count)| *count).map(|(number, _)| number)
    }
}
