//! Replacing keys while clients sleep.

use std::fs;

use crate::support::{Product, Run, Server, xml_values};

#[test]
fn an_installer_that_slept_through_every_rotation_catches_up() {
    let (product, _cdn, machine) = Product::installed();
    for key in ["tuf-root", "tuf-timestamp", "ledger", "tuf-root", "tuf-snapshot", "tuf-targets"] {
        product.ok(&format!("keys rotate {key}"));
    }
    product.ship_script("agent-server@1.1.0", "", "");
    machine.updates_to("agent-server@1.1.0");
    assert_eq!(product.json("root show")["signed"]["version"], 6);
    product.ok("verify");
}

#[test]
fn offline_root_keys_change_the_root_only_at_their_threshold() {
    let (product, _cdn, machine) = Product::installed();
    let [a, b, c] =
        ["a", "b", "c"].map(|name| product.ok(&format!("root keygen {name}.key")).out.trim().to_owned());
    product
        .unchanged(2, &format!("keys rotate tuf-root --public-key {a} --threshold 2 --dry-run"))
        .says("threshold of 2");
    let keys = format!("--public-key {a} --public-key {b} --public-key {c} --threshold 2");
    product.ok(&format!("keys rotate tuf-root {keys} --root-key a.key --root-key c.key"));

    product.unchanged(4, "keys rotate tuf-targets --root-key a.key --draft draft.json");
    product.unchanged(3, "root submit draft.json");
    product.ok("root sign draft.json --root-key a.key");
    product.unchanged(3, "root submit draft.json");
    product.ok("root sign draft.json --root-key b.key");
    product.ok("root submit draft.json");

    product.ship_script("agent-server@1.1.0", "", "");
    machine.updates_to("agent-server@1.1.0");
    assert_eq!(product.json("root show")["signed"]["version"], 3);
}

#[test]
fn a_replica_pinned_to_the_first_ledger_key_follows_and_that_key_writes_no_more() {
    let product = Product::new();
    let (path, first) =
        (product.path(".flotilla/keys/ledger.key"), product.json("keys list")["ledger_key"].clone());
    let old = fs::read(&path).unwrap();
    let replica =
        || {
            Server::start(&mut product.command(&format!(
                "serve --listen 127.0.0.1:0 --json --ledger-key {}",
                first.as_str().unwrap()
            )))
        };
    let running = replica();
    product.ok("keys rotate ledger");
    product.ok("keys rotate ledger");
    product.ship("cli@1.0.0", "");
    for server in [running, replica()] {
        server.sync(&product);
        assert_eq!(server.text("/feeds/alpha/cli/version.txt").trim(), "1.0.0");
    }
    fs::write(path, old).unwrap();
    assert_ne!(product.run("halt alpha").code, 0);
    assert_eq!(product.on_alpha("cli"), "1.0.0");
}

#[test]
fn a_new_sparkle_key_gets_its_own_feed_and_the_old_feed_ends_on_a_bridge() {
    let product = Product::new();
    product.ship("browser@1.0.0", "");
    let old_key = product.key("browser", "public_key");
    let rotated = product.json("keys rotate browser");
    product.ship("browser@1.1.0", "");
    product.ok("promote stable browser@1.1.0");
    fs::remove_file(product.path(rotated["old_key_file"].as_str().unwrap())).unwrap();
    product.ship("browser@1.2.0", "");

    let server = product.serve();
    for (folder, key, newest) in
        [("", old_key, "1.1.0"), ("key-2/", product.key("browser", "public_key"), "1.2.0")]
    {
        let feed = server.text(&format!("/feeds/alpha/browser/windows-x64/{folder}appcast.xml"));
        let [url, signature] =
            ["url", "edSignature"].map(|name| xml_values(&feed, "enclosure", Some(name)).remove(0));
        assert!(url.contains(newest), "{url}");
        key.parse::<flotilla_signing::PublicKey>()
            .unwrap()
            .verify(&server.get(&url).body, &signature.parse().unwrap())
            .unwrap();
    }
    product.ok("verify");
}

#[test]
fn a_crx_key_cannot_rotate_and_the_refusal_says_why() {
    Product::new().unchanged(3, "keys rotate extension").says("id");
}

#[test]
fn a_halt_needs_only_the_ledger_key_and_the_next_key_holder_signs_it() {
    let (product, cdn, _) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "");
    let (key, away) = (product.path(".flotilla/keys/tuf-targets.key"), product.path("away"));
    fs::rename(&key, &away).unwrap();
    Run::of(&mut product.command("halt alpha")).exits(1).says("does not show it yet");
    assert!(!product.on_site("feeds/alpha/agent-server/appcast.xml").unwrap().contains("1.1.0"));
    assert_ne!(product.run("resume alpha --yes").code, 0);
    assert_eq!(product.on_alpha("agent-server"), "1.0.0");

    fs::rename(away, key).unwrap();
    product.ok("publish");
    let machine = crate::support::Machine::new(&product, &cdn.url);
    machine.install().unwrap();
    assert_eq!(machine.runs(), "agent-server@1.0.0");
}
