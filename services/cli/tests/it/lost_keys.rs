//! Going on without a key, and taking one elsewhere.

use std::fs;

use flotilla_signing::EdKey;

use crate::support::{Product, Run, replace_in};

fn lose(product: &Product, file: &str) -> String {
    let path = product.path(&format!(".flotilla/keys/{file}"));
    let text = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    text
}

/// Runs the command that `status` gives for the first missing key.
fn follow_status(product: &Product, effect: &str) -> Run {
    let status = product.json("status");
    let message = status["missing_keys"][0]["message"].as_str().unwrap();
    assert!(message.contains(effect), "{message}");
    let run = product.ok(message.split_once("run: flotilla ").unwrap().1);
    assert_eq!(product.json("status")["missing_keys"].as_array().unwrap().len(), 0);
    run
}

#[test]
fn a_lost_ledger_key_costs_no_history_and_only_those_who_pin_the_new_one_follow() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.refusal("keys rotate ledger --lost", "not_lost");
    let (history, old_config) =
        (product.json("log")["entries"].take(), fs::read(product.path("flotilla.toml")).unwrap());
    let replica = product.serve();
    lose(&product, "ledger.key");

    follow_status(&product, "not even by a halt");
    product.ship("cli@1.1.0", "");
    product.ok("verify");
    let entries = product.json("log")["entries"].take();
    assert!(history.as_array().unwrap().iter().all(|entry| entries.as_array().unwrap().contains(entry)));

    replica.await_ready("fault", "wrong_ledger");
    assert_eq!(replica.text("/feeds/alpha/cli/version.txt").trim(), "1.0.0");
    assert_eq!(product.serve().text("/feeds/alpha/cli/version.txt").trim(), "1.1.0");
    product.write("old.toml", old_config);
    for command in ["status", "verify"] {
        product.run(&format!("{command} --config old.toml")).exits(1).says("without the old key's consent");
    }
}

#[test]
fn a_snapshot_cannot_hide_that_a_key_gave_no_consent() {
    let product = Product::new();
    product.write("old.toml", fs::read(product.path("flotilla.toml")).unwrap());
    for number in 0..100 {
        product.ok(&format!("token create t{number} --role viewer"));
    }
    lose(&product, "ledger.key");
    product.ok("keys rotate ledger --lost");
    let path = product.path(&format!(".flotilla/store/snapshots/{:020}.json", 102));
    let forged = product.resealed("snapshot", &path, |body| {
        body["state"]["losses"]["ledger_key_at"] = serde_json::Value::Null
    });
    fs::write(path, forged).unwrap();
    product.run("status --config old.toml").exits(1).says("without the old key's consent");
}

#[test]
fn lost_tuf_keys_are_replaced_together_and_a_lost_root_has_no_way_on() {
    let (product, _cdn, machine) = Product::installed();
    lose(&product, "tuf-targets.key");
    lose(&product, "tuf-timestamp.key");
    follow_status(&product, "a halt does not reach flotilla-install").says("tuf-timestamp.key");
    product.ship_script("agent-server@1.1.0", "", "");
    machine.updates_to("agent-server@1.1.0");

    lose(&product, "tuf-root.key");
    product.ok("status").says("there is no way on, and flotilla-install stops updating at");
    product.refusal("keys rotate tuf-root --lost", "cannot_rotate");
    product.ship_script("agent-server@1.2.0", "", "");
    machine.updates_to("agent-server@1.2.0");
}

#[test]
fn a_lost_component_key_strands_only_the_clients_that_check_it() {
    let product = Product::with("[components.desk]\nkind = 'electron'\nplatforms = ['windows-x64']\n");
    product.write_installer("a.exe", "a");
    let ship = |version: &str| {
        product.ship(&format!("cli@{version}"), "");
        product.ok(&format!("stage desk@{version} --file a.exe"));
        product.ok(&format!("promote alpha desk@{version}"));
    };
    lose(&product, "component-browser.key");
    follow_status(&product, "keys generate browser --replace");
    ship("1.0.0");
    lose(&product, "component-cli.key");
    follow_status(&product, "installs that trust it can take no other").says("/cli/key-2/manifest.json");
    lose(&product, "component-desk.key");
    follow_status(&product, "no release of it can be staged");
    ship("1.1.0");

    let server = product.serve();
    let is_new = |feed: &str| server.text(&format!("/feeds/alpha/{feed}")).contains("1.1.0");
    let feeds = [
        "cli/manifest.json",
        "cli/key-2/manifest.json",
        "cli/install.sh",
        "cli/install.ps1",
        "cli/version.txt",
        "cli/checksums.txt",
        "desk/latest.yml",
    ];
    assert_eq!(feeds.map(is_new), [false, true, true, true, true, true, true]);
    product.ok("verify");

    product.ship("extension@1.0", "");
    lose(&product, "component-extension.pem");
    product.ok("status").says("there is no way on for its installs");
}

#[test]
fn a_rotation_names_the_variable_that_has_the_old_key() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    let old = lose(&product, "component-cli.key");
    let run = |line: &str| Run::of(product.command(line).env("FLOTILLA_KEY_CLI", &old)).exits(0);
    let rotated = run("keys rotate cli --yes --json").json();
    assert!(rotated["old_key_file"].is_null() && rotated["old_key_variable"] == "FLOTILLA_KEY_CLI");

    let variables = run("keys export --variables --json").json()["variables"].take();
    assert!(variables["FLOTILLA_TUF_ROOT_KEY"].is_null());
    fs::remove_dir_all(product.path(".flotilla/keys")).unwrap();
    let variables = variables.as_object().unwrap().iter().map(|(name, text)| (name, text.as_str().unwrap()));
    for line in [
        product.staging_all("cli@1.1.0"),
        product.staging_all("extension@1.0"),
        "promote alpha cli@1.1.0 --yes".into(),
    ] {
        Run::of(product.command(&line).envs(variables.clone())).exits(0);
    }
}

#[test]
fn an_exported_key_is_the_same_key_and_overwrites_nothing() {
    let product = Product::with("[components.desk]\nkind = 'tauri'\n");
    let other = Product::with("[components.desk]\nkind = 'tauri'\n");
    for (name, field) in [("browser", "public_key"), ("extension", "extension_id"), ("desk", "tauri_pubkey")]
    {
        product.ok(&format!("keys export {name} --out {name}.key"));
        other.ok(&format!("keys import {name} {}", product.path(&format!("{name}.key")).display()));
        assert_eq!(other.key(name, field), product.key(name, field));
    }
    assert!(EdKey::import(&fs::read_to_string(product.path("browser.key")).unwrap()).is_ok());
    product.unchanged(2, "keys export cli --out browser.key");
    replace_in(&product.path("flotilla.toml"), "# site =", "site =");
    product.unchanged(2, "keys export cli --out public/cli.key").says("inside the site");
}
