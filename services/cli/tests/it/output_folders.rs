//! `stage --from`, on folders that are laid out as each tool documents.

use std::collections::BTreeSet;

use crate::support::builds::{app, executable, file, program};
use crate::support::{Product, Team};

/// The release, and then each file that was found, as `platform role name`.
#[track_caller]
fn assert_found(staged: &serde_json::Value, release: &str, expected: &[&str]) {
    let files = staged["files"].as_array().unwrap().iter();
    let own = files.filter(|file| file["role"] == "update" || file["role"] == "download");
    let found =
        own.map(|file| ["platform", "role", "name"].map(|field| file[field].as_str().unwrap()).join(" "));
    assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(expected.iter().map(|line| line.to_string())));
    assert_eq!(staged["release"], release);
}

#[test]
fn electron_builders_folder() {
    let product = Product::of_every_kind();
    for name in [
        "Desk Setup 1.2.0.exe",
        "Desk 1.2.0.exe",
        "Desk Setup 1.1.0.exe",
        "win-unpacked/Desk.exe",
        "__uninstaller-nsis-desk.exe",
        "Desk-1.2.0.AppImage",
        "desk_1.2.0_amd64.deb",
        "Desk-1.2.0-arm64.dmg",
    ] {
        product.write_installer(&format!("dist/{name}"), name);
    }
    product.write_archive("dist/Desk-1.2.0-arm64-mac.zip", &app("macos-arm64", "1.2.0", ""));
    product.write_archive("dist/Desk-1.2.0-mac.zip", &app("macos-x64", "1.2.0", ""));
    product.write("dist/Desk Setup 1.2.0.exe.blockmap", "theirs");
    product.write("dist/builder-debug.yml", "x64:\n  firstOrDefaultFilePatterns: []\n");
    product
        .write("dist/latest.yml", "version: 1.2.0\nfiles:\n  - url: Desk-Setup-1.2.0.exe\n    sha512: x\n");

    let staged = product.json("stage electron --from dist");
    let expected = [
        "windows-x64 update Desk Setup 1.2.0.exe",
        "windows-x64 download Desk 1.2.0.exe",
        "linux-x64 update Desk-1.2.0.AppImage",
        "linux-x64 download desk_1.2.0_amd64.deb",
        "macos-arm64 update Desk-1.2.0-arm64-mac.zip",
        "macos-arm64 download Desk-1.2.0-arm64.dmg",
        "macos-x64 update Desk-1.2.0-mac.zip",
    ];
    assert_found(&staged, "electron@1.2.0", &expected);
    product.unchanged(0, "stage electron --from dist").says("another version: Desk Setup 1.1.0.exe");
    product.unchanged(2, "stage electron@1.3.0 --from dist").says("holds version 1.2.0");
}

#[test]
fn tauris_bundle_folder() {
    let product = Product::of_every_kind();
    for name in [
        "nsis/Desk_0.3.0_x64-setup.exe",
        "msi/Desk_0.3.0_x64_en-US.msi",
        "appimage/Desk_0.3.0_amd64.AppImage",
        "appimage/Desk.AppDir/tool.AppImage",
        "rpm/Desk-0.3.0-1.x86_64.rpm",
        "dmg/Desk_0.3.0_aarch64.dmg",
    ] {
        product.write_installer(&format!("bundle/{name}"), name);
    }
    product.write_archive("bundle/macos/Desk.app.tar.gz", &app("macos-arm64", "0.3.0", ""));

    let expected = [
        "windows-x64 update Desk_0.3.0_x64-setup.exe",
        "windows-x64 download Desk_0.3.0_x64_en-US.msi",
        "linux-x64 update Desk_0.3.0_amd64.AppImage",
        "linux-x64 download Desk-0.3.0-1.x86_64.rpm",
        "macos-arm64 update Desk.app.tar.gz",
        "macos-arm64 download Desk_0.3.0_aarch64.dmg",
    ];
    assert_found(&product.json("stage tauri --from bundle"), "tauri@0.3.0", &expected);
}

#[test]
fn goreleasers_folder_through_a_server() {
    let team = Team::new("");
    let archives = [
        ("acme_Darwin_arm64.tar.gz", "macos-arm64"),
        ("acme_Linux_x86_64.tar.gz", "linux-x64"),
        ("acme_Linux_i386.tar.gz", "linux-x64"),
        ("acme_Windows_x86_64.zip", "windows-x64"),
    ];
    for (name, platform) in archives {
        let items =
            [file("LICENSE", "MIT"), file("README.md", "Read me"), executable("acme", program(platform))];
        team.desk.write_archive(&format!("dist/{name}"), &items);
    }
    team.desk.write_installer("dist/acme_windows_amd64_v1/acme.exe", "bare");
    team.desk.write("dist/metadata.json", r#"{"project_name": "acme", "tag": "v2.1.0", "version": "2.1.0"}"#);

    let expected = [
        "macos-arm64 update acme_Darwin_arm64.tar.gz",
        "linux-x64 update acme_Linux_x86_64.tar.gz",
        "windows-x64 update acme_Windows_x86_64.zip",
    ];
    assert_found(&team.json("ci", "stage cli --from dist"), "cli@2.1.0", &expected);
}

#[test]
fn cargo_dists_folder_where_musl_is_preferred() {
    let product = Product::of_every_kind();
    for stem in ["acme-x86_64-unknown-linux-gnu", "acme-x86_64-unknown-linux-musl"] {
        let items = [
            file(&format!("{stem}/README.md"), "x"),
            executable(&format!("{stem}/acme"), program("linux-x64")),
        ];
        product.write_archive(&format!("distrib/{stem}.tar.gz"), &items);
    }
    product.write_archive("distrib/source.tar.gz", &[file("Cargo.toml", "x")]);
    product.write(
        "distrib/dist-manifest.json",
        r#"{"releases": [{"app_name": "acme", "app_version": "0.4.1"}]}"#,
    );

    let expected = [
        "linux-x64 update acme-x86_64-unknown-linux-musl.tar.gz",
        "linux-x64 download acme-x86_64-unknown-linux-gnu.tar.gz",
    ];
    assert_found(&product.json("stage cli --from distrib"), "cli@0.4.1", &expected);
}

#[test]
fn a_folder_that_leaves_a_doubt_is_refused_with_its_cause() {
    let product = Product::of_every_kind();
    product.write("dist/notes.txt", "x");
    product.unchanged(2, "stage tauri --from dist").says("holds no file that updates tauri");
    product.write_installer("dist/A_1.0.0_amd64.AppImage", "old");
    product.write_installer("dist/A_1.1.0_amd64.AppImage", "new");
    product.unchanged(2, "stage tauri --from dist").says("several versions").says("tauri@1.1.0");
    product.write_installer("dist/B_1.1.0_amd64.AppImage", "other");
    product.unchanged(2, "stage tauri@1.1.0 --from dist").says("could be the update for linux-x64");
    product.ok("stage tauri@1.0.0 --from dist");
}
