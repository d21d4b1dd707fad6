//! Random histories of every kind of request, held to the planner's promises after each step.
//!
//! `actions` draws what people do, `requests` turns that into requests, and `driver` submits them.
//! `oracle` judges each entry without the planner's help, and `advice` follows what a refusal says.

mod actions;
mod advice;
mod driver;
mod oracle;
mod requests;
mod setup;

use std::cell::RefCell;

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use self::driver::{Machine, Review, Tally};
use self::oracle::Promise;

const SEED: u64 = 1;
const CASES: u32 = 100;

/// A generator that no longer reached these would pass without testing them.
const MUST_HAPPEN: &[&str] = &[
    "stage",
    "stage a rebuild",
    "import",
    "promote",
    "widen",
    "narrow",
    "ramp",
    "halt",
    "bare halt",
    "halt everywhere",
    "resume",
    "bare resume",
    "rollback",
    "bare rollback",
    "rollback to",
    "rescue",
    "takedown",
    "retire",
    "record",
    "apply",
    "gc",
    "propose",
    "carry out on approval",
    "carry out on time",
    "cancel",
    "lifted a stop",
    "refused as stopped",
    "refused as broken_set",
    "refused as skew",
    "followed advice for stopped",
    "followed advice for broken_set",
    "followed advice for skew",
    "followed advice for channel_order",
    "followed advice of several steps",
    "announced a broken set for Silent",
    "announced a broken set for OneId",
    "announced a broken set for SeparateIds",
];

struct Outcome {
    tally: Tally,
    /// The histories that were begun, up to and with the first that failed.
    cases: u32,
    broken: Option<Promise>,
    /// The failure, and the requests that led to it.
    story: String,
}

fn run(seed: u64, cases: u32, review: Review) -> Outcome {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        // Nobody reads the story of a failure that was arranged.
        max_shrink_iters: if review == Review::Heeded { 400 } else { 0 },
        ..Config::default()
    };
    let outcome = Outcome { tally: Tally::default(), cases: 0, broken: None, story: String::new() };
    let outcome = RefCell::new(outcome);
    let result = TestRunner::new(config).run(&actions::history(), |(start, actions)| {
        let mut machine = Machine::new(&start, review);
        let result = actions.iter().try_for_each(|action| machine.act(action));
        let mut outcome = outcome.borrow_mut();
        if outcome.broken.is_none() {
            outcome.cases += 1;
            outcome.tally.absorb(&machine.tally);
        }
        result.map_err(|failure| {
            outcome.broken = Some(failure.promise);
            TestCaseError::fail(format!("{start:?}\n{}\n{failure}", machine.story()))
        })
    });
    let story = match result {
        Ok(()) => String::new(),
        Err(TestError::Fail(story, _)) => story.to_string(),
        Err(TestError::Abort(reason)) => panic!("{reason}"),
    };
    Outcome { story, ..outcome.into_inner() }
}

fn assert_kept(outcome: &Outcome) {
    assert!(outcome.story.is_empty(), "history {} failed:\n{}", outcome.cases, outcome.story);
    println!("{:#?}", outcome.tally);
}

#[test]
fn every_history_keeps_the_promises() {
    let outcome = run(SEED, CASES, Review::Heeded);
    assert_kept(&outcome);
    let rare = Vec::from_iter(MUST_HAPPEN.iter().filter(|what| outcome.tally.count(what) < 3));
    assert!(rare.is_empty(), "the histories hardly cover {rare:?}");
}

/// `MACHINE_SEED=7 MACHINE_CASES=5000 cargo test -p flotilla-workflows --test it rare -- --ignored`
#[test]
#[ignore = "takes minutes"]
fn rare_histories_keep_the_promises() {
    let seed = std::env::var("MACHINE_SEED").map_or(SEED + 1, |text| text.parse().unwrap());
    let cases = std::env::var("MACHINE_CASES").map_or(2000, |text| text.parse().unwrap());
    assert_kept(&run(seed, cases, Review::Heeded));
}

fn promise_broken_without_review_of(kind: &'static str) -> Option<Promise> {
    let outcome = run(SEED, CASES, Review::IgnoredFor(kind));
    println!("without the review of {kind}, history {} breaks {:?}", outcome.cases, outcome.broken);
    outcome.broken
}

#[test]
fn the_oracle_notices_promotions_that_skip_the_review() {
    let broken = promise_broken_without_review_of("promote");
    assert!(matches!(broken, Some(Promise::SetsAreSound | Promise::StopsStay)), "{broken:?}");
}

#[test]
fn the_oracle_notices_narrowing_that_skips_the_review() {
    assert_eq!(promise_broken_without_review_of("narrow"), Some(Promise::SetsAreSound));
}

#[test]
fn the_oracle_notices_config_edits_that_skip_the_review() {
    assert_eq!(promise_broken_without_review_of("apply"), Some(Promise::SetsAreSound));
}
