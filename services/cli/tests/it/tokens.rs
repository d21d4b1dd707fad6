//! A token goes only where it is safe, and ends with the admin that issued it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use flotilla_control::Settings;
use flotilla_signing::{EdKey, TokenSecret};
use flotilla_store::{Appended, Ledger};
use flotilla_workflows::Event;
use flotilla_workflows::plan::Plan;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Mock, Product, Run, Server, Team, eventually};

/// A proxy that passes nothing on, and that `command` is told to use for everything.
pub(crate) fn proxy_for(command: &mut Command) -> Mock {
    let proxy = Mock::start(|_, _, _| (418, String::new()));
    for name in ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"] {
        command.env(name, &proxy.url);
    }
    proxy
}

fn error_code(command: &mut Command, exit: i32) -> Value {
    Run::of(command).exits(exit).json()["error"]["code"].clone()
}

#[test]
fn plain_http_to_another_machine_is_refused_before_anything_is_sent_or_fetched() {
    let desk = Product::empty();
    let runner = Mock::start(|_, _, _| (200, json!({ "value": "jwt" }).to_string()));
    let staging = desk.staging_all("cli@1.0.0");
    for host in ["admin.invalid", "localhost.invalid", "127.0.0.1.invalid:8081"] {
        for line in ["status", "verify", "halt alpha", "token create ann --role viewer", &staging] {
            for token in ["flt_secret", ""] {
                let mut command = desk.command(&format!("{line} --json --server http://{host}"));
                command.env("FLOTILLA_TOKEN", token).env("FLOTILLA_SEND_TOKEN_IN_CLEAR", "0");
                command.env("ACTIONS_ID_TOKEN_REQUEST_URL", &runner.url);
                command.env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner");
                let proxy = proxy_for(&mut command);
                assert_eq!(error_code(&mut command, 2), "plain_http", "{line} on {host}");
                assert!(proxy.heard().is_empty());
            }
        }
    }
    assert!(runner.heard().is_empty());
}

#[test]
fn the_flag_or_its_variable_lets_a_token_go_in_clear() {
    let desk = Product::empty();
    for (flag, variable) in [("--send-token-in-clear", ""), ("", "1"), ("", "true")] {
        let mut command = desk.command(&format!("status --json --server http://admin.invalid {flag}"));
        command.env("FLOTILLA_TOKEN", "flt_secret").env("FLOTILLA_SEND_TOKEN_IN_CLEAR", variable);
        let proxy = proxy_for(&mut command);
        assert_eq!(error_code(&mut command, 1), "bad_server");
        assert_eq!(proxy.heard()[0].headers["authorization"], "Bearer flt_secret");
    }
}

#[test]
fn a_token_for_this_machine_never_goes_to_a_proxy() {
    let team = Team::new("");
    let reply = json!({ "value": team.tokens["guest"] }).to_string();
    let runner = Mock::start(move |_, _, _| (200, reply.clone()));
    for address in [team.address().to_owned(), team.address().replace("127.0.0.1", "localhost")] {
        let mut command = team.desk.command(&format!("status --server http://{address}"));
        command.env("ACTIONS_ID_TOKEN_REQUEST_URL", &runner.url);
        command.env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner");
        let proxy = proxy_for(&mut command);
        Run::of(&mut command).exits(0);
        Run::of(command.arg("--send-token-in-clear")).exits(0);
        assert!(proxy.heard().is_empty());
    }
}

#[test]
fn the_secret_of_a_runner_is_not_sent_in_clear_either() {
    let desk = Product::empty();
    let mut command = desk.command("status --json --server https://admin.invalid");
    command.env("ACTIONS_ID_TOKEN_REQUEST_URL", "http://runner.invalid/token");
    command.env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner");
    let proxy = proxy_for(&mut command);
    assert_eq!(error_code(&mut command, 2), "plain_http");
    assert!(proxy.heard().is_empty());
}

#[test]
fn a_token_follows_no_redirect() {
    let elsewhere = Mock::start(|_, _, _| (200, String::new()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let reply = format!("HTTP/1.1 307 Moved\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n", elsewhere.url);
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(reply.as_bytes()).unwrap();
    });
    let desk = Product::empty();
    let mut command = desk.command(&format!("status --json --server http://{address}"));
    assert_eq!(error_code(command.env("FLOTILLA_TOKEN", "flt_secret"), 1), "bad_server");
    assert!(elsewhere.heard().is_empty());
}

#[test]
fn the_demo_gives_no_sign_in_link_that_would_cross_the_network() {
    let desk = Product::empty();
    let mut command = desk.command("demo --exit --json --listen 127.0.0.1:0 --admin-listen 192.0.2.1:8081");
    assert_eq!(error_code(&mut command, 2), "plain_http");
}

#[test]
fn the_login_of_a_feed_is_neither_sent_in_clear_nor_handed_to_a_proxy() {
    let desk = Product::empty();
    let mut command = desk.command("check http://ann:secret@feeds.invalid/appcast.xml --json");
    let proxy = proxy_for(&mut command);
    let refused = Run::of(&mut command).exits(2);
    assert_eq!(refused.json()["error"]["code"], "plain_http");
    assert!(proxy.heard().is_empty() && !refused.out.contains("secret"));

    let host = Mock::start(|_, _, _| (404, String::new()));
    let mut command = desk.command(&format!("check {} --json", host.url.replace("//", "//ann:secret@")));
    let proxy = proxy_for(&mut command);
    assert_eq!(error_code(&mut command, 1), "unreachable");
    assert_eq!((host.heard().len(), proxy.heard().len()), (1, 0));
}

#[test]
fn the_console_asks_for_no_token_over_plain_http_from_another_machine() {
    let mut team = Team::new("");
    let far = ("host", "admin.invalid:8081");
    let has_form = |team: &Team, path: &str, headers: &[(&str, &str)]| {
        team.send(None, "GET", path, headers, &[]).text().contains("name=\"token\"")
    };
    let signs_in = |team: &Team, origin: &str| {
        let form = format!("token={}", team.tokens["alice"]);
        let reply = team.send(None, "POST", "/sign-in", &[far, ("origin", origin)], form.as_bytes());
        !reply.header("set-cookie").is_empty()
    };
    for path in ["/", "/sign-in"] {
        assert!(!has_form(&team, path, &[far]));
        assert!(has_form(&team, path, &[far, ("x-forwarded-proto", "https")]));
        assert!(has_form(&team, path, &[far, ("sec-fetch-site", "none")]));
        assert!(has_form(&team, path, &[]));
    }
    assert!(!signs_in(&team, "http://admin.invalid:8081"));
    assert!(signs_in(&team, "https://admin.invalid:8081"));

    let line = "serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --json --send-token-in-clear";
    team.server = Server::start(&mut team.product.command(line));
    assert!(has_form(&team, "/", &[far]) && signs_in(&team, "http://admin.invalid:8081"));
}

fn names(tokens: &Value) -> Vec<&str> {
    tokens.as_array().unwrap().iter().map(|token| token["name"].as_str().unwrap()).collect()
}

impl Team {
    /// Those of the tokens, given with spaces between them, that still open the admin plane.
    fn working(&self, tokens: &str) -> String {
        let works = |name: &&str| self.send(Some(name), "GET", "/api/v1/whoami", &[], &[]).status == 200;
        Vec::from_iter(tokens.split(' ').filter(works)).join(" ")
    }

    /// Records a token that names the person who issued it, but not their token.
    fn issue_without_naming_the_token(&mut self, issuer: &str, name: &str, person: &str, role: &str) {
        let store = Settings::load(&self.product.path("flotilla.toml")).unwrap().store().unwrap();
        let mut ledger = Ledger::open(store, None).unwrap();
        let digest = TokenSecret::parse(&self.tokens[issuer]).unwrap().digest();
        let author = ledger.state().holder(digest, Timestamp::now()).unwrap();
        let parent = ledger.state().token(digest).unwrap();
        let secret = TokenSecret::generate().unwrap();
        let token = json!({
            "name": name, "person": person, "grant": { "role": role }, "sha256": secret.digest(),
            "issuers": Vec::from_iter([&parent.person].into_iter().chain(&parent.issuers)),
            "expires_at": "2999-01-01T00:00:00Z", "revoked": false,
        });
        let mut plan = Plan::default();
        plan.action = "token".into();
        plan.events.push(Event::TokenIssued { token: serde_json::from_value(token).unwrap() });
        let key = std::fs::read_to_string(self.product.path(".flotilla/keys/ledger.key")).unwrap();
        let appended = ledger.append(&plan, &author, &EdKey::import(&key).unwrap(), Timestamp::now());
        assert!(matches!(appended, Ok(Appended::Entry(_))));
        self.tokens.insert(name.to_owned(), secret.export().to_owned());
    }
}

const FAMILY: &str = "root ops deputy dan eve spare fay";

/// ops issued deputy and dan, and deputy issued eve. spare is another token of ops's person, and issued fay.
fn family() -> Team {
    let mut team = Team::new("[policy.stable]\napprovals = 2");
    team.issue("root", "ops", "--role admin --person olga");
    team.issue("root", "spare", "--role admin --person olga");
    team.issue("ops", "deputy", "--role admin");
    team.issue("ops", "dan", "--role manager");
    team.issue("deputy", "eve", "--role manager");
    team.issue("spare", "fay", "--role manager");
    team
}

#[test]
fn revoking_an_admin_revokes_all_that_came_from_it_in_one_entry() {
    let team = family();
    let before = team.product.json("status")["entry"].as_u64().unwrap();
    team.ok("root", "token revoke ops --dry-run").says("would be revoked too").says("eve");
    assert_eq!(team.working(FAMILY), FAMILY);

    let done = team.json("root", "token revoke ops");
    assert_eq!(names(&done["revoked"]), ["ops", "dan", "deputy", "eve"]);
    assert_eq!((&done["entry"], &done["kept"]), (&json!(before + 1), &json!([])));
    assert!(done["plan"]["summary"].as_str().unwrap().ends_with("dan, deputy, eve"));
    assert_eq!(team.working(FAMILY), "root spare fay");
    assert_eq!(team.json("root", "token revoke ops")["changed"], false);

    let reply = team.send(Some("root"), "POST", "/api/v1/tokens/revoke", &[], br#"{"name": "spare"}"#);
    assert_eq!(names(&reply.json()["revoked"]), ["spare", "fay"]);
}

#[test]
fn kept_tokens_are_listed_and_can_be_revoked_later() {
    let team = family();
    assert_eq!(names(&team.json("root", "token revoke deputy --keep-issued")["kept"]), ["eve"]);
    team.ok("root", "token revoke ops --keep-issued").says("stay valid").says("dan").says("eve");
    assert_eq!(team.working(FAMILY), "root dan eve spare fay");
    assert_eq!(names(&team.product.json("token revoke ops")["revoked"]), ["dan", "eve"]);
    assert_eq!(team.working(FAMILY), "root spare fay");
}

#[test]
fn a_name_that_is_issued_again_does_not_inherit_the_tokens_that_were_kept() {
    let mut team = family();
    team.ok("root", "token revoke ops --keep-issued");
    team.issue("root", "ops", "--role admin --person olga --expires 1h");
    team.issue("ops", "gus", "--role viewer");
    let done = team.json("root", "token revoke ops");
    assert_eq!(names(&done["revoked"]), ["ops", "gus"]);
    assert_eq!(names(&done["kept"]), ["dan", "deputy", "eve"]);
    assert_eq!(team.json("root", "token revoke ops")["changed"], false);
}

#[test]
fn the_tokens_of_an_expired_admin_end_when_it_is_revoked() {
    let mut team = Team::new("");
    team.issue("root", "brief", "--role admin --expires 5s");
    team.issue("brief", "dan", "--role manager");
    eventually("it expired", || team.working("brief dan") == "dan");
    team.ok("root", "token revoke brief").says("dan");
    assert_eq!(team.working("brief dan"), "");
}

#[test]
fn the_approvals_and_proposals_of_issued_tokens_end_with_them() {
    let team = family();
    team.ship("cli@1.0.0");
    team.ship("browser@1.0.0");
    let theirs = team.propose("eve", "promote stable browser@1.0.0");
    let approve = format!("approve {}", team.propose("alice", "promote stable cli@1.0.0"));
    team.propose("dan", &approve);
    team.ok("root", "token revoke ops");
    team.propose("bob", &approve);
    team.run("bob", &format!("approve {theirs}")).exits(3).says("is void");
}

#[test]
fn the_console_ends_the_sessions_of_issued_tokens_and_lists_them_in_its_history() {
    let team = family();
    let [eve, fay] = ["eve", "fay"].map(|who| {
        let form = format!("token={}", team.tokens[who]);
        let reply = team.send(None, "POST", "/sign-in", &[], form.as_bytes());
        reply.header("set-cookie").split(';').next().unwrap().to_owned()
    });
    let history = |cookie: &str| team.send(None, "GET", "/history", &[("cookie", cookie)], &[]);
    assert_eq!(history(&eve).status, 200);
    team.ok("root", "token revoke ops");
    assert_eq!(history(&eve).status, 401);
    assert!(history(&fay).text().contains("came from it: dan, deputy, eve"));
}

/// Never make this fixture again. In it, the released version recorded that ops issued dan and that
/// spare issued fay. Later entries name the token that issued eve, and give a trust rule its events.
#[test]
fn a_frozen_store_still_knows_which_token_issued_which() {
    let product = Product::empty();
    let packed = include_bytes!("fixtures/issued-tokens-1.tar.gz");
    tar::Archive::new(flate2::read::GzDecoder::new(&packed[..])).unpack(product.path("")).unwrap();
    assert_eq!(product.json("verify")["faults"], json!([]));
    assert_eq!(names(&product.json("token revoke ops --dry-run")["revoked"]), ["ops", "dan", "eve"]);
    assert_eq!(names(&product.json("token revoke spare --dry-run")["revoked"]), ["spare", "fay"]);
    let applied = product.json("log --action apply");
    assert_eq!(applied["entries"][0]["events"][0]["config"]["trust"][0]["events"], json!(["push"]));
}

#[test]
fn an_admin_is_told_when_their_own_token_is_among_those_revoked() {
    let team = family();
    team.ok("deputy", "token revoke ops").says("your own token");
    assert_eq!(team.working(FAMILY), "root spare fay");
}

#[test]
fn where_a_token_names_only_the_person_who_issued_it_the_ledger_says_which_of_their_tokens_did() {
    let mut team = Team::new("");
    team.issue_without_naming_the_token("root", "ops", "olga", "admin");
    team.issue_without_naming_the_token("root", "spare", "olga", "admin");
    team.issue_without_naming_the_token("ops", "deputy", "deputy", "admin");
    team.issue_without_naming_the_token("spare", "fay", "fay", "manager");
    team.issue_without_naming_the_token("deputy", "eve", "eve", "manager");
    team.issue("deputy", "dan", "--role manager");
    assert_eq!(names(&team.json("root", "token revoke ops")["revoked"]), ["ops", "dan", "deputy", "eve"]);
    assert_eq!(team.working(FAMILY), "root spare fay");
}
