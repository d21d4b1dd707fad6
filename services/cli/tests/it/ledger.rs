//! The ledger's integrity, and writers that race.

use std::fs;
use std::process::Stdio;

use crate::support::{Product, replace_in};

#[test]
fn verify_names_a_changed_entry_a_missing_entry_and_a_changed_blob() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    assert_eq!(product.json("verify")["entries"], 5);
    let original = fs::read(product.entry_path(3)).unwrap();

    replace_in(&product.entry_path(3), "tester", "nobody");
    product.unchanged(1, "verify").says("ledger entry 3: it was changed");
    fs::copy(product.entry_path(2), product.entry_path(3)).unwrap();
    product.unchanged(1, "verify").says("copy of entry 2");
    fs::remove_file(product.entry_path(3)).unwrap();
    product.unchanged(1, "verify").says("entry 3 is missing");
    product.unchanged(1, "promote alpha cli@1.0.0").says("entry 3 is missing");
    fs::write(product.entry_path(3), original).unwrap();

    let digest = product.json("show cli@1.1.0")["files"][2]["sha256"].as_str().unwrap().to_owned();
    product.write(&format!(".flotilla/store/blobs/sha256/{digest}"), "swapped");
    product.unchanged(1, "verify").says("cli@1.1.0 (windows-x64").says(&digest);
    product.stage("cli@1.1.0", "");
    product.ok("verify");
}

#[test]
fn an_entry_from_a_fork_of_history_breaks_the_chain() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    let forked = fs::read(product.entry_path(3)).unwrap();
    [2, 3].into_iter().for_each(|seq| fs::remove_file(product.entry_path(seq)).unwrap());
    product.stage("cli@1.0.0", "");
    fs::write(product.entry_path(3), forked).unwrap();
    product.unchanged(1, "status").says("does not follow from entry 2");
}

#[test]
fn another_products_ledger_is_not_believed() {
    let (product, other) = (Product::new(), Product::new());
    fs::copy(other.entry_path(1), product.entry_path(1)).unwrap();
    product.unchanged(1, "status").says("signed with another key");
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let product = Product::new();
    replace_in(&product.entry_path(1), "{\"format\":1", "{\"format\":2");
    product.unchanged(1, "status").says("newer Flotilla (format 2");
}

#[test]
fn racing_writers_all_land() {
    let product = Product::new();
    let lines: Vec<String> = (0..8).map(|minor| product.staging_all(&format!("cli@1.{minor}.0"))).collect();
    let children: Vec<_> =
        lines.iter().map(|line| product.command(line).stdout(Stdio::null()).spawn().unwrap()).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(product.json("status")["staged"].as_array().unwrap().len(), 8);
    assert_eq!(product.json("verify")["entries"], 9);
}

#[test]
fn a_replica_serves_all_before_an_entry_that_fails_to_fold_and_no_part_of_it() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    let good = product.ship("cli@1.1.0", "");
    let bad = product.ship("cli@1.2.0", "");
    let unplayable = product.resealed("ledger entry", &product.entry_path(bad), |entry| {
        let event = serde_json::json!({ "type": "expired", "release": "cli@9.9.9" });
        entry["events"].as_array_mut().unwrap().push(event);
    });
    fs::remove_file(product.entry_path(bad)).unwrap();
    fs::rename(product.entry_path(bad - 1), product.path("staging.json")).unwrap();
    fs::rename(product.entry_path(good), product.path("promotion.json")).unwrap();
    let server = product.serve();

    // The first of them comes back last, so that the replica meets all three in one look.
    fs::write(product.entry_path(bad), unplayable).unwrap();
    fs::rename(product.path("staging.json"), product.entry_path(bad - 1)).unwrap();
    fs::rename(product.path("promotion.json"), product.entry_path(good)).unwrap();
    crate::support::eventually("it has moved on", || server.get("/readyz").json()["entry"] != good - 1);
    server.await_ready("fault", "ledger_damaged");
    assert_eq!(server.get("/readyz").json()["entry"], bad - 1);
    let offered = server.get("/v1/resolve?channel=alpha&platform=linux-x64").json();
    assert_eq!(offered["components"][0]["version"], "1.1.0");
    assert_eq!(product.unchanged(1, "verify --json").json()["entries"], bad - 1);
}
