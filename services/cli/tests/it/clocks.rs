//! A machine whose clock differs from the store's.

use flotilla_control::api::{Change, GetStatus, Operation};
use flotilla_control::{Clock, Control, Settings, Silent, Ticker, halt_on_alarms, renew};
use flotilla_store::{CountWriter, SampleWatch};
use flotilla_workflows::plan::{Halt, Promote, Rollout};
use flotilla_workflows::{Author, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::Product;

const fn off_by<const MINUTES: i64>() -> Clock {
    Clock(|| Timestamp::now() + SignedDuration::from_mins(MINUTES))
}

const MONTH: i64 = 30 * 24 * 60;

fn open(product: &Product, clock: Clock) -> Control {
    Control::open(&Settings::load(&product.path("flotilla.toml")).unwrap(), clock).unwrap()
}

fn change<A: flotilla_control::api::Action>(control: &mut Control, mut request: Value) -> Result<()> {
    request["scope"] = json!({ "channel": "alpha" });
    let change: Change<A> = serde_json::from_value(request).unwrap();
    change.run(control, &Author::direct("tester"), &Silent).map(drop)
}

fn ramping() -> Product {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.stage("cli@1.1.0", "");
    product.ok("promote alpha cli@1.1.0 --ramp 10:1h,100");
    product.stage("agent-server@1.0.0", "");
    product
}

#[test]
fn timed_work_is_refused_while_the_clocks_differ_by_minutes() {
    let product = ramping();
    let promotion = json!({ "releases": ["agent-server@1.0.0"] });
    let before = product.store();
    for clock in [off_by::<5>(), off_by::<-5>(), off_by::<MONTH>(), off_by::<{ -MONTH }>()] {
        let refused = change::<Promote>(&mut open(&product, clock), promotion.clone());
        assert_eq!(refused.unwrap_err().code, "wrong_clock");
        let status = GetStatus::default().run(&mut open(&product, clock), &Author::direct("tester"), &Silent);
        assert!(status.unwrap().clock_problem.is_some());
    }
    for clock in [off_by::<MONTH>(), off_by::<{ -MONTH }>()] {
        assert_eq!(renew(&mut open(&product, clock)).unwrap_err().code, "wrong_clock");
    }
    assert!(Ticker::for_cron().run(&mut open(&product, off_by::<90>())).iter().all(Result::is_err));
    assert!(before == product.store());
    change::<Promote>(&mut open(&product, off_by::<1>()), promotion).unwrap();
}

#[test]
fn a_clock_that_is_ahead_neither_fires_nor_voids_a_schedule() {
    let product = ramping();
    product.ok("promote alpha agent-server@1.0.0 --at 1h");
    let before = product.store();
    for clock in [off_by::<90>(), off_by::<MONTH>()] {
        Ticker::for_cron().run(&mut open(&product, clock));
    }
    assert!(before == product.store());
}

#[test]
fn a_retreat_goes_through_and_is_dated_and_signed_by_the_time_of_the_store() {
    for clock in [off_by::<MONTH>(), off_by::<{ -MONTH }>()] {
        let product = ramping();
        change::<Rollout>(&mut open(&product, clock), json!({ "percent": 5 })).unwrap();
        change::<Halt>(&mut open(&product, clock), json!({})).unwrap();
        let mut control = open(&product, Clock::SYSTEM);
        let halt = control.ledger().entry(control.state().seq()).unwrap();
        assert_eq!(halt.action, "halt");
        assert!(halt.at.duration_until(Timestamp::now()).abs() < SignedDuration::from_hours(24));
        assert_eq!(renew(&mut control).unwrap(), None);
    }
}

#[test]
fn a_product_is_not_started_by_a_wrong_clock() {
    let product = Product::new();
    std::fs::remove_dir_all(product.path(".flotilla")).unwrap();
    let config = product.path("flotilla.toml");
    let text = std::fs::read_to_string(&config).unwrap();
    product.write(
        "flotilla.toml",
        Vec::from_iter(text.lines().filter(|line| !line.starts_with("ledger_key"))).join("\n"),
    );
    let refused = flotilla_control::init(&config, &Author::direct("tester"), off_by::<{ -MONTH }>());
    assert_eq!(refused.err().unwrap().code, "wrong_clock");
    product.ok("init");
}

#[test]
fn a_wrong_clock_halts_for_failures_but_never_for_silence() {
    let product = Product::new();
    product.configure("[policy.alpha]\nhalt_failure_percent = 5");
    product.ok("apply");
    product.stage("cli@1.0.0", "");
    let round = product.json("promote alpha cli@1.0.0 --percent 10")["entry"].clone();
    let control = open(&product, Clock::SYSTEM);
    let now = Timestamp::now().as_second();
    let sample = |record: Value| Value::from_iter((0..200).map(|key| (key.to_string(), record.clone())));
    let polled = |last: i64| {
        sample(json!({ "first": now, "last": last, "lacked_it": true, "behind": null, "place": 50 }))
    };
    let store = |reports: Value| {
        // A month from now, those inside would have been silent all that time, unlike the others.
        let trial = json!({ "round": round, "reports": reports, "inside": polled(now), "outside": polled(now + MONTH * 60) });
        let alpha = json!({ "weeks": {}, "offers": {}, "trials": { "cli@1.0.0": trial } });
        let tally =
            serde_json::from_str(&json!({ "channels": { "alpha": alpha }, "downloads": {} }).to_string());
        let mut writer = CountWriter::new(control.ledger().store().clone());
        writer.finish(tally.unwrap(), Timestamp::now()).unwrap();
    };
    let halts =
        || halt_on_alarms(&mut open(&product, off_by::<MONTH>()), &mut SampleWatch::default()).unwrap();

    store(json!({}));
    assert!(halts().is_empty());
    store(sample(json!("failed")));
    assert!(halts()[0].is_ok());
}

#[test]
fn a_jump_of_the_clock_shows_without_asking_the_store_again() {
    use std::sync::atomic::{AtomicI64, Ordering};
    static HOURS: AtomicI64 = AtomicI64::new(0);
    let product = Product::new();
    let control =
        open(&product, Clock(|| Timestamp::now() + SignedDuration::from_hours(HOURS.load(Ordering::SeqCst))));
    control.check_clock().unwrap();
    HOURS.store(48, Ordering::SeqCst);
    assert!(control.now() < Timestamp::now() + SignedDuration::from_hours(24));
    assert_eq!(control.check_clock().unwrap_err().code, "wrong_clock");
}
