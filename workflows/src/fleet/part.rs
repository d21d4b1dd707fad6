//! Cutting a tally into parts that are stored apart, so that no write has to repeat the whole.

use std::collections::BTreeMap;
use std::fmt;

use flotilla_compat::ChannelName;

use super::tally::{ChannelTally, Tally};
use super::trial::{Subject, Trial};

/// How many records each tier of reports holds before it empties into the next. The last has no bound.
const TIER_SIZES: [usize; 5] = [100, 600, 3_600, 20_000, 100_000];
/// Fewer records of earlier releases than this are not worth a part of their own.
const FEWEST_MOVED: usize = 20_000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A copy of the reports that automatic halts go by. New ones enter tier 0, which is so small
    /// that it can be written every few seconds.
    Reports {
        tier: usize,
    },
    Downloads,
    /// What a channel's installs run, with its polls and offers.
    Installs(ChannelName),
    /// How a channel's releases fare.
    Trials(ChannelName),
    /// The trials of releases that a higher one has followed. They hardly change any more.
    EarlierTrials(ChannelName),
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reports { tier } => write!(f, "reports-{tier}"),
            Self::Downloads => write!(f, "downloads"),
            Self::Installs(channel) => write!(f, "installs-{channel}"),
            Self::Trials(channel) => write!(f, "trials-{channel}"),
            Self::EarlierTrials(channel) => write!(f, "earlier-trials-{channel}"),
        }
    }
}

impl Part {
    pub const NEW_REPORTS: Self = Self::Reports { tier: 0 };

    /// The parts that [`Tally::alarms`] needs for these channels.
    pub fn for_alarms(channels: &[ChannelName]) -> Vec<Self> {
        let mut parts = Vec::from_iter((0..=TIER_SIZES.len()).map(|tier| Self::Reports { tier }));
        parts.extend(channels.iter().cloned().map(Self::Trials));
        parts.extend(channels.iter().cloned().map(Self::EarlierTrials));
        parts
    }

    /// Every part that holds something about these channels.
    pub fn all(channels: &[ChannelName]) -> Vec<Self> {
        let mut parts = Self::for_alarms(channels);
        parts.extend(channels.iter().cloned().map(Self::Installs));
        parts.push(Self::Downloads);
        parts
    }

    /// Whether adding the same tally twice would count it twice. A sample takes an install only once.
    pub fn holds_sums(&self) -> bool {
        matches!(self, Self::Downloads | Self::Installs(_))
    }

    /// Takes out of this part's tally what has outgrown it, and names the part where that belongs.
    pub fn spill(&self, tally: &mut Tally) -> Option<(Self, Tally)> {
        match self {
            Self::Reports { tier } => {
                tally.drop_earlier_trials();
                let records: usize = tally.channels.values().map(|own| records(&own.trials)).sum();
                let is_full = records > *TIER_SIZES.get(*tier)?;
                is_full.then(|| (Self::Reports { tier: tier + 1 }, std::mem::take(tally)))
            }
            Self::Trials(channel) => {
                let own = tally.channels.get_mut(channel)?;
                let mut trials = own.take_earlier_trials();
                if records(&trials) < FEWEST_MOVED.max(records(&own.trials) / 2) {
                    own.trials.append(&mut trials);
                    return None;
                }
                let earlier = Tally::of_channel(channel, ChannelTally { trials, ..ChannelTally::default() });
                Some((Self::EarlierTrials(channel.clone()), earlier))
            }
            Self::Downloads | Self::Installs(_) | Self::EarlierTrials(_) => None,
        }
    }
}

fn records(trials: &BTreeMap<Subject, Trial>) -> usize {
    let of = |trial: &Trial| {
        trial.reports.len() + trial.inside.len() + trial.outside.len() + trial.past_rounds.len()
    };
    trials.values().map(of).sum()
}

impl ChannelTally {
    /// Leaves only the trial of each component's highest release on each platform.
    fn take_earlier_trials(&mut self) -> BTreeMap<Subject, Trial> {
        let tried = Vec::from_iter(self.trials.keys().cloned());
        let followed = tried.windows(2).filter(|pair| pair[0].is_in_line_with(&pair[1]));
        followed.filter_map(|pair| self.trials.remove_entry(&pair[0])).collect()
    }
}

impl Tally {
    fn of_channel(name: &ChannelName, own: ChannelTally) -> Self {
        Self { channels: [(name.clone(), own)].into(), ..Self::default() }
    }

    fn drop_earlier_trials(&mut self) {
        for own in self.channels.values_mut() {
            own.take_earlier_trials();
        }
    }

    /// Together the parts hold all of it. None of them is empty.
    pub fn into_parts(self) -> Vec<(Part, Self)> {
        let mut parts = Vec::new();
        let downloads = Self { downloads: self.downloads, saved: self.saved, ..Self::default() };
        if !downloads.is_empty() {
            parts.push((Part::Downloads, downloads));
        }
        for (name, mut own) in self.channels {
            let trials = std::mem::take(&mut own.trials);
            if own != ChannelTally::default() {
                parts.push((Part::Installs(name.clone()), Self::of_channel(&name, own)));
            }
            if !trials.is_empty() {
                let own = ChannelTally { trials, ..ChannelTally::default() };
                parts.push((Part::Trials(name.clone()), Self::of_channel(&name, own)));
            }
        }
        parts
    }

    /// Takes in the reports of `seen`, and returns those that could change an alarm: they are about
    /// a component's highest release, have a place in its sample, and were not known.
    pub fn learn_reports(&mut self, seen: &Self) -> Self {
        let mut news = Self::default();
        for (channel, seen) in &seen.channels {
            let known = self.channel(channel);
            for (id, trial) in seen.trials.iter().filter(|(_, trial)| trial.reports.len() > 0) {
                let is_followed = known.trials.keys().any(|other| other.is_in_line_with(id) && other > id);
                if is_followed {
                    continue;
                }
                let Some(known) = known.trial(id.clone(), trial.round) else { continue };
                let reports = known.reports.learn(&trial.reports);
                if reports.len() > 0 {
                    let trial = Trial { round: trial.round, reports, ..Trial::default() };
                    news.channel(channel).trials.insert(id.clone(), trial);
                }
            }
        }
        self.drop_earlier_trials();
        news
    }
}
