//! Held releases, support windows, and counts that say what is unknown.

use serde_json::json;

use crate::support::{Machine, Product, Server, eventually, xml_values};

const MANIFEST: &str = "/feeds/alpha/update-manifest.xml";

/// The extension 1.1.0 needs the server 1.1.0, and is held while 1.0.0 is in the field.
fn holding(config: &str) -> Product {
    let product = Product::with(config);
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0.0", "");
    product.stage("agent-server@1.1.0", "");
    product.stage("extension@1.1.0", "--requires 'agent-server >=1.1'");
    product.ok("ship alpha extension@1.1.0 agent-server@1.1.0");
    product
}

/// An update check as Chromium sends it, which encodes the update URL data twice.
fn check(id: &str, data: &str) -> String {
    let encode = |text: &str| {
        String::from_iter(text.bytes().map(|byte| {
            if byte.is_ascii_alphanumeric() || byte == b'.' {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        }))
    };
    let x = encode(&format!("id={id}&v=1.0.0&installsource=notfromwebstore&uc&ap={}", encode(data)));
    format!("{MANIFEST}?os=linux&arch=x64&prodversion=140.0.0.0&x={x}")
}

/// The server and the extension that a client gets which does not say what it runs.
fn offered_to_all(product: &Product) -> [String; 2] {
    let server = product.serve();
    let appcast = server.text("/feeds/alpha/agent-server/appcast.xml");
    [
        xml_values(&appcast, "version", None).remove(0),
        offer(&server, &format!("{MANIFEST}?platform=linux-x64")),
    ]
}

fn offer(server: &Server, url: &str) -> String {
    xml_values(&server.text(url), "updatecheck", Some("version")).first().cloned().unwrap_or("-".to_owned())
}

#[test]
fn a_held_release_goes_to_those_that_show_that_it_fits_and_to_all_once_the_field_is_clear() {
    let product = holding("");
    let server = product.serve();
    let id = product.key("extension", "extension_id");
    for data in
        ["have=agent-server@1.1.0", "agent-server@1.1.0", "mine=1&have=cli@1.0.0,agent-server@1.2.0+7"]
    {
        assert_eq!(offer(&server, &check(&id, data)), "1.1.0", "{data}");
    }
    for data in ["", "have=agent-server@1.0.0", "have=cli@1.0.0", "have=agent-server", "%%%"] {
        assert_eq!(offer(&server, &check(&id, data)), "-", "{data}");
    }
    assert_eq!(offer(&server, &format!("{MANIFEST}?have=agent-server@1.1.0")), "1.1.0");
    assert_eq!(offer(&server, MANIFEST), "1.0.0");
    product
        .ok("explain alpha extension --platform linux-x64")
        .says("it is held while agent-server 1.0.0 is in the field");
    product.ok("status").says("1.1.0 (held)");
    assert_eq!(product.json("resolve alpha --platform linux-x64")["components"][1]["version"], "1.1.0");

    product.refusal("retire alpha extension@1.0.0", "still_offered");
    product.ok("retire alpha agent-server@1.0.0").says("no longer hold extension@1.1.0");
    server.sync(&product);
    assert_eq!(offer(&server, MANIFEST), "1.1.0");

    product.ok("retire alpha extension@1.0.0");
    product.ok("retire alpha 'agent-server <1.1' --undo").says("hold extension@1.1.0");
    server.sync(&product);
    assert_eq!(offer(&server, MANIFEST), "1.0.0");
    assert_eq!(product.json("status")["channels"][0]["components"][3]["field"], json!(["1.0.0", "1.1.0"]));
}

#[test]
fn nothing_lets_a_held_release_out_without_saying_so() {
    let product = holding("");
    product.refusal("promote alpha extension@1.1.0", "skew");
    product.stage("browser@1.0.0", "--bundles extension@1.1.0");
    product.refusal("promote alpha browser@1.0.0", "skew");

    product.stage("extension@1.2.0", "--requires 'agent-server >=1.1'");
    product.ok("ship alpha extension@1.2.0");
    product.ok("rollback alpha extension --rescue");
    let server = product.serve();
    assert_eq!(offer(&server, MANIFEST), "1.0.0");
    assert_eq!(offer(&server, &format!("{MANIFEST}?have=agent-server@1.1.0")), "1.2.0.1");

    product.stage("extension@1.3.0", "--requires 'agent-server >=1.1'");
    product.ok("ship alpha extension@1.3.0");
    product.ok("promote alpha extension@1.3.0 --accept-skew 'they can wait'");
    server.sync(&product);
    assert_eq!(offer(&server, MANIFEST), "1.3.0");
}

#[test]
fn an_installer_that_manages_only_the_server_does_not_get_one_that_is_held() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0.0", "--requires 'agent-server <2'");
    product.stage("extension@2.0.0", "");
    product.stage("agent-server@2.0.0", "");
    product.ok("ship alpha agent-server@2.0.0 extension@2.0.0").says("with agent-server@2.0.0 held");
    let server = product.serve();
    let mut machine = Machine::new(&product, &format!("http://{}", server.address));
    machine.origin.components = ["agent-server".parse().unwrap()].into();
    machine.origin.platform = "linux-x64".parse().ok();
    assert_eq!(machine.install().unwrap().changes[0].to, "1.0.0".parse().ok());
}

#[test]
fn a_window_stays_open_while_too_many_run_the_version_and_then_says_whom_it_leaves() {
    let product = holding(
        "[policy.alpha]\nhalt_min_installs = 10\n[policy.alpha.support.agent-server]\nfor = '1s'\nuntil_below = 20",
    );
    let server = product.serve();
    let poll = |id: u32, version: &str| {
        server.text(&format!("/feeds/alpha/agent-server/appcast.xml?id={id}&have=agent-server@{version}"))
    };
    (0..10).for_each(|id| drop(poll(id, if id < 3 { "1.0.0" } else { "1.1.0" })));
    server.text("/feeds/alpha/agent-server/appcast.xml?id=silent");
    eventually("the counts arrived", || product.json("fleet alpha")["channels"][0]["installs"] == 11);
    product.ok("tick").says("under 20% of installs to run agent-server@1.0.0, which now has 3 of the 10");

    (1..3).for_each(|id| drop(poll(id, "1.1.0")));
    product.tick_until("the window closed", || !product.summaries("retire").is_empty());
    let left = "1 of the 10 installs that name their version, with 1 unknown";
    assert!(product.summaries("retire")[0].contains(&format!("leaving behind {left}")));
    product.ok("status").says(&format!("a retired agent-server is run by {left}"));
    product.ok("fleet alpha").says("1.0.0 (retired)").says("agent-server 1,");
    let left_behind = format!("{MANIFEST}?have=agent-server@1.0.0");
    server.sync(&product);
    assert_eq!([offer(&server, &left_behind), offer(&server, MANIFEST)], ["1.0.0", "1.1.0"]);
}

#[test]
fn a_plan_says_how_many_installs_are_unknown_and_a_machine_counts_once() {
    let product = holding("");
    let server = product.serve();
    let id = product.key("extension", "extension_id");
    let browse = |number: u32, data: &str| {
        let cookie = format!("flotilla-install={number:032x}");
        assert_eq!(server.send("GET", &check(&id, data), &[("cookie", &cookie)], &[]).status, 200);
    };
    let installs = || product.json("fleet alpha")["channels"][0]["installs"].clone();
    (0..30).for_each(|number| browse(number, ""));
    server.text("/feeds/alpha/agent-server/appcast.xml?id=laptop&have=agent-server@1.0.0");
    eventually("the counts arrived", || installs() == 31);
    product.ok("retire alpha agent-server@1.0.0 --dry-run").says("strands 1").says("31 of them are unknown");

    browse(0, "id=laptop");
    eventually("the cookie and the id were linked", || installs() == 30);
    product
        .ok("retire alpha agent-server@1.0.0 --dry-run")
        .says("29 of them are unknown, as they have not named their version of agent-server");
}

#[test]
fn a_halt_and_a_resumption_leave_a_held_release_as_it_was() {
    let product = holding("");
    product.ok("halt alpha");
    product.ok("resume alpha");
    product.ok("status").says("1.1.0 (held)");
    assert_eq!(offered_to_all(&product), ["1.1.0", "1.0.0"]);
}

#[test]
fn accepting_skew_frees_a_release_that_is_held_and_is_recorded() {
    let product = holding("");
    product.ok("ship alpha extension@1.1.0 --accept-skew urgent");
    assert_eq!(offered_to_all(&product), ["1.1.0", "1.1.0"]);
    product.ok("log").says("urgent");
}

#[test]
fn a_support_window_does_not_free_the_release_of_a_stopped_shipment() {
    let product = Product::with("[policy.alpha]\nsupport = { for = '3s' }");
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0.0", "");
    product.stage("agent-server@1.1.0", "");
    product.stage("extension@1.1.0", "--requires 'agent-server >=1.1'");
    product.stage("cli@1.0.0", "");
    product.ok("ship alpha extension@1.1.0 agent-server@1.1.0 cli@1.0.0");
    product.ok("halt alpha cli");
    std::thread::sleep(std::time::Duration::from_secs(3));
    product.ok("tick");
    assert_eq!(offered_to_all(&product), ["1.1.0", "1.0.0"]);
    product.ok("resume alpha");
    product.ok("tick");
    assert_eq!(offered_to_all(&product), ["1.1.0", "1.1.0"]);
}

#[test]
fn undoing_a_retirement_holds_all_that_what_comes_back_cannot_meet() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("extension@1.0.0", "--requires 'agent-server <2'");
    product.ship("agent-server@1.5.0", "");
    product.ok("retire alpha agent-server@1.0.0");
    product.ship("extension@2.0.0", "--requires 'agent-server >=1.5'");
    product.ok("retire alpha extension@1.0.0");
    product.ship("agent-server@2.0.0", "");
    product.ok("retire alpha agent-server@1.0.0 --undo");
    assert_eq!(offered_to_all(&product), ["1.5.0", "1.0.0"]);
}
