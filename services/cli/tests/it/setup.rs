//! The config file and keys.

use std::fs;

use flotilla_signing::{CrxKey, EdKey};

use crate::support::{Product, Run, replace_in};

#[test]
fn init_is_safe_to_repeat_and_keeps_keys_private() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    product.unchanged(0, "init");
    assert_eq!(fs::read_to_string(product.path(".flotilla/.gitignore")).unwrap(), "*\n");
    let store: Vec<u8> = product.store().into_values().flatten().collect();
    for file in fs::read_dir(product.path(".flotilla/keys")).unwrap().map(Result::unwrap) {
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
        let secret = fs::read_to_string(file.path()).unwrap();
        assert!(!String::from_utf8_lossy(&store).contains(secret.lines().rev().nth(2).unwrap_or(&secret)));
    }
}

#[test]
fn a_config_saved_on_windows_or_spelt_differently_is_the_same_config() {
    let product = Product::new();
    let text = fs::read_to_string(product.path("flotilla.toml")).unwrap();
    let respelt = text
        .replace("macos-arm64", "darwin-aarch64")
        .replace("\"app\"", "\"App\"")
        .replace(".com\"", ".com/\"");
    product.write("flotilla.toml", format!("\u{feff}{}", respelt.replace('\n', "\r\n")));
    product.unchanged(0, "apply").says("no edits");
}

#[test]
fn a_bad_config_names_the_line_and_the_cause() {
    for (from, to, words) in [
        ("kind = \"crx\"", "kind = \"crz\"", "line 13: \"crz\" is not a kind"),
        ("channels =", "chanels =", "line 6: unknown field `chanels`"),
        ("\"alpha\", ", "\"stable\", ", "each only once"),
        ("https://", "https://user:hunter2@", "not a base URL"),
    ] {
        let product = Product::new();
        replace_in(&product.path("flotilla.toml"), from, to);
        assert!(!product.unchanged(2, "apply").says(words).err.contains("hunter2"));
    }
}

#[test]
fn apply_records_an_edit_and_guards_installed_clients() {
    let (product, more) = (Product::new(), "[components.helper]\nkind = \"crx\"\n[components.cli]");
    let config = product.path("flotilla.toml");
    product.ship("cli@1.0.0", "");
    replace_in(&config, "[components.cli]", more);
    product.ok("status").says("flotilla apply");
    product.ok("apply").says("add helper");
    assert_ne!(product.key("helper", "extension_id"), product.key("extension", "extension_id"));

    replace_in(&config, "kind = \"cli\"", "kind = \"bundle\"");
    product.unchanged(3, "apply").says("cannot become bundle");
    replace_in(&config, "[components.cli]", "[components.tool]");
    product.unchanged(3, "apply").says("stop serving cli");
    product.run("apply --allow-removal").exits(2);
    product.ok("apply --allow-removal");

    // Coming back under another kind would serve the old files to the wrong clients.
    replace_in(&config, "[components.tool]", "[components.cli]");
    product.unchanged(3, "apply").says("cannot become bundle");
}

#[test]
fn keys_can_be_imported_until_a_release_is_offered() {
    let (product, sparkle, chromium) =
        (Product::new(), EdKey::generate().unwrap(), CrxKey::generate().unwrap());
    product.write("sparkle.key", format!("\u{feff}{}\r\n", *sparkle.export()));
    product.write("chromium.pem", &*chromium.export().unwrap());
    product.unchanged(2, "keys import browser chromium.pem").says("PEM");
    product.unchanged(2, "keys import extension sparkle.key").says("PEM");
    product.ok("keys import browser sparkle.key");
    product.ok("keys import extension chromium.pem");
    assert_eq!(product.key("browser", "public_key"), sparkle.public().to_string());
    assert_eq!(product.key("extension", "extension_id"), chromium.public().extension_id().to_string());

    product.ship("browser@1.0.0", "");
    product.unchanged(0, "keys import browser sparkle.key");
    product.unchanged(3, "keys generate cli").says("--replace");
    product.unchanged(3, "keys generate browser --replace").says("which clients may trust");
    product.stage("browser@1.0.1", "");
}

#[test]
fn keys_may_come_from_the_environment_and_a_wrong_one_signs_nothing() {
    let product = Product::new();
    let path = product.path(".flotilla/keys/component-agent-server.key");
    let secret = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let line = product.staging_all("agent-server@1.0.0");
    product.unchanged(3, &line).says("FLOTILLA_KEY_AGENT_SERVER");
    let with = |key: &str| Run::of(product.command(&line).env("FLOTILLA_KEY_AGENT_SERVER", key));
    with(&EdKey::generate().unwrap().export()).exits(3).says("not the one in the ledger");
    with(&secret).exits(0);
}
