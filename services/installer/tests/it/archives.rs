//! Archives as other systems make them.

use std::fs;

use serde_json::json;

use crate::support::{Entry, Machine, Site, zip};

pub(crate) fn offering(entries: &[Entry]) -> (Site, Machine, String) {
    let mut site = Site::new();
    site.ship_file("app@1.0.0", "app.zip", zip(entries), json!({}));
    let machine = Machine::new(&site);
    let install = format!("install {}", Machine::origin(&site.host.url));
    (site, machine, install)
}

/// An AppleDouble file with Finder's data and these attributes.
fn apple_double(attributes: &[(&str, &str)]) -> Vec<u8> {
    let row_length = |name: &str| (11 + name.len() + 1).next_multiple_of(4);
    let start = 120 + attributes.iter().map(|(name, _)| row_length(name)).sum::<usize>();
    let end = start + attributes.iter().map(|(_, value)| value.len()).sum::<usize>();
    let numbers =
        |numbers: &[usize]| Vec::from_iter(numbers.iter().flat_map(|number| (*number as u32).to_be_bytes()));
    let mut bytes = numbers(&[0x51607, 0x20000]);
    bytes.extend(b"Mac OS X        \0\x02");
    bytes.extend(numbers(&[9, 50, end - 50, 2, end, 0]));
    bytes.extend([0; 34]);
    bytes.extend(b"ATTR");
    bytes.extend(numbers(&[0, end, start, end - start, 0, 0, 0, attributes.len()]));
    let mut at = start;
    for (name, value) in attributes {
        let row = bytes.len();
        bytes.extend(numbers(&[at, value.len()]));
        bytes.extend([0, 0, name.len() as u8 + 1]);
        bytes.extend(name.as_bytes());
        bytes.resize(row + row_length(name), 0);
        at += value.len();
    }
    bytes.extend(attributes.iter().flat_map(|(_, value)| value.bytes()));
    bytes
}

#[test]
fn what_ditto_adds_to_an_app_is_not_unpacked_as_files() {
    let signed =
        apple_double(&[("com.apple.quarantine", "0081;"), ("com.apple.cs.CodeDirectory", "signature")]);
    for sidecar in ["A.app/Contents/._run.sh", "__MACOSX/A.app/Contents/._run.sh"] {
        let (_site, machine, install) = offering(&[
            Entry::Folder("A.app/"),
            Entry::File("A.app/Contents/run.sh", b"script"),
            Entry::Folder("__MACOSX/A.app/Contents/"),
            Entry::File(sidecar, &signed),
            Entry::File("._A.app", &signed[..90]),
            Entry::File("A.app/Contents/._notes", b"a file like any other"),
            Entry::File("A.app/Contents/caf\u{e9}", b""),
        ]);
        machine.ok(&install);
        let part = machine.part("app");
        let found = walkdir::WalkDir::new(&part).min_depth(1).sort_by_file_name().into_iter();
        let names =
            Vec::from_iter(found.map(|entry| entry.unwrap().file_name().to_str().unwrap().to_owned()));
        assert_eq!(names, ["A.app", "Contents", "._notes", "caf\u{e9}", "run.sh"]);
        assert_eq!(fs::read(part.join("A.app/Contents/._notes")).unwrap(), b"a file like any other");

        #[cfg(target_os = "macos")]
        {
            let attribute = |name| xattr::get(part.join("A.app/Contents/run.sh"), name).unwrap();
            assert_eq!(attribute("com.apple.cs.CodeDirectory").unwrap(), b"signature");
            assert_eq!(attribute("com.apple.quarantine"), None);
        }
    }
}

#[test]
#[cfg(target_os = "macos")]
fn an_app_that_ditto_has_packed_keeps_its_code_signature() {
    let mut site = Site::new();
    let machine = Machine::new(&site);
    let shell =
        |script: &str| assert!(machine.command("sh").args(["-ec", script]).status().unwrap().success());
    shell(
        "mkdir -p A.app/Contents/MacOS; cp /usr/bin/true A.app/Contents/MacOS/A; echo true > A.app/Contents/MacOS/helper
         defaults write \"$PWD/A.app/Contents/Info\" CFBundleExecutable A
         codesign --force --sign - A.app/Contents/MacOS/helper A.app",
    );
    for (release, flag) in [("app@1.0.0", ""), ("app@1.1.0", "--sequesterRsrc")] {
        shell(&format!("ditto -c -k --keepParent {flag} A.app app.zip"));
        site.ship_file(release, "app.zip", fs::read(machine.at_home("app.zip")).unwrap(), json!({}));
        machine.ok(&format!("install {}", Machine::origin(&site.host.url)));
        shell("codesign --verify --deep --strict \"$FLOTILLA_INSTALL_DIR/current/app/A.app\"");
    }
}

#[test]
fn links_lead_to_their_files_with_or_without_the_right_to_make_one() {
    let (_site, machine, install) = offering(&[
        Entry::Link("bin/lib", "../F/lib"),
        Entry::Link("F/lib", "Versions/Current/lib"),
        Entry::Link("F/Versions/Current", "A"),
        Entry::File("F/Versions/A/lib", b"code"),
        Entry::Link("all", "F"),
    ]);
    machine.ok(&install);
    for path in ["bin/lib", "F/Versions/Current/lib", "all/lib"] {
        assert_eq!(fs::read(machine.part("app").join(path)).unwrap(), b"code");
    }
    assert_eq!(machine.part("app").join("all").is_symlink(), cfg!(unix));
    machine.ok("verify");
}

#[test]
fn a_path_of_600_characters_is_installed_verified_and_removed() {
    let name = format!("{}/file.txt", vec!["a-long-name-for-a-folder"; 24].join("/"));
    let (mut site, machine, install) = offering(&[Entry::File(&name, b"deep")]);
    machine.ok(&install);
    machine.ok("verify");
    assert_eq!(fs::read(machine.part("app").join(&name)).unwrap(), b"deep");
    for release in ["app@1.1.0", "app@1.2.0"] {
        site.ship(release, "sound");
        machine.ok("update");
    }
    assert_eq!(["parts", "retired", "kept"].map(|place| machine.count(place)), [2, 0, 0]);
}

#[test]
fn names_that_differ_only_by_case_are_both_installed_or_else_refused() {
    let (_site, machine, install) = offering(&[Entry::File("README", b"one"), Entry::File("readme", b"two")]);
    if machine.at_home("ROOT.JSON").exists() {
        assert!(machine.fails(&install, 3, "bad_package").contains("ignores case"));
    } else {
        machine.ok(&install);
        assert_eq!(fs::read(machine.part("app").join("README")).unwrap(), b"one");
    }
}
