//! A change that clients do not see is never called done.

use std::fs;

use crate::support::{Product, Team, eventually, replace_in};

const VERSION: &str = "feeds/alpha/cli/version.txt";

fn with_two_releases() -> Product {
    let product = Product::with_site("");
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product
}

#[test]
fn a_halt_from_a_config_without_the_site_commits_and_says_that_clients_do_not_see_it() {
    for wrong in ["", "site = \"elsewhere\""] {
        let product = with_two_releases();
        let config = fs::read_to_string(product.path("flotilla.toml")).unwrap();
        product.write("other.toml", config.replace("site = \"public\"", wrong));
        for line in ["halt alpha cli@1.1.0", "halt alpha cli@1.1.0", "rollback alpha cli@1.1.0 --yes"] {
            product
                .run(&format!("--config other.toml {line}"))
                .exits(1)
                .says("clients do not see it yet")
                .says("to the site public");
        }
        product.run("--config other.toml publish").exits(1);
        product.ok("--config other.toml status").says("to the site public");
        assert_eq!(
            (product.on_alpha("cli"), product.on_site(VERSION).unwrap()),
            ("1.0.0".into(), "1.1.0".into())
        );
        product.ok("publish");
        assert_eq!(product.on_site(VERSION).unwrap(), "1.0.0");
    }
}

#[test]
fn another_spelling_of_the_same_site_is_that_site() {
    let product = with_two_releases();
    replace_in(&product.path("flotilla.toml"), "\"public\"", &format!("{:?}", product.path("public")));
    product.ok("halt alpha");
    assert_eq!(product.on_site(VERSION).unwrap(), "1.0.0");
}

#[test]
fn only_apply_moves_or_removes_the_site() {
    let product = with_two_releases();
    replace_in(&product.path("flotilla.toml"), "\"public\"", "\"moved\"");
    product.ok("apply").says("change site").says("not even a halt");
    product.ok("halt alpha");
    replace_in(&product.path("flotilla.toml"), "site = \"moved\"", "");
    product.unchanged(3, "apply").says("--allow-removal");
    product.ok("apply --allow-removal");
    product.ok("resume alpha");
}

#[test]
fn publish_alone_tells_the_ledger_of_a_site() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    replace_in(&product.path("flotilla.toml"), "# site", "site");
    product.ok("publish");
    product.unchanged(0, "publish");
    replace_in(&product.path("flotilla.toml"), "site = \"public\"", "");
    product.run("halt alpha").exits(1);
}

#[test]
fn a_server_never_writes_to_a_store_that_is_not_the_one_that_it_read() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ok("copy --to restored");
    product.ship("cli@1.1.0", "");
    fs::create_dir(product.path("emptied")).unwrap();
    let other = Product::new();
    fs::rename(other.path(".flotilla/store"), product.path("swapped")).unwrap();
    let team = Team::of(product);
    let (product, store) = (&team.product, team.product.path(".flotilla/store"));

    for stand_in in ["missing", "emptied", "swapped", "restored"] {
        fs::rename(&store, product.path("away")).unwrap();
        if stand_in != "missing" {
            fs::rename(product.path(stand_in), &store).unwrap();
        }
        let before = product.store();
        team.server.get("/feeds/alpha/cli/version.txt");
        team.run("alice", "halt alpha").exits(1);
        eventually("it is not ready", || team.server.get("/readyz?strict").status == 503);
        assert!(product.store() == before, "{stand_in}");
        if stand_in == "missing" {
            // Long enough for the counts to have been due.
            std::thread::sleep(std::time::Duration::from_secs(4));
            assert!(!store.exists());
        } else {
            fs::rename(&store, product.path(stand_in)).unwrap();
        }
        fs::rename(product.path("away"), &store).unwrap();
        eventually("it is ready", || team.server.get("/readyz?strict").status == 200);
    }
    team.run("alice", "halt alpha").exits(0);
    assert_eq!(product.on_alpha("cli"), "1.0.0");
}

#[test]
fn an_extension_is_promoted_only_if_the_product_serves_its_update_url() {
    let product = Product::empty();
    product.ok("init");
    product.ship("extension@1.0", "");
    product.stage("extension@1.1", "");
    replace_in(&product.path("flotilla.toml"), "http://127.0.0.1:8080", Product::BASE);
    product.unchanged(3, "apply").says("extension@1.0 is on offer");
    product.ok("apply --allow-removal");
    product
        .unchanged(3, "promote alpha extension@1.1")
        .says("polls http://127.0.0.1:8080/feeds/stable/update-manifest.xml");
    product.ship("extension@1.2", "");

    product.stage("extension@1.3", "");
    replace_in(&product.path("flotilla.toml"), "\"stable\"]", "\"release\"]");
    product.ok("apply");
    product.unchanged(3, "promote alpha extension@1.3").says("would never update again");
    product.configure(
        "[components.extension.paths]\n\"/feeds2/x.xml\" = \"/feeds/release/update-manifest.xml\"",
    );
    product.ok("apply");
    product.ship("extension@1.4", "");
}

#[test]
fn a_halt_into_a_folder_that_is_not_the_served_one_is_not_called_done() {
    let product = with_two_releases();
    fs::rename(product.path("public"), product.path("unmounted")).unwrap();
    assert_eq!(product.run("halt alpha cli@1.1.0 --json").exits(1).json()["error"]["code"], "publish_failed");
    assert!(product.on_site(VERSION).is_none());
    assert!(product.ok("status --json").json()["site_problem"].is_string());

    product.ok("publish");
    assert_eq!(product.on_site(VERSION).unwrap(), "1.0.0");
}

#[test]
fn a_site_that_is_added_later_is_filled_by_the_first_promotion() {
    let product = Product::new();
    replace_in(&product.path("flotilla.toml"), "# site", "site");
    product.ship("cli@1.0.0", "");
    assert_eq!(product.on_site(VERSION).unwrap(), "1.0.0");
}

#[test]
fn a_plane_that_cannot_publish_fails_strict_readiness() {
    let product = with_two_releases();
    fs::rename(product.path("public"), product.path("unmounted")).unwrap();
    let team = Team::of(product);
    eventually("it is not ready", || team.server.get("/readyz?strict").status == 503);
    fs::rename(team.product.path("unmounted"), team.product.path("public")).unwrap();
    eventually("it is ready", || team.server.get("/readyz?strict").status == 200);
}
