//! Renewing the TUF metadata from a server that has the keys, and no admin plane.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flotilla_control::{Control, Depth, Settings, Silent};
use flotilla_workflows::{Problem, Result};
use jiff::Timestamp;

use crate::Replica;

const TICK: Duration = Duration::from_millis(250);
/// After a try that left it due: the keys are not here, or the store is down.
const PAUSE: Duration = Duration::from_secs(10);

/// Returns the entry, if this server wrote one.
fn renew(settings: &Settings) -> Result<Option<u64>> {
    let mut control = Control::open(settings)?;
    let entry = control.renew()?;
    if entry.is_some() {
        control.publish(Depth::Feeds, &Silent)?;
    }
    Ok(entry)
}

/// Starts a thread that renews when it is due, for as long as the replica is in use.
pub fn keep_renewing(settings: Settings, replica: &Arc<Replica>) -> Result<()> {
    let replica = Arc::downgrade(replica);
    let run = move || {
        let mut last_try: Option<(u64, Instant)> = None;
        while let Some(replica) = replica.upgrade() {
            let view = replica.view.load_full();
            let is_rested = last_try.is_none_or(|(entry, at)| entry != view.entry || at.elapsed() > PAUSE);
            if is_rested && settings.holds_a_ledger_key() && view.site.is_renewal_due(Timestamp::now()) {
                let renewed = renew(&settings);
                match &renewed {
                    Ok(Some(entry)) => tracing::info!(entry, "signed the metadata anew"),
                    Ok(None) => {}
                    Err(cause) => {
                        tracing::error!(duty = "signing", code = %cause.code, "will try again: {cause}")
                    }
                }
                let duty = [("duty", "signing".to_owned())];
                replica.metrics.duty_failing.get_or_create(&duty).set(renewed.is_err().into());
                last_try = Some((view.entry, Instant::now()));
            }
            drop(replica);
            std::thread::sleep(TICK);
        }
    };
    std::thread::Builder::new()
        .name("renew".into())
        .spawn(run)
        .map(drop)
        .map_err(Problem::io("start a thread"))
}
