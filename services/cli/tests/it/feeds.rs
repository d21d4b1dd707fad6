//! The exact bytes of every feed.

use flotilla_signing::PublicKey;

use crate::support::{Product, xml_values};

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

#[test]
fn every_feed_matches_its_snapshot() {
    let product = released();
    let server = product.serve();
    let mut settings = insta::Settings::clone_current();
    // Keys and times differ from run to run, and compressed sizes from one deflate to another.
    settings.add_filter(r"[A-Za-z0-9+/]{86}==", "[signature]");
    settings.add_filter(r"\b[0-9a-f]{64}\b", "[sha256]");
    settings.add_filter(r"\b[a-p]{32}\b", "[id]");
    settings.add_filter(r#"(length="|size="|"size": )\d+"#, "$1[bytes]");
    settings.add_filter(r"[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d \+0000", "[RFC 2822 date]");
    settings.add_filter(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "[ISO 8601 date]");
    settings.set_omit_expression(true);
    settings.set_prepend_module_to_snapshot(false);
    for url in product.json("status")["channels"][0]["feeds"].as_array().unwrap() {
        let (url, reply) = (url.as_str().unwrap(), server.get(url.as_str().unwrap()));
        let name = url.split_once("/alpha/").unwrap().1.replace(['/', '.'], "-");
        let text = format!("{}\n\n{}", reply.header("content-type"), reply.text());
        settings.bind(|| insta::assert_snapshot!(name, text));
    }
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
