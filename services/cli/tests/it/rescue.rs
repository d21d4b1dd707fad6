//! Moving clients that already took a bad release.

use std::io::{Cursor, Read};

use crate::support::{Product, Team, xml_values};

#[test]
fn an_extension_is_rescued_once_with_the_old_code_under_a_higher_version() {
    let product = Product::new();
    product.ship("extension@1.0", "");
    product.ship("extension@1.1", "");
    product.ok("rollback alpha");
    product.ok("rollback alpha --rescue").says("extension@1.1.0.1 holds the code of 1.0");
    product.unchanged(0, "rollback alpha --rescue");

    let (server, id) = (product.serve(), product.key("extension", "extension_id"));
    let feed = server.text(&format!("/feeds/alpha/update-manifest.xml?x=id%3D{id}%26v%3D1.1"));
    assert_eq!(xml_values(&feed, "updatecheck", Some("version")), ["1.1.0.1"]);
    let crx = server.get(&xml_values(&feed, "updatecheck", Some("codebase"))[0]).body;
    assert_eq!(flotilla_signing::verify_crx(crx.as_slice()).unwrap().key.extension_id().to_string(), id);
    let (mut zip, mut text) = (zip::ZipArchive::new(Cursor::new(crx)).unwrap(), String::new());
    ["manifest.json", "worker.js"]
        .iter()
        .for_each(|name| drop(zip.by_name(name).unwrap().read_to_string(&mut text)));
    assert!(text.contains(r#""version": "1.1.0.1""#) && text.contains("Acme 1.0'"), "{text}");

    product.unchanged(3, &product.staging_all("extension@1.1.0.1")).says("taken by a rescue");
    product
        .unchanged(3, "promote stable extension@1.1.0.1")
        .says("a rescue made elsewhere")
        .says("needs no rescue");
    product.ship("extension@1.1.1", "");
    product.ok("verify");
}

#[test]
fn contracts_take_a_rescue_for_the_release_that_it_restores() {
    let product = Product::new();
    product.ship("extension@1.0", "");
    product.ship("extension@1.1", "");
    product.ok("rollback alpha --rescue");
    product.stage("cli@1.0.0", "--requires 'extension >=1.1'");
    product.unchanged(3, "promote alpha cli@1.0.0").says("would be broken");
}

#[test]
fn baked_in_versions_are_never_relabelled_and_the_incident_stays_open_until_a_rebuild_ships() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.ok("rollback alpha --rescue").says("rebuild the code of 1.0.0 as 1.1.1 or higher");
    product.ok("status").says("Incident");
    let step = &product.json("resolve alpha --platform linux-x64 --have cli@1.1.0")["steps"][0][0];
    assert_eq!((step["version"].as_str(), step["action"].as_str()), (Some("1.0.0"), Some("downgrade")));

    product.stage("cli@1.1.1", "");
    product.ok("promote alpha cli@1.1.1 --percent 50");
    assert_eq!(product.json("status")["incidents"][0]["rebuild_as"], "1.1.1");
    product.ok("rollout alpha --percent 100");
    assert_eq!(product.json("status")["incidents"], serde_json::json!([]));
}

#[test]
fn a_rescue_and_a_wider_rollout_need_approval_and_a_retreat_does_not() {
    let team = Team::new("[policy.stable]\napprovals = 1");
    for (release, flags) in [("extension@1.0", ""), ("extension@1.1", "--percent 10")] {
        team.ship(release);
        team.ok(
            "bob",
            &format!("approve {}", team.propose("alice", &format!("promote stable {release} {flags}"))),
        );
    }
    team.propose("alice", "rollout stable --percent 20");
    team.ok("alice", "rollout stable --percent 5");
    team.ok("alice", "rollback stable");
    team.ok("bob", &format!("approve {}", team.propose("alice", "rollback stable --rescue")));
    assert_eq!(team.on_stable("extension"), "1.1.0.1");
}

#[test]
fn a_rebuild_is_taken_for_the_release_that_it_restores() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("cli@1.0.0", "--requires 'agent-server ^1'");
    product.stage("agent-server@2.0.0", "");
    product.stage("cli@2.0.0", "--requires 'agent-server ^2'");
    product.ok("promote alpha agent-server@2.0.0 cli@2.0.0 --accept-skew test");
    product.ok("rollback alpha --rescue").says("--restores 1.0.0");

    product.stage("agent-server@2.0.1", "--restores 1.0.0");
    product.stage("cli@2.0.1", "--restores 1.0.0");
    product.unchanged(3, &format!("{} --restores 2.0.0", product.staging_all("cli@2.0.1")));
    product.unchanged(3, "promote alpha agent-server@2.0.1 cli@2.0.1").says("--accept-skew REASON");
    product.ok("promote alpha agent-server@2.0.1 cli@2.0.1 --accept-skew test");
    assert_eq!(product.json("status")["incidents"], serde_json::json!([]));
    product.stage("neo-server@1.0.0", "--requires 'agent-server >=2'");
    product.unchanged(3, "promote alpha neo-server@1.0.0").says("would be broken");
}

/// Stable needs an approval, and offers extension 1.0 to everyone and 1.1 on a ramp. Returns that entry too.
fn ramping() -> (Team, u64) {
    let (team, mut entry) = (Team::new("[policy.stable]\napprovals = 1"), 0);
    for (release, flags) in [("extension@1.0", ""), ("extension@1.1", "--ramp 10:1h,100")] {
        team.ship(release);
        let proposal = team.propose("alice", &format!("promote stable {release} {flags}"));
        entry = team.json("bob", &format!("approve {proposal}"))["entry"].as_u64().unwrap();
    }
    (team, entry)
}

fn rolling_on_stable(team: &Team) -> serde_json::Value {
    let rows = team.json("guest", "status")["channels"][1]["components"].as_array().unwrap().clone();
    rows.into_iter().find(|row| row["name"] == "extension").unwrap()["rollout"]["version"].clone()
}

#[test]
fn a_rescue_that_waits_for_approval_withdraws_the_bad_release_at_once() {
    let (team, entry) = ramping();
    for line in
        ["rollback stable extension --rescue", &format!("rollback stable --to {} --rescue", entry - 1)]
    {
        team.ok("alice", &format!("{line} --dry-run")).says("stops extension@1.1 at once");
    }
    team.product.unchanged(3, "rollback stable --rescue").says("without --rescue it needs none");
    assert_eq!(rolling_on_stable(&team), "1.1");

    let asked = team.run("alice", "rollback stable extension --rescue --json").exits(4).json();
    let withdrawal = &team.json("guest", "log --action rollback")["entries"][0];
    assert_eq!((&asked["entry"], &asked["changed"]), (&withdrawal["seq"], &true.into()));
    assert_eq!(&team.json("guest", "log --action propose --limit 1")["entries"][0], withdrawal);
    assert_eq!((rolling_on_stable(&team), team.on_stable("extension")), (().into(), "1.0".into()));

    // Asking again, or stopping it again, leaves the proposal as it is.
    team.ok("carol", "halt stable extension@1.1");
    team.ok("carol", "rollback stable extension");
    let proposal = team.propose("alice", "rollback stable extension --rescue");
    assert_eq!(asked["proposal"], proposal);
    team.ok("bob", &format!("approve {proposal}"));
    assert_eq!(team.on_stable("extension"), "1.1.0.1");
}

#[test]
fn a_proposed_rescue_names_its_release_and_outlives_other_promotions() {
    for is_withdrawn in [false, true] {
        let (team, _) = ramping();
        if is_withdrawn {
            team.ok("alice", "rollback stable");
        }
        let rescue = team.propose("alice", "rollback stable --rescue");
        team.ship("cli@1.0.0");
        team.ok("bob", &format!("approve {}", team.propose("alice", "promote stable cli@1.0.0")));
        team.ok("bob", &format!("approve {rescue}")).says("finish the rollback of extension@1.1 on stable");
        assert_eq!([team.on_stable("extension"), team.on_stable("cli")], ["1.1.0.1", "1.0.0"]);
    }
}

#[test]
fn a_proposed_rescue_voids_the_return_of_the_bad_release_at_once() {
    for is_to_entry in [false, true] {
        let (team, entry) = ramping();
        team.ok("alice", "rollback stable");
        let back = team.propose("bob", "resume stable extension@1.1");
        let to = if is_to_entry { format!("--to {}", entry - 1) } else { String::new() };
        let rescue = team.propose("alice", &format!("rollback stable --rescue {to}"));
        assert_eq!(team.json("guest", "log --limit 1")["entries"][0]["action"], "propose");
        team.refused("alice", &format!("approve {back}"), "plan_changed");
        team.ok("bob", &format!("approve {rescue}"));
        assert_eq!(team.on_stable("extension"), "1.1.0.1");
    }
}

#[test]
fn a_rescue_finds_the_dependant_of_a_release_that_was_only_put_back() {
    for (before, after) in [
        ("rollout alpha agent-server --percent 10", None),
        ("halt alpha agent-server", Some("resume alpha agent-server")),
    ] {
        let product = Product::new();
        product.ship("extension@1.0", "");
        product.ship("agent-server@1.0", "");
        product.stage("agent-server@1.1", "");
        product.ok("promote alpha agent-server@1.1 --percent 5");
        let line = format!("rollback alpha agent-server --to {} --rescue", product.json(before)["entry"]);
        if let Some(line) = after {
            product.ok(line);
        }
        product.ok("rollout alpha agent-server --percent 100");
        product.stage("extension@1.1", "--requires 'agent-server >=1.1'");
        product.ok("promote alpha extension@1.1 --accept-skew test");
        product.configure("[policy.alpha]\napprovals = 1");
        product.ok("apply");
        let team = Team::of(product);
        let rescue = team.propose("alice", &line);
        assert_eq!(team.product.offered("alpha", "extension", "linux-x64"), "1.0");
        team.ok("bob", &format!("approve {rescue}"));
        assert_eq!(team.product.offered("alpha", "extension", "linux-x64"), "1.1.0.1");
    }
}

#[test]
fn whoever_approves_a_rescue_reads_what_it_leaves_exposed() {
    let (team, _) = ramping();
    team.ok("bob", &format!("approve {}", team.propose("alice", "rollout stable extension --percent 100")));
    team.ok("ci", &format!("{} --requires 'extension >=1.1'", team.desk.staging_all("cli@1.0.0")));
    team.ok("alice", "promote alpha cli@1.0.0 --accept-skew test");
    team.ok(
        "bob",
        &format!("approve {}", team.propose("alice", "promote stable cli@1.0.0 --accept-skew test")),
    );
    let rescue = team.propose("alice", "rollback stable extension --rescue");
    team.ok("bob", &format!("approve {rescue} --dry-run")).says("left exposed: cli 1.0.0");
}

#[test]
fn a_retried_request_for_a_rescue_is_told_of_the_withdrawal_too() {
    let (team, _) = ramping();
    let digest = &team.json("alice", "rollback stable --rescue --dry-run")["plan"]["digest"];
    let body = serde_json::json!({ "scope": { "channel": "stable" }, "rescue": true, "digest": digest });
    let ask = || {
        let key = [("idempotency-key", "one")];
        let reply =
            team.send(Some("alice"), "POST", "/api/v1/rollback", &key, body.to_string().as_bytes()).json();
        ["/entry", "/proposal", "/plan/approvals_needed", "/plan/withdraws_at_once"]
            .map(|field| reply.pointer(field).unwrap().clone())
    };
    let first = ask();
    assert_eq!((first[3].as_bool(), &ask()), (Some(true), &first));
}

#[test]
fn the_hint_for_a_rescue_on_another_channel_names_the_bad_release() {
    let product = Product::new();
    for release in ["extension@1.0", "extension@1.1", "cli@1.0.0"] {
        product.ship(release, "");
        product.ok(&format!("promote stable {release}"));
    }
    product.ok("rollback alpha extension --rescue");
    let advice = "rollback stable extension@1.1 --rescue";
    product.unchanged(3, "promote stable extension@1.1.0.1").says(advice);
    product.ok(advice);
    let offered = ["extension", "cli"].map(|name| product.offered("stable", name, "linux-x64"));
    assert_eq!(offered, ["1.1.0.2", "1.0.0"]);
}

#[test]
fn a_rescue_says_which_browsers_it_cannot_reach() {
    for (bad, is_said) in [("", true), ("110", true), ("120", false), ("130", false)] {
        let product = Product::new();
        let needs = |minimum: &str| match minimum {
            "" => String::new(),
            _ => format!(r#", "minimum_chrome_version": "{minimum}""#),
        };
        product.ship_extension("1.0", &needs("120"));
        product.ship_extension("1.1", &needs(bad));
        let plan = product.ok("rollback alpha --rescue").out;
        assert_eq!(plan.contains("needs Chromium 120 or newer, and so does its rescue"), is_said, "{plan}");
    }
}

#[test]
fn an_incident_asks_for_a_version_above_all_that_was_offered_since() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.ok("rollback alpha --rescue");
    for (release, stop, next) in [("cli@1.1.1", "halt", "1.1.2"), ("cli@1.2.0", "rollback", "1.2.1")] {
        product.ship(release, "");
        product.ok(&format!("{stop} alpha {release}"));
        assert_eq!(product.json("status")["incidents"][0]["rebuild_as"], next);
    }
    product.ship("cli@1.2.1", "--restores 1.0.0");
    assert_eq!(product.json("status")["incidents"], serde_json::json!([]));
}

#[test]
fn a_rebuild_that_is_refused_for_skew_says_how_to_ship_it_now() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.ship("agent-server@1.1.0", "");
    product.ship("cli@1.0.0", "");
    product.stage("cli@1.1.0", "--requires 'agent-server >=1.1'");
    product.ok("promote alpha cli@1.1.0 --accept-skew test");
    product.ok("rollback alpha agent-server --rescue");
    product.stage("agent-server@1.1.1", "--restores 1.0.0");
    product.unchanged(3, "promote alpha agent-server@1.1.1").says("to ship it now, add --accept-skew REASON");
    product.ok("promote alpha agent-server@1.1.1 --accept-skew incident");
}
