//! Staging opens each package, and asks what its client will ask.

use serde_json::json;

use crate::support::builds::{Items, app, archive, executable, file, installer, link, plist_key, program};
use crate::support::{Cdn, Machine, Product, Team, replace_in, xml_values};

const SCRIPT: &str = "#!/bin/sh\necho ok\n";
const APPLE_DOUBLE: &[u8] = b"\0\x05\x16\x07\0\x02\0\0Mac OS X        ";

impl Product {
    /// `place` is like `cli linux-x64=tool.zip`, and may go on with flags.
    fn staging_of(place: &str) -> String {
        let (component, rest) = place.split_once(' ').unwrap();
        format!("stage {component}@1.0.0 --file {rest}")
    }

    #[track_caller]
    fn refuses(&self, place: &str, code: &str, words: &str) {
        let error = self.unchanged(2, &format!("{} --json", Self::staging_of(place))).json()["error"].take();
        let name = place.split(['=', ' ']).nth(2).unwrap();
        let message = error["message"].as_str().unwrap();
        assert!(
            error["code"] == code && message.contains(words) && message.contains(name),
            "{place}: {error:#}"
        );
    }

    /// What a dry run says besides.
    #[track_caller]
    fn accepts(&self, place: &str) -> String {
        self.ok(&format!("{} --dry-run", Self::staging_of(place))).err
    }
}

fn app_with(more: Items) -> Items {
    [app("macos-arm64", "1.0.0", ""), more].concat()
}

#[test]
fn a_program_must_run_on_the_platform_that_it_is_staged_for() {
    let product = Product::of_every_kind();
    let platforms = ["macos-arm64", "macos-x64", "linux-arm64", "linux-x64", "windows-arm64", "windows-x64"];
    let emulated = [("macos-x64", "macos-arm64"), ("windows-x64", "windows-arm64")];
    for built in platforms {
        product.write_archive("tool.zip", &[executable("tool", program(built))]);
        for staged in platforms {
            let place = format!("cli {staged}=tool.zip");
            if built == staged || emulated.contains(&(built, staged)) {
                assert_eq!(product.accepts(&place), "");
            } else {
                product.refuses(&place, "wrong_platform", &format!("does not run on {staged}"));
            }
        }
    }
    product.write_archive("thin.zip", &app("macos-arm64", "1.0.0", ""));
    product.refuses("app macos-universal=thin.zip", "wrong_platform", "macos-x64");
    product.write_archive("server.zip", &[executable("bin/server", program("linux-x64"))]);
    assert!(
        product.accepts("bundle linux-arm64=server.zip").contains("none of its programs runs on linux-arm64")
    );
}

#[test]
fn a_script_is_a_program_and_a_bundles_program_needs_its_execute_bit() {
    let product = Product::of_every_kind();
    replace_in(&product.path("flotilla.toml"), "kind = 'bundle',", "kind = 'bundle', executable = 'server',");
    product.ok("apply");
    product.write_archive("good.zip", &[executable("server", SCRIPT)]);
    product.write_archive("crlf.zip", &[executable("server", SCRIPT.replace('\n', "\r\n"))]);
    product.write_archive("plain.zip", &[file("server", SCRIPT)]);
    product.write_archive("deep.zip", &[executable("out/server", SCRIPT)]);
    assert_eq!(product.accepts("bundle linux-arm64=good.zip"), "");
    product.refuses("bundle linux-x64=crlf.zip", "not_runnable", "CRLF");
    product.refuses("bundle linux-x64=plain.zip", "not_runnable", "execute bit");
    product.refuses("bundle linux-x64=deep.zip", "wrong_layout", "has no server");
}

#[test]
fn a_file_must_be_what_its_name_says_and_whole() {
    let product = Product::of_every_kind();
    let files = [
        "app macos-arm64=A.dmg",
        "app macos-arm64=A.pkg",
        "app macos-arm64=A.zip",
        "app windows-x64=A.exe",
        "tauri windows-x64=A.msi",
        "tauri linux-x64=A.rpm",
        "tauri macos-arm64=A.app.tar.gz",
        "electron linux-x64=A.deb",
        "electron linux-x64=A.AppImage",
        "resource any=A.tar.xz",
    ];
    let stand_ins = [
        ("version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        ("<!DOCTYPE html><title>Not Found</title>", "a web page"),
    ];
    for place in files {
        for (text, what) in stand_ins {
            product.write(place.split_once('=').unwrap().1, text);
            product.refuses(place, "wrong_form", what);
        }
    }
    for name in ["A.zip", "A.tar", "A.tar.gz", "A.tar.bz2"] {
        let whole = archive(name, &app_with(Vec::new()));
        product.write(name, &whole);
        product.accepts(&format!("app macos-arm64={name}"));
        product.write(name, &whole[..whole.len() * 2 / 3]);
        product.refuses(&format!("app macos-arm64={name}"), "bad_package", "not a complete");
    }
    product.write("A.deb", &installer("A.deb", [1; 500])[..300]);
    product.refuses("electron linux-x64=A.deb", "bad_package", "cut short");
    product.write_installer("A.exe", "");
    product.refuses("app macos-arm64=A.exe", "wrong_platform", "is for windows");
}

#[test]
fn what_cannot_be_opened_says_what_was_assumed() {
    let product = Product::of_every_kind();
    product.write_installer("A.dmg", "image");
    product
        .ok("stage app@1.2.0 --file macos-arm64=A.dmg --min-os 13")
        .says("A.dmg cannot be looked into")
        .says("the build 1.2.0, the minimum OS 13");
}

#[test]
fn a_mac_app_must_be_able_to_start_whatever_its_kind() {
    let product = Product::of_every_kind();
    let library =
        || executable("Acme.app/Contents/Frameworks/K.framework/Versions/A/K", program("macos-arm64"));
    let links = vec![
        library(),
        link("Acme.app/Contents/Frameworks/K.framework/Versions/Current", "A"),
        link("Acme.app/Contents/Frameworks/K.framework/K", "Versions/Current/K"),
    ];
    let info = app_with(Vec::new()).remove(0);
    let unmarked = file("Acme.app/Contents/MacOS/Acme", program("macos-arm64"));
    for (kind, name) in [("app", "A.zip"), ("electron", "A.zip"), ("tauri", "A.app.tar.gz")] {
        let place = format!("{kind} macos-arm64={name}");
        product.write_archive(name, &app_with(links.clone()));
        assert_eq!(product.accepts(&place), "");
        for (items, code, words) in [
            (app_with(vec![library()]), "broken_app", "not a symbolic link"),
            (vec![info.clone()], "broken_app", "has no program"),
            (vec![info.clone(), unmarked.clone()], "not_runnable", "execute bit"),
            (vec![file("Acme.dmg", "x")], "wrong_layout", "it holds Acme.dmg"),
        ] {
            product.write_archive(name, &items);
            product.refuses(&place, code, words);
        }
    }
}

#[test]
fn tauris_archive_must_be_laid_out_as_its_updater_unpacks_it() {
    let product = Product::of_every_kind();
    let under = |folder: &str| {
        Vec::from_iter(
            app_with(Vec::new()).into_iter().map(|(path, item)| (format!("{folder}/{path}"), item)),
        )
    };
    let attributes = app_with(vec![file("Acme.app/Contents/._Info.plist", APPLE_DOUBLE)]);
    for (items, code, words) in [
        (under("."), "wrong_layout", "start with NAME.app/"),
        (under("bundle"), "wrong_layout", "start with NAME.app/"),
        (attributes.clone(), "broken_app", "._ files"),
        (app("macos-arm64", "0.9.0", ""), "version_mismatch", "0.9.0"),
    ] {
        product.write_archive("A.app.tar.gz", &items);
        product.refuses("tauri macos-arm64=A.app.tar.gz", code, words);
    }
    // Sparkle's tar puts such attributes back where they belong.
    product.write_archive("A.tar.gz", &attributes);
    product.accepts("app macos-arm64=A.tar.gz");
}

#[test]
fn an_app_must_trust_our_key_and_our_feed() {
    let product = Product::of_every_kind();
    let write = |keys: &str| product.write_archive("A.zip", &app("macos-arm64", "1.0.0", keys));
    let key_of = |component| plist_key("SUPublicEDKey", &product.key(component, "public_key"));
    let place = "app macos-arm64=A.zip";
    write(&key_of("app"));
    assert_eq!(product.accepts(place), "");
    write(&key_of("bundle"));
    product.refuses(place, "wrong_app_key", "SUPublicEDKey");
    write(&plist_key("SUFeedURL", "https://example.com/appcast.xml"));
    assert!(product.accepts(place).contains("no SUPublicEDKey"));
    write(&format!("{}<key>SURequireSignedFeed</key><true/>", key_of("app")));
    product.refuses(place, "unsigned_feed", "SURequireSignedFeed");
    replace_in(&product.path("flotilla.toml"), "kind = 'app',", "kind = 'app', signed_feed = true,");
    product.ok("apply");
    product.accepts(place);
}

#[test]
fn a_pkg_inside_an_archive_is_announced_to_sparkle() {
    let product = Product::of_every_kind();
    product.write_archive("A.zip", &[file("Acme.pkg", installer("Acme.pkg", "x"))]);
    product.ok("stage app@1.0.0 --file macos-arm64=A.zip");
    product.ok("promote alpha app@1.0.0 --partial");
    let feed = product.serve().text("/feeds/alpha/app/macos-arm64/appcast.xml");
    assert_eq!(xml_values(&feed, "enclosure", Some("installationType")), ["package"]);
}

#[test]
fn what_the_installer_would_not_unpack_is_caught_at_staging() {
    let product = Product::of_every_kind();
    for (platform, item, words) in [
        ("linux-x64", link("etc", "/etc"), "etc"),
        ("windows-x64", file("aux.txt", "x"), "aux.txt"),
        ("macos-arm64", file("DATA", "x"), "DATA"),
    ] {
        product.write_archive("r.tar.gz", &[file("data", "x"), item]);
        product.refuses(&format!("resource {platform}=r.tar.gz"), "not_unpackable", words);
    }
    product.accepts("resource linux-x64=r.tar.gz");
    product.write_archive("many.zip", &Vec::from_iter((0..200_001).map(|at| file(&at.to_string(), ""))));
    product.refuses("resource any=many.zip", "too_large", "more than 200000 entries");
}

#[test]
fn a_check_that_is_wrong_is_passed_by_its_hint_and_history_says_why() {
    let team = Team::new("");
    team.desk.write_archive("tool.zip", &[executable("tool", program("linux-arm64"))]);
    let line = "stage cli@1.0.0 --file linux-x64=tool.zip";
    let refused = team.run("ci", line).exits(2);
    team.run("ci", &format!("{line} --allow-package-fault wrong_platform")).exits(2).says("takes a reason");
    team.run("ci", &format!("{line} --allow-package-fault wrong_form --reason no")).exits(2);
    let flags = refused.err.rsplit_once("add: ").unwrap().1.trim();
    team.ok("ci", &format!("{line} {flags}")).says("allowed wrong_platform");
    team.ok("guest", "log --json").says("why it does install").says("does not run on linux-x64");
}

#[test]
fn a_cli_may_come_with_other_files_unless_its_own_updater_takes_only_one() {
    let product = Product::of_every_kind();
    let items = [
        file("acme-1/README.md", "Read me"),
        executable("acme-1/acme", SCRIPT),
        executable("acme-1/LICENSE", "MIT"),
    ];
    product.write_archive("acme.tar.bz2", &items);
    product.write_archive("acme.tar.gz", &items);
    let staged = product.json("stage cli@1.0.0 --file acme.tar.bz2");
    let roles = Vec::from_iter(staged["files"].as_array().unwrap().iter().map(|file| &file["role"]));
    assert_eq!(json!(roles), json!(["update", "installer_copy"]));
    assert_eq!(staged["files"][0]["details"]["executable"], "acme-1/acme");

    product.ok("promote alpha cli@1.0.0");
    let cdn = Cdn::of(&product);
    let machine = Machine::new(&product, &cdn.url);
    machine.install().unwrap();
    assert_eq!(std::fs::read_to_string(machine.path("current/cli/acme-1/acme")).unwrap(), SCRIPT);

    replace_in(&product.path("flotilla.toml"), "kind = 'cli',", "kind = 'cli', one_file = true,");
    product.ok("apply");
    product
        .unchanged(2, "stage cli@1.1.0 --file acme.tar.gz")
        .says("exactly one file")
        .says("acme-1/README.md");
}

#[test]
fn an_extension_that_chromium_rejects_is_refused_in_words() {
    let product = Product::of_every_kind();
    for (fields, words) in [
        (r#""icons": {"48": "i.svg"}"#, "is an SVG"),
        (r#""content_scripts": [{"js": ["c.js"], "matches": ["example.com"]}]"#, "example.com"),
        (r#""content_security_policy": {"extension_pages": "script-src 'unsafe-eval'"}"#, "unsafe-eval"),
        (r#""commands": {"go": {"description": "d", "suggested_key": "Ctrl+Alt+K"}}"#, "Ctrl+Alt+K"),
        (r#""default_locale": "en""#, "_locales"),
        (r#""permissions": "tabs""#, "a list"),
    ] {
        let manifest = format!(r#"{{"manifest_version": 3, "name": "A", "version": "1.0.0", {fields}}}"#);
        product.write_archive(
            "e.zip",
            &[file("manifest.json", manifest), file("i.svg", "<svg/>"), file("c.js", "1")],
        );
        product.refuses("crx any=e.zip", "bad_extension", words);
    }
}
