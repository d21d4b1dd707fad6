//! CI jobs that sign in with OIDC, against an issuer of our own.

use jsonwebtoken::{Algorithm, EncodingKey};
use serde_json::{Value, json};

use crate::support::issuer::{published, rsa_key, signed};
use crate::support::{Mock, Product, Run, Server, Team, eventually};

const AUDIENCE: &str = "https://admin.example.com";

struct Issuer {
    mock: Mock,
    key: EncodingKey,
}

impl Issuer {
    fn start() -> Self {
        Self::failing_at(&[])
    }

    /// `failures` are the numbers of the requests that it answers with 503, from 0.
    fn failing_at(failures: &'static [usize]) -> Self {
        let key = rsa_key();
        let public = published(&key);
        let mock = Mock::start(move |own, heard, before| match heard.uri.path() {
            _ if failures.contains(&before) => (503, String::new()),
            "/.well-known/openid-configuration" => {
                (200, json!({ "issuer": own, "jwks_uri": format!("{own}/keys") }).to_string())
            }
            "/keys" => (200, json!({ "keys": [public] }).to_string()),
            _ => (404, String::new()),
        });
        Self { mock, key }
    }

    fn trust(&self, rest: &str) -> String {
        format!(
            "[[trust]]\nissuer = '{}'\naudience = '{AUDIENCE}'\nrepository = 'acme/browser'\n{rest}",
            self.mock.url
        )
    }

    /// A token with the claims of a GitHub job on main, but for `changes`.
    fn signed(&self, key: &EncodingKey, algorithm: Algorithm, changes: Value) -> String {
        let claims = json!({
            "iss": self.mock.url, "aud": AUDIENCE, "exp": jiff::Timestamp::now().as_second() + 300,
            "sub": "repo:acme/browser:ref:refs/heads/main", "repository": "Acme/Browser", "repository_id": "7", "ref": "refs/heads/main",
            "workflow_ref": "Acme/Browser/.github/workflows/release.yml@refs/heads/main", "event_name": "push",
        });
        signed(key, algorithm, claims, &changes)
    }

    fn token(&self, changes: Value) -> String {
        self.signed(&self.key, Algorithm::RS256, changes)
    }
}

#[test]
fn a_github_job_stages_with_no_stored_secret_and_cannot_promote() {
    let issuer = Issuer::start();
    let team =
        Team::new(&issuer.trust("ref = 'refs/heads/main'\nworkflow = 'release.yml'\ncomponents = ['cli']"));
    let token = issuer.token(json!({}));
    let reply = json!({ "value": token }).to_string();
    let runner = Mock::start(move |_, _, _| (200, reply.clone()));
    let mut job = team.desk.command(&team.desk.staging_all("cli@1.0.0"));
    job.env("FLOTILLA_SERVER", format!("http://{}", team.address())).env("FLOTILLA_TOKEN", "");
    job.env("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/token?api-version=2.0", runner.url))
        .env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner");
    Run::of(&mut job).exits(0);
    let asked = &runner.heard()[0];
    assert!(asked.uri.query().unwrap().starts_with("api-version=2.0&audience=http%3A%2F%2F127.0.0.1"));
    assert_eq!(asked.headers["authorization"], "Bearer runner");

    let entry = &team.json(&token, "log -n 1")["entries"][0];
    assert_eq!(
        [&entry["actor"], &entry["via"]["subject"]],
        ["ci:Acme/Browser", "repo:acme/browser:ref:refs/heads/main"]
    );
    team.refused(&token, "promote alpha cli@1.0.0", "forbidden");
    team.refused(&token, &team.desk.staging_all("browser@1.0.0"), "forbidden");
    assert_eq!(issuer.mock.heard().len(), 2, "the keys are fetched once");
    assert!(!team.log().contains(token.rsplit('.').next().unwrap()));
}

#[test]
fn a_token_that_is_wrong_in_any_one_way_is_refused() {
    let (issuer, stranger) = (Issuer::start(), Issuer::start());
    let rule = "ref = 'refs/heads/main'\nworkflow = '.github/workflows/release.yml'\nclaims = { repository_id = '7' }";
    let team = Team::new(&issuer.trust(rule));
    team.ok(&issuer.token(json!({ "aud": ["other", AUDIENCE] })), "status");
    let now = jiff::Timestamp::now().as_second();
    for (changes, why) in [
        (json!({ "aud": "https://other.example.com" }), "audience"),
        (json!({ "aud": null }), "audience"),
        (json!({ "repository": "acme/browser-fork" }), "repository"),
        (json!({ "repository_id": "8" }), "repository_id"),
        (json!({ "ref": "refs/heads/main-2" }), "ref"),
        (json!({ "workflow_ref": "acme/browser/.github/workflows/test.yml@refs/heads/main" }), "workflow"),
        (json!({ "workflow_ref": "other/repo/.github/workflows/release.yml@refs/heads/main" }), "workflow"),
        (json!({ "event_name": "pull_request_target" }), "event"),
        (json!({ "exp": now - 60 }), "has expired"),
        (json!({ "exp": null }), "no expiry"),
        (json!({ "nbf": now + 600 }), "not valid yet"),
    ] {
        team.refused(&issuer.token(changes), "status", "unauthenticated").says(why);
    }
    team.refused(&issuer.signed(&stranger.key, Algorithm::RS256, json!({})), "status", "unauthenticated")
        .says("not signed by");
    let shared = EncodingKey::from_secret(&[7; 32]).unwrap();
    team.refused(&issuer.signed(&shared, Algorithm::HS256, json!({})), "status", "unauthenticated")
        .says("public key");
    team.refused(&stranger.token(json!({})), "status", "unauthenticated").says("no trust rule");
    assert!(stranger.mock.heard().is_empty());
}

#[test]
fn a_gitlab_job_is_known_by_its_own_claims() {
    let issuer = Issuer::start();
    let team = Team::new(&issuer.trust("ref = 'refs/tags/v*'\nworkflow = '.gitlab-ci.yml'"));
    let job = |path: &str| {
        let config = format!("gitlab.example.com/acme/browser//.gitlab-ci.yml@{path}");
        issuer.token(json!({ "repository": null, "workflow_ref": null, "event_name": null, "pipeline_source": "push", "project_path": "acme/browser", "ref": "v1", "ref_path": path, "ci_config_ref_uri": config }))
    };
    team.ok(&job("refs/tags/v1"), "token whoami").says("stager");
    team.refused(&job("refs/heads/v1"), "status", "unauthenticated");
}

#[test]
fn a_trust_rule_cannot_grant_more_than_staging() {
    let product = Product::new();
    product.configure(&Issuer::start().trust("ref = 'refs/heads/main'\nrole = 'manager'"));
    product.unchanged(2, "apply").says("at most a stager");
}

#[test]
fn only_events_that_take_write_access_start_a_trusted_job() {
    let issuer = Issuer::start();
    let team = Team::new(&issuer.trust("ref = 'refs/heads/main'"));
    let on_github = |event: &str| issuer.token(json!({ "event_name": event }));
    let on_gitlab = |source: &str| issuer.token(json!({ "event_name": null, "pipeline_source": source }));
    let accepted = ["push", "release", "workflow_dispatch", "schedule"].map(on_github);
    for token in accepted.iter().chain(&["push", "web", "api", "schedule"].map(on_gitlab)) {
        team.ok(token, "status");
    }
    let strangers = ["workflow_run", "issue_comment", "issues", "pull_request", "fork", "watch", "new", ""];
    let mut refused = strangers.map(on_github).to_vec();
    refused.extend(["merge_request_event", "parent_pipeline", "trigger"].map(on_gitlab));
    for claims in [
        json!({ "event_name": null }),
        json!({ "event_name": ["push"] }),
        json!({ "pipeline_source": "trigger" }),
    ] {
        refused.push(issuer.token(claims));
    }
    for token in refused {
        team.refused(&token, &team.desk.staging_all("cli@1.0.0"), "unauthenticated").says("job's event");
    }
    let applied = team.product.json("log --action apply");
    let recorded = &applied["entries"][0]["events"][0]["config"]["trust"][0];
    assert_eq!((&recorded["ref"], recorded.get("events")), (&json!("refs/heads/main"), None));
}

#[test]
fn a_rule_may_list_its_own_events_but_never_one_that_any_pull_request_starts() {
    let issuer = Issuer::start();
    let team = Team::new(&issuer.trust("ref = 'refs/heads/main'\nevents = ['workflow_run']"));
    team.ok(&issuer.token(json!({ "event_name": "workflow_run" })), "status");
    team.refused(&issuer.token(json!({})), "status", "unauthenticated");
    for event in ["pull_request_target", "*", "Push", ""] {
        let product = Product::new();
        product.configure(&issuer.trust(&format!("ref = 'refs/heads/main'\nevents = ['{event}']")));
        assert_eq!(product.unchanged(2, "apply --json").json()["error"]["code"], "bad_config");
    }
}

/// A plane that is told to use a proxy, and that proxy.
fn behind_proxy(config: &str) -> (Team, Mock) {
    let mut team = Team::new(config);
    let mut command = team.product.command("serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --json");
    let proxy = crate::tokens::proxy_for(&mut command);
    team.server = Server::start(&mut command);
    (team, proxy)
}

#[test]
fn the_keys_of_an_issuer_on_this_machine_do_not_come_through_a_proxy() {
    let issuer = Issuer::start();
    let (team, proxy) = behind_proxy(&issuer.trust("ref = 'refs/heads/main'"));
    team.ok(&issuer.token(json!({})), "status");
    assert!(proxy.heard().is_empty());
}

#[test]
fn keys_are_not_fetched_in_clear() {
    let mock =
        Mock::start(|_, _, _| (200, json!({ "jwks_uri": "http://localhost.invalid/keys" }).to_string()));
    let issuer = Issuer { mock, key: rsa_key() };
    let (team, proxy) = behind_proxy(&issuer.trust("ref = 'refs/heads/main'"));
    assert_eq!(team.send(Some(&issuer.token(json!({}))), "GET", "/api/v1/whoami", &[], &[]).status, 503);
    assert!(proxy.heard().is_empty());
}

#[test]
fn a_release_outlasts_failed_fetches_of_the_issuers_keys_and_of_the_jobs_token() {
    // The plane gives up after three tries, and the command then asks it again.
    let issuer = Issuer::failing_at(&[0, 1, 2, 3, 5]);
    let team = Team::new(&issuer.trust("ref = 'refs/heads/main'"));
    let reply = json!({ "value": issuer.token(json!({})) }).to_string();
    let runner = Mock::start(move |_, _, before| (if before == 0 { 502 } else { 200 }, reply.clone()));
    let mut job = team.desk.command(&team.desk.staging_all("cli@1.0.0"));
    job.env("FLOTILLA_SERVER", format!("http://{}", team.address()));
    job.env("ACTIONS_ID_TOKEN_REQUEST_URL", &runner.url).env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner");
    Run::of(&mut job).exits(0);
    assert_eq!(issuer.mock.heard().len(), 7);
    assert_eq!(team.product.json("status")["staged"], json!(["cli@1.0.0"]));
}

#[test]
fn a_new_key_under_an_old_id_is_fetched_and_known_keys_outlast_a_failed_fetch() {
    let keys = [rsa_key(), rsa_key()];
    let public = keys.each_ref().map(published);
    // It has the first key for one fetch, the second for the next, and is then down.
    let mock = Mock::start(move |own, heard, before| match (public.get(before / 2), heard.uri.path()) {
        (None, _) => (503, String::new()),
        (Some(key), "/keys") => (200, json!({ "keys": [key] }).to_string()),
        (Some(_), _) => (200, json!({ "issuer": own, "jwks_uri": format!("{own}/keys") }).to_string()),
    });
    let [old, key] = keys;
    let issuer = Issuer { mock, key };
    let team = Team::new(&issuer.trust("ref = 'refs/heads/main'"));
    let status = |token: &str| team.send(Some(token), "GET", "/api/v1/whoami", &[], &[]).status;
    let by_old = issuer.signed(&old, Algorithm::RS256, json!({}));
    let by_new = issuer.token(json!({}));
    assert_eq!(status(&by_old), 200);
    eventually("the new key is fetched", || status(&by_new) == 200);
    assert_eq!(status(&by_old), 401);
    eventually("a fetch fails", || status(&by_old) == 503);
    assert_eq!(status(&by_new), 200);
}
