//! Side channels that are delayed or pinned.

use serde_json::json;

use crate::support::{Machine, Product, Team};

fn on(product: &Product, channel: &str) -> String {
    product.offered(channel, "cli", "linux-x64")
}

/// Creates `slow`, a second behind stable. It waits that second out first: a delay that ends between
/// the preview and the commit changes what the channel starts with, and so the plan is refused.
fn create_slow(product: &Product) {
    std::thread::sleep(std::time::Duration::from_secs(1));
    product.ok("channel create slow --from stable --delay 1s");
}

#[test]
fn a_delayed_channel_follows_late_and_skips_what_was_halted_meanwhile() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    product.ok("channel create enterprise --from stable --delay 14d");
    product.ok("channel create slow --from stable --delay 6s");
    product.ship("cli@1.1.0", "");
    product.ship("cli@1.2.0", "");
    product.ok("promote stable cli@1.1.0");
    product.ok("promote stable cli@1.2.0");
    product.ok("halt stable cli");
    product.ok("channel list").says("follows stable after 14d").says("cli@1.1.0 comes from");

    product.tick_until("it followed", || on(&product, "slow") == "1.1.0");
    assert_eq!(product.summaries("follow"), ["promote cli@1.1.0 to slow, after 6s on stable"]);
    assert_eq!(on(&product, "enterprise"), "1.0.0");
    product.ok("rollback stable cli@1.1.0");
    assert_eq!(on(&product, "slow"), "1.0.0");
}

#[test]
fn a_delay_starts_only_when_the_rollout_has_reached_everyone() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.ok("promote stable cli@1.1.0 --percent 30");
    create_slow(&product);
    assert_eq!(product.json("channel list")["side_channels"][0]["coming"], json!([]));
    assert!(
        product.json("status slow")["channels"][0]["components"]
            .to_string()
            .matches("1.1.0")
            .next()
            .is_none()
    );
    product.ok("rollout stable cli --percent 100");
    product.tick_until("it followed", || on(&product, "slow") == "1.1.0");
}

#[test]
fn a_delayed_channel_takes_no_step_that_would_break_it_and_says_why() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    product.release("agent-server@1.0.0", "");
    create_slow(&product);
    product.stage("cli@1.0.1", "--requires 'agent-server <1.1'");
    product.ok("promote slow cli@1.0.1");
    product.release("agent-server@1.1.0", "");
    product
        .tick_until("it was blocked", || product.json("status")["side_channels"][0]["blocked"].is_string());
    assert_eq!(product.offered("slow", "agent-server", "linux-x64"), "1.0.0");

    product.release("cli@1.1.0", "");
    product.tick_until("it followed", || product.offered("slow", "agent-server", "linux-x64") == "1.1.0");
    assert_eq!(on(&product, "slow"), "1.1.0");
}

#[test]
fn a_pinned_channel_takes_only_what_is_promoted_and_is_guarded_as_its_parent_is() {
    let team = Team::new("[policy.stable]\napprovals = 1");
    let release = |release: &str| {
        team.ship(release);
        let proposal = team.propose("alice", &format!("promote stable {release}"));
        team.ok("bob", &format!("approve {proposal}"));
    };
    release("cli@1.0.0");
    team.ok("alice", "channel create lts --from stable --pinned");
    release("cli@1.1.0");
    team.product.ok("tick");
    assert_eq!(on(&team.product, "lts"), "1.0.0");

    team.ok("ci", &team.desk.staging_all("cli@1.0.1"));
    let proposal = team.propose("alice", "promote lts cli@1.0.1");
    team.ok("bob", &format!("approve {proposal}"));
    assert_eq!(on(&team.product, "lts"), "1.0.1");
    // Its installs would get all that stable offers.
    let proposal = team.propose("alice", "channel delete lts");
    team.ok("bob", &format!("approve {proposal}"));
    // They still poll that name.
    team.propose("alice", "channel create lts --from alpha");
}

#[test]
#[cfg(unix)]
fn the_installer_stays_with_a_pinned_channel_until_that_is_deleted() {
    let (product, cdn, _) = Product::installed();
    product.ok("channel create lts --from alpha --pinned");
    let machine = Machine::on(&product, &cdn.url, "lts");
    machine.install().unwrap();
    product.ship_script("agent-server@1.1.0", "", "");
    machine.updates_to("agent-server@1.0.0");
    product.ok("channel delete lts").says("its installs are offered agent-server@1.1.0 at once");
    machine.updates_to("agent-server@1.1.0");

    // The first release of the installer looks only for a catalogue of the channel's own.
    product.ship_script("agent-server@1.2.0", "", "");
    let targets = product.files_in("public/tuf/targets");
    let own = targets.iter().filter(|(path, _)| path.to_string_lossy().ends_with("catalogue-v1.lts.json"));
    assert!(
        own.map(|(_, text)| String::from_utf8_lossy(text)).any(|text| text.contains("agent-server@1.2.0"))
    );
}

#[test]
fn a_new_delayed_channel_starts_without_what_has_only_just_reached_everyone() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ok("promote stable cli@1.0.0 --percent 10");
    product.release("agent-server@1.0.0", "");
    std::thread::sleep(std::time::Duration::from_secs(12));
    product.ok("rollout stable cli --percent 100");
    product.ok("channel create slow --from stable --delay 11s");
    assert_eq!([on(&product, "slow"), product.offered("slow", "agent-server", "linux-x64")], ["-", "1.0.0"]);
}

#[test]
fn a_release_can_be_halted_on_a_delayed_channel_before_it_comes() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    create_slow(&product);
    product.release("cli@1.1.0", "");
    product.release("cli@1.2.0", "");
    product.ok("halt slow cli@1.2.0");
    product.tick_until("it followed", || on(&product, "slow") == "1.1.0");
    assert_eq!(product.json("channel list")["side_channels"][0]["coming"], json!([]));
    product.ok("resume slow cli@1.2.0");
    assert_eq!(on(&product, "slow"), "1.2.0");
}

#[test]
fn a_delayed_channel_holds_a_release_from_its_own_field_unless_its_parent_accepted_the_same() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    product.release("agent-server@1.0.0", "");
    create_slow(&product);
    product.release("agent-server@1.1.0", "");
    product.stage("cli@1.1.0", "--requires 'agent-server >=1.1'");
    for channel in ["alpha", "stable"] {
        product.ok(&format!("promote {channel} cli@1.1.0 --accept-skew known"));
    }
    product.tick_until("it followed", || on(&product, "slow") == "1.1.0");
    assert!(!product.ok("status slow").out.contains("held"));

    product.release("agent-server@1.2.0", "");
    for channel in ["alpha", "stable"] {
        product.ok(&format!("retire {channel} 'agent-server <1.2'"));
    }
    product.release("cli@1.2.0", "--requires 'agent-server >=1.2'");
    product.tick_until("it was held", || product.ok("status slow").out.contains("held"));
    product.ok("retire slow 'agent-server <1.2'");
    assert_eq!(on(&product, "slow"), "1.2.0");
}

#[test]
fn a_pinned_channel_heeds_a_stop_on_the_way_to_its_parent_and_its_parents_freeze() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    product.ok("channel create lts --from stable --pinned");
    product.ship("cli@1.1.0", "");
    product.ok("rollback alpha cli");
    product.refusal("promote lts cli@1.1.0", "channel_order");

    product.configure("[policy.stable]\nfreeze = [{ from = '2020-01-01', until = '2099-01-01' }]");
    product.ok("apply");
    product.refusal("channel delete lts", "frozen");
    product.ok("channel create preview --from stable");
}
