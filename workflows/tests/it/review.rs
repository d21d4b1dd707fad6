//! Faults of the review and its advice that random histories have found, each at its smallest.

use flotilla_compat::{Contract, Platform, ReleaseId};
use flotilla_workflows::plan::{Apply, Promote, Request, Resume, Rollout, World, submit};
use flotilla_workflows::{Author, Cohort, Event, Finding, Kind, Share, Step, resolve};

use crate::product::{PLATFORM, Product, parsed, stable};

fn stage(product: &mut Product, release: &str, requires: &[&str]) -> ReleaseId {
    let release = parsed(release);
    let requires = requires.iter().map(parsed).collect();
    product.stage(&release, Contract { requires, ..Contract::default() });
    release
}

/// Stages a release and offers it, past all checks, in a cohort of its own.
fn offer(product: &mut Product, release: &str, requires: &[&str], percent: &str) -> ReleaseId {
    let release = stage(product, release, requires);
    let share = Share { percent: parsed(percent), ramp: Vec::new(), accept_skew: None };
    product.force(&release, None);
    product.force(&release, Some(Step::Roll(share)));
    release
}

/// Unlike [`offer`], this leaves no history of a larger share, so nothing counts as narrowed.
fn start_rollout(product: &mut Product, releases: &[ReleaseId], percent: &str) {
    let plan = product.plan(&promote(releases, percent));
    product.record(&plan.events);
}

fn promote(releases: &[ReleaseId], percent: &str) -> Request {
    Request::Promote(Promote { percent: Some(parsed(percent)), ..Promote::new(stable(), releases.to_vec()) })
}

#[test]
fn advice_does_not_resume_a_release_at_a_larger_share_than_was_asked() {
    let mut product = Product::new(1, &[PLATFORM]);
    let release = offer(&mut product, "c00@1.0.0", &[], "100");
    product.force(&release, Some(Step::Halt));

    let refusal = product.plan(&promote(std::slice::from_ref(&release), "10")).check().unwrap_err();
    assert_eq!(refusal.code, "stopped");
    assert!(refusal.advice.is_empty(), "{:?}", refusal.advice);

    let refusal = product.plan(&promote(&[release], "100")).check().unwrap_err();
    assert_eq!(*refusal.advice, [["resume", "stable", "c00@1.0.0"]]);
}

#[test]
fn advice_does_not_finish_a_rollout_that_was_asked_for_at_a_smaller_share() {
    let mut product = Product::new(2, &[PLATFORM]);
    offer(&mut product, "c00@1.0.0", &[], "100");
    offer(&mut product, "c01@1.0.0", &[], "100");
    let rolling = stage(&mut product, "c00@1.1.0", &[]);
    start_rollout(&mut product, std::slice::from_ref(&rolling), "10");
    let dependant = stage(&mut product, "c01@1.1.0", &["c00 >=1.1"]);

    let refusal = product.plan(&promote(&[rolling, dependant], "10")).check().unwrap_err();
    assert!(refusal.advice.is_empty(), "{:?}", refusal.advice);
}

#[test]
fn advice_does_not_halt_a_release_that_was_asked_for() {
    let mut product = Product::new(3, &[PLATFORM]);
    let pair = ["c00@1.0.0", "c01@1.0.0"].map(|release| offer(&mut product, release, &[], "100"));
    let finding = Some(Finding::Bad { why: "it crashes".to_owned() });
    product.record(&[Event::PairRecorded { pair: pair.clone(), finding }]);
    let new = stage(&mut product, "c02@1.0.0", &[]);
    stage(&mut product, "c01@1.1.0", &[]);

    let refusal = product.plan(&promote(&[pair[0].clone(), new], "10")).check().unwrap_err();
    assert_eq!(refusal.code, "broken_set");
    assert!(refusal.advice.is_empty(), "{:?}", refusal.advice);
}

#[test]
fn advice_names_the_releases_of_a_request_that_named_none() {
    let mut product = Product::new(2, &[PLATFORM]);
    let dependant = offer(&mut product, "c00@1.0.0", &["c01 >=1"], "0");
    stage(&mut product, "c01@1.0.0", &[]);

    let widen = Rollout {
        percent: Some(parsed("100")),
        accept_skew: Some("we must".to_owned()),
        ..Rollout::new(stable(), Vec::new())
    };
    let advice = product.plan(&Request::Rollout(widen)).check().unwrap_err().advice;
    assert_eq!(advice.last().unwrap()[..3], ["rollout", "stable", &dependant.to_string()]);
}

#[test]
fn rollouts_that_wait_for_each_other_are_advised_together() {
    let mut product = Product::new(2, &[PLATFORM]);
    offer(&mut product, "c00@1.0.0", &[], "100");
    offer(&mut product, "c01@1.0.0", &[], "100");
    let one = stage(&mut product, "c00@1.1.0", &["c01 >=1.1"]);
    let other = stage(&mut product, "c01@1.1.0", &["c00 >=1.1"]);
    start_rollout(&mut product, &[one, other], "10");

    let finish = Rollout { percent: Some(parsed("100")), ..Rollout::new(stable(), vec![parsed("c00")]) };
    let refusal = product.plan(&Request::Rollout(finish)).check().unwrap_err();
    assert_eq!(refusal.advice.len(), 1);
    assert_eq!(refusal.advice[0][..4], ["rollout", "stable", "c00@1.1.0", "c01@1.1.0"]);
}

#[test]
fn narrowing_the_only_release_of_a_dependency_names_what_is_left_without_it() {
    let mut product = Product::new(2, &[PLATFORM]);
    offer(&mut product, "c00@1.0.0", &[], "60");
    offer(&mut product, "c01@1.0.0", &["c00 >=1"], "60");

    let narrow = Rollout { percent: Some(parsed("30")), ..Rollout::new(stable(), vec![parsed("c00")]) };
    let plan = product.plan(&Request::Rollout(narrow));
    plan.check().unwrap();
    assert!(plan.notes.iter().any(|note| note.contains("c01@1.0.0")), "{:?}", plan.notes);
}

#[test]
fn a_rule_that_was_broken_only_inside_a_rollout_may_not_be_broken_for_everyone() {
    let mut product = Product::new(2, &[PLATFORM]);
    offer(&mut product, "c00@1.0.0", &[], "100");
    offer(&mut product, "c01@1.0.0", &["c00 =1.0.0"], "100");
    offer(&mut product, "c00@1.1.0", &[], "0");

    let mut config = product.state.config().clone();
    config.components.remove("c00");
    let plan = product.plan(&Request::Apply(Apply { allow_removal: true, ..Apply::new(config) }));
    assert_eq!(plan.check().unwrap_err().code, "broken_set");
}

#[test]
fn a_bundled_release_is_judged_on_every_platform_of_its_bundle() {
    let mut product = Product::new(3, &[Platform::MacosArm64, PLATFORM]);
    let mut config = product.state.config().clone();
    config.components.get_mut("c00").unwrap().platforms = vec![Platform::MacosArm64];
    product.record(&[Event::Configured { config }]);
    offer(&mut product, "c00@1.0.0", &[], "100");
    let inner = offer(&mut product, "c01@1.0.0", &["c00 >=1"], "100");
    let carrier = parsed("c02@1.0.0");
    let bundles = [(inner.component, inner.version)].into();
    product.stage(&carrier, Contract { bundles, ..Contract::default() });

    let plan = product.plan(&promote(&[carrier], "100"));
    assert_eq!(plan.check().unwrap_err().code, "broken_set");
    product.record(&plan.events);
    assert!(resolve(&product.catalogue(), PLATFORM, &Default::default(), Cohort::Unknown).is_err());
}

#[test]
fn asking_again_does_not_join_a_proposal_that_is_void() {
    let schedule_resume = |product: &mut Product| {
        let author = Author::direct("tester");
        let world =
            World { state: &product.state, clients: Kind::abilities, author: &author, now: product.now };
        let request = Request::Resume(Resume::new(stable(), vec![parsed("c00@1.0.0")]));
        let plan = submit(world, &request, Some(parsed("1970-01-02T00:00:00Z"))).unwrap();
        product.record(&plan.events);
        plan.waiting.unwrap().proposal
    };
    let mut product = Product::new(1, &[PLATFORM]);
    let release = offer(&mut product, "c00@1.0.0", &[], "100");
    product.force(&release, Some(Step::Halt));
    let first = schedule_resume(&mut product);
    assert_eq!(schedule_resume(&mut product), first);

    product.force(&release, Some(Step::Withdraw));
    assert_ne!(schedule_resume(&mut product), first);
}

#[test]
fn a_withdrawn_release_does_not_come_back_in_a_bundle_once_it_has_expired() {
    let mut product = Product::new(2, &[PLATFORM]);
    let bad = offer(&mut product, "c00@1.0.0", &[], "100");
    product.force(&bad, Some(Step::Withdraw));
    product.record(&[Event::Expired { release: bad.clone() }]);
    let carrier = parsed("c01@1.0.0");
    product
        .stage(&carrier, Contract { bundles: [(bad.component, bad.version)].into(), ..Contract::default() });

    assert_eq!(product.plan(&promote(&[carrier], "100")).check().unwrap_err().code, "stopped");
}
