//! The files of a release that a channel has promoted.

use super::track::Offering;
use crate::release::{File, Release};

impl Release {
    /// The files that were promoted with it, the update payload first, without deltas that were taken down.
    pub fn files_in<'a>(&'a self, offering: &'a Offering) -> impl Iterator<Item = &'a File> {
        offering
            .files
            .iter()
            .filter_map(|file| self.file(file))
            .filter(|file| !self.is_delta_taken_down(file))
    }

    /// What an updater downloads, as it was promoted.
    pub fn payload_in(&self, offering: &Offering) -> Option<&File> {
        self.file(offering.files.first()?)
    }
}
