//! Confirming a set, and going back from one, without `run`.

use serde_json::json;

use crate::support::{APP, Machine, Process, Twist, get, releases};

#[test]
fn a_rollback_goes_to_the_last_confirmed_set_and_passes_over_all_since() {
    let (mut site, machine) = Machine::confirmed();
    for release in ["app@1.1.0", "app@1.2.0", "app@1.3.0"] {
        site.ship(release, "crashes");
        machine.ok("update");
    }
    let status = machine.status();
    assert_eq!((&status["confirmed"], releases(&status["previous"]).as_str()), (&json!(false), "app@1.0.0"));
    assert_eq!(machine.count("parts"), 2);

    assert_eq!(releases(&machine.ok("rollback")["components"]), "app@1.0.0");
    assert_eq!(machine.ok("update")["changed"], false);
    assert_eq!(machine.status()["confirmed"], true);
    assert_eq!(site.reports(), ["app@1.0.0 installed", "app@1.3.0 failed"]);
    assert_eq!(site.posted_to("/v1/check-in").pop().unwrap()["have"], json!({ "app": "1.0.0" }));
}

#[test]
fn a_caller_that_never_confirms_keeps_two_sets_and_reports_at_each_switch() {
    let (mut site, machine) = Machine::with_app();
    for release in ["app@1.1.0", "app@1.2.0"] {
        site.ship(release, "sound");
        machine.ok("update");
    }
    assert_eq!(site.reports(), ["app@1.0.0 installed", "app@1.1.0 installed", "app@1.2.0 installed"]);
    assert_eq!(releases(&machine.ok("rollback")["components"]), "app@1.1.0");
    machine.fails("rollback", 3, "no_previous_set");
}

#[test]
fn once_sets_are_confirmed_a_release_is_reported_only_when_it_is() {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@1.1.0", "sound");
    machine.ok("update");
    assert_eq!(site.reports(), ["app@1.0.0 installed"]);
    assert_eq!(machine.ok("confirm")["changed"], true);
    assert_eq!(machine.ok("confirm")["changed"], false);
    assert_eq!(site.reports(), ["app@1.0.0 installed", "app@1.1.0 installed"]);
}

#[test]
fn an_app_confirms_its_own_set_and_not_one_that_was_installed_after_it_started() {
    let (mut site, machine) = Machine::with_app();
    let mut app = machine.command(machine.part("app").join(APP));
    app.arg("app");
    let _app = Process::start(app);
    let port = machine.serving("1.0.0");
    for release in ["app@1.1.0", "app@1.2.0"] {
        site.ship(release, "crashes");
        machine.ok("update");
    }
    let said: serde_json::Value = serde_json::from_str(&get(port, "/confirm").unwrap()).unwrap();
    assert_eq!((&said["current"], releases(&said["components"]).as_str()), (&json!(false), "app@1.0.0"));
    assert_eq!(machine.status()["confirmed"], false);
    assert_eq!(releases(&machine.ok("rollback")["components"]), "app@1.0.0");
}

#[test]
fn confirming_does_not_wait_for_a_download() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    site.host.state().twists.push(("app.zip", Twist::Stall(1000)));
    let mut update = machine.start("update");
    while update.until("step")["step"] != "download" {}
    machine.fails("update", 1, "busy");
    assert_eq!(releases(&machine.ok("confirm")["components"]), "app@1.0.0");
}

#[test]
fn a_report_that_the_host_could_not_take_is_sent_with_a_later_check() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    machine.ok("update");
    site.host.state().is_down = true;
    machine.ok("rollback");
    site.host.state().is_down = false;
    site.host.state().twists.push(("/v1/report", Twist::Status(429)));
    for _ in 0..3 {
        machine.ok("update");
    }
    assert_eq!(site.reports(), ["app@1.0.0 installed", "app@1.1.0 installed", "app@1.1.0 failed"]);
}

#[test]
fn with_reports_off_the_host_is_told_nothing() {
    let (mut site, machine) = Machine::with_app();
    site.host.state().posted.clear();
    machine.ok(&format!("install {} --no-report", Machine::origin(&site.host.url)));
    site.ship("app@1.1.0", "sound");
    for command in ["update", "confirm", "rollback", "update"] {
        machine.ok(command);
    }
    assert_eq!(site.host.state().posted, []);
}

#[test]
fn a_check_that_the_installed_release_fails_too_is_not_held_against_the_new_one() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sick");
    std::fs::write(machine.part("app").join("bin/app.txt"), "1.0.0 sick").unwrap();
    machine.fails("update", 1, "machine_fault");
    assert_eq!((machine.status()["bad"].clone(), site.reports().len()), (json!([]), 1));

    machine.ok("verify --repair");
    machine.fails("update", 1, "unhealthy");
    assert_eq!(site.reports().pop().unwrap(), "app@1.1.0 failed");
}
