//! A damaged store: what is said about it, and the ways back.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::packages;
use crate::support::{Machine, Product};

const FEED: &str = "feeds/alpha/cli/version.txt";

fn truncate(path: &Path) {
    let bytes = fs::read(path).unwrap();
    fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
}

/// Damage that keeps the size, so that only reading the blob shows it.
fn garble(product: &Product, digest: &Value) {
    let path = product.path(&format!(".flotilla/store/blobs/sha256/{}", digest.as_str().unwrap()));
    let size = fs::read(&path).unwrap().len();
    fs::write(path, vec![b'x'; size]).unwrap();
}

/// The codes of the faults that `verify` finds.
fn faults(product: &Product) -> Vec<String> {
    let report = product.unchanged(1, "verify --json").json();
    report["faults"].as_array().unwrap().iter().map(|fault| fault["code"].as_str().unwrap().into()).collect()
}

/// A site that offers cli@1.1.0, and the entry that promoted it.
fn shipped() -> (Product, u64) {
    let product = Product::with_site("");
    product.ship("cli@1.0.0", "");
    let entry = product.ship("cli@1.1.0", "");
    (product, entry)
}

fn edition(product: &Product, entry: u64) -> Value {
    let stored: Value = serde_json::from_slice(&fs::read(product.entry_path(entry)).unwrap()).unwrap();
    stored["body"]["events"]
        .as_array()
        .unwrap()
        .iter()
        .find_map(|event| event.get("edition"))
        .unwrap()
        .clone()
}

#[test]
fn verify_blames_a_damaged_ledger_and_not_the_site() {
    let (product, entry) = shipped();
    truncate(&product.entry_path(entry - 1));
    assert_eq!(faults(&product), ["ledger_damaged"]);
    assert_eq!(product.unchanged(1, "verify --json").json()["partial"], true);

    fs::remove_file(product.entry_path(entry - 1)).unwrap();
    assert_eq!(faults(&product), ["ledger_damaged"]);
    fs::remove_file(product.entry_path(entry)).unwrap();
    assert_eq!(faults(&product), ["ledger_tail_lost"]);
}

#[test]
fn entries_signed_by_a_later_key_are_not_called_damaged() {
    let (product, entry) = shipped();
    product.ok("keys rotate ledger");
    product.stage("cli@1.2.0", "");
    truncate(&product.entry_path(entry));
    assert_eq!(faults(&product), ["ledger_damaged"]);
}

#[test]
fn a_backup_mends_entries_and_blobs_and_later_entries_stay() {
    let (product, entry) = shipped();
    product.ok("copy --to backup");
    product.ship("cli@1.2.0", "");
    let server = product.serve();
    truncate(&product.entry_path(1));
    truncate(&product.entry_path(entry));
    fs::remove_file(product.entry_path(entry - 1)).unwrap();
    let digest = product_file(&product);
    garble(&product, &digest);

    let refusal = product.unchanged(1, "halt alpha cli --json").json();
    assert_eq!(refusal["error"]["advice"], json!([["repair"]]));
    product.refusal("repair --drop-from 1", "cannot_drop");
    let report = product.json("repair --from backup");
    assert_eq!(report["entries"], json!([1, entry - 1, entry]));
    assert_eq!(report["blobs"], json!([digest]));

    product.ok("halt alpha cli");
    server.sync(&product);
    assert_eq!(server.text(&format!("/{FEED}")).trim(), "1.1.0");
    assert_eq!(product.on_site(FEED).unwrap().trim(), "1.1.0");
    product.ok("verify");
    product.unchanged(0, "repair --from backup");
}

/// The digest of a file of cli@1.0.0, found without the ledger.
fn product_file(product: &Product) -> Value {
    json!(flotilla_signing::Digest::of(fs::read(product.path("cli-1.0.0-linux-x64.tar.gz")).unwrap()))
}

#[test]
fn with_no_backup_the_hints_lead_to_a_halt() {
    let (product, _) = shipped();
    product.stage("cli@1.2.0", "");
    let damaged = product.json("status")["entry"].as_u64().unwrap();
    product.ship("extension@1.0", "");
    truncate(&product.entry_path(damaged));
    let lost = [damaged, damaged + 1, damaged + 2].map(|seq| fs::read(product.entry_path(seq)).unwrap());

    let diagnosis = product.unchanged(1, "halt alpha cli").hinted_command();
    let dropping = product.unchanged(1, &diagnosis).hinted_command();
    assert_eq!(product.unchanged(1, "repair --json").json()["error"]["advice"], json!([]));
    assert_eq!(product.run(&format!("{dropping} --json")).exits(2).json()["error"]["code"], "not_confirmed");
    product.refusal(&format!("repair --drop-from {}", damaged - 1), "not_damaged");
    let report = product.json(&dropping);
    assert_eq!([&report["dropped"][0]["action"], &report["dropped"][1]["action"]], ["stage", "promote"]);
    let kept = product.files_in(".flotilla/store/replaced");
    assert!(lost.iter().all(|entry| kept.values().any(|copy| copy == entry)));

    // The site has seen the dropped entries, so it is left alone until it is overwritten.
    assert_eq!(product.run("halt alpha cli --json").exits(1).json()["error"]["code"], "publish_failed");
    assert_eq!(product.on_alpha("cli"), "1.0.0");
    product.ok("publish --overwrite");
    assert_eq!(product.on_site(FEED).unwrap().trim(), "1.0.0");
    product.ship("extension@1.0", "");
    product.ok("verify");
}

#[test]
fn a_backup_mends_a_lost_end() {
    let (product, entry) = shipped();
    product.ok("copy --to backup");
    fs::remove_file(product.entry_path(entry)).unwrap();
    assert_eq!(product.json("repair --from backup")["entries"], json!([entry]));
    product.ok("verify");
}

#[test]
fn snapshots_decide_whether_dropping_is_needed_and_go_with_their_entries() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    for number in 3..=101 {
        product.ok(&format!("token create t{number} --role viewer"));
    }
    let sound = fs::read(product.entry_path(50)).unwrap();
    truncate(&product.entry_path(50));
    product.ok("status");
    product.refusal("repair --drop-from 50", "cannot_drop");
    fs::write(product.entry_path(50), sound).unwrap();

    truncate(&product.entry_path(100));
    assert_eq!(faults(&product), ["ledger_damaged"]);
    product.unchanged(1, "status");
    product.ok("repair --drop-from 100");
    assert_eq!(product.json("verify")["entries"], 99);
}

#[test]
fn a_backup_that_is_too_old_or_of_another_history_changes_nothing() {
    let (product, entry) = shipped();
    product.ok("copy --to old");
    product.stage("cli@1.2.0", "");
    product.ok("copy --to fork");
    fs::remove_file(product.entry_path(entry + 1)).unwrap();
    product.stage("cli@1.3.0", "");
    product.stage("cli@1.4.0", "");
    truncate(&product.entry_path(entry + 1));

    assert_eq!(product.unchanged(1, "repair --from old --json").json()["error"]["code"], "ledger_damaged");
    product.refusal("repair --from fork", "diverged");

    let other = Product::new();
    fs::remove_dir_all(product.path(".flotilla/store")).unwrap();
    fs::rename(other.path(".flotilla/store"), product.path(".flotilla/store")).unwrap();
    product.refusal("repair --from old", "diverged");
}

#[test]
fn staging_again_says_what_it_repaired() {
    let product = Product::new();
    let noise = String::from_iter((0..40_000).map(|_| fastrand::alphanumeric()));
    for version in ["1.0.0", "1.1.0"] {
        product.write("server.zip", packages::zip(&[("data", &noise), ("version", version)]).unwrap());
        product.ok(&format!("stage agent-server@{version} --file server.zip"));
        product.ok(&format!("promote alpha agent-server@{version}"));
    }
    let files = product.json("show agent-server@1.1.0")["files"].take();
    files.as_array().unwrap().iter().for_each(|file| garble(&product, &file["sha256"]));

    let staged = product.json("stage agent-server@1.1.0 --file server.zip");
    assert_eq!(staged["repaired"], json!(["server.zip", "from-1.0.0.delta"]));
    assert_eq!([&staged["changed"], &staged["entry"]], [&json!(true), &Value::Null]);
    product.ok("verify");
    assert_eq!(product.json("stage agent-server@1.1.0 --file server.zip")["changed"], false);
}

#[test]
fn publish_makes_damaged_metadata_again() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    let sound = product.store();
    let releases = json!([product.json("show cli@1.0.0"), product.json("show cli@1.1.0")]).to_string();
    let blobs = product.files_in(".flotilla/store/blobs");
    let names = blobs.keys().map(|path| path.file_name().unwrap().to_str().unwrap());
    let metadata = Vec::from_iter(names.filter(|name| !releases.contains(name)));
    metadata.iter().for_each(|name| garble(&product, &json!(name)));
    assert!(faults(&product).iter().all(|code| code == "blob_damaged"));

    assert_eq!(product.json("publish")["repaired"], json!(metadata));
    assert!(product.store() == sound);
    let server = product.serve();
    let machine = Machine::new(&product, &format!("http://{}", server.address));
    machine.install().unwrap();
    assert_eq!(machine.runs(), "cli@1.1.0");
}

#[test]
fn publish_fails_while_the_newest_metadata_stays_damaged() {
    let (product, entry) = shipped();
    product.ok("copy --to backup");
    garble(&product, &edition(&product, entry)["targets"]["sha256"]);
    fs::remove_file(product.path(".flotilla/keys/tuf-targets.key")).unwrap();
    assert_eq!(product.unchanged(1, "publish --json").json()["error"]["code"], "blob_damaged");
    product.ok("repair --from backup");
    product.ok("publish");
}
