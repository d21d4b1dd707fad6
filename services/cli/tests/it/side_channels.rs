//! Side channels that follow their parent at once: previews, QA and hotfixes.

use std::fs;

use serde_json::json;

use crate::support::{Cdn, Machine, Product, Server, Team, eventually, replace_in};

fn on(product: &Product, channel: &str, component: &str) -> String {
    product.offered(channel, component, "linux-x64")
}

fn cli_on(server: &Server, channel: &str) -> String {
    server.text(&format!("/feeds/{channel}/cli/version.txt")).trim().to_owned()
}

/// Stable has a CLI and a server at 1.0.0, and qa follows it.
fn with_qa(product: Product) -> Product {
    product.release("cli@1.0.0", "");
    product.release("agent-server@1.0.0", "");
    product.ok("channel create qa --from stable").says("it starts with agent-server@1.0.0, cli@1.0.0");
    product
}

#[test]
fn a_side_channel_follows_its_parent_except_in_what_is_promoted_to_it() {
    let product = with_qa(Product::with_site(""));
    let server = product.serve();
    product.stage("cli@1.2.0", "");
    product.ok("promote qa cli@1.2.0");
    product.release("agent-server@1.1.0", "");
    product.release("cli@1.1.0", "");
    server.sync(&product);
    assert_eq!([cli_on(&server, "stable"), cli_on(&server, "qa")], ["1.1.0", "1.2.0"]);
    assert!(server.text("/feeds/qa/agent-server/appcast.xml").contains("1.1.0"));
    let file = server.get("/download/qa/cli/linux-x64").header("location").to_owned();
    assert!(file.contains("/cli/1.2.0/") && server.get(&file).status == 200, "{file}");
    assert_eq!(fs::read_to_string(product.path("public/feeds/qa/cli/version.txt")).unwrap().trim(), "1.2.0");
    assert!(server.text("/v1/resolve?channel=qa&platform=linux-x64").contains("/cli/1.2.0/"));
    product.ok("explain qa --platform linux-x64").says("qa is a side channel");

    // One that lasts is not left behind.
    product.release("cli@1.3.0", "");
    assert_eq!(on(&product, "qa", "cli"), "1.3.0");
    assert_eq!(product.json("verify")["faults"], json!([]));
}

#[test]
fn it_is_outside_the_order_and_never_the_default() {
    let product = with_qa(Product::new());
    product.release("cli@1.1.0", "");
    assert_eq!(product.json("channel list")["channels"], json!(["alpha", "stable"]));
    let server = product.serve();
    assert_eq!([server.get("/download/stable/").status, server.get("/download/qa/").status], [200, 404]);
    product.unchanged(0, "apply").says("Nothing to change");
}

#[test]
fn a_job_with_a_scoped_token_makes_a_preview_that_expires_and_frees_its_files() {
    let mut team = Team::of(with_qa(Product::with("[policy.stable]\nsoak = '0s'")));
    team.issue("root", "previews", "--role manager --channel 'pr-*'");
    team.refused("previews", "channel create mine --from stable", "forbidden");
    team.refused("ci", "channel create pr-7 --from stable", "forbidden");
    for version in ["1.5.0-pr.1", "1.5.0-pr.2"] {
        team.ok("previews", "channel create pr-7 --from stable --expires 1h --renew");
        team.ok("previews", &team.desk.staging_all(&format!("cli@{version}")));
        team.ok("previews", &format!("promote pr-7 cli@{version}"))
            .says("keep it until stable offers a higher");
    }
    team.refused("previews", "promote alpha cli@1.5.0-pr.2", "forbidden");
    team.ok("ci", &team.desk.staging_all("cli@1.7.0"));
    team.refused("previews", "amend cli@1.7.0 --critical", "forbidden");
    team.refused("previews", "channel delete qa", "forbidden");

    // Its numbers are not the parent's, and it keeps its build when the parent passes it.
    let product = &team.product;
    product.release("cli@1.1.0", "");
    product.release("cli@1.6.0", "");
    assert_eq!(on(product, "pr-7", "cli"), "1.5.0-pr.2");
    product.age_files();
    assert_eq!(product.json("gc --keep 5 --delete")["releases"], json!([]));

    team.ok("previews", "channel create pr-7 --from stable --expires 2s --renew");
    eventually("it expired", || cli_on(&team.server, "pr-7") == "1.6.0");
    team.refused("previews", "promote pr-7 cli@1.5.0-pr.2", "channel_ended");
    product.age_files();
    assert_eq!(product.json("gc --keep 5 --delete")["releases"], json!(["cli@1.5.0-pr.1", "cli@1.5.0-pr.2"]));
    assert_eq!(product.json("verify")["faults"], json!([]));
}

#[test]
fn the_plan_of_a_deletion_says_what_becomes_of_installs_that_are_ahead() {
    let product = with_qa(Product::with_site(""));
    product.stage("cli@1.2.0", "");
    product.ok("promote qa cli@1.2.0");
    product.ok("channel delete qa").says("installs that have cli@1.2.0 are ahead of stable");
    product.unchanged(0, "channel delete qa");
    let server = product.serve();
    assert_eq!(cli_on(&server, "qa"), "1.0.0");
    product.release("cli@1.1.0", "");
    assert_eq!(fs::read_to_string(product.path("public/feeds/qa/cli/version.txt")).unwrap().trim(), "1.1.0");

    product.ok("channel delete qa --forget");
    server.sync(&product);
    assert_eq!(server.get("/feeds/qa/cli/version.txt").status, 404);
    assert!(!product.path("public/feeds/qa/cli/version.txt").exists());
    assert_eq!(product.files_in("public/download/qa").len(), 0);
    product.ok("channel create qa --from alpha");
    assert_eq!(on(&product, "qa", "cli"), "1.1.0");
}

#[test]
fn a_halt_on_the_parent_reaches_its_side_channels_in_the_same_entry() {
    let product = with_qa(Product::new());
    product.ok("channel create deeper --from qa");
    product.ok("channel create pinned --from stable --pinned");
    product.ship("agent-server@1.1.0", "");
    product.ok("promote qa agent-server@1.1.0");
    product.ok("promote stable agent-server@1.1.0");
    product.ok("promote pinned agent-server@1.1.0");
    product.stage("cli@1.1.0", "--requires 'agent-server >=1.1'");
    product.ok("promote deeper cli@1.1.0 --accept-skew test");

    product.ok("halt stable agent-server");
    for channel in ["qa", "deeper", "pinned"] {
        assert_eq!(
            [on(&product, channel, "agent-server"), on(&product, channel, "cli")],
            ["1.0.0"; 2],
            "{channel}"
        );
    }
    assert_eq!(product.summaries("halt").len(), 1);
    product.refusal("resume pinned agent-server@1.1.0", "channel_order");

    let resumed = product.ok("resume stable agent-server");
    product.ok(&resumed.hinted_command());
    assert_eq!(on(&product, "qa", "agent-server"), "1.1.0");
}

#[test]
fn a_halt_on_a_side_channel_leaves_its_parent_alone() {
    let product = with_qa(Product::new());
    product.release("cli@1.1.0", "");
    product.ok("halt qa cli");
    assert_eq!([on(&product, "qa", "cli"), on(&product, "stable", "cli")], ["1.0.0", "1.1.0"]);
    product.ok("resume qa cli");
    product.ok("halt stable cli");
    assert_eq!(on(&product, "qa", "cli"), "1.0.0");
}

#[test]
fn a_side_channel_is_reviewed_as_any_other_and_never_holds_its_parent_back() {
    let product = with_qa(Product::new());
    product.stage("cli@1.1.0", "--requires 'agent-server >=2'");
    product.refusal("promote qa cli@1.1.0", "broken_set");
    product.stage("cli@1.2.0", "--requires 'agent-server <1.1'");
    product.ok("promote qa cli@1.2.0");
    product.ship("agent-server@1.1.0", "");
    product.ok("promote stable agent-server@1.1.0").says("this breaks the side channel qa");
}

#[test]
fn a_hotfix_that_was_tried_on_a_side_channel_of_stable_satisfies_the_order() {
    let product = Product::with("[policy.stable]\nsoak = '0s'");
    product.release("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.stage("cli@1.0.1", "");
    product.unchanged(3, "promote stable cli@1.0.1").says("test it on a side channel");

    product.ok("channel create elsewhere --from alpha --expires 1d");
    product.ok("channel create hotfix --from stable --expires 3d");
    product.ok("promote hotfix cli@1.0.1");
    product.ok("halt hotfix cli");
    product.refusal("promote stable cli@1.0.1", "channel_order");
    product.ok("resume hotfix cli");

    replace_in(&product.path("flotilla.toml"), "'0s'", "'1h'");
    product.ok("apply");
    product.refusal("promote stable --from hotfix", "soak");
    replace_in(&product.path("flotilla.toml"), "'1h'", "'0s'");
    product.ok("apply");
    product.ok("promote stable --from hotfix").says("has been tried on the side channel hotfix");
    assert_eq!(on(&product, "stable", "cli"), "1.0.1");

    // Its side channel has gone by the time that it is halted and resumed.
    product.ok("channel delete hotfix");
    product.ok("halt stable cli");
    product.ok("resume stable cli");
}

#[test]
fn a_taken_name_a_parent_that_is_gone_and_a_cycle_are_refused() {
    let product = with_qa(Product::new());
    product.ok("channel create deeper --from qa");
    product.refusal("channel create alpha --from stable", "name_taken");
    product.unchanged(3, "channel create QA --from stable").says("add --renew");
    product.refusal("channel create qa --from alpha --renew", "name_taken");
    product.refusal("channel create qa --from deeper", "cycle");
    product.refusal("channel create own --from own", "cycle");
    product.unchanged(2, "channel create new --from stabel").says("stable");
    product.unchanged(2, "channel delete stable").says("a channel of the config");

    let config = fs::read_to_string(product.path("flotilla.toml")).unwrap();
    for (channels, code) in [(r#"["qa", "alpha", "stable"]"#, "name_taken"), (r#"["alpha"]"#, "in_use")] {
        product.write("flotilla.toml", config.replace(r#"["alpha", "stable"]"#, channels));
        product.refusal("apply", code);
    }
    product.write("flotilla.toml", config);

    assert_eq!(product.follow("channel delete qa", "in_use"), ["channel delete deeper"]);
    product.ok("channel delete qa");
    product.refusal("channel create new --from qa", "channel_ended");
    product.refusal("channel create qa --from deeper", "cycle");
}

#[test]
fn a_rollout_on_a_side_channel_reaches_its_share() {
    let product = with_qa(Product::new());
    product.stage("cli@1.1.0", "");
    product.ok("promote qa cli@1.1.0 --percent 50");
    let server = product.serve();
    let is_inside = |channel: &str, id: u32| {
        server
            .text(&format!("/v1/resolve?channel={channel}&platform=linux-x64&id=install-{id}"))
            .contains("1.1.0")
    };
    let inside = Vec::from_iter((0..60).filter(|id| is_inside("qa", *id)));
    assert!((15..45).contains(&inside.len()), "{inside:?}");
    // By now the answers are kept ones.
    assert_eq!(Vec::from_iter((0..60).filter(|id| is_inside("qa", *id))), inside);
    assert!(!(0..60).any(|id| is_inside("stable", id)));
}

#[test]
fn a_takedown_and_a_rename_reach_side_channels() {
    let product = with_qa(Product::new());
    product.stage("cli@1.1.0", "");
    product.ok("promote qa cli@1.1.0");
    product.stage("cli@1.2.0", "");
    product.ok("promote qa cli@1.2.0");
    product.ok("takedown cli@1.2.0 --reason test");
    assert_eq!(on(&product, "qa", "cli"), "1.1.0");

    replace_in(&product.path("flotilla.toml"), r#"["alpha", "stable"]"#, r#"["alpha", "release"]"#);
    product.configure("[renamed.channels]\nstable = 'release'");
    product.ok("apply");
    assert_eq!(product.json("channel list")["side_channels"][0]["parent"], "release");
    assert_eq!(on(&product, "qa", "agent-server"), "1.0.0");
}

#[test]
fn a_signed_appcast_is_signed_on_side_channels_too() {
    let product = Product::new();
    replace_in(
        &product.path("flotilla.toml"),
        "[components.browser]",
        "[components.browser]\nsigned_feed = true",
    );
    product.ok("apply");
    product.release("browser@1.0.0", "");
    product.ok("channel create plain --from stable");
    product.ok("channel create qa --from stable");
    product.stage("browser@1.2.0", "");
    product.ok("promote qa browser@1.2.0");
    product.release("browser@1.1.0", "");
    product.ok("halt stable browser");
    let server = product.serve();
    for (channel, has_own) in [("plain", false), ("qa", true)] {
        let feed = server.text(&format!("/feeds/{channel}/browser/macos-arm64/appcast.xml"));
        assert!(
            feed.contains("sparkle-signatures") && feed.contains("1.0.0") && !feed.contains("1.1.0"),
            "{feed}"
        );
        assert_eq!(feed.contains("1.2.0"), has_own);
    }
}

#[test]
#[cfg(unix)]
fn the_installer_follows_a_side_channel_from_its_creation_to_its_end() {
    let (product, cdn, on_alpha): (Product, Cdn, Machine) = Product::installed();
    product.ok("channel create pr-1 --from alpha --expires 1d");
    let machine = Machine::on(&product, &cdn.url, "pr-1");
    machine.install().unwrap();
    product.ship_script("agent-server@1.1.0", "", "");
    machine.updates_to("agent-server@1.1.0");

    product.stage_script("agent-server@1.3.0", "", "");
    product.ok("promote pr-1 agent-server@1.3.0");
    product.ship_script("agent-server@1.2.0", "", "");
    machine.updates_to("agent-server@1.3.0");
    on_alpha.updates_to("agent-server@1.2.0");

    product.ship_script("agent-server@1.4.0", "", "");
    machine.updates_to("agent-server@1.3.0");
    product.ok("channel delete pr-1");
    machine.updates_to("agent-server@1.4.0");
    product.ok("channel delete pr-1 --forget");
    machine.refuses("unknown_channel");
}

#[test]
#[cfg(unix)]
fn a_rescue_on_a_side_channel_takes_its_installs_back() {
    let (product, cdn, _) = Product::installed();
    product.ok("channel create qa --from alpha");
    product.stage_script("agent-server@1.1.0", "", "");
    product.ok("promote qa agent-server@1.1.0");
    let machine = Machine::on(&product, &cdn.url, "qa");
    machine.install().unwrap();
    assert_eq!(machine.runs(), "agent-server@1.1.0");
    product.ok("rollback qa agent-server --rescue");
    machine.updates_to("agent-server@1.0.0");
}

#[test]
fn a_halt_finds_the_stopped_code_inside_what_any_side_channel_offers() {
    let product = with_qa(Product::new());
    product.ok("channel create lts --from stable --pinned");
    product.ok("channel create early --from alpha");
    product.release("agent-server@1.1.0", "");
    product.stage("browser@1.0.0", "--bundles agent-server@1.1.0");
    for channel in ["qa", "lts", "early"] {
        product.ok(&format!("promote {channel} browser@1.0.0"));
    }
    product.ok("halt stable agent-server@1.1.0").says("early still offers");
    assert_eq!([on(&product, "qa", "browser"), on(&product, "lts", "browser")], ["-", "-"]);

    product.ok("resume qa agent-server@1.1.0");
    product.ok("halt stable agent-server@1.1.0 --everywhere");
    assert_eq!([on(&product, "qa", "agent-server"), on(&product, "early", "browser")], ["1.0.0", "-"]);
}

#[test]
fn code_that_is_halted_on_a_side_channel_does_not_come_back_from_its_parent() {
    let product = with_qa(Product::new());
    product.release("extension@1.0.0", "");
    product.release("extension@1.1.0", "");
    product.ok("halt qa extension@1.1.0");
    product.release("extension@1.2.0", "");
    product.ok("rollback stable extension@1.2.0 --rescue").says("on qa: also halts extension@1.2.0.1");
    assert_eq!([on(&product, "stable", "extension"), on(&product, "qa", "extension")], ["1.2.0.1", "1.0.0"]);

    product.release("agent-server@1.1.0", "");
    product.ok("halt qa agent-server");
    product.release("browser@1.0.0", "--bundles agent-server@1.1.0");
    assert_eq!([on(&product, "stable", "browser"), on(&product, "qa", "browser")], ["1.0.0", "-"]);
}

#[test]
fn a_hotfix_channel_that_would_expire_during_the_soak_says_how_to_keep_it() {
    let product = Product::with("[policy.stable]\nsoak = '7d'");
    product.stage("cli@1.0.1", "");
    product.ok("channel create hotfix --from stable --expires 3d");
    product.ok("promote hotfix cli@1.0.1").says("expires before cli@1.0.1 has had the soak");
    let message = product.refusal("promote stable cli@1.0.1", "soak")["message"].as_str().unwrap().to_owned();
    product.ok(message.split_once("run: flotilla ").unwrap().1.split(" [").next().unwrap());
    assert!(!product.refusal("promote stable cli@1.0.1", "soak").to_string().contains("expires first"));
}

#[test]
fn what_installers_are_told_of_side_channels_is_current_after_every_change() {
    let product = with_qa(Product::new());
    product.stage("cli@1.1.0", "");
    product.stage("agent-server@1.1.0", "");
    for line in [
        "promote qa cli@1.1.0",
        "record bad cli@1.1.0 agent-server@1.1.0 --reason crash",
        "promote alpha agent-server@1.1.0",
        "amend cli@1.1.0 --critical",
        "halt stable agent-server",
        "channel delete qa",
    ] {
        product.ok(line);
        assert_eq!(product.json("status")["signing_problem"], json!(null), "{line}");
    }
}
