//! `check`, on feeds with the mistakes that publishers make.

use crate::support::Product;

fn appcast(items: &[String]) -> String {
    let namespace = "http://www.andymatuschak.org/xml-namespaces/sparkle";
    format!(r#"<rss xmlns:sparkle="{namespace}"><channel>{}</channel></rss>"#, items.concat())
}

fn item(version: &str, build: &str, name: &str, more: &str) -> String {
    format!(
        r#"<item>{more}<enclosure url="https://example.com/{name}" length="1" sparkle:os="macos"
        sparkle:shortVersionString="{version}" sparkle:version="{build}"/></item>"#
    )
}

#[test]
fn it_finds_the_mistakes_that_leave_an_appcast_well_formed() {
    let folder = Product::empty();
    let first = item("1.0.9", "10043", "a.zip", "");
    for (second, code, words) in [
        (item("1.1.0", "1.1.0", "b.zip", ""), 3, "installs of 1.0.9 never take 1.1.0"),
        (item("11.0.0", "10044", "b.zip", ""), 0, "the version jumps"),
        (item("1.1.0", "10044", "a.zip", ""), 0, "one URL stands for several versions"),
        (item("1.1.0", "10044", "b c.zip", ""), 0, "not percent-encoded"),
        (item("1.1.0", "10044", "b.zip", "<sparkle:channel>stable</sparkle:channel>"), 0, "opt into it"),
    ] {
        folder.write("feed.xml", appcast(&[second, first.clone()]));
        folder.run("check feed.xml").exits(code).says(words);
    }
}

#[test]
fn it_reads_electrons_and_tauris_feeds_and_finds_nothing_wrong_with_ours() {
    let product = Product::of_every_kind();
    product.write_installer("Desk.exe", "x");
    for kind in ["electron", "tauri"] {
        product.ok(&format!("stage {kind}@1.1.0 --file windows-x64=Desk.exe"));
        product.ok(&format!("promote alpha {kind}@1.1.0 --partial"));
    }
    let server = product.serve();
    let check = |kind: &str, name: &str, from: &str, to: &str| {
        let ours = server.text(&format!("/feeds/alpha/{kind}/{name}"));
        assert!(ours.contains(from));
        product.write(name, ours.replace(from, to));
        product.run(&format!("check {name}"))
    };
    check("electron", "latest.yml", "", "").exits(0).says("Desk.exe");
    check("electron", "latest.yml", "\"1.1.0\"", "\"1.1\"").exits(3).says("semver");
    check("electron", "latest.yml", "sha512", "sha256").exits(3).says("no sha512");
    check("electron", "latest.yml", "Desk.exe", "Desk.zip").exits(3).says("needs an exe");
    check("tauri", "latest.json", "", "").exits(0).says("Desk.exe");
    check("tauri", "latest.json", "\"1.1.0\"", "\"1.2.0\"").exits(3).says("names another version");
    check("tauri", "latest.json", "\"signature\"", "\"sig\"").exits(3).says("every check");
    check("tauri", "latest.json", "windows-x86_64", "windows-x64")
        .exits(0)
        .says("no updater asks for this key");
}
