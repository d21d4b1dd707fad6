//! A fleet that polls, updates and reports, under the real ramp, counts and halt.

use flotilla_compat::{Contract, ReleaseId};
use flotilla_workflows::fleet::{Asking, Outcome, Poller, Report, Served, Sign, Tally};
use flotilla_workflows::plan::{Promote, Request, StepRamp};
use flotilla_workflows::{Client, Cohort, InstallKey, Policy, offered};
use jiff::Timestamp;

use crate::product::{PLATFORM, Product, parsed, stable};

/// Chromium's.
const POLL_SECONDS: usize = 5 * 3600;
const RAMP: &str = "1:1h,10:6h,50:1d,100";
/// Enough for the ramp to end, and for everyone to poll once more.
const POLLS_EACH: usize = 8;
/// After each poll, the chance that an install is never seen again, whatever it runs.
const CHURN: f64 = 0.01;

#[derive(Clone, Copy)]
pub(crate) enum Fault {
    /// The update is undone and reported.
    Reports,
    /// The update is undone, and nobody says so.
    Sticks,
    /// The install never polls again.
    Dies,
}

#[derive(Clone, Copy)]
pub(crate) struct Fleet {
    pub(crate) installs: usize,
    pub(crate) failure_rate: f64,
    pub(crate) fault: Fault,
    /// How often the evidence is weighed.
    pub(crate) look_seconds: i64,
    pub(crate) patience: &'static str,
}

pub(crate) struct Ending {
    pub(crate) halted_for: Option<Sign>,
    /// The part of the fleet that tried the release.
    pub(crate) reached: f64,
}

struct Install {
    id: String,
    key: Option<InstallKey>,
    has_tried: bool,
    has_updated: bool,
    is_gone: bool,
}

impl Fleet {
    pub(crate) fn run(self, seed: u64) -> Ending {
        let (mut random, mut product) = (fastrand::Rng::with_seed(seed), Product::new(1, &[PLATFORM]));
        let [old, new]: [ReleaseId; 2] = ["c00@1.0.0", "c00@1.1.0"].map(parsed);
        [&old, &new].into_iter().for_each(|release| product.stage(release, Contract::default()));
        product.force(&old, None);
        let mut promote = Promote::new(stable(), vec![new.clone()]);
        promote.ramp = Some(parsed(RAMP));
        product.record(&product.plan(&Request::Promote(promote)).events);

        let mut policy = Policy::default();
        (policy.halt_failure_percent, policy.halt_patience) =
            (Some(parsed("5")), Some(parsed(self.patience)));
        let install = |number| {
            let id = format!("{seed}-{number}");
            Install { key: InstallKey::of(&id), id, has_tried: false, has_updated: false, is_gone: false }
        };
        let mut fleet = Vec::from_iter((0..self.installs).map(install));
        let (mut catalogue, mut tally, mut looked, mut reached) =
            (product.catalogue(), Tally::default(), 0, 0.0);
        for turn in 0..self.installs * POLLS_EACH {
            let second = (turn * POLL_SECONDS / self.installs) as i64;
            product.now = Timestamp::from_second(second).unwrap();
            if second >= looked + self.look_seconds {
                looked = second;
                if let Some(alarm) = tally.alarms(&catalogue, &policy, product.now).pop() {
                    let halted_for = Some(alarm.symptom.sign);
                    product.record(&product.plan(&Request::HaltOnAlarm(alarm)).events);
                    assert_eq!(
                        product.catalogue().track(&new.component, PLATFORM).unwrap().halted().count(),
                        1
                    );
                    return Ending { halted_for, reached };
                }
                for step in StepRamp::due(&product.state, product.now) {
                    product.record(&product.plan(&Request::StepRamp(step)).events);
                    catalogue = product.catalogue();
                }
            }

            let install = &mut fleet[turn % self.installs];
            if install.is_gone {
                continue;
            }
            let mut client = Client::default().on(PLATFORM);
            client.cohort = install.key.map_or(Cohort::Unknown, Cohort::Key);
            let offer =
                offered(&catalogue, &new.component, &client).next().map(|one| one.release.id.version.clone());
            let installed = Some(if install.has_updated { &new } else { &old }.version.clone());
            let served = Served {
                channel: stable().channel,
                component: new.component.clone(),
                client,
                installed,
                offer,
            };
            let poller = Poller {
                asking: Asking::Feed,
                have: &served.client.have,
                install: install.key,
                cohort: served.client.cohort,
                served: std::slice::from_ref(&served),
            };
            tally.poll(&catalogue, poller, product.now);
            install.is_gone = random.f64() < CHURN;
            if install.has_tried || served.offer.as_ref() != Some(&new.version) {
                continue;
            }
            reached += 1.0 / self.installs as f64;
            (install.has_tried, install.has_updated) = (true, random.f64() >= self.failure_rate);
            match self.fault {
                Fault::Reports => {
                    let outcome = if install.has_updated { Outcome::Installed } else { Outcome::Failed };
                    let ReleaseId { component, version } = new.clone();
                    let report = Report {
                        id: install.id.clone(),
                        channel: served.channel,
                        component,
                        version,
                        outcome,
                    };
                    tally.report(&catalogue, &report, product.now).unwrap();
                }
                Fault::Sticks => {}
                Fault::Dies => install.is_gone |= !install.has_updated,
            }
        }
        Ending { halted_for: None, reached }
    }
}
