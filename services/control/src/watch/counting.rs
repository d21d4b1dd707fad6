//! Whether the fleet counts reach the store.

use flotilla_store::Pulse;
use flotilla_workflows::{Catalogue, Result};

use crate::control::Control;

/// The channels on which the counts could halt something now.
pub(crate) fn judged_channels(control: &Control) -> Result<Vec<Catalogue>> {
    let state = control.state();
    let mut channels =
        state.busy_channels().iter().map(|channel| state.catalogue(channel)).collect::<Result<Vec<_>>>()?;
    channels.retain(|channel| channel.is_judged(&state.policy(&channel.channel)));
    Ok(channels)
}

/// A replica that can write nothing cannot say so, so where halts depend on counts, silence is a problem too.
pub(crate) fn counts_problem(control: &Control, halts_are_on: bool) -> Option<String> {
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
    if pulse.as_ref().is_some_and(|pulse| pulse.has_dropped_reports(now)) {
        return Some(
            "reports are being dropped, since too many come from one address; \
             behind a proxy or a CDN, have it send X-Forwarded-For, and list it under trusted_proxies"
                .to_owned(),
        );
    }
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
