//! The history of one component on one platform of one channel.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::Version;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::share::Share;
use super::step::{Judgement, Step};
use crate::config::Percent;
use crate::release::FileRef;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Track {
    /// Every release ever offered, lowest version first.
    offerings: Vec<Offering>,
    /// What clients may be running: offered or bundled, and not retired since.
    field: BTreeSet<Version>,
    /// When a version last came into the field without being promoted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    entered: BTreeMap<Version, Timestamp>,
    /// Imported items of other Sparkle channels. `None` for one that was taken off.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) opt_ins: BTreeMap<Version, Option<FileRef>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// May be offered. The highest live release at 100% is the baseline, and lower ones are its fallbacks.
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
    pub share: Share,
    /// When its present soak began.
    pub shared_at: Timestamp,
    /// The entry that began its rollout, which orders the installs afresh.
    pub(crate) cohort: u64,
    /// The entry since which evidence counts against it: it was promoted, resumed or narrowed then.
    pub round: u64,
    /// Set while it is withdrawn, if clients that can go down are told to leave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recall: Option<Recall>,
    /// Whether it is offered only where it is known to fit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) may_be_held: bool,
    /// Of its present round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) judgement: Option<Judgement>,
    /// Each entry that set its status or its share, oldest first.
    pub(crate) history: Vec<(u64, Status, Percent)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recall {
    pub(crate) entry: u64,
    pub(crate) rebuild_as: Version,
}

/// Why a release reaches fewer clients than it once did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) struct Stop {
    pub(crate) how: Stopped,
    pub(crate) entry: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) enum Stopped {
    Halted,
    Withdrawn,
    Narrowed,
}

impl Offering {
    pub(crate) fn stop(&self) -> Option<Stop> {
        let how = match self.status() {
            Status::Halted => Stopped::Halted,
            Status::Withdrawn => Stopped::Withdrawn,
            Status::Live if self.is_narrowed() => Stopped::Narrowed,
            Status::Live => return None,
        };
        Some(Stop { how, entry: self.since() })
    }

    /// Whether its share is smaller than one that it has had in this rollout.
    fn is_narrowed(&self) -> bool {
        self.percents_from(self.cohort).any(|percent| percent > self.share.percent)
    }

    /// How each entry that changed it left it, oldest first.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = (u64, Status, Percent)> {
        // A promotion passes through 100% on its way to its share, so only the end of each entry counts.
        self.history.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last).copied()
    }

    /// The percentages that entry `seq`, and the later ones, have left it at.
    pub(crate) fn percents_from(&self, seq: u64) -> impl Iterator<Item = Percent> {
        self.steps().filter(move |(at, ..)| *at >= seq).map(|(.., percent)| percent)
    }

    /// The last entry that halted or withdrew it, whatever came of it since.
    pub(crate) fn last_stopped(&self) -> Option<u64> {
        self.history.iter().rev().find(|(_, status, _)| *status != Status::Live).map(|(seq, ..)| *seq)
    }

    pub fn status(&self) -> Status {
        self.history.last().map_or(Status::Withdrawn, |(_, status, _)| *status)
    }

    /// The entry that gave it its present status and share.
    pub fn since(&self) -> u64 {
        self.history.last().map_or(self.promoted, |(seq, ..)| *seq)
    }

    /// Whether a rescue tells the clients that can go down to leave it.
    pub fn is_recalled(&self) -> bool {
        self.recall.is_some()
    }

    pub fn is_partial(&self) -> bool {
        self.share.percent < Percent::ALL
    }

    /// When its ramp takes the next step.
    pub fn next_step_at(&self) -> Option<Timestamp> {
        Some(self.share.ramp.first()?.after.after(self.shared_at))
    }

    /// How it stood just after entry `seq`, or `None` if it had not been promoted by then.
    pub(crate) fn after(&self, seq: u64) -> Option<(Status, Percent)> {
        self.history.iter().rev().find(|(at, ..)| *at <= seq).map(|(_, status, percent)| (*status, *percent))
    }

    /// Whether an entry after `seq` halted or withdrew it, whatever came of it since.
    pub(crate) fn was_stopped_after(&self, seq: u64) -> bool {
        self.last_stopped() > Some(seq)
    }

    /// Whether entry `seq`, or a later one, made it live or changed its share.
    pub(crate) fn was_offered_from(&self, seq: u64) -> bool {
        self.history.iter().any(|(at, status, _)| *at >= seq && *status == Status::Live)
    }

    fn new(version: &Version, seq: u64, at: Timestamp) -> Self {
        Self {
            version: version.clone(),
            files: Vec::new(),
            promoted: seq,
            at,
            live_at: at,
            share: Share::fixed(Percent::ALL),
            shared_at: at,
            cohort: seq,
            round: seq,
            recall: None,
            may_be_held: false,
            judgement: None,
            history: Vec::new(),
        }
    }

    fn apply(&mut self, step: &Step, seq: u64, at: Timestamp) {
        let mut status = self.status();
        if let Step::Promote(files) = step {
            self.cohort = if status == Status::Withdrawn { seq } else { self.cohort };
            (self.files, self.promoted, self.share) = (files.clone(), seq, Share::fixed(Percent::ALL));
            self.may_be_held = false;
        }
        match step {
            Step::Promote(_) | Step::Resume => {
                (status, self.recall) = (Status::Live, None);
                (self.live_at, self.shared_at, self.round) = (at, at, seq);
                self.judgement = None;
            }
            Step::Roll(share) => {
                if share.percent < self.share.percent {
                    self.round = seq;
                    self.judgement = None;
                }
                (self.share, self.shared_at) = (share.clone(), at);
            }
            Step::Halt => status = Status::Halted,
            Step::Withdraw => status = Status::Withdrawn,
            Step::Recall { rebuild_as } => {
                return self.recall = Some(Recall { entry: seq, rebuild_as: rebuild_as.clone() });
            }
            Step::Hold => return self.may_be_held = true,
            Step::Open => {
                self.may_be_held = false;
                self.shared_at = if self.is_partial() { self.shared_at } else { at };
                return;
            }
            Step::Judge(judgement) => return self.judgement = Some(*judgement),
            Step::Enter | Step::Retire | Step::List(_) | Step::Unlist => return,
        }
        self.history.push((seq, status, self.share.percent));
    }
}

impl Track {
    /// A track of which only the offerings are known, lowest version first.
    pub(crate) fn of(offerings: Vec<Offering>) -> Self {
        Self { offerings, ..Self::default() }
    }

    /// Every release ever offered, lowest version first.
    pub fn offerings(&self) -> &[Offering] {
        &self.offerings
    }

    pub fn offering(&self, version: &Version) -> Option<&Offering> {
        self.position(version).ok().map(|at| &self.offerings[at])
    }

    /// The live releases, highest first.
    pub(crate) fn live(&self) -> impl Iterator<Item = &Offering> {
        self.offerings.iter().rev().filter(|offering| offering.status() == Status::Live)
    }

    /// What a client that tells us nothing is offered.
    pub fn baseline(&self) -> Option<&Offering> {
        self.live().find(|offering| !offering.is_partial())
    }

    /// The release above the baseline that some clients are offered.
    pub fn rolling(&self) -> Option<&Offering> {
        self.top().filter(|offering| offering.is_partial())
    }

    /// What everyone is offered once the rollout, if there is one, has ended.
    pub fn top(&self) -> Option<&Offering> {
        self.live().next()
    }

    /// Whether a higher release went live before this one reached everyone. It is then no fallback.
    pub(crate) fn has_overtaken(&self, offering: &Offering) -> bool {
        offering.is_partial() && self.top().is_some_and(|top| top.version > offering.version)
    }

    /// The halted releases that would be offered if resumed, highest first.
    pub fn halted(&self) -> impl Iterator<Item = &Offering> {
        let above_top = self.offerings.iter().rev().take_while(|offering| offering.status() != Status::Live);
        above_top.filter(|offering| offering.status() == Status::Halted)
    }

    /// Whether a higher release has taken its place since it was last stopped.
    pub(crate) fn has_replaced(&self, offering: &Offering) -> bool {
        let mut higher = self.offerings.iter().rev().take_while(|other| other.version > offering.version);
        higher.any(|other| other.status() != Status::Withdrawn && other.promoted >= offering.since())
    }

    /// [`Track::halted`], and then the halted fallbacks and stepping stones that nothing has replaced.
    pub fn standing_halts(&self) -> impl Iterator<Item = &Offering> {
        let below_top = self.offerings.iter().rev().skip_while(|offering| offering.status() != Status::Live);
        self.halted().chain(below_top.filter(|one| one.status() == Status::Halted && !self.has_replaced(one)))
    }

    pub fn field(&self) -> &BTreeSet<Version> {
        &self.field
    }

    /// The versions that were in the field, and have left it.
    pub fn retired(&self) -> impl Iterator<Item = &Version> {
        let offered = self.offerings.iter().map(|offering| &offering.version);
        let ever = BTreeSet::from_iter(offered.chain(self.entered.keys()));
        ever.into_iter().filter(|version| !self.field.contains(*version))
    }

    /// Whether a version that it has never offered could still reach most of its clients: all that
    /// lies above it is a rollout that has not ended.
    pub(crate) fn has_room_beneath_rollout(&self, version: &Version) -> bool {
        let mut higher = self.offerings.iter().rev().take_while(|other| other.version > *version).peekable();
        let is_unfinished = |other: &Offering| {
            other.status() != Status::Withdrawn
                && other.percents_from(0).all(|percent| percent < Percent::ALL)
        };
        higher.peek().is_some() && higher.all(is_unfinished)
    }

    /// The same, for a version that is also above the baseline.
    pub(crate) fn would_be_fix(&self, version: &Version) -> bool {
        self.has_room_beneath_rollout(version)
            && self.baseline().is_none_or(|baseline| baseline.version < *version)
    }

    /// These offerings, and those of a parent that they do not replace, up to `ceiling`.
    pub(super) fn over(&self, parent: &Self, ceiling: Option<&Version>) -> Self {
        let is_inherited = |version: &Version| {
            self.offering(version).is_none() && ceiling.is_none_or(|ceiling| version <= ceiling)
        };
        let mut all = self.clone();
        all.offerings.extend(parent.offerings.iter().filter(|one| is_inherited(&one.version)).cloned());
        all.offerings.sort_by(|a, b| a.version.cmp(&b.version));
        for version in parent.field.iter().filter(|version| is_inherited(version)) {
            all.field.extend((!self.entered.contains_key(version)).then(|| version.clone()));
        }
        for (version, at) in &parent.entered {
            all.entered.entry(version.clone()).or_insert(*at);
        }
        for (version, file) in &parent.opt_ins {
            all.opt_ins.entry(version.clone()).or_insert_with(|| file.clone());
        }
        all
    }

    /// Takes over what `whole` knows of a version, so that it can be moved here.
    pub(crate) fn adopt(&mut self, whole: &Self, version: &Version) {
        if let (Err(index), Some(offering)) = (self.position(version), whole.offering(version)) {
            self.offerings.insert(index, offering.clone());
        }
        self.entered.extend(whole.entered(version).map(|at| (version.clone(), at)));
        self.field.extend(whole.field.get(version).cloned());
    }

    /// What had reached everyone by `time`, and has stood so or been stopped since.
    pub(crate) fn settled_by(&self, time: Timestamp) -> Self {
        let mut track = self.clone();
        track.offerings.retain(|offering| offering.shared_at <= time && !offering.is_partial());
        let left_out =
            Vec::from_iter(self.offerings.iter().filter(|one| track.offering(&one.version).is_none()));
        track.field.retain(|version| left_out.iter().all(|offering| offering.version != *version));
        track.field.extend(track.baseline().map(|baseline| baseline.version.clone()));
        track
    }

    /// Offers a release to nobody, in this copy alone.
    pub(super) fn hide(&mut self, version: &Version) {
        if let Ok(index) = self.position(version) {
            self.offerings[index].share = Share::fixed(Percent(0));
        }
    }

    pub(super) fn entered(&self, version: &Version) -> Option<Timestamp> {
        self.entered.get(version).copied()
    }

    fn position(&self, version: &Version) -> Result<usize, usize> {
        // Counting a poll asks for the newest, and must not slow down as the history grows.
        match self.offerings.last() {
            Some(newest) if newest.version == *version => Ok(self.offerings.len() - 1),
            _ => self.offerings.binary_search_by(|offering| offering.version.cmp(version)),
        }
    }

    /// Replays one step. Returns `None` if it names a release that was never offered here.
    pub(crate) fn apply(&mut self, version: &Version, step: &Step, seq: u64, at: Timestamp) -> Option<()> {
        match step {
            Step::Enter => {
                self.field.insert(version.clone());
                self.entered.insert(version.clone(), at);
            }
            Step::Retire => drop(self.field.remove(version)),
            Step::List(file) => drop(self.opt_ins.insert(version.clone(), Some(file.clone()))),
            Step::Unlist => drop(self.opt_ins.insert(version.clone(), None)),
            Step::Promote(_) => {
                self.opt_ins.remove(version);
                let index = self.position(version).unwrap_or_else(|index| {
                    self.offerings.insert(index, Offering::new(version, seq, at));
                    index
                });
                self.offerings[index].apply(step, seq, at);
                self.field.insert(version.clone());
                // An overtaken ramp must not leap ahead if this release is rolled back.
                self.offerings[..index]
                    .iter_mut()
                    .for_each(|lower| lower.share = Share::fixed(lower.share.percent));
            }
            _ => {
                let index = self.position(version).ok()?;
                self.offerings[index].apply(step, seq, at);
            }
        }
        Some(())
    }
}
