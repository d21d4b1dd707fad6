//! Checking a whole deployment. It adds no entry, and one check that fails does not stop the others.

mod address;
mod caching;
mod downloads;
mod feeds;
pub(crate) mod finding;
mod inside;
mod keys;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::config::settings::Settings;
use crate::control::Control;
use crate::reports::status::status;
use finding::{Diagnosis, Findings, Severity};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checkup {
    pub findings: Vec<Diagnosis>,
}

impl Checkup {
    fn of(checks: impl IntoIterator<Item = Findings>) -> Self {
        Self { findings: checks.into_iter().flat_map(|check| check.all).collect() }
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// Where the store does not open, it checks what the config file alone allows.
pub fn check_deployment(settings: &Settings, clock: Clock) -> Checkup {
    let problem = match Control::open(settings, clock) {
        Ok(control) => return check_opened(&control),
        Err(problem) => problem,
    };
    let mut store = Findings::of("store");
    store.problem(&problem.about("it does not open, so most checks were not made"), inside::STORE_FIX);
    let tls = settings.config().map(|config| address::tls(config, clock.now()).0);
    Checkup::of([store].into_iter().chain(tls))
}

pub(crate) fn check_opened(control: &Control) -> Checkup {
    let mut checks = vec![inside::config(control), inside::store(control), inside::clock(control)];
    match status(control, None) {
        Ok(status) => checks.extend([
            keys::keys(control, &status),
            inside::expiries(control, &status),
            inside::timed_work(&status),
        ]),
        Err(problem) => {
            let mut unread = Findings::of("status");
            unread.problem(&problem, "run: flotilla verify");
            checks.push(unread);
        }
    }
    checks.extend([inside::backup(control), inside::sign_on(control), inside::webhooks(control)]);
    let (tls, is_reached) = address::tls(control.state().config(), control.now());
    checks.push(tls);
    if is_reached {
        checks.extend(feeds::feeds(control));
    }
    Checkup::of(checks)
}
