//! The console's guards. The conformance suite drives its pages in a real browser.

use crate::support::{Browser, Team, sign_in};

const PAGES: [&str; 17] = [
    "/",
    "/doctor",
    "/channels",
    "/channel",
    "/diff",
    "/releases",
    "/matrix",
    "/shipments",
    "/ship",
    "/promote",
    "/rollback",
    "/share",
    "/retire",
    "/record",
    "/rollout",
    "/explain",
    "/history",
];
const PROMOTE: &str = "action=promote&channel=stable&release=cli@1.1.0";

#[test]
fn every_page_needs_a_live_session_and_works_on_an_empty_product() {
    let team = Team::new("");
    let alice = Browser::of(&team, "alice");
    let forged = Browser { team: &team, cookie: alice.cookie.replacen('.', ".9", 1) };
    for path in PAGES {
        let (page, refusal) = (alice.get(path), forged.get(path));
        assert_eq!(
            [page.status, refusal.status, team.send(None, "GET", path, &[], &[]).status],
            [200, 401, 401],
            "{path}"
        );
        assert!(
            page.header("content-security-policy").starts_with("default-src 'none'")
                && !refusal.text().contains("acme")
        );
        assert_eq!(team.server.get(path).status, 404);
    }
    assert!(alice.get("/").text().contains("Nothing has been staged yet"));
    assert!(!alice.cookie.contains(&team.tokens["alice"]));
    assert_eq!(alice.get("/api/v1/status").status, 401);
    team.ok("root", "token revoke alice");
    assert_eq!(alice.get("/").status, 401);
    assert!(!team.log().contains(&team.tokens["alice"]));
}

#[test]
fn signing_in_takes_no_link_no_foreign_form_and_leads_nowhere_else() {
    let team = Team::new("");
    let form = format!("token={}", team.tokens["alice"]);
    assert_eq!(team.send(None, "GET", &format!("/sign-in?{form}"), &[], &[]).header("set-cookie"), "");
    assert_eq!(sign_in(&team, &form, &[("origin", "https://example.com")]).status, 403);
    for (back, place) in [
        ("/history", "/history"),
        ("//example.com", "/"),
        ("/%5Cexample.com", "/"),
        ("/%09/example.com", "/"),
    ] {
        assert_eq!(sign_in(&team, &format!("{form}&back={back}"), &[]).header("location"), place);
    }
    assert!(
        sign_in(&team, &form, &[("x-forwarded-proto", "https")])
            .header("set-cookie")
            .ends_with("HttpOnly; SameSite=Lax; Secure")
    );
}

#[test]
fn a_change_needs_our_own_form_the_right_and_the_plan_that_was_read() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    team.ship("cli@1.1.0");
    let [alice, bob, guest] = ["alice", "bob", "guest"].map(|who| Browser::of(&team, who));
    let form = alice.form(PROMOTE);
    assert_eq!(alice.get(&format!("/plan?{form}")).status, 200);
    assert_eq!(
        [bob.post(&form, &[]).status, alice.post(&form, &[("sec-fetch-site", "same-site")]).status],
        [403, 403]
    );
    assert!(!guest.get(&format!("/plan?{PROMOTE}")).text().contains("csrf"));
    let csrf = flotilla_signing::Digest::of(format!("csrf {}", guest.cookie.split_once('=').unwrap().1));
    assert!(guest.post(&format!("{form}&csrf={csrf}"), &[]).text().contains("takes the role manager"));
    assert_eq!(team.on_stable("cli"), "-");

    team.ok("bob", "promote stable cli@1.0.0");
    let stale = alice.post(&form, &[]);
    assert!(stale.status == 409 && stale.text().contains("nothing was run"));
    assert_eq!(team.on_stable("cli"), "1.0.0");
    assert_eq!(alice.post(&alice.form(PROMOTE), &[]).status, 303);
    assert_eq!(team.on_stable("cli"), "1.1.0");
}

#[test]
fn a_rescue_that_needs_approval_says_that_the_rollback_does_not_wait() {
    let team = Team::new("[policy.stable]\napprovals = 1");
    team.ship("cli@1.0.0");
    team.ok("bob", &format!("approve {}", team.propose("alice", "promote stable cli@1.0.0")));
    let (alice, query) = (Browser::of(&team, "alice"), "action=rollback&channel=stable&rescue=on");
    assert!(alice.get(&format!("/plan?{query}")).text().contains("The rollback happens now"));
    let done = alice.post(&alice.form(query), &[]);
    let page = alice.get(done.header("location").trim_end_matches("&done=1")).text();
    assert!(page.contains("The rollback is done, but no client sees the rescue yet"), "{page}");
    assert_eq!(team.on_stable("cli"), "-");
}

#[test]
fn a_candidate_shows_what_its_gate_still_lacks() {
    let team = Team::new("");
    let id = team.json("ci", &format!("candidate open cli@1.0.0 --commit {}", "a".repeat(40)))["candidate"]
        .clone();
    let page = Browser::of(&team, "guest").get(&format!("/candidate?id={}", id.as_str().unwrap())).text();
    assert!(
        page.contains("lane linux has not attested") && page.contains("cli@1.0.0 has not been staged"),
        "{page}"
    );
}

#[test]
fn roll_back_is_for_the_release_and_the_platforms_of_its_card() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    team.ship("cli@1.1.0");
    team.ok("alice", "rollback alpha --platform windows-x64");
    let alice = Browser::of(&team, "alice");
    let cards = alice.get("/rollout?channel=alpha&component=cli").text().replace("&amp;", "&");
    let links = cards
        .split("href=\"")
        .filter_map(|rest| rest.split('"').next())
        .filter(|link| link.starts_with("/rollback"));
    let chosen = |link| {
        let form = alice.get(link).text();
        Vec::from_iter(form.split("<option selected>").skip(1).map(|rest| rest.split('<').next().unwrap()))
            .join(" ")
    };
    assert_eq!(
        Vec::from_iter(links.map(chosen)),
        ["cli@1.1.0 macos-arm64,linux-x64", "cli@1.0.0 windows-x64"]
    );
    let form = alice.form("action=rollback&channel=alpha&component=cli@1.1.0&platform=macos-arm64,linux-x64");
    alice.post(&form, &[]);
    assert_eq!(
        ["macos-arm64", "linux-x64"].map(|one| team.product.offered("alpha", "cli", one)),
        ["1.0.0"; 2]
    );
}

#[test]
fn a_halt_can_be_taken_to_every_channel() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    team.ok("alice", "promote stable cli@1.0.0");
    let alice = Browser::of(&team, "alice");
    let halt = "action=halt&channel=alpha&component=cli@1.0.0";
    assert!(alice.get(&format!("/plan?{halt}")).text().contains("everywhere=1"));
    assert_eq!(alice.post(&alice.form(&format!("{halt}&everywhere=1")), &[]).status, 303);
    assert_eq!([team.product.on_alpha("cli"), team.on_stable("cli")], ["-"; 2]);
}

#[test]
fn a_shipment_is_planned_followed_and_cancelled_in_the_console() {
    let team = Team::new("[policy.stable]\nramp = '10:1h,100'");
    team.ship("cli@1.1.0");
    let alice = Browser::of(&team, "alice");
    let ship = "action=ship&channel=stable&from=alpha";
    assert!(alice.get(&format!("/plan?{ship}")).text().contains("ramp cli@1.1.0 to 100% on stable"));
    assert_eq!(alice.post(&alice.form(ship), &[]).header("location"), "/shipments");
    for page in ["/", "/shipments"] {
        assert!(alice.get(page).text().contains("Waits for the time to take cli@1.1.0 to 100%"), "{page}");
    }
    let id = team.product.json("shipments")["shipments"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(alice.post(&alice.form(&format!("action=cancel-shipment&shipment={id}")), &[]).status, 303);
    assert!(alice.get("/shipments").text().contains("cancelled"));
}

#[test]
fn a_side_channel_is_created_promoted_to_compared_and_deleted() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    team.ok("ci", &team.desk.staging_all("cli@1.1.0"));
    let alice = Browser::of(&team, "alice");
    let run = |query: &str| assert_eq!(alice.post(&alice.form(query), &[]).status, 303, "{query}");
    run("action=create-channel&channel=qa&from=alpha");
    run("action=promote&channel=qa&release=cli@1.1.0");
    assert!(alice.get("/channels").text().contains("follows alpha"));
    assert!(alice.get("/diff?left=qa&right=alpha").text().contains("Promote to alpha from qa"));
    for page in ["/channel", "/rollout", "/matrix", "/promote", "/ship", "/rollback", "/explain", "/history"]
    {
        assert_eq!(alice.get(&format!("{page}?channel=qa")).status, 200, "{page}");
    }
    run("action=promote&channel=alpha&from=qa");
    assert_eq!(team.product.on_alpha("cli"), "1.1.0");
    run("action=delete-channel&channel=qa");
    assert!(alice.get("/channel?channel=qa").text().contains("has ended"));
}

#[test]
fn the_form_of_an_amendment_only_plans_and_a_staged_file_is_an_attachment() {
    let team = Team::new("");
    team.ship("cli@1.0.0");
    let alice = Browser::of(&team, "alice");
    let form = alice.form("action=amend&release=cli@1.0.0&notes=New+words&urgency=Critical");
    let undecided = Vec::from_iter(form.split('&').filter(|field| !field.starts_with("digest="))).join("&");
    assert!(alice.post(&undecided, &[]).text().contains("make it critical"));
    assert!(team.product.summaries("amend").is_empty());
    assert_eq!(alice.post(&form, &[]).status, 303);
    assert!(alice.get("/amend?release=cli@1.0.0").text().contains("New words"));

    let file = alice.get("/download?release=cli@1.0.0&platform=linux-x64");
    assert!(file.status == 200 && file.header("content-disposition").starts_with("attachment"));
}
