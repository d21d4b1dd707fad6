//! Resolving, and planning promotions and halts, over 20 components of 500 releases each.
#![allow(clippy::unwrap_used)]

#[path = "../tests/it/product.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod product;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use flotilla_compat::{Contract, Platform, ReleaseId};
use flotilla_workflows::plan::{Halt, Promote, Request};
use flotilla_workflows::{Step, resolve};
use product::{PLATFORM, Product, parsed, stable};

const COMPONENTS: usize = 20;
const RELEASES: usize = 500;

/// Release `n` of a component. Every fiftieth starts a new major.
fn release(component: usize, n: usize) -> ReleaseId {
    parsed(format!("c{component:02}@{}.{}.0", 1 + n / 50, n % 50))
}

/// Each release needs three other components at a recent version, below the next major but one.
/// The first component also provides a capability, which every fifth one needs.
fn contract(rng: &mut Rng, component: usize, n: usize) -> Contract {
    let mut contract = Contract::default();
    for other in [1, 3, 7].map(|step| (component + step) % COMPONENTS) {
        let least = release(other, n.saturating_sub(rng.usize(1..30)));
        contract.requires.push(parsed(format!("{} >={}, <{}", least.component, least.version, 3 + n / 50)));
    }
    if component == 0 {
        contract.provides.insert(parsed("api"), parsed(format!("{}", n / 10)));
    } else if component.is_multiple_of(5) {
        contract.requires.push(parsed(format!("api >={}", (n / 10).saturating_sub(1))));
    }
    contract
}

fn measure(what: &str, runs: usize, yardstick: Option<Duration>, mut work: impl FnMut()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    let mut times: Vec<Duration> = (0..runs).map(time).collect();
    times.sort();
    let (median, worst) = (times[runs / 2], times[runs - 1]);
    let ratio = median.div_duration_f64(yardstick.unwrap_or(median));
    println!("{what:<46} median {median:>9.2?}  worst {worst:>9.2?}  {ratio:>7.2} x yardstick");
    median
}

fn main() {
    let mut rng = Rng::with_seed(1);
    let mut product = Product::new(COMPONENTS, &[Platform::MacosArm64, PLATFORM, Platform::WindowsX64]);
    for (n, component) in (0..=RELEASES).flat_map(|n| (0..COMPONENTS).map(move |component| (n, component))) {
        product.stage(&release(component, n), contract(&mut rng, component, n));
        if n < RELEASES {
            product.force(&release(component, n), None);
        }
    }
    let yardstick =
        Some(measure("yardstick: list the channel's releases", 21, None, || drop(product.catalogue())));

    for (what, count) in
        [("check a promotion of one release", 1), ("check a promotion of all twenty", COMPONENTS)]
    {
        let request = Request::Promote(Promote::new(
            stable(),
            (0..count).map(|component| release(component, RELEASES)).collect(),
        ));
        measure(what, 5, yardstick, || {
            assert!(product.plan(&request).blockers.iter().any(|blocker| blocker.code == "skew"))
        });
    }

    for (what, count, least_stopped) in [
        ("plan a halt of one release", 1, 1),
        ("plan a halt of one component's last 100", 100, 50 * COMPONENTS),
    ] {
        let named = (RELEASES - count..RELEASES).map(|n| parsed(release(COMPONENTS - 1, n).to_string()));
        let halt = Request::Halt(Halt::new(stable(), named.collect()));
        measure(what, 3, yardstick, || assert!(product.plan(&halt).moves().count() >= 3 * least_stopped));
    }

    let mut resolving = |what: &str, product: &Product, newest_installed: usize| {
        let catalogue = product.catalogue();
        measure(what, 101, yardstick, || {
            let age = (newest_installed > 0).then(|| rng.usize(0..newest_installed));
            let installed = (0..COMPONENTS).filter_map(|component| Some(release(component, age?)));
            let have: BTreeMap<_, _> = installed.map(|id| (id.component, id.version)).collect();
            assert_eq!(
                resolve(&catalogue, PLATFORM, &have, flotilla_workflows::Cohort::Unknown).unwrap().set.len(),
                COMPONENTS
            );
        });
    };
    resolving("resolve a first install", &product, 0);
    resolving("resolve for a client of random age", &product, RELEASES);
    for (what, halted) in [
        ("resolve with one component's last 20 halted", 20),
        ("resolve with one component's last 250 halted", 250),
    ] {
        (RELEASES - halted..RELEASES)
            .for_each(|n| product.force(&release(COMPONENTS - 1, n), Some(Step::Halt)));
        resolving(what, &product, RELEASES - halted - 50);
    }

    let (hopeless, nothing) = (Product::pigeonhole(12).catalogue(), BTreeMap::new());
    measure("give up on a pigeonhole puzzle", 1, yardstick, || {
        assert_eq!(
            resolve(&hopeless, PLATFORM, &nothing, flotilla_workflows::Cohort::Unknown).unwrap_err().code,
            "too_complex"
        )
    });
}
