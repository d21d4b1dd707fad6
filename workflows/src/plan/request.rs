//! Everything that can be asked for, and which module plans it.

use serde::{Deserialize, Serialize};

use super::{
    Apply, Approve, Attest, Cancel, Expire, Gate, Halt, Import, IssueToken, Plan, Promote, Record, Resume,
    Retire, RevokeToken, Rollback, Rollout, SetKey, Settle, Stage, StepRamp, Sweep, Takedown, World,
    approval, candidate, configure, expire, gate, guard, halt, import, meanwhile, pending, promote, record,
    retire, rollback, rollout, rotate, stage, takedown, token,
};
use crate::{Finding, Identity, Result};

/// Something that a person or a pipeline asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Request {
    Apply(Apply),
    SetKey(SetKey),
    RotateKey(SetKey),
    SetRoot(crate::TufRoot),
    /// Changes nothing but the signed documents, which whoever holds the keys adds to the plan.
    Renew,
    Stage(Stage),
    Import(Import),
    Promote(Promote),
    Rollout(Rollout),
    StepRamp(StepRamp),
    Halt(Halt),
    HaltOnAlarm(crate::fleet::Alarm),
    Resume(Resume),
    Rollback(Rollback),
    Takedown(Takedown),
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
    IssueToken(IssueToken),
    RevokeToken(RevokeToken),
    /// Records that an admin token has been used.
    NoteAdminToken,
}

impl Request {
    /// Whether it may be scheduled for later.
    pub fn can_wait(&self) -> bool {
        matches!(self, Self::Promote(_) | Self::Rollout(_) | Self::Resume(_) | Self::Apply(_))
    }

    /// Whether it can change what a client sees.
    pub fn is_public(&self) -> bool {
        use Request::*;
        if let Record(record) = self {
            // Only what is known to be bad bears on what clients are offered.
            return !matches!(record.finding, Some(Finding::Tested { .. }));
        }
        !matches!(
            self,
            Stage(_)
                | Sweep(_)
                | NoteSite(_)
                | OpenCandidate(_)
                | Attest(_)
                | Gate(_)
                | Cancel(_)
                | IssueToken(_)
                | RevokeToken(_)
                | NoteAdminToken
        )
    }

    /// Whether it takes something away from clients, and so must be committed whatever state the site is in.
    pub fn is_retreat(&self) -> bool {
        matches!(self, Self::Halt(_) | Self::HaltOnAlarm(_) | Self::Rollback(_) | Self::Takedown(_))
    }
}

/// Plans a request against the present state. Whether its author may ask for it is for [`submit`](super::submit).
pub fn plan(world: World, request: &Request) -> Result<Plan> {
    let mut plan = decide(world, request).map_err(|problem| pending::hinted(world, request, problem))?;
    if let Request::Halt(_) | Request::Rollback(_) = request {
        pending::void_returns(world, &mut plan);
    }
    if let Request::Rollback(rollback) = request {
        meanwhile::note(world, rollback, &mut plan);
    }
    Ok(plan)
}

/// The change itself, which no other proposal has a bearing on.
pub(super) fn decide(world: World, request: &Request) -> Result<Plan> {
    let mut plan = match request {
        Request::Approve(request) => return approval::approve(world, request),
        Request::Settle(request) => return approval::settle(world, request),
        Request::Cancel(request) => approval::cancel(world, request),
        Request::OpenCandidate(request) => candidate::open(world.state, request),
        Request::Attest(request) => candidate::attest(world, request),
        Request::Gate(request) => gate::plan(world.state, request),
        Request::IssueToken(request) => token::issue(world, request),
        Request::RevokeToken(request) => super::revoke::plan(world, request),
        Request::NoteAdminToken => Ok(token::note_admin(world.state)),
        Request::Apply(request) => configure::apply(world.state, request),
        Request::SetKey(request) => configure::set_key(world.state, request),
        Request::RotateKey(request) => rotate::component(world.state, request),
        Request::SetRoot(root) => Ok(rotate::set_root(world.state, root)),
        Request::Renew => Ok(Plan::new("renew", "renew the signed metadata".into())),
        Request::Stage(request) => stage::plan(world, request),
        Request::Import(request) => import::plan(world, request),
        Request::Promote(request) => promote::plan(world, request),
        Request::Rollout(request) => rollout::plan(world, request),
        Request::StepRamp(request) => rollout::step(world, request),
        Request::Halt(request) => halt::halt(world, request),
        Request::HaltOnAlarm(alarm) => halt::on_alarm(world, alarm),
        Request::Resume(request) => halt::resume(world, request),
        Request::Retire(request) => retire::plan(world, request),
        Request::Expire(request) => expire::plan(world.state, request),
        Request::Sweep(request) => Ok(expire::sweep(world.state, request)),
        Request::NoteSite(site) => Ok(configure::note_site(world.state, site)),
        Request::Takedown(request) => takedown::plan(world, request),
        Request::Record(request) => record::plan(world, request),
        Request::Rollback(request) => rollback::plan(world, request),
    }?;
    plan.waivers
        .iter()
        .filter_map(|waiver| waiver.reason.as_deref())
        .try_for_each(|reason| crate::checked_reason(reason).map(drop))?;
    guard::apply(world, request, &mut plan)?;
    Ok(plan)
}
