//! A snapshot of the state is a cache, and one of another version is made again from the ledger.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Product, replace_in};

fn snapshot(product: &Product, seq: u64) -> PathBuf {
    product.path(&format!(".flotilla/store/snapshots/{seq:020}.json"))
}

/// It ends at entry 101, and has a snapshot of entry 100.
fn long_lived() -> Product {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    for _ in 0..49 {
        product.ok("halt alpha cli@1.0.0");
        product.ok("resume alpha cli@1.0.0");
    }
    product
}

#[test]
fn a_snapshot_of_another_version_is_no_fault_still_witnesses_the_tail_and_is_made_again() {
    let product = long_lived();
    let status = product.json("status");
    let path = snapshot(&product, 100);
    let edits: [fn(&mut Value); 3] = [
        |body| drop(body.as_object_mut().unwrap().remove("version")),
        |body| body["version"] = json!(1000),
        |body| body["state"] = json!({ "of": "another shape" }),
    ];
    for other_version in edits.map(|edit| product.resealed("snapshot", &path, edit)) {
        fs::write(&path, other_version).unwrap();
        // Were its state used, the product would have another name.
        let renamed = |body: &mut Value| *body = body.to_string().replace("acme", "other").parse().unwrap();
        fs::write(&path, product.resealed("snapshot", &path, renamed)).unwrap();
        assert_eq!(product.json("status"), status);
        assert_eq!(product.json("verify")["faults"], json!([]));

        let tail =
            [100, 101].map(|seq| (product.entry_path(seq), fs::read(product.entry_path(seq)).unwrap()));
        tail.iter().for_each(|(entry, _)| fs::remove_file(entry).unwrap());
        assert_eq!(product.unchanged(1, "halt alpha --json").json()["error"]["code"], "ledger_tail_lost");
        assert_eq!(product.unchanged(1, "verify --json").json()["faults"][0]["code"], "ledger_tail_lost");
        tail.iter().for_each(|(entry, bytes)| fs::write(entry, bytes).unwrap());
    }

    product.ok("halt alpha cli@1.0.0");
    let made: Value = serde_json::from_slice(&fs::read(snapshot(&product, 102)).unwrap()).unwrap();
    assert_eq!(made["body"]["version"], 12);
    fs::write(product.entry_path(50), "unread").unwrap();
    assert_eq!(product.json("status")["entry"], 102);
}

#[test]
fn a_snapshot_of_another_version_is_believed_only_with_the_ledgers_signature() {
    let product = long_lived();
    let path = snapshot(&product, 100);
    replace_in(&path, "\"body\":{\"version\":12", "\"body\":{\"version\":13");
    assert_eq!(product.unchanged(1, "verify --json").json()["faults"][0]["code"], "snapshot_damaged");
    fs::rename(&path, snapshot(&product, 500)).unwrap();
    assert_eq!(product.json("status")["entry"], 101);
}
