//! Nothing is deleted from under a program that is running.

use crate::support::{APP, Machine, Process, get};

#[test]
fn a_server_that_outlives_three_updates_keeps_its_whole_set_until_it_ends() {
    let (mut site, machine) = Machine::with_app();
    site.ship("pages@1.0.0", "sound");
    machine.ok("update");
    let pages = machine.part("pages");
    let mut app = machine.command(machine.part("app").join(APP));
    app.arg("app");
    let app = Process::start(app);
    let port = machine.serving("1.0.0");

    for version in ["1.1.0", "1.2.0", "1.3.0"] {
        site.ship(&format!("app@{version}"), "sound");
        site.ship(&format!("pages@{version}"), "sound");
        machine.ok("update");
    }
    assert_eq!(get(port, "/").unwrap(), "1.0.0 sound");
    assert!(pages.join("bin/app.txt").exists());
    assert_eq!(machine.count("sets"), 3);

    drop(app);
    machine.ok("update");
    assert_eq!(["sets", "parts", "retired", "kept"].map(|place| machine.count(place)), [2, 4, 0, 0]);
}

#[test]
fn a_set_that_was_rolled_back_is_no_way_back_even_while_it_is_in_use() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    machine.ok("update");
    machine.ok("confirm");
    let mut app = machine.command(machine.part("app").join(APP));
    app.arg("app");
    let _app = Process::start(app);
    let port = machine.serving("1.1.0");

    machine.ok("rollback");
    site.ship("app@1.2.0", "sound");
    machine.ok("update");
    machine.ok("rollback");
    assert_eq!(
        (machine.installed().as_str(), get(port, "/").unwrap().as_str()),
        ("app@1.0.0", "1.1.0 sound")
    );
}
