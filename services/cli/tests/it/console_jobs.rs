//! The console once something has gone wrong: it leads on, and says nothing untrue.

use crate::support::{Browser, Team, eventually, lacks, says};

const CLI: &str = "/rollout?channel=alpha&component=cli";

#[test]
fn advice_is_followed_by_its_buttons_and_leads_back_to_the_goal() {
    let team = Team::new("");
    team.ship("agent-server@1.0.0");
    team.ship("agent-server@2.0.0");
    team.ok("alice", "rollback alpha");
    team.ok("ci", &format!("{} --requires 'agent-server <2'", team.desk.staging_all("extension@1.0")));
    let alice = Browser::of(&team, "alice");
    let goal = "/plan?action=promote&channel=alpha&release=extension@1.0";
    lacks(&alice.read(goal), "flotilla retire");
    let retired = alice.agree(&alice.link(goal, "retire agent-server"));
    alice.agree(&alice.link(&retired, "Back to what you were doing"));
    assert_eq!(team.product.on_alpha("extension"), "1.0");

    let record = "/plan?action=record&first=extension@1.0&second=agent-server@1.0.0&finding=tested";
    says(&alice.read(record), "A link to the test, or why they breakthis is needed");
    alice.agree(&format!("{record}&evidence=https://ci.example.com/1"));
    for (chosen, heading) in
        [("rows", "extension with agent-server"), ("columns", "agent-server with extension")]
    {
        let matrix = alice.read(&format!("/matrix?{chosen}=extension"));
        says(&matrix, heading);
        says(&matrix, "Somebody tested these two together");
    }
    says(&alice.read("/matrix?rows=cli"), "Nothing is known about any pair");
}

#[test]
fn the_forms_offer_every_version_that_could_be_meant_and_keep_what_was_typed() {
    let team = Team::new("");
    for release in ["extension@1.0.0.1", "extension@1.0.0.2", "cli@1.0.0"] {
        team.ship(release);
    }
    team.ok("ci", &team.desk.staging_all("cli@1.5.0"));
    team.ok("ci", &team.desk.staging_all("cli@2.0.0"));
    team.ok("alice", "promote alpha cli@2.0.0 --platform windows-x64");
    let alice = Browser::of(&team, "alice");
    says(&alice.read("/promote?channel=alpha"), "now 1.0.0, 2.0.0No change2.0.01.5.01.0.0");
    let retire = alice.get("/retire?channel=alpha&component=extension").text();
    says(&retire, "value=\"extension@1.0.0.1\"");
    lacks(&retire, "extension@1.0.0.2");

    says(&alice.get("/promote?at=2099-01-02T03:04:05Z").text(), "value=\"2099-01-02T03:04:05\"");
    says(
        &alice.read("/plan?action=promote&channel=alpha&release=cli@1.5.0&at=2020-01-01T00:00"),
        "has passed",
    );
    let wrong = alice.get("/plan?action=promote&channel=alpha&release=cli@1.5.0&percent=ten");
    assert_eq!(wrong.status, 400);
    says(&wrong.text(), "value=\"ten\" placeholder=\"100\" aria-invalid=\"true\"");
    says(&wrong.text(), "value=\"cli@1.5.0\" selected");
}

#[test]
fn buttons_go_by_where_a_release_is_and_by_the_scope_of_the_token() {
    let mut team = Team::new("");
    team.issue("root", "tester", "--role manager --channel alpha");
    team.ship("cli@1.0.0");
    team.ok("alice", "promote stable cli@1.0.0");
    team.ship("cli@1.1.0");
    let [alice, tester] = ["alice", "tester"].map(|who| Browser::of(&team, who));
    lacks(&alice.read("/release?id=cli@1.0.0"), "Promote to");
    says(&alice.read("/release?id=cli@1.1.0"), "Promote to stable");
    lacks(&tester.read("/release?id=cli@1.1.0"), "Promote to");
    says(&tester.read("/"), "Halt 1.1.0");
    lacks(&tester.read("/"), "Halt 1.0.0");
    says(&tester.read("/promote"), "What goes to alpha");
    let plan = tester.read("/plan?action=promote&channel=stable&release=cli@1.1.0");
    says(&plan, "but not run it: your rights are for alpha");

    team.ok("alice", "halt alpha cli");
    lacks(&alice.read("/release?id=cli@1.1.0"), "Promote to");
}

#[test]
fn each_release_on_a_rollout_s_page_has_its_own_buttons() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    team.ok("ci", &team.desk.staging_all("cli@1.1.0"));
    team.ok("alice", "ship alpha cli@1.1.0 --ramp 10:1h,100");
    team.ok("bob", "halt alpha cli");
    let alice = Browser::of(&team, "alice");
    says(&alice.read(CLI), "1.1.0Halted at 10%by bob");
    says(&alice.read(CLI), "Live for everyoneRoll back 1.0.0Halt 1.0.0");
    says(&alice.link("/shipments", "resume cli@1.1.0 on alpha"), "action=resume");
    let status = team.ok("guest", "status").out;
    assert!(status.find("Halted: cli@1.1.0 on alpha").unwrap() < status.find("CHANNEL").unwrap());

    team.ok("alice", "rollback alpha cli@1.1.0");
    says(&alice.read(CLI), "1.1.0Withdrawnby alice");
    alice.agree(&alice.link(CLI, "Rescue installs from 1.1.0"));
    assert_eq!(team.product.on_alpha("cli"), "1.0.0");
    says(&alice.read(CLI), "Withdrawn, with a rescue");
    says(&alice.read(CLI), "Incident");
    lacks(&team.ok("guest", "status").out, "flotilla resume");
}

#[test]
fn a_proposal_has_one_page_for_everyone_and_the_history_names_all_who_stood_behind_it() {
    let team = Team::new("[policy.stable]\napprovals = 2");
    team.ship("cli@1.0.0");
    let id = team.propose("alice", "promote stable cli@1.0.0 --reason 'It is ready'");
    let page = format!("/proposal?id={id}");
    let [alice, bob, guest] = ["alice", "bob", "guest"].map(|who| Browser::of(&team, who));
    bob.agree(&format!("action=approve&proposal={id}"));
    for person in [&alice, &bob, &guest] {
        says(&person.read(&page), "1 of 2, by bob");
        says(&person.read(&page), "Feeds that change");
    }
    says(&bob.read(&page), "You have approved it");
    says(&bob.read("/rollout?channel=stable&component=cli"), "with 1 of 2 approvals");
    team.ok("carol", &format!("approve {id} --reason 'I agree'"));
    says(&alice.read(&page), &format!("Proposal {id} Done"));
    let history = guest.read("/history?action=approve");
    says(&history, "by carol: I agreeProposed by alice: It is ready. Approved by bob, carol.");

    team.ship("cli@1.1.0");
    let later = team.propose("alice", "promote stable cli@1.1.0 --at 2099-01-02T03:04:05Z");
    team.ok("bob", &format!("approve {later} --dry-run")).says("takes effect at 2099-01-02T03:04:05Z");
    for path in [&format!("/proposal?id={later}"), "/plan?action=halt&channel=alpha&at=2099-01-02T03:04:05"] {
        says(&guest.read(path), "2099-01-02 03:04:05 UTC");
    }
    team.ok("root", "token revoke alice");
    eventually("it is shown as void", || guest.read("/").contains("will not happen"));
    team.ok("guest", "status").says(&format!("Void: {later} will not happen"));
    says(&guest.read(&guest.link("/", "See why")), "the token that proposed it was revoked");

    team.product.ok("promote stable cli@1.1.0 --break-glass 'Nobody answers'");
    says(&guest.read("/history"), "Broken glass");
}

#[test]
fn an_entry_leads_to_its_feeds_and_explain_reads_whatever_is_pasted() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    let guest = Browser::of(&team, "guest");
    let feeds = guest.link(&guest.link("/history", "promote cli@1.0.0"), "The feeds as it left them");
    let then = guest.link(&feeds, "Explain a client at that time");
    says(&guest.read(&format!("{then}&channel=alpha&component=cli")), "Offered 1.0.0");
    team.ship("cli@1.1.0");
    says(&guest.read(&feeds), "The whole feed1.0.0");
    lacks(&guest.read(&feeds), "1.1.0");

    team.ship("extension@1.0");
    team.ok("ci", &team.desk.staging_all("extension@1.1"));
    team.ok("alice", "promote alpha extension@1.1 --percent 50");
    for digit in "0123456789".chars() {
        let value = format!("{digit}{}", "a".repeat(31));
        let flags = format!("alpha extension --platform linux-x64 --cookie flotilla-install={value} --json");
        let offer =
            &team.ok("guest", &format!("explain {flags}")).json()["feeds"][0]["decisions"][0]["offer"];
        for pasted in [format!("Cookie:+flotilla-install%3D{value}"), value] {
            let page = guest.read(&format!("/explain?channel=alpha&component=extension&client={pasted}"));
            assert!(page.split("Offered ").nth(1).unwrap().starts_with(offer.as_str().unwrap()), "{page}");
        }
    }
    let url = "example.com/feeds/alpha/cli/version.txt";
    says(&guest.read(&format!("/explain?channel=stable&client={url}")), "Offered 1.1.0");
    for (pasted, read) in [
        ("id%3Di3", "the id i3."),
        ("i3+10.1.2.3", "the id i3, the address 10.1.2.3."),
        ("a+b", "is not clear"),
    ] {
        says(&guest.read(&format!("/explain?channel=alpha&client={pasted}")), read);
    }
}
