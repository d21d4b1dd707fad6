//! A store in a work tree, of which each checkout has a copy. The conformance suite runs git itself.

use std::fs;

use crate::packages;
use crate::support::{Cdn, Product, Twist};

/// The newest checkout, and a host for the site that it has built.
fn published() -> (Product, Cdn) {
    let product = Product::empty();
    let live = Cdn::of(&product);
    product.write(".git/HEAD", "");
    let settings = "product = 'a'\nstore = 'ledger'\nkeys = 'keys'\nsite = 'public'\nchannels = ['alpha']\ntuf.enabled = false";
    product.write(
        "flotilla.toml",
        format!("base_url = '{}'\n{settings}\ncomponents.app.kind = 'bundle'", live.url),
    );
    product.ok("init");
    release(&product, "1.0.0");
    release(&product, "1.1.0");
    (product, live)
}

fn stage(product: &Product, version: &str) {
    product.write("app.zip", packages::zip(&[("app", version)]).unwrap());
    product.ok(&format!("stage app@{version} --file app.zip"));
}

fn release(product: &Product, version: &str) {
    stage(product, version);
    product.ok(&format!("promote alpha app@{version}"));
}

/// It has all but the site.
fn clone(product: &Product) -> Product {
    let clone = Product::empty();
    for (path, bytes) in product.files_in("") {
        let name = path.strip_prefix(product.path("")).unwrap_or(&path).to_str().unwrap().to_owned();
        if !name.starts_with("public") {
            clone.write(&name, bytes);
        }
    }
    clone
}

#[test]
fn a_stale_checkout_publishes_nothing_and_a_new_one_builds_the_site_afresh() {
    let (product, live) = published();
    let stale = clone(&product);
    product.ok("halt alpha");

    stale.refusal("publish", "stale_store");
    stale.refusal("publish --overwrite", "stale_store");
    stale.ok("status").says("shows entry 6");
    stale.ok("verify");
    stale.run("init").exits(1).says(&format!("{}/feeds/ledger.json shows entry 6", live.url));
    // Its own entries now reach as far as the site's, and are still another history.
    stage(&stale, "1.2.0");
    stale.unchanged(3, "promote alpha app@1.2.0").says("has another of that number");
    stale.run("halt alpha app@1.0.0").exits(1).says("in a new clone");
    assert!(!stale.path("public").exists());

    let fresh = clone(&product);
    release(&fresh, "1.2.0");
    let appcast = fresh.on_site("feeds/alpha/app/appcast.xml").unwrap();
    assert!(appcast.contains("1.2.0") && !appcast.contains("1.1.0"));
    fresh.ok("verify");
}

#[test]
fn a_site_that_is_down_slow_or_wrong_is_named_and_holds_up_no_halt() {
    let (product, live) = published();
    let url = format!("{}/feeds/ledger.json", live.url);
    for twist in [Twist::Head("503 Busy".into()), Twist::Instead(b"<html>".to_vec())] {
        live.twist("/feeds/", twist);
        let checkout = clone(&product);
        checkout.run("publish").exits(1).says(&url);
        assert!(!checkout.path("public").exists());
        checkout.ok("publish --overwrite");
    }

    live.twist("/feeds/", Twist::Stall);
    let halting = clone(&product);
    halting.ok("halt alpha").says(&url);
    let deploying = clone(&halting);
    deploying.ok("publish").says(&url);
    assert!(!deploying.on_site("feeds/alpha/app/appcast.xml").unwrap().contains("1.1.0"));
}

#[test]
fn an_old_copy_outside_git_does_not_fill_an_empty_site_either() {
    let (product, _live) = published();
    let stale = clone(&product);
    fs::remove_dir_all(stale.path(".git")).unwrap();
    product.ok("halt alpha");
    stale.refusal("publish", "stale_store");

    stale.ok("repair --lost-entries").says("stays stopped: app@1.1.0");
    assert!(!stale.on_site("feeds/alpha/app/appcast.xml").unwrap().contains("1.1.0"));
}

#[test]
fn entries_that_git_has_given_other_line_ends_still_verify() {
    let (product, _live) = published();
    assert!(fs::read_to_string(product.path("ledger/.gitattributes")).unwrap().contains("* -text"));
    for (path, bytes) in product.files_in("ledger/ledger") {
        fs::write(product.path("").join(path), String::from_utf8(bytes).unwrap().replace('\n', "\r\n"))
            .unwrap();
    }
    release(&product, "1.2.0");
    product.ok("verify");
}

#[test]
fn going_on_after_lost_entries_names_a_key_that_was_rotated_in_them() {
    let (product, _live) = published();
    let old = clone(&product);
    product.ok("keys rotate app");
    old.ok("repair --lost-entries").says("the key of app was rotated since");
}
