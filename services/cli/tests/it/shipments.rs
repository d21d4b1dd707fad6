//! `ship`, `shipments`, `tick` and `cancel`, as a release manager uses them.

use serde_json::Value;

use crate::support::{Mock, Product, Team, eventually};

const NEEDS_NEW_SERVER: &str = "--requires 'agent-server >=1.1'";

/// Alpha has a server and an extension at 1.0.0. At 1.1.0 they are staged, and the extension needs that server.
fn about_to_ship(config: &str) -> Product {
    let product = Product::with(config);
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0.0", "");
    product.stage("agent-server@1.1.0", "");
    product.stage("extension@1.1.0", NEEDS_NEW_SERVER);
    product
}

fn waits_for(product: &Product) -> String {
    product.shipment()["waits_for"].as_str().unwrap_or_default().to_owned()
}

fn is_done(product: &Product) -> bool {
    product.shipment()["state"] == "done"
}

#[test]
fn a_shipment_takes_the_way_that_it_showed_with_only_ticks() {
    let product = about_to_ship("[policy.alpha]\nramp = '10:1s,100'\nsupport = { for = '3s' }");
    let ship = "ship alpha extension@1.1.0 agent-server@1.1.0";
    let way = product.unchanged(0, &format!("{ship} --dry-run --json")).json()["plan"]["way"].take();
    let way = Vec::from_iter(way.as_array().unwrap().iter().map(|step| step["summary"].as_str().unwrap()));
    assert_eq!(
        way,
        [
            "promote agent-server@1.1.0 to alpha at 10%",
            "ramp agent-server@1.1.0 to 100% on alpha",
            "promote extension@1.1.0 to alpha at 10%, with extension@1.1.0 held",
            "ramp extension@1.1.0 to 100% on alpha",
            "retire agent-server@1.0.0 on alpha as its support ends; no longer hold extension@1.1.0",
        ]
    );
    product
        .ok(ship)
        .says("nothing is judging rollouts")
        .says("waits for the time to take agent-server@1.1.0 to 100%");
    assert_eq!(
        (product.rolling("agent-server").as_str(), product.on_alpha("extension").as_str()),
        ("1.1.0 at 10", "1.0.0")
    );
    product.ok("status").says("no admin plane or tick has run yet");

    product.tick_until("it arrived", || is_done(&product));
    assert_eq!(product.on_alpha("extension"), "1.1.0");
    assert_eq!(product.summaries("ramp").len(), 2);
    assert!(product.summaries("retire")[0].contains("an unknown number of installs"));
    assert!(product.json("status")["ticking_problem"].is_null());
    product.unchanged(0, ship).says("Nothing to change.");
}

#[test]
fn two_planes_and_many_ticks_take_each_step_once() {
    let product = about_to_ship("[policy.alpha]\nramp = '10:1s,50:1s,100'\nsupport = { for = '1s' }");
    let _planes = [Team::plane(&product), Team::plane(&product)];
    product.ok("ship alpha extension@1.1.0 agent-server@1.1.0");
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| product.tick_until("it arrived", || is_done(&product)));
        }
    });
    let counts = ["promote", "ramp", "ship"].map(|action| product.summaries(action).len());
    assert_eq!(counts, [2 + 2, 4, 2]);
    let waits = product.summaries("wait");
    assert_eq!(waits.len(), std::collections::BTreeSet::from_iter(&waits).len(), "{waits:#?}");
}

#[test]
fn it_is_approved_once_and_then_waits_out_a_soak() {
    let team = Team::new("[policy.stable]\napprovals = 1\nsoak = '4s'\nramp = '50:1s,100'");
    team.ship("cli@1.0.0");
    team.refused("ci", "ship stable cli@1.0.0", "forbidden");
    team.product.refusal("ship stable cli@1.0.0", "needs_approval");
    let proposal = team.propose("alice", "ship stable --from alpha");
    assert_eq!(team.json("guest", "shipments")["shipments"], Value::Array(Vec::new()));
    team.ok("bob", &format!("approve {proposal}")).says("promote cli@1.0.0 to stable at 50%");
    eventually("it arrived", || team.on_stable("cli") == "1.0.0");
    assert_eq!(team.product.summaries("propose").len(), 1);
}

#[test]
fn a_token_ships_only_its_own_components_and_bridges_count() {
    let mut team = Team::of(about_to_ship(""));
    team.issue("root", "extension-team", "--role manager --component extension");
    team.refused("extension-team", "ship alpha extension@1.1.0", "forbidden");
    team.ok("alice", "ship alpha extension@1.1.0").says("it also ships agent-server@1.1.0");
}

#[test]
fn a_halt_stops_all_of_it_resume_continues_it_and_cancel_ends_it() {
    let product = about_to_ship("");
    product.ship("cli@1.0.0", "");
    product.stage("cli@1.1.0", "");
    product.ok("ship alpha extension@1.1.0 agent-server@1.1.0 cli@1.1.0 --ramp 10:2s,50:1h,100");
    product.ok("halt alpha cli").says("resume continues it");
    std::thread::sleep(std::time::Duration::from_secs(2));
    product.unchanged(0, "tick").says("waits for someone to resume or cancel it");
    assert_eq!(product.shipment()["state"], "stopped");
    assert_eq!(product.rolling("agent-server"), "1.1.0 at 10");
    product.refusal("ship alpha cli@1.1.0", "stopped");

    product.ok("resume alpha");
    product.tick_until("both ramps went on", || {
        product.rolling("cli") == "1.1.0 at 50" && product.rolling("agent-server") == "1.1.0 at 50"
    });
    let id = product.shipment()["id"].as_str().unwrap().to_owned();
    product.ok(&format!("cancel {id}")).says("the ramp of cli@1.1.0 ends at 50%");
    assert_eq!(
        (&product.shipment()["state"], &product.shipment()["end"]),
        (&"stopped".into(), &"cancelled".into())
    );
    product.ok("rollout alpha agent-server --percent 100");
    product.unchanged(0, "tick");
    assert_eq!(product.on_alpha("extension"), "1.0.0");
}

#[test]
fn a_halt_of_what_has_yet_to_be_offered_stops_its_shipment() {
    let product = about_to_ship("");
    product.ok("ship alpha extension@1.1.0 agent-server@1.1.0 --ramp 10:1h,100");
    product.ok("halt alpha extension@1.1.0");
    product.ok("rollout alpha agent-server --percent 100");
    product.unchanged(0, "tick");
    assert_eq!(product.rolling("extension"), "-");
    product.ok("resume alpha extension@1.1.0");
    product.ok("tick");
    assert_eq!(product.rolling("extension"), "1.1.0 at 10");
}

#[test]
fn a_bare_halt_or_rollback_takes_all_that_a_shipment_has_promoted() {
    for stop in ["halt alpha", "rollback alpha"] {
        let product = about_to_ship("");
        product.ok("ship alpha extension@1.1.0 agent-server@1.1.0");
        product.ok(stop);
        assert_eq!([product.on_alpha("agent-server"), product.on_alpha("extension")], ["1.0.0"; 2], "{stop}");
    }
}

#[test]
fn the_next_shipment_takes_over_what_it_replaces_and_leaves_the_rest() {
    let product = about_to_ship("[policy.alpha]\nramp = '10:1h,100'");
    product.ok("ship alpha extension@1.1.0 agent-server@1.1.0");
    product.stage("agent-server@1.2.0", "");
    product.ok("ship alpha agent-server@1.2.0 --ramp 20:1s,50:1s,100").says("it takes over from s");
    assert_eq!(product.rolling("agent-server"), "1.2.0 at 20");
    product.tick_until("the extension set out", || product.rolling("extension") == "1.1.0 at 10");
    assert_eq!(product.on_alpha("agent-server"), "1.2.0");
}

#[test]
fn a_channel_waits_for_the_one_before_and_a_refusal_says_to_ship_there() {
    let product = about_to_ship("[policy.alpha]\nramp = '10:2s,100'");
    let advice = product.follow("ship stable agent-server@1.1.0", "channel_order");
    assert_eq!(advice, ["ship alpha agent-server@1.1.0", "ship stable agent-server@1.1.0"]);
    assert!(waits_for(&product).contains("has yet to finish its ramp on alpha"), "{}", waits_for(&product));
    product.tick_until("it reached stable", || {
        product.offered("stable", "agent-server", "linux-x64") == "1.1.0"
    });
}

#[test]
fn a_freeze_is_waited_out_and_not_refused() {
    let until = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(48);
    let day = |at: jiff::Timestamp| at.strftime("%Y-%m-%dT%H:%M:00Z").to_string();
    let product = about_to_ship("");
    product.configure(&format!(
        "[[policy.alpha.freeze]]\nfrom = '2020-01-01T00:00:00Z'\nuntil = '{}'",
        day(until)
    ));
    product.ok("apply");
    product.ok("ship alpha agent-server@1.1.0").says("alpha is frozen");
    assert_eq!(product.shipment()["until"], day(until));
    assert_eq!(product.on_alpha("agent-server"), "1.0.0");
}

#[test]
fn only_the_files_that_were_agreed_to_are_shipped() {
    let product = about_to_ship("");
    product.ok(&format!("{} {NEEDS_NEW_SERVER}", product.staging("cli@1.0.0", &["linux-x64"])));
    product.ok("ship alpha agent-server@1.1.0 cli@1.0.0 --partial --ramp 10:1s,100");
    product.ok(&format!("{} {NEEDS_NEW_SERVER}", product.staging("cli@1.0.0", &["windows-x64"])));
    product.tick_until("the CLI was offered", || product.on_alpha("cli") == "1.0.0");
    assert_eq!(product.offered("alpha", "cli", "windows-x64"), "-");
}

#[test]
fn a_refusal_for_skew_points_to_a_ship_that_works() {
    let product = about_to_ship("");
    let refused = product.unchanged(3, "promote alpha extension@1.1.0 agent-server@1.1.0");
    assert_eq!(refused.hinted_command(), "ship alpha extension@1.1.0 agent-server@1.1.0");
    let shipped = product.ok(&refused.hinted_command());
    product.ok(&shipped.hinted_command());
    product.ok("tick");
    assert!(is_done(&product));
}

#[test]
fn a_plain_ramp_and_a_scheduled_change_run_on_ticks_and_are_listed() {
    let product = about_to_ship("");
    product.stage("cli@1.0.0", "");
    product.ok("promote alpha agent-server@1.1.0 --ramp 10:1s,50:1h,100");
    product.ok("promote alpha cli@1.0.0 --at 3s");
    let listed = product.json("shipments")["shipments"].take();
    assert_eq!([&listed[0]["state"], &listed[1]["state"]], ["waiting"; 2]);
    product.tick_until("both went on", || {
        product.on_alpha("cli") == "1.0.0" && product.rolling("agent-server") == "1.1.0 at 50"
    });
    product.ok(&format!("cancel {}", listed[0]["id"].as_str().unwrap()));
    product.ok("shipments").says("No shipment is waiting.");
}

#[test]
fn a_tick_tells_webhooks_what_a_shipment_waits_for() {
    let receiver = Mock::start(|_, _, _| (204, String::new()));
    let product = about_to_ship(&format!("[webhooks.chat]\nurl = '{}'\nactions = ['wait']", receiver.url));
    product.write(".flotilla/keys/webhook-chat.key", "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=");
    product.ok("tick");
    product.ok("ship alpha agent-server@1.1.0 --ramp 10:1h,100");
    product.ok("tick");
    product.ok("tick");
    let heard = receiver.heard();
    let told: Value = serde_json::from_slice(&heard[0].body).unwrap();
    let event = &told["data"]["entry"]["events"][0];
    assert_eq!((heard.len(), &event["until"]), (1, &product.shipment()["until"]));
    assert!(told["text"].as_str().unwrap().contains("waits for the time to take agent-server@1.1.0 to 100%"));
}

fn on_stable(product: &Product, component: &str) -> String {
    product.offered("stable", component, "linux-x64")
}

/// The server 1.1.0 is at 10% on alpha, and a shipment to stable waits for it.
fn waiting_for_alpha() -> Product {
    let product = about_to_ship("");
    product.ok("ship stable --from alpha");
    product.ok("ship alpha agent-server@1.1.0 --ramp 10:1h,100");
    product.ok("ship stable --from alpha");
    product.stage("agent-server@1.1.1", "");
    product
}

#[test]
fn a_release_that_never_reached_everyone_on_the_channel_before_does_not_go_on() {
    let backing_off =
        ["rollout alpha agent-server --percent 1", "ship alpha agent-server@1.1.1", "rollback alpha"];
    for command in backing_off {
        let product = waiting_for_alpha();
        product.ok(command);
        product.ok("tick");
        assert_eq!(on_stable(&product, "agent-server"), "1.0.0", "{command}");
        product.ok("shipments").says("nothing that is under way will end that");
    }
}

#[test]
fn a_bare_halt_of_a_shipment_that_has_offered_nothing_spares_what_everyone_has() {
    let product = waiting_for_alpha();
    product.ok("halt stable");
    let repeated = product.unchanged(0, "halt stable");
    assert_eq!(product.shipment()["state"], "stopped");
    assert_eq!(on_stable(&product, "agent-server"), "1.0.0");
    product.ok(&repeated.hinted_command());
    assert_eq!(on_stable(&product, "agent-server"), "-");
}

#[test]
fn a_shipment_that_a_higher_version_has_passed_does_not_claim_its_release() {
    let product = waiting_for_alpha();
    product.ok("promote stable agent-server@1.1.1 --skip-order hotfix --percent 1");
    product.ok("tick").says("a higher version took the place of agent-server@1.1.0 on stable");
}

#[test]
fn the_hint_of_a_stopped_shipment_continues_it() {
    let stops = [
        "halt alpha",
        "rollback alpha agent-server",
        "rollout alpha agent-server --percent 1",
        "halt alpha extension@1.1.0",
    ];
    for stop in stops {
        let product = about_to_ship("");
        product.ok("ship alpha agent-server@1.1.0 extension@1.1.0 --ramp 10:1h,100");
        product.ok(stop);
        assert_eq!(product.shipment()["state"], "stopped", "{stop}");
        product.ok(waits_for(&product).rsplit_once("run: flotilla ").unwrap().1);
        assert_eq!(product.shipment()["state"], "waiting", "{stop}");
    }
}

#[test]
fn a_halt_of_a_bad_release_does_not_stop_the_shipment_of_its_fix() {
    let product = about_to_ship("");
    product.ok("ship alpha agent-server@1.1.0");
    product.ok("ship stable agent-server@1.1.0 --ramp 10:1h,100");
    product.stage("agent-server@1.1.1", "");
    product.ok("ship alpha agent-server@1.1.1 --ramp 10:1h,100");
    product.ok("ship stable agent-server@1.1.1");
    product.ok("halt stable agent-server@1.1.0");
    product.ok("rollout alpha agent-server --percent 100");
    product.ok("tick");
    assert_eq!(on_stable(&product, "agent-server"), "1.1.1");
}

#[test]
fn a_stopped_ramp_does_not_go_on_when_its_shipment_is_replaced() {
    let product = about_to_ship("");
    product.ok("ship stable --from alpha");
    product.stage("cli@1.0.0", "");
    product.ok("ship alpha agent-server@1.1.0 cli@1.0.0");
    product.ok("ship stable --from alpha --ramp 10:2s,100");
    product.ok("halt stable cli");
    product.stage("agent-server@1.2.0", "");
    product.ok("ship alpha agent-server@1.2.0 --ramp 10:1h,100");
    product
        .ok("ship stable agent-server@1.2.0")
        .says("the ramp of agent-server@1.1.0 was stopped, and ends at 10%");
    std::thread::sleep(std::time::Duration::from_secs(2));
    product.ok("tick");
    assert_eq!(on_stable(&product, "agent-server"), "1.0.0");
}

#[test]
fn a_soak_begins_when_the_ramp_on_the_channel_before_ends() {
    let product = about_to_ship("[policy.stable]\nsoak = '1d'");
    product.ok("ship alpha agent-server@1.1.0 --ramp 10:2d,100");
    let way = product.json("ship stable agent-server@1.1.0 --dry-run")["plan"]["way"].take();
    let at: jiff::Timestamp = way[0]["at"].as_str().unwrap().parse().unwrap();
    assert_eq!(at.duration_since(jiff::Timestamp::now()).as_hours(), 71);
}
