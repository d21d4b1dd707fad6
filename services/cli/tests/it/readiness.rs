//! Servers renew what expires, and say when they cannot do their job.

use std::fs;

use crate::support::{Product, Team, eventually};

fn short_lived() -> Product {
    let product = Product::new();
    product.configure("[tuf]\nexpires = \"6s\"");
    product.ok("apply");
    product.ok("publish");
    product
}

#[test]
fn a_plain_server_with_the_keys_renews() {
    let product = short_lived();
    let server = product.serve();
    let version = || server.get("/tuf/timestamp.json").json()["signed"]["version"].as_u64().unwrap();
    let first = version();
    eventually("it has renewed twice", || version() >= first + 2);
    eventually("it is ready", || server.get("/readyz?strict").status == 200);
}

#[test]
fn a_server_that_cannot_renew_fails_strict_readiness_and_says_why() {
    for lacking in ["ledger.key", "tuf-timestamp.key"] {
        let product = short_lived();
        fs::remove_file(product.path(&format!(".flotilla/keys/{lacking}"))).unwrap();
        let server = product.serve();
        server.await_ready("fault", "metadata_expiring");
        let strict = server.get("/readyz?strict");
        assert_eq!([strict.status, server.get("/readyz").status], [503, 200]);
        assert!(strict.text().contains("flotilla publish"));
    }
}

#[test]
fn an_admin_plane_with_a_stale_ledger_key_is_not_ready_until_it_gets_the_new_one() {
    let team = Team::of(Product::new());
    let product = &team.product;
    product.write("laptop/ledger.key", fs::read(product.path(".flotilla/keys/ledger.key")).unwrap());
    let config = fs::read_to_string(product.path("flotilla.toml")).unwrap();
    product.write("laptop.toml", format!("keys = \"laptop\"\n{config}"));
    product.ok("--config laptop.toml keys rotate ledger");
    team.server.await_ready("fault", "ledger_key_stale");
    assert_eq!(team.server.get("/readyz?strict").status, 503);
    fs::copy(product.path("laptop/ledger.key"), product.path(".flotilla/keys/ledger.key")).unwrap();
    team.server.await_ready("status", "ok");
}
