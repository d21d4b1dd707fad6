//! Once something is held or stopped, what is said of it is true, and the hinted command leads on.

use serde_json::json;

use crate::support::{Product, eventually, lacks, says};

/// agent-server@1.1.0 is recalled, and cli@1.1.0, which needs it, is still in the field.
fn with_incident() -> Product {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("cli@1.0.0", "");
    product.stage("agent-server@1.1.0", "");
    product.stage("cli@1.1.0", "--requires 'agent-server >=1.1'");
    product.ok("ship alpha agent-server@1.1.0 cli@1.1.0");
    product.ok("rollback alpha agent-server --rescue");
    product.stage("agent-server@1.1.2", "--restores 1.0.0");
    product
}

fn incidents(product: &Product) -> usize {
    let all = product.json("status")["incidents"].take();
    all.as_array().unwrap().iter().filter(|one| one["release"] == "agent-server@1.1.0").count()
}

#[test]
fn an_incident_lasts_while_its_fix_is_staged_or_held() {
    let product = with_incident();
    product.ok("status").says("1.1.2 is only staged");
    let refusal = product.unchanged(3, "promote alpha agent-server@1.1.2");
    refusal.says("hint: clients on the recalled release are waiting");
    lacks(&refusal.err, "flotilla ship");

    product.ok("ship alpha agent-server@1.1.2");
    assert_eq!(incidents(&product), 1);
    let now = "promote alpha agent-server@1.1.2 --accept-skew REASON";
    product.ok("status").says(&format!("to send it to them all now, run: flotilla {now}"));
    product.ok(now);
    assert_eq!((incidents(&product), product.on_alpha("agent-server").as_str()), (0, "1.1.2"));
}

/// The command that ends the first line of an incident in `status`.
fn hinted_fix(product: &Product, channel: &str) -> String {
    let status = product.ok(&format!("status {channel}")).out;
    let line = status.lines().find(|line| line.starts_with("Incident")).unwrap();
    line.split_once("run: flotilla ").unwrap_or_else(|| panic!("{status}")).1.to_owned()
}

#[test]
fn the_fix_of_an_incident_keeps_to_its_platforms_and_is_never_a_stopped_release() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    product.release("cli@1.1.0", "");
    for channel in ["alpha", "stable"] {
        product.ok(&format!("rollback {channel} cli --rescue --platform windows-x64"));
    }
    product.stage("cli@1.1.1", "--restores 1.0.0");
    product.ok(&format!("{} --percent 10", hinted_fix(&product, "alpha")));
    assert_eq!(hinted_fix(&product, "alpha"), "rollout alpha cli@1.1.1 --platform windows-x64 --percent 100");
    product.ok("rollback alpha cli@1.1.1");
    lacks(&product.ok("status stable").out, "promote stable cli@1.1.1");

    product.stage("cli@1.1.2", "--restores 1.0.0");
    for channel in ["alpha", "stable"] {
        product.ok(&hinted_fix(&product, channel));
        let offered = ["windows-x64", "linux-x64"].map(|platform| product.offered(channel, "cli", platform));
        assert_eq!(offered, ["1.1.2", "1.1.0"]);
    }
    assert_eq!(product.json("status")["incidents"], json!([]));
}

#[test]
fn a_rescue_above_a_held_release_asks_for_the_code_of_that() {
    let product = with_breaking_change();
    product.stage("cli@2.1.0", "--requires 'agent-server >=2'");
    product.ok("ship alpha cli@2.1.0");
    product.ok("rollback alpha cli@2.1.0 --rescue").says("go down from cli@2.1.0 to 2.0.0");
    assert_eq!(product.json("status")["incidents"][0]["restores"], "2.0.0");
}

/// Both second releases are held, and every client has the bridge, cli@1.5.0.
fn with_breaking_change() -> Product {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("cli@1.0.0", "--requires 'agent-server <2'");
    product.stage("agent-server@2.0.0", "");
    product.stage("cli@1.5.0", "--requires 'agent-server <3'");
    product.stage("cli@2.0.0", "--requires 'agent-server >=2'");
    product.ok("ship alpha agent-server@2.0.0 cli@2.0.0");
    product
}

#[test]
fn only_the_retirement_that_can_come_next_is_hinted() {
    let product = with_breaking_change();
    lacks(&product.unchanged(3, "promote alpha agent-server@2.0.0").err, "flotilla ship ");
    product.unchanged(3, "promote alpha cli@2.0.0").says("run: flotilla shipments");
    for _ in ["cli", "agent-server"] {
        let waiting = product.ok("shipments");
        assert_eq!(waiting.out.matches("run: flotilla retire").count(), 1, "{}", waiting.out);
        let (_, rest) = waiting.out.split_once("run: flotilla retire").unwrap();
        product.ok(&format!("retire {}", rest.lines().next().unwrap())).says("at once to 100% of them");
    }
    assert_eq!(product.on_alpha("cli"), "2.0.0");
}

#[test]
fn a_held_release_is_called_so_wherever_it_is_listed() {
    let product = with_breaking_change();
    let ages = product.json("status alpha")["channels"][0]["releases"].take();
    let standing = |release| {
        ages.as_array().unwrap().iter().find(|one| one["release"] == release).unwrap()["standing"].clone()
    };
    assert_eq!([standing("agent-server@2.0.0"), standing("agent-server@1.0.0")], ["held", "live"]);
    let listed = product.ok("releases agent-server").out;
    says(&listed, "held");
    lacks(&listed, "superseded");
    product.ok("diff alpha stable").says("2.0.0 (held)");
    product.ok("status").says("and not to flotilla-install");
    product
        .ok("explain alpha agent-server --platform linux-x64 --have cli@1.5.0")
        .says("flotilla-install does not take 2.0.0");
}

#[test]
fn a_plan_counts_the_installers_that_take_a_whole_set() {
    let product = with_breaking_change();
    let server = product.serve();
    let have = json!({ "agent-server": "1.0.0", "cli": "1.5.0" });
    let body = json!({ "id": "one", "channel": "alpha", "platform": "linux-x64", "have": have });
    assert!(server.send("POST", "/v1/check-in", &[], body.to_string().as_bytes()).status < 300);
    eventually("it is counted", || product.json("fleet alpha")["channels"][0]["installs"] == 1);
    product.ok("retire alpha cli@1.0.0 --dry-run").says("of 1 known installs, it moves 1, strands 0");
}

#[test]
fn a_stopped_shipment_has_one_way_on_for_all_its_platforms() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0", "");
    product.stage("agent-server@1.1.0", "");
    product.stage("extension@1.1", "");
    product.ok("ship alpha agent-server@1.1.0 extension@1.1 --ramp 50:1h,100");
    product.ok("halt alpha");
    let stopped = product.ok("shipments").out;
    for once in [
        "someone to resume or cancel it",
        "flotilla cancel",
        "flotilla resume alpha agent-server@1.1.0 extension@1.1",
    ] {
        assert_eq!(stopped.matches(once).count(), 1, "{stopped}");
    }
    product.ok("rollback alpha agent-server@1.1.0 --rescue");
    lacks(&product.ok("shipments").out, "flotilla resume");
}

#[test]
fn a_second_rollout_is_told_each_way_to_end_the_first() {
    for verb in ["rollout", "halt", "rollback"] {
        let product = Product::new();
        product.ship("cli@1.0.0", "");
        product.stage("cli@1.1.0", "");
        product.stage("cli@1.2.0", "");
        product.ok("promote alpha cli@1.1.0 --percent 50");
        let goal = "promote alpha cli@1.2.0 --percent 5";
        let refusal = product.unchanged(3, goal).err;
        let (_, rest) = refusal.split_once(&format!("run: flotilla {verb} ")).unwrap();
        product.ok(&format!("{verb} {}", rest.lines().next().unwrap()));
        product.ok(goal);
    }
}

#[test]
fn a_freeze_hides_neither_a_way_of_several_steps_nor_a_doomed_schedule() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("cli@1.0.0", "");
    product.ship("agent-server@1.5.0", "");
    product.ok("halt alpha agent-server");
    product.stage("extension@2.0", "--requires 'agent-server >=1.5'");
    product.stage("cli@1.1.0", "");
    let scheduled = product.json("promote alpha cli@1.1.0 --at 2098-01-01")["proposal"].take();
    product.configure("[policy.alpha]\nfreeze = [{ from = '2020-01-01', until = '2099-01-01' }]");
    product.ok("apply");
    product
        .unchanged(3, "promote alpha extension@2.0")
        .says("wait for the freeze to end at 2099-01-01T00:00:00Z; then it depends on agent-server@1.5.0")
        .says("flotilla resume alpha agent-server@1.5.0");
    let id = scheduled.as_str().unwrap();
    product.ok("status").says(&format!("Blocked: {id} will be void at its time, since alpha is frozen"));
}

#[test]
fn a_halt_on_one_platform_names_it() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.ok("halt alpha cli --platform windows-x64");
    product.ok("status").says("Halted: cli@1.1.0 on alpha [windows-x64] waits");
}

#[test]
fn a_halt_that_cannot_reach_the_plane_is_pointed_to_the_store() {
    let product = Product::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = product.command(&format!("halt alpha --server http://{closed}"));
    let token = product.ok("token create one --role manager").out;
    crate::support::Run::of(command.env("FLOTILLA_TOKEN", token.trim())).exits(1).says("without --server");
}
