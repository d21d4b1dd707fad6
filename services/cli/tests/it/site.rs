//! The static site, in a folder.

use std::fs;

use crate::support::{Product, Team, replace_in, xml_values};

impl Product {
    pub(crate) fn with_site(more: &str) -> Self {
        let product = Self::new();
        replace_in(
            &product.path("flotilla.toml"),
            "# site = \"public\"",
            &format!("site = \"public\"\n{more}\n"),
        );
        product
    }

    pub(crate) fn on_site(&self, path: &str) -> Option<String> {
        fs::read(self.path(&format!("public/{path}")))
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

#[test]
fn the_site_follows_promotions_and_halts_and_holds_nothing_staged() {
    let product = Product::with_site("");
    product.ship("cli@1.0.0", "");
    product.ship("extension@1.0", "");
    product.stage("cli@1.1.0", "");
    product.ok("publish").says("0 paths changed");
    assert!(!product.path("public/artifacts/cli/1.1.0").exists());
    let served = product.serve().text("/feeds/alpha/update-manifest.xml");
    assert_eq!(
        product.on_site("feeds/alpha/update-manifest.xml").unwrap(),
        served + "<!-- ledger entry 5 -->\n"
    );
    assert_eq!(
        product.on_site("download/alpha/cli/linux-x64"),
        product.on_site("artifacts/cli/1.0.0/linux-x64/cli-1.0.0-linux-x64.tar.gz")
    );
    let manifest: serde_json::Value =
        serde_json::from_str(&product.on_site("feeds/alpha/cli/manifest.json").unwrap()).unwrap();
    assert_eq!(manifest["version"], "1.0.0");

    product.write("public/download/readme.html", "someone else's");
    product.ok("halt alpha cli extension");
    assert_eq!(
        [product.on_site("feeds/alpha/cli/version.txt"), product.on_site("download/alpha/cli/linux-x64")],
        [None, None]
    );
    assert_eq!(
        xml_values(
            &product.on_site("feeds/alpha/update-manifest.xml").unwrap(),
            "updatecheck",
            Some("status")
        ),
        ["noupdate"]
    );
    assert!(product.on_site("download/readme.html").is_some());
    product.ok("verify");
}

#[test]
fn a_failed_publication_says_that_the_commit_landed_and_repeating_it_finishes() {
    let product = Product::with_site("");
    product.stage("cli@1.0.0", "");
    product.write("public", "a file where the folder should be");
    product
        .run("promote alpha cli@1.0.0 --yes")
        .exits(1)
        .says("committed as entry 3, but publishing to the site failed");
    fs::remove_file(product.path("public")).unwrap();
    product.ok("status").says("the site lags");
    product.unchanged(0, "promote alpha cli@1.0.0").says("Published");
    assert_eq!(product.on_site("feeds/alpha/cli/version.txt").unwrap(), "1.0.0");
}

#[test]
fn a_failed_publication_does_not_cost_a_rollback_its_rescue() {
    let product = Product::with_site("");
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.configure("[policy.alpha]\napprovals = 1");
    product.ok("apply");
    fs::remove_dir_all(product.path("public")).unwrap();
    product.write("public", "a file where the folder should be");
    let team = Team::of(product);
    team.run("alice", "rollback alpha --rescue").exits(1).says("publishing to the site failed");
    let rescue = team.json("guest", "proposals")["proposals"][0]["id"].clone();
    fs::remove_file(team.product.path("public")).unwrap();
    assert_eq!(rescue, team.propose("alice", "rollback alpha --rescue"));
    assert_eq!(team.product.on_site("feeds/alpha/cli/version.txt").unwrap(), "1.0.0");
}

#[test]
fn a_damaged_blob_reaches_neither_the_site_nor_its_feeds() {
    let product = Product::with_site("");
    product.write("Acme.exe", "MZ good");
    let digest = product.json("stage browser@1.0 --file windows-x64=Acme.exe")["files"][0]["sha256"].clone();
    product.write(&format!(".flotilla/store/blobs/sha256/{}", digest.as_str().unwrap()), "MZ evil");
    product.run("promote alpha browser@1.0 --partial --yes").exits(1).says("does not have the SHA-256");
    assert!(
        product
            .on_site("feeds/alpha/browser/windows-x64/appcast.xml")
            .is_none_or(|feed| !feed.contains("<item>"))
    );
}

#[test]
fn verify_names_each_fault_of_the_site_and_publish_repairs_them() {
    let product = Product::with_site("");
    product.ship("extension@1.0", "");
    product.write("public/artifacts/extension/1.0/any/extension-1.0.crx", "swapped");
    product.ship("cli@1.0.0", "");
    let halted = product.on_site("feeds/alpha/cli/version.txt").unwrap();
    product.ok("halt alpha cli");
    product.write("public/feeds/alpha/cli/version.txt", halted);
    fs::remove_file(product.path("public/feeds/alpha/extensions.json")).unwrap();
    let run = product.unchanged(1, "verify");
    run.says("extension-1.0.crx on the site is not")
        .says("version.txt should no longer")
        .says("extensions.json is missing");
    product
        .ok("publish")
        .says("extensions.json")
        .says("version.txt")
        .says("Took over /artifacts/extension/1.0");
    product.ok("verify");
}

#[cfg(unix)]
#[test]
fn the_purge_hook_gets_the_changed_urls_even_after_it_once_failed() {
    let product = Product::with_site("purge = 'test ! -e broken && cat > purged'");
    product.ship("agent-server@1.0.0", "");
    product.stage("agent-server@1.1.0", "");
    product.write("broken", "");
    product.run("promote alpha agent-server@1.1.0 --yes").exits(1).says("the purge command ended with");
    fs::remove_file(product.path("broken")).unwrap();
    product.ok("publish");
    let purged = fs::read_to_string(product.path("purged")).unwrap();
    let feeds: Vec<&str> =
        purged.lines().filter(|url| !url.contains("/download/alpha/agent-server/")).collect();
    assert_eq!(
        feeds,
        ["/feeds/alpha/agent-server/appcast.xml", "/feeds/ledger.json", "/tuf/timestamp.json"]
            .map(|path| format!("{}{path}", Product::BASE))
    );
}

#[test]
fn a_site_that_would_expose_the_store_or_the_keys_is_refused() {
    for place in [".", "sub/..", ".flotilla", ".flotilla/store"] {
        let product = Product::with_site("");
        replace_in(&product.path("flotilla.toml"), "\"public\"", &format!("{place:?}"));
        product.unchanged(2, "publish").says("the site may not hold the store");
    }
}

#[test]
fn a_replica_needs_only_the_address_and_the_public_key() {
    let (product, elsewhere) = (Product::new(), Product::empty());
    product.ship("extension@1.0", "");
    let (store, key) = (product.path(".flotilla/store"), product.json("keys list")["ledger_key"].clone());
    let line = format!("serve --listen 127.0.0.1:0 --json --store {store:?} --ledger-key");
    elsewhere.run(&format!("{line} {}", product.key("cli", "public_key"))).exits(1).says("another key");
    let flags = "--metrics-listen 127.0.0.1:0 --redirect-downloads https://cdn.example.com";
    let mut server = crate::support::Server::start(&mut elsewhere.command(&format!("{line} {key} {flags}")));
    let path = "/artifacts/extension/1.0/any/extension-1.0.crx";
    assert_eq!(server.get(path).header("location"), format!("https://cdn.example.com{path}"));
    assert_eq!(server.get("/metrics").status, 404);

    product.write(".flotilla/store/ledger/00000000000000000004.json", "forged");
    server.await_ready("status", "stale");
    assert_eq!([server.get("/readyz").status, server.get("/readyz?strict").status], [200, 503]);
    server.address = server.ready["metrics_listen"].as_str().unwrap().to_owned();
    let metrics = server.text("/metrics");
    for line in [
        "flotilla_stale 1",
        "flotilla_ledger_entry 3",
        "flotilla_requests_total{route=\"artifact\",status=\"302\"} 1",
        "code=\"ledger_damaged\"",
    ] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
}
