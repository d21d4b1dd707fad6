//! The counts of polls, downloads and reports, as they are stored and added up.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};

use super::sample::{Merge, Sample};
use super::trial::{Subject, Trial};
use crate::channel::Catalogue;
use crate::offer::InstallKey;
use crate::problem::{Problem, Result};
use crate::words::serde_as_word;

pub(super) const WEEK: i64 = 7 * 24 * 60 * 60;
/// How many of a component's newest releases keep their samples, on each platform.
const TRIALS: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tally {
    pub(super) channels: BTreeMap<ChannelName, ChannelTally>,
    pub(super) downloads: BTreeMap<ReleaseId, u64>,
    /// The bytes that installers say deltas have spared them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) saved: BTreeMap<ReleaseId, u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChannelTally {
    /// By weeks since 1970. Installs that have gone would otherwise hold their places for ever.
    pub(super) weeks: BTreeMap<i64, Week>,
    pub(super) offers: BTreeMap<ReleaseId, u64>,
    pub(super) trials: BTreeMap<Subject, Trial>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Week {
    pub(super) installs: Sample<Install>,
    /// By the release that the client ran, with or without an id.
    pub(super) polls: BTreeMap<ReleaseId, u64>,
}

/// What it said of versions is dated in Unix milliseconds, since an update and its undoing can fall within a
/// second. Format 1 has seconds there, which rightly count as earlier.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Install {
    /// In Unix seconds.
    pub(super) last: i64,
    pub(super) platform: Option<Platform>,
    /// What places it in rollouts, where that is not what it is counted as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) placed_by: Option<InstallKey>,
    /// Each with the time at which it was last named.
    pub(super) runs: BTreeMap<Name, (i64, Version)>,
    /// What it last reported as failed. It has gone back from that, or never ran it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) left: BTreeMap<Name, (i64, Version)>,
    /// When it last named all that it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) whole_at: Option<i64>,
    /// Set for a cookie that has come with an id. The machine is counted under that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_alias: bool,
}

/// What a client says of an update that it tried. Anyone can send one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub id: String,
    pub channel: ChannelName,
    pub component: Name,
    pub version: Version,
    pub outcome: Outcome,
    /// Without it, the platform is the one that the same id has polled from, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    /// How much less than the whole package it downloaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_saved: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Installed,
    Failed,
}

serde_as_word!(Outcome, "an outcome");

impl Merge for (i64, Version) {
    fn take_in(&mut self, other: Self) {
        if other > *self {
            *self = other;
        }
    }
}

impl Merge for Install {
    fn take_in(&mut self, other: Self) {
        self.last = self.last.max(other.last);
        self.platform = self.platform.max(other.platform);
        self.placed_by = self.placed_by.max(other.placed_by);
        self.runs.take_in(other.runs);
        self.left.take_in(other.left);
        self.whole_at = self.whole_at.max(other.whole_at);
        self.is_alias |= other.is_alias;
    }
}

impl Merge for Week {
    fn take_in(&mut self, other: Self) {
        self.installs.take_in(other.installs);
        self.polls.take_in(other.polls);
    }
}

impl Merge for ChannelTally {
    fn take_in(&mut self, other: Self) {
        self.weeks.take_in(other.weeks);
        self.offers.take_in(other.offers);
        self.trials.take_in(other.trials);
    }
}

impl ChannelTally {
    pub(super) fn week(&mut self, now: i64) -> &mut Week {
        self.weeks.entry(now / WEEK).or_default()
    }

    /// `None` if the release has since gone into another round.
    pub(super) fn trial(&mut self, subject: Subject, round: u64) -> Option<&mut Trial> {
        let trial = self.trials.entry(subject).or_default();
        trial.take_in(Trial { round, ..Trial::default() });
        (trial.round == round).then_some(trial)
    }
}

pub(super) fn key_of(id: &str) -> Result<InstallKey> {
    InstallKey::of(id).ok_or_else(|| Problem::input("bad_input", "a report needs the install's id"))
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        self.channels.is_empty() && self.downloads.is_empty() && self.saved.is_empty()
    }

    pub(super) fn channel(&mut self, name: &ChannelName) -> &mut ChannelTally {
        self.channels.entry(name.clone()).or_default()
    }

    pub fn download(&mut self, release: &ReleaseId) {
        self.downloads.entry(release.clone()).or_default().take_in(1);
    }

    /// Counts a report, if it is about something that the channel has offered.
    pub fn report(&mut self, catalogue: &Catalogue, report: &Report, now: Timestamp) -> Result<()> {
        let Report { component, version, outcome, .. } = report;
        let install = key_of(&report.id)?;
        let subject = Subject::new(&ReleaseId::new(component, version), report.platform);
        let round = catalogue.components.get(component).and_then(|listing| subject.round(listing));
        let unknown = || {
            Problem::input("unknown_release", format!("{} has never offered {subject}", catalogue.channel))
        };
        let round = round.ok_or_else(unknown)?;

        if let Some((claimed, release)) = report.bytes_saved.zip(catalogue.release(component, version)) {
            let largest = release.files.iter().map(|file| file.size).max().unwrap_or(0);
            self.saved.entry(release.id.clone()).or_default().take_in(claimed.min(largest));
        }
        let channel = self.channel(&catalogue.channel);
        if let Some(trial) = channel.trial(subject, round) {
            trial.reports.add(install, || *outcome);
        }
        let said = BTreeMap::from([(component.clone(), (now.as_millisecond(), version.clone()))]);
        let seen = Install { last: now.as_second(), platform: report.platform, ..Install::default() };
        channel.week(now.as_second()).installs.add(install, || match outcome {
            Outcome::Installed => Install { runs: said, ..seen },
            Outcome::Failed => Install { left: said, ..seen },
        });
        Ok(())
    }

    /// Takes in another tally, and lets go of what is too old to be asked about.
    pub fn absorb(&mut self, other: Self, now: Timestamp) {
        self.channels.take_in(other.channels);
        self.downloads.take_in(other.downloads);
        self.saved.take_in(other.saved);
        for channel in self.channels.values_mut() {
            channel.weeks.retain(|week, _| *week >= now.as_second() / WEEK - 1);
            let tried = Vec::from_iter(channel.trials.keys().cloned());
            for id in tried.chunk_by(Subject::is_in_line_with).flat_map(|own| own.iter().rev().skip(TRIALS)) {
                channel.trials.remove(id);
            }
        }
    }

    /// The sampled installs of a channel, those that have gone quiet included.
    pub(super) fn installs(&self, channel: &ChannelName) -> Sample<Install> {
        let mut all = Sample::default();
        self.channels
            .get(channel)
            .into_iter()
            .flat_map(|own| own.weeks.values())
            .for_each(|week| all.take_in(week.installs.clone()));
        all
    }
}

impl Install {
    pub(super) fn is_active(&self, now: Timestamp) -> bool {
        !self.is_alias && self.last >= now.as_second() - WEEK
    }

    pub(super) fn have(&self) -> BTreeMap<Name, Version> {
        let still_runs = |(name, (named, version)): &(&Name, &(i64, Version))| {
            let has_left = self.left.get(*name).is_some_and(|(at, left)| at >= named && left == version);
            !has_left && Some(*named) >= self.whole_at
        };
        self.runs
            .iter()
            .filter(still_runs)
            .map(|(name, (_, version))| (name.clone(), version.clone()))
            .collect()
    }
}
