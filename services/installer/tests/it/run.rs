//! `run`, with a real server as its program.

use std::net::TcpListener;

use serde_json::json;

use crate::support::{Machine, Site, Twist, eventually, free_port, get};

fn versions(machine: &Machine) -> String {
    Vec::from_iter(machine.starts("app").into_iter().map(|(version, _)| version)).join(" ")
}

#[test]
fn a_good_release_is_confirmed_and_two_that_crash_are_each_gone_back_from() {
    let (mut site, machine) = Machine::with_app();
    let mut run = machine.run("--trial 2 --check-every 1");
    assert_eq!(run.until("confirmed")["releases"], json!(["app@1.0.0"]));
    site.ship("app@1.1.0", "sound");
    assert_eq!(run.until("confirmed")["releases"], json!(["app@1.1.0"]));

    for release in ["app@1.2.0", "app@1.3.0"] {
        site.ship(release, "crashes");
        let fell_back = run.until("fell_back");
        assert_eq!(
            (&fell_back["passed_over"], &fell_back["releases"]),
            (&json!([release]), &json!(["app@1.1.0"]))
        );
        assert_eq!(get(machine.serving("1.1.0"), "/").unwrap(), "1.1.0 sound");
        eventually("it is reported", || site.reports().contains(&format!("{release} failed")));
    }
    assert_eq!(versions(&machine), "1.0.0 1.1.0 1.2.0 1.2.0 1.2.0 1.1.0 1.3.0 1.3.0 1.3.0 1.1.0");
    assert_eq!(
        site.reports(),
        ["app@1.0.0 installed", "app@1.1.0 installed", "app@1.2.0 failed", "app@1.3.0 failed"]
    );
    assert_eq!(site.posted_to("/v1/check-in").pop().unwrap()["have"], json!({ "app": "1.1.0" }));
    assert_eq!(machine.status()["bad"], json!(["app@1.2.0", "app@1.3.0"]));
}

#[test]
fn a_release_that_is_never_ready_is_gone_back_from() {
    let (mut site, machine) = Machine::with_app();
    let port = free_port();
    let options = format!("--trial 0 --check-every 1 --ready http://127.0.0.1:{port}/ --ready-timeout 5");
    let mut run = machine.run_on("app", &options, port);
    run.until("confirmed");
    site.ship("app@1.1.0", "unready");
    assert!(run.until("fell_back")["reason"].as_str().unwrap().contains("was not ready"));
    eventually("it is reported", || site.reports().contains(&"app@1.1.0 failed".to_owned()));
    assert_eq!(
        (versions(&machine).as_str(), get(port, "/").unwrap().as_str()),
        ("1.0.0 1.1.0 1.0.0", "1.0.0 sound")
    );
}

#[test]
fn a_crash_that_the_confirmed_set_shares_is_held_against_nobody() {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@1.1.0", "sound");
    machine.ok("update");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut run = machine.run_on("app", "", taken.local_addr().unwrap().port());
    assert_eq!(run.until("cleared")["releases"], json!(["app@1.1.0"]));
    assert_eq!(run.exit_code(), Some(1));
    machine.ok("update --download-only");
    assert_eq!(
        (machine.status()["bad"].clone(), site.reports()),
        (json!([]), vec!["app@1.0.0 installed".to_owned()])
    );
}

#[test]
fn a_confirmed_program_is_started_again_and_never_gone_back_from() {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@1.1.0", "sound");
    machine.ok("update");
    let mut run = machine.run("--trial 3600");
    get(machine.serving("1.1.0"), "/confirm").unwrap();
    run.until("confirmed");
    for starts in 2..=5 {
        get(machine.serving("1.1.0"), "/crash");
        eventually("it has started again", || machine.starts("app").len() == starts);
    }
    assert_eq!(machine.installed(), "app@1.1.0");
}

#[test]
fn the_exit_status_is_the_programs_own() {
    for (conduct, options, status, starts) in
        [("ends", "", 0, 1), ("crashes", "", 7, 5), ("ends", "--restart-always", 0, 5)]
    {
        let mut site = Site::new();
        site.ship("app@1.0.0", conduct);
        let machine = Machine::new(&site);
        machine.ok(&format!("install {}", Machine::origin(&site.host.url)));
        let mut run = machine.run(options);
        assert_eq!(run.until("done")["result"], json!({ "status": status }));
        assert_eq!((run.exit_code(), machine.starts("app").len()), (Some(status), starts));
    }
}

#[test]
fn a_first_set_that_crashes_is_replaced_by_a_fix_before_run_gives_up() {
    let mut site = Site::new();
    site.ship("app@1.0.0", "crashes");
    let machine = Machine::new(&site);
    machine.ok(&format!("install {}", Machine::origin(&site.host.url)));
    site.ship("app@1.0.1", "sound");
    let mut run = machine.run("--trial 2");
    assert_eq!(run.until("confirmed")["releases"], json!(["app@1.0.1"]));
}

#[test]
fn the_program_follows_an_update_and_a_rollback_that_someone_else_makes() {
    let (mut site, machine) = Machine::confirmed();
    let _run = machine.run("--updates off");
    let first = machine.serving("1.0.0");
    site.ship("app@1.1.0", "sound");
    machine.ok("update");
    machine.serving("1.1.0");
    assert_eq!(get(first, "/"), None);
    machine.ok("rollback");
    machine.serving("1.0.0");
}

#[test]
fn the_confirmed_set_starts_while_another_installer_holds_the_folder() {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@1.1.0", "crashes");
    machine.ok("update");
    site.ship("app@1.2.0", "sound");
    site.host.state().twists.push(("app.zip", Twist::Stall(1000)));
    let mut update = machine.start("update");
    while update.until("step")["step"] != "download" {}

    let _run = machine.run("--updates off");
    machine.serving("1.0.0");
    assert_eq!(machine.installed(), "app@1.1.0");
    drop(update);
    eventually("the folder goes back too", || machine.installed() == "app@1.0.0");
    assert_eq!(versions(&machine), "1.1.0 1.1.0 1.1.0 1.0.0");
}

#[test]
fn a_set_is_confirmed_only_when_every_run_on_it_has_gone_well() {
    let (mut site, machine) = Machine::with_app();
    site.ship("worker@1.0.0", "sound");
    machine.ok("update");
    machine.ok("confirm");
    site.ship("app@1.1.0", "sound");
    site.ship("worker@1.1.0", "unready");
    machine.ok("update");

    let port = free_port();
    let options = format!("--updates off --ready http://127.0.0.1:{port}/ --ready-timeout 6");
    let mut worker = machine.run_on("worker", &options, port);
    worker.until("started");
    let _app = machine.run("--updates off --trial 0");
    assert_eq!(worker.until("fell_back")["passed_over"], json!(["worker@1.1.0"]));
    machine.serving("1.0.0");
}

#[test]
fn a_stepping_stone_runs_before_the_release_that_needs_it() {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@2.0.0", "sound");
    site.ship("app@3.0.0", "sound");
    site.set_contract("app@3.0.0", json!({ "upgrade_from": ">=2" }));
    let mut run = machine.run("--trial 1");
    assert_eq!(run.until("confirmed")["releases"], json!(["app@2.0.0"]));
    assert_eq!(run.until("confirmed")["releases"], json!(["app@3.0.0"]));
}

#[test]
fn a_dead_network_is_a_warning_and_the_program_runs_on() {
    let (mut site, machine) = Machine::confirmed();
    site.host.state().is_down = true;
    let mut run = machine.run("--check-every 1");
    assert_eq!(run.until("warning")["error"]["code"], "unreachable");
    assert!(get(machine.serving("1.0.0"), "/").is_some());
    site.ship("app@1.1.0", "sound");
    site.host.state().is_down = false;
    machine.serving("1.1.0");
}

#[test]
fn the_program_does_not_outlive_a_run_that_is_killed() {
    let (_site, machine) = Machine::confirmed();
    let mut run = machine.run("--updates off");
    run.until("started");
    let port = machine.serving("1.0.0");
    drop(run);
    eventually("its port is free", || get(port, "/").is_none());
}

#[test]
fn a_mistyped_component_or_program_is_refused_at_once() {
    let (_site, machine) = Machine::with_app();
    machine.fails("run ap -- bin/app", 2, "unknown_component");
    machine.fails("run app -- app", 2, "unknown_program");
    machine.fails("run app -- ../app", 2, "unknown_program");
    machine.fails("run app --trial soon -- bin/app", 2, "usage");
    machine.fails("run app", 2, "usage");
}

#[test]
fn it_tells_of_an_update_that_passes_a_critical_release() {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@1.1.0", "sound");
    site.make_critical("app@1.1.0");
    site.ship("app@1.2.0", "sound");
    assert_eq!(machine.ok("update --dry-run")["changes"][0]["critical"], true);
    let mut run = machine.run("--trial 1 --check-every 1");
    assert_eq!(run.until("confirmed")["releases"], json!(["app@1.2.0"]));
    run.at_any_time("critical");
}
