//! What holds or halts a rollout: reports, by default, and the outside checks of a policy.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::{Mock, Product, Run, Server, eventually};

fn ramping(config: &str, ramp: &str) -> Product {
    let product = Product::with(config);
    product.ship("cli@1.0.0", "");
    product.stage("cli@1.1.0", "");
    product.ok(&format!("ship alpha cli@1.1.0 --ramp {ramp}"));
    product
}

fn report(server: &Server, id: &str, platform: &str, outcome: &str, headers: &[(&str, &str)]) -> u16 {
    let body = json!({ "id": id, "channel": "alpha", "component": "cli", "version": "1.1.0", "platform": platform, "outcome": outcome });
    server.send("POST", "/v1/report", headers, body.to_string().as_bytes()).status
}

fn fail_on_linux(server: &Server, round: u32) {
    for number in 0..100 {
        report(
            server,
            &format!("linux-{round}-{number}"),
            "linux-x64",
            if number % 2 == 0 { "failed" } else { "installed" },
            &[],
        );
        report(server, &format!("windows-{round}-{number}"), "windows-x64", "installed", &[]);
    }
}

fn has_failures(product: &Product, count: u32) -> bool {
    let releases = product.json("fleet alpha")["channels"][0]["releases"].take();
    releases.as_array().unwrap().iter().any(|release| release["failed"] == count)
}

#[test]
fn with_no_config_a_tick_halts_a_rollout_where_it_fails_and_a_person_can_go_on() {
    let product = ramping("", "50:1h,100");
    let server = product.serve();
    fail_on_linux(&server, 0);
    eventually("the reports arrived", || has_failures(&product, 50));
    product
        .ok("tick")
        .says("[linux-x64], automatically: 50 of 100 installs (50.0%) on linux-x64 reported failure");
    product.ok("explain alpha cli --platform linux-x64").says("it is halted");
    assert_eq!(product.json("status")["channels"][0]["components"][2]["rollout"]["percent"], 50);

    product.ok("resume alpha --skip-evidence 'those reports are made up'");
    server.sync(&product);
    fail_on_linux(&server, 1);
    eventually("the new reports arrived", || has_failures(&product, 50));
    product.ok("tick");
    assert_eq!(product.summaries("halt").len(), 1);
}

#[test]
fn by_default_no_report_halts_a_release_that_has_reached_everyone() {
    for (config, ramp) in [("", "100"), ("[policy.alpha]\nramp_on = 'time'", "50:1h,100")] {
        let product = ramping(config, ramp);
        let server = product.serve();
        fail_on_linux(&server, 0);
        eventually("the reports arrived", || has_failures(&product, 50));
        product.ok("tick");
        assert_eq!(product.summaries("halt"), [""; 0], "{config}");
    }
}

#[test]
fn failures_too_few_to_halt_hold_the_step_until_a_person_goes_on() {
    let product = ramping("", "50:5s,100");
    let server = product.serve();
    (0..5)
        .for_each(|number| assert_eq!(report(&server, &number.to_string(), "linux-x64", "failed", &[]), 204));
    eventually("the reports arrived", || has_failures(&product, 5));
    product.tick_until("the others went on", || product.offered("alpha", "cli", "windows-x64") == "1.1.0");
    assert_eq!(product.on_alpha("cli"), "1.0.0");
    let status = product.ok("status");
    product.ok(&status.says("but 5 of 5 installs (100.0%) on linux-x64 reported failure").hinted_command());
    product.ok("tick");
    assert_eq!(product.on_alpha("cli"), "1.1.0");
}

#[test]
fn clients_of_a_near_proxy_have_an_allowance_each_and_dropped_reports_are_told_of() {
    let product = ramping("", "50:1h,100");
    let server = product.serve();
    let mut sent = 0;
    while report(&server, "one", "linux-x64", "installed", &[("x-forwarded-for", "203.0.113.1")]) == 204 {
        sent += 1;
        assert!(sent < 20_000);
    }
    assert_eq!(
        report(&server, "two", "linux-x64", "installed", &[("x-forwarded-for", "203.0.113.1, 203.0.113.2")]),
        204
    );
    eventually("status told of it", || product.ok("status").out.contains("reports are being dropped"));
    product.ok("rollout alpha --percent 60 --dry-run").says("reports are being dropped");
}

/// An endpoint whose reply a test sets.
fn endpoint() -> (Mock, impl Fn(u16, &str)) {
    let reply = Arc::new(Mutex::new((500, String::new())));
    let served = Arc::clone(&reply);
    let mock = Mock::start(move |_, _, _| served.lock().unwrap().clone());
    (mock, move |status, body: &str| *reply.lock().unwrap() = (status, body.to_owned()))
}

fn check(mock: &Mock, more: &str) -> String {
    format!(
        "[policy.alpha.checks.crash-free]\nurl = '{}/rate?release={{version}}'\npointer = '/rate'\nat_least = 0.99\n{more}",
        mock.url
    )
}

#[test]
fn a_check_holds_a_step_until_it_passes_and_no_answer_never_passes() {
    let (mock, answer) = endpoint();
    let product = ramping(&check(&mock, ""), "50:1s,100");
    let tick = || Run::of(product.command("tick").env("FLOTILLA_CHECK_CRASH_FREE_TOKEN", "s3cret")).exits(0);
    eventually("the step was due", || tick().out.contains("its server replies 500"));
    for (body, said) in [
        ("<html>", "is not JSON"),
        (r#"{"rate": null}"#, "no number at /rate"),
        (r#"{"rate": 0.9}"#, "0.9, below 0.99"),
    ] {
        answer(200, body);
        tick().says(said);
        product.ok("shipments").says(said);
        assert_eq!(product.rolling("cli"), "1.1.0 at 50");
    }
    answer(200, r#"{"rate": 0.995}"#);
    tick();
    assert_eq!(product.on_alpha("cli"), "1.1.0");
    let heard = &mock.heard()[0];
    assert_eq!(
        (heard.uri.query(), heard.headers["authorization"].to_str().unwrap()),
        (Some("release=1.1.0"), "Bearer s3cret")
    );
    assert!(!product.json("log").to_string().contains("s3cret"));
}

#[test]
fn a_check_can_halt_before_a_step_is_due_but_never_for_lack_of_an_answer() {
    let (mock, answer) = endpoint();
    let product = ramping(&check(&mock, "on_failure = 'Halt'"), "50:1h,100");
    product.unchanged(0, "tick");
    answer(200, r#"{"rate": 0.5}"#);
    product.ok("tick").says("automatically: the check crash-free gives 0.5, below 0.99");
    assert_eq!(product.shipment()["state"], "stopped");
}

#[test]
fn a_policy_that_cannot_work_is_refused_with_its_cause() {
    for (config, said) in [
        ("[policy.alpha]\nramp = '1:1h,50'", "ramp must end at 100"),
        ("[policy.alpha.support]\nuntil_below = 1", "no `for`"),
        ("[policy.alpha.support]\nfore = '1d'", "`for`, `until_below`"),
        ("[policy.alpha.support.agent_sever]\nfor = '1d'", "agent-server"),
        ("[policy.alpha.checks.a]\nurl = 'https://example.com'\nat_most = 1", "url and pointer"),
        (
            "[policy.alpha.checks.a]\nurl = 'https://me:pw@example.com'\npointer = '/a'\nat_most = 1",
            "a password",
        ),
        ("[policy.alpha.checks.a]\nprometheus = 'https://example.com'\nquery = 'up'", "at_least or at_most"),
    ] {
        let product = Product::new();
        product.configure(config);
        product.unchanged(2, "apply").says(said);
    }
}
