//! The exact bytes of every feed.

use flotilla_signing::PublicKey;

use crate::support::{Product, Server, xml_values};

fn released() -> Product {
    let product = Product::new();
    product.write("notes.md", "# New\n\n- Faster & *smaller*\n");
    for version in ["1.0.0", "1.1.0"] {
        product.ship(&format!("browser@{version}"), "--notes notes.md --min-os windows-x64=10.0.19041");
        for component in ["agent-server", "cli", "extension"] {
            product.ship(&format!("{component}@{version}"), "");
        }
    }
    product
}

fn assert_snapshot(server: &Server, name: &str, url: &str) {
    let mut settings = insta::Settings::clone_current();
    // Keys and times differ from run to run, and compressed sizes from one deflate to another.
    settings.add_filter(r"dW50cnVzdGVk[A-Za-z0-9+/=]+", "[minisign]");
    settings.add_filter(r#"sha512: "[A-Za-z0-9+/]{86}==""#, "sha512: [sha512]");
    settings.add_filter(r"[A-Za-z0-9+/]{86}==", "[signature]");
    settings.add_filter(r"\b[0-9a-f]{64}\b", "[sha256]");
    settings.add_filter(r"\b[a-p]{32}\b", "[id]");
    settings.add_filter(r#"(length="|size="|"size": ?|size: |"sparkle_length": )\d+"#, "$1[bytes]");
    settings.add_filter(r"[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d \+0000", "[RFC 2822 date]");
    settings.add_filter(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "[ISO 8601 date]");
    settings.set_omit_expression(true);
    settings.set_prepend_module_to_snapshot(false);
    let reply = server.get(url);
    assert_eq!(reply.status, 200, "{url}");
    let text = format!("{}\n\n{}", reply.header("content-type"), reply.text());
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Each snapshot is named after the feed's path.
fn assert_snapshots_of_alpha(product: &Product, server: &Server, folder: &str) {
    let status = product.json("status");
    let urls = status["channels"][0]["feeds"].as_array().unwrap().iter().map(|url| url.as_str().unwrap());
    let urls = Vec::from_iter(urls.filter(|url| url.contains(folder)));
    assert!(!urls.is_empty());
    for url in urls {
        assert_snapshot(server, &url.split_once("/alpha/").unwrap().1.replace(['/', '.'], "-"), url);
    }
}

#[test]
fn every_feed_matches_its_snapshot() {
    let product = released();
    let server = product.serve();
    assert_snapshots_of_alpha(&product, &server, "/alpha/");
    let id = product.key("extension", "extension_id");
    let check = format!("/feeds/alpha/update-manifest.xml?prodversion=140.0&x=id%3D{id}%26v%3D");
    assert_snapshot(&server, "extension-check-behind", &format!("{check}1.0.0"));
    assert_snapshot(&server, "extension-check-current", &format!("{check}1.1.0"));
    assert_snapshot(&server, "resolve", "/v1/resolve?channel=alpha&platform=linux-x64&have=cli@1.1.0");
}

#[test]
fn the_feeds_that_are_served_only_at_own_paths_match_their_snapshots() {
    let product = released();
    product.configure(
        r#"
        [components.browser.paths]
        "/macos/release.json" = "/feeds/alpha/browser/macos/release.json"
        "/linux/release.json" = "/feeds/alpha/browser/linux/release.json"
        "/windows/release.json" = "/feeds/alpha/browser/windows/release.json"
        [components.extension.paths]
        "/bundled-manifest.xml" = "/feeds/alpha/bundled-manifest.xml"
        "#,
    );
    product.ok("apply");
    let server = product.serve();
    for os in ["macos", "linux", "windows"] {
        assert_snapshot(&server, &format!("browser-{os}-release-json"), &format!("/{os}/release.json"));
    }
    assert_snapshot(&server, "bundled-manifest-xml", "/bundled-manifest.xml");
}

/// A product with one release of a component that is named after its kind. Each file is `PLATFORM=NAME`.
fn desktop(kind: &str, payloads: &[&str], download: &str) -> Product {
    let product = Product::new();
    let platforms = Vec::from_iter(payloads.iter().map(|file| file.split_once('=').unwrap().0));
    product.configure(&format!("[components.{kind}]\nkind = {kind:?}\nplatforms = {platforms:?}"));
    product.ok("apply");
    for file in payloads.iter().chain([&download]) {
        let (_, name) = file.split_once('=').unwrap();
        if name.ends_with(".zip") {
            product.write_archive(name, &crate::support::builds::app("macos-arm64", "1.0.0", ""));
        } else {
            product.write_installer(name, file);
        }
    }
    product.write("notes.md", "# New\n\n- Faster & *smaller*\n");
    product.ok(&format!(
        "stage {kind}@1.0.0 --file {} --download {download} --notes notes.md",
        payloads.join(" ")
    ));
    product.ok(&format!("promote alpha {kind}@1.0.0"));
    product
}

#[test]
fn the_feeds_of_electron_match_their_snapshots() {
    let payloads = [
        "macos-arm64=Desk-1.0.0-arm64.zip",
        "linux-arm64=Desk-1.0.0-arm64.AppImage",
        "linux-x64=Desk-1.0.0.AppImage",
        "windows-x64=Desk-1.0.0.exe",
    ];
    let product = desktop("electron", &payloads, "linux-x64=Desk-1.0.0.deb");
    assert_snapshots_of_alpha(&product, &product.serve(), "/electron/");
}

#[test]
fn both_forms_of_the_feed_of_tauri_match_their_snapshots() {
    let payloads = ["linux-x64=Desk-1.0.0.AppImage", "windows-x64=Desk-1.0.0.exe"];
    let product = desktop("tauri", &payloads, "linux-x64=Desk-1.0.0.deb");
    let server = product.serve();
    assert_snapshots_of_alpha(&product, &server, "/tauri/");
    let query = "target=linux&arch=x86_64&current_version=0.9.0&bundle_type=deb";
    assert_snapshot(&server, "tauri-dynamic", &format!("/feeds/alpha/tauri/latest.json?{query}"));
}

#[test]
fn every_enclosure_has_the_length_and_signature_that_its_feed_states() {
    let product = released();
    let server = product.serve();
    for (component, feed, count) in
        [("browser", "macos-arm64/", 2), ("browser", "windows-x64/", 2), ("agent-server", "", 6)]
    {
        let key: PublicKey = product.key(component, "public_key").parse().unwrap();
        let xml = server.text(&format!("/feeds/alpha/{component}/{feed}appcast.xml"));
        let [urls, lengths, signatures] =
            ["url", "length", "edSignature"].map(|name| xml_values(&xml, "enclosure", Some(name)));
        for index in 0..count {
            let file = server.get(&urls[index]).body;
            assert_eq!(file.len().to_string(), lengths[index]);
            key.verify(&file, &signatures[index].parse().unwrap()).unwrap();
        }
    }
}

#[test]
fn a_halt_on_one_platform_takes_only_its_enclosure_out_of_a_shared_feed() {
    let product = released();
    product.ok("halt alpha agent-server cli --platform windows-x64");
    let server = product.serve();
    let shared = server.text("/feeds/alpha/agent-server/appcast.xml");
    assert_eq!(xml_values(&shared, "enclosure", Some("os")), ["macos", "linux", "macos", "linux", "windows"]);
    let narrowed = server.text("/feeds/alpha/agent-server/appcast.xml?platform=windows-x64");
    assert_eq!(xml_values(&narrowed, "version", None), ["1.0.0"]);
    assert!(server.get("/feeds/alpha/cli/manifest.json").json()["assets"].get("windows/amd64").is_none());
    assert!(server.text("/feeds/alpha/cli/install.ps1").contains("'cli@1.0.0'"));
    assert_eq!(server.get("/feeds/stable/cli/manifest.json").status, 404);
}
