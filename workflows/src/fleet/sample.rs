//! A fair sample of installs that is the same wherever it is taken.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::offer::InstallKey;

/// Counts are exact below this many installs, and above it have a standard error of about 2%.
pub(super) const KEPT: usize = 2000;

/// Takes in what was seen elsewhere. The order must not matter.
pub(super) trait Merge {
    fn take_in(&mut self, other: Self);
}

impl Merge for u64 {
    fn take_in(&mut self, other: Self) {
        *self = self.saturating_add(other);
    }
}

impl<K: Ord, V: Merge> Merge for BTreeMap<K, V> {
    fn take_in(&mut self, other: Self) {
        other.into_iter().for_each(|(key, value)| merge_at(self, key, value));
    }
}

fn merge_at<K: Ord, V: Merge>(map: &mut BTreeMap<K, V>, key: K, value: V) {
    match map.get_mut(&key) {
        Some(held) => held.take_in(value),
        None => drop(map.insert(key, value)),
    }
}

/// The installs with the lowest keys. One that is among the lowest of the whole fleet is among the
/// lowest on every replica too, so its record is complete once the samples are merged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Sample<T>(BTreeMap<InstallKey, T>);

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Merge> Sample<T> {
    /// The highest key that still gets in, if the sample is full.
    pub(super) fn limit(&self) -> Option<InstallKey> {
        self.0.last_key_value().filter(|_| self.0.len() >= KEPT).map(|(key, _)| *key)
    }

    /// Returns a key above which none will ever get in.
    pub(super) fn add(&mut self, key: InstallKey, record: impl FnOnce() -> T) -> InstallKey {
        let limit = self.limit().unwrap_or(InstallKey::HIGHEST);
        if key <= limit {
            merge_at(&mut self.0, key, record());
            if self.0.len() > KEPT {
                self.0.pop_last();
            }
        }
        limit
    }

    pub(super) fn has(&self, key: InstallKey) -> bool {
        self.0.contains_key(&key)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Takes in another sample, and returns the records that it has changed here.
    pub(super) fn learn(&mut self, other: &Self) -> Self
    where
        T: Copy + PartialEq,
    {
        let mut news = Self::default();
        for (key, record) in other.iter() {
            let before = self.0.get(&key).copied();
            self.add(key, || *record);
            if self.0.get(&key) != before.as_ref() {
                news.add(key, || *record);
            }
        }
        news
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (InstallKey, &T)> {
        self.0.iter().map(|(key, record)| (*key, record))
    }

    /// How many installs `sampled` of these stand for.
    pub(super) fn estimate(&self, sampled: usize) -> u64 {
        let covered = self.limit().map_or(1.0, |limit| (limit.0 as f64 + 1.0) / u64::MAX as f64);
        (sampled as f64 / covered).round() as u64
    }
}

impl<T: Merge> Merge for Sample<T> {
    fn take_in(&mut self, other: Self) {
        for (key, record) in other.0 {
            self.add(key, || record);
        }
    }
}
