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
    product.unchanged(3, "promote stable extension@1.1.0.1").says("a rescue made elsewhere");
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
    product.ok("promote alpha agent-server@2.0.1 cli@2.0.1 --accept-skew test");
    assert_eq!(product.json("status")["incidents"], serde_json::json!([]));
    product.stage("neo-server@1.0.0", "--requires 'agent-server >=2'");
    product.unchanged(3, "promote alpha neo-server@1.0.0").says("would be broken");
}
