//! What can be wrong with a change. An issue is data: it says nothing of whether it blocks.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, Range, ReleaseId, Rule, Version, Violation};
use jiff::Timestamp;
use serde::Serialize;

use crate::channel::{ShipmentId, Stop};
use crate::config::Lane;
use crate::problem::Problem;
use crate::release::Exclusion;

/// An issue, and where it holds.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Found {
    pub(crate) issue: Issue,
    pub(crate) channel: Option<ChannelName>,
    /// Empty where it is not about platforms.
    pub(crate) platforms: Vec<Platform>,
}

/// Digests cover the serialised form of the issues that were waived, so it is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Issue {
    /// The request cannot be turned into events at all, as when it would change a staged file.
    Invalid(#[serde(skip)] Problem),
    /// Its files have expired, or were taken down.
    Unavailable {
        release: ReleaseId,
    },
    BundlesTakenDown {
        release: ReleaseId,
        inner: ReleaseId,
    },
    /// A stopped release would reach more clients again.
    Revived {
        release: ReleaseId,
        stop: Stop,
    },
    /// Entries that have been lost promoted this version, and then stopped it.
    StoppedAndLost {
        release: ReleaseId,
    },
    /// A release that bundles a stopped one, or holds its code, would reach more clients.
    CarriesStopped {
        release: ReleaseId,
        inner: ReleaseId,
        stop: Stop,
    },
    MissingPlatform {
        release: ReleaseId,
    },
    /// A rescue that was packed for another channel.
    ForeignRescue {
        release: ReleaseId,
        original: Version,
    },
    /// It has not held up on the channel before.
    OutOfOrder {
        release: ReleaseId,
        earlier: ChannelName,
        standing: Standing,
    },
    /// A rollout would widen although the channel before has stopped its release.
    StoppedEarlier {
        release: ReleaseId,
        earlier: ChannelName,
        entry: u64,
        age: Age,
    },
    /// It is below 100% on the channel before.
    StillRamping {
        release: ReleaseId,
        earlier: ChannelName,
    },
    /// It has been at 100% on the channel before for less than the soak.
    SoakAfterRamp {
        release: ReleaseId,
        earlier: ChannelName,
        until: Timestamp,
    },
    /// A held release would go to everyone while its shipment is stopped.
    OpensStopped {
        release: ReleaseId,
        shipment: ShipmentId,
    },
    Soak {
        release: ReleaseId,
        earlier: ChannelName,
        until: Timestamp,
    },
    NeedsCandidate {
        release: ReleaseId,
    },
    /// No candidate that has the release had these lanes, which the policy demands.
    LacksLanes {
        release: ReleaseId,
        lanes: Vec<Lane>,
    },
    /// Something would be signed with a key that installed clients may not trust.
    UnprovedKey {
        component: Name,
    },
    /// An extension would poll an address that the product does not serve.
    WrongUpdateUrl {
        release: ReleaseId,
        url: String,
    },
    NotHighest {
        release: ReleaseId,
        highest: Version,
    },
    UnreadableVersion {
        release: ReleaseId,
    },
    /// The client compares `ours` with `theirs`, and would not take it.
    NotRankedHigher {
        release: ReleaseId,
        rival: Version,
        ours: String,
        theirs: String,
        is_equal: bool,
    },
    /// A fix would go beneath a rollout, and the client ranks `ours` no lower than `theirs`.
    OutranksRollout {
        release: ReleaseId,
        rollout: Version,
        ours: String,
        theirs: String,
    },
    MajorJump {
        release: ReleaseId,
        from: Version,
    },
    /// Chromium disables an extension whose update asks for these.
    NewPermissions {
        release: ReleaseId,
        permissions: Vec<String>,
    },
    /// Clients inside every rollout, or outside all, end on a set that breaks a rule.
    Broken {
        violation: Violation,
        age: Age,
    },
    /// Only clients inside some rollouts, and outside others, do.
    CohortsApart {
        violation: Violation,
        age: Age,
    },
    /// These side channels would offer a set that breaks a rule. The violation is the first one's.
    BreaksFollowers {
        followers: Vec<ChannelName>,
        violation: Violation,
    },
    /// Only the clients on excluded systems do.
    BrokenOnSystems {
        exclusion: Exclusion,
        violation: Violation,
    },
    Skew(Hazard),
    /// It requires a component that is new to the channel, which no feed can make a client install.
    NewDependency {
        release: ReleaseId,
        component: Name,
    },
    Untested {
        pair: [ReleaseId; 2],
    },
    /// This release is rolling out, and another of its component would too.
    SecondRollout {
        release: ReleaseId,
    },
    /// Its installs are shown to be well and its ramp is under way, and a higher rollout would end that.
    EndsGoodRamp {
        release: ReleaseId,
    },
    RetiresOffered {
        release: ReleaseId,
    },
    RetiresStone {
        release: ReleaseId,
    },
    Strands(Stranding),
    /// An own path goes with the component that declared it, though `polled_by` depends on it too.
    SharedPathDropped {
        path: String,
        polled_by: Name,
    },
    /// The config would take the name of an open side channel.
    TakesSideName {
        side: ChannelName,
    },
    /// The config would drop the parent of an open side channel.
    DropsParent {
        side: ChannelName,
        parent: ChannelName,
    },
    Frozen {
        until: Timestamp,
        why: Option<String>,
    },
    /// The change needs approvals, and was asked for straight on the store.
    NeedsApproval {
        approvals: u8,
    },
    TokenOnStore,
    /// A secret that the request names as one that may be published.
    NamedSecret {
        file: String,
        path: String,
        what: String,
    },
    /// A fault of a package, whose check the request says is wrong.
    AllowedFault {
        code: &'static str,
        message: String,
    },
}

/// Whether the channel had the issue before the change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Age {
    New,
    Old,
}

/// How a release stands on the channel before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    NeverOffered,
    OtherFiles,
    AtZero,
    Halted,
    Withdrawn,
}

/// A release, and the versions of one component that must not meet it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Hazard {
    pub(crate) release: ReleaseId,
    pub(crate) component: Name,
    pub(crate) versions: BTreeSet<Version>,
    pub(crate) cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// A rule of the release.
    Own(Rule),
    /// A rule of the highest of the other versions.
    Theirs(Rule),
    /// Clients on those versions of the same component would skip a stepping stone.
    Jump(Range),
    /// Or they would be held back, with no stepping stone to take.
    Stranded(Range),
}

impl Hazard {
    /// Where the other component's clients must get to, if the rule says.
    pub(crate) fn range_to_reach(&self) -> Option<&Range> {
        match &self.cause {
            Cause::Own(Rule::Requires(required)) if required.name == self.component => Some(&required.range),
            Cause::Jump(range) | Cause::Stranded(range) => Some(range),
            Cause::Own(_) | Cause::Theirs(_) => None,
        }
    }
}

/// How an edit of the config leaves installed clients without updates.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stranding {
    Unserved {
        component: Name,
        platforms: Vec<Platform>,
    },
    ExtensionUnlisted {
        component: Name,
    },
    PathsDropped {
        component: Name,
        paths: Vec<String>,
    },
    FeedUnsigned {
        component: Name,
    },
    /// It polls the starter's address, where no old host can be kept answering.
    PollsLoopback {
        release: ReleaseId,
    },
    SiteDropped {
        address: String,
    },
    TufDropped,
    OldNameDropped {
        name: String,
    },
}

impl Issue {
    /// Whether it comes and goes with the clock alone. No digest covers such an issue.
    pub(crate) fn is_timed(&self) -> bool {
        matches!(self, Self::Frozen { .. } | Self::Soak { .. })
    }
}

/// Issues as they are found. One that is the same on several platforms is kept once.
#[derive(Debug, Clone, Default)]
pub(crate) struct Findings(pub(crate) Vec<Found>);

impl Findings {
    pub(crate) fn add(&mut self, channel: Option<&ChannelName>, issue: Issue) {
        let found = Found { issue, channel: channel.cloned(), platforms: Vec::new() };
        if !self.0.contains(&found) {
            self.0.push(found);
        }
    }

    pub(crate) fn add_on(&mut self, channel: &ChannelName, platform: Platform, issue: Issue) {
        let is_same = |known: &&mut Found| known.issue == issue && known.channel.as_ref() == Some(channel);
        match self.0.iter_mut().find(is_same) {
            Some(known) if known.platforms.contains(&platform) => {}
            Some(known) => known.platforms.push(platform),
            None => self.0.push(Found { issue, channel: Some(channel.clone()), platforms: vec![platform] }),
        }
    }
}
