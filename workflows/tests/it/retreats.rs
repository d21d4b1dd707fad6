//! What holds of a halt and of a rollback, after any history.

use std::collections::BTreeSet;

use fastrand::Rng;
use flotilla_compat::{Contract, Platform, ReleaseId};
use flotilla_workflows::plan::Request;
use flotilla_workflows::{Offering, Percent, Status, Step, Track};
use serde_json::{Value, json};

use crate::product::{PLATFORM, Product, parsed};

const PLATFORMS: [Platform; 2] = [PLATFORM, Platform::WindowsX64];

fn request(action: &str, mut fields: Value) -> Request {
    fields["action"] = action.into();
    fields["scope"]["channel"] = "stable".into();
    serde_json::from_value(fields).unwrap()
}

/// The product after these, each of which no rule may block.
fn after(product: &Product, requests: &[&Request]) -> Product {
    let mut next = product.clone();
    for request in requests {
        let plan = next.plan(request);
        plan.check().unwrap();
        next.record(&plan.events);
    }
    next
}

fn each(product: &Product, pick: impl Fn(&Track) -> Option<&Offering>) -> BTreeSet<(Platform, ReleaseId)> {
    let catalogue = product.catalogue();
    let tracks = catalogue.components.keys().flat_map(|name| PLATFORMS.map(|platform| (name, platform)));
    tracks
        .filter_map(|(name, p)| Some((p, ReleaseId::new(name, &pick(catalogue.track(name, p)?)?.version))))
        .collect()
}

fn take_a_step(product: &mut Product, random: &mut Rng, step: usize) {
    let [name, other] = [(); 2].map(|()| format!("c0{}", random.u8(..3)));
    let (scope, percent) = (
        json!({ "platforms": Vec::from_iter(PLATFORMS.get(random.usize(..8))) }),
        random.choice([10, 100, 100]),
    );
    let request = match random.u8(..10) {
        0 => request("halt", json!({ "scope": scope, "components": [name] })),
        1 => request("resume", json!({ "scope": scope, "accept_skew": "test" })),
        2 => request("rollback", json!({ "scope": scope, "components": [name] })),
        3 => request("rollout", json!({ "scope": scope, "percent": 100, "accept_skew": "test" })),
        _ => {
            let release = parsed(format!("{name}@1.{step}.0"));
            let needs = (name != other)
                .then(|| parsed(format!("{other} >=1.{}", step.saturating_sub(random.usize(..8)))));
            product.stage(&release, Contract { requires: Vec::from_iter(needs), ..Contract::default() });
            request(
                "promote",
                json!({ "scope": scope, "releases": [release], "percent": percent, "accept_skew": "test" }),
            )
        }
    };
    let plan = product.plan(&request);
    if plan.blockers.is_empty() {
        product.record(&plan.events);
    }
}

#[test]
fn a_retreat_ends_sound_starts_no_rollout_and_is_the_same_after_a_halt() {
    let (mut revivals, mut dependants) = (0, 0);
    for seed in 0..60 {
        let (random, mut product) = (&mut Rng::with_seed(seed), Product::new(3, &PLATFORMS));
        for step in 0..25 {
            take_a_step(&mut product, random, step);
            let Some((_, top)) = random.choice(each(&product, Track::top)) else { continue };
            let [halt, rollback] =
                ["halt", "rollback"].map(|action| request(action, json!({ "components": [top] })));
            let (case, plain) = (format!("seed {seed}, step {step}, {top}"), after(&product, &[&rollback]));
            for (requests, is_rollback) in
                [(&[&halt][..], false), (&[&rollback], true), (&[&halt, &rollback], true)]
            {
                let ended = after(&product, requests);
                assert!(PLATFORMS.iter().all(|p| ended.catalogue().violations(*p).is_empty()), "{case}");
                assert!(each(&ended, Track::rolling).is_subset(&each(&product, Track::rolling)), "{case}");
                assert_eq!(each(&ended, Track::top), each(&plain, Track::top), "{case}");
                assert!(requests.iter().all(|again| ended.plan(again).events.is_empty()), "{case}");
                let halted = each(&ended, |track| track.halted().next());
                assert!(!is_rollback || halted.iter().all(|(_, id)| *id != top), "{case}");
            }
            let says = |product: &Product, words| {
                usize::from(product.plan(&rollback).notes.iter().any(|note| note.contains(words)))
            };
            revivals += says(&product, "overtaken");
            dependants += says(&after(&product, &[&halt]), "which is halted");
        }
    }
    assert!(revivals > 10 && dependants > 10, "the cases have only {revivals} and {dependants}");
}

#[test]
fn a_rollback_of_any_release_withdraws_no_less_after_a_halt_of_it() {
    let mut with_dependants = 0;
    for seed in 0..100 {
        let (random, mut product) = (&mut Rng::with_seed(seed), Product::new(3, &PLATFORMS));
        for step in 0..25 {
            take_a_step(&mut product, random, step);
            let pick = [Track::top, Track::baseline][random.usize(..2)];
            let Some((_, one)) = random.choice(each(&product, pick)) else { continue };
            let [halt, rollback] =
                ["halt", "rollback"].map(|action| request(action, json!({ "components": [one] })));
            let ended = after(&product, &[&halt, &rollback]).catalogue();
            let plan = product.plan(&rollback);
            // Only what clients end on is rescued, and so only that must be found again.
            let heads = [Track::top, Track::baseline].map(|pick| each(&product, pick));
            for taken in plan.moves().filter(|taken| taken.step == Step::Withdraw) {
                let (id, platform) = (&taken.release, taken.platform);
                if heads.iter().any(|heads| heads.contains(&(platform, id.clone()))) {
                    let there = ended.track(&id.component, platform).unwrap().offering(&id.version).unwrap();
                    assert_eq!(there.status(), Status::Withdrawn, "seed {seed}, step {step}, {one}: {id}");
                    with_dependants += usize::from(id.component != one.component);
                }
            }
        }
    }
    assert!(with_dependants > 50, "the cases have only {with_dependants}");
}

#[test]
fn returning_to_an_entry_leaves_on_offer_only_what_was_so_both_then_and_since() {
    let standing = |product: &Product| {
        let mut found = Vec::new();
        for (name, listing) in &product.catalogue().components {
            for (platform, track) in PLATFORMS.iter().filter_map(|p| Some((p, listing.track(*p)?))) {
                let live = track.offerings().iter().filter(|one| one.status() == Status::Live);
                found.extend(
                    live.map(|one| (ReleaseId::new(name, &one.version), *platform, one.share.percent)),
                );
            }
        }
        found
    };
    for seed in 0..100 {
        let (random, mut product) = (&mut Rng::with_seed(seed), Product::new(3, &PLATFORMS));
        let mut earlier = Vec::new();
        for step in 0..25 {
            earlier.push((product.state.seq(), standing(&product)));
            take_a_step(&mut product, random, step);
            let (entry, then) = &earlier[random.usize(..earlier.len())];
            let back = request("rollback", json!({ "to": entry }));
            let ended = after(&product, &[&back]);
            let now = standing(&product);
            let share_in = |side: &[(ReleaseId, Platform, Percent)], id: &ReleaseId, on: Platform| {
                side.iter()
                    .find(|(other, platform, _)| other == id && *platform == on)
                    .map(|(.., share)| *share)
            };
            for (id, platform, share) in standing(&ended) {
                let most = share_in(then, &id, platform).min(share_in(&now, &id, platform));
                assert_eq!(Some(share), most, "seed {seed}, step {step}, entry {entry}: {id}");
            }
            let was_left_alone =
                then.iter().all(|(id, platform, share)| share_in(&now, id, *platform) >= Some(*share));
            assert!(!was_left_alone || standing(&ended) == *then, "seed {seed}, step {step}, entry {entry}");
            assert!(ended.plan(&back).events.is_empty(), "seed {seed}, step {step}, entry {entry}");
            if random.u8(..8) == 0 {
                product = ended;
            }
        }
    }
}
