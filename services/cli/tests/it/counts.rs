//! How fleet counts are stored: what is written when, what is read, and what `status` says if they are not.

use std::fs;

use flotilla_control::Settings;
use flotilla_store::{CountWriter, SampleWatch, Store, read_counts};
use flotilla_workflows::fleet::{Part, Tally};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::support::{Product, eventually};

const NOW: Timestamp = Timestamp::constant(1_798_274_205, 0);

fn store_of(product: &Product) -> Store {
    Settings::load(&product.path("flotilla.toml")).unwrap().store().unwrap()
}

fn on_alpha(offers: Value, trials: Value) -> Tally {
    let alpha = json!({ "weeks": {}, "offers": offers, "trials": trials });
    serde_json::from_str(&json!({ "channels": { "alpha": alpha }, "downloads": {} }).to_string()).unwrap()
}

fn failures(release: &str, installs: impl Iterator<Item = u64>) -> Tally {
    let reports = Map::from_iter(installs.map(|key| (key.to_string(), json!("failed"))));
    on_alpha(json!({}), json!({ release: { "round": 1, "reports": reports, "inside": {}, "outside": {} } }))
}

fn stored(store: &Store, parts: &[Part]) -> Tally {
    let (tally, faults) = read_counts(store, parts, NOW).unwrap();
    assert_eq!(faults, []);
    tally
}

fn all_parts() -> Vec<Part> {
    Part::all(&["alpha".parse().unwrap()])
}

#[test]
fn past_its_allowance_a_replica_stores_only_reports_and_loses_nothing() {
    let product = Product::new();
    let store = store_of(&product);
    let mut writer = CountWriter::new(store.clone());
    // Names that do not compress make a large file out of few records.
    let name = |_| format!("cli@1.0.0-x{}", String::from_iter((0..80).map(|_| fastrand::alphanumeric())));
    let many = Map::from_iter((0..10_000).map(name).map(|release| (release, json!(1))));
    writer.add(on_alpha(many.into(), json!({})), NOW).unwrap();
    let offer = || on_alpha(json!({ "cli@2.0.0": 1 }), json!({}));
    for _ in 0..20 {
        writer.add(offer(), NOW).unwrap();
    }
    let spent = writer.bytes_sent();
    assert!(spent < 5_000_000, "{spent}");

    writer.add(failures("cli@2.0.0", 0..3), NOW).unwrap();
    assert!(writer.bytes_sent() - spent < 1000);
    assert_eq!(stored(&store, &Part::for_alarms(&[])), failures("cli@2.0.0", 0..3));

    let offers = || json!(stored(&store, &all_parts()))["channels"]["alpha"]["offers"]["cli@2.0.0"].clone();
    assert_ne!(offers(), 20);
    writer.add(Tally::default(), NOW + SignedDuration::from_hours(1)).unwrap();
    assert_eq!(offers(), 20);
}

#[test]
fn counts_that_spill_into_other_parts_still_add_up_to_the_whole() {
    let product = Product::new();
    let store = store_of(&product);
    let mut writers = [CountWriter::new(store.clone()), CountWriter::new(store.clone())];
    let mut watch = SampleWatch::default();
    let mut whole = Tally::default();
    let mut dice = fastrand::Rng::with_seed(1);
    for version in 1..=3 {
        for component in 0..6 {
            let seen = failures(&format!("c{component}@{version}.0"), (0..2000).map(|_| dice.u64(..)));
            whole.absorb(seen.clone(), NOW);
            writers[component % 2].finish(seen, NOW).unwrap();
        }
        assert!(*watch.refresh(&store, &all_parts(), NOW).unwrap() == whole);
    }
    assert!(stored(&store, &all_parts()) == whole);
    for part in [Part::EarlierTrials("alpha".parse().unwrap()), Part::Reports { tier: 3 }] {
        assert!(!stored(&store, &[part]).is_empty());
    }

    fs::remove_dir_all(product.path(".flotilla/store/fleet")).unwrap();
    assert!(watch.refresh(&store, &all_parts(), NOW).unwrap().is_empty());
}

#[test]
fn counts_of_formats_1_and_2_are_read_whole_and_added_up() {
    let product = Product::empty();
    for packed in
        [&include_bytes!("fixtures/format-1.tar.gz")[..], include_bytes!("fixtures/counts-2.tar.gz")]
    {
        tar::Archive::new(flate2::read::GzDecoder::new(packed)).unpack(product.path("")).unwrap();
    }
    let store = store_of(&product);
    let plain: Value =
        serde_json::from_slice(&store.read("fleet/00.json", 1 << 20).unwrap().unwrap()).unwrap();
    let mut whole: Tally = serde_json::from_str(&plain["tally"].to_string()).unwrap();
    whole.absorb(serde_json::from_slice(&fs::read(product.path("tally.json")).unwrap()).unwrap(), NOW);
    assert_eq!(stored(&store, &all_parts()), whole);
    let pulse = flotilla_store::Pulse::read(&store).unwrap().unwrap();
    assert!(pulse.failure(pulse.at).is_some());
}

#[test]
fn the_earlier_rounds_in_format_2_are_read_whole() {
    let frozen = include_bytes!("fixtures/counts-2-rounds.json.zst");
    let product = Product::new();
    product.write(".flotilla/store/fleet/trials-alpha.00.json.zst", frozen);
    let written: Value = serde_json::from_slice(&zstd::decode_all(&frozen[..]).unwrap()).unwrap();
    let read = serde_json::to_value(stored(&store_of(&product), &all_parts())).unwrap();
    let trials = "/channels/alpha/trials";
    assert_eq!(read.pointer(trials), written["tally"].pointer(trials));
    assert_eq!(
        read.pointer(trials).unwrap()["cli@1.2.0"]["past_rounds"]["reports"].as_object().unwrap().len(),
        6
    );
}

#[test]
fn status_says_when_counts_do_not_reach_the_store() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    let problem = || product.json("status")["counts_problem"].clone();
    assert_eq!(problem(), Value::Null);
    product.configure("[policy.alpha]\nhalt_failure_percent = 5");
    product.ok("apply");
    assert!(problem().is_string());

    let server = product.serve();
    eventually("a replica was heard of", || problem().is_null());
    let obstacle = product.path(".flotilla/store/fleet/installs-alpha.00.json.zst");
    fs::create_dir(&obstacle).unwrap();
    server.text("/feeds/alpha/cli/version.txt?id=one");
    eventually("the failure showed", || problem().is_string());
    fs::remove_dir(&obstacle).unwrap();
    eventually("the failure ended", || problem().is_null());
    assert_eq!(product.json("fleet alpha")["channels"][0]["installs"], 1);
}
