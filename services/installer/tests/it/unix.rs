//! Signals, scripts and modes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Entry, INSTALLER, Machine, Process, Site, eventually, zip};

fn ship_script(site: &mut Site, release: &str, name: &str, script: &str, details: serde_json::Value) {
    let text = format!("#!/bin/sh\n# {release}\n{script}\n");
    site.ship_file(release, "app.zip", zip(&[Entry::File(name, text.as_bytes())]), details);
}

/// `$NOTES` names a file to write in.
fn with_script(script: &str) -> (Site, Machine) {
    let mut site = Site::new();
    ship_script(&mut site, "app@1.0.0", "serve", script, json!({}));
    let mut machine = Machine::new(&site);
    machine.env.push(("NOTES", machine.at_home("notes").display().to_string()));
    machine.ok(&format!("install {}", Machine::origin(&site.host.url)));
    (site, machine)
}

#[track_caller]
fn wait_for_notes(machine: &Machine, text: &str) {
    eventually(text, || fs::read_to_string(machine.at_home("notes")).is_ok_and(|notes| notes == text));
}

fn send(process: &Process, signal: Signal) {
    kill_process(Pid::from_child(&process.child), signal).unwrap();
}

const IDLE: &str = r#"echo up >> "$NOTES"; while :; do sleep 0.1; done"#;

#[test]
fn signals_reach_the_program_and_its_status_comes_back() {
    let (_site, machine) =
        with_script(&format!(r#"trap 'echo hup >> "$NOTES"' HUP; trap 'exit 42' TERM; {IDLE}"#));
    let mut run = machine.start("run app -- serve");
    wait_for_notes(&machine, "up\n");
    send(&run, Signal::HUP);
    wait_for_notes(&machine, "up\nhup\n");
    send(&run, Signal::TERM);
    assert_eq!(run.exit_code(), Some(42));
}

#[test]
fn a_program_that_a_signal_ends_is_not_started_again() {
    for (script, signal, status) in
        [("", Signal::HUP, 129), ("", Signal::TERM, 143), ("trap '' TERM;", Signal::TERM, 137)]
    {
        let (_site, machine) = with_script(&format!("{script} {IDLE}"));
        let mut run = machine.start("run app --stop-timeout 1 -- serve");
        wait_for_notes(&machine, "up\n");
        send(&run, signal);
        assert_eq!(run.exit_code(), Some(status));
    }
}

#[test]
fn a_server_that_a_script_started_gets_its_time_to_end() {
    let server = format!(r#"trap 'sleep 0.5; echo saved >> "$NOTES"; exit' TERM; {IDLE}"#);
    let (mut site, machine) = with_script(&format!("({server}) & wait"));
    let _run = machine.start("run app --updates off -- serve");
    wait_for_notes(&machine, "up\n");
    ship_script(&mut site, "app@1.1.0", "serve", IDLE, json!({}));
    machine.ok("update");
    wait_for_notes(&machine, "up\nsaved\nup\n");
}

#[test]
fn a_script_that_was_started_through_current_keeps_its_folder() {
    let (mut site, machine) = with_script("");
    let part = machine.part("app");
    // As with an interpreter that has read its script, nothing but the command line leads to the folder.
    let mut shell = machine.command("sh");
    shell.args(["-c", IDLE, "Acme é/current/app/serve"]);
    let shell = Process::start(shell);
    wait_for_notes(&machine, "up\n");
    for release in ["app@1.1.0", "app@1.2.0", "app@1.3.0"] {
        ship_script(&mut site, release, "serve", "", json!({}));
        machine.ok("update");
    }
    assert_eq!((part.join("serve").exists(), machine.count("parts")), (true, 3));
    drop(shell);
    machine.ok("update");
    assert!(!part.exists());
}

#[test]
fn a_program_that_has_lost_its_right_to_run_is_repaired() {
    let (_site, machine) = with_script("");
    fs::set_permissions(machine.part("app").join("serve"), fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(machine.ok("verify --repair")["repaired"][0]["damage"], "not_executable");
    assert!(machine.command(machine.part("app").join("serve")).status().unwrap().success());
}

#[test]
fn a_check_that_ran_out_of_room_is_not_held_against_its_release() {
    let (mut site, machine) = with_script("");
    let script = "echo 'cannot write: No space left on device'; exit 1";
    ship_script(&mut site, "app@1.1.0", "serve", script, json!({ "health_check": ["serve"] }));
    machine.fails("update", 1, "machine_fault");
    assert_eq!((machine.status()["bad"].clone(), site.reports().len()), (json!([]), 1));
}

#[test]
fn a_cancelled_update_takes_its_health_check_with_it() {
    let (mut site, machine) = with_script("");
    let script = r#"echo $$ > "$NOTES"; exec sleep 600"#;
    ship_script(&mut site, "app@1.1.0", "serve", script, json!({ "health_check": ["serve"] }));
    let update = machine.start("update");
    let pid = || fs::read_to_string(machine.at_home("notes")).ok()?.trim().parse::<u32>().ok();
    eventually("the check runs", || pid().is_some());
    send(&update, Signal::INT);
    let command =
        || machine.command("ps").args(["-o", "args=", "-p", &pid().unwrap().to_string()]).output().unwrap();
    eventually("it has ended", || !command().stdout.starts_with(b"sleep 600"));
    assert_eq!(machine.status()["bad"], json!([]));
}

#[test]
fn an_installer_that_crashes_on_trial_is_gone_back_from() {
    let (mut site, machine) = Machine::confirmed();
    let script = format!(r#"case "$*" in *--dry-run*) exec '{INSTALLER}' "$@";; esac; exit 101"#);
    ship_script(&mut site, "updater@1.0.0", "flotilla-install", &script, json!({}));
    let mut run = machine.run("--trial 0");
    assert_eq!(run.until("fell_back")["passed_over"], json!(["updater@1.0.0"]));
    eventually("it is reported", || site.reports().contains(&"updater@1.0.0 failed".to_owned()));
}

#[test]
fn a_confirmed_installer_that_breaks_neither_keeps_the_program_down_nor_blocks_its_fix() {
    let (mut site, machine) = Machine::confirmed();
    let script = format!(r#"case "$*" in update*--dry-run*) exec '{INSTALLER}' "$@";; esac; exit 101"#);
    ship_script(&mut site, "updater@1.0.0", "flotilla-install", &script, json!({}));
    machine.ok("update");
    machine.ok("confirm");
    ship_script(
        &mut site,
        "updater@1.0.1",
        "flotilla-install",
        &format!(r#"exec '{INSTALLER}' "$@""#),
        json!({}),
    );
    let mut run = machine.run("--trial 0");
    assert!(run.until("warning")["error"]["message"].as_str().unwrap().contains("hand over"));
    assert_eq!(run.until("confirmed")["releases"], json!(["app@1.0.0", "updater@1.0.1"]));
}
