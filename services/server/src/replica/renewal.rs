//! Renewing the TUF metadata from a server that has the keys, and no admin plane.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flotilla_control::{Clock, Control, Depth, Settings, Silent, publish_site, renew};
use flotilla_workflows::Result;

use super::Replica;

const TICK: Duration = Duration::from_millis(250);
/// After a try that left it due, as it is while the root's keys are offline.
const PAUSE: Duration = Duration::from_secs(10);

fn renew_and_publish(settings: &Settings, clock: Clock) -> Result<()> {
    let mut control = Control::open(settings, clock)?;
    if let Some(entry) = renew(&mut control)? {
        tracing::info!(entry, "signed the metadata anew");
        publish_site(&mut control, Depth::Feeds, &Silent)?;
    }
    Ok(())
}

/// Starts a thread that renews when it is due, for as long as the replica is in use.
pub fn keep_renewing(settings: Settings, replica: &Arc<Replica>) -> Result<()> {
    let mut last_try: Option<(u64, Instant)> = None;
    replica.background.repeat("signing", TICK, replica, move |replica| {
        let view = replica.view.load_full();
        let is_rested = last_try.is_none_or(|(entry, at)| entry != view.entry || at.elapsed() > PAUSE);
        if is_rested && settings.holds_a_ledger_key() && view.site.is_renewal_due(replica.clock.now()) {
            renew_and_publish(&settings, replica.clock)?;
            last_try = Some((view.entry, Instant::now()));
        }
        Ok(())
    })
}
