//! Whether the fleet counts reach the store.

use flotilla_store::Pulse;

use crate::control::Control;

/// A replica that can write nothing cannot say so, so where halts depend on counts, silence is a problem too.
pub(super) fn counts_problem(control: &Control) -> Option<String> {
    let pulse = match Pulse::read(control.ledger.store()) {
        Ok(pulse) => pulse,
        Err(cause) => return Some(format!("the fleet counts cannot be read: {cause}")),
    };
    let now = control.now();
    if let Some(failure) = pulse.as_ref().and_then(|pulse| pulse.failure(now)) {
        return Some(format!(
            "a replica cannot store its fleet counts, so automatic halts miss them: {failure}"
        ));
    }
    let policies = &control.state().config().policy;
    let halts_are_on = policies.values().any(|policy| policy.halt_failure_percent.is_some());
    let since = match pulse {
        _ if !halts_are_on => return None,
        Some(pulse) if pulse.is_recent(now) => return None,
        Some(pulse) => format!("since {:.0}", pulse.at),
        None => "yet".to_owned(),
    };
    Some(format!(
        "no replica has stored fleet counts {since}, so there can be no automatic halt; \
         check that one is running, and may write under fleet/ in the store"
    ))
}
