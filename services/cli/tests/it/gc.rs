//! What `gc` must leave.

use std::fs;

use flotilla_signing::Digest;
use serde_json::{Value, json};

use crate::support::Product;

fn expired(product: &Product) -> Value {
    product.age_files();
    product.json("gc --keep 1 --delete")["releases"].clone()
}

#[test]
fn every_stepping_stone_stays_so_that_old_installs_can_still_update() {
    let product = Product::new();
    for (version, from) in [
        ("1.0", ""),
        ("1.1", ""),
        ("2.0", "1.1"),
        ("2.1", "1.1"),
        ("3.0", "2.1"),
        ("3.1", "2.1"),
        ("3.2", "2.1"),
    ] {
        let flags = if from.is_empty() { String::new() } else { format!("--upgrade-from '>={from}'") };
        product.stage(&format!("cli@{version}.0"), &flags);
        product.ok(&format!("promote alpha cli@{version}.0 --accept-skew tested"));
    }
    product.ok("retire alpha 'cli <3.2'");
    let resolve = "resolve alpha --platform linux-x64 --have cli@1.0.0";
    let way = product.json(resolve);
    assert_eq!(way["steps"].as_array().unwrap().len(), 3);
    assert_eq!(expired(&product), json!(["cli@1.0.0", "cli@2.0.0", "cli@3.0.0"]));
    assert_eq!(product.json(resolve), way);
}

#[test]
fn what_a_kept_fallback_needs_stays_so_that_a_halt_leaves_a_sound_set() {
    for term in ["--requires 'agent-server <2'", "--conflicts 'agent-server >=2'"] {
        let product = Product::new();
        product.ship("agent-server@0.9.0", "");
        product.ship("agent-server@1.0.0", "");
        product.ship("cli@1.0.0", term);
        product.ship("cli@1.1.0", "");
        product.ok("retire alpha 'cli <1.1'");
        for minor in 0..3 {
            product.ship(&format!("agent-server@2.{minor}.0"), "");
        }
        product.ok("retire alpha 'agent-server <2.2'");
        let gone = expired(&product);
        assert!(!gone.as_array().unwrap().contains(&json!("agent-server@1.0.0")), "{gone}");
        product.ok("halt alpha cli@1.1.0");
        assert_eq!([product.on_alpha("cli"), product.on_alpha("agent-server")], ["1.0.0", "1.0.0"]);
    }
}

#[test]
fn no_entry_names_a_blob_while_gc_is_deleting_it() {
    let product = Product::new();
    let line = product.staging("cli@1.0.0", &["linux-x64"]);
    let package = fs::read(product.path("cli-1.0.0-linux-x64.tar.gz")).unwrap();
    // A folder cannot be deleted as a file, which ends gc between its two entries.
    let stuck = format!(".flotilla/store/blobs/sha256/{}", "0".repeat(64));
    product.write(&format!("{stuck}/{}", "0".repeat(64)), "");
    product.write(&format!(".flotilla/store/blobs/sha256/{}", Digest::of(&package)), &package);
    product.age_files();
    fs::File::open(product.path(&stuck)).unwrap().set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    assert_ne!(product.run("gc --delete").code, 0);

    let refusal = product.run(&line).exits(1);
    refusal.says("gc is deleting");
    fs::remove_dir_all(product.path(&stuck)).unwrap();
    product.ok(&refusal.hinted_command());
    product.ok(&line);
    product.ok("verify");
}
