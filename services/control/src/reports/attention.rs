//! What in a status waits for a person. The terminal and the console show this one list.

use std::collections::BTreeSet;
use std::fmt;

use flotilla_compat::{ChannelName, Platform, ReleaseId};
use flotilla_workflows::fleet::Worry;
use flotilla_workflows::plan::{ShipmentReport, ShipmentState, SideReport};
use flotilla_workflows::{Incident, Proposal};

use super::proposals::BlockedProposal;
use super::status::{RetiredStatus, Status};

/// There may be thousands of side channels, and the list of those has the rest.
const BLOCKED_SHOWN: usize = 5;

pub enum Attention<'a> {
    Incident(&'a Incident),
    Broken {
        channel: &'a ChannelName,
        rule: &'a str,
    },
    Failing {
        channel: &'a ChannelName,
        worry: &'a Worry,
    },
    Halted {
        channel: &'a ChannelName,
        release: ReleaseId,
        /// Empty if it is halted on every platform of its component.
        platforms: Vec<Platform>,
        is_automatic: bool,
    },
    Stopped(&'a ShipmentReport),
    Approval(&'a Proposal),
    Doomed(&'a BlockedProposal),
    Void(&'a Proposal),
    Blocked {
        side: &'a SideReport,
        why: &'a str,
    },
    Retired {
        channel: &'a ChannelName,
        retired: &'a RetiredStatus,
    },
    /// Something about the deployment, and not about a release.
    Upkeep {
        label: &'static str,
        text: String,
    },
}

impl Attention<'_> {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Incident(_) => "Incident",
            Self::Broken { .. } => "Broken set",
            Self::Failing { .. } => "Failing",
            Self::Halted { .. } => "Halted",
            Self::Stopped(_) => "Stopped",
            Self::Approval(_) => "Approval",
            Self::Void(_) => "Void",
            Self::Doomed(_) | Self::Blocked { .. } => "Blocked",
            Self::Retired { .. } => "Retired",
            Self::Upkeep { label, .. } => label,
        }
    }
}

/// It reads after the label.
impl fmt::Display for Attention<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incident(incident) => write!(f, "since entry {}, {incident}", incident.entry),
            Self::Broken { channel, rule } => write!(f, "on {channel}, {rule}"),
            Self::Failing { channel, worry } => write!(f, "{} on {channel}: {worry}", worry.release),
            Self::Halted { channel, release, platforms, is_automatic } => {
                let only = if platforms.is_empty() {
                    String::new()
                } else {
                    format!(" [{}]", Platform::describe(platforms))
                };
                let how = if *is_automatic { " was halted automatically, and" } else { "" };
                write!(f, "{release} on {channel}{only}{how} waits to be resumed or rolled back")
            }
            Self::Stopped(report) => write!(f, "{report}"),
            Self::Approval(open) => write!(f, "{} waits, to {}", open.id, open.summary),
            Self::Doomed(BlockedProposal { proposal, why }) => write!(
                f,
                "{proposal} will be void at its time, since {why}; to schedule it anew, first run: flotilla cancel {proposal}"
            ),
            Self::Void(void) => write!(f, "{} will not happen: {}", void.id, void.summary),
            Self::Blocked { side, why } => write!(f, "{} cannot follow {}: {why}", side.name, side.parent),
            Self::Retired { channel, retired } => {
                write!(f, "on {channel}, a retired {} is run by {}", retired.component, retired.installs)
            }
            Self::Upkeep { text, .. } => f.write_str(text),
        }
    }
}

impl Status {
    /// What touches clients comes first.
    pub fn attention(&self) -> Vec<Attention<'_>> {
        let mut all = Vec::from_iter(self.incidents.iter().map(Attention::Incident));
        for own in &self.channels {
            let channel = &own.name;
            all.extend(own.problems.iter().map(|rule| Attention::Broken { channel, rule }));
            all.extend(own.failing.iter().map(|worry| Attention::Failing { channel, worry }));
        }
        all.extend(self.halts());
        let stopped = self.begun_shipments().filter(|report| report.state == ShipmentState::Stopped);
        all.extend(stopped.map(Attention::Stopped));
        all.extend(self.proposals.iter().filter(|open| !open.is_agreed()).map(Attention::Approval));
        all.extend(self.blocked_proposals.iter().map(Attention::Doomed));
        all.extend(self.void_proposals.iter().map(Attention::Void));
        let blocked = self
            .side_channels
            .iter()
            .filter_map(|side| Some(Attention::Blocked { side, why: side.blocked.as_deref()? }));
        all.extend(blocked.take(BLOCKED_SHOWN));
        for own in &self.channels {
            all.extend(own.retired.iter().map(|retired| Attention::Retired { channel: &own.name, retired }));
        }
        all.extend(self.upkeep().into_iter().map(|(label, text)| Attention::Upkeep { label, text }));
        all
    }

    /// A component has a row for each group of platforms that stand alike, and a halt is told of once.
    fn halts(&self) -> Vec<Attention<'_>> {
        let mut told = BTreeSet::new();
        let mut halts = Vec::new();
        for (own, track) in self.tracks() {
            let Some(version) = track.halted.first() else { continue };
            let release = ReleaseId::new(&track.name, version);
            if told.insert((&own.name, release.clone())) {
                let is_automatic = own.halted_automatically.contains(&release);
                let rows = own.components.iter().filter(|row| row.name == track.name);
                let (halted, others): (Vec<_>, Vec<_>) = rows.partition(|row| row.halted.contains(version));
                let named = halted.iter().filter(|_| !others.is_empty());
                let platforms = named.flat_map(|row| row.platforms.clone()).collect();
                halts.push(Attention::Halted { channel: &own.name, release, platforms, is_automatic });
            }
        }
        halts
    }

    fn upkeep(&self) -> Vec<(&'static str, String)> {
        let sealed = self.moved_to.as_ref().map(|address| {
            format!("this store is sealed, and shows no later change; the ledger goes on in {address}")
        });
        let problems = [
            ("Site", &self.site_problem),
            ("Unsigned", &self.signing_problem),
            ("HSM", &self.hsm_problem),
            ("Clock", &self.clock_problem),
            ("Counts", &self.counts_problem),
            ("No ticks", &self.ticking_problem),
            ("Unproved key", &self.key_problem),
            ("Sealed", &sealed),
        ];
        let mut all =
            Vec::from_iter(problems.into_iter().filter_map(|(label, text)| Some((label, text.clone()?))));
        all.extend(self.expiries.iter().filter_map(|expiry| Some(("Renewal", expiry.warning.clone()?))));
        let needed = self.missing_keys.iter().filter(|key| key.is_needed);
        all.extend(needed.map(|key| ("Missing key", key.message.clone())));
        all
    }
}
