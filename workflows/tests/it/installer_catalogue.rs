//! The installer's catalogue stays small, and takes an install of any age where the whole channel would.

use std::collections::BTreeMap;

use fastrand::Rng;
use flotilla_compat::{Contract, Name, ReleaseId, Set, Version};
use flotilla_workflows::{Catalogue, Cohort, HowStopped, InstallerCatalogue, Step, resolve};

use crate::product::{PLATFORM, Product, parsed};

type Installed = BTreeMap<Name, Version>;

impl Product {
    fn ship(&mut self, release: &str, contract: Contract) -> ReleaseId {
        let release = parsed(release);
        self.stage(&release, contract);
        self.force(&release, None);
        release
    }

    fn published(&self) -> InstallerCatalogue {
        InstallerCatalogue::parse(InstallerCatalogue::of(&self.catalogue()).to_json().as_bytes()).unwrap()
    }
}

fn requiring(constraint: String) -> Contract {
    Contract { requires: vec![parsed(constraint)], ..Contract::default() }
}

fn upgrading_from(range: &str) -> Contract {
    Contract { upgrade_from: Some(parsed(range)), ..Contract::default() }
}

/// The sets that an installer switches to: it joins steps until one would move a component again.
fn switches(catalogue: &Catalogue, from: &Installed) -> Vec<Installed> {
    let next = |have: &Installed| {
        let mut moved = Installed::new();
        for step in resolve(catalogue, PLATFORM, have, Cohort::Unknown).unwrap().steps {
            if step.iter().any(|one| moved.contains_key(one.part.name)) {
                break;
            }
            moved.extend(step.iter().map(|one| (one.part.name.clone(), one.part.version.clone())));
        }
        (!moved.is_empty()).then(|| have.clone().into_iter().chain(moved).collect())
    };
    std::iter::successors(Some(from.clone()), next).skip(1).collect()
}

fn path_of_c00(product: &Product, from: &str) -> Vec<String> {
    let sets = switches(&product.published().into(), &Installed::from([(parsed("c00"), parsed(from))]));
    sets.iter().map(|set| set["c00"].to_string()).collect()
}

#[test]
fn its_size_does_not_follow_the_number_of_releases() {
    let mut product = Product::new(2, &[PLATFORM]);
    let mut sizes = Vec::new();
    for minor in 100..400 {
        product.ship(&format!("c00@1.{minor}.0"), Contract::default());
        product.ship(&format!("c01@1.{minor}.0"), requiring(format!("c00 =1.{minor}.0")));
        sizes.extend((minor % 100 == 50).then(|| product.published().to_json().len()));
    }
    assert!(sizes.iter().all(|size| *size < sizes[0] + 100 && *size < 5000), "{sizes:?}");
}

#[test]
fn an_old_stop_is_still_named() {
    let mut product = Product::new(1, &[PLATFORM]);
    let releases =
        Vec::from_iter((0..20).map(|n| product.ship(&format!("c00@1.{n}.0"), Contract::default())));
    product.force(&releases[1], Some(Step::Halt));
    product.force(&releases[2], Some(Step::Withdraw));
    let stops = [(releases[1].clone(), HowStopped::Halted), (releases[2].clone(), HowStopped::Withdrawn)];
    assert_eq!(product.published().unlisted_stops(PLATFORM), stops.into());
    // Installed programs read this, so it is frozen.
    let frozen =
        r#""stopped":[{"how":"halted","platforms":["linux-x64"],"versions":["1.1.0"]},{"how":"withdrawn","#;
    assert!(product.published().to_json().contains(frozen));
}

#[test]
fn terms_that_an_installer_has_stored_hold_a_component_back() {
    let mut product = Product::new(2, &[PLATFORM]);
    product.ship("c00@1.0.0", Contract::default());
    product.ship("c00@2.0.0", Contract::default());
    let frozen = r#"{"c01@1.0.1":{"contract":{"requires":["c00 ^1"]},"restores":"0.9.0"}}"#;
    let mut published = product.published();
    published.add_terms(&serde_json::from_str(frozen).unwrap());
    let installed = Installed::from([(parsed("c00"), parsed("1.0.0")), (parsed("c01"), parsed("1.0.1"))]);
    assert_eq!(switches(&published.into(), &installed), []);
}

#[test]
fn a_version_that_newer_releases_do_not_take_goes_to_the_highest_that_does() {
    let mut product = Product::new(1, &[PLATFORM]);
    for minor in 0..10 {
        product.ship(&format!("c00@1.{minor}.0"), Contract::default());
    }
    for minor in 0..10 {
        product.ship(&format!("c00@2.{minor}.0"), upgrading_from("<1.3"));
    }
    assert_eq!(path_of_c00(&product, "1.4.0"), ["1.9.0"]);
    assert_eq!(path_of_c00(&product, "1.1.0"), ["2.9.0"]);
}

#[test]
fn an_old_rescue_is_listed_while_its_installs_have_no_way_up() {
    let mut product = Product::new(1, &[PLATFORM]);
    product.ship("c00@1.0.0", Contract::default());
    let bad = product.ship("c00@1.1.0", Contract::default());
    product.force(&bad, Some(Step::Withdraw));
    product.force(&bad, Some(Step::Recall { rebuild_as: parsed("1.1.1") }));
    for minor in 0..10 {
        product.ship(&format!("c00@2.{minor}.0"), upgrading_from("<1.1"));
    }
    assert_eq!(path_of_c00(&product, "1.1.0").last().unwrap(), "2.9.0");
}

/// A server, `c00`, whose major versions must be taken in turn, and two components that each need one of them.
/// Returns every set that the channel has ended on.
fn make_history(product: &mut Product, random: &mut Rng) -> Vec<Installed> {
    let mut major = 0;
    let mut last_of_previous = None;
    let mut newest = Installed::new();
    let mut sets = Vec::new();
    for minor in 0..40 {
        let is_break = minor == 0 || random.u8(..10) == 0;
        if is_break {
            major += 1;
            last_of_previous = newest.get("c00").cloned();
        }
        let is_bad = !is_break && random.u8(..5) == 0;
        let chosen = random.usize(..3);
        for index in (0..3).filter(|index| is_break || *index == chosen) {
            let contract = match (index, &last_of_previous) {
                (0, Some(stone)) => upgrading_from(&format!(">={stone}")),
                (0, None) => Contract::default(),
                _ => requiring(format!("c00 ^{major}")),
            };
            let release = product.ship(&format!("c0{index}@{major}.{minor}.0"), contract);
            let mut set = newest.clone();
            set.insert(release.component.clone(), release.version.clone());
            if is_bad {
                sets.push(set);
                product.force(&release, Some(Step::Withdraw));
                let recall = Step::Recall { rebuild_as: parsed(format!("{major}.{minor}.1")) };
                if random.bool() {
                    product.force(&release, Some(recall));
                }
            } else {
                newest = set;
            }
        }
        sets.push(newest.clone());
    }
    sets
}

#[test]
fn an_install_of_any_age_ends_where_the_whole_channel_would_take_it_through_sound_sets() {
    let mut longest = 0;
    for seed in 0..20 {
        let mut product = Product::new(3, &[PLATFORM]);
        let sets = make_history(&mut product, &mut Rng::with_seed(seed));
        let whole = product.catalogue();
        let abridged = Catalogue::from(product.published());
        for from in sets.iter().chain([&Installed::new()]) {
            let path = switches(&abridged, from);
            assert_eq!(path.last(), switches(&whole, from).last(), "seed {seed}, from {from:?}");
            for set in &path {
                let parts = set.iter().map(|(name, version)| whole.release(name, version).unwrap().part());
                let violations = Set::running(parts, |_, _| None).violations(&BTreeMap::new());
                assert_eq!(violations, [], "seed {seed}, from {from:?}");
            }
            longest = longest.max(path.len());
        }
    }
    assert!(longest > 3);
}
