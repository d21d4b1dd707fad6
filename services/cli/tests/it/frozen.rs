//! What the first release stored must open, whole, in every later one.
//!
//! Never make `fixtures/format-1.tar.gz` again. A new format gets a fixture of its own beside it.

use std::fs;

use flotilla_install::{Installer, Lock};
use flotilla_workflows::Follower;
use serde_json::{Value, json};

use crate::support::{Mock, Product, Run, Team};

fn thaw(packed: &[u8]) -> Product {
    let product = Product::empty();
    tar::Archive::new(flate2::read::GzDecoder::new(packed)).unpack(product.path("")).unwrap();
    product
}

fn thawed() -> Product {
    thaw(include_bytes!("fixtures/format-1.tar.gz"))
}

/// Later releases may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn a_store_of_format_1_verifies_and_says_what_it_said() {
    let product = thawed();
    let verified = product.json("verify");
    assert_eq!(
        (&verified["trusted"], &verified["faults"], &product.json("fleet")["faults"]),
        (&json!(true), &json!([]), &json!([]))
    );
    let answers: Value = serde_json::from_slice(&fs::read(product.path("answers.json")).unwrap()).unwrap();
    assert!(answers.as_object().unwrap().len() > 10);
    for (command, then) in answers.as_object().unwrap() {
        assert!(holds(&product.json(command), then), "{command}");
    }
    // An upgrade shows the public nothing new.
    assert_eq!(product.serve().get("/download/stable/").status, 404);
    // Its answers were signed ahead, so they must still come out as the very same bytes.
    assert!(
        product
            .serve()
            .text("/feeds/alpha/browser/macos-arm64/appcast.xml")
            .contains("<!-- sparkle-signatures:")
    );
}

#[test]
#[cfg(unix)]
fn an_installation_and_a_lock_file_of_format_1_open() {
    let product = thawed();
    let installer = Installer::new(product.path("machine"));
    assert_eq!(
        installer.lock().unwrap(),
        Lock::parse(&fs::read_to_string(product.path("set.lock")).unwrap()).unwrap()
    );
    assert_eq!(installer.rollback().unwrap().changes[0].to, "1.0.0".parse().ok());
}

#[test]
fn a_proposal_of_format_1_is_still_bound_to_the_same_plan() {
    let product = thawed();
    let proposal = &product.json("proposals")["proposals"][0];
    let line = format!("promote stable electron@1.1.0 --at {} --dry-run", proposal["at"].as_str().unwrap());
    assert_eq!(product.json(&line)["plan"]["digest"], proposal["digest"]);
}

#[test]
fn a_store_with_a_site_a_takedown_and_a_sweep_opens_whole() {
    let product = thaw(include_bytes!("fixtures/site-and-takedown-1.tar.gz"));
    assert_eq!(product.json("verify")["faults"], json!([]));
    assert!(product.json("show model@1.0.0")["taken_down"].is_u64());
    let server = product.serve();
    assert_eq!(server.get("/artifacts/model/1.1.0/any/model.bin").status, 200);
    assert_eq!(server.get("/artifacts/model/1.1.0/any/from-1.0.0.zst").status, 404);
    crate::support::replace_in(&product.path("flotilla.toml"), "site =", "# site =");
    product.ok("status").says("the product publishes to the site public");
}

#[test]
fn open_proposals_of_format_1_are_carried_over_unless_their_plans_have_changed() {
    let product = thaw(include_bytes!("fixtures/proposals-1.tar.gz"));
    let team = Team::of(product);
    // A promotion with a waiver, and a rescue.
    team.ok("alice", "approve p19");
    team.ok("alice", "approve p20");
    assert_eq!(team.on_stable("neo"), "1.1.0");
    assert_eq!(team.json("guest", "status")["incidents"][0]["release"], "tool@1.1.0");
    // Another release of its component has been promoted since.
    assert_eq!(team.run("alice", "approve p21 --json").exits(3).json()["error"]["code"], "plan_changed");
}

#[test]
fn a_store_with_shipments_a_hold_and_counts_by_platform_opens_whole() {
    let product = thaw(include_bytes!("fixtures/shipments-and-trials-1.tar.gz"));
    assert_eq!(product.json("verify")["faults"], json!([]));
    let shipments = product.json("shipments")["shipments"].take();
    let states = Vec::from_iter(shipments.as_array().unwrap().iter().map(|one| (&one["state"], &one["end"])));
    assert_eq!(
        json!(states),
        json!([["done", "done"], ["done", "replaced"], ["done", "done"], ["stopped", null]])
    );
    let held = &product.json("status")["channels"][0]["components"][0]["held"];
    assert_eq!(*held, json!([{ "version": "1.1.0", "by": ["server 1.0.0"], "binds_installers": false }]));
    let fleet = product.json("fleet");
    let releases = fleet["channels"][0]["releases"].as_array().unwrap();
    let failed = releases.iter().filter(|release| release["failed"] == 1).map(|release| &release["version"]);
    assert_eq!((json!(Vec::from_iter(failed)), &fleet["faults"]), (json!(["1.2.0"]), &json!([])));
}

#[test]
#[cfg(unix)]
fn an_installation_with_a_confirmed_set_one_on_trial_and_one_waiting_opens() {
    let product = thaw(include_bytes!("fixtures/shipments-and-trials-1.tar.gz"));
    let status = json!(Installer::new(product.path("machine")).status().unwrap());
    let servers = ["previous", "components", "waiting"].map(|set| &status[set][1]["version"]);
    assert_eq!((json!(servers), &status["confirmed"]), (json!(["1.0.0", "1.1.0", "1.2.0"]), &json!(false)));
}

#[test]
fn a_store_with_side_channels_and_an_amendment_opens_whole() {
    let product = thaw(include_bytes!("fixtures/side-channels-and-amendments-1.tar.gz"));
    let offers =
        ["stable", "lts", "slow", "qa", "pr-1"].map(|channel| product.offered(channel, "tool", "linux-x64"));
    assert_eq!(offers, ["1.1.0", "1.0.0", "1.0.0", "1.2.0", "1.1.0"]);
    product.ok("show tool@1.1.0").says("It is critical").says("kept from linux 2.6").says("Better.");
    product.ok("token list").says("pr-*");

    let qa = "qa".parse().unwrap();
    let mut groups = product.files_in("public/tuf/targets");
    groups.retain(|path, _| path.to_string_lossy().ends_with("side-channels-3.json"));
    assert!(!groups.is_empty());
    for group in groups.values() {
        assert_eq!(Follower::find(group, &qa).unwrap().unwrap().source().as_str(), "stable");
    }
    product.ok("publish");
    assert_eq!(product.json("verify")["faults"], json!([]));
}

/// It was made with a real provider and SoftHSM2. Its config no longer names the device.
#[test]
fn sessions_notes_a_login_and_a_key_in_an_hsm_of_format_1_are_read() {
    let product = thaw(include_bytes!("fixtures/sign-on-and-hsm-1.tar.gz"));
    assert_eq!(product.json("verify")["faults"], json!([]));
    assert_eq!(product.summaries("session"), ["sign in as manager", "sign out"]);
    assert_eq!(product.json("proposals")["proposals"][0]["proposer"]["person"], "ann@example.com");
    assert_eq!(product.json("keys list")["keys"][0]["in_hsm"], true);

    let store = flotilla_control::Settings::load(&product.path("flotilla.toml")).unwrap().store().unwrap();
    let backup = flotilla_store::BackupNote::read(&store).unwrap().unwrap();
    let certificates = flotilla_store::CertificateNote::read(&store, backup.at).unwrap();
    assert_eq!((backup.entry, certificates[0].names.as_str()), (5, "127.0.0.1"));

    let plane = Mock::start(|_, _, _| (400, String::new()));
    let login = fs::read_to_string(product.path("login.json")).unwrap();
    let name = format!("data/flotilla/logins/{:.16}.json", flotilla_signing::Digest::of(&plane.url));
    product.write(&name, login.replace("https://127.0.0.1:44751", &plane.url));
    let mut status = product.command(&format!("status --server {}", plane.url));
    Run::of(status.env("HOME", product.path("")).env("XDG_DATA_HOME", product.path("data"))).exits(1);
    assert!(plane.heard()[0].headers["authorization"].to_str().unwrap().starts_with("Bearer flt_5d337a24"));
}
