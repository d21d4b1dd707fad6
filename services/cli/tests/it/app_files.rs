//! The installer never deletes a file that it did not install.
#![cfg(unix)]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use flotilla_install::{Installer, Kept, Options, Silent};

use crate::packages;
use crate::support::{Machine, Product};

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Each kept thing, as its name and what it holds.
fn contents(kept: &[Kept]) -> Vec<String> {
    let mut found = Vec::new();
    for Kept { folder, files } in kept {
        for file in files {
            let held = match fs::read_link(file) {
                Ok(_) => "(link)".to_owned(),
                Err(_) if file.is_dir() => "(folder)".to_owned(),
                Err(_) if file.is_file() => fs::read_to_string(file).unwrap(),
                Err(_) => "(special)".to_owned(),
            };
            found.push(format!("{}={held}", file.strip_prefix(folder).unwrap().display()));
        }
    }
    found.sort();
    found
}

/// Two updates, after which the release that was installed is removed. Returns what that kept.
fn outlive(product: &Product, machine: &Machine) -> Vec<Kept> {
    let mut kept = Vec::new();
    for release in ["agent-server@2.0.0", "agent-server@3.0.0"] {
        product.ship_script(release, "", "");
        kept.extend(machine.update().unwrap().kept);
    }
    kept
}

#[test]
fn all_that_an_app_wrote_is_kept_and_nothing_else() {
    let product = Product::with_site("");
    let files = [("bin/app", "app"), ("app.ini", "a=1"), ("share/icon", "icon"), ("lib/one", "one")];
    product.write("server.zip", packages::zip(&files).unwrap());
    product.ok("stage agent-server@1.0.0 --file server.zip");
    product.ok("promote alpha agent-server@1.0.0");
    let cdn = crate::support::Cdn::of(&product);
    let machine = Machine::new(&product, &cdn.url);
    machine.install().unwrap();

    let app = machine.path("current/agent-server");
    write(&app.join("app.ini"), "a=2");
    write(&app.join("bin/.history"), "ls");
    write(&app.join("data/deep/db"), "rows");
    write(&app.join(OsStr::from_bytes(b"caf\xe9")), "latin");
    write(&machine.path("current/top.txt"), "top");
    fs::create_dir(app.join("empty")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(app.join("pipe")).status().unwrap().success());
    // What this link leads to looks just like what was installed in its place.
    fs::rename(app.join("share"), machine.path("moved")).unwrap();
    symlink(machine.path("moved"), app.join("share")).unwrap();

    let kept = outlive(&product, &machine);
    let expected = [
        "app.ini=a=2",
        "bin/.history=ls",
        "caf\u{fffd}=latin",
        "data/deep/db=rows",
        "empty=(folder)",
        "pipe=(special)",
        "share=(link)",
        "top.txt=top",
    ];
    assert_eq!(contents(&kept), expected);
    assert!(machine.path("moved/icon").exists());
    assert!(serde_json::to_string(&kept).unwrap().contains("top.txt"));

    product.ship_script("agent-server@4.0.0", "", "");
    assert_eq!(machine.update().unwrap().kept, []);
    assert_eq!(contents(&kept), expected);
    assert_eq!(machine.installer.status().unwrap().kept.len(), 2);
}

#[test]
fn releases_that_nobody_wrote_to_leave_nothing_behind() {
    let (product, _cdn, machine) = Product::installed();
    assert_eq!(outlive(&product, &machine), []);
    let count =
        |place| fs::read_dir(machine.path(".flotilla-install").join(place)).map_or(0, Iterator::count);
    assert_eq!(["sets", "parts", "inventories", "cache"].map(count), [2; 4]);
    assert_eq!(["kept", "retired", "tmp"].map(count), [0; 3]);
}

#[test]
fn a_switch_says_where_the_files_are_and_a_rollback_finds_them_again() {
    let (product, _cdn, machine) = Product::installed();
    write(&machine.path("current/agent-server/db"), "rows");
    let old = machine.path("current/agent-server").canonicalize().unwrap();
    product.ship_script("agent-server@1.1.0", "", "");
    let left = machine.update().unwrap().left_behind;
    assert_eq!(contents(&left), ["db=rows"]);
    assert_eq!(left[0].folder.canonicalize().unwrap(), old);
    machine.installer.rollback().unwrap();
    assert_eq!(fs::read_to_string(machine.path("current/agent-server/db")).unwrap(), "rows");
}

#[test]
fn what_is_kept_twice_from_one_release_is_there_twice_and_a_dry_run_moves_nothing() {
    let (product, _cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "", "");
    let mut retry = Options::default();
    retry.retry = true;
    let mut dry_run = Options::default();
    dry_run.dry_run = true;
    let mut kept = Vec::new();
    for text in ["first", "second"] {
        machine.installer.update(&retry, &Silent).unwrap();
        write(&machine.path("current/agent-server/db"), text);
        write(&machine.path("current/top"), text);
        assert_eq!(machine.installer.rollback().unwrap().left_behind.len(), 2);
        assert_eq!(machine.installer.update(&dry_run, &Silent).unwrap().kept, []);
        kept.extend(machine.update().unwrap().kept);
    }
    assert_eq!(contents(&kept), ["db=first", "db=second", "top=first", "top=second"]);
}

#[test]
fn what_a_failed_check_wrote_is_kept_and_a_run_that_fails_still_says_where() {
    let (product, _cdn, machine) = Product::installed();
    product.ship_script("agent-server@1.1.0", "printf why > crash.log; exit 1", "");
    machine.refuses("unhealthy");
    product.ship_script("agent-server@1.2.0", "exit 1", "");
    let problem = machine.update().unwrap_err();
    let folder = &machine.installer.status().unwrap().kept[0];
    assert_eq!(fs::read_to_string(folder.join("crash.log")).unwrap(), "why");
    assert_eq!(problem.causes[0].code, "kept");
    assert!(problem.causes[0].message.contains(folder.to_str().unwrap()));
}

#[test]
fn the_files_of_a_component_that_is_dropped_are_kept() {
    let (product, _cdn, mut machine) = Product::installed();
    product.ship_script("neo-server@1.0.0", "", "");
    machine.update().unwrap();
    write(&machine.path("current/neo-server/db"), "rows");
    machine.origin.components = ["agent-server".parse().unwrap()].into();
    machine.install().unwrap();
    assert_eq!(contents(&outlive(&product, &machine)), ["db=rows"]);
}

#[test]
fn files_beside_the_installers_own_stay_where_they_are() {
    let (product, cdn, _) = Product::installed();
    let machine = Machine::new(&product, &cdn.url);
    let places = ["", "tmp/", "cache/", "parts/", "sets/", "inventories/", "kept/"];
    let mut paths = places.map(|place| machine.path(&format!(".flotilla-install/{place}data/db"))).to_vec();
    paths.push(machine.path("notes.txt"));
    paths.iter().for_each(|path| write(path, "mine"));
    machine.install().unwrap();
    outlive(&product, &machine);
    assert!(paths.iter().all(|path| path.exists()));
}

#[test]
fn a_release_that_was_moved_elsewhere_and_linked_is_not_followed() {
    let (product, _cdn, machine) = Product::installed();
    let part = machine.path("current/agent-server").canonicalize().unwrap();
    fs::rename(&part, machine.path("moved")).unwrap();
    symlink(machine.path("moved"), &part).unwrap();
    assert!(outlive(&product, &machine)[0].folder.is_symlink());
    assert!(machine.path("moved/bin/check").exists());
}

#[test]
fn without_an_inventory_the_package_decides_and_without_that_everything_is_kept() {
    for (lost, count) in [(&["inventories"][..], 1), (&["inventories", "cache"], 2)] {
        let (product, _cdn, machine) = Product::installed();
        write(&machine.path("current/agent-server/db"), "rows");
        for place in lost {
            fs::remove_dir_all(machine.path(".flotilla-install").join(place)).unwrap();
        }
        let kept = contents(&outlive(&product, &machine));
        assert_eq!((kept.len(), kept.last().unwrap().as_str()), (count, "db=rows"));
    }
}

#[test]
fn what_a_killed_installer_left_among_its_temporary_files_is_kept() {
    let (_product, _cdn, machine) = Product::installed();
    write(&machine.path(".flotilla-install/tmp/.tmpAb12Cd/old-release/db"), "rows");
    assert_eq!(contents(&machine.update().unwrap().kept), ["old-release/db=rows"]);
}

#[test]
fn an_update_brings_back_a_component_whose_link_or_files_are_gone() {
    let (_product, _cdn, machine) = Product::installed();
    for gone in ["current/agent-server", "current/agent-server/bin"] {
        fs::remove_dir_all(machine.path(gone)).unwrap();
        machine.update().unwrap();
        assert!(machine.path("current/agent-server/bin/check").exists(), "{gone}");
    }
}

#[test]
fn a_repair_puts_back_what_is_missing_and_replaces_nothing() {
    let product = Product::with_site("");
    let files = [("bin/app", "app"), ("app.ini", "a=1"), ("share/icon", "icon")];
    product.write("server.zip", packages::zip(&files).unwrap());
    product.ok("stage agent-server@1.0.0 --file server.zip");
    product.ok("promote alpha agent-server@1.0.0");
    let cdn = crate::support::Cdn::of(&product);
    let machine = Machine::new(&product, &cdn.url);
    machine.install().unwrap();

    let app = machine.path("current/agent-server");
    write(&app.join("app.ini"), "a=2");
    write(&app.join("db"), "rows");
    fs::remove_dir_all(app.join("bin")).unwrap();
    fs::remove_dir_all(app.join("share")).unwrap();
    fs::create_dir(machine.path("elsewhere")).unwrap();
    symlink(machine.path("elsewhere"), app.join("share")).unwrap();

    assert!(machine.update().unwrap().notes[0].contains("are back"));
    let read = |name| fs::read_to_string(app.join(name)).unwrap();
    assert_eq!(["bin/app", "app.ini", "db"].map(read), ["app", "a=2", "rows"]);
    assert!(!machine.path("elsewhere/icon").exists());
    assert!(machine.update().unwrap().notes.is_empty());
}

/// Never make these fixtures again. The first has no inventories, and the second no cache.
#[test]
fn frozen_installations_give_up_only_the_installers_own_files() {
    for packed in
        [&include_bytes!("fixtures/format-1.tar.gz")[..], include_bytes!("fixtures/inventory-1.tar.gz")]
    {
        let place = Product::empty();
        tar::Archive::new(flate2::read::GzDecoder::new(packed)).unpack(place.path("")).unwrap();
        place.write("machine/current/server/db", "rows");
        let installer = Installer::new(place.path("machine"));
        installer.rollback().unwrap();
        assert_eq!(installer.rollback().unwrap_err().code, "no_previous_set");
        let kept = installer.status().unwrap().kept;
        assert_eq!((kept.len(), fs::read_dir(&kept[0]).unwrap().count()), (1, 1));
        assert_eq!(fs::read_to_string(kept[0].join("db")).unwrap(), "rows");
    }
}
