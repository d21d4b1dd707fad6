//! What a server does by itself, on a timer.

use flotilla_signing::Silent;
use flotilla_store::SampleWatch;
use flotilla_workflows::fleet::{Part, Sign};
use flotilla_workflows::plan::{Rebind, Request, Settle, StepRamp, World};
use flotilla_workflows::{Author, Class, Proposal, Result};

use crate::commit::renewal::sign_if_stale_or_due;
use crate::commit::{Outcome, Terms};
use crate::control::Control;
use crate::key_changes::root::{draft_root, submit_root};
use crate::reports::history::first_entry;

/// Carries out the proposals whose time has come, and ends those that are void. Any number of
/// planes may do so at once: the ledger takes each step once.
pub fn settle_proposals(control: &mut Control) -> Vec<Result<Outcome>> {
    if let Err(problem) = carry_over_proposals(control) {
        return vec![Err(problem)];
    }
    let open: Vec<_> = control.state().open_proposals().map(|proposal| proposal.id).collect();
    let requests = open.into_iter().map(|proposal| Request::Settle(Settle { proposal }));
    requests.filter_map(|request| attend(control, request).transpose()).collect()
}

/// Binds each open proposal of an earlier format to the plan that it had when it was made.
pub fn carry_over_proposals(control: &mut Control) -> Result<()> {
    let open = control.state().open_proposals();
    let old = Vec::from_iter(open.filter(|open| open.digest_format < Proposal::DIGEST_FORMAT).cloned());
    if old.is_empty() {
        return Ok(());
    }
    let timer = Author::timer();
    let mut past = first_entry(control)?;
    for proposal in old {
        let mut made_at = control.now();
        while past.state().seq() < proposal.id.entry()
            && let Some(entry) = past.advance()?
        {
            made_at = entry.at;
        }
        let then = World { state: past.state(), now: made_at, ..control.world(&timer) };
        let rebind = Rebind::of(then, &proposal);
        attend(control, Request::Rebind(rebind))?;
    }
    Ok(())
}

/// Takes the ramp steps that are due. One that a rule blocks waits, and `status` says why.
pub fn step_ramps(control: &mut Control) -> Vec<Result<Outcome>> {
    let due = StepRamp::due(control.state(), control.now()).into_iter();
    let stepped = due.filter_map(|step| attend(control, Request::StepRamp(step)).transpose());
    stepped
        .filter(|outcome| outcome.as_ref().err().is_none_or(|problem| problem.class != Class::Refused))
        .collect()
}

/// Halts each release that the fleet counts tell against, on the channels whose policy asks for that.
pub fn halt_on_alarms(control: &mut Control, counts: &mut SampleWatch) -> Result<Vec<Result<Outcome>>> {
    let mut watched = control.state().config().policy.clone();
    watched.retain(|_, policy| policy.halt_failure_percent.is_some());
    let mut alarms = Vec::new();
    if !watched.is_empty() {
        let parts = Part::for_alarms(&Vec::from_iter(watched.keys().cloned()));
        let tally = counts.refresh(control.ledger.store(), &parts, control.now())?;
        for (channel, policy) in &watched {
            alarms.extend(tally.alarms(&control.state().catalogue(channel)?, policy, control.now()));
        }
    }
    // The other signs are lengths of time.
    alarms.retain(|alarm| alarm.symptom.sign == Sign::Failed || control.check_clock().is_ok());
    Ok(alarms
        .into_iter()
        .filter_map(|alarm| attend(control, Request::HaltOnAlarm(alarm)).transpose())
        .collect())
}

/// Signs what is stale or due: the root too, if enough of its keys are here. Returns the last entry written.
pub fn renew(control: &mut Control) -> Result<Option<u64>> {
    let mut entry = None;
    if control.state().tuf().is_root_due(&control.state().config().tuf, control.now()) {
        let next = draft_root(control, &Default::default(), &[])?;
        match submit_root(control, &next, &Author::timer()) {
            Ok(outcome) => entry = outcome.entry,
            // Its keys are offline, and `status` says so; or another plane was quicker.
            Err(problem) if problem.class == Class::Refused => {}
            Err(problem) => return Err(problem),
        }
    }
    Ok(sign_if_stale_or_due(control)?.or(entry))
}

/// Commits a request of the timer's, unless there is nothing to it, or another plane was quicker.
fn attend(control: &mut Control, request: Request) -> Result<Option<Outcome>> {
    let author = Author::timer();
    let plan = control.plan(&request, &author)?;
    plan.check()?;
    if plan.events.is_empty() {
        return Ok(None);
    }
    let outcome = control.commit(request, Terms::default(), &author, &Silent)?;
    Ok(outcome.entry.map(|_| outcome))
}
