//! Velopack's packages and feeds. The conformance suite runs its real updater.

use serde_json::{Value, json};

use crate::support::builds::{archive, executable, file, program};
use crate::support::{Cdn, Product, Server};

const CONFIG: &str = "[components.desk]\nkind = 'velopack'\nplatforms = ['windows-x64']\n";
const FEED: &str = "/feeds/alpha/desk/releases.win.json";

fn nupkg(version: &str, fields: &str) -> Vec<u8> {
    let nuspec = format!(
        "\u{feff}<package><metadata>{fields}<id>Desk</id><version>{version}</version><os>win</os><channel>win</channel>
        <mainExe>Desk.exe</mainExe><releaseNotes><![CDATA[New in *{version}*]]></releaseNotes></metadata></package>"
    );
    archive("a.zip", &[file("Desk.nuspec", nuspec), executable("lib/app/Desk.exe", program("windows-x64"))])
}

/// Leaves `Releases` as `vpk pack` would after each of these versions.
fn pack(product: &Product, versions: &[&str]) {
    let mut assets = Vec::new();
    for (index, version) in versions.iter().enumerate() {
        for kind in ["Full", "Delta"].into_iter().take(index + 1) {
            let (name, bytes) = (
                format!("Desk-{version}-{}.nupkg", kind.to_lowercase()),
                nupkg(version, &format!("<title>{kind}</title>")),
            );
            let sha1 = flotilla_signing::sha1_hex(&bytes[..]).unwrap();
            assets.push(json!({ "PackageId": "Desk", "Version": version, "Type": kind, "FileName": name, "SHA1": sha1, "Size": bytes.len() }));
            product.write(&format!("Releases/{name}"), bytes);
        }
    }
    product.write("Releases/releases.win.json", json!({ "Assets": assets }).to_string());
    product.write_installer("Releases/Desk-win-Setup.exe", versions.concat());
    let built = [format!("Desk-{}-full.nupkg", versions.last().unwrap()), "Desk-win-Setup.exe".to_owned()];
    product.write(
        "Releases/assets.win.json",
        json!(built.map(|name| json!({ "RelativeFileName": name }))).to_string(),
    );
}

fn listed(server: &Server, query: &str) -> String {
    let assets = server.get(&format!("{FEED}{query}")).json()["Assets"].take();
    let name = |asset: &Value| asset["FileName"].as_str().unwrap().replace("Desk-", "").replace(".nupkg", "");
    Vec::from_iter(assets.as_array().unwrap().iter().map(name)).join(" ")
}

#[test]
fn the_feed_has_only_whole_chains_and_sends_down_only_what_is_rescued() {
    let product = Product::with(CONFIG);
    let versions = ["1.0.0", "1.1.0", "1.2.0"];
    for count in 1..=3 {
        pack(&product, &versions[..count]);
        product.ok("stage desk --from Releases").says("Desk-win-Setup.exe");
        product.ok(&format!("promote alpha desk@{}", versions[count - 1]));
    }
    product.unchanged(0, "stage desk --from Releases");
    let server = product.serve();
    assert_eq!(listed(&server, "?localVersion=1.0.0"), "1.2.0-full 1.2.0-delta 1.1.0-delta");
    assert_eq!(listed(&server, "?localVersion=0.9.0"), "1.2.0-full");
    assert!(server.get(FEED).json()["Assets"][0]["NotesHTML"].as_str().unwrap().contains("<em>1.2.0</em>"));
    let beside = server.get("/feeds/alpha/desk/Desk-1.1.0-delta.nupkg");
    assert_eq!(
        server.get(beside.header("location")).body,
        std::fs::read(product.path("Releases/Desk-1.1.0-delta.nupkg")).unwrap()
    );

    product.ok("halt alpha desk");
    server.sync(&product);
    assert_eq!(
        [listed(&server, "?localVersion=1.0.0"), listed(&server, "?localVersion=1.2.0")],
        ["1.1.0-full 1.1.0-delta", ""]
    );
    product.ok("rollback alpha desk --rescue").says("apps that allow downgrades");
    server.sync(&product);
    assert_eq!(listed(&server, "?localVersion=1.2.0"), "1.1.0-full");
}

#[test]
fn a_package_that_would_not_install_is_refused() {
    let product = Product::with(CONFIG);
    pack(&product, &["1.0.0"]);
    product.ok("stage desk --from Releases");
    let name = "Desk-2.0.0-full.nupkg";
    let cases = [
        ("Desk-2.0.0.zip", nupkg("2.0.0", ""), "ends in -full.nupkg"),
        ("Desk-full.nupkg", nupkg("2.0.0", ""), "lacks its version"),
        (name, b"<html>".to_vec(), "not a zip"),
        (name, archive("a.zip", &[file("a", "a")]), "no .nuspec"),
        (name, nupkg("2.0.0", "<open>"), "not XML"),
        (name, nupkg("2.0.0", &"<a>".repeat(100_000)), "not XML"),
        (name, nupkg("2.0", ""), "semver"),
        (
            name,
            nupkg("2.0.0", "<machineArchitecture>arm64</machineArchitecture>"),
            "packed for windows-arm64",
        ),
        (name, nupkg("2.0.0", "<mainExe>Other.exe</mainExe>"), "--mainExe"),
        (name, nupkg("2.0.0", "<id>Other</id>"), "earlier releases are of Desk"),
        (name, nupkg("2.0.0", "<channel>../x</channel>"), "a channel of Velopack"),
    ];
    for (name, bytes, words) in cases {
        product.write(name, bytes);
        product.unchanged(2, &format!("stage desk --file {name}")).says(words);
    }
}

#[test]
fn a_live_feed_is_checked_imported_and_compared() {
    let old = Product::empty();
    pack(&old, &["1.0.0", "1.1.0"]);
    std::fs::rename(old.path("Releases"), old.path("public")).unwrap();
    let host = Cdn::of(&old);
    let product = Product::with(&format!("{CONFIG}paths.'/releases.win.json' = '{FEED}'"));
    product.ok(&format!("check {}/releases.win.json --installed 1.0.0", host.url)).says("1.1.0, delta");

    product.ok(&format!("import --all --from {} --fetch", host.url));
    product.ok("show desk@1.1.0").says("imported and verified");
    let server = product.serve();
    product.ok(&format!("compare {} http://{}", host.url, server.address));
    assert_eq!(listed(&server, "?localVersion=1.0.0"), "1.1.0-full 1.1.0-delta");
    assert_eq!(
        server.get("/Desk-1.1.0-full.nupkg").body,
        std::fs::read(old.path("public/Desk-1.1.0-full.nupkg")).unwrap()
    );
}
