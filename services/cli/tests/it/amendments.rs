//! Changing a release's notes, its urgency, and which systems are offered it.

use serde_json::json;

use crate::support::{Product, Server, Team, xml_values};

const MAC: &str = "/feeds/alpha/browser/macos-arm64/appcast.xml";
const WINDOWS: &str = "/feeds/alpha/browser/windows-x64/appcast.xml";

fn with_two_browsers() -> (Product, Server) {
    let product = Product::new();
    product.ship("browser@1.0.0", "");
    product.write("notes.md", "Fixes a **crsah**.");
    product.ship("browser@1.1.0", "--notes notes.md");
    let server = product.serve();
    (product, server)
}

/// Each item of an appcast, as `VERSION MINIMUM..MAXIMUM`.
fn items(appcast: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(appcast).unwrap();
    let item = |item: roxmltree::Node| {
        let text =
            |name| item.children().find(|one| one.tag_name().name() == name).and_then(|one| one.text());
        let [version, from, to] = ["version", "minimumSystemVersion", "maximumSystemVersion"]
            .map(|name| text(name).unwrap_or_default());
        format!("{version} {from}..{to}")
    };
    document.descendants().filter(|node| node.has_tag_name("item")).map(item).collect()
}

#[test]
fn notes_are_corrected_with_a_plan_and_the_history_keeps_the_old_ones() {
    let (product, server) = with_two_browsers();
    let then = product.json("log -n 1")["entries"][0]["at"].as_str().unwrap().to_owned();
    product.write("fixed.md", "\u{feff}Fixes a **crash**.<script>alert(1)</script>\r\n");
    let restaging = format!("{} --notes fixed.md", product.staging_all("browser@1.1.0"));
    product.unchanged(3, &restaging).says("flotilla amend browser@1.1.0 --notes FILE");

    product.unchanged(0, "amend browser@1.1.0 --notes fixed.md --dry-run").says("crsah").says("crash");
    product.ok("amend browser@1.1.0 --notes fixed.md");
    product.unchanged(0, "amend browser@1.1.0 --notes fixed.md");
    server.sync(&product);
    let notes = xml_values(&server.text(MAC), "description", None).concat();
    assert!(notes.contains("<strong>crash</strong>") && !notes.contains("<script"), "{notes}");
    product.ok(&format!("feed {MAC} --at {then}")).says("crsah");
    product.ok("log --channel alpha --component browser").says("amend browser@1.1.0: change its notes");

    // A job that is run again does not bring the typo back.
    product.unchanged(0, &format!("{} --notes notes.md", product.staging_all("browser@1.1.0")));
}

#[test]
fn a_secret_or_nothing_at_all_is_no_amendment() {
    let (product, _) = with_two_browsers();
    let token = product.ok("token create ci --role stager").out;
    product.write("leak.md", format!("Use {token}"));
    product.refusal("amend browser@1.1.0 --notes leak.md", "secret_in_package");
    product.write("empty.md", "\n");
    product.unchanged(2, "amend browser@1.1.0 --notes empty.md").says("empty");
    product.unchanged(2, "amend browser@1.1.0").says("say what to change");
    product.unchanged(2, "amend browser@1.1.0 --exclude-os 15.1").says("like macos=15.1");
    product.unchanged(2, "amend browser@1.1.0 --min-os windows=11").says("10.0.22000");
    product.unchanged(2, "amend browser@9.0.0 --critical");
}

#[test]
fn critical_reaches_every_client_that_can_be_told_and_the_plan_says_which() {
    let (product, server) = with_two_browsers();
    for release in ["cli@1.0.0", "agent-server@1.0.0", "extension@1.0"] {
        product.ship(release, "");
    }
    product.ok("amend browser@1.1.0 --critical").says("Sparkle obeys").says("WinSparkle obeys");
    product.ok("amend cli@1.0.0 --critical").says("its feed says critical");
    product.ok("amend agent-server@1.0.0 --critical");
    product.ok("amend extension@1.0 --critical").says("cannot be told");
    server.sync(&product);
    for feed in [MAC, WINDOWS, "/feeds/alpha/agent-server/appcast.xml"] {
        assert_eq!(server.text(feed).matches("<sparkle:criticalUpdate").count(), 1, "{feed}");
    }
    assert_eq!(server.get("/feeds/alpha/cli/manifest.json").json()["critical"], true);
    product.ok("resolve alpha --platform linux-x64").says("1.1.0 (critical)");

    product.ok("amend browser@1.1.0 --not-critical");
    server.sync(&product);
    assert!(!server.text(MAC).contains("criticalUpdate"));
}

#[test]
fn sparkle_is_given_an_item_for_each_run_of_systems_that_is_left() {
    let (product, server) = with_two_browsers();
    product.ok("amend browser@1.1.0 --exclude-os macos=15.1 --min-os macos=13.5").says("Sparkle obeys");
    server.sync(&product);
    assert_eq!(items(&server.text(MAC)), ["1.1.0 13.5.0..15.0.99", "1.1.0 15.2.0..", "1.0.0 12.0.0.."]);
    assert_eq!(items(&server.text(&format!("{MAC}?os_version=15.1.2"))), ["1.0.0 12.0.0.."]);
    assert_eq!(items(&server.text(WINDOWS)), ["1.1.0 ..", "1.0.0 .."]);
    product.ok("explain alpha --platform macos-arm64 --os-version 15.1").says("it is kept from macos 15.1");

    product.ok("amend browser@1.1.0 --all-systems");
    server.sync(&product);
    assert_eq!(items(&server.text(MAC)), ["1.1.0 12.0.0..", "1.0.0 12.0.0.."]);
}

#[test]
fn where_a_client_cannot_obey_the_plan_says_so_and_gives_the_halt_that_would() {
    let (product, server) = with_two_browsers();
    product.ok("amend browser@1.1.0 --min-os windows=10.0.19041").says("WinSparkle obeys");
    let run = product.ok("amend browser@1.1.0 --exclude-os windows=10.0.26100");
    run.says("WinSparkle knows only a lowest version");
    server.sync(&product);
    assert_eq!(items(&server.text(WINDOWS)), ["1.1.0 10.0-19041..", "1.0.0 .."]);
    product.ok(&run.hinted_command());
    assert_eq!(product.offered("alpha", "browser", "windows-x64"), "1.0.0");
    assert_eq!(product.offered("alpha", "browser", "macos-arm64"), "1.1.0");
}

#[test]
fn an_exclusion_that_leaves_a_broken_set_is_made_and_says_what_else_to_exclude() {
    let product = Product::new();
    for version in ["1.0.0", "1.1.0"] {
        product.ship(&format!("browser@{version}"), "");
    }
    product.ship("cli@1.0.0", "");
    product.stage("cli@1.1.0", "--requires 'browser >=1.1'");
    product.ok("promote alpha cli@1.1.0 --accept-skew test");
    let run = product.ok("amend browser@1.1.0 --exclude-os macos=15.1");
    run.says("flotilla amend cli@1.1.0 --exclude-os 'macos 15.1'");
    let set = product.ok("resolve alpha --platform macos-arm64 --os-version 15.1 --json").out;
    assert!(!set.contains("\"1.1.0\""), "{set}");
    product.ok("amend cli@1.1.0 --exclude-os 'macos 15.1'");
}

#[test]
fn only_an_exclusion_needs_no_approval() {
    let mut team = Team::new("[policy.stable]\napprovals = 1");
    team.ship("browser@1.0.0");
    team.ok("alice", "amend browser@1.0.0 --critical");
    let proposal = team.propose("alice", "promote stable browser@1.0.0");
    team.ok("bob", &format!("approve {proposal}"));

    team.issue("root", "early", "--role manager --channel alpha");
    team.refused("early", "amend browser@1.0.0 --exclude-os macos=15", "forbidden");
    team.refused("ci", "amend browser@1.0.0 --exclude-os macos=15", "forbidden");
    team.ok("alice", "amend browser@1.0.0 --exclude-os macos=15");
    team.desk.write("notes.md", "New words.");
    for change in ["--all-systems", "--not-critical", "--notes notes.md"] {
        let before = team.json("guest", "show browser@1.0.0");
        let proposal = team.propose("alice", &format!("amend browser@1.0.0 {change}"));
        assert_eq!(team.json("guest", "show browser@1.0.0"), before);
        team.ok("bob", &format!("approve {proposal}"));
        assert_ne!(team.json("guest", "show browser@1.0.0"), before);
    }
}

#[test]
fn an_approval_does_not_undo_an_exclusion_that_was_made_meanwhile() {
    let team = Team::new("[policy.stable]\napprovals = 1");
    team.ship("browser@1.0.0");
    let proposal = team.propose("alice", "promote stable browser@1.0.0");
    team.ok("bob", &format!("approve {proposal}"));
    team.ok("alice", "amend browser@1.0.0 --exclude-os macos=14");
    let proposal = team.propose("alice", "amend browser@1.0.0 --all-systems");
    team.ok("carol", "amend browser@1.0.0 --exclude-os macos=15");
    team.run("bob", &format!("approve {proposal}")).exits(3);
    team.ok("guest", "show browser@1.0.0").says("macos 15");
}

#[test]
fn an_amendment_cannot_slip_past_those_who_approve_the_release() {
    let team = Team::new("[policy.stable]\napprovals = 1");
    team.ship("cli@1.0.0");
    let proposal = team.propose("alice", "promote stable cli@1.0.0");
    team.ok("alice", "amend cli@1.0.0 --critical");
    team.run("bob", &format!("approve {proposal}")).exits(3);

    let team = Team::new("[policy.stable]\napprovals = 1\nsoak = '1d'");
    team.ship("cli@1.0.0");
    let proposal = team.propose("alice", "ship stable cli@1.0.0");
    team.ok("bob", &format!("approve {proposal}"));
    team.propose("alice", "amend cli@1.0.0 --critical");
}

#[test]
#[cfg(target_os = "linux")]
fn the_installer_reports_what_is_critical_and_passes_over_what_is_not_for_its_system() {
    let (product, _cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "--critical");
    product.ship_script("agent-server@1.2.0", "", "");
    product.ship_script("agent-server@1.3.0", "", "");
    product.ok("amend agent-server@1.3.0 --min-os linux=99.0");
    let outcome = json!(machine.update().unwrap());
    assert_eq!((machine.runs().as_str(), &outcome["critical"]), ("agent-server@1.2.0", &json!(true)));
    assert!(outcome["notes"].to_string().contains("agent-server@1.3.0 is not for linux <99"), "{outcome}");

    product.ok("amend agent-server@1.3.0 --all-systems");
    assert!(!machine.update().unwrap().critical);
    assert_eq!(machine.runs(), "agent-server@1.3.0");
}
