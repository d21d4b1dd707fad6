//! Renewing the TUF metadata from a server that has the keys, and no admin plane.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flotilla_control::{Control, Depth, Settings, Silent};
use flotilla_workflows::Result;
use jiff::Timestamp;

use super::Replica;

const TICK: Duration = Duration::from_millis(250);
/// After a try that left it due, as it is while the root's keys are offline.
const PAUSE: Duration = Duration::from_secs(10);

fn renew(settings: &Settings) -> Result<()> {
    let mut control = Control::open(settings)?;
    if let Some(entry) = control.renew()? {
        tracing::info!(entry, "signed the metadata anew");
        control.publish(Depth::Feeds, &Silent)?;
    }
    Ok(())
}

/// Starts a thread that renews when it is due, for as long as the replica is in use.
pub fn keep_renewing(settings: Settings, replica: &Arc<Replica>) -> Result<()> {
    let mut last_try: Option<(u64, Instant)> = None;
    replica.background.repeat("signing", TICK, replica, move |replica| {
        let view = replica.view.load_full();
        let is_rested = last_try.is_none_or(|(entry, at)| entry != view.entry || at.elapsed() > PAUSE);
        if is_rested && settings.holds_a_ledger_key() && view.site.is_renewal_due(Timestamp::now()) {
            renew(&settings)?;
            last_try = Some((view.entry, Instant::now()));
        }
        Ok(())
    })
}
