//! Deltas between unpacked trees, from staging to the installer.

use std::fs;

use serde_json::{Value, json};

use crate::installer::large_script;
use crate::support::{Cdn, Machine, Product, Twist, eventually};

fn ship(product: &Product, version: &str) {
    product.ship_script(&format!("agent-server@{version}"), &large_script(), "");
}

/// Updates, and returns the version and the name of each file that was asked for.
fn fetched(cdn: &Cdn, machine: &Machine, version: &str) -> Vec<String> {
    machine.updates_to(&format!("agent-server@{version}"));
    let script = fs::read_to_string(machine.path("current/agent-server/bin/check")).unwrap();
    assert_eq!(script, format!("#!/bin/sh\n{}\nexit\n# agent-server@{version}\n", large_script()));
    assert!(machine.installer.verify().unwrap().faults.is_empty());
    let short = |(path, _): (String, _)| path.replace("/artifacts/agent-server/", "").replace("/any/", " ");
    let mut asked = Vec::from_iter(cdn.reset().into_iter().map(short));
    asked.dedup();
    asked
}

fn installed() -> (Product, Cdn, Machine) {
    let (product, cdn, machine) = Product::installed();
    cdn.reset();
    ship(&product, "1.1.0");
    assert_eq!(fetched(&cdn, &machine, "1.1.0"), ["1.1.0 server.zip"]);
    (product, cdn, machine)
}

#[test]
fn a_bad_delta_or_a_changed_file_leads_to_the_whole_package_and_is_not_held_against_the_release() {
    let (product, cdn, machine) = installed();
    ship(&product, "1.2.0");
    assert_eq!(fetched(&cdn, &machine, "1.2.0"), ["1.2.0 from-1.1.0.delta"]);

    ship(&product, "1.3.0");
    cdn.twist(".delta", Twist::Endless);
    let asked = fetched(&cdn, &machine, "1.3.0");
    assert!(matches!(&asked[..], [delta, whole] if delta.ends_with(".delta") && whole == "1.3.0 server.zip"));

    ship(&product, "1.4.0");
    for part in fs::read_dir(machine.path(".flotilla-install/parts")).unwrap() {
        let check = part.unwrap().path().join("bin/check");
        fs::write(&check, fs::read_to_string(&check).unwrap().replace('a', "b")).unwrap();
    }
    let asked = fetched(&cdn, &machine, "1.4.0");
    assert!(matches!(&asked[..], [delta, whole] if delta.ends_with(".delta") && whole == "1.4.0 server.zip"));
}

#[test]
fn an_install_that_is_behind_takes_the_cheapest_chain_or_else_the_whole_package() {
    let (product, cdn, machine) = installed();
    (2..=5).for_each(|minor| ship(&product, &format!("1.{minor}.0")));
    assert_eq!(fetched(&cdn, &machine, "1.5.0"), ["1.3.0 from-1.1.0.delta", "1.5.0 from-1.3.0.delta"]);

    (6..=13).for_each(|minor| ship(&product, &format!("1.{minor}.0")));
    assert_eq!(fetched(&cdn, &machine, "1.13.0"), ["1.13.0 server.zip"]);
}

#[test]
fn a_file_that_is_deleted_after_a_delta_comes_back_from_the_package() {
    let (product, cdn, machine) = installed();
    ship(&product, "1.2.0");
    fetched(&cdn, &machine, "1.2.0");
    fs::remove_file(machine.path("current/agent-server/bin/check")).unwrap();
    assert_eq!(fetched(&cdn, &machine, "1.2.0"), ["1.2.0 server.zip"]);
}

#[test]
fn a_slow_channel_gets_a_delta_from_its_own_baseline_and_learns_of_no_other_release() {
    let product = Product::with_site("");
    ship(&product, "1.0.0");
    product.ok("promote stable agent-server@1.0.0");
    let cdn = Cdn::of(&product);
    let mut machine = Machine::new(&product, &cdn.url);
    machine.origin.channel = "stable".parse().unwrap();
    machine.install().unwrap();
    cdn.reset();

    (1..=4).for_each(|minor| ship(&product, &format!("1.{minor}.0")));
    product.ok("promote stable agent-server@1.4.0");
    assert_eq!(fetched(&cdn, &machine, "1.4.0"), ["1.4.0 from-1.0.0.delta"]);
    let texts =
        product.files_in("public/tuf").into_values().filter_map(|bytes| String::from_utf8(bytes).ok());
    let of_stable = Vec::from_iter(texts.filter(|text| text.contains(r#""channel":"stable""#)));
    assert!(of_stable.iter().any(|text| text.contains("from-1.0.0")));
    assert!(!of_stable.iter().any(|text| text.contains("1.3.0")));
}

#[test]
fn stage_and_fleet_show_the_bytes_that_are_saved() {
    let product = Product::with_site("");
    ship(&product, "1.0.0");
    let server = product.serve();
    let machine = Machine::new(&product, &format!("http://{}", server.address));
    machine.install().unwrap();

    let script = format!("#!/bin/sh\n{}\n", large_script());
    product.write("next.zip", crate::packages::zip(&[("bin/check", &script)]).unwrap());
    product
        .ok("stage agent-server@1.0.1 --file next.zip")
        .says("From 1.0.0 (any), flotilla-install downloads");
    let staged = product.json("stage agent-server@1.1.0 --file next.zip");
    let size = |file: usize| staged["files"][file]["size"].as_u64().unwrap();
    let saved = size(0) - size(1);
    let saving = json!({
        "platform": "any", "from": "1.0.0", "delta_bytes": size(1), "package_bytes": size(0), "bytes_saved": saved
    });
    assert_eq!(staged["deltas"], json!([saving]));
    assert!(size(1) < 300, "{staged}");

    product.ok("promote alpha agent-server@1.1.0");
    server.sync(&product);
    machine.updates_to("agent-server@1.1.0");
    let counted =
        || -> Value { product.json("fleet alpha")["channels"][0]["releases"][0]["bytes_saved"].clone() };
    eventually("the saving is counted", || counted() == saved);
    product.ok("fleet alpha").says("Saved by deltas, as installers have reported: agent-server@1.1.0");
}
