//! Cohorts, counts and automatic halts.

use std::collections::BTreeSet;

use flotilla_compat::{Contract, Version};
use flotilla_workflows::fleet::{Asking, Batch, Outcome, Poller, Report, Served, Tally};
use flotilla_workflows::plan::{Promote, Request, Resume, Rollout, Ship, Signals};
use flotilla_workflows::{Client, Cohort, InstallKey, Judgement, Policy, Step, offered};

use crate::product::{PLATFORM, Product, parsed, stable};

impl Product {
    /// Two components at 1.0.0, with 1.1.0 and 1.2.0 staged.
    fn released() -> Self {
        let mut product = Self::new(2, &[PLATFORM]);
        for name in ["c00", "c01"] {
            (0..3)
                .for_each(|minor| product.stage(&parsed(format!("{name}@1.{minor}.0")), Contract::default()));
            product.force(&parsed(format!("{name}@1.0.0")), None);
        }
        product
    }

    /// The ids, of so many, that are offered a release.
    fn reach(&self, release: &str, ids: usize) -> BTreeSet<usize> {
        let (catalogue, release) = (self.catalogue(), parsed::<flotilla_compat::ReleaseId>(release));
        let is_offered = |id: &usize| {
            let mut client = Client::default().on(PLATFORM);
            client.cohort = Cohort::Key(InstallKey::of(&id.to_string()).unwrap());
            offered(&catalogue, &release.component, &client).next().unwrap().release.id == release
        };
        (0..ids).filter(is_offered).collect()
    }

    fn reports(&self, ids: std::ops::Range<usize>, outcome: Outcome) -> Tally {
        let (catalogue, mut tally) = (self.catalogue(), Tally::default());
        for id in ids {
            let (channel, component, version) = (stable().channel, parsed("c00"), parsed("1.1.0"));
            tally
                .report(
                    &catalogue,
                    &Report {
                        id: id.to_string(),
                        channel,
                        component,
                        version,
                        outcome,
                        platform: None,
                        bytes_saved: None,
                    },
                    self.now,
                )
                .unwrap();
        }
        tally
    }
}

fn promote(releases: &str, percent: &str) -> Request {
    let mut promote = Promote::new(stable(), releases.split(' ').map(parsed).collect());
    promote.percent = Some(parsed(percent));
    Request::Promote(promote)
}

fn roll(percent: &str) -> Request {
    let mut rollout = Rollout::new(stable(), Vec::new());
    rollout.percent = Some(parsed(percent));
    Request::Rollout(rollout)
}

fn watching() -> Policy {
    Policy { halt_failure_percent: Some(parsed("5")), ..Policy::default() }
}

#[test]
fn each_percentage_is_hit_within_half_a_point_and_no_id_leaves_a_growing_cohort() {
    let (mut product, mut before) = (Product::released(), BTreeSet::new());
    product.commit(promote("c00@1.1.0", "0"));
    for percent in [0.5, 1.0, 10.0, 25.0, 50.0, 90.0, 100.0] {
        product.commit(roll(&percent.to_string()));
        let inside = product.reach("c00@1.1.0", 100_000);
        assert!((inside.len() as f64 / 1000.0 - percent).abs() < 0.5, "{} at {percent}%", inside.len());
        assert!(inside.is_superset(&before));
        before = inside;
    }
}

#[test]
fn releases_promoted_together_share_a_cohort_and_the_next_rollout_has_another() {
    let mut product = Product::released();
    product.commit(promote("c00@1.1.0 c01@1.1.0", "10"));
    let first = product.reach("c00@1.1.0", 10_000);
    assert_eq!(first, product.reach("c01@1.1.0", 10_000));

    product.force(&parsed("c00@1.1.0"), Some(Step::Halt));
    product.commit(Request::Resume(Resume::new(stable(), Vec::new())));
    assert_eq!(first, product.reach("c00@1.1.0", 10_000));

    product.commit(roll("100"));
    product.commit(promote("c00@1.2.0", "10"));
    let both = first.intersection(&product.reach("c00@1.2.0", 10_000)).count();
    assert!((60..140).contains(&both), "{both} were early twice, where chance gives 100");
}

#[test]
fn a_release_cannot_outrun_the_rollout_of_one_that_it_needs() {
    let mut product = Product::released();
    product
        .stage(&parsed("c01@2.0.0"), Contract { requires: vec![parsed("c00 >=1.1")], ..Contract::default() });
    product.commit(promote("c00@1.1.0", "50"));
    let refusal = product.plan(&promote("c01@2.0.0", "100")).check().unwrap_err();
    assert_eq!(refusal.code, "broken_set");
    assert_eq!(refusal.advice[0], ["rollout", "stable", "c00@1.1.0", "--percent", "100"]);
    assert_eq!(product.plan(&promote("c01@2.0.0", "10")).check().unwrap_err().code, "skew");
}

#[test]
fn an_install_counts_once_on_however_many_replicas_and_old_evidence_does_not_outlive_a_resume() {
    let mut product = Product::released();
    product.commit(promote("c00@1.1.0", "100"));
    let mut sum = product.reports(0..200, Outcome::Installed);
    (0..50).for_each(|_| sum.absorb(product.reports(0..9, Outcome::Failed), product.now));
    assert_eq!(sum.alarms(&product.catalogue(), &watching(), product.now), []);

    sum.absorb(product.reports(9..10, Outcome::Failed), product.now);
    let alarm = sum.alarms(&product.catalogue(), &watching(), product.now).remove(0);
    assert_eq!((alarm.symptom.rate.affected, alarm.symptom.rate.installs), (10, 200));
    product.commit(Request::HaltOnAlarm(alarm.clone()));
    product.commit(Request::Resume(Resume::new(stable(), Vec::new())));
    assert_eq!(sum.alarms(&product.catalogue(), &watching(), product.now), []);
    assert_eq!(product.plan(&Request::HaltOnAlarm(alarm)).events, []);
}

#[test]
fn polls_that_are_counted_by_kind_come_to_the_same_tally_as_one_by_one() {
    let mut product = Product::released();
    product.commit(promote("c00@1.1.0", "10"));
    let (catalogue, mut batch, mut tally) = (product.catalogue(), Batch::default(), Tally::default());
    let (name, mut random) = (parsed("c00"), fastrand::Rng::with_seed(1));
    let mut stored = Tally::default();
    // The sample inside the rollout fills long after the others, and installs come back.
    for second in 0..60_000 {
        let (install, runs) = (InstallKey::of(&random.u32(..40_000).to_string()), random.u64(..40).min(2));
        let mut client = Client::default().on(PLATFORM);
        client.cohort = Cohort::Key(install.unwrap());
        let offer = offered(&catalogue, &name, &client).next().unwrap().release.id.version.clone();
        let (kind, now) =
            (2 * runs + offer.numbers()[1], jiff::Timestamp::from_second(second / 250).unwrap());
        let installed = ["1.1.0", "", "1.0.0"][runs as usize].parse().ok();
        let served = [Served {
            channel: stable().channel,
            component: name.clone(),
            client,
            installed,
            offer: Some(offer),
        }];
        let poller = Poller {
            asking: Asking::Feed,
            have: &served[0].client.have,
            install,
            link: None,
            cohort: served[0].client.cohort,
            served: &served,
        };
        batch.poll(kind, poller, |_| Some(&catalogue), || now);
        tally.poll(&catalogue, poller, now);
        if second > 30_000 && second % 100 == 0 || second == 59_999 {
            stored.absorb(batch.take(now), now);
        }
    }
    assert!(stored == tally);
}

#[test]
fn a_tally_stays_small_whatever_clients_send_and_still_estimates_the_fleet() {
    let product = Product::released();
    let (catalogue, mut replicas) = (product.catalogue(), [Tally::default(), Tally::default()]);
    for id in 0..60_000 {
        let version: Version = parsed(format!("7.{id}.0"));
        let have = [(parsed(format!("invented-{id}")), version.clone())].into();
        let client = Client::default().on(PLATFORM);
        let served = Served {
            channel: stable().channel,
            component: parsed("c00"),
            client,
            installed: Some(version),
            offer: None,
        };
        let poller = Poller {
            asking: Asking::Feed,
            have: &have,
            install: InstallKey::of(&id.to_string()),
            link: None,
            cohort: served.client.cohort,
            served: &[served],
        };
        replicas[id % 2].poll(&catalogue, poller, product.now);
    }
    let [mut sum, other] = replicas;
    sum.absorb(other, product.now);
    let stored = serde_json::to_string(&sum).unwrap();
    assert!(stored.len() < 500_000 && !stored.contains("invented"), "{}", stored.len());
    let adoption = sum.adoption(&catalogue, &watching(), product.now);
    assert!(adoption.estimated && (56_000..64_000).contains(&adoption.installs), "{}", adoption.installs);
}

#[test]
fn a_shipment_lets_a_ramp_that_is_shown_to_be_well_finish_and_replaces_any_other() {
    for (is_well, rolling) in [(true, "1.1.0"), (false, "1.2.0")] {
        let mut product = Product::released();
        product.set_policy("stable", serde_json::json!({ "ramp": "10:1h,100" }));
        for release in ["c00@1.1.0", "c00@1.2.0"] {
            product.commit(Request::Ship(Ship::new(stable(), vec![parsed(release)])));
            product.tick(Signals::Assumed);
            if is_well {
                product.force(&parsed("c00@1.1.0"), Some(Step::Judge(Judgement::Well)));
            }
        }
        let catalogue = product.catalogue();
        assert_eq!(
            catalogue.track(&parsed("c00"), PLATFORM).unwrap().rolling().unwrap().version,
            parsed(rolling)
        );
        for _ in 0..2 {
            product.now += jiff::SignedDuration::from_hours(1);
            product.tick(Signals::Assumed);
        }
        assert_eq!(product.reach("c00@1.2.0", 10).len(), 10);
    }
}
