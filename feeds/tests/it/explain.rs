//! `explain` against the bytes that a client is sent.

use std::collections::BTreeSet;

use fastrand::Rng;
use flotilla_compat::{Contract, ReleaseId, Version};
use flotilla_feeds::{CacheKey, Site};
use serde_json::json;

use crate::product::{PLATFORMS, Product};

const KINDS: [&str; 4] = ["app", "bundle", "cli", "crx"];
const STEPS: usize = 24;

fn history(random: &mut Rng) -> Product {
    let mut product = Product::new(&KINDS);
    for step in 0..STEPS {
        let [kind, other] = [(); 2].map(|()| KINDS[random.usize(..KINDS.len())]);
        let platforms = Vec::from_iter(PLATFORMS.get(random.usize(..12)));
        let (scope, percent) =
            (json!({ "channel": "stable", "platforms": platforms }), random.choice([5, 30, 60, 100, 100]));
        let request = match random.u8(..10) {
            0 => json!({ "action": "halt", "scope": scope, "components": [kind] }),
            1 => json!({ "action": "resume", "scope": scope, "accept_skew": "test" }),
            2 => json!({ "action": "rollback", "scope": scope }),
            3 => json!({ "action": "rollout", "scope": scope, "percent": percent, "accept_skew": "test" }),
            _ => {
                let (release, mut contract): (ReleaseId, _) =
                    (format!("{kind}@1.{step}.0").parse().unwrap(), Contract::default());
                if kind != other && random.u8(..3) == 0 {
                    contract.requires.push(format!("{other} >=1.{}", step / 2).parse().unwrap());
                }
                contract.upgrade_from = (step > 4 && random.u8(..5) == 0).then(|| ">=1.4".parse().unwrap());
                product.stage(&release, contract);
                json!({ "action": "promote", "scope": scope, "releases": [release], "percent": percent, "accept_skew": "test" })
            }
        };
        product.attempt(request);
    }
    product
}

fn query(random: &mut Rng, extension: &str) -> String {
    let mut parts = vec![
        format!("id={}", random.u32(..)),
        format!("platform={}", PLATFORMS[random.usize(..3)]),
        format!("x=id%3D{extension}%26v%3D1.{}.0", random.usize(..STEPS / 2)),
    ];
    parts.extend(KINDS.map(|kind| format!("have={kind}@1.{}.0", random.usize(..STEPS))));
    parts.retain(|_| random.bool());
    parts.join("&")
}

/// The releases that a reply links to, read from its bytes alone.
fn linked(body: &str) -> BTreeSet<Version> {
    body.split("/artifacts/").skip(1).map(|rest| rest.split('/').nth(1).unwrap().parse().unwrap()).collect()
}

#[test]
fn explain_and_the_served_feed_always_agree() {
    let mut codes = BTreeSet::new();
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let product = history(random);
        let site = Site::new(&product.state).unwrap();
        let extension = product.state.key(&"crx".parse().unwrap()).unwrap().extension_id().to_string();
        for feed in
            site.feeds().filter(|feed| feed.path.ends_with(".xml") || feed.path.ends_with("manifest.json"))
        {
            for query in (0..12).map(|_| query(random, &extension)) {
                let (poll, case) = (
                    CacheKey::read(&query, []).unwrap().poll().unwrap(),
                    format!("seed {seed}: {}?{query}", feed.path),
                );
                let (sent, explained) =
                    (site.render(feed, &poll).map(|reply| reply.body), site.explain(feed, &poll));
                assert_eq!(explained.body, sent, "{case}");

                let linked = linked(&sent.unwrap_or_default());
                let is_check = feed.path.contains("update-manifest") && query.contains("x=");
                let updates = explained.decisions.iter().filter(|one| !is_check || one.offer > one.installed);
                assert_eq!(linked.last(), updates.filter_map(|one| one.offer.as_ref()).max(), "{case}");
                for version in &linked {
                    let refuses = |one: &flotilla_feeds::Decision| {
                        one.releases.iter().any(|judged| judged.version == *version && !judged.allowed)
                    };
                    assert!(!explained.decisions.iter().all(refuses), "{case} links to {version}");
                }
                let judged = explained.decisions.iter().flat_map(|one| &one.releases);
                codes.extend(judged.flat_map(|judged| &judged.reasons).map(|reason| reason.code.clone()));
            }
        }
    }
    let expected = "baseline fallback halted in_cohort misfit no_cohort_key no_open_group not_on_platform outside_cohort overtaken phased stepping_stone withdrawn";
    assert_eq!(Vec::from_iter(codes).join(" "), expected, "the cases no longer reach every reason");
}

#[test]
fn polls_that_are_alike_get_the_same_answer() {
    let mut shared = 0;
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let product = history(random);
        let (site, extension) = (
            Site::new(&product.state).unwrap(),
            product.state.key(&"crx".parse().unwrap()).unwrap().extension_id().to_string(),
        );
        for feed in site.feeds() {
            let (query, mut first) = (query(random, &extension), std::collections::HashMap::new());
            for id in 0..12 {
                let cache_key = CacheKey::read(&format!("{query}&id={id}"), []).unwrap();
                let (bytes, reply) =
                    (cache_key.to_bytes(&site.rollouts()), site.render(feed, &cache_key.poll().unwrap()));
                shared += usize::from(first.contains_key(&bytes));
                assert_eq!(
                    *first.entry(bytes).or_insert(reply.clone()),
                    reply,
                    "seed {seed}: {}?{query}",
                    feed.path
                );
            }
        }
    }
    assert!(shared > 1000, "only {shared} polls were like another");
}
