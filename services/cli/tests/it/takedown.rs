//! Taking a release down.

use std::fs;

use serde_json::json;

use crate::support::{Product, Team, replace_in};

/// Ships to both channels a bundle whose file is large enough to get deltas.
fn ship_large(product: &Product, version: &str) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(20_000));
    bytes.extend(version.as_bytes());
    product.write("model.bin", &bytes);
    product.ok(&format!("stage model@{version} --file model.bin"));
    product.ok(&format!("promote alpha model@{version}"));
    product.ok(&format!("promote stable model@{version}"));
    bytes
}

#[test]
fn a_takedown_clears_every_public_path_and_keeps_the_evidence() {
    let product = Product::with_site("purge = 'test ! -e broken && cat > purged'");
    product.configure("[components.model]\nkind = \"resource\"");
    product.ok("apply");
    ship_large(&product, "1.0.0");
    let bad = ship_large(&product, "1.1.0");
    ship_large(&product, "1.2.0");
    let is_tainted = |path: &str| path.contains("1.1.0");
    let public = || {
        product
            .files_in("public")
            .into_keys()
            .map(|path| path.strip_prefix(product.path("public")).unwrap().display().to_string())
    };
    let tainted = Vec::from_iter(public().filter(|path| is_tainted(path)));
    // Its file, the TUF copy, the delta to it and the delta from it.
    assert_eq!(tainted.len(), 4, "{tainted:?}");
    let server = product.serve();

    product.unchanged(2, "takedown model@1.1.0").says("--reason");
    product.run("takedown model@1.1.0 --reason leak").exits(2).says("--yes");
    product.unchanged(0, "takedown model@1.1.0 --dry-run");
    product.write("broken", "");
    product.run("takedown model@1.1.0 --reason leak --yes").exits(1).says("purge");
    fs::remove_file(product.path("broken")).unwrap();
    product.ok("status").says("the site lags");
    product.unchanged(0, "takedown model@1.1.0 --reason leak");

    server.sync(&product);
    let purged = fs::read_to_string(product.path("purged")).unwrap();
    for path in &tainted {
        assert_eq!((product.on_site(path), server.get(&format!("/{path}")).status), (None, 404), "{path}");
        assert!(purged.contains(path.as_str()), "{path}");
    }
    assert!(product.files_in("public").values().all(|bytes| *bytes != bad));
    let kept = server.get("/v1/resolve?channel=stable&platform=linux-x64&have=model@1.1.0").text();
    assert!(!kept.contains("/1.1.0/"), "{kept}");

    ship_large(&product, "1.3.0");
    product.ok("retire alpha 'model <1.3'");
    product.ok("retire stable 'model <1.3'");
    product.age_files();
    product.ok("gc --keep 1 --delete");
    product.ok("publish");
    assert_eq!(public().filter(|path| is_tainted(path)).count(), 0);
    assert!(product.store().values().any(|bytes| *bytes == bad));
    product.ok("verify");
    product.ok("show model@1.1.0").says("took it down");
}

#[test]
fn what_needs_the_release_goes_with_it_and_nothing_brings_it_back() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("agent-server@1.1.0", "");
    product.ok("retire alpha 'agent-server <1.1'");
    let entry = product.ship("cli@1.0.0", "--requires 'agent-server >=1.1'");
    product.ship("browser@1.0.0", "--bundles agent-server@1.1.0");
    product.ok("promote stable agent-server@1.1.0");
    replace_in(&product.path("flotilla.toml"), "[\"alpha\", \"stable\"]", "[\"alpha\"]");
    product.ok("apply --allow-removal");

    let first = product.ok("takedown agent-server@1.1.0 --reason malware");
    first.says("agent-server on alpha").says("browser@1.0.0 bundles agent-server@1.1.0");
    replace_in(&product.path("flotilla.toml"), "[\"alpha\"]", "[\"alpha\", \"stable\"]");
    product.ok("apply");
    assert_eq!(product.offered("stable", "agent-server", "linux-x64"), "-");
    product.unchanged(3, "promote stable browser@1.0.0").says("which was taken down");
    product.ok(&first.hinted_command());
    assert_eq!([product.on_alpha("agent-server"), product.on_alpha("cli")], ["1.0.0", "-"]);

    product.unchanged(0, &format!("rollback alpha --to {entry}"));
    let lines = [
        "promote alpha agent-server@1.1.0".to_owned(),
        "resume alpha agent-server@1.1.0".to_owned(),
        product.staging_all("agent-server@1.1.0"),
    ];
    for line in lines {
        product.unchanged(3, &line).says("was taken down by entry");
    }
    product.ok("rollback alpha agent-server@1.1.0 --rescue").says("told to go down");
}

#[test]
fn a_rescue_that_holds_the_same_contents_is_taken_down_too() {
    let product = Product::new();
    for version in ["0.9", "1.0", "1.1"] {
        product.ship(&format!("extension@{version}"), "");
    }
    product.ok("rollback alpha --rescue");
    let rescue = product.on_alpha("extension");
    product.ok("takedown extension@1.0 --reason leak");
    assert!(product.json(&format!("show extension@{rescue}"))["taken_down"].is_u64());
    assert_eq!(product.on_alpha("extension"), "0.9");
}

#[test]
fn a_manager_takes_down_at_once_whatever_the_policy() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.configure("[policy.alpha]\napprovals = 2");
    product.ok("apply");
    let team = Team::of(product);
    team.run("guest", "takedown cli@1.0.0 --reason leak").exits(3);
    team.run("alice", "takedown cli@1.0.0 --reason leak").exits(0);
    assert_eq!(
        team.json("guest", "log --action takedown --component cli")["entries"][0]["reason"],
        json!("leak")
    );
}

#[test]
fn a_copy_that_someone_altered_is_kept_in_the_store_and_leaves_the_site() {
    let product = Product::with_site("");
    product.ship("cli@1.0.0", "");
    let file = product.files_in("public/artifacts").into_keys().next().unwrap();
    fs::write(&file, "altered").unwrap();
    product.ok("takedown cli@1.0.0 --reason leak");
    assert!(!file.exists());
    assert!(product.files_in(".flotilla/store/replaced").values().any(|bytes| bytes == b"altered"));
}
