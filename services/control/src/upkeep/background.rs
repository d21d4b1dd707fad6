//! What an admin plane or a tick does by itself, besides the steps on the agenda.

use flotilla_signing::Silent;
use flotilla_store::SampleWatch;
use flotilla_workflows::fleet::{Part, Sign};
use flotilla_workflows::plan::{Rebind, Request, World};
use flotilla_workflows::{Author, Class, Proposal, Result};

use crate::commit::renewal::sign_if_stale_or_due;
use crate::commit::{Outcome, Terms};
use crate::control::Control;
use crate::key_changes::root::{draft_root, submit_root};
use crate::reports::history::first_entry;
use crate::watch::counting::judged_channels;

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

/// Halts each release that the fleet counts tell against.
pub fn halt_on_alarms(control: &mut Control, counts: &mut SampleWatch) -> Result<Vec<Result<Outcome>>> {
    let judged = judged_channels(control)?;
    let mut alarms = Vec::new();
    if !judged.is_empty() {
        // Always the same parts, or the watch would read them all again.
        let parts = Part::for_alarms(&control.state().busy_channels());
        let tally = counts.refresh(control.ledger.store(), &parts, control.now())?;
        for channel in &judged {
            let policy = control.state().policy(&channel.channel);
            alarms.extend(tally.alarms(channel, &policy, control.now()));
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
pub(super) fn attend(control: &mut Control, request: Request) -> Result<Option<Outcome>> {
    let author = Author::timer();
    let plan = control.plan(&request, &author)?;
    plan.check()?;
    if plan.events.is_empty() {
        return Ok(None);
    }
    let outcome = control.commit(request, Terms::default(), &author, &Silent)?;
    Ok(outcome.entry.map(|_| outcome))
}
