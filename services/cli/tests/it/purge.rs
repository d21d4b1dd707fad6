//! A purge command that hangs.
#![cfg(unix)]

use std::fs;

use crate::support::{Product, eventually};

#[test]
fn a_halt_returns_while_its_purge_goes_on_and_publish_finishes_the_job() {
    let product = Product::with_site("purge = 'while test -e hang; do sleep 0.1; done; cat > purged'");
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    let purged = product.path("purged");
    let is_purged =
        || fs::read_to_string(&purged).is_ok_and(|urls| urls.contains("/feeds/alpha/cli/version.txt"));
    fs::remove_file(&purged).unwrap();
    product.write("hang", "");

    let halted = product.run("halt alpha --json").exits(1);
    assert_eq!(halted.json()["error"]["code"], "publish_failed");
    assert_eq!(product.on_site("feeds/alpha/cli/version.txt").unwrap(), "1.0.0");
    fs::remove_file(product.path("hang")).unwrap();
    eventually("the purge ended by itself", is_purged);

    fs::remove_file(&purged).unwrap();
    product.ok("publish");
    assert!(is_purged());
}

#[test]
fn a_publisher_stops_waiting_for_its_purge_once_there_is_a_halt_to_publish() {
    let product = Product::with_site(
        "purge = 'if mv hang hanging; then while test -e hanging; do sleep 0.1; done; fi'",
    );
    product.stage("cli@1.0.0", "");
    product.write("hang", "");
    std::thread::scope(|scope| {
        let promotion = scope.spawn(|| product.run("promote alpha cli@1.0.0 --yes"));
        eventually("the purge hung", || product.path("hanging").exists());
        product.ok("halt alpha");
        promotion.join().unwrap().exits(1).says("is still running");
    });
}
