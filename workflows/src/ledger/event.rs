//! What the ledger stores.
//!
//! Events record outcomes, never requests, so replaying them needs none of the rules that allowed
//! them. Unknown fields are errors: a reader that skipped one could offer what was held back.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Contract, Name, Platform, ReleaseId, Version};
use flotilla_signing::{Digest, PublicKey};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tuf::{Edition, TufRoot};
use crate::channel::{Cargo, Move, Pace, ShipmentEnd, ShipmentId, SideEnd};
use crate::config::{Config, Kind, OsSigning, Renamed};
use crate::fleet::Alarm;
use crate::problem::{Code, Problem, Result};
use crate::release::{Amendment, File, FileRef, Finding, Notes};
use crate::team::{
    Approval, Attestation, Candidate, End, Identity, Label, Party, Proposal, ProposalId, Token, Via,
};

/// One change, whole or not at all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Counts from 1.
    pub seq: u64,
    /// The digest of the entry before.
    pub prev: Option<Digest>,
    /// Random, so that a writer whose reply was lost can recognise its own entry.
    pub id: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub actor: String,
    #[serde(default)]
    pub via: Via,
    /// The command, such as `promote`.
    pub action: String,
    pub summary: String,
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    pub events: Vec<Event>,
}

impl Entry {
    /// Every `action` that this version writes.
    pub const ACTIONS: &[&str] = &[
        "ship",
        "wait",
        "promote",
        "rollout",
        "ramp",
        "halt",
        "resume",
        "rollback",
        "takedown",
        "retire",
        "amend",
        "channel",
        "follow",
        "propose",
        "approve",
        "cancel",
        "void",
        "stage",
        "discard",
        "candidate",
        "gate",
        "import",
        "record",
        "apply",
        "keys",
        "token",
        "session",
        "renew",
        "gc",
        "restore",
        "move",
        "init",
    ];

    /// Whether it counts as the action that a person has typed. A rollback may also propose its rescue,
    /// and the last approval of a change is named after that change.
    pub fn is_action(&self, typed: &str) -> bool {
        let is = |action: &str| typed.trim().eq_ignore_ascii_case(action);
        is(&self.action)
            || (is("propose") && self.events.iter().any(|event| matches!(event, Event::Proposed { .. })))
            || (is("approve") && self.events.iter().any(|event| matches!(event, Event::Approved { .. })))
    }

    /// The first channel on which it moved a release.
    pub fn channel(&self) -> Option<&ChannelName> {
        self.events
            .iter()
            .find_map(|event| if let Event::Moved { channel, .. } = event { Some(channel) } else { None })
    }

    /// Fails, with a suggestion, for an action that a person has mistyped.
    pub fn check_action(typed: &str) -> Result<()> {
        let typed = typed.trim().to_lowercase();
        match Self::ACTIONS.contains(&typed.as_str()) {
            true => Ok(()),
            false => Err(Problem::unknown("unknown_action", "action", &typed, Self::ACTIONS.iter().copied())),
        }
    }
}

/// A rule that would have blocked a change, and was set aside on purpose.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    pub code: String,
    pub message: String,
    pub reason: Option<String>,
}

impl Waiver {
    /// Whether it passed over the approvals.
    pub fn breaks_glass(&self) -> bool {
        self.code == Code::BreakGlass.as_str()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Event {
    /// Opens entry 1, and appears nowhere else.
    Initialized {
        ledger_key: PublicKey,
        config: Config,
    },
    Configured {
        config: Config,
    },
    /// Everything that is known of some channels and components passes to their new names.
    Renamed {
        renamed: Renamed,
    },
    /// Where the static site is, as a config file spells it. `None` if there is none any more.
    SiteSet {
        site: Option<String>,
    },
    KeySet {
        component: Name,
        key: PublicKey,
    },
    /// The earlier keys keep their feeds.
    KeyRotated {
        component: Name,
        key: PublicKey,
    },
    /// The entry that holds it is the first that the new key signs.
    LedgerKeyRotated {
        key: PublicKey,
        /// By the old key, over the new one and the entry before.
        consent: flotilla_signing::Signature,
    },
    /// Like a rotation, but the old key was lost and gave no consent. Only a reader that is
    /// pinned to this key, or to a later one, follows it.
    LedgerKeyReplaced {
        key: PublicKey,
    },
    /// Nothing waits for these keys of a component any more. Their feeds stay as they are.
    KeysLost {
        keys: Vec<PublicKey>,
    },
    /// With an address, this store takes no further entry. `None` opens the copy at that address.
    StoreMoved {
        to: Option<String>,
    },
    /// Entries that came after the one before this have been lost, and the ledger goes on without them.
    Recovered {
        /// What the site said of them, which no longer keeps anyone from publishing.
        witnesses: Vec<Digest>,
        /// Releases that they promoted and then stopped.
        stopped: Vec<ReleaseId>,
        /// From here on, a TUF version is this plus the number of its entry.
        tuf_base: u64,
    },
    RootSigned {
        root: TufRoot,
    },
    TufSigned {
        edition: Box<Edition>,
    },
    ReleaseCreated {
        release: ReleaseId,
        kind: Kind,
        contract: Contract,
        /// Set for a rescue: the version whose code it holds.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        restores: Option<Version>,
    },
    FileAdded {
        release: ReleaseId,
        file: File,
    },
    /// An imported file was brought into the store. This takes the place of its record.
    FileFetched {
        release: ReleaseId,
        file: File,
    },
    /// The same bytes, with other signatures or metadata.
    FileAmended {
        release: ReleaseId,
        file: File,
    },
    /// An imported `bundled-manifest.xml` names it. No channel offers it for that.
    Pinned {
        release: ReleaseId,
    },
    /// Signatures over whole feeds, by the digest of the text.
    FeedsSigned {
        added: BTreeMap<Digest, flotilla_signing::Signature>,
        removed: Vec<Digest>,
    },
    NotesSet {
        release: ReleaseId,
        notes: Notes,
    },
    /// Takes the place of the release's amendment so far.
    Amended {
        release: ReleaseId,
        amendment: Amendment,
    },
    /// From here on, the default channel has a download page unless the config names others.
    DownloadPageByDefault,
    /// Whatever a channel of that name offered before, this one starts from its parent.
    SideOpened {
        channel: ChannelName,
        parent: ChannelName,
        pace: Pace,
        #[schemars(with = "Option<String>")]
        expires: Option<Timestamp>,
        /// For a ring, the time by which everyone must have been offered what it starts with. By default, now.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<String>")]
        as_of: Option<Timestamp>,
    },
    SideRenewed {
        channel: ChannelName,
        #[schemars(with = "Option<String>")]
        expires: Option<Timestamp>,
    },
    SideEnded {
        channel: ChannelName,
        end: SideEnd,
    },
    Moved {
        channel: ChannelName,
        moves: Vec<Move>,
    },
    /// Takes over, from the channel's open shipments, each release that it brings too or replaces.
    ShipmentOpened {
        cargo: Box<Cargo>,
    },
    ShipmentStopped {
        shipment: ShipmentId,
        platforms: Vec<Platform>,
    },
    ShipmentContinued {
        shipment: ShipmentId,
        platforms: Vec<Platform>,
    },
    ShipmentEnded {
        shipment: ShipmentId,
        end: ShipmentEnd,
    },
    /// What a shipment or a ramp has come to wait for. It changes nothing by itself.
    Waiting {
        shipment: ShipmentId,
        channel: ChannelName,
        waits_for: String,
        #[schemars(with = "Option<String>")]
        until: Option<Timestamp>,
    },
    /// Why this entry halts a release. It changes nothing by itself.
    Alarmed {
        alarm: Alarm,
    },
    /// Frees the release's blobs for collection.
    Expired {
        release: ReleaseId,
    },
    /// `gc` is deleting these blobs, so no entry may name one. An empty set says that it has finished.
    Sweeping {
        blobs: BTreeSet<Digest>,
    },
    /// Removes a release that was never offered, with what was recorded about it.
    Discarded {
        release: ReleaseId,
    },
    /// Ends public access to the release's files, for good.
    TakenDown {
        release: ReleaseId,
    },
    /// Ends public access to a delta from a release that is taken down.
    DeltaTakenDown {
        release: ReleaseId,
        file: FileRef,
    },
    /// Replaces what was known of two releases. `None` forgets it.
    PairRecorded {
        pair: [ReleaseId; 2],
        finding: Option<Finding>,
    },
    CandidateOpened {
        candidate: Label,
        identity: Identity,
    },
    /// Gives a candidate the lanes that a policy demands, and undoes a pass of the gate.
    LanesRaised {
        candidate: Label,
        lanes: BTreeMap<Label, OsSigning>,
    },
    /// Replaces what the lane attested before, and undoes a pass of the gate.
    LaneAttested {
        candidate: Label,
        lane: Label,
        attestation: Attestation,
    },
    GatePassed {
        candidate: Label,
        files: BTreeMap<ReleaseId, Vec<FileRef>>,
    },
    Proposed {
        proposal: Box<Proposal>,
    },
    Approved {
        proposal: ProposalId,
        by: Party,
    },
    /// Gives an open proposal the digest that its plan has in a later format.
    ProposalRebound {
        proposal: ProposalId,
        digest: Digest,
        digest_format: u8,
    },
    ProposalEnded {
        proposal: ProposalId,
        end: End,
    },
    TokenIssued {
        token: Token,
    },
    /// Also takes back the token's approvals of open proposals.
    TokenRevoked {
        sha256: Digest,
    },
    /// Ends a session on every admin plane. Unlike revoking, it leaves proposals and approvals standing.
    SignedOut {
        session: Digest,
        /// When it would have run out.
        #[schemars(with = "String")]
        until: Timestamp,
    },
    AdminTokenUsed,
    /// This entry answers the request with that key, and its retries.
    Answered {
        retry_key: Digest,
    },
    Archived {
        archive: Box<Archive>,
    },
}

impl Event {
    /// Whether its entry is always published. Staging may change a feed too, and yet publishes nothing.
    pub(super) fn is_shown(&self) -> bool {
        matches!(
            self,
            Self::Configured { .. }
                | Self::KeySet { .. }
                | Self::KeyRotated { .. }
                | Self::Recovered { .. }
                | Self::TufSigned { .. }
                | Self::FileFetched { .. }
                | Self::Pinned { .. }
                | Self::FeedsSigned { .. }
                | Self::Amended { .. }
                | Self::SideOpened { .. }
                | Self::SideRenewed { .. }
                | Self::SideEnded { .. }
                | Self::Moved { .. }
                | Self::TakenDown { .. }
        )
    }

    pub(crate) fn moves(&self) -> &[Move] {
        if let Self::Moved { moves, .. } = self { moves } else { &[] }
    }
}

/// Records that leave the state. They are here in full, so that finding one takes no replay.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    /// The entry that holds the archive before this one.
    pub previous: Option<u64>,
    pub proposals: Vec<Proposal>,
    pub tokens: Vec<Token>,
    pub candidates: Vec<Candidate>,
}

impl Archive {
    /// Whether `other` holds each of its records, unchanged.
    pub fn is_within(&self, other: &Self) -> bool {
        self.proposals.iter().all(|proposal| other.proposals.contains(proposal))
            && self.tokens.iter().all(|token| other.tokens.contains(token))
            && self.candidates.iter().all(|candidate| other.candidates.contains(candidate))
    }
}
