//! Single sign-on: who gets in, with which rights, and who counts as an approver.

use jsonwebtoken::{Algorithm, EncodingKey};
use serde_json::json;

use crate::support::issuer::{rsa_key, signed};
use crate::support::provider::{Provider, parameter};
use crate::support::{Product, Server, Team, replace_in};

const APPROVAL: &str = "[policy.stable]\napprovals = 1\n";

fn team_of(provider: &Provider, more: &str) -> Team {
    Team::new(&format!("{more}{}", provider.config()))
}

#[test]
fn an_id_token_that_is_wrong_in_any_one_way_lets_nobody_in() {
    let provider = Provider::start();
    let team = team_of(&provider, "");
    let entry = team.product.json("status")["entry"].clone();
    let refused = |why: &str, speak: &dyn Fn(&str)| {
        let (token, reply) = provider.attempt(&team, speak);
        assert!(
            [400, 401, 403].contains(&reply.status) && reply.text().contains(why),
            "{why}: {}",
            reply.text()
        );
        assert_eq!(team.send(Some(&token), "GET", "/api/v1/whoami", &[], &[]).status, 401);
    };
    let now = jiff::Timestamp::now().as_second();
    for (changes, why) in [
        (json!({ "aud": "other" }), "another client"),
        (json!({ "aud": null }), "another client"),
        (json!({ "aud": ["other", "flotilla"] }), "another client"),
        (json!({ "azp": "other" }), "another client"),
        (json!({ "iss": "https://other.example.com" }), "another issuer"),
        (json!({ "exp": now - 60 }), "has expired"),
        (json!({ "exp": null }), "no expiry"),
        (json!({ "nonce": "other" }), "another try"),
        (json!({ "nonce": null }), "another try"),
        (json!({ "sub": null }), "no subject"),
        (json!({ "email": null }), "does not say your email"),
        (json!({ "email": "<b>" }), "cannot be your name"),
        (json!({ "email": "Flotilla" }), "stands for the admin plane"),
        (json!({ "email_verified": false }), "has not verified"),
        (json!({ "groups": ["Managers", "sales"] }), "the provider lists Managers, sales"),
        (json!({ "groups": null }), "lists no groups"),
        (json!({ "groups": "managers,on-call" }), "as one group"),
    ] {
        refused(why, &|url| provider.vouch(url, "ann", &["managers"], &changes));
    }
    let forged = |key: EncodingKey, algorithm| {
        let provider = &provider;
        move |url: &str| {
            let token = signed(&key, algorithm, provider.claims(url, "ann", &["managers"]), &json!({}));
            provider.will_say(Some(token), json!({}));
        }
    };
    refused("not signed by a key", &forged(rsa_key(), Algorithm::RS256));
    refused(
        "not signed with a public key",
        &forged(EncodingKey::from_secret(&[7; 32]).unwrap(), Algorithm::HS256),
    );
    refused("not a signed token", &|_| provider.will_say(Some("eyJhbGciOiJub25lIn0.e30.".into()), json!({})));
    refused("is missing", &|_| provider.will_say(None, json!({})));
    refused("has not verified", &|url| {
        let token = signed(
            &provider.key,
            Algorithm::RS256,
            provider.claims(url, "ann", &["managers"]),
            &json!({ "email_verified": null }),
        );
        provider.will_say(Some(token), json!({ "sub": "ann", "email_verified": false }));
    });
    refused("someone else", &|url| {
        let token = signed(
            &provider.key,
            Algorithm::RS256,
            provider.claims(url, "ann", &[]),
            &json!({ "groups": null }),
        );
        provider.will_say(Some(token), json!({ "sub": "bob", "groups": ["admins"] }));
    });

    assert_eq!(team.product.json("status")["entry"], entry);
    assert!(!team.log().contains("secret-"));
    provider.sign_in(&team, "ann", &["managers"]);
}

#[test]
fn a_provider_that_is_down_is_named_and_neither_polls_nor_tokens_stop() {
    let provider = Provider::start();
    let team = team_of(&provider, "");
    drop(provider);
    team.ship("cli@1.0.0");
    team.run("", "login").exits(1).says("cannot be read at").says("openid-configuration");
    let page = team.send(None, "GET", "/sign-on", &[], &[]);
    assert!(
        page.status == 503 && page.text().contains("cannot be read at") && page.text().contains("Your token")
    );
    team.server.sync(&team.product);
    assert_eq!(team.server.text("/feeds/alpha/cli/version.txt").trim(), "1.0.0");
    team.ok("alice", "halt alpha");
}

#[test]
fn a_person_has_the_rights_of_each_group_but_never_a_mixture_of_them() {
    let provider = Provider::start();
    let team = team_of(&provider, "");
    team.ship("cli@1.0.0");
    team.ok("alice", "promote stable cli@1.0.0");
    team.ok("ci", &team.desk.staging_all("cli@1.1.0"));
    let ann = &provider.sign_in(&team, "ann", &["on-call", "alpha-team", "sales"]);
    team.ok(ann, "token whoami").says("ann@example.com: manager on alpha; responder");
    team.ok(ann, "promote alpha cli@1.1.0");
    team.refused(ann, "promote stable cli@1.1.0", "forbidden");
    team.refused(ann, "rollback stable", "forbidden");
    team.ok(ann, "halt stable");
    team.refused(ann, "resume stable cli", "forbidden");
    assert!(
        !String::from_utf8_lossy(&team.product.store().into_values().flatten().collect::<Vec<_>>())
            .contains("sales")
    );

    // An edit of the groups counts for the sessions that are open.
    replace_in(&team.product.path("flotilla.toml"), "alpha-team", "beta-team");
    team.product.ok("apply").says("the group alpha-team loses its rights");
    team.ok(ann, "token whoami").says("ann@example.com: responder");
    replace_in(&team.product.path("flotilla.toml"), "on-call", "night");
    team.product.ok("apply");
    assert!(team.run(ann, "status").exits(3).hinted_command().starts_with("login --server"));
}

#[test]
fn a_responder_halts_and_does_nothing_else() {
    let mut team = Team::new("");
    team.ship("cli@1.0.0");
    team.issue("root", "pager", "--role responder");
    let staging = team.desk.staging_all("cli@1.1.0");
    for line in
        ["promote stable cli@1.0.0", "rollback alpha", "takedown cli@1.0.0 --reason x", "publish", &staging]
    {
        team.refused("pager", line, "forbidden");
    }
    team.ok("pager", "halt alpha cli@1.0.0 --everywhere");
    assert_eq!(team.product.on_alpha("cli"), "-");
    team.refused("pager", "resume alpha cli", "forbidden");
}

#[test]
fn one_admin_cannot_be_both_the_proposer_and_the_approver() {
    let provider = Provider::start();
    let mut team = team_of(&provider, APPROVAL);
    team.ship("cli@1.0.0");
    let ann = &provider.sign_in(&team, "ann", &["admins"]);
    let bob = &provider.sign_in(&team, "bob", &["managers"]);
    team.issue(ann, "puppet", "--role manager");

    // No token approves, whoever it says it is.
    let own = team.propose(ann, "promote stable cli@1.0.0");
    team.issue("root", "fake", "--role manager --person bob@example.com");
    for token in ["puppet", "fake", "root"] {
        team.refused(token, &format!("approve {own}"), "not_vouched").says("flotilla login");
    }
    let (renamed, _) = provider
        .attempt(&team, |url| provider.vouch(url, "ann", &["admins"], &json!({ "email": "a@example.com" })));
    team.refused(&renamed, &format!("approve {own}"), "self_approval");
    team.ok(ann, &format!("cancel {own}"));

    // A token may be in anybody's hands, so two people must agree to what it proposes.
    let by_token = team.propose("puppet", "promote stable cli@1.0.0");
    team.run(ann, &format!("approve {by_token}")).exits(4).says("one more approval");
    team.run(&renamed, &format!("approve {by_token}")).exits(4);
    assert_eq!(team.on_stable("cli"), "-");
    team.ok(bob, &format!("approve {by_token}"));
    assert_eq!(team.on_stable("cli"), "1.0.0");

    team.ok("root", "token revoke a@example.com");
    for token in [ann, &renamed, "puppet"] {
        team.refused(token, "status", "unauthenticated");
    }
}

#[test]
fn changing_the_provider_takes_approval_and_approvals_by_tokens_lapse_when_it_comes() {
    let provider = Provider::start();
    let team = Team::new("[policy.stable]\napprovals = 2\n");
    team.ship("cli@1.0.0");
    let earlier = team.propose("alice", "promote stable cli@1.0.0");
    team.run("bob", &format!("approve {earlier}")).exits(4);
    team.desk.configure(&provider.config());
    team.ok("root", "apply").says("https://admin.example.com/sign-on/done");
    assert_eq!(team.json("guest", "proposals")["proposals"][0]["approvals"], json!([]));
    team.ok("guest", "proposals").says("0 of 3");

    let config = std::fs::read_to_string(team.desk.path("flotilla.toml")).unwrap();
    for edited in [
        config.replace(&provider.mock.url, "https://mine.example.com"),
        config.replace("on-call = { role = 'responder' }", "on-call = { role = 'manager' }"),
        config.replace(&provider.config(), ""),
    ] {
        team.desk.write("flotilla.toml", edited);
        team.propose("root", "apply");
    }
}

#[test]
fn signing_out_leaves_a_proposal_standing_and_revoking_a_person_ends_all_that_is_theirs() {
    let provider = Provider::start();
    let mut team = team_of(&provider, APPROVAL);
    team.ship("cli@1.0.0");
    team.ship("extension@1.0.0");
    let [laptop, phone] = [(); 2].map(|()| provider.sign_in(&team, "ann", &["managers"]));
    let bob = &provider.sign_in(&team, "bob", &["managers"]);
    let first = team.propose(&laptop, "promote stable cli@1.0.0");
    assert_eq!(team.send(Some(&laptop), "POST", "/api/v1/logout", &[], &[]).status, 200);
    team.refused(&laptop, "status", "unauthenticated").says("your session has ended");
    team.ok(bob, &format!("approve {first}"));

    let second = team.propose(&phone, "promote stable extension@1.0.0");
    assert_eq!(team.ok("root", "token list").out.matches("(signed on)").count(), 2);
    team.issue("root", "cy@example.com", "--role viewer");
    team.ok("root", "token revoke cy@example.com");
    team.issue("root", "cy-laptop", "--role viewer --person cy@example.com");
    team.ok("root", "token revoke cy@example.com").says("cy-laptop");
    team.issue("root", "laptop", "--role manager --person Ann@example.com");
    team.ok("root", "token revoke ann@example.com").says("laptop");
    team.refused("laptop", "status", "unauthenticated");
    let hint = team.run("root", "token revoke bo@example.com").exits(2).hinted_command();
    assert!(hint.starts_with("token list"), "{hint}");
    team.run(&phone, "status").exits(3).says("your session was revoked");
    team.run(bob, &format!("approve {second}")).exits(3).says("is void");
}

#[test]
fn a_session_stays_ended_when_its_provider_comes_back() {
    let provider = Provider::start();
    let team = team_of(&provider, "");
    let config = std::fs::read_to_string(team.product.path("flotilla.toml")).unwrap();
    for edited in [
        config.replace(&provider.config(), ""),
        config.replace(&provider.mock.url, "https://mine.example.com"),
    ] {
        let ann = &provider.sign_in(&team, "ann", &["managers"]);
        team.product.write("flotilla.toml", edited);
        team.product.ok("apply").says("every sign-on session ends");
        team.product.write("flotilla.toml", &config);
        team.product.ok("apply");
        team.refused(ann, "status", "unauthenticated").says("your session has ended");
    }
}

fn cookie(reply: &crate::support::Reply, name: &str) -> String {
    let mut all = reply.headers.get_all("set-cookie").iter().map(|value| value.to_str().unwrap());
    all.find(|value| value.starts_with(name)).unwrap().split(';').next().unwrap().to_owned()
}

#[test]
fn signing_out_ends_a_copied_cookie_on_every_plane_and_no_other_session() {
    let provider = Provider::start();
    let team = team_of(&provider, "");
    let other = Team::plane(&team.product);
    let on_other = |method, path: &str, cookie: &str| {
        Server::send_to(
            other.ready["admin_listen"].as_str().unwrap(),
            method,
            path,
            &[("cookie", cookie)],
            &[],
        )
    };
    let by_token = || {
        let form = format!("token={}", team.tokens["guest"]);
        cookie(&team.send(None, "POST", "/sign-in", &[], form.as_bytes()), "flotilla-session")
    };
    // One plane begins it, and another finishes it.
    let begun = team.send(None, "GET", "/sign-on?back=/history", &[], &[]);
    let url = begun.header("location");
    assert_eq!(parameter(url, "code_challenge_method"), "S256");
    provider.vouch(url, "ann", &["managers"], &json!({}));
    let attempt = cookie(&begun, "__Host-flotilla-sign-on");
    let answer = format!("/sign-on/done?code=x&state={}", parameter(url, "state"));
    assert_eq!(on_other("GET", &answer, "").status, 401, "it was begun in another browser");
    assert_eq!(on_other("GET", "/sign-on/done?code=x&state=other", &attempt).status, 401);
    let finished = on_other("GET", &answer, &attempt);
    assert_eq!(finished.header("location"), "/history");

    let kept = by_token();
    for session in [by_token(), cookie(&finished, "flotilla-session")] {
        assert_eq!(on_other("GET", "/", &session).status, 200);
        assert_eq!(team.send(None, "POST", "/sign-out", &[("cookie", &session)], &[]).status, 303);
        assert_eq!(on_other("GET", "/", &session).status, 401);
        assert_eq!(team.send(None, "GET", "/", &[("cookie", &session)], &[]).status, 401);
    }
    assert_eq!(on_other("GET", "/", &kept).status, 200);
    team.ok("guest", "status");
}

#[test]
fn a_config_that_would_be_unsafe_or_let_nobody_in_is_refused() {
    let good = "[sign_on]\nissuer = 'https://a.example.com'\nclient_id = 'x'\nconsole_url = 'https://b.example.com'\n\
        groups = { all = { role = 'admin' } }";
    for (from, to, why) in [
        ("https://a", "http://a", "must be https"),
        ("https://b", "http://b", "must be https"),
        ("b.example.com", "b.example.com/console", "has no path"),
        ("all = { role = 'admin' }", "", "nobody could sign in"),
        ("'admin'", "'admin', channels = ['alpha']", "cannot have a scope"),
        ("'admin'", "'manager', components = ['clj']", "did you mean cli"),
    ] {
        let product = Product::new();
        product.configure(&good.replace(from, to));
        product.unchanged(2, "apply").says(why);
    }
}

#[test]
fn a_rename_neither_takes_a_groups_rights_nor_opens_a_way_round_approvals() {
    let provider = Provider::start();
    let team = team_of(&provider, APPROVAL);
    team.ship("cli@1.0.0");
    let config = std::fs::read_to_string(team.desk.path("flotilla.toml")).unwrap();
    let apply = |config: &str, renamed: &str| {
        team.desk.write("flotilla.toml", format!("{config}\n[renamed]\nchannels = {{ {renamed} }}\n"));
        team.run("root", "apply --allow-removal")
    };
    apply(&config.replace("\"alpha\"", "\"beta\""), "alpha = 'beta'")
        .exits(2)
        .says("alpha-team is for alpha");

    let live = config.replace("\"stable\"", "\"live\"").replace("policy.stable", "policy.live");
    apply(&live, "stable = 'live'").exits(0);
    for led_away in ["stable = 'alpha'", ""] {
        apply(&live, led_away).exits(4);
    }
}

#[test]
fn someone_stages_with_the_rights_of_any_of_their_groups() {
    let provider = Provider::start();
    let groups =
        "a = { role = 'manager', components = ['browser'] }\nb = { role = 'stager', components = ['cli'] }";
    let team = Team::new(&format!("{}{groups}", provider.config()));
    let ann = &provider.sign_in(&team, "ann", &["a", "b"]);
    team.ok(ann, &team.desk.staging_all("cli@1.0.0"));
    team.refused(ann, "promote alpha cli@1.0.0", "forbidden");
}
