//! What a hijacked host can try on our installer. Unsafe archives are tested in its own crate.

use crate::support::{Cdn, Machine, Product, Twist, eventually, replace_in};

fn signed(product: &Product, name: &str) -> Vec<u8> {
    product.on_site(&format!("tuf/{name}.json")).unwrap().into_bytes()
}

fn edition(product: &Product) -> u64 {
    serde_json::from_slice::<serde_json::Value>(&signed(product, "timestamp")).unwrap()["signed"]["version"]
        .as_u64()
        .unwrap()
}

#[test]
fn a_changed_file_is_refused_and_not_held_against_the_release() {
    let (product, cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "");
    let mut bytes = std::fs::read(product.path("server.zip")).unwrap();
    bytes[40] ^= 1;
    cdn.twist("server.zip", Twist::Instead(bytes));
    machine.refuses("changed_file");
    cdn.reset();
    machine.updates_to("agent-server@1.1.0");
}

#[test]
fn replayed_metadata_cannot_bring_back_a_halted_release() {
    let (product, cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "");
    let before = signed(&product, "timestamp");
    product.ok("halt alpha");
    machine.updates_to("agent-server@1.0.0");
    cdn.twist("timestamp", Twist::Instead(before));
    machine.refuses("replayed_metadata");
    assert_eq!(machine.install().unwrap_err().code, "replayed_metadata");
}

#[test]
fn expired_metadata_is_refused_until_publish_renews_it() {
    let (product, _cdn, machine) = Product::installed();
    product.configure("[tuf]\nexpires = \"3s\"");
    product.ok("apply");
    product.ok("publish");
    eventually("it expires", || machine.update().is_err());
    machine.refuses("expired_metadata");
    product.ok("status").says("expired");
    replace_in(&product.path("flotilla.toml"), "\"3s\"", "\"1h\"");
    product.ok("apply");
    product.ok("publish");
    machine.updates_to("agent-server@1.0.0");
}

#[test]
fn mixed_metadata_is_refused() {
    let (product, cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "");
    let old = edition(&product);
    // The long number keeps the old catalogue the shorter one, or it would be refused for its length.
    product.ship_script("agent-server@1.2000000000.0", "", "");
    let editions =
        std::fs::read_dir(product.path("public/tuf/targets")).unwrap().map(|file| file.unwrap().path());
    let catalogues = editions.filter(|path| path.to_string_lossy().ends_with(".alpha.json"));
    let catalogue = catalogues
        .map(|path| std::fs::read_to_string(path).unwrap())
        .find(|text| text.contains("1.1.0") && !text.contains("1.2000000000.0"));
    let parts = [
        (".snapshot.json", signed(&product, &format!("{old}.snapshot"))),
        (".targets.json", signed(&product, &format!("{old}.targets"))),
        (".alpha.json", catalogue.unwrap().into_bytes()),
    ];
    for (name, earlier) in parts {
        cdn.twist(name, Twist::Instead(earlier));
        machine.refuses("mixed_metadata");
        cdn.reset();
    }
    machine.updates_to("agent-server@1.2000000000.0");
}

#[test]
fn an_endless_download_is_cut_off() {
    let (product, cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "");
    for name in
        ["2.root.json", "timestamp.json", ".snapshot.json", ".targets.json", ".alpha.json", "server.zip"]
    {
        cdn.twist(name, Twist::Endless);
        machine.refuses("too_long");
        cdn.reset();
    }
}

#[test]
fn a_retired_key_signs_nothing_that_is_accepted() {
    let (product, cdn, machine) = Product::installed();
    // A thief has everything, and goes on from the same state with the old keys.
    let thief = Product::empty();
    assert!(
        std::process::Command::new("cp")
            .arg("-R")
            .arg(product.path("."))
            .arg(thief.path(""))
            .status()
            .unwrap()
            .success()
    );
    product.ok("keys rotate tuf-targets");
    machine.updates_to("agent-server@1.0.0");
    for release in ["agent-server@1.1.0", "agent-server@1.2.0"] {
        thief.ship_script(release, "", "");
    }
    let (mut moved, hijacked) = (machine.origin.clone(), Cdn::of(&thief));
    moved.base_url = hijacked.url.parse().unwrap();
    let problem =
        machine.installer.install(moved, &Default::default(), &flotilla_install::Silent).unwrap_err();
    assert_eq!(problem.code, "untrusted_key", "{problem}");
    machine.updates_to("agent-server@1.0.0");

    let stranger = Machine::new(&Product::new(), &cdn.url);
    assert_eq!(stranger.install().unwrap_err().code, "untrusted_key");
}
