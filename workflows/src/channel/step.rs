//! What a ledger entry can do to a release on a channel.

use flotilla_compat::{Platform, ReleaseId, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::share::Share;
use crate::release::FileRef;

/// What happens to one release on one platform of a channel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub release: ReleaseId,
    pub platform: Platform,
    pub step: Step,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Offers these files to everyone, the update payload first, and puts the release in the field.
    /// The ramps of lower releases end.
    Promote(Vec<FileRef>),
    /// Sets who is offered it.
    Roll(Share),
    Halt,
    Resume,
    Withdraw,
    /// Tells the clients that can go down to leave a withdrawn release. The others need a rebuild.
    Recall {
        rebuild_as: Version,
    },
    /// Puts the release in the field without offering it anew: it is bundled, or restored.
    Enter,
    Retire,
    /// Lists an imported item for the apps that opt into its Sparkle channel, and for nobody else.
    List(FileRef),
    Unlist,
    /// Keeps it from clients that may run something in the field with which it does not work. Which
    /// clients those are follows from the contracts and the field.
    Hold,
    /// All that it was held by has left the field, so its time with everyone begins.
    Open,
    Judge(Judgement),
}

/// Why the steps of a rollout need no further evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    /// Its installs were shown to be well. Later evidence can still turn against it.
    Well,
    /// A person has set the evidence aside.
    Skipped,
}

impl Step {
    /// Whether it offers the release, or sets who is offered it.
    pub(crate) fn offers(&self) -> bool {
        matches!(self, Self::Promote(_) | Self::Resume | Self::Roll(_))
    }
}
