//! The installer as a component.

use std::env::consts::EXE_SUFFIX;
use std::fs;

use serde_json::json;

use crate::support::{APP, INSTALLER, Machine, Site, eventually, get};

fn ship_installer(site: &mut Site, release: &str, bytes: Vec<u8>) {
    site.ship_file(release, &format!("flotilla-install{EXE_SUFFIX}"), bytes, json!({}));
}

#[test]
fn it_replaces_itself_while_it_runs_but_not_with_one_that_cannot_update() {
    let (mut site, machine) = Machine::confirmed();
    ship_installer(&mut site, "updater@1.0.0", fs::read(INSTALLER).unwrap());
    machine.ok("update");
    machine.ok("confirm");
    let first = machine.part("updater").join(format!("flotilla-install{EXE_SUFFIX}"));

    let mut run = machine.run("--trial 1 --check-every 1");
    run.until("started");
    ship_installer(&mut site, "updater@1.1.0", fs::read(machine.part("app").join(APP)).unwrap());
    assert_eq!(run.until("warning")["error"]["code"], "unhealthy");
    ship_installer(&mut site, "updater@1.2.0", fs::read(INSTALLER).unwrap());
    assert_eq!(run.until("confirmed")["releases"], json!(["app@1.0.0", "updater@1.2.0"]));
    assert!(site.reports().contains(&"updater@1.1.0 failed".to_owned()));

    // The first installer is what `run` was handed over to, so it stays, though two sets have followed it.
    site.ship("app@1.1.0", "sound");
    run.until("confirmed");
    run.until("checked");
    run.until("checked");
    assert!(first.exists());
    let said: serde_json::Value =
        serde_json::from_str(&get(machine.serving("1.1.0"), "/confirm").unwrap()).unwrap();
    assert_eq!(said["current"], true);

    drop(run);
    eventually("it is removed", || machine.attempt("update").0 == 0 && !first.exists());
}
