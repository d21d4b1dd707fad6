//! `init` starts a product once, and keeps its keys where they last.

use std::fs;

use serde_json::Value;

use crate::support::{Product, Run, Team, replace_in};

/// A git work tree, and its user's home folder.
struct Checkout {
    product: Product,
    home: tempfile::TempDir,
}

impl Checkout {
    fn new() -> Self {
        let product = Product::empty();
        fs::create_dir(product.path(".git")).unwrap();
        Self { product, home: tempfile::tempdir().unwrap() }
    }

    fn run(&self, line: &str) -> Run {
        Run::of(self.product.command(line).env("HOME", self.home.path()))
    }

    fn keys(&self, line: &str) -> Value {
        let report = self.run(&format!("{line} --json")).exits(0).json();
        serde_json::json!([report["keys"], report["ledger_key"]])
    }

    fn config(&self) -> String {
        fs::read_to_string(self.product.path("flotilla.toml")).unwrap()
    }
}

fn unpin(product: &Product) {
    replace_in(&product.path("flotilla.toml"), "ledger_key =", "# ledger_key =");
}

#[test]
fn in_a_git_work_tree_the_keys_and_the_store_outlive_git_clean() {
    let checkout = Checkout::new();
    let keys = checkout.keys("init");
    let data = "~/.local/share/flotilla";
    for setting in [format!("store = \"{data}"), format!("keys = \"{data}"), "ledger_key = ".to_owned()] {
        assert!(checkout.config().contains(&setting), "{setting}");
    }
    assert_eq!(checkout.product.files_in("").len(), 1);

    fs::remove_file(checkout.product.path("flotilla.toml")).unwrap();
    assert_eq!(checkout.keys("init"), keys);
    checkout.run(&checkout.product.staging_all("cli@1.0.0")).exits(0);

    fs::remove_file(checkout.product.path("flotilla.toml")).unwrap();
    assert_eq!(checkout.keys("init --product other"), keys);
}

#[test]
fn a_place_that_the_config_names_is_kept_and_hidden_from_git() {
    let checkout = Checkout::new();
    checkout.run("init --store .flotilla/store").exits(0).says("git clean would delete it");
    assert!(checkout.product.entry_path(1).exists() && !checkout.product.path(".flotilla/keys").exists());
    assert_eq!(fs::read_to_string(checkout.product.path(".flotilla/.gitignore")).unwrap(), "*\n");

    let checkout = Checkout::new();
    checkout.product.write(".gitignore", "mine");
    checkout.product.write("secrets/.gitignore", "mine");
    checkout.run("init --keys secrets").exits(0).says("git clean would delete it");
    assert!(checkout.product.path("secrets/ledger.key").exists());
    assert_eq!(fs::read_to_string(checkout.product.path(".gitignore")).unwrap(), "mine");
    assert!(
        fs::read_to_string(checkout.product.path("secrets/.gitignore")).unwrap().starts_with("mine\n*.key\n")
    );

    let checkout = Checkout::new();
    checkout.run("init --keys ~/keys").exits(0);
    assert!(checkout.home.path().join("keys/ledger.key").exists());
}

#[test]
fn a_second_checkout_of_a_live_product_does_not_start_it_again() {
    let first = Checkout::new();
    let init = format!("init --base-url {}", Product::BASE);
    first.run(&init).exits(0);
    let second = Checkout { home: first.home, ..Checkout::new() };
    second.run(&init).exits(3).says("already has a ledger and keys");
}

#[test]
fn init_makes_no_new_ledger_or_key_for_a_product_that_had_one() {
    let product = Product::with_site("");
    product.ok("publish");
    fs::remove_dir_all(product.path(".flotilla/store")).unwrap();
    product.unchanged(3, "init").says("pins its key");
    unpin(&product);
    product.unchanged(3, "init").says("its key is in");
    fs::remove_dir_all(product.path(".flotilla")).unwrap();
    product.unchanged(3, "init").says("it was published to");
    assert!(!product.path(".flotilla").exists());
}

#[test]
fn init_pins_an_older_product_and_changes_nothing_that_is_recorded() {
    let product = Product::new();
    product.configure("[policy.stable]\nrequire_tested = true");
    product.ok("apply");
    unpin(&product);
    replace_in(
        &product.path("flotilla.toml"),
        "require_tested = true",
        "[components.helper]\nkind = \"crx\"",
    );
    let keys = product.files_in(".flotilla/keys");
    product.unchanged(0, "init").says("run: flotilla apply").says("ledger_key = ");
    assert!(keys == product.files_in(".flotilla/keys"));
}

#[test]
fn every_command_that_makes_a_key_says_to_back_it_up() {
    let check = |product: &Product, report: Value| {
        let made = &report["new_keys"];
        assert!(made["advice"].as_str().unwrap_or_else(|| panic!("{report}")).contains("flotilla backup"));
        assert!(
            made["files"]
                .as_array()
                .unwrap()
                .iter()
                .all(|file| product.path(file.as_str().unwrap()).is_file())
        );
    };
    let product = Product::empty();
    check(&product, product.json("init"));
    product.ship("browser@1.0.0", "");
    let rotations = ["browser", "ledger", "tuf-targets", "tuf-root"].map(|key| format!("keys rotate {key}"));
    for line in rotations.iter().map(String::as_str).chain(["keys generate cli --replace"]) {
        check(&product, product.json(line));
        product.ok(line).says("flotilla backup");
    }
    product.ok("root keygen holder.key").says("No backup by Flotilla holds it");
    product.configure("[components.one]\nkind = \"cli\"");
    product.ok("apply --dry-run").says("one will get a new key");
    check(&product, product.json("apply"));
    assert!(product.json("apply")["new_keys"].is_null());

    let team = Team::of(product);
    team.desk.configure("[components.two]\nkind = \"cli\"");
    check(&team.product, team.json("root", "apply"));
    team.desk.configure("[components.three]\nkind = \"cli\"");
    team.run("root", "apply").exits(0).says("On the server: Made a new private key");
}

#[test]
fn a_draft_never_replaces_another_kind_of_file() {
    let product = Product::new();
    let key = product.json("root keygen ann.key")["public_key"].clone();
    let secret = fs::read(product.path("ann.key")).unwrap();
    product.unchanged(2, &format!("keys rotate tuf-root --public-key {key} --draft ann.key"));
    assert_eq!(fs::read(product.path("ann.key")).unwrap(), secret);
}
