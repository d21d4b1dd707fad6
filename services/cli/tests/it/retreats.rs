//! Halts, resumptions and rollbacks that follow one another.

use serde_json::{Value, json};

use crate::support::{Product, Team, eventually};

fn track(product: &Product, component: &str) -> Value {
    let rows = product.json("status")["channels"][0]["components"].as_array().unwrap().clone();
    rows.into_iter().find(|row| row["name"] == component).unwrap()
}

#[test]
fn a_rebuild_that_a_person_promoted_is_rolled_back_like_any_release() {
    for names_entry in [false, true] {
        let product = Product::new();
        product.ship("agent-server@1.0.0", "");
        product.ship("agent-server@1.1.0", "");
        product.ok("rollback alpha --rescue");
        let before = product.ship("cli@1.0.0", "");
        product.ship("agent-server@1.1.1", "--restores 1.0.0");
        product.ok(&if names_entry {
            format!("rollback alpha --to {before}")
        } else {
            "rollback alpha".into()
        });
        assert_eq!([product.on_alpha("agent-server"), product.on_alpha("cli")], ["1.0.0", "1.0.0"]);
    }
}

#[test]
fn a_rescue_reaches_what_depends_on_the_release_whatever_halts_came_before() {
    let halts: [&[&str]; 3] = [
        &[],
        &["halt alpha agent-server"],
        &["halt alpha agent-server --platform windows-x64", "resume alpha agent-server"],
    ];
    for lines in halts {
        let product = Product::new();
        for release in
            ["agent-server@1.0.0", "extension@1.0", "cli@1.0.0", "neo-server@1.0.0", "agent-server@1.5.0"]
        {
            product.ship(release, "");
        }
        product.stage("extension@2.0", "--requires 'agent-server >=1.5'");
        product.stage("cli@2.0.0", "--requires 'extension >=2'");
        product.ok("promote alpha extension@2.0 cli@2.0.0 --accept-skew test");
        product.ship("neo-server@1.1.0", "");
        product.ok("halt alpha neo-server");
        lines.iter().for_each(|line| drop(product.ok(line)));

        product.ok("rollback alpha agent-server --rescue");
        for platform in ["linux-x64", "windows-x64", "linux-arm64"] {
            assert_eq!(product.offered("alpha", "extension", platform), "2.0.0.1", "{lines:?} on {platform}");
        }
        assert_eq!(
            [&track(&product, "cli")["version"], &track(&product, "cli")["halted"]],
            [&json!("1.0.0"), &json!([])]
        );
        assert_eq!(track(&product, "neo-server")["halted"], json!(["1.1.0"]));
    }
}

#[test]
fn an_overtaken_rollout_stays_ended_unless_a_rollback_names_its_entry() {
    for retreat in ["halt", "rollback"] {
        let product = Product::new();
        product.ship("cli@1.1.0", "");
        product.stage("cli@1.2.0", "");
        let rolling = product.json("promote alpha cli@1.2.0 --percent 20")["entry"].clone();
        product.ship("cli@1.2.1", "");
        let back = product.json(&format!("rollback alpha --to {rolling} --dry-run"));
        assert_eq!(back["plan"]["changes"][0]["to"], "1.2.0");

        product.ok(&format!("{retreat} alpha")).says("cli@1.2.0: its rollout ended when it was overtaken");
        assert_eq!(track(&product, "cli")["rollout"], Value::Null);
        product.unchanged(0, &format!("{retreat} alpha"));

        product.ok("rollback alpha");
        assert_eq!(track(&product, "cli")["halted"], json!([]));

        product.unchanged(0, &format!("rollback alpha --to {rolling}"));
    }
}

#[test]
fn resuming_does_not_revive_a_release_that_a_later_one_replaced() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    ["cli@1.1.0", "cli@1.1.1", "extension@1.0"].iter().for_each(|release| product.stage(release, ""));
    product.ok("promote alpha cli@1.1.0 extension@1.0 --percent 20");
    product.ok("halt alpha");
    product.ok("promote alpha cli@1.1.1 --percent 5");
    product.ok("resume alpha").says("Done: resume extension@1.0 on");
    product.unchanged(3, "resume alpha cli@1.1.0").says("cli@1.1.1 is still rolling out");
}

#[test]
fn a_halted_stepping_stone_is_shown_with_whom_it_cuts_off() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.5.0", "");
    product.stage("cli@2.0.0", "--upgrade-from '>=1.5'");
    product.ok("promote alpha cli@2.0.0 --accept-skew test");
    product.ok("halt alpha cli@1.5.0").says("clients on 1.0.0 can no longer reach");
    assert_eq!(track(&product, "cli")["halted"], json!(["1.5.0"]));
    product.unchanged(0, "resume alpha").says("cli@1.5.0 stays halted");
    product.ok("resume alpha cli@1.5.0");
    assert_eq!(track(&product, "cli")["halted"], json!([]));
}

#[test]
fn a_script_that_names_versions_can_be_retried_whatever_has_happened_since() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.ok("halt alpha cli@1.1.0");
    product.ok("rollback alpha cli@1.1.0");
    product.stage("cli@1.2.0", "");
    product.ok("promote alpha cli@1.2.0 --percent 10");
    product.unchanged(0, "halt alpha cli@1.1.0");
    product.unchanged(0, "rollback alpha cli@1.1.0");
    product.unchanged(3, "rollout alpha cli@1.1.0 --percent 100").says("cli@1.1.0 is not rolling out");
    product.unchanged(2, "rollback alpha cli@1.2.0 --to 1").says("both say how far");
    product.ok("rollout alpha cli@1.2.0 --percent 100");
    product.unchanged(0, "rollout alpha cli@1.2.0 --percent 100");
}

#[test]
fn a_rescue_under_a_higher_rollout_recalls_what_it_can_and_refuses_the_rest() {
    let product = Product::new();
    for release in ["extension@1.0", "cli@1.0.0", "extension@1.1", "cli@1.1.0"] {
        product.ship(release, "");
    }
    ["extension@1.2", "cli@1.2.0"].iter().for_each(|release| product.stage(release, ""));
    product.ok("promote alpha extension@1.2 cli@1.2.0 --percent 1");

    product.ok("rollback alpha cli@1.1.0 --rescue");
    let outside = product.json("resolve alpha --platform linux-x64 --have cli@1.1.0");
    assert_eq!(outside["steps"][0][0]["version"], "1.0.0");
    product.unchanged(3, "rollback alpha extension@1.1 --rescue").says("flotilla halt alpha extension@1.2");
    product.ok("rollout alpha extension --percent 100");
    product.ok("rollback alpha extension@1.1 --rescue").says("gets no rescue, since 1.2 is offered above it");
}

#[test]
fn a_rescue_is_stopped_with_the_release_whose_code_it_holds() {
    let product = Product::new();
    for release in ["extension@1.0", "extension@1.1", "extension@1.2"] {
        product.ship(release, "");
    }
    product.ok("rollback alpha --rescue");
    product.ok("halt alpha extension@1.1").says("also halts extension@1.2.0.1: it holds the code of 1.1");
    assert_eq!(product.on_alpha("extension"), "1.0");
    product.ok("rollback alpha extension@1.1 --rescue").says("extension@1.2.0.2 holds the code of 1.0");
    product.unchanged(0, "rollback alpha extension@1.1 --rescue");
    assert_eq!(track(&product, "extension")["halted"], json!([]));
}

#[test]
fn a_rollback_withdraws_the_rescue_that_was_just_halted() {
    let product = Product::new();
    for release in ["extension@1.0", "extension@1.1", "cli@1.0.0"] {
        product.ship(release, "");
    }
    product.ok("rollback alpha extension --rescue");
    product.unchanged(0, "halt alpha");
    product.ok("halt alpha extension@1.1.0.1");
    product.ok("rollback alpha").says("Done: roll back extension@1.1.0.1 on");
    product.unchanged(0, "rollback alpha");
}

#[test]
fn a_scheduled_change_never_offers_a_release_that_was_stopped_meanwhile() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    product.ok("promote alpha cli@1.0.0 --at 1h");
    product.ok("promote alpha cli@1.0.0");
    product.ok("rollback alpha");
    let _plane = Team::plane(&product);
    eventually("it is void", || product.ok("log").out.contains("has been stopped since it was proposed"));
}

#[test]
fn stopping_a_stopped_release_again_voids_what_would_bring_it_back() {
    for stop in [
        "halt alpha cli@1.0.0",
        "rollback alpha cli@1.0.0",
        "rollback alpha cli@1.0.0 --rescue",
        "rollback alpha --to 1",
    ] {
        let product = Product::new();
        product.ship("cli@1.0.0", "");
        product.stage("agent-server@1.0", "");
        product.ok(stop);
        let other = product.json("promote alpha agent-server@1.0 --at 1h")["proposal"].clone();
        let back = product.json("resume alpha cli@1.0.0 --at 1h")["proposal"].clone();
        product.ok(stop).says(&format!("Done: void {}", back.as_str().unwrap()));
        let open = product.json("proposals")["proposals"].as_array().unwrap().clone();
        assert_eq!(Vec::from_iter(open.iter().map(|one| &one["id"])), [&other]);
        product.unchanged(0, stop);
    }
}

#[test]
fn a_halt_on_one_platform_voids_the_promotion_to_another() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    product.ok("promote alpha cli@1.0.0 --platform linux-x64");
    product.ok("promote alpha cli@1.0.0 --platform windows-x64 --at 1h");
    product.ok("halt alpha cli@1.0.0");
    let _plane = Team::plane(&product);
    eventually("it is void", || product.ok("log").out.contains("has been stopped since it was proposed"));
}

#[test]
fn a_repeated_halt_on_one_platform_voids_the_resumption_on_another() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ok("halt alpha cli");
    product.ok("resume alpha cli --platform linux-x64 --at 1h");
    product.ok("halt alpha cli --platform windows-x64");
    assert_eq!(product.json("proposals")["proposals"], serde_json::json!([]));
}

#[test]
fn stopping_what_is_only_scheduled_names_the_proposal() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    let proposal = product.json("promote alpha cli@1.0.0 --at 1h")["proposal"].clone();
    let cancel = format!("cancel {}", proposal.as_str().unwrap());
    for stop in ["halt", "rollback"] {
        product.unchanged(2, &format!("{stop} alpha cli@1.0.0")).says(&cancel);
        assert!(!product.unchanged(2, &format!("{stop} stable cli@1.0.0")).err.contains(&cancel));
    }
    product.ok(&cancel);
}

#[test]
fn a_mistake_in_an_unrecorded_section_of_the_config_does_not_stop_a_halt() {
    for mistake in ["health_chek = 'x'", "[policy.stabel]\napprovals = 1", "[webhooks.chat]\nuri = 'x'"] {
        let product = Product::new();
        product.ship("cli@1.0.0", "");
        product.configure(mistake);
        product.ok("halt alpha").says("going by the config in the ledger, because of flotilla.toml");
        assert_eq!(product.on_alpha("cli"), "-");
        for line in ["apply", "init", "serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0"] {
            product.unchanged(2, line).says("flotilla.toml");
        }
    }
}

#[test]
fn a_misspelt_place_stops_every_command() {
    let product = Product::new();
    let config = std::fs::read_to_string(product.path("flotilla.toml")).unwrap();
    product.write("flotilla.toml", format!("sight = 'public'\n{config}"));
    product.unchanged(2, "halt alpha").says("sight");
}

#[test]
fn a_plan_says_when_a_processor_reads_the_appcast_of_the_other() {
    let product = Product::new();
    product.configure("[components.app]\nkind = 'app'\nplatforms = ['macos-arm64', 'macos-x64']\npaths.'/a.xml' = '/feeds/alpha/app/macos-arm64/appcast.xml'");
    product.ok("apply");
    ["both", "arm", "intel"].iter().for_each(|name| product.write_installer(&format!("{name}.dmg"), name));
    product.ok("stage app@1.0 --file macos-universal=both.dmg");
    assert!(!product.ok("promote alpha app@1.0").out.contains("apps that poll"));
    product.ok("halt alpha --platform macos-x64").says("so they are offered both.dmg of app@1.0 [macos-x64]");
    product.ok("stage app@1.1 --file macos-arm64=arm.dmg macos-x64=intel.dmg");
    product.ok("promote alpha app@1.1").says("so they are offered arm.dmg of app@1.1 [macos-x64]");
}

#[test]
fn a_plan_names_the_platforms_that_lose_a_fallback_and_a_platform_comes_back_stopped() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.ok("halt alpha --platform windows-x64");
    product.ok("halt alpha cli@1.0.0").says("that can run nothing newer lose [macos-arm64, linux-x64]");

    let config = std::fs::read_to_string(product.path("flotilla.toml")).unwrap();
    product.write("flotilla.toml", config.replace("\"linux-x64\", ", ""));
    product.ok("apply --allow-removal");
    product.ok("halt alpha cli@1.1.0");
    product.write("flotilla.toml", config);
    product.ok("apply");
    assert_eq!(product.on_alpha("cli"), "-");
}

/// Release 1.0 of a server and of an extension on alpha, and 1.1 of both staged. Each extension needs
/// the server of its own number, by `relation`.
fn pair(relation: &str) -> Product {
    let product = Product::new();
    for number in ["1.0", "1.1"] {
        product.stage(&format!("agent-server@{number}"), "");
        product
            .stage(&format!("extension@{number}"), &format!("--requires 'agent-server {relation}{number}'"));
    }
    product.ok("promote alpha agent-server@1.0 extension@1.0");
    product
}

const BOTH: &str = "promote alpha agent-server@1.1 extension@1.1 --accept-skew test";

#[test]
fn a_rescue_reaches_a_halted_dependant_that_only_a_rollout_or_another_halt_would_satisfy() {
    for (percent, halts) in [(10, &["1.1"][..]), (100, &["1.1", "1.2"])] {
        let product = pair(">=");
        product.ok(BOTH);
        product.stage("agent-server@1.2", "");
        product.ok(&format!("promote alpha agent-server@1.2 --percent {percent}"));
        halts.iter().for_each(|version| drop(product.ok(&format!("halt alpha agent-server@{version}"))));
        product.ok(&format!("rollback alpha agent-server@{} --rescue", halts[halts.len() - 1]));
        assert_eq!(product.on_alpha("extension"), "1.1.0.1", "at {percent}%");
    }
}

#[test]
fn a_rollout_comes_back_once_the_rescue_that_hides_it_is_withdrawn() {
    for relation in ["=", ">="] {
        let product = pair(relation);
        product.ok(&format!("{BOTH} --percent 50"));
        product.ok("rollback alpha --rescue");
        product.ok("rollback alpha extension@1.1.0.1");
        product.ok("resume alpha agent-server@1.1 extension@1.1 --accept-skew test");
        assert_eq!(product.rolling("extension"), "1.1 at 50");

        product.ok("rollback alpha extension@1.1 agent-server@1.1 --rescue");
        assert_eq!([product.on_alpha("extension"), product.on_alpha("agent-server")], ["1.1.0.2", "1.0"]);
        product.unchanged(0, "rollback alpha --rescue");
    }
}

#[test]
fn a_rescue_withdraws_what_bundles_the_bad_release() {
    let product = pair(">=");
    product.ok(BOTH);
    product.stage("browser@2.0", "--bundles extension@1.1 --requires 'extension >=1.1'");
    product.ok("promote alpha browser@2.0 --accept-skew test");
    product.ok("rollback alpha extension@1.1 --rescue");
    assert_eq!([product.on_alpha("extension"), product.on_alpha("browser")], ["1.1.0.1", "-"]);
}

#[test]
fn a_repeated_rescue_does_not_replace_one_that_was_stopped() {
    for stop in ["halt", "rollback"] {
        let product = pair(">=");
        product.ok(BOTH);
        product.ok("rollback alpha extension@1.1 --rescue");
        product.ok(&format!("{stop} alpha extension@1.1.0.1"));
        product.ok(&product.unchanged(0, "rollback alpha extension@1.1 --rescue").hinted_command());
        assert_eq!(product.on_alpha("extension"), "1.1.0.1");
    }
}

#[test]
fn a_rebuild_does_not_bring_back_stopped_code() {
    for stop in ["halt alpha cli@1.1.0", "rollback alpha cli@1.1.0"] {
        let product = Product::new();
        product.ship("cli@1.0.0", "");
        product.ship("cli@1.1.0", "");
        product.stage("cli@1.2.1", "--restores 1.1.0");
        product.ok(stop);
        product.refusal("promote alpha cli@1.2.1", "stopped");
    }
}

#[test]
fn the_advice_for_finishing_rollouts_can_be_followed() {
    let product = pair("=");
    product.ok(&format!("{BOTH} --percent 50"));
    assert_eq!(product.refusal("rollout alpha --percent 100", "skew")["advice"], json!([]));
    let advice = product.follow("rollout alpha agent-server --percent 100", "broken_set");
    assert_eq!(advice, ["rollout alpha agent-server@1.1 extension@1.1 --percent 100 --accept-skew REASON"]);

    let product = pair("=");
    product.stage("extension@1.2", "--requires 'agent-server >=1.0'");
    product.ok("promote alpha extension@1.2 --percent 50");
    let advice = product.follow("promote alpha agent-server@1.1", "broken_set");
    assert_eq!(advice[0], "rollout alpha extension@1.2 --percent 100");

    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("agent-server@1.0", "");
    product.stage("cli@1.1.0", "");
    product.stage("agent-server@1.1", "--requires 'cli >=1.1'");
    product.ok("promote alpha cli@1.1.0 agent-server@1.1 --percent 50 --accept-skew test");
    product.follow("rollout alpha --percent 100", "skew");
    assert_eq!([product.on_alpha("cli"), product.on_alpha("agent-server")], ["1.1.0", "1.1"]);
}

#[test]
fn a_rollback_leaves_an_earlier_halt_that_can_still_be_resumed() {
    for names_entry in [false, true] {
        let product = pair(">=");
        product.ok(BOTH);
        let to_halt = format!("rollback alpha --to {}", product.json("halt alpha")["entry"]);
        product.unchanged(0, &format!("{to_halt} --rescue")).says("it rescues nobody");
        product.stage("agent-server@1.2", "");
        product.ok("promote alpha agent-server@1.2 --accept-skew test");
        product.ok(if names_entry { &to_halt } else { "rollback alpha agent-server@1.2" });
        product.ok("resume alpha extension@1.1 agent-server@1.1 --accept-skew test");
    }
}

#[test]
fn a_bundle_waits_for_the_rollout_that_its_contents_need() {
    let product = pair("=");
    product.ok(&format!("{BOTH} --percent 30"));
    product.stage("browser@2.0", "--bundles extension@1.1");
    product.refusal("promote alpha browser@2.0", "broken_set");
    product.ok("rollout alpha --percent 100 --accept-skew test");
    product.ok("promote alpha browser@2.0 --accept-skew test");
}

#[test]
fn a_rescue_of_code_that_is_known_to_be_bad_names_the_other_side() {
    let product = pair(">=");
    product.ok(BOTH);
    product.ok("rollback alpha");
    product.ok("record bad agent-server@1.0 extension@1.0 --reason crashes");
    product.unchanged(3, "rollback alpha --rescue").says("roll back agent-server@1.0 with it");
}

#[test]
fn a_hint_can_be_followed_where_platforms_differ() {
    let product = pair(">=");
    product.ok("promote alpha agent-server@1.1");
    product.ok("halt alpha agent-server@1.1 --platform windows-x64");
    // Only a person may overrule the halt, so the way is in the hint alone.
    let error = product.refusal("promote alpha extension@1.1", "skew");
    assert_eq!(error["advice"], json!([]));
    for line in error["hint"].as_str().unwrap().lines().skip(1) {
        product.ok(line.split_once("flotilla ").unwrap().1);
    }
    assert_eq!(product.offered("alpha", "extension", "windows-x64"), "1.1");
}
