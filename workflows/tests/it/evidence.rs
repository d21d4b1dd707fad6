//! Ramps that wait for evidence, in a simulated fleet. The `halts` benchmark runs these many times, at full size.

use std::sync::LazyLock;

use flotilla_workflows::fleet::Sign;
use serde_json::json;

use crate::simulation::{Fault, Fleet, Habits, Release, SMALL_PLATFORM};

const HOURLY: i64 = 3600;

/// Large enough for the first step to give evidence on two of its three platforms.
static FLEET: LazyLock<Fleet> = LazyLock::new(|| Fleet::new(40_000, Habits::Regular, json!({}), 0));

#[test]
fn reports_of_failure_halt_a_release_everywhere_once_a_hundred_have_come() {
    let ending = FLEET.ship(Release::failing(0.2, Fault::Reports), 60, 1);
    assert_eq!(Vec::from_iter(ending.halted.values()), [&Sign::Failed; 3]);
    assert!(ending.reached < 0.003, "{ending:?}");
}

#[test]
fn a_release_that_silently_ends_a_fifth_of_its_installs_stays_at_its_first_step() {
    let ending = FLEET.ship(Release::failing(0.2, Fault::Dies), HOURLY, 1);
    assert!(ending.halted.values().any(|sign| *sign == Sign::Silent), "{ending:?}");
    assert!(ending.reached < 0.015, "{ending:?}");
}

#[test]
fn a_release_that_most_installs_cannot_take_stays_at_its_first_step() {
    let ending = FLEET.ship(Release::failing(0.8, Fault::Sticks), 6 * HOURLY, 1);
    assert!(ending.reached < 0.015, "{ending:?}");
}

#[test]
fn a_release_is_halted_only_on_the_platform_where_it_fails() {
    for fault in [Fault::Reports, Fault::Dies] {
        let release = Release { fails_only_on: Some(SMALL_PLATFORM), ..Release::failing(0.4, fault) };
        let ending = FLEET.ship(release, HOURLY, 1);
        assert_eq!(Vec::from_iter(ending.halted.keys()), [&SMALL_PLATFORM], "{fault:?}");
        assert!(ending.finished_after_hours.is_some(), "{fault:?}: {ending:?}");
    }
}

#[test]
fn a_good_release_reaches_everyone() {
    let ending = FLEET.ship(Release::GOOD, HOURLY, 1);
    assert!(
        ending.halted.is_empty() && ending.finished_after_hours.is_some_and(|hours| hours < 72.0),
        "{ending:?}"
    );
}

#[test]
fn nights_weekends_and_late_restarts_halt_no_good_release() {
    let fleet = Fleet::new(8000, Habits::Human, json!({}), 4);
    for seed in 0..3 {
        let ending = fleet.ship(Release::GOOD, 3 * HOURLY, seed);
        assert!(ending.halted.is_empty() && ending.reached > 0.1, "{ending:?}");
    }
}

#[test]
fn a_fleet_too_small_to_give_evidence_goes_by_time_and_so_does_one_that_opts_out() {
    let small = Fleet::new(150, Habits::Regular, json!({}), 0);
    assert_eq!(small.ship(Release::GOOD, HOURLY, 1).finished_after_hours, Some(31.0));
    let unjudged = Fleet::new(3000, Habits::Regular, json!({ "ramp_on": "time" }), 0);
    assert_eq!(unjudged.ship(Release::failing(0.5, Fault::Dies), HOURLY, 1).finished_after_hours, Some(31.0));
}

#[test]
fn a_policy_with_a_patience_of_its_own_halts_for_installs_that_stay_behind() {
    let fleet = Fleet::new(3000, Habits::Regular, json!({ "halt_patience": "12h" }), 0);
    let ending = fleet.ship(Release::failing(0.9, Fault::Sticks), HOURLY, 1);
    assert!(ending.halted.values().any(|sign| *sign == Sign::Stuck) && ending.reached < 0.15, "{ending:?}");
}
