//! A fix for the clients that are outside a rollout.

use crate::support::{Product, Server};

/// Alpha has 0.58.0, and 0.59.0 at 30%. The fix 0.58.1 is staged.
fn rolling() -> Product {
    let product = Product::new();
    product.ship("cli@0.58.0", "");
    product.stage("cli@0.59.0", "");
    product.ok("promote alpha cli@0.59.0 --percent 30");
    product.stage("cli@0.58.1", "");
    product
}

fn answers(product: &Product, server: &Server) -> Vec<String> {
    server.sync(product);
    let answer = |id| server.text(&format!("/feeds/alpha/cli/version.txt?id=install-{id}")).trim().to_owned();
    (0..50).map(answer).collect()
}

#[test]
fn it_becomes_the_baseline_while_the_rollout_goes_on() {
    let product = rolling();
    let server = product.serve();
    let before = answers(&product, &server);
    assert!(before.contains(&"0.58.0".to_owned()) && before.contains(&"0.59.0".to_owned()));

    product.ok("promote alpha cli@0.58.1").says("goes beneath 0.59.0, which stays as it is at 30%");
    product.unchanged(0, "promote alpha cli@0.58.1");
    let fixed = Vec::from_iter(before.iter().map(|version| version.replace("0.58.0", "0.58.1")));
    assert_eq!(answers(&product, &server), fixed);

    product.ok("rollout alpha cli --percent 60");
    assert_eq!([product.on_alpha("cli"), product.rolling("cli")], ["0.58.1", "0.59.0 at 60"]);
    product.ok("halt alpha cli");
    assert_eq!(answers(&product, &server), ["0.58.1"; 50]);
}

#[test]
fn a_halt_that_names_no_version_stops_the_fix_that_came_last() {
    let product = rolling();
    product.ok("promote alpha cli@0.58.1");
    product.ok("halt alpha cli").says("cli@0.59.0 stays on offer at 30%");
    assert_eq!([product.on_alpha("cli"), product.rolling("cli")], ["0.58.0", "0.59.0 at 30"]);
    product.ok("resume alpha cli");
    assert_eq!(product.on_alpha("cli"), "0.58.1");
}

#[test]
fn it_can_be_shipped_and_can_go_beneath_a_halted_rollout() {
    let product = rolling();
    product.ok("halt alpha cli");
    product.ok("ship alpha cli@0.58.1 --ramp 10:1h,100");
    assert_eq!(product.on_alpha("cli"), "0.58.1");
    product.ok("resume alpha cli");
    assert_eq!([product.on_alpha("cli"), product.rolling("cli")], ["0.58.1", "0.59.0 at 30"]);
}

#[test]
fn it_must_go_to_everyone_else_lie_above_the_baseline_and_come_before_the_rollout_ends() {
    let product = rolling();
    product.unchanged(3, "promote alpha cli@0.58.1 --percent 10").says("leave out --percent");
    product.stage("cli@0.57.9", "");
    product.refusal("promote alpha cli@0.57.9", "not_newer");
    product.ok("rollout alpha cli --percent 100");
    product.refusal("promote alpha cli@0.58.1", "not_newer");
}

#[test]
fn it_must_fit_the_clients_outside_the_rollout() {
    let product = rolling();
    product.ship("agent-server@1.0.0", "");
    product.stage("cli@0.58.2", "--requires 'agent-server >=2'");
    product.refusal("promote alpha cli@0.58.2", "broken_set");
}

#[test]
fn a_fix_whose_build_outranks_the_rollout_is_refused() {
    let product = Product::new();
    let stage = |version: &str, build: u32| {
        product.write_installer("setup.exe", version);
        product.write_installer("app.dmg", version);
        product.write_installer("app.AppImage", version);
        let files = "--file windows-x64=setup.exe --file macos-arm64=app.dmg --file linux-x64=app.AppImage";
        product.ok(&format!("stage browser@{version} {files} --build {build}"));
    };
    stage("1.0.0", 100);
    product.ok("promote alpha browser@1.0.0");
    stage("1.1.0", 110);
    product.ok("promote alpha browser@1.1.0 --percent 30");
    stage("1.0.1", 111);
    product.refusal("promote alpha browser@1.0.1", "outranks_rollout");
    stage("1.0.2", 101);
    product.ok("promote alpha browser@1.0.2");
}
