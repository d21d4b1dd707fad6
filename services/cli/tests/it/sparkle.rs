//! The rest of Sparkle: terms, notes, deltas and signed feeds.

use std::fs;

use flotilla_signing::PublicKey;

use crate::support::{Product, replace_in, xml_values};

const MAC: &str = "/feeds/alpha/browser/macos-arm64/appcast.xml";
const WINDOWS: &str = "/feeds/alpha/browser/windows-x64/appcast.xml";

#[test]
fn sparkle_gets_every_term_and_winsparkle_only_what_it_reads_rightly() {
    let product = Product::new();
    for (name, text) in [("en.md", "**New**"), ("de.txt", "Neu <3"), ("1.delta", "spk!")] {
        product.write(name, text);
    }
    let terms = "--critical=1.5 --informational=1.0 --link https://example.com/2 --max-os 14 --hardware ARM64 --min-update-version 0.5 --min-autoupdate-version 1.0";
    product.ship("browser@2.0.0", &format!("{terms} --installer-arguments '/S /D=\"a b\"' --notes en.md --notes de=de.txt --delta macos-arm64=1.9=1.delta"));
    let server = product.serve();
    let (mac, windows) = (server.text(MAC), server.text(WINDOWS));
    for (element, text) in [
        ("maximumSystemVersion", "14.99.99"),
        ("hardwareRequirements", "arm64"),
        ("minimumUpdateVersion", "0.5"),
        ("minimumAutoupdateVersion", "1.0"),
        ("belowVersion", "1.0"),
    ] {
        assert_eq!(xml_values(&mac, element, None), [text]);
        assert!(!windows.contains(element));
    }
    assert_eq!(xml_values(&mac, "criticalUpdate", Some("version")), ["1.5"]);
    assert_eq!(xml_values(&mac, "description", Some("lang")), ["en", "de"]);
    assert_eq!(xml_values(&mac, "enclosure", Some("deltaFrom")), ["1.9"]);
    let [url, signature] =
        ["url", "edSignature"].map(|name| xml_values(&mac, "enclosure", Some(name)).remove(0));
    product
        .key("browser", "public_key")
        .parse::<PublicKey>()
        .unwrap()
        .verify(server.text(&url).as_bytes(), &signature.parse().unwrap())
        .unwrap();

    assert!(
        ["delta", "xml:lang", "informational", "critical"].iter().all(|word| !windows.contains(word))
            && !mac.contains("installerArguments")
    );
    assert_eq!(xml_values(&windows, "enclosure", Some("installerArguments")), ["/S /D=\"a b\""]);
    product.unchanged(2, &format!("{} --link javascript:x", product.staging_all("browser@3.0.0")));
    product.unchanged(3, &product.staging_all("browser@2.0.0")).says("critical");
}

#[test]
fn an_update_may_be_only_a_page() {
    let product = Product::new();
    product.ship("browser@1.0.0", "");
    product.ok("stage browser@2.0.0 --informational --link https://example.com/buy");
    product.ok("promote alpha browser@2.0.0");
    let server = product.serve();
    for feed in [MAC, WINDOWS].map(|path| server.text(path)) {
        assert_eq!(
            (xml_values(&feed, "version", None).len(), xml_values(&feed, "enclosure", Some("url")).len()),
            (2, 1)
        );
    }
    assert!(server.get("/download/alpha/browser/macos-arm64").header("location").contains("1.0.0"));
    product.ok("verify");
}

#[test]
fn a_critical_release_does_not_jump_its_rollout_and_a_stone_for_old_builds_stays_listed() {
    let product = Product::new();
    product.ship("browser@1.0.0", "");
    for minor in 1..5 {
        product.ship(&format!("browser@1.{minor}.0"), "--min-update-version 1.0.0");
    }
    product.stage("browser@2.0.0", "--critical --min-update-version 1.0.0");
    product.ok("promote alpha browser@2.0.0 --percent 50");
    let server = product.serve();
    assert_eq!(xml_values(&server.text(MAC), "version", None), ["2.0.0", "1.4.0", "1.3.0", "1.0.0"]);
    assert!(!server.text(MAC).contains("critical"));
    product.ok("rollout alpha --percent 100");
    server.sync(&product);
    assert!(server.text(MAC).contains("critical"));
}

#[test]
fn every_answer_of_a_signed_feed_verifies_on_a_replica_with_no_key_even_after_a_keyless_halt() {
    let product = Product::with_site("");
    replace_in(
        &product.path("flotilla.toml"),
        "[components.browser]",
        "[components.browser]\nsigned_feed = true",
    );
    product.ok("apply");
    let key: PublicKey = product.key("browser", "public_key").parse().unwrap();
    let verified = |feed: String| {
        let (content, trailer) = feed.rsplit_once("<!-- sparkle-signatures:\nedSignature: ").unwrap();
        let (signature, rest) = trailer.split_once('\n').unwrap();
        key.verify(content.as_bytes(), &signature.parse().unwrap()).unwrap();
        assert_eq!(rest, format!("length: {}\n-->\n", content.len()));
        xml_values(content, "version", None).join(" ")
    };
    let server = product.serve();
    assert_eq!(verified(server.text(MAC)), "");
    product.ship("cli@1.0.0", "");
    product.ship("browser@1.0.0", "");
    product.ship("browser@1.1.0", "--requires 'cli >=1'");
    product.stage("browser@1.2.0", "");
    product.ok("promote alpha browser@1.2.0 --percent 50");
    fs::remove_file(product.path(".flotilla/keys/component-browser.key")).unwrap();
    server.sync(&product);

    let seen = |query: &str| {
        std::collections::BTreeSet::from_iter(
            (0..20).map(|id| verified(server.text(&format!("{MAC}?id={id}{query}")))),
        )
    };
    assert_eq!(Vec::from_iter(seen("")), ["1.1.0 1.0.0", "1.2.0 1.1.0 1.0.0"]);
    assert_eq!(Vec::from_iter(seen("&have=cli@0.9")), ["1.0.0", "1.2.0"]);
    assert!(!server.text(WINDOWS).contains("sparkle-signatures"));

    product.ok("halt alpha browser@1.2.0");
    server.sync(&product);
    assert_eq!(verified(server.text(MAC)), "1.1.0 1.0.0");
    assert_eq!(verified(product.on_site(&MAC[1..]).unwrap()), "1.1.0 1.0.0");
}
