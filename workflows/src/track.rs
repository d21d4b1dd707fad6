//! The history of one component on one platform of one channel.

use std::collections::BTreeSet;

use flotilla_compat::Version;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{FileRef, Step};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Track {
    /// Every release ever offered, lowest version first.
    offerings: Vec<Offering>,
    /// What clients may be running: offered or bundled, and not retired since.
    field: BTreeSet<Version>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// May be offered. The highest live release is the baseline, and lower ones are its fallbacks.
    Live,
    Halted,
    Withdrawn,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offering {
    pub version: Version,
    /// The update payload first.
    pub files: Vec<FileRef>,
    /// The entry that last promoted it.
    pub promoted: u64,
    /// When it was first promoted.
    pub at: Timestamp,
    /// When it was last promoted or resumed.
    pub live_at: Timestamp,
    /// Each entry that set its status, oldest first.
    history: Vec<(u64, Status)>,
}

impl Offering {
    pub fn status(&self) -> Status {
        self.history.last().map_or(Status::Withdrawn, |(_, status)| *status)
    }

    /// The entry that gave it its present status.
    pub fn since(&self) -> u64 {
        self.history.last().map_or(self.promoted, |(seq, _)| *seq)
    }

    /// Its status just after entry `seq`, or `None` if it had not been promoted by then.
    pub(crate) fn status_after(&self, seq: u64) -> Option<Status> {
        self.history.iter().rev().find(|(at, _)| *at <= seq).map(|(_, status)| *status)
    }
}

impl Track {
    /// Every release ever offered, lowest version first.
    pub fn offerings(&self) -> &[Offering] {
        &self.offerings
    }

    pub fn offering(&self, version: &Version) -> Option<&Offering> {
        self.position(version).ok().map(|at| &self.offerings[at])
    }

    /// What a client that tells us nothing is offered.
    pub fn baseline(&self) -> Option<&Offering> {
        self.offerings.iter().rev().find(|offering| offering.status() == Status::Live)
    }

    /// The halted releases that would be offered if resumed, highest first.
    pub fn halted(&self) -> impl Iterator<Item = &Offering> {
        let above_baseline =
            self.offerings.iter().rev().take_while(|offering| offering.status() != Status::Live);
        above_baseline.filter(|offering| offering.status() == Status::Halted)
    }

    pub fn field(&self) -> &BTreeSet<Version> {
        &self.field
    }

    fn position(&self, version: &Version) -> Result<usize, usize> {
        self.offerings.binary_search_by(|offering| offering.version.cmp(version))
    }

    /// Replays one step. Returns `None` if it names a release that was never offered here.
    pub(crate) fn apply(&mut self, version: &Version, step: &Step, seq: u64, at: Timestamp) -> Option<()> {
        let status = match step {
            Step::Enter => {
                self.field.insert(version.clone());
                return Some(());
            }
            Step::Retire => {
                self.field.remove(version);
                return Some(());
            }
            Step::Promote(files) => {
                let index = self.position(version).unwrap_or_else(|index| {
                    let (files, history) = (Vec::new(), Vec::new());
                    self.offerings.insert(
                        index,
                        Offering { version: version.clone(), files, promoted: seq, at, live_at: at, history },
                    );
                    index
                });
                self.offerings[index].files.clone_from(files);
                self.offerings[index].promoted = seq;
                self.field.insert(version.clone());
                Status::Live
            }
            Step::Resume => Status::Live,
            Step::Halt => Status::Halted,
            Step::Withdraw => Status::Withdrawn,
        };
        let index = self.position(version).ok()?;
        self.offerings[index].history.push((seq, status));
        if status == Status::Live {
            self.offerings[index].live_at = at;
        }
        Some(())
    }
}
