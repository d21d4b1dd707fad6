//! `backup` and `restore`, and going on from a backup that is old.

use std::fs;

use serde_json::json;

use crate::support::{Cdn, Machine, Product, Run, Twist, replace_in};

fn with_passphrase(product: &Product, line: &str) -> Run {
    Run::of(
        product
            .command(line)
            .env("FLOTILLA_BACKUP_PASSPHRASE", "pass wörd")
            .env("HOME", product.path("home")),
    )
}

/// A new machine that has only the product's backup.
fn back_up(product: &Product) -> Product {
    let new = Product::empty();
    with_passphrase(product, &format!("backup {}", new.path("a.backup").display())).exits(0);
    new
}

/// A product whose `base_url` serves its site, and an install of it.
fn live() -> (Product, Cdn, Machine) {
    let (product, cdn, machine) = Product::installed();
    replace_in(&product.path("flotilla.toml"), Product::BASE, &cdn.url);
    product.ok("apply");
    (product, cdn, machine)
}

fn moved_to(new: &Product, machine: &Machine) -> Cdn {
    let cdn = Cdn::of(new);
    let mut origin = machine.origin.clone();
    origin.base_url = cdn.url.parse().unwrap();
    machine.installer.install(origin, &Default::default(), &flotilla_install::Silent).unwrap();
    cdn
}

#[test]
fn one_command_brings_a_new_machine_back_with_the_keys_that_were_in_variables() {
    let product = Product::with_site("");
    product.ship("cli@1.0.0", "");
    product.ship("extension@1.0", "");
    let new = Product::empty();
    let mut backup = product.command(&format!("backup {}", new.path("a.backup").display()));
    let mut secrets = Vec::new();
    for (variable, file) in [("LEDGER_KEY", "ledger.key"), ("KEY_EXTENSION", "component-extension.pem")] {
        let path = product.path(&format!(".flotilla/keys/{file}"));
        secrets.push(fs::read_to_string(&path).unwrap());
        backup.env(format!("FLOTILLA_{variable}"), secrets.last().unwrap());
        fs::remove_file(path).unwrap();
    }
    Run::of(backup.env("FLOTILLA_BACKUP_PASSPHRASE", "pass wörd\r\n")).exits(0);
    let bytes = fs::read(new.path("a.backup")).unwrap();
    assert!(bytes.starts_with(b"age-encryption.org/v1\n-> scrypt"));
    assert!(!String::from_utf8_lossy(&bytes).contains(secrets[0].trim()));

    with_passphrase(&new, "backup --check a.backup").exits(0).says("up to entry 5");
    assert_eq!(new.files_in("").len(), 1);
    with_passphrase(&new, "restore a.backup").exits(0);
    assert_eq!(new.json("status")["missing_keys"], json!([]));
    assert_eq!(fs::read_to_string(new.path(".flotilla/keys/ledger.key")).unwrap(), secrets[0]);
    new.ship("extension@1.1", "");
    new.ok("verify");
    let before = new.store();
    with_passphrase(&new, "restore a.backup").exits(0).says("and stays");
    assert!(new.store() == before);
}

#[test]
fn a_backup_that_would_not_restore_says_why_and_writes_nothing() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    let new = back_up(&product);
    let bytes = fs::read(new.path("a.backup")).unwrap();
    let mut changed = bytes.clone();
    changed[bytes.len() / 2] ^= 1;
    for (broken, code, words) in [
        (&changed[..], 1, "damaged"),
        (&bytes[..bytes.len() - 1], 1, "damaged"),
        (b"text", 2, "is not a file that"),
    ] {
        new.write("b.backup", broken);
        with_passphrase(&new, "restore b.backup").exits(code).says(words);
    }
    Run::of(new.command("restore a.backup").env("FLOTILLA_BACKUP_PASSPHRASE", "other"))
        .exits(3)
        .says("does not open");
    new.run("restore a.backup").exits(2).says("FLOTILLA_BACKUP_PASSPHRASE");
    assert_eq!(new.files_in("").len(), 2);

    let backup = new.path("a.backup").display().to_string();
    let other = Product::new();
    let before = other.files_in("");
    with_passphrase(&other, &format!("restore {backup}")).exits(3).says("another product");
    assert!(other.files_in("") == before);
    with_passphrase(&product, "backup flotilla.toml").exits(2).says("is not a backup");

    product.ok("keys rotate cli");
    with_passphrase(&product, &format!("backup --check {backup}")).exits(1).says("lacks private keys: cli");
    let key = product.path(".flotilla/keys/component-browser.key");
    let saved = fs::read(&key).unwrap();
    fs::remove_file(&key).unwrap();
    with_passphrase(&product, &format!("backup {backup}")).exits(3).says("would lack: component-browser.key");
    let blob = product.json("show cli@1.0.0")["files"][0]["sha256"].take();
    product.write(&format!(".flotilla/store/blobs/sha256/{}", blob.as_str().unwrap()), "damaged");
    fs::write(&key, saved).unwrap();
    with_passphrase(&product, &format!("backup {backup}")).exits(1).says("no backup was written");
    assert!(fs::read(backup).unwrap() == bytes);
}

#[test]
fn a_backup_replaces_only_one_that_has_nothing_more() {
    let product = Product::new();
    let new = back_up(&product);
    let command = format!("backup {}", new.path("a.backup").display());
    let bytes = fs::read(new.path("a.backup")).unwrap();

    let other = Product::new();
    with_passphrase(&other, &command).exits(3).says("another product");
    with_passphrase(&other, &format!("{command} --check")).exits(3).says("holds another ledger");
    Run::of(other.command(&command).env("FLOTILLA_BACKUP_PASSPHRASE", "its own"))
        .exits(3)
        .says("does not open");
    let root = product.path(".flotilla/keys/tuf-root.key");
    fs::rename(&root, product.path("away")).unwrap();
    with_passphrase(&product, &command).exits(3).says("would lack: tuf-root.key");
    fs::rename(product.path("away"), &root).unwrap();
    assert!(fs::read(new.path("a.backup")).unwrap() == bytes);

    product.ship("cli@1.0.0", "");
    with_passphrase(&product, &command).exits(0).says("up to entry 3");

    let keys = product.path(".flotilla/keys");
    let spare = |start: &str| {
        let mut files = fs::read_dir(&keys).unwrap().map(|file| file.unwrap());
        files.find(|file| file.file_name().to_string_lossy().starts_with(start)).unwrap().path()
    };
    product.ok("keys rotate cli");
    product.ok("keys rotate tuf-targets");
    fs::remove_file(&root).unwrap();
    let command = format!("backup {}", product.path("b.backup").display());
    with_passphrase(&product, &command).exits(0);
    fs::remove_file(spare("tuf-targets.key.")).unwrap();
    with_passphrase(&product, &command).exits(0);
    fs::remove_file(spare("component-cli.key.")).unwrap();
    with_passphrase(&product, &command).exits(3).says("would lack: component-cli.key.");

    let made = with_passphrase(&other, &format!("backup {} --json", new.path("").display())).exits(0).json();
    with_passphrase(&other, &format!("backup --check {}", made["file"].as_str().unwrap())).exits(0);
    assert_eq!(new.files_in("").len(), 2);
}

#[test]
fn the_command_that_a_restore_gives_makes_the_first_token() {
    let team = crate::support::Team::new("");
    team.ok("root", "status");
    let new = back_up(&team.product);
    let restored = with_passphrase(&new, "restore a.backup").exits(0);
    new.ok(&restored.hinted_command()).says("flt_");
}

#[test]
fn after_an_old_backup_what_was_stopped_stays_so_and_installers_go_on() {
    let (product, _cdn, machine) = live();
    product.ship_script("agent-server@1.1.0", "", "");
    product.ship_script("agent-server@1.2.0", "", "");
    product.stage_script("agent-server@1.3.0", "", "");
    product.stage("cli@1.0.0", "");
    product.ok("promote alpha cli@1.0.0 --ramp 50:1h,100");
    product.ok("token create root --role admin");
    let new = back_up(&product);

    product.ok("promote alpha agent-server@1.3.0");
    product.ok("halt alpha agent-server@1.3.0");
    product.ok("takedown agent-server@1.2.0 --reason leak");
    product.ok("rollout alpha cli --percent 0");
    product.ok("amend cli@1.0.0 --exclude-os macos=15.1");
    product.ship("browser@1.0.0", "");
    product.ok("root renew");
    machine.update().unwrap();

    with_passphrase(&new, "restore a.backup")
        .exits(0)
        .says("every token has ended: root;")
        .says("the site offered browser@1.0.0");
    assert_eq!((new.on_alpha("agent-server"), new.rolling("cli")), ("1.1.0".into(), "1.0.0 at 0".into()));
    assert_eq!(new.json("token list")["tokens"][0]["revoked"], true);
    assert_eq!(new.json("shipments")["shipments"], json!([]));
    assert_eq!(new.ok("root show").out, product.ok("root show").out);
    new.refusal("promote alpha agent-server@1.3.0", "stopped");
    new.ok("show cli@1.0.0").says("kept from macos 15.1");
    assert_eq!(new.on_site("artifacts/agent-server/1.2.0/any/server.zip"), None);

    let _cdn = moved_to(&new, &machine);
    new.ship_script("agent-server@1.4.0", "", "");
    machine.update().unwrap();
    assert!(machine.runs().contains("agent-server@1.4.0"));
    new.ok("verify");
}

#[test]
fn with_no_site_left_to_ask_it_says_so_and_installers_still_go_on() {
    let (product, cdn, machine) = live();
    let new = back_up(&product);
    for version in ["1.1.0", "1.2.0", "1.3.0"] {
        product.ship_script(&format!("agent-server@{version}"), "", "");
    }
    machine.updates_to("agent-server@1.3.0");
    cdn.twist("/", Twist::Head("502 Gone".into()));

    with_passphrase(&new, "restore a.backup")
        .exits(0)
        .says(&format!("{}/feeds/ledger.json", cdn.url))
        .says("may be on offer again");
    let _cdn = moved_to(&new, &machine);
    new.ship_script("agent-server@1.4.0", "", "");
    machine.updates_to("agent-server@1.4.0");
}

#[test]
fn a_store_that_was_lost_beside_its_site_comes_back_under_it() {
    for recipe in ["restore ../a.backup", "copy --from copy"] {
        let (product, _cdn, machine) = Product::installed();
        product.ship_script("agent-server@1.1.0", "", "");
        let backup = back_up(&product);
        product.ok("copy --to copy");
        product.ok("halt alpha");
        product.ship("cli@1.0.0", "");
        machine.update().unwrap();
        fs::remove_dir_all(product.path(".flotilla/store")).unwrap();

        let recipe = recipe.replace("..", &backup.path("").display().to_string());
        with_passphrase(&product, &recipe).exits(0).says("stays stopped: agent-server@1.1.0");
        product.ship_script("agent-server@1.2.0", "", "");
        machine.update().unwrap();
        assert!(machine.runs().contains("agent-server@1.2.0"));
        product.ok("verify");
    }
}

#[test]
fn the_recorded_config_is_printed_as_a_file_that_changes_nothing() {
    let product = Product::empty();
    product.ok("init --preset browseros");
    product.configure("[policy.stable]\napprovals = 1\nramp = '1:1h,100'\nhalt_failure_percent = 2.5\nsupport = { for = '14d' }\n");
    product.ok("apply");
    assert_eq!(product.json("config show")["policy"]["stable"]["approvals"], 1);

    fs::remove_file(product.path("flotilla.toml")).unwrap();
    product.write("flotilla.toml", product.ok("config show --store .flotilla/store").out);
    product.unchanged(0, "apply").says("Nothing to change");
}

#[test]
fn the_first_format_of_a_backup_restores() {
    let new = Product::empty();
    new.write("a.backup", include_bytes!("fixtures/backup-1.age"));
    with_passphrase(&new, "restore a.backup").exits(0);
    assert_eq!(new.offered("stable", "app", "linux-x64"), "1.0.0");
    new.ok("verify");
}
