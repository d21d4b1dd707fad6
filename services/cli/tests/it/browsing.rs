//! Looking around: `releases`, `diff`, `status CHANNEL`, `promote --from` and `download`.

use std::fs;

use serde_json::json;

use crate::packages;
use crate::support::{Product, Team};

#[test]
fn diff_shows_what_promote_from_would_move() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    product.release("browser@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.ship("agent-server@1.0.0", "");
    product.stage("browser@1.1.0", "");
    product.ok("promote alpha browser@1.1.0 --percent 20");

    let diff = product.json("diff alpha stable")["components"].take();
    let rows = diff.as_array().unwrap().iter().map(|row| json!([row["component"], row["ahead"]]));
    assert_eq!(
        json!(Vec::from_iter(rows)),
        json!([["agent-server", "alpha"], ["browser", null], ["cli", "alpha"]])
    );
    product.ok("diff alpha stable").says("1.0.0, and 1.1.0 to 20%");

    product.ok("promote stable --from alpha").says("promote agent-server@1.0.0, cli@1.1.0 to stable");
    product.unchanged(0, "promote stable --from alpha");
    product.ok("halt stable cli");
    product.unchanged(0, "promote stable --from alpha").says("cli@1.1.0 has been stopped on stable");
    product.ok("diff stable stable").says("offer the same");
    product.unchanged(2, "diff alpha stabel").says("stable");
}

#[test]
fn releases_lists_where_each_one_stands() {
    let product = Product::new();
    product.ok("releases").says("Nothing has been staged");
    product.release("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.stage("cli@1.2.0", "");
    product.stage("browser@1.0.0", "");
    let out = product.ok("releases cli").out;
    let lines = Vec::from_iter(out.lines().skip(1));
    let expected = [
        ("cli@1.2.0", "only staged"),
        ("cli@1.1.0", "alpha: live"),
        ("cli@1.0.0", "alpha: superseded, stable: live"),
    ];
    assert_eq!(lines.len(), expected.len(), "{out}");
    for (line, (release, place)) in lines.iter().zip(expected) {
        assert!(line.starts_with(release) && line.contains(place), "{out}");
    }
    assert_eq!(product.json("releases")["releases"].as_array().unwrap().len(), 4);
}

#[test]
fn the_status_of_one_channel_gives_each_release_its_age_and_its_soak() {
    let product = Product::with("[policy.stable]\nsoak = '2d'");
    product.ship("cli@1.0.0", "");
    product.ok("status alpha").says("1d 23h left of the 2d for stable");
    let status = product.json("status alpha");
    assert_eq!(status["channels"].as_array().unwrap().len(), 1);
    let release = &status["channels"][0]["releases"][0];
    let time = |at: &serde_json::Value| at.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time(&release["soak"]["until"]).duration_since(time(&release["promoted_at"])).as_hours(), 48);
}

#[test]
fn a_staged_file_is_downloaded_from_the_store_or_through_the_admin_plane() {
    let team = Team::new("");
    team.ok("ci", &team.desk.staging_all("cli@1.0.0"));
    let (_, bytes) = packages::sample("cli", "1.0.0", "linux-x64").unwrap();
    team.ok("guest", "download cli@1.0.0 --platform linux-x64 --out qa.bin");
    assert_eq!(fs::read(team.desk.path("qa.bin")).unwrap(), bytes);
    team.run("guest", "download cli@1.0.0").exits(2).says("add --platform");
    let path = "/api/v1/download?release=cli@1.0.0&platform=linux-x64";
    assert_eq!(team.send(None, "GET", path, &[], &[]).status, 401);

    let product = &team.product;
    product.write("mine.txt", "my work");
    let line = "download cli@1.0.0 --platform linux-x64 --out mine.txt";
    assert_ne!(product.run(line).code, 0);
    assert_eq!(fs::read(product.path("mine.txt")).unwrap(), b"my work");
    product.ok(line);
    assert_eq!(fs::read(product.path("mine.txt")).unwrap(), bytes);

    team.ok("alice", "promote alpha cli@1.0.0");
    team.ok("alice", "takedown cli@1.0.0 --reason test");
    team.refused("guest", "download cli@1.0.0 --platform linux-x64", "taken_down");
}
