//! The one table: what each issue means for each kind of request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::issue::{Age, Issue};

/// What a request is for, as far as the table cares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Promote,
    /// A promotion of exactly the files that passed a candidate's gate.
    PromoteCandidate,
    /// Storing a shipment, which offers nothing by itself.
    Ship,
    /// A promotion that a shipment makes, of files that passed a gate or not.
    ShipStep {
        is_gated: bool,
    },
    Resume,
    /// A `rollout` that reaches more clients.
    Widen,
    RampStep,
    Import,
    /// A halt, a rollback, a takedown, or a `rollout` that only narrows.
    Retreat,
    Rescue,
    Retire,
    /// A retirement that a support window makes.
    EndSupport,
    Configure,
    Amend,
    /// Creating or deleting a side channel.
    Side,
    /// What a side channel does by itself: taking its parent's releases late, or expiring.
    Follow,
    /// Recording what was learnt about a pair.
    Record,
    /// Everything that offers nothing and stops nothing that clients need.
    Upkeep,
}

impl Purpose {
    /// Whether it was approved with the shipment, the ramp, the policy or the side channel that it follows from.
    pub(crate) fn is_agreed(self) -> bool {
        matches!(self, Self::ShipStep { .. } | Self::RampStep | Self::EndSupport | Self::Follow)
    }
}

/// What a person adds to a request to get past an issue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    AcceptSkew,
    AcceptPermissions,
    AcceptBroken,
    SkipOrder,
    AllowJump,
    Partial,
    AllowRemoval,
    AllowSecret,
    AllowPackageFault,
    BreakGlass,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Block,
    /// It blocks unless the request has the flag, and then the ledger records it.
    Waive(Flag),
    Warn,
    Allow,
}

pub(crate) fn verdict(purpose: Purpose, issue: &Issue) -> Verdict {
    use Purpose::*;
    use Verdict::{Allow, Block, Waive, Warn};

    // What an import lists has shipped already, and a rescue ships old code, so neither is a promotion.
    let ships = matches!(purpose, ShipStep { .. });
    let promotes = ships || matches!(purpose, Promote | PromoteCandidate);
    let advances = promotes || matches!(purpose, Resume | Widen | RampStep | Import);
    let when = |applies: bool, verdict: Verdict| if applies { verdict } else { Allow };
    match issue {
        Issue::Invalid(_)
        | Issue::Unavailable { .. }
        | Issue::BundlesTakenDown { .. }
        | Issue::RetiresOffered { .. }
        | Issue::RetiresStone { .. }
        | Issue::TakesSideName { .. }
        | Issue::DropsParent { .. }
        | Issue::SharedPathDropped { .. } => Block,

        // These two name the releases that they bring back, and a ramp was set going by one of them.
        Issue::Revived { .. } => when(!matches!(purpose, Resume | Widen | RampStep), Block),
        Issue::CarriesStopped { .. } if matches!(purpose, Retreat | Rescue) => Warn,
        Issue::CarriesStopped { .. } => Block,

        Issue::StoppedAndLost { .. } => when(advances, Block),
        Issue::UnprovedKey { .. } => when(!matches!(purpose, Retreat | Rescue), Block),
        Issue::MissingPlatform { .. } => Waive(Flag::Partial),
        Issue::ForeignRescue { .. }
        | Issue::LacksLanes { .. }
        | Issue::NotHighest { .. }
        | Issue::UnreadableVersion { .. }
        | Issue::OutranksRollout { .. }
        | Issue::NotRankedHigher { .. } => when(promotes, Block),
        Issue::WrongUpdateUrl { .. } if purpose == Rescue => Warn,
        Issue::WrongUpdateUrl { .. } => when(advances, Block),
        Issue::MajorJump { .. } => when(promotes, Waive(Flag::AllowJump)),
        Issue::NewPermissions { .. } if purpose == Rescue => Warn,
        Issue::NewPermissions { .. } => when(promotes, Waive(Flag::AcceptPermissions)),
        Issue::NeedsCandidate { .. } => {
            when(matches!(purpose, Promote | ShipStep { is_gated: false }), Block)
        }

        Issue::OutOfOrder { .. } | Issue::Soak { .. } => {
            when(promotes || purpose == Resume, Waive(Flag::SkipOrder))
        }
        // Only a change that passed or waived this can have set the ramp going.
        Issue::StoppedEarlier { age: Age::Old, .. } if purpose == RampStep => Allow,
        Issue::StoppedEarlier { .. } if purpose == EndSupport => Block,
        Issue::StoppedEarlier { .. } if purpose == Retire => Warn,
        Issue::StoppedEarlier { .. } => when(advances, Waive(Flag::SkipOrder)),
        Issue::StillRamping { .. } | Issue::SoakAfterRamp { .. } => when(ships, Waive(Flag::SkipOrder)),
        Issue::OpensStopped { .. } if purpose == EndSupport => Block,
        Issue::OpensStopped { .. } => Warn,

        Issue::Broken { age, .. } => match (purpose, age) {
            _ if advances => Block,
            (_, Age::Old) => Allow,
            (Rescue | Follow, Age::New) => Block,
            (Configure, Age::New) => Waive(Flag::AcceptBroken),
            (_, Age::New) => Warn,
        },
        Issue::BreaksFollowers { .. } | Issue::BrokenOnSystems { .. } => Warn,
        Issue::CohortsApart { age, .. } => match (purpose, age) {
            _ if advances => Waive(Flag::AcceptSkew),
            (Configure, Age::New) => Waive(Flag::AcceptBroken),
            (Retreat | Rescue, _) | (_, Age::New) => Warn,
            (_, Age::Old) => Allow,
        },
        Issue::Skew(_) if advances || purpose == Follow => Waive(Flag::AcceptSkew),
        Issue::Skew(_) => when(matches!(purpose, Retreat | Rescue | Configure), Warn),
        Issue::NewDependency { .. } => when(advances, Waive(Flag::AcceptSkew)),
        Issue::Untested { .. } => when(advances, Block),
        // A shipment takes over from the rollout that it replaces.
        Issue::SecondRollout { .. } => when(advances && !ships, Block),
        Issue::EndsGoodRamp { .. } => when(ships, Block),

        Issue::Strands(_) => Waive(Flag::AllowRemoval),
        Issue::Frozen { .. } => when(purpose != Rescue, Block),
        Issue::NeedsApproval { .. } | Issue::TokenOnStore => Waive(Flag::BreakGlass),
        Issue::NamedSecret { .. } => Waive(Flag::AllowSecret),
        Issue::AllowedFault { .. } => Waive(Flag::AllowPackageFault),
    }
}
