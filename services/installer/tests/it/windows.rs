//! What only Windows does.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use crate::archives::offering;
use crate::support::{Entry, Machine};

/// As a virus scanner opens a file: others may read it, but not delete or replace it.
fn hold(path: &Path) -> File {
    const FILE_SHARE_READ: u32 = 1;
    File::options().read(true).share_mode(FILE_SHARE_READ).open(path).unwrap()
}

#[test]
fn a_rename_that_fails_for_a_moment_is_tried_again() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    let held = hold(&machine.folder.join("current"));
    let mut update = machine.start("update");
    while update.until("step")["step"] != "switch" {}
    std::thread::sleep(Duration::from_secs(2));
    assert!(fs::read_to_string(machine.folder.join("current")).unwrap().ends_with('1'));
    drop(held);
    assert_eq!(update.until("done")["result"]["changed"], true);
}

#[test]
fn a_rename_that_keeps_failing_is_an_error_and_is_held_against_no_release() {
    let (mut site, machine) = Machine::with_app();
    site.ship("app@1.1.0", "sound");
    let held = hold(&machine.folder.join("current"));
    assert!(machine.fails("update", 1, "io").contains("current"));
    assert_eq!(machine.installed(), "app@1.0.0");
    drop(held);
    machine.ok("update");
    assert_eq!(machine.installed(), "app@1.1.0");
}

#[test]
fn a_release_with_a_locked_file_waits_for_a_later_run_and_is_not_taken_for_an_apps_own() {
    let (mut site, machine) = Machine::with_app();
    let held = hold(&machine.part("app").join("bin/app.txt"));
    for release in ["app@1.1.0", "app@1.2.0"] {
        site.ship(release, "sound");
        machine.ok("update");
    }
    assert_eq!(machine.count("parts") + machine.count("retired"), 3);
    drop(held);
    machine.ok("update");
    assert_eq!(["parts", "retired", "kept"].map(|place| machine.count(place)), [2, 0, 0]);
}

#[test]
fn a_name_that_windows_keeps_or_changes_is_refused_with_the_cause() {
    for (name, cause) in
        [("src/aux.c", "device"), ("NUL", "device"), ("a/b:c", "character"), ("notes./a", "ends in")]
    {
        let (_site, machine, install) = offering(&[Entry::File(name, b"text")]);
        assert!(machine.fails(&install, 3, "bad_package").contains(cause), "{name}");
    }
}

#[test]
fn a_link_in_a_circle_is_refused() {
    let (_site, machine, install) = offering(&[Entry::File("a/file", b""), Entry::Link("a/up", "..")]);
    assert!(machine.fails(&install, 3, "bad_package").contains("circle"));
}
