//! The rules of promotion, halting and rollback.

use crate::support::Product;

#[test]
fn several_components_move_in_one_entry_and_repeating_it_changes_nothing() {
    let product = Product::new();
    product.stage("agent-server@1.0.0", "");
    product.stage("extension@1.0.0", "--requires 'agent-server ^1'");
    product.unchanged(3, "promote alpha extension@1.0.0").says("the set has no agent-server");
    assert_eq!(product.json("promote alpha extension@1.0.0 agent-server@1.0.0")["entry"], 4);
    assert_eq!(
        product.unchanged(0, "promote alpha agent-server@1.0.0 extension@1.0.0 --json").json()["changed"],
        false
    );
    product.stage("agent-server@2.0.0", "");
    product.unchanged(3, "promote alpha agent-server@2.0.0").says("extension@1.0.0 needs agent-server ^1");
}

#[test]
fn promotion_follows_the_channel_order_unless_a_reason_is_logged() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    product.unchanged(3, "promote stable cli@1.0.0").says("has not been on alpha");
    product.ok("promote alpha cli@1.0.0");
    product.ok("halt alpha");
    product.unchanged(3, "promote stable cli@1.0.0").says("is halted on alpha");
    product.ok("promote stable cli@1.0.0 --skip-order 'security fix'");
    product.ok("log").says("(security fix)");
}

#[test]
fn a_missing_platform_needs_partial_and_later_its_own_promotion() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ok(&product.staging("cli@1.1.0", &["linux-x64", "macos-arm64"]));
    product.unchanged(3, "promote alpha cli@1.1.0").says("no file for windows-x64");
    product.unchanged(3, "promote alpha cli@1.1.0 --platform windows-x64 --partial");
    product.ok("promote alpha cli@1.1.0 --partial").says("reads only the newest release");
    product.ok(&product.staging("cli@1.1.0", &["windows-x64"]));
    assert_eq!(product.offered("alpha", "cli", "windows-x64"), "1.0.0");
    assert_eq!(product.serve().get("/artifacts/cli/1.1.0/windows-x64/cli-1.1.0-windows-x64.zip").status, 404);
    product.ok("promote alpha cli@1.1.0");
    assert_eq!(product.offered("alpha", "cli", "windows-x64"), "1.1.0");
}

#[test]
fn staging_changes_neither_a_contract_nor_promoted_notes() {
    let product = Product::new();
    product.write("a.md", "first");
    product.write("b.md", "second");
    product.ship("agent-server@1.0.0", "");
    product.stage("cli@1.0.0", "--requires 'agent-server >=1' --notes a.md");
    product.stage("cli@1.0.0", "--requires 'agent-server >= 1.0.0' --notes b.md");
    product
        .unchanged(3, &format!("{} --requires 'agent-server >=2'", product.staging_all("cli@1.0.0")))
        .says("a contract never changes");
    product.ok("promote alpha cli@1.0.0");
    product.unchanged(3, &format!("{} --notes a.md", product.staging_all("cli@1.0.0"))).says("notes");
}

#[test]
fn a_version_must_outrank_even_a_withdrawn_one() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.2.0", "");
    product.ok("rollback alpha");
    product.stage("cli@1.1.0", "");
    product.unchanged(3, "promote alpha cli@1.1.0").says("not above 1.2.0");
    product.refusal("promote alpha cli@1.0.0", "not_newer");
    product.ok("resume alpha cli@1.2.0");
    assert_eq!(product.on_alpha("cli"), "1.2.0");
}

#[test]
fn rollback_is_a_new_entry_and_going_further_needs_to() {
    let product = Product::new();
    let first = product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    let last = product.ship("cli@1.2.0", "");
    product
        .ok("rollback alpha")
        .says("clients that already updated to cli@1.2.0 stay where they are")
        .says(&format!("entry {}", last + 1));
    product.unchanged(0, "rollback alpha").says("--to ENTRY");
    product.unchanged(0, "rollback alpha cli");
    assert_eq!(product.on_alpha("cli"), "1.1.0");
    product.ok(&format!("rollback alpha --to {first}"));
    assert_eq!(product.on_alpha("cli"), "1.0.0");
    product.unchanged(0, &format!("rollback alpha --to {first}"));
    product.unchanged(2, "rollback alpha --to 99").says("no entry 99");
    product.ok("rollback alpha --to 1").says("its feed will be empty");
    assert_eq!(product.on_alpha("cli"), "-");
    product.unchanged(0, &format!("rollback alpha --to {last}"));
}

#[test]
fn rollback_leaves_other_components_channels_and_platforms_alone() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("browser@1.0.0", "");
    product.ship("browser@1.1.0", "");
    product.ok("promote stable browser@1.1.0");
    product.ship("cli@1.1.0", "");
    product.ok("rollback alpha browser --platform win-x64");
    assert_eq!(product.offered("alpha", "browser", "windows-x64"), "1.0.0");
    assert_eq!(product.offered("stable", "browser", "windows-x64"), "1.1.0");
    assert_eq!([product.on_alpha("browser"), product.on_alpha("cli")], ["1.1.0", "1.1.0"]);
}

#[test]
fn halt_never_asks_goes_no_further_when_repeated_and_can_be_resumed() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.run("halt alpha").exits(0);
    product.unchanged(0, "halt alpha cli").says("already halted");
    assert_eq!(product.on_alpha("cli"), "1.0.0");
    product.run("resume alpha").exits(2);
    product.ok("resume alpha");
    product.unchanged(0, "resume alpha");
    assert_eq!(product.on_alpha("cli"), "1.1.0");
}

#[test]
fn halting_the_server_also_halts_the_extension_that_needs_it_on_every_platform() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0", "--requires 'agent-server >=1'");
    product.ship("extension@1.1", "--requires 'agent-server >=1'");
    product.ok("halt alpha agent-server --platform linux-x64").says("also halts extension@1.0");
    assert_eq!(
        [product.on_alpha("extension"), product.offered("alpha", "extension", "macos-arm64")],
        ["-", "1.1"]
    );
    product.ok("halt alpha agent-server");
    assert_eq!(product.offered("alpha", "extension", "linux-arm64"), "-");
    product.unchanged(3, "resume alpha extension").says("would be broken");
    product.ok("resume alpha agent-server").says("extension@1.1 stays halted");
    product.ok("resume alpha");
    assert_eq!(product.on_alpha("extension"), "1.1");
}

#[test]
fn a_release_whose_blob_is_lost_is_not_promoted_until_it_is_staged_again() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    std::fs::remove_dir_all(product.path(".flotilla/store/blobs")).unwrap();
    product.unchanged(1, "promote alpha cli@1.0.0").says("missing from the store");
    product.stage("cli@1.0.0", "");
    product.ok("promote alpha cli@1.0.0");
}

#[test]
fn a_release_that_reached_its_platforms_one_at_a_time_is_halted_on_all_of_them() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.stage("cli@1.1.0", "");
    product.ok("promote alpha cli@1.1.0 --platform macos-arm64");
    product.ok("promote alpha cli@1.1.0");
    product.ok("halt alpha");
    assert_eq!(product.offered("alpha", "cli", "macos-arm64"), "1.0.0");
}

#[test]
fn no_later_file_replaces_a_promoted_one_or_skips_a_channel() {
    let product = Product::new();
    product.ok(&product.staging("cli@1.0.0", &["any"]));
    product.ok("promote alpha cli@1.0.0");
    product.unchanged(3, &product.staging("cli@1.0.0", &["windows-x64"])).says("already has a file for any");
    product.write_installer("cli.deb", "deb");
    product.ok("stage cli@1.0.0 --download linux-x64=cli.deb");
    product.unchanged(3, "promote stable cli@1.0.0").says("has files that have not been on alpha");
}

#[test]
fn a_halt_reaches_the_fallbacks_that_need_the_halted_release() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0", "--requires 'agent-server >=1'");
    product.ship("extension@2.0", "");
    product.ok("halt alpha agent-server").says("also halts extension@1.0, which older clients fall back to");
    product.ok("resume alpha").says("resume agent-server@1.0.0, extension@1.0");
}

#[test]
fn resuming_follows_the_channel_order_too() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ok("promote stable cli@1.0.0");
    product.ok("halt stable");
    product.ok("rollback alpha");
    product.unchanged(3, "resume stable").says("was withdrawn from alpha");
    product.ok("resume stable --skip-order 'alpha only'");
}

#[test]
fn a_dry_staging_changes_nothing_and_says_whether_it_would() {
    let product = Product::new();
    let line = product.staging_all("cli@1.0.0");
    for (flags, changed, new) in [("--dry-run", false, true), ("", true, true), ("--dry-run", false, false)] {
        let staged = product.json(&format!("{line} {flags}"));
        assert_eq!([&staged["changed"], &staged["new"]], [changed, new]);
    }
    product.write_installer("a.dmg", "a");
    product.write_installer("b.dmg", "b");
    product
        .unchanged(2, "stage browser@1.0 --file mac-arm64=a.dmg mac-arm64=b.dmg")
        .says("are both given for macos-arm64");
}

#[test]
fn the_log_refuses_a_mistyped_name_but_not_a_removed_one() {
    let product = Product::new();
    product.run("log --channel alhpa").exits(2).says("did you mean alpha?");
    product.run("log --component clii").exits(2).says("did you mean cli?");
    let config = std::fs::read_to_string(product.path("flotilla.toml")).unwrap();
    product.ship("cli@1.0.0", "");
    product.write(
        "flotilla.toml",
        config.replace("components.cli", "components.tool").replace("\"alpha\"", "\"beta\""),
    );
    product.ok("apply --allow-removal");
    product.ok("log --channel alpha --component cli").says("promote cli@1.0.0 to alpha");
}
