//! The console's forms keep what was typed, and its buttons keep to what they name and to who reads them.

use crate::support::{Browser, Team, lacks, says};

/// What stands between a field and the end of its label.
#[track_caller]
fn beside(page: &str, field: &str) -> String {
    let (_, rest) = page.split_once(&format!("name=\"{field}\"")).unwrap_or_else(|| panic!("{page}"));
    rest.split("</label>").next().unwrap().to_owned()
}

/// The extension needs a server below 2, and 2.0.0 was rolled back on alpha.
fn with_skew() -> Team {
    let team = Team::new("");
    team.ship("agent-server@1.0.0");
    team.ship("agent-server@2.0.0");
    team.ok("alice", "rollback alpha");
    team.ok("ci", &format!("{} --requires 'agent-server <2'", team.desk.staging_all("extension@1.0")));
    team
}

#[test]
fn a_mistake_is_shown_beside_its_field_whoever_finds_it() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    team.ship("agent-server@1.0.0");
    team.ok("ci", &team.desk.staging_all("cli@1.1.0"));
    let alice = Browser::of(&team, "alice");
    let [promote, ship] =
        ["promote", "ship"].map(|verb| format!("/plan?action={verb}&channel=alpha&release=cli@1.1.0"));
    let record = "/plan?action=record&first=cli@1.0.0&second=agent-server@1.0.0&finding=tested";
    let side = "/plan?action=create-channel&channel=qa&from=stable";
    for (path, field, typed, words) in [
        (promote.as_str(), "at", "2020-01-01T00:00:00", "has passed"),
        (&format!("{promote}&percent=5"), "ramp", "5:1h,100", "not both"),
        (&ship, "ramp", "5:1h,50", "must end there"),
        ("/plan?action=rollback&channel=alpha", "to", "999", "there is no entry 999"),
        (record, "evidence", "nowhere", "http or https"),
        (side, "expires", "2020-01-01T00:00:00", "has passed"),
        (&format!("{side}&pinned=on"), "delay", "1d", "not both"),
        (&promote, "at", "9999-12-31T23:59", "out of range"),
        ("/plan?action=create-channel&from=stable", "channel", "alpha", ""),
        ("/plan?action=retire&channel=alpha", "versions", "cli@abc", ""),
        ("/history?action=promote", "since", "x", ""),
        ("/explain?channel=alpha", "have", "cli", ""),
    ] {
        let reply = alice.get(&format!("{path}&{field}={typed}"));
        assert_eq!(reply.status, 400, "{path}");
        let beside = beside(&reply.text(), field);
        for part in [&format!("value=\"{typed}\""), "class=\"mistake", words] {
            says(&beside, part);
        }
    }
    lacks(&alice.read("/history?since=x"), "promote cli@1.0.0");
    lacks(&alice.read("/plan?action=rollback&channel=Alpha!"), "Show the plan");
    // What could not be read is never planned as if it had been left out.
    lacks(&alice.read("/plan?action=halt&channel=alpha&platform=amiga"), "Halt now");
    lacks(&alice.read(&format!("{promote}&percent=ten")), "Feeds that change");
}

#[test]
fn edit_keeps_the_whole_request() {
    let team = with_skew();
    team.ship("cli@1.0.0");
    let alice = Browser::of(&team, "alice");
    let plan = "/plan?action=promote&channel=alpha&release=extension@1.0&accept_skew=Tested&back=/shipments";
    let form = alice.link(plan, "Edit");
    says(&beside(&alice.get(&form).text(), "accept_skew"), "value=\"Tested\"");
    assert_eq!(alice.hidden(&form, "back"), "/shipments");

    team.ok("alice", "retire alpha agent-server@2.0.0");
    let undo = alice.link("/plan?action=retire&channel=alpha&versions=agent-server@2.0.0&undo=1", "Edit");
    says(&alice.get(&undo).text(), "value=\"agent-server@2.0.0\" checked");

    let both = "/plan?action=rollback&channel=alpha&component=cli@1.0.0&component=agent-server@1.0.0";
    says(&alice.get(&alice.link(both, "Edit")).text(), "<option selected>cli@1.0.0,agent-server@1.0.0<");
    let again = alice.read("/plan?action=rollback&channel=alpha&component=cli@1.0.0,agent-server@1.0.0");
    says(&again, "roll back agent-server@1.0.0, cli@1.0.0");
}

#[test]
fn advice_and_cancelling_are_buttons_only_within_the_scope_of_the_token() {
    let mut team = with_skew();
    team.issue("root", "extender", "--role manager --component extension");
    team.ship("cli@1.0.0");
    let [alice, extender] = ["alice", "extender"].map(|who| Browser::of(&team, who));
    let goal = "/plan?action=promote&channel=alpha&release=extension@1.0";
    says(&extender.read(goal), "retire agent-server@2.0.0 on alpha, which takes rights that you lack");
    lacks(&extender.read(goal), "extension@1.0 on alpha, which takes");
    lacks(&alice.read(goal), "rights that you lack");
    says(&alice.read("/rollback?channel=alpha"), "cli@1.0.0");
    lacks(&extender.read("/rollback?channel=alpha"), "cli@1.0.0");

    let later = team.json("alice", "promote stable cli@1.0.0 --at 2099-01-01");
    let page = format!("/proposal?id={}", later["proposal"].as_str().unwrap());
    says(&alice.read(&page), "Cancel it");
    says(&Browser::of(&team, "bob").read(&page), "None needed");
    lacks(&Browser::of(&team, "bob").read(&page), "Approve");
    says(&alice.read(&page), "This page refreshes itself");
    lacks(&extender.read(&page), "Cancel it");
    lacks(&extender.read("/shipments"), "Cancel");
    says(&alice.read("/rollout?channel=stable&component=cli"), "Scheduled");
    lacks(&alice.read("/rollout?channel=stable&component=extension"), "Scheduled");
    lacks(&alice.read("/rollout?channel=alpha&component=cli"), "Scheduled");
}

#[test]
fn a_proposal_can_be_approved_after_the_policy_has_stopped_asking_for_that() {
    let team = Team::new("[policy.stable]\napprovals = 1");
    team.ship("cli@1.0.0");
    let id = team.propose("alice", "promote stable cli@1.0.0");
    crate::support::replace_in(&team.product.path("flotilla.toml"), "\napprovals = 1", "\napprovals = 0");
    team.product.ok("apply --break-glass test");
    let page = Browser::of(&team, "bob").get(&format!("/proposal?id={id}")).text();
    says(&page, ">Approve</button>");
}

#[test]
fn a_freeze_always_has_a_button() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    team.ok("ci", &team.desk.staging_all("cli@1.1.0"));
    for channel in ["alpha", "stable"] {
        team.desk.configure(&format!(
            "[policy.{channel}]\nfreeze = [{{ from = '2020-01-01', until = '2099-01-01' }}]"
        ));
    }
    team.ok("root", "apply");
    let alice = Browser::of(&team, "alice");
    let scheduled = alice.link(
        "/plan?action=promote&channel=stable&release=cli@1.0.0",
        "promote cli@1.0.0 on stable (at 2099",
    );
    says(&alice.read(&scheduled), "Schedule");

    let goal = "/plan?action=promote&channel=stable&release=cli@1.1.0";
    let steps = ["alpha", "stable"].map(|channel| alice.link(goal, &format!("ship cli@1.1.0 on {channel}")));
    for step in steps {
        assert_eq!(alice.agree(&step), "/shipments");
    }
}

#[test]
fn a_held_release_shows_what_the_others_get_and_its_advice_is_one_way() {
    let team = Team::new("");
    team.ship("extension@0.9");
    team.ship("agent-server@1.0.0");
    team.ship("agent-server@2.0.0");
    team.ok("alice", "rollback alpha");
    team.ok("ci", &format!("{} --requires 'agent-server <2'", team.desk.staging_all("extension@1.0")));
    team.ok("alice", "ship alpha extension@1.0");
    let alice = Browser::of(&team, "alice");
    for path in ["/", "/rollout?channel=alpha&component=extension"] {
        says(&alice.read(path), "1.0Held");
        says(&alice.read(path), "0.9Everyone else");
    }
    let narrow = alice.read("/plan?action=promote&channel=alpha&release=extension@1.0&percent=10");
    says(&narrow, "it is on the channel already, held");
    lacks(&narrow, "no safe order exists");
}

#[test]
fn a_card_s_halt_keeps_to_its_platforms_and_a_halted_rollout_leads_to_resume() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    team.ok("ci", &team.desk.staging_all("cli@1.1.0"));
    team.ok("alice", "promote alpha cli@1.1.0 --percent 10");
    team.ok("alice", "rollout alpha cli --percent 50 --platform linux-x64");
    let alice = Browser::of(&team, "alice");
    alice.agree(&alice.link("/rollout?channel=alpha&component=cli", "Halt 1.1.0"));
    let status = team.json("guest", "status alpha");
    let tracks = status["channels"][0]["components"].as_array().unwrap().iter();
    assert_eq!(tracks.filter(|track| track["rollout"]["version"] == "1.1.0").count(), 1, "{status}");

    team.ok("alice", "halt alpha cli@1.1.0");
    let widen = "/plan?action=rollout&channel=alpha&component=cli@1.1.0&percent=80";
    says(&alice.read(widen), "That cannot be done as asked");
    alice.agree(&alice.link(widen, "resume cli@1.1.0 on alpha"));
    says(&alice.read(widen), "roll out cli@1.1.0 on alpha to 80%");
}
