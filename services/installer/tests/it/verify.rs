//! `verify`, and `verify --repair`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{APP, Machine};

fn named(faults: &Value) -> Vec<String> {
    let name = |fault: &Value| {
        let file = Path::new(fault["path"].as_str().unwrap()).file_stem().unwrap().display();
        format!("{file} {}", fault["damage"].as_str().unwrap())
    };
    faults.as_array().unwrap().iter().map(name).collect()
}

#[test]
fn changed_and_missing_files_are_found_and_restored_with_no_network() {
    let (site, machine) = Machine::with_app();
    site.host.state().is_down = true;
    let part = machine.part("app");
    fs::write(part.join("data.db"), "rows").unwrap();
    assert_eq!(machine.ok("verify")["faults"], json!([]));

    fs::remove_file(part.join(APP)).unwrap();
    fs::write(part.join("bin/app.txt"), "6.6.6 sound").unwrap();
    let (code, found) = machine.attempt("verify");
    assert_eq!((code, &found["error"]["code"]), (3, &json!("changed_files")));
    assert_eq!(named(&found["faults"]), ["app missing", "app changed"]);

    let repaired = machine.ok("verify --repair");
    assert_eq!((&repaired["repaired"], &repaired["faults"]), (&found["faults"], &json!([])));
    let read = |path: &Path| fs::read_to_string(path).unwrap();
    assert_eq!(read(repaired["kept"][0]["files"][0].as_str().unwrap().as_ref()), "6.6.6 sound");
    assert_eq!([read(&part.join("bin/app.txt")), read(&part.join("data.db"))], ["1.0.0 sound", "rows"]);
    machine.ok("verify");
}

#[test]
fn a_folder_that_has_become_a_file_is_one_fault() {
    let (_site, machine) = Machine::with_app();
    let bin = machine.part("app").join("bin");
    fs::remove_dir_all(&bin).unwrap();
    fs::write(&bin, "mine").unwrap();
    assert_eq!(named(&machine.ok("verify --repair")["repaired"]), ["bin changed"]);
    machine.ok("verify");
}

#[test]
fn a_package_is_downloaded_again_when_nothing_here_says_what_it_held() {
    let (site, machine) = Machine::with_app();
    fs::remove_dir_all(machine.own("inventories")).unwrap();
    machine.ok("verify");
    for package in fs::read_dir(machine.own("cache")).unwrap() {
        fs::write(package.unwrap().path(), "rot").unwrap();
    }
    fs::write(machine.part("app").join("bin/app.txt"), "6.6.6 sound").unwrap();
    assert_eq!(machine.attempt("verify").1["faults"][0]["damage"], "unknown");

    site.downloads();
    machine.ok("verify --repair");
    assert_eq!(site.downloads(), [0]);
    assert_eq!(fs::read_to_string(machine.part("app").join("bin/app.txt")).unwrap(), "1.0.0 sound");
}
