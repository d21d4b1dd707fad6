//! What an update downloads, and what an installer still knows of releases that the catalogue has dropped.

use std::fs;

use flotilla_install::{Options, Silent};

use crate::support::{Cdn, Machine, Meter, Product, replace_in};

const STATE: &str = ".flotilla-install/state.json";

#[test]
fn an_update_that_finds_nothing_asks_only_for_a_root_and_the_timestamp_on_one_connection() {
    let product = Product::new();
    product.ship_script("agent-server@1.0.0", "", "");
    let server = product.serve();
    let meter = Meter::before(&server.address);
    let machine = Machine::new(&product, &meter.url);
    machine.install().unwrap();
    meter.take();

    assert!(!machine.update().unwrap().changed);
    let traffic = meter.take();
    assert_eq!(traffic.connections, 1);
    assert!(traffic.sent.len() + traffic.received.len() < 4000);
    let requests = String::from_utf8(traffic.sent).unwrap();
    let paths = requests.lines().filter_map(|line| line.strip_prefix("GET ")?.split(' ').next());
    assert_eq!(Vec::from_iter(paths), ["/tuf/2.root.json", "/tuf/timestamp.json"]);
    assert_eq!(requests.matches("user-agent: flotilla-install/").count(), 3);
    assert_eq!(requests.matches("POST /v1/check-in").count(), 1);

    product.ok("promote stable agent-server@1.0.0");
    server.sync(&product);
    machine.update().unwrap();
    assert!(!String::from_utf8(meter.take().sent).unwrap().contains("catalogue"));
}

#[test]
fn a_kept_catalogue_that_has_been_changed_is_downloaded_again() {
    let (_product, _cdn, machine) = Product::installed();
    replace_in(&machine.path(STATE), "bin/check", "bin/other");
    machine.updates_to("agent-server@1.0.0");
    assert!(!fs::read_to_string(machine.path(STATE)).unwrap().contains("bin/other"));
}

#[test]
fn a_lock_file_does_not_bring_back_a_release_that_was_stopped_long_ago() {
    let (product, cdn, first) = Product::installed();
    let mut options = Options::default();
    options.lock = Some(first.installer.lock().unwrap());
    product.ok("halt alpha agent-server");
    for minor in 1..=4 {
        product.ship_script(&format!("agent-server@1.{minor}.0"), "", "");
    }
    let second = Machine::new(&product, &cdn.url);
    let refusal = second.installer.install(second.origin.clone(), &options, &Silent).unwrap_err();
    assert_eq!(refusal.code, "stopped");
}

#[test]
fn a_machine_on_which_every_update_fails_keeps_what_its_release_requires() {
    let product = Product::with_site("");
    product.ship_script("agent-server@1.0.0", "", "");
    product.ship_script("neo-server@1.0.0", "", "--requires 'agent-server ^1'");
    let cdn = Cdn::of(&product);
    let mut machine = Machine::new(&product, &cdn.url);
    machine.origin.components.insert("neo-server".parse().unwrap());
    machine.install().unwrap();
    for minor in 1..=5 {
        product.ship_script(&format!("neo-server@1.{minor}.0"), "exit 1", "");
    }
    machine.refuses("unhealthy");
    machine.refuses("unhealthy");
    machine.updates_to("agent-server@1.0.0 neo-server@1.0.0");
}
