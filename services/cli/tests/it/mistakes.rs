//! Mistakes that publishers really make. Those with extensions are in `extensions`.

use flotilla_signing::Digest;

use crate::packages::{mac_app, tar_gz, zip};
use crate::support::builds::{executable, file, installer, program};
use crate::support::{Product, xml_values};

impl Product {
    /// Stages a browser for one platform, as a disk image or an installer with a declared build.
    fn stage_build(&self, version: &str, platform: &str, build: &str) {
        let name = if platform.starts_with("mac") { "Acme.dmg" } else { "Acme.exe" };
        self.write_installer(name, build);
        self.ok(&format!("stage browser@{version} --file {platform}={name} --build {build}"));
    }
}

#[test]
fn a_rebuilt_file_is_refused_naming_both_digests_and_the_same_file_is_no_change() {
    let product = Product::new();
    product.write_installer("Acme.exe", "first build");
    product.write_installer("renamed.exe", "first build");
    product.write_installer("rebuilt.exe", "second build");
    product.ok("stage browser@1.0.0 --file windows-x64=Acme.exe");
    product.unchanged(0, "stage browser@1.0.0 --file windows-x64=Acme.exe").says("Nothing to change");
    product.unchanged(0, "stage browser@1.0 --file windows-x64=renamed.exe");
    product
        .unchanged(3, "stage browser@1.0.0 --file windows-x64=rebuilt.exe")
        .says(&Digest::of(installer("exe", "first build")).to_string())
        .says(&Digest::of(installer("exe", "second build")).to_string());
    product.unchanged(3, "stage browser@1.0.0 --file windows-x64=Acme.exe --build 7").says("build 7");
}

#[test]
fn a_declared_build_must_be_the_one_in_the_package() {
    let product = Product::new();
    product.write("Acme.zip", mac_app("1.2.0", "29", "13.0").unwrap());
    product
        .unchanged(2, "stage browser@1.2.0 --file macos-arm64=Acme.zip --build 30")
        .says("given as 30")
        .says("says 29");
    product.unchanged(2, "stage browser@1.2.0 --file macos-arm64=Acme.zip --min-os 11").says("says 13.0");
    let staged = product.json("stage browser --file macos-arm64=Acme.zip");
    assert_eq!(staged["release"], "browser@1.2.0");
    assert_eq!(staged["files"][0]["details"], serde_json::json!({ "build": "29", "min_os": "13.0" }));
}

#[test]
fn a_build_that_the_client_would_not_rank_higher_is_refused_with_its_rule() {
    for (platform, old, new, verdict, rule) in [
        ("macos-arm64", "10043", "0.11.1", "lower than", "Sparkle compares"),
        ("macos-arm64", "1.0", "1.0.0", "equal to", "Sparkle compares"),
        ("macos-arm64", "1.0.0-beta.1", "1.0.0-beta.2", "equal to", "from the first '-'"),
        ("windows-x64", "202512311200", "202601151200", "equal to", "2147483647"),
    ] {
        let product = Product::new();
        product.stage_build("1.0.0", platform, old);
        product.stage_build("1.0.1", platform, new);
        product.ok("promote alpha browser@1.0.0 --partial");
        product
            .unchanged(3, "promote alpha browser@1.0.1 --partial")
            .says(&format!("{new} {verdict} {old}"))
            .says(rule);
    }
}

#[test]
fn each_platform_is_judged_by_its_own_client() {
    let product = Product::new();
    product.stage_build("1.0.0-beta.1", "windows-x64", "1.0.0-beta.1");
    product.stage_build("1.0.0-beta.2", "windows-x64", "1.0.0-beta.2");
    product.ok("promote alpha browser@1.0.0-beta.1 --partial");
    product.ok("promote alpha browser@1.0.0-beta.2 --partial");
    assert_eq!(product.offered("alpha", "browser", "windows-x64"), "1.0.0-beta.2");
}

#[test]
fn a_version_that_the_client_cannot_read_is_never_promoted() {
    let product = Product::new();
    for release in ["agent-server@1.0.0-rc.1", "cli@1.2.3.4", "cli@1.2"] {
        product.ok(&product.staging_all(release)).says("can never be promoted");
        product.unchanged(3, &format!("promote alpha {release}")).says("cannot read the version");
    }
}

#[test]
fn a_jump_in_the_major_number_needs_its_own_flag() {
    let product = Product::new();
    product.ship("cli@1.0.9", "");
    product.stage("cli@11.0.0", "");
    product.unchanged(3, "promote alpha cli@11.0.0").says("jumps from 1.0.9").says("--allow-jump");
    product.ok("promote alpha cli@11.0.0 --allow-jump").says("accepted: cli@11.0.0 jumps");
    product.ship("cli@12.0.0", "");
}

#[test]
fn older_systems_keep_the_last_release_that_they_can_run() {
    let product = Product::new();
    for (minor, min_os) in ["11.0", "11.0", "13", "13", "13", "13"].iter().enumerate() {
        product.write("Acme.zip", mac_app(&format!("1.{minor}"), &format!("10{minor}"), min_os).unwrap());
        product.ok("stage browser --file macos-arm64=Acme.zip");
        let plan = product.ok(&format!("promote alpha browser@1.{minor} --partial"));
        assert_eq!(plan.out.contains("needs OS 13 or newer"), minor == 2);
    }
    let feed = product.serve().text("/feeds/alpha/browser/macos-arm64/appcast.xml");
    assert_eq!(xml_values(&feed, "version", None), ["105", "104", "103", "101"]);
    assert_eq!(xml_values(&feed, "minimumSystemVersion", None), ["13.0.0", "13.0.0", "13.0.0", "11.0.0"]);
}

#[test]
fn no_feed_names_a_sparkle_channel() {
    let product = Product::new();
    product.ship("browser@1.0.0", "");
    product.ok("promote stable browser@1.0.0");
    let server = product.serve();
    for channel in ["alpha", "stable"] {
        let feed = server.text(&format!("/feeds/{channel}/browser/macos-arm64/appcast.xml"));
        assert!(feed.contains("<item>") && !feed.contains("sparkle:channel"));
    }
}

#[test]
fn versions_and_platforms_are_taken_as_meant() {
    let product = Product::new();
    product.write("s.zip", zip(&[("server", "x")]).unwrap());
    product.ok(
        "stage Agent-Server@v1.2.3 --file darwin-aarch64=s.zip --file win-x64=s.zip --file linux_amd64=s.zip",
    );
    product.ok("promote Alpha agent-server@1.2.3");
    assert_eq!(product.offered("alpha", "agent-server", "macos-arm64"), "1.2.3");
    product
        .unchanged(2, "stage agent-server@1.2.3 --file x86_64-apple-darwin=s.zip")
        .says("not shipped for macos-x64");
    product.unchanged(2, "stage agent-server@1.2.3 --file amiga=s.zip").says("not a platform");
}

#[test]
fn awkward_names_give_working_urls_and_notes_stay_text() {
    let product = Product::new();
    product.write_installer("Café & Co #1 100%+.exe", "installer");
    for (minor, notes) in ["notes.txt", "notes.md"].iter().enumerate() {
        product.write(notes, "\u{feff}a ]]> b <script>alert(1)</script> & c\u{1}\r\n");
        product.ok(&format!(
            "stage browser@1.{minor}.0+7 --file 'win-x64=Café & Co #1 100%+.exe' --notes {notes}"
        ));
        product.ok(&format!("promote alpha browser@1.{minor}.0+7 --partial"));
    }
    let server = product.serve();
    let feed = server.text("/feeds/alpha/browser/windows-x64/appcast.xml");
    let html = "a ]]&gt; b &lt;script&gt;alert(1)&lt;/script&gt; &amp; c";
    assert_eq!(xml_values(&feed, "description", None)[1..], [format!("<p>{html}</p>"), html.to_owned()]);
    let url = &xml_values(&feed, "enclosure", Some("url"))[0];
    assert!(url.ends_with("/1.1.0%2B7/windows-x64/Caf%C3%A9%20%26%20Co%20%231%20100%25%2B.exe"), "{url}");
    assert_eq!(server.get(url).body, installer("exe", "installer"));
}

#[test]
fn html_notes_keep_their_markup_and_lose_their_scripts() {
    let product = Product::new();
    let page = "<h1 onclick='x()'>New</h1><script>x()</script><a href='javascript:x()'>more</a>";
    product.write(
        "notes.HTML",
        [0xfeff].into_iter().chain(page.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    product.stage("browser@1.0.0", "--notes notes.HTML");
    assert_eq!(
        product.json("show browser@1.0.0")["notes"]["html"],
        "<h1>New</h1><a rel=\"noopener noreferrer\">more</a>"
    );
}

#[test]
fn broken_packages_are_refused_at_staging() {
    let product = Product::new();
    let (whole_zip, whole_tar) =
        (zip(&[("tool", &"text ".repeat(99))]).unwrap(), tar_gz(&[("tool", "x")]).unwrap());
    let mut flipped = whole_zip.clone();
    flipped[40] ^= 1;
    for (component, name, bytes, words) in [
        ("browser", "empty.exe", Vec::new(), "empty.exe: it is empty"),
        ("browser", "cut.zip", whole_zip[..60].to_vec(), "not a complete, readable zip"),
        ("browser", "no-app.zip", whole_zip.clone(), "holds no NAME.app"),
        (
            "agent-server",
            "cut.zip",
            whole_zip[..whole_zip.len() - 5].to_vec(),
            "not a complete, readable zip",
        ),
        ("agent-server", "flipped.zip", flipped, "not a complete, readable zip"),
        ("agent-server", "server.tar.gz", whole_tar.clone(), "not a zip, but a gzip file"),
        ("agent-server", "escapes.zip", zip(&[("../x", "x")]).unwrap(), "outside the folder"),
        ("cli", "two.zip", zip(&[("a", "x"), ("b", "y")]).unwrap(), "not clear which file is its program"),
        ("cli", "none.tar.gz", tar_gz(&[]).unwrap(), "no files in it"),
        ("cli", "hollow.tar.gz", tar_gz(&[("tool", "")]).unwrap(), "is empty"),
        ("cli", "cut.tar.gz", whole_tar[..whole_tar.len() - 4].to_vec(), "not a complete, readable tar.gz"),
        ("cli", "tool", b"ELF".to_vec(), "a .tar.gz, a .tar.xz or a .zip"),
    ] {
        product.write(name, bytes);
        product.unchanged(2, &format!("stage {component}@1.0.0 --file macos-arm64={name}")).says(words);
    }
}

#[test]
fn one_bad_file_keeps_the_good_ones_out_too() {
    let product = Product::new();
    let good = product.staging("cli@1.0.0", &["linux-x64"]);
    product
        .unchanged(2, &format!("{good} --file windows-x64=missing.zip"))
        .says("missing.zip: it cannot be read");
    product.unchanged(2, &format!("{good} --notes missing.md")).says("missing.md");
    product.unchanged(2, &format!("{good} --requires 'agent-sever >=1'")).says("did you mean agent-server?");
    product.unchanged(0, &format!("{good} --dry-run"));
}

#[test]
fn a_tarred_universal_app_states_its_build_and_a_minimum_os_per_architecture() {
    let product = Product::new();
    crate::support::replace_in(&product.path("flotilla.toml"), "\"macos-arm64\"", "\"macos-universal\"");
    product.ok("apply");
    let plist = "<plist><dict><key>CFBundleVersion</key><string>33</string><key>LSMinimumSystemVersionByArchitecture</key>\
        <dict><key>arm64</key><string>12.0</string><key>x86_64</key><string>10.13</string></dict></dict></plist>";
    let app = [
        file("A.app/Contents/Info.plist", plist),
        executable("A.app/Contents/MacOS/A", program("macos-universal")),
    ];
    let archive = crate::support::builds::archive(
        "A.tar.gz",
        &[&app[..], &[file("A.app/Helper.app/Contents/Info.plist", "")]].concat(),
    );
    product.write("cut.tar.gz", &archive[..99]);
    product.write("A.tar.gz", archive);
    product.unchanged(2, "stage browser@1.0 --file linux-x64=cut.tar.gz");
    product.unchanged(2, "stage browser@1.0 --file macos-universal=A.tar.gz --build 99").says("says 33");
    product.ok("stage browser@1.0 --file macos-universal=A.tar.gz");
    product.ok("promote alpha browser@1.0 --partial");
    let server = product.serve();
    for (platform, minimum) in [("macos-arm64", "12.0.0"), ("macos-x64", "10.13.0")] {
        let feed = server.text(&format!("/feeds/alpha/browser/{platform}/appcast.xml"));
        assert_eq!(xml_values(&feed, "minimumSystemVersion", None), [minimum]);
    }
    assert_eq!(server.get("/download/alpha/browser/macos-x64.tar.gz").status, 302);
}
