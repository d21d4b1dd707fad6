//! An update that is downloaded now, and applied at the next start.

use serde_json::json;

use crate::support::{Machine, Site, releases};

fn downloaded() -> (Site, Machine) {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@1.1.0", "sound");
    let outcome = machine.ok("update --download-only");
    assert_eq!((&outcome["changed"], &outcome["waiting"]), (&json!(false), &json!(true)));
    assert_eq!(machine.installed(), "app@1.0.0");
    site.downloads();
    (site, machine)
}

#[test]
fn run_starts_on_it_with_no_network() {
    let (site, machine) = downloaded();
    site.host.state().is_down = true;
    let _run = machine.run("");
    machine.serving("1.1.0");
    assert_eq!(machine.starts("app").len(), 1);
}

#[test]
fn it_is_fetched_once_and_applied_even_if_a_newer_one_has_appeared() {
    let (mut site, machine) = downloaded();
    machine.ok("update --download-only");
    assert_eq!(releases(&machine.status()["waiting"]), "app@1.1.0");
    site.ship("app@1.2.0", "sound");
    assert_eq!(releases(&machine.ok("apply")["components"]), "app@1.1.0");
    assert_eq!((site.downloads(), machine.status()["waiting"].clone()), (vec![], json!([])));
    assert_eq!(machine.ok("apply")["changed"], false);
}

#[test]
fn a_halt_since_the_download_keeps_it_from_being_applied() {
    for checks_first in [false, true] {
        let (mut site, machine) = downloaded();
        site.halt("app@1.1.0");
        if checks_first {
            machine.ok("update --download-only");
            site.host.state().is_down = true;
        }
        assert_eq!(machine.ok("apply")["changed"], false);
        assert_eq!((machine.installed().as_str(), &machine.status()["waiting"]), ("app@1.0.0", &json!([])));
    }
}

#[test]
fn run_can_leave_every_update_for_its_next_start() {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@1.1.0", "sound");
    let mut run = machine.run("--updates at-next-start");
    assert_eq!(run.until("checked")["waiting"], true);
    machine.serving("1.0.0");
    drop(run);
    let _run = machine.run("--updates at-next-start");
    machine.serving("1.1.0");
}

#[test]
fn a_downloaded_set_that_fails_its_check_leaves_the_confirmed_one_to_start() {
    let (mut site, machine) = Machine::confirmed();
    site.ship("app@1.1.0", "sick");
    machine.ok("update --download-only");
    let mut run = machine.run("");
    assert_eq!(run.until("warning")["error"]["code"], "unhealthy");
    machine.serving("1.0.0");
}
