//! Approvals, schedules, freezes and soak times.

use serde_json::json;

use crate::support::{Product, Team, eventually, replace_in};

fn guarded(approvals: u8) -> Team {
    let team = Team::new(&format!("[policy.stable]\napprovals = {approvals}"));
    team.ship("cli@1.0.0");
    team
}

/// Waits until the plane has ended a void proposal, which it does by itself, and returns its reason.
fn voided(team: &Team) -> String {
    let summary =
        || team.json("guest", "log --action void")["entries"][0]["summary"].as_str().map(String::from);
    eventually("the proposal was ended", || summary().is_some());
    summary().unwrap()
}

const PROMOTE: &str = "promote stable cli@1.0.0";

#[test]
fn a_change_takes_effect_on_the_last_approval_and_the_log_says_whose() {
    let team = guarded(2);
    let proposal = team.propose("alice", &format!("{PROMOTE} --reason 'launch day'"));
    assert_eq!(team.propose("alice", PROMOTE), proposal);
    team.ok("guest", "status").says(&proposal);
    team.ok("bob", &format!("approve {proposal} --dry-run"))
        .says("+1.0.0")
        .says("proposed by alice: launch day");
    team.refused("ci", &format!("approve {proposal}"), "forbidden");
    for _ in 0..2 {
        team.propose("bob", &format!("approve {proposal}"));
        assert_eq!(team.on_stable("cli"), "-");
    }
    team.ok("carol", &format!("approve {proposal}"));
    assert_eq!(team.json("carol", &format!("approve {proposal}"))["changed"], false);
    assert_eq!(team.on_stable("cli"), "1.0.0");

    let then = team.json("guest", "log -n 1")["entries"][0]["at"].as_str().unwrap().to_owned();
    team.ship("cli@1.1.0");
    team.ok("alice", "halt stable");
    let past =
        team.json("guest", &format!("feed {}/feeds/stable/cli/version.txt --at {then}", Product::BASE));
    assert_eq!(past["body"], "1.0.0");
    let approval = json!({ "proposal": proposal, "proposed_by": "alice", "reason": "launch day", "approved_by": ["bob", "carol"] });
    assert_eq!(past["changed_by"]["approval"], approval);
    assert_eq!(team.json("guest", "feed feeds/stable/cli/version.txt")["changed_by"]["action"], "halt");

    let actions = |filter: &str| {
        Vec::from_iter(
            team.json("guest", &format!("log {filter}"))["entries"]
                .as_array()
                .unwrap()
                .iter()
                .map(|entry| entry["action"].clone()),
        )
    };
    assert_eq!(actions("--channel stable --component cli"), ["propose", "approve", "promote", "halt"]);
    assert_eq!(actions("--actor Bob"), ["approve", "promote"]);
    assert_eq!(actions(&format!("--since {then} --action promote")).len(), 2);
    assert_eq!(actions(&format!("--until {then} -n 2")), ["approve", "promote"]);
}

#[test]
fn the_proposer_cannot_approve_with_any_token_of_their_own_making() {
    let mut team = guarded(1);
    team.issue("root", "root-phone", "--role manager --person ROOT");
    team.issue("root", "puppet", "--role admin");
    team.issue("puppet", "puppet-2", "--role manager");
    let approve = format!("approve {}", team.propose("root", PROMOTE));
    for who in ["root", "root-phone", "puppet", "puppet-2"] {
        team.refused(who, &approve, "self_approval");
    }
    team.product.unchanged(3, &approve);
    team.issue("root", "alpha-only", "--role manager --channel alpha");
    let approve = format!("approve {}", team.propose("alice", PROMOTE));
    team.refused("alpha-only", &approve, "forbidden");
    team.ok("puppet-2", &approve);
}

#[test]
fn an_approval_after_the_plan_changed_is_refused_but_unrelated_changes_do_not_count() {
    let team = guarded(1);
    team.ship("cli@1.1.0");
    let (old, new) = (team.propose("alice", PROMOTE), team.propose("alice", "promote stable cli@1.1.0"));
    team.ship("browser@1.0.0");
    team.ok("bob", &format!("approve {old}"));
    team.run("bob", &format!("approve {new}")).exits(3).says("is void");
    assert!(voided(&team).contains("its plan has changed"));
    assert_eq!(team.json("guest", "proposals --all")["proposals"][1]["end"], "void");
    team.ok("alice", "rollback stable");
    team.refused("bob", &format!("approve {new}"), "plan_changed").says("`flotilla log` says why");
}

#[test]
fn revoking_a_token_takes_back_what_it_proposed_and_approved() {
    let team = guarded(2);
    let approve = format!("approve {}", team.propose("alice", PROMOTE));
    team.propose("bob", &approve);
    team.ok("root", "token revoke bob");
    team.propose("carol", &approve);
    team.ok("root", "token revoke alice");
    team.run("root", &approve).exits(3).says("is void");
    assert!(voided(&team).contains("was revoked"));
    let proposal = team.propose("carol", PROMOTE);
    team.ok("carol", &format!("cancel {proposal}"));
    team.refused("root", &format!("approve {proposal}"), "proposal_ended");
}

#[test]
fn stopping_needs_no_approval_but_offering_again_does() {
    let team = guarded(1);
    team.ok("bob", &format!("approve {}", team.propose("alice", PROMOTE)));
    team.ok("alice", "halt stable");
    team.ok("bob", &format!("approve {}", team.propose("alice", "resume stable")));
    team.ok("alice", "rollback stable");
    team.propose("alice", "resume stable cli@1.0.0");
    assert_eq!(team.on_stable("cli"), "-");
}

#[test]
fn weakening_a_policy_needs_approval_and_tightening_one_does_not() {
    let team = guarded(1);
    let config = team.desk.path("flotilla.toml");
    team.desk.configure("soak = '1h'\n[components.more]\nkind = 'cli'");
    team.ok("root", "apply");
    let tight = std::fs::read_to_string(&config).unwrap();
    for (from, to) in [
        ("soak = '1h'", "soak = '59m'"),
        ("updates.example.com", "example.net"),
        ("[\"alpha\", \"stable\"]", "['alpha', 'stable', 'next']"),
    ] {
        team.desk.write("flotilla.toml", tight.replace(from, to));
        team.propose("root", "apply");
    }
    team.desk.write(
        "flotilla.toml",
        tight.replace("approvals = 1", "approvals = 0") + "[components.most]\nkind = 'cli'",
    );
    let proposal = team.propose("root", "apply");
    team.ok("bob", &format!("approve {proposal}")).says("policy.stable.approvals goes from 1 to 0");
    team.ok("alice", &format!("{PROMOTE} --skip-order hotfix"));
    assert!(
        team.json("guest", "keys list")["keys"].as_array().unwrap().iter().all(|key| key["can_sign"] == true)
    );
}

#[test]
fn on_the_store_a_change_that_needs_approval_needs_break_glass_and_the_log_shows_it() {
    let product = Product::new();
    product.configure("[policy.stable]\napprovals = 1");
    product.ok("apply");
    product.ship("cli@1.0.0", "");
    product.unchanged(0, &format!("{PROMOTE} --dry-run")).says("needs 1 approval");
    product.unchanged(3, PROMOTE).says("--break-glass");
    product.ok(&format!("{PROMOTE} --break-glass 'admin plane is down'"));
    product.ok("log -n 1").says("BREAK GLASS").says("admin plane is down");
    product.ok("rollback stable");
    replace_in(&product.path("flotilla.toml"), "approvals = 1", "");
    product.unchanged(3, "apply");
}

#[test]
fn a_scheduled_change_runs_once_at_its_time_however_many_planes_there_are() {
    let team = guarded(1);
    let _second = Team::plane(&team.product);
    team.run("alice", &format!("{PROMOTE} --at 2020-01-01")).exits(2).says("has passed");
    team.ship("browser@1.0.0");
    team.ok("bob", &format!("approve {}", team.propose("alice", "promote stable browser@1.0.0 --at 1d")))
        .says("Scheduled");
    team.ok("ci", &team.desk.staging_all("cli@1.1.0"));
    let at = team.json("alice", "promote alpha cli@1.1.0 --at 5s")["plan"]["waiting"]["at"]
        .as_str()
        .unwrap()
        .to_owned();
    eventually("the promotion ran", || team.product.on_alpha("cli") == "1.1.0");
    let entries = team.json("guest", "log --actor flotilla")["entries"].clone();
    let time = |text: &str| text.parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert!(time(entries[0]["at"].as_str().unwrap()) >= time(&at));
    assert_eq!((entries.as_array().unwrap().len(), team.on_stable("browser")), (1, "-".into()));
}

#[test]
fn a_freeze_blocks_promotions_and_never_a_halt_or_a_rollback() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.stage("cli@1.2.0", "");
    product.configure("[[policy.alpha.freeze]]\nfrom = 2020-01-01\nuntil = 2200-01-01T09:00:00\nzone = 'Asia/Tokyo'\nwhy = 'launch'");
    product.ok("apply");
    product
        .unchanged(3, "promote alpha cli@1.2.0 --break-glass x")
        .says("frozen until 2200-01-01T00:00:00Z (launch)");
    product.unchanged(0, "promote alpha cli@1.2.0 --at 2200-01-01 --dry-run");
    product.ok("halt alpha");
    product.unchanged(3, "resume alpha").says("frozen");
    product.ok("rollback alpha");
    replace_in(&product.path("flotilla.toml"), "2020-01-01", "'Fri 16:00'");
    product.unchanged(2, "apply").says("two dates");
}

#[test]
fn a_freeze_holds_back_the_last_approval_without_voiding_the_proposal() {
    let team = guarded(1);
    let approve = format!("approve {}", team.propose("alice", PROMOTE));
    team.desk.configure("freeze = [{ from = '2020-01-01', until = '2200-01-01' }]");
    team.ok("root", "apply");
    team.refused("bob", &approve, "frozen");
    replace_in(&team.desk.path("flotilla.toml"), "2200", "2021");
    team.ok("bob", &format!("approve {}", team.propose("root", "apply")));
    team.ok("bob", &approve);
}

#[test]
fn a_release_soaks_on_the_channel_before() {
    let product = Product::new();
    product.configure("[policy.stable]\nsoak = '2 Days'");
    product.ok("apply");
    product.ship("cli@1.0.0", "");
    product.unchanged(3, PROMOTE).says("has not been on alpha for 2d");
    product.unchanged(3, &format!("{PROMOTE} --at 47h --dry-run"));
    product.unchanged(0, &format!("{PROMOTE} --at 49h --dry-run"));
    product.ok(&format!("{PROMOTE} --skip-order 'fixes a crash'")).says("accepted");
}

#[test]
fn nobody_approves_twice_through_a_token_that_they_issued() {
    let mut team = guarded(2);
    team.issue("root", "puppet", "--role manager");
    for [first, second] in [["root", "puppet"], ["puppet", "root"]] {
        let proposal = team.propose("alice", PROMOTE);
        team.propose(first, &format!("approve {proposal}"));
        team.refused(second, &format!("approve {proposal}"), "self_approval");
        team.ok("alice", &format!("cancel {proposal}"));
    }
}
