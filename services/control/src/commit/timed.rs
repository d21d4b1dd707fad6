//! Which changes need a clock that can be believed.

use flotilla_feeds::Site;
use flotilla_workflows::Result;
use flotilla_workflows::plan::{Plan, Request};

use super::signing::signatures_lag;
use crate::control::Control;

/// Makes `control.now()` go by the store's time, if this machine's is wrong.
pub(super) fn compare_clocks(control: &Control, request: &Request) {
    // A bucket was asked while the ledger was opened, and a retreat does not wait for it to be asked again.
    if !request.is_retreat() || !control.ledger.store().is_remote() {
        control.clock.compare_with(control.ledger.store());
    }
}

/// Refuses timed work while the clocks differ, since nothing says which of them is right.
pub(super) fn check_clock(control: &Control, request: &Request, plan: &Plan) -> Result<()> {
    match control.clock.check() {
        Err(wrong_clock) if is_timed(control, request, plan)? => Err(wrong_clock),
        Err(_) | Ok(()) => Ok(()),
    }
}

fn is_timed(control: &Control, request: &Request, plan: &Plan) -> Result<bool> {
    let is_scheduled = plan.waiting.is_some_and(|waiting| waiting.at.is_some());
    Ok(match request {
        _ if request.is_retreat() => false,
        // The signatures may lag behind a halt, which installers see only once it is signed.
        Request::Renew => !signatures_lag(control.state(), &Site::new(control.state())?),
        _ if plan.events.is_empty() => false,
        Request::StepRamp(_)
        | Request::EndSupport(_)
        | Request::ExpireChannel { .. }
        | Request::Settle(_)
        | Request::SetRoot(_)
        | Request::IssueToken(_) => true,
        // Soaks and freezes are judged by the time, and ramps start from it.
        _ => plan.sends_more() || is_scheduled,
    })
}
