//! A stop stays a stop, and reaches everything that offers the code.

use serde_json::json;

use crate::support::{Product, replace_in};

const PROMOTE: &str = "promote alpha agent-server@1.1.0";

/// Returns the entry that promoted server 1.1.
fn with_two_servers() -> (Product, u64) {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    let entry = product.ship("agent-server@1.1.0", "");
    (product, entry)
}

#[test]
fn a_retried_promotion_brings_nothing_back_and_advises_the_way() {
    for stop in ["halt alpha", "rollback alpha", "rollback alpha --rescue"] {
        let (product, _) = with_two_servers();
        product.ok(stop);
        assert_eq!(product.follow(PROMOTE, "stopped"), ["resume alpha agent-server@1.1.0"], "{stop}");
        assert_eq!(product.on_alpha("agent-server"), "1.1.0");
    }
}

#[test]
fn a_retried_promotion_does_not_widen_what_was_narrowed() {
    let product = Product::new();
    product.stage("agent-server@1.1.0", "");
    product.ok(&format!("{PROMOTE} --percent 10"));
    product.ok("rollout alpha --percent 0");
    product.refusal(PROMOTE, "stopped");
    let advice = product.follow(&format!("{PROMOTE} --percent 10"), "stopped");
    assert_eq!(advice, ["rollout alpha agent-server@1.1.0 --percent 10"]);
}

#[test]
fn a_halt_stops_what_bundles_the_release_and_no_new_bundle_brings_it_back() {
    let (product, _) = with_two_servers();
    product.ship("browser@1.0.0", "--bundles agent-server@1.0.0");
    product.ship("browser@1.1.0", "--bundles agent-server@1.1.0");
    product.ok("halt alpha agent-server@1.1.0");
    assert_eq!(product.on_alpha("browser"), "1.0.0");

    product.stage("browser@1.2.0", "--bundles agent-server@1.1.0");
    product.refusal("promote alpha browser@1.2.0", "stopped");
    product.refusal("resume alpha browser@1.1.0", "stopped");
}

#[test]
fn a_resume_that_names_nothing_undoes_only_the_latest_halt() {
    let (product, _) = with_two_servers();
    product.ok("halt alpha agent-server@1.1.0");
    product.ship("cli@1.0.0", "");
    product.ok("halt alpha cli");
    for _ in 0..2 {
        product.ok("resume alpha");
        assert_eq!([product.on_alpha("cli"), product.on_alpha("agent-server")], ["1.0.0"; 2]);
    }
}

#[test]
fn returning_to_an_entry_leaves_what_was_stopped_since() {
    let (product, entry) = with_two_servers();
    product.ok("halt alpha");
    product.ship("cli@1.0.0", "");
    let rollback = product.ok(&format!("rollback alpha --to {entry} --no-diff"));
    assert_eq!([product.on_alpha("cli"), product.on_alpha("agent-server")], ["-", "1.0.0"]);
    product.ok(&rollback.hinted_command());
    assert_eq!(product.on_alpha("agent-server"), "1.1.0");
}

#[test]
fn a_channel_that_is_removed_and_added_again_keeps_its_stops() {
    let (product, _) = with_two_servers();
    product.ok("halt alpha");
    for (from, to) in [("\"alpha\"", "\"beta\""), ("\"beta\"", "\"alpha\"")] {
        replace_in(&product.path("flotilla.toml"), from, to);
        product.ok("apply --allow-removal");
    }
    assert_eq!(product.on_alpha("agent-server"), "1.0.0");
    product.refusal(PROMOTE, "stopped");
}

#[test]
fn a_halt_names_the_other_channels_and_everywhere_stops_them_in_one_entry() {
    let (product, _) = with_two_servers();
    product.ok("promote stable agent-server@1.1.0");
    assert_eq!(product.json("halt alpha --dry-run")["plan"]["still_offered_on"], json!(["stable"]));

    let before = product.json("status")["entry"].as_u64().unwrap();
    assert_eq!(product.json("halt alpha --everywhere")["entry"], before + 1);
    assert_eq!(product.on_alpha("agent-server"), "1.0.0");
    assert_eq!(product.offered("stable", "agent-server", "linux-x64"), "-");
}

#[test]
fn a_halt_that_names_no_version_leaves_the_good_release_after_a_rollback() {
    let (product, _) = with_two_servers();
    product.ok("rollback alpha");
    product.unchanged(0, "halt alpha");
    product.unchanged(0, "halt alpha agent-server");
    assert_eq!(product.on_alpha("agent-server"), "1.0.0");
}
