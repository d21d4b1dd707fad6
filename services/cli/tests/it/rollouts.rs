//! Rollouts, fleet counts, automatic halts and `explain`, through real servers.

use serde_json::{Value, json};

use crate::support::{Mock, Product, Server, Team, eventually, xml_values};

const CLI: &str = "/feeds/alpha/cli/version.txt";
const MAC: &str = "/feeds/alpha/browser/macos-arm64/appcast.xml";

fn rolling(product: &Product, component: &str, flags: &str) -> crate::support::Run {
    product.ship(&format!("{component}@1.0.0"), "");
    product.stage(&format!("{component}@1.1.0"), "");
    product.ok(&format!("promote alpha {component}@1.1.0 {flags}"))
}

fn report(server: &Server, id: &str, outcome: &str) -> u16 {
    let body =
        json!({ "id": id, "channel": "alpha", "component": "cli", "version": "1.1.0", "outcome": outcome });
    server.send("POST", "/v1/report", &[], body.to_string().as_bytes()).status
}

#[test]
fn replicas_and_explain_agree_on_a_cohort_and_no_shared_cache_may_keep_it() {
    let product = Product::new();
    rolling(&product, "cli", "--percent 50").says("is placed by ?id=; without one it gets the baseline");
    let (one, other, mut inside) = (product.serve(), product.serve(), 0);
    for id in 0..20 {
        let url = format!("{CLI}?id=install-{id}");
        let reply = one.get(&url);
        assert_eq!((reply.header("cache-control"), reply.text()), ("private, no-cache", other.text(&url)));
        assert_eq!(
            product.json(&format!("explain {url}"))["feeds"][0]["decisions"][0]["offer"],
            reply.text()
        );
        inside += usize::from(reply.text() == "1.1.0");
    }
    assert!((3..=17).contains(&inside), "{inside}");
    assert!((0..20).all(|_| one.text(CLI) == "1.0.0"));
    assert!(one.get("/download/alpha/cli/linux-x64").header("location").contains("/1.0.0/"));

    let then = jiff::Timestamp::now();
    product.ok("rollout alpha cli --percent 100");
    one.sync(&product);
    assert_eq!(one.text(CLI), "1.1.0");
    product.run("explain /v1/resolve?channel=alpha").exits(2).says("flotilla resolve CHANNEL");
    product
        .ok(&format!("explain alpha cli --platform linux-x64 --at {then}"))
        .says("offered 1.0.0")
        .says("sent nothing to place it by");
}

#[test]
fn sparkle_without_an_id_opens_its_own_groups_and_winsparkle_waits() {
    let product = Product::new();
    rolling(&product, "browser", "--percent 14").says("opens none of its 7 phased groups");
    let server = product.serve();
    assert_eq!(xml_values(&server.text(MAC), "version", None), ["1.0.0"]);
    for (percent, groups) in [(15, 1), (50, 3), (99, 6)] {
        product.ok(&format!("rollout alpha --percent {percent}")).says(&format!("opens {groups} of its 7"));
        server.sync(&product);
        let feed = server.text(MAC);
        let interval: i64 = xml_values(&feed, "phasedRolloutInterval", None)[0].parse().unwrap();
        let date = jiff::fmt::rfc2822::parse(&xml_values(&feed, "pubDate", None)[0]).unwrap().timestamp();
        let age = jiff::Timestamp::now().duration_since(date).as_secs();
        assert_eq!((0..7).filter(|group| age >= interval * group).count(), groups);
        assert!(!server.text(&MAC.replace("macos-arm64", "windows-x64")).contains("1.1.0"));
    }
}

#[test]
fn an_address_places_a_client_only_if_configured_and_vouched_for() {
    let product = Product::new();
    rolling(&product, "cli", "--percent 50");
    let server = product.serve();
    let from = |hops: &str| server.send("GET", CLI, &[("x-forwarded-for", hops)], &[]);
    let inside =
        || Vec::from_iter((1..30).filter(|host| from(&format!("203.0.113.{host}")).text() == "1.1.0"));
    assert_eq!(inside(), [0; 0]);

    crate::support::replace_in(
        &product.path("flotilla.toml"),
        "channels =",
        "trusted_proxies = ['127.0.0.0/8']\ncohort_by_address = true\nchannels =",
    );
    product.ok("apply");
    server.sync(&product);
    let placed = inside();
    assert!((5..25).contains(&placed.len()) && placed == inside(), "{placed:?}");
    let outsider = (1..30).find(|host| !placed.contains(host)).unwrap();
    let forged = from(&format!("203.0.113.{}, 203.0.113.{outsider}", placed[0]));
    assert_eq!((forged.text().as_str(), forged.header("cache-control")), ("1.0.0", "private, no-cache"));
}

#[test]
fn two_admin_planes_take_each_step_of_a_ramp_once() {
    let product = Product::new();
    let _planes = [Team::plane(&product), Team::plane(&product)];
    rolling(&product, "cli", "--ramp 1:1s,10:1s,50:1s,100");
    eventually("the ramp ended", || product.on_alpha("cli") == "1.1.0");
    assert_eq!(
        product.summaries("ramp"),
        [10, 50, 100].map(|percent| format!(
            "ramp cli@1.1.0 to {percent}% on alpha, by time, as too few installs can give evidence"
        ))
    );
}

#[test]
fn failures_on_two_replicas_add_up_to_a_halt_with_its_evidence_and_a_webhook() {
    let (receiver, product) = (Mock::start(|_, _, _| (204, String::new())), Product::new());
    product.write(".flotilla/keys/webhook-pager.key", "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=");
    product.configure(&format!(
        "[policy.alpha]\nhalt_failure_percent = 20\nhalt_min_installs = 10\napprovals = 1\n[webhooks.pager]\nurl = '{}'\nactions = ['halt']",
        receiver.url
    ));
    product.ok("apply");
    product.ok(&product.staging_all("cli@1.1.0"));
    product.ok("promote alpha cli@1.1.0 --break-glass test");
    let servers = [Team::plane(&product), product.serve()];
    for id in 0..10 {
        assert_eq!(
            report(&servers[id % 2], &format!("secret-{id}"), if id < 2 { "failed" } else { "installed" }),
            204
        );
    }
    eventually("the webhook came", || !receiver.heard().is_empty());
    assert_eq!(
        product.summaries("halt"),
        ["halt cli@1.1.0 on alpha, automatically: 2 of 10 installs (20.0%) reported failure"]
    );
    let told: Value = serde_json::from_slice(&receiver.heard()[0].body).unwrap();
    assert_eq!(told["data"]["entry"]["events"][1]["alarm"]["symptom"]["rate"]["affected"], 2);

    let slots = std::fs::read_dir(product.path(".flotilla/store/fleet")).unwrap();
    let files = slots.map(|slot| std::fs::read(slot.unwrap().path()).unwrap());
    let unpacked = files.flat_map(|bytes| zstd::decode_all(&bytes[..]).unwrap_or(bytes));
    let stored = String::from_utf8(unpacked.collect()).unwrap();
    assert!(!stored.contains("secret") && !stored.contains("127.0.0.1"));
}

#[test]
fn fleet_shows_adoption_and_plans_count_who_is_moved_stranded_and_exposed() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("agent-server@1.1.0", "");
    product.ship("cli@1.0.0", "");
    let server = product.serve();
    for id in 0..10 {
        let minor = u8::from(id >= 3);
        server
            .text(&format!("{CLI}?id={id}&platform=linux-x64&have=cli@1.0.0&have=agent-server@1.{minor}.0"));
    }
    server.get(server.get("/download/alpha/cli/linux-x64").header("location"));
    let fleet = || product.json("fleet alpha")["channels"][0].clone();
    eventually("the counts arrived", || {
        fleet()["installs"] == 10 && fleet()["releases"][2]["downloads"] == 1
    });
    assert_eq!(
        fleet()["combinations"][0],
        json!({ "have": { "agent-server": "1.1.0", "cli": "1.0.0" }, "installs": 7, "problem": null })
    );
    product.ok("fleet").says("7 (70.0%)");

    product.stage("cli@1.1.0", "--requires 'agent-server >=1.1'");
    product
        .ok("promote alpha cli@1.1.0 --accept-skew test --dry-run")
        .says("of 10 known installs, it moves 7, strands 0 and exposes 3");
    product.ok("retire alpha agent-server@1.0.0 --dry-run").says("strands 3");
}

#[test]
fn bad_reports_are_refused_by_name() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    let server = product.serve();
    assert_eq!(
        [
            report(&server, "a", "failed"),
            report(&server, "a", "exploded"),
            report(&server, &"a".repeat(5000), "failed")
        ],
        [400, 400, 413]
    );
    assert_eq!(server.get("/v1/report").status, 405);
}

#[test]
fn a_rollout_does_not_widen_once_the_channel_before_has_stopped_the_release() {
    let product = Product::new();
    product.stage("cli@1.0.0", "");
    product.ok("promote alpha cli@1.0.0 --percent 0");
    product.unchanged(3, "promote stable cli@1.0.0").says("is at 0% on alpha");
    product.ok("rollout alpha --percent 100");
    product.ok("promote stable cli@1.0.0 --percent 10");
    product.ok("halt alpha");
    product.unchanged(3, "rollout stable --percent 50").says("stopped cli@1.0.0 on alpha");
    product.unchanged(3, "promote stable cli@1.0.0");
    product.ok("rollout stable --percent 5");
    product.unchanged(3, "rollout stable --percent 100").says("stopped cli@1.0.0 on alpha");
    product.unchanged(3, "rollout stable --ramp 5:1h,100").says("stopped cli@1.0.0 on alpha");
    product.ok("rollout stable --percent 50 --skip-order 'alpha only'");
}

#[test]
fn the_fleet_shows_the_whole_set_that_an_install_last_named() {
    let product = Product::new();
    rolling(&product, "cli", "");
    product.ship("agent-server@1.0.0", "");
    let server = product.serve();
    let check_in = |id: &str, have: Value| {
        let body = json!({ "id": id, "channel": "alpha", "platform": "linux-x64", "have": have });
        server.send("POST", "/v1/check-in", &[], body.to_string().as_bytes()).status
    };
    assert_eq!(check_in("", json!({})), 400);
    assert_eq!(check_in("one", json!({ "cli": "soon" })), 400);
    assert_eq!(check_in("one", json!({ "cli": "1.1.0", "agent-server": "1.0.0" })), 204);
    assert_eq!(check_in("one", json!({ "cli": "1.0.0", "unheard-of": "1.0.0" })), 204);
    // An installer that sends only reports has gone back to a version that it does not name.
    assert_eq!([report(&server, "two", "installed"), report(&server, "two", "failed")], [204; 2]);

    let fleet = || product.json("fleet alpha")["channels"][0].clone();
    eventually("both are counted", || fleet()["installs"] == 2 && fleet()["releases"][1]["failed"] == 1);
    let running =
        |release: &Value| format!("{}@{} {}", release["component"], release["version"], release["running"]);
    let running = Vec::from_iter(fleet()["releases"].as_array().unwrap().iter().map(running)).join(", ");
    assert_eq!(running.replace('"', ""), "agent-server@1.0.0 0, cli@1.1.0 0, cli@1.0.0 1");
    product.ok("fleet alpha").says("By platform: unknown 1, linux-x64 1");
}
