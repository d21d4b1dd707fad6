//! Everything that can be asked for, and which command turns it into events.

use flotilla_compat::{ChannelName, Name};
use flotilla_signing::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::advance::{self, Advance};
use super::amend::{self, Amend};
use super::candidate::{self, Attest};
use super::configure::{self, Apply};
use super::discard::{self, Discard};
use super::expire::{self, Expire, Sweep};
use super::follow::{self, Follow};
use super::gate::{self, Gate};
use super::halt::{self, Halt, HaltOnCheck};
use super::import::{self, Import};
use super::import_all::{self, ImportAll};
use super::intent::Intent;
use super::promote::{self, Promote};
use super::ramp::{self, StepRamp};
use super::record::{self, Record};
use super::recover::{self, Recover};
use super::rescue::{self, Rescue};
use super::resume::{self, Resume};
use super::retire::{self, EndSupport, Retire};
use super::revoke::{self, RevokeToken};
use super::rollback::{self, Rollback};
use super::rollout::{self, Rollout};
use super::rotate;
use super::scope::Scope;
use super::session::{self, SignIn, SignOut};
use super::set_key::{self, SetKey};
use super::ship::{self, Ship};
use super::shipment_control::{self, CancelShipment, NoteWait};
use super::side_channel::{self, CreateChannel, DeleteChannel};
use super::stage::{self, Stage};
use super::takedown::{self, Takedown};
use super::token::{self, IssueToken};
use crate::channel::ShipmentId;
use crate::plan::review::policy::{Flag, Purpose};
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::release::Finding;
use crate::team::{Author, Identity, ProposalId};

/// Something that a person or a pipeline asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Request {
    Apply(Apply),
    SetKey(SetKey),
    RotateKey(SetKey),
    SetRoot(crate::ledger::TufRoot),
    /// Changes nothing but the signed documents, which whoever holds the keys adds to the plan.
    Renew,
    Stage(Stage),
    Import(Import),
    ImportAll(ImportAll),
    Ship(Ship),
    Advance(Advance),
    /// Ends a shipment that has reached its goal.
    Arrive {
        shipment: ShipmentId,
    },
    CancelShipment(CancelShipment),
    NoteWait(NoteWait),
    EndSupport(EndSupport),
    Promote(Promote),
    Rollout(Rollout),
    StepRamp(StepRamp),
    Halt(Halt),
    HaltOnAlarm(crate::fleet::Alarm),
    HaltOnCheck(HaltOnCheck),
    Resume(Resume),
    Rollback(Rollback),
    Rescue(Rescue),
    Takedown(Takedown),
    Amend(Amend),
    CreateChannel(CreateChannel),
    DeleteChannel(DeleteChannel),
    /// Ends a side channel whose time is up.
    ExpireChannel {
        channel: ChannelName,
    },
    Follow(Follow),
    Recover(Recover),
    Discard(Discard),
    Retire(Retire),
    Record(Record),
    Expire(Expire),
    Sweep(Sweep),
    /// Records the first site of a product.
    NoteSite(String),
    OpenCandidate(Identity),
    Attest(Attest),
    Gate(Gate),
    Approve(Approve),
    Cancel(Cancel),
    Settle(Settle),
    Rebind(Rebind),
    IssueToken(IssueToken),
    RevokeToken(RevokeToken),
    SignIn(SignIn),
    SignOut(SignOut),
    /// Records that an admin token has been used.
    NoteAdminToken,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    pub proposal: ProposalId,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    pub proposal: ProposalId,
}

/// Carries out a proposal whose time has come, or ends one that is void.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    pub proposal: ProposalId,
}

/// Gives an open proposal of an earlier format the digest that its plan has in this one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rebind {
    pub(crate) proposal: ProposalId,
    pub(crate) digest: Digest,
}

impl Request {
    pub(super) fn intent(&self, world: World) -> Result<Intent> {
        let state = world.state;
        match self {
            Self::Apply(request) => configure::apply(world, request),
            Self::SetKey(request) => set_key::intent(state, request),
            Self::NoteSite(site) => Ok(configure::note_site(state, site)),
            Self::RotateKey(request) => rotate::component(state, request),
            Self::SetRoot(root) => Ok(rotate::set_root(state, root)),
            Self::Renew => Ok(Intent::new("renew", "renew the signed metadata".into())),
            Self::Stage(request) => stage::intent(world, request),
            Self::Import(request) => import::intent(world, request),
            Self::ImportAll(request) => import_all::intent(world, request),
            Self::Promote(request) => promote::intent(world, request),
            Self::Rollout(request) => rollout::intent(world, request),
            Self::StepRamp(request) => ramp::step(world, request),
            Self::Ship(request) => ship::intent(world, request),
            Self::Advance(request) => advance::intent(world, request),
            Self::Arrive { shipment } => shipment_control::arrive(state, *shipment),
            Self::CancelShipment(request) => shipment_control::cancel(world, request),
            Self::NoteWait(request) => Ok(shipment_control::note_wait(state, request)),
            Self::EndSupport(request) => retire::end_support(world, request),
            Self::HaltOnCheck(request) => halt::on_check(world, request),
            Self::Halt(request) => halt::intent(world, request),
            Self::HaltOnAlarm(alarm) => halt::on_alarm(world, alarm),
            Self::Resume(request) => resume::intent(world, request),
            Self::Rollback(request) => rollback::intent(world, request),
            Self::Rescue(request) => rescue::intent(world, request),
            Self::Takedown(request) => takedown::intent(world, request),
            Self::Amend(request) => amend::intent(state, request),
            Self::CreateChannel(request) => side_channel::create(world, request),
            Self::DeleteChannel(request) => side_channel::delete(world, request),
            Self::ExpireChannel { channel } => side_channel::expire(world, channel),
            Self::Follow(request) => follow::intent(world, request),
            Self::Recover(request) => recover::intent(world, request),
            Self::Discard(request) => discard::intent(state, request),
            Self::Retire(request) => retire::intent(world, request),
            Self::Record(request) => record::intent(state, request),
            Self::Expire(request) => expire::intent(state, request),
            Self::Sweep(request) => Ok(expire::sweep(state, request)),
            Self::OpenCandidate(request) => candidate::open(state, request),
            Self::Attest(request) => candidate::attest(world, request),
            Self::Gate(request) => gate::intent(state, request),
            Self::IssueToken(request) => token::issue(world, request),
            Self::RevokeToken(request) => revoke::intent(world, request),
            Self::SignIn(request) => session::sign_in(world, request),
            Self::SignOut(request) => Ok(session::sign_out(world, request)),
            Self::NoteAdminToken => Ok(token::note_admin(state)),
            Self::Approve(_) | Self::Cancel(_) | Self::Settle(_) | Self::Rebind(_) => {
                Err(Problem::input("bad_input", "what is done with a proposal cannot itself be proposed"))
            }
        }
    }

    /// Its row in the policy table. `sends_more` says whether its events reach more clients.
    pub(super) fn purpose(&self, sends_more: bool) -> Purpose {
        use Request::*;
        match self {
            Promote(promote) if promote.candidate.is_some() => Purpose::PromoteCandidate,
            Promote(_) => Purpose::Promote,
            Resume(_) => Purpose::Resume,
            Rollout(_) if sends_more => Purpose::Widen,
            StepRamp(_) => Purpose::RampStep,
            Ship(_) => Purpose::Ship,
            Advance(_) => Purpose::ShipStep { is_gated: false },
            EndSupport(_) => Purpose::EndSupport,
            Import(_) | ImportAll(_) => Purpose::Import,
            Rollout(_) | Halt(_) | HaltOnAlarm(_) | HaltOnCheck(_) | CancelShipment(_) | Rollback(_)
            | Takedown(_) | Recover(_) => Purpose::Retreat,
            Rescue(_) => Purpose::Rescue,
            Retire(_) => Purpose::Retire,
            Apply(_) => Purpose::Configure,
            Record(_) => Purpose::Record,
            Amend(_) => Purpose::Amend,
            CreateChannel(_) | DeleteChannel(_) => Purpose::Side,
            Follow(_) | ExpireChannel { .. } => Purpose::Follow,
            SetKey(_)
            | Discard(_)
            | RotateKey(_)
            | SetRoot(_)
            | Renew
            | Stage(_)
            | Expire(_)
            | Sweep(_)
            | NoteSite(_)
            | OpenCandidate(_)
            | Attest(_)
            | Gate(_)
            | Approve(_)
            | Cancel(_)
            | Settle(_)
            | Rebind(_)
            | IssueToken(_)
            | RevokeToken(_)
            | SignIn(_)
            | SignOut(_)
            | NoteAdminToken
            | Arrive { .. }
            | NoteWait(_) => Purpose::Upkeep,
        }
    }

    /// `None` unless the request has the flag. The inner value is its reason, for a flag that takes one.
    pub(crate) fn pass(&self, flag: Flag, author: &Author) -> Option<Option<String>> {
        let reason =
            |given: &Option<String>| given.clone().filter(|reason| !reason.trim().is_empty()).map(Some);
        let switch = |is_given: bool| is_given.then_some(None);
        match (flag, self) {
            (Flag::AcceptSkew, Self::Promote(Promote { accept_skew, .. }))
            | (Flag::AcceptSkew, Self::Rollout(Rollout { accept_skew, .. }))
            | (Flag::AcceptSkew, Self::Resume(Resume { accept_skew, .. }))
            | (Flag::AcceptSkew, Self::ImportAll(ImportAll { accept_skew, .. }))
            | (Flag::AcceptSkew, Self::Import(Import { accept_skew, .. })) => reason(accept_skew),
            (Flag::SkipOrder, Self::Promote(Promote { skip_order, .. }))
            | (Flag::SkipOrder, Self::Rollout(Rollout { skip_order, .. }))
            | (Flag::SkipOrder, Self::Resume(Resume { skip_order, .. })) => reason(skip_order),
            (Flag::AcceptPermissions, Self::Promote(promote)) => reason(&promote.accept_permissions),
            (Flag::AllowJump, Self::Promote(promote)) => switch(promote.allow_jump),
            (Flag::Partial, Self::Promote(promote)) => switch(promote.partial),
            (Flag::AcceptBroken, Self::Apply(apply)) => reason(&apply.accept_broken),
            (Flag::AllowRemoval, Self::Apply(apply)) => switch(apply.allow_removal),
            (Flag::AllowSecret | Flag::AllowPackageFault, _) => reason(&author.reason),
            (Flag::BreakGlass, _) => reason(&author.break_glass),
            _ => None,
        }
    }

    /// Where it applies, if it is about one channel.
    pub(crate) fn scope(&self) -> Option<&Scope> {
        match self {
            Self::Promote(Promote { scope, .. })
            | Self::Ship(Ship { scope, .. })
            | Self::Rollout(Rollout { scope, .. })
            | Self::Resume(Resume { scope, .. })
            | Self::Halt(Halt { scope, .. })
            | Self::Rollback(Rollback { scope, .. })
            | Self::Rescue(Rescue { scope, .. })
            | Self::Retire(Retire { scope, .. })
            | Self::Import(Import { scope, .. }) => Some(scope),
            _ => None,
        }
    }

    /// Whether it is about what a channel offers of a component. One that names none may move any.
    pub fn bears_on(&self, channel: &ChannelName, component: &Name) -> bool {
        let named: Vec<&Name> = match self {
            Self::Amend(amend) => return amend.release.component == *component,
            Self::Promote(Promote { releases, from: None, .. })
            | Self::Ship(Ship { releases, from: None, .. }) => {
                releases.iter().map(|id| &id.component).collect()
            }
            Self::Rollout(Rollout { components, .. })
            | Self::Resume(Resume { components, .. })
            | Self::Halt(Halt { components, .. })
            | Self::Rollback(Rollback { components, .. })
            | Self::Rescue(Rescue { components, .. }) => {
                components.iter().map(|named| &named.component).collect()
            }
            Self::Retire(retire) => retire.versions.iter().map(retire::Versions::component).collect(),
            _ => Vec::new(),
        };
        let is_on_channel = self.scope().is_some_and(|scope| scope.channel == *channel);
        is_on_channel && (named.is_empty() || named.contains(&component))
    }

    /// The request with a flag added. `None` if it has no such flag.
    pub(crate) fn with_flag(&self, flag: Flag, reason: &str) -> Option<Self> {
        let mut request = self.clone();
        let reason = Some(reason.to_owned());
        match (flag, &mut request) {
            (Flag::AcceptSkew, Self::Promote(Promote { accept_skew, .. }))
            | (Flag::AcceptSkew, Self::Rollout(Rollout { accept_skew, .. }))
            | (Flag::AcceptSkew, Self::Resume(Resume { accept_skew, .. })) => *accept_skew = reason,
            (Flag::SkipOrder, Self::Promote(promote)) => promote.skip_order = reason,
            (Flag::AcceptPermissions, Self::Promote(promote)) => promote.accept_permissions = reason,
            (Flag::AllowJump, Self::Promote(promote)) => promote.allow_jump = true,
            (Flag::Partial, Self::Promote(promote)) => promote.partial = true,
            (Flag::AcceptBroken, Self::Apply(apply)) => apply.accept_broken = reason,
            (Flag::AllowRemoval, Self::Apply(apply)) => apply.allow_removal = true,
            _ => return None,
        }
        Some(request)
    }

    /// Whether it may be scheduled for later.
    pub fn can_wait(&self) -> bool {
        matches!(self, Self::Ship(_) | Self::Promote(_) | Self::Rollout(_) | Self::Resume(_) | Self::Apply(_))
    }

    /// Whether it can change what a client sees.
    pub fn is_public(&self) -> bool {
        use Request::*;
        match self {
            // Only what is known to be bad bears on what clients are offered.
            Record(record) => !matches!(record.finding, Some(Finding::Tested { .. })),
            Apply(_)
            | SetKey(_)
            | RotateKey(_)
            | SetRoot(_)
            | Renew
            | Import(_)
            | ImportAll(_)
            | Promote(_)
            | Rollout(_)
            | StepRamp(_)
            | Halt(_)
            | HaltOnAlarm(_)
            | Resume(_)
            | Rollback(_)
            | Rescue(_)
            | Takedown(_)
            | Retire(_)
            | Expire(_)
            | Approve(_)
            | Settle(_)
            | Advance(_)
            | EndSupport(_)
            | HaltOnCheck(_)
            | CancelShipment(_)
            | Recover(_)
            | Amend(_)
            | CreateChannel(_)
            | DeleteChannel(_)
            | ExpireChannel { .. }
            | Follow(_) => true,
            Stage(_)
            | Discard(_)
            | Sweep(_)
            | NoteSite(_)
            | OpenCandidate(_)
            | Attest(_)
            | Gate(_)
            | Cancel(_)
            | Rebind(_)
            | IssueToken(_)
            | RevokeToken(_)
            | SignIn(_)
            | SignOut(_)
            | NoteAdminToken
            | Ship(_)
            | Arrive { .. }
            | NoteWait(_) => false,
        }
    }

    /// Whether it takes something away from clients, and so must be committed whatever state the site is in.
    pub fn is_retreat(&self) -> bool {
        if let Self::Amend(amend) = self {
            return amend.only_excludes();
        }
        matches!(
            self,
            Self::Halt(_)
                | Self::HaltOnAlarm(_)
                | Self::HaltOnCheck(_)
                | Self::CancelShipment(_)
                | Self::Rollback(_)
                | Self::Rescue(_)
                | Self::Takedown(_)
                | Self::Recover(_)
        )
    }
}
