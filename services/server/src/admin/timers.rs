//! The plane's own work. Each duty has a thread, so a slow site or receiver holds up nothing else.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use flotilla_control::{
    Control, Courier, Delivered, Depth, Outcome, Silent, Ticker, Webhook, carry_over_proposals,
    halt_on_alarms, http_client, publish_site, renew, webhooks,
};
use flotilla_store::SampleWatch;
use flotilla_workflows::Result;

use super::Plane;
use crate::background::{HSM, PUBLISH};

const TICK: Duration = Duration::from_millis(500);
const ALARM_PACE: Duration = Duration::from_secs(2);
const CLOCK_PACE: Duration = Duration::from_secs(10);
const HSM_PACE: Duration = Duration::from_secs(5);
/// How often the site is checked although the ledger has not moved.
const REPAIR: Duration = Duration::from_secs(60);

/// Runs `duty` on the newest state at every tick, and less and less often while it fails.
fn every_tick(
    plane: &Arc<Plane>,
    name: &str,
    mut duty: impl FnMut(&mut Control) -> Result<()> + Send + 'static,
) -> Result<()> {
    plane.replica.background.repeat(name, TICK, plane, move |plane| duty(&mut plane.last_known()))
}

/// Keeps the plane's state new for the other duties. The replica reports a store that is down.
fn follow(plane: &Arc<Plane>) -> Result<()> {
    plane.replica.background.repeat("follow", TICK, plane, |plane| {
        drop(plane.fresh());
        Ok(())
    })
}

/// The ledger key may be rotated on another machine, and then this plane can commit nothing.
fn watch_key(plane: &Arc<Plane>) -> Result<()> {
    let replica = Arc::clone(&plane.replica);
    every_tick(plane, "ledger key", move |control| {
        let checked = control.check_can_commit();
        replica.is_key_stale.store(checked.is_err(), Ordering::Relaxed);
        checked
    })
}

pub(super) fn start(plane: &Arc<Plane>) -> Result<()> {
    let mut control = plane.last_known();
    // Before any request is judged by the time. The duty below reports a clock that is wrong.
    drop(control.check_clock());
    // Before any request can approve one. If this fails, the duty that takes steps tries again.
    drop(carry_over_proposals(&mut control));
    for hook in webhooks(&control)? {
        // A new webhook's starting point is fixed before any request can make an entry.
        let name = format!("webhook {}", hook.name);
        every_tick(plane, &name, webhook(&control, hook)?)?;
    }
    follow(plane)?;
    every_tick(plane, "clock", paced(CLOCK_PACE, |control| control.check_clock()))?;
    let mut ticker = Ticker::for_plane();
    every_tick(plane, "steps", move |control| logged(ticker.run(control)))?;
    let mut counts = SampleWatch::default();
    every_tick(
        plane,
        "alarms",
        paced(ALARM_PACE, move |control| logged(halt_on_alarms(control, &mut counts)?)),
    )?;
    watch_key(plane)?;
    every_tick(plane, HSM, paced(HSM_PACE, |control| control.check_hsm()))?;
    every_tick(plane, "signing", signing())?;
    every_tick(plane, PUBLISH, publish())
}

/// Runs `duty` no more often than every `pace`.
fn paced(
    pace: Duration,
    mut duty: impl FnMut(&mut Control) -> Result<()>,
) -> impl FnMut(&mut Control) -> Result<()> {
    let mut last: Option<Instant> = None;
    move |control| {
        if last.is_none_or(|last| last.elapsed() >= pace) {
            duty(control)?;
            last = Some(Instant::now());
        }
        Ok(())
    }
}

/// Logs what was done, and fails with the first failure.
fn logged(outcomes: Vec<Result<Outcome>>) -> Result<()> {
    for outcome in outcomes.iter().flatten() {
        tracing::info!(entry = outcome.entry, "{}", outcome.plan.summary);
    }
    outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
}

fn signing() -> impl FnMut(&mut Control) -> Result<()> {
    let mut checked = (0, Instant::now());
    move |control| {
        let state = control.state();
        let now = control.now();
        let tuf = state.tuf();
        let lifetimes = &state.config().tuf;
        // A root whose keys are offline stays due for months.
        let is_due =
            tuf.is_due(lifetimes, now) || (tuf.is_root_due(lifetimes, now) && checked.1.elapsed() > REPAIR);
        if checked.0 != state.seq() || is_due {
            if let Some(entry) = renew(control)? {
                tracing::info!(entry, "signed the metadata anew");
                publish_site(control, Depth::Feeds, &Silent)?;
            }
            checked = (control.state().seq(), Instant::now());
        }
        Ok(())
    }
}

fn publish() -> impl FnMut(&mut Control) -> Result<()> {
    let mut last: Option<(u64, Instant)> = None;
    move |control| {
        // Whoever commits also publishes, so this leaves them a moment to do it alone.
        let is_due = |(entry, at): (u64, Instant)| {
            at.elapsed() > if entry == control.state().seq() { REPAIR } else { TICK * 10 }
        };
        if last.is_none_or(is_due) {
            if let Some(published) =
                publish_site(control, Depth::Feeds, &Silent)?.filter(|published| !published.paths.is_empty())
            {
                tracing::info!(
                    entry = published.entry,
                    paths = published.paths.len(),
                    "brought the site up to date"
                );
            }
            last = Some((control.state().seq(), Instant::now()));
        }
        Ok(())
    }
}

fn webhook(control: &Control, hook: Webhook) -> Result<impl FnMut(&mut Control) -> Result<()> + use<>> {
    let client = http_client(hook.transit())?;
    let name = hook.name.clone();
    let mut courier = Courier::new(control, hook);
    let mut delivered = 0;
    Ok(move |control: &mut Control| {
        let passed_over = |entry| {
            tracing::error!(webhook = %name, entry, code = "too_large", "the receiver refuses even the short body");
        };
        if delivered == control.state().seq() {
            return Ok(());
        }
        match courier.deliver(control, |delivery| delivery.post(&client, control), passed_over)? {
            Delivered::All => delivered = control.state().seq(),
            Delivered::LeftToAnother => {}
        }
        Ok(())
    })
}
