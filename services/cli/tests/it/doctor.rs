//! `doctor`. The conformance suite runs it on TLS, an HSM and a real provider.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::support::{Cdn, Product, Run, Team, Twist, replace_in};

/// The findings that are not well, by their check.
fn ills(run: &Run) -> BTreeMap<String, Value> {
    let mut findings: Vec<Value> = serde_json::from_value(run.json()["findings"].take()).unwrap();
    findings.retain(|finding| finding["severity"] != "ok");
    assert!(findings.iter().all(|finding| finding["fix"].as_str().is_some_and(|fix| !fix.is_empty())));
    findings.into_iter().map(|finding| (finding["check"].as_str().unwrap().to_owned(), finding)).collect()
}

fn move_to(product: &Product, url: &str) {
    replace_in(&product.path("flotilla.toml"), Product::BASE, url);
    product.ok("apply");
}

fn back_up(product: &Product) {
    let mut backup = product.command("backup saved.backup");
    Run::of(backup.env("FLOTILLA_BACKUP_PASSPHRASE", "a long enough passphrase")).exits(0);
}

#[test]
fn each_fault_of_a_served_product_is_found_and_its_fix_mends_it() {
    let team = Team::new("");
    let product = &team.product;
    assert!(
        ills(&product.run("doctor --json").exits(1))["tls"]["message"]
            .to_string()
            .contains("only an example")
    );
    move_to(product, &format!("http://{}", team.server.address));
    team.ship("cli@1.0.0");
    let checks = |code| Vec::from_iter(ills(&product.run("doctor --json").exits(code)).into_keys());
    assert_eq!(checks(0), ["backup", "tls"]);
    back_up(product);
    assert_eq!(checks(0), ["tls"]);
    let entry = product.json("status")["entry"].clone();
    team.ok("alice", "doctor").says("shows the newest state").says("takes ranges").says("all 10 keys sign");
    assert_eq!(product.json("status")["entry"], entry);

    product.ok("keys rotate tuf-targets");
    product.run("doctor").exits(1).says("keys have changed since the last backup");
    back_up(product);
    let key = product.path(".flotilla/keys/component-cli.key");
    fs::rename(&key, product.path("away")).unwrap();
    assert_eq!(checks(1), ["keys", "tls"]);
    fs::rename(product.path("away"), &key).unwrap();

    let root = product.path(".flotilla/keys/tuf-root.key");
    fs::rename(&root, product.path("away")).unwrap();
    product.ok("doctor").says("9 keys sign; tuf-root is not here");
    fs::rename(product.path("away"), &root).unwrap();

    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        fs::set_permissions(&key, fs::Permissions::from_mode(0o644)).unwrap();
        fs::set_permissions(key.parent().unwrap(), fs::Permissions::from_mode(0o755)).unwrap();
        let fix = ills(&product.run("doctor --json").exits(1))["keys"]["fix"]
            .as_str()
            .unwrap()
            .replace("run: ", "");
        Run::of(std::process::Command::new("sh").args(["-c", &fix]).current_dir(product.path(""))).exits(0);
    }
    assert_eq!(checks(0), ["tls"]);

    let Team { product, server, .. } = team;
    drop(server);
    product.run("doctor").exits(1).says("cannot be asked").says("start the server");
    fs::rename(product.path(".flotilla/store"), product.path("gone")).unwrap();
    assert_eq!(Vec::from_iter(ills(&product.run("doctor --json").exits(1)).into_keys()), ["store", "tls"]);
}

#[test]
fn a_host_that_hides_a_halt_or_lets_caches_keep_feeds_is_a_fault() {
    let product = Product::new();
    replace_in(&product.path("flotilla.toml"), "# site = ", "site = ");
    let cdn = Cdn::of(&product);
    move_to(&product, &cdn.url);
    product.ship("cli@1.0.0", "");
    let found = ills(&product.run("doctor --json").exits(1));
    assert!(
        found["caching"]["message"].to_string().contains("nothing limits") && !found.contains_key("feeds")
    );

    let before = fs::read(product.path("public/feeds/alpha/cli/manifest.json")).unwrap();
    product.ship("cli@1.1.0", "");
    cdn.twist("alpha/cli/manifest.json", Twist::Instead(before));
    cdn.twist("timestamp.json", Twist::Head("502 Bad Gateway".into()));
    cdn.twist("/artifacts/", Twist::Instead(b"a login page".into()));
    product
        .run("doctor")
        .exits(1)
        .says("would miss a halt: /feeds/alpha/cli/manifest.json\n")
        .says("/tuf/timestamp.json cannot be read: it answers 502")
        .says("bytes that were staged");
}

#[test]
fn an_admin_plane_beyond_loopback_needs_tls_or_a_word_about_its_proxy() {
    // The address is of no machine, so where it is let through, nothing listens.
    let serve = "serve --listen 127.0.0.1:0 --admin-listen 192.0.2.1:8081";
    let product = Product::new();
    product.run(serve).exits(2).says("--tls-cert").says("--behind-proxy");
    for flags in ["--behind-proxy", "--send-token-in-clear", "--tls-cert a.pem --tls-key b.pem"] {
        product.run(&format!("{serve} {flags}")).exits(1).says("cannot listen on 192.0.2.1");
    }
}
