//! Taking over live feeds, and checking them.

use flotilla_signing::EdKey;
use serde_json::Value;

use crate::support::{Cdn, Product, xml_values};

pub(crate) fn appcast(items: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<rss version=\"2.0\" xmlns:sparkle=\"http://www.andymatuschak.org/xml-namespaces/sparkle\">\n<channel>\n{items}\n</channel></rss>"
    )
}

const UNTIDY: &str = r#"
<item><pubDate>2020-01-02</pubDate><enclosure url="http://old.example/A_0.9.zip" sparkle:dsaSignature="MC0="/></item>
<item><sparkle:version>40</sparkle:version><sparkle:shortVersionString>2.0 (final)</sparkle:shortVersionString>
  <sparkle:minimumSystemVersion>14.0</sparkle:minimumSystemVersion><sparkle:criticalUpdate sparkle:version="30"/>
  <enclosure url="https://old.example/new-os.zip" length="0"/>
  <sparkle:deltas><enclosure url="https://old.example/30.delta" sparkle:deltaFrom="30"/></sparkle:deltas></item>
<item><sparkle:shortVersionString>2.0 (final)</sparkle:shortVersionString><enclosure url="https://old.example/any-os.zip" sparkle:version="40"/></item>
<item><sparkle:version>50</sparkle:version><sparkle:shortVersionString>3.0b1</sparkle:shortVersionString><sparkle:channel>beta</sparkle:channel>
  <enclosure url="https://old.example/beta.zip"/></item>
<item><sparkle:version>30</sparkle:version><sparkle:shortVersionString>9.9</sparkle:shortVersionString><link>https://old.example/?a&amp;b</link></item>
<item><description xml:lang="de">Neu</description><description><![CDATA[<b>New</b>]]></description>
  <enclosure url="https://old.example/Setup.exe" sparkle:version="1.5" sparkle:installerArguments="/S"/></item>
"#;

const IMPORT: &str = "import feed.xml --component browser --channel stable";

impl Product {
    fn save_feed(&self, platform: &str) {
        self.write(
            "ours.xml",
            self.json(&format!("feed /feeds/stable/browser/{platform}/appcast.xml"))["body"]
                .as_str()
                .unwrap(),
        );
    }

    fn picks(&self, file: &str, flags: &str) -> Value {
        self.run(&format!("check {file} --json {flags}")).json()["picks"].clone()
    }
}

#[test]
fn clients_pick_from_our_feed_what_they_picked_from_an_untidy_one() {
    let product = Product::new();
    product.write("feed.xml", appcast(UNTIDY));
    let run = product.ok(IMPORT);
    for oddity in [
        "unsigned",
        "only with DSA",
        "pubDate",
        "no usable length",
        "version repeats",
        "3.0b1 as 3.0.0-b1",
        "unverified",
    ] {
        run.says(oddity);
    }
    product.unchanged(0, IMPORT);
    product.ok("show browser@0.9").says("unverified");
    product.ok("verify").says("5 imported files");

    product.save_feed("macos-arm64");
    let cases = [
        ("--os 13", "any-os.zip"),
        ("--os 14 --installed 30", "30.delta"),
        ("--installed 20", "new-os.zip"),
        ("--channel beta", "beta.zip"),
    ];
    for (flags, taken) in cases {
        let [theirs, ours] = ["feed.xml", "ours.xml"]
            .map(|file| product.picks(file, &format!("--platform macos-arm64 {flags}")));
        assert_eq!((&ours, &ours[0]["url"]), (&theirs, &format!("https://old.example/{taken}").into()));
    }
    product.save_feed("windows-x64");
    let windows = std::fs::read_to_string(product.path("ours.xml")).unwrap();
    assert_eq!(xml_values(&windows, "enclosure", Some("installerArguments")), ["/S"]);
    assert_eq!(xml_values(&windows, "description", None)[1..], ["<b>New</b>"]);
}

#[test]
fn an_item_of_another_sparkle_channel_reaches_nobody_else_and_can_be_halted() {
    let product = Product::new();
    product.write("feed.xml", appcast(&UNTIDY.replace("3.0b1", "10.0b1")));
    product.ok(IMPORT);
    let server = product.serve();
    assert!(!server.get("/download/stable/browser/macos-arm64").header("location").contains("beta"));
    assert!(!server.text("/v1/resolve?channel=stable&platform=macos-arm64").contains("beta"));
    assert_eq!(product.json("status")["staged"], serde_json::json!([]));
    product.ok("halt stable browser@10.0.0-b1");
    product.unchanged(0, IMPORT);
    server.sync(&product);
    assert!(!server.text("/feeds/stable/browser/macos-arm64/appcast.xml").contains("beta"));
}

#[test]
fn the_next_release_must_outrank_every_imported_build() {
    let product = Product::new();
    product.write("feed.xml", appcast(UNTIDY));
    product.ok(IMPORT);
    product.write_installer("A.dmg", "image");
    product.ok("stage browser@10.0 --file macos-arm64=A.dmg --build 35");
    product
        .unchanged(3, "promote stable browser@10.0 --partial --skip-order test")
        .says("ranks 35 lower than 40");
    product.ok("stage browser@10.1 --file macos-arm64=A.dmg --build 41");
    product.ok("promote stable browser@10.1 --partial --skip-order test");
    product.save_feed("macos-arm64");
    assert_eq!(product.picks("ours.xml", "")[0]["version"], "41");
}

#[test]
fn an_edited_item_replaces_itself_and_a_halted_one_stays_halted() {
    let (product, item) = (Product::new(), |version, os| {
        format!(
            r#"<item><sparkle:minimumSystemVersion>{os}</sparkle:minimumSystemVersion><enclosure url="https://old.example/{version}.zip" sparkle:version="{version}"/></item>"#
        )
    });
    product.write("feed.xml", appcast(&(item(2, 11) + &item(1, 11))));
    product.ok(IMPORT);
    product.ok("halt stable browser@2");
    product.write("feed.xml", appcast(&(item(2, 11) + &item(1, 12))));
    product.ok(IMPORT).says("has been edited").says("stays so");
    product.unchanged(0, IMPORT);
    product.save_feed("macos-arm64");
    assert_eq!(
        xml_values(&std::fs::read_to_string(product.path("ours.xml")).unwrap(), "minimumSystemVersion", None),
        ["12"]
    );
}

/// Imports a feed whose items have these builds and titles, and returns what was printed.
fn import_titled(product: &Product, items: &[(u8, &str)]) -> crate::support::Run {
    let item = |(build, title): &(u8, &str)| {
        format!(
            r#"<item><title>{title}</title><enclosure url="https://old.example/{build}.zip" sparkle:version="{build}"/></item>"#
        )
    };
    product.write("feed.xml", appcast(&String::from_iter(items.iter().map(item))));
    product.ok(IMPORT)
}

fn titles(product: &Product) -> String {
    product.save_feed("macos-arm64");
    xml_values(&std::fs::read_to_string(product.path("ours.xml")).unwrap(), "title", None)[1..].join(" ")
}

#[test]
fn no_edit_of_an_item_undoes_a_halt_or_a_rollback_of_its_build() {
    for stop in ["halt stable browser@2", "rollback stable browser@2 --rescue"] {
        for edits_before in 1..=3 {
            let (product, edits) = (Product::new(), ["a", "b", "c", "d"]);
            edits[..edits_before]
                .iter()
                .for_each(|title| drop(import_titled(&product, &[(2, title), (1, "old")])));
            product.ok(stop);
            for title in edits {
                import_titled(&product, &[(2, title), (1, "old")]).says("stays so");
                assert_eq!(titles(&product), "old", "{stop}, after {edits_before}, then {title}");
            }
        }
    }
}

#[test]
fn the_items_of_one_build_stop_and_resume_together_however_it_is_spelt() {
    let product = Product::new();
    let import = |builds: [&str; 2]| {
        let item = |(build, title): (&&str, &str)| {
            format!(
                r#"<item><title>{title}</title><enclosure url="https://old.example/{title}.zip" sparkle:version="{build}"/></item>"#
            )
        };
        product.write("feed.xml", appcast(&String::from_iter(builds.iter().zip(["arm", "intel"]).map(item))));
        product.ok(IMPORT)
    };
    import(["1.2", "1.2"]);
    for halt in ["halt stable", "halt stable browser@1.2"] {
        product.ok("resume stable");
        assert_eq!(titles(&product), "arm intel");
        product.ok(halt);
        assert_eq!(titles(&product), "");
    }
    import(["1.2.0", "1.2.0"]).says("stays so");
    assert_eq!(titles(&product), "");
}

#[test]
fn a_signed_feed_that_is_not_fetched_comes_with_a_warning_about_the_key() {
    let (product, signature) = (Product::new(), EdKey::generate().unwrap().sign(b"app"));
    let item = format!(
        r#"<item><enclosure url="https://old.example/1.zip" sparkle:version="1" sparkle:edSignature="{signature}"/></item>"#
    );
    product.write("feed.xml", appcast(&item));
    product.ok(IMPORT).says("nothing of browser can be staged until");
}

#[test]
fn an_edit_can_be_undone_and_a_pulled_item_is_pointed_out() {
    let product = Product::new();
    for title in ["a", "b", "a", "b"] {
        import_titled(&product, &[(2, title), (1, "old")]);
        assert_eq!(titles(&product), format!("{title} old"));
    }
    import_titled(&product, &[(1, "old")]).says("is no longer in the feed, but is still offered here");
    assert!(!import_titled(&product, &[(2, "b")]).out.contains("no longer"));
}

#[test]
fn a_feed_is_the_same_however_it_was_saved() {
    let (product, clean) = (Product::new(), appcast(&UNTIDY.replace("Neu", "Grüße")));
    product.write("feed.xml", &clean);
    product.ok(IMPORT);
    let latin = Vec::from_iter(
        clean.replace("\"1.0\"?>", "\"1.0\" encoding='ISO-8859-1'?>").chars().map(|c| c as u8),
    );
    let wide = Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
    let texts = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace("sparkle:", "s:").replace("xmlns:sparkle", "xmlns:s"),
        clean.replace("xmlns:sparkle", "xmlns:other"),
        clean.replace("http://www.andy", "https://www.andy"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([latin, wide]) {
        product.write("feed.xml", bytes);
        product.unchanged(0, IMPORT);
    }
}

#[test]
fn only_what_no_client_could_read_is_refused_and_with_its_place() {
    let product = Product::new();
    let cases = [
        (appcast(r#"<item><enclosure url=\"x\"/></item>"#), "line 4, column 22"),
        (appcast("<item>").replace("</channel></rss>", ""), "line 5, column 1"),
        ("<html/>".to_owned(), "line 1, column 1"),
        ("{\n\"version\": }".to_owned(), "line 2 column 12"),
        ("<a>".repeat(100_000), "deep"),
    ];
    for (text, place) in cases {
        product.write("feed.xml", text);
        product.unchanged(2, IMPORT).says(place);
    }
    product.write("feed.xml", appcast(&format!("<item/>{UNTIDY}")));
    let elsewhere = Product::empty();
    elsewhere
        .run(&format!("check {:?}", product.path("feed.xml")))
        .exits(3)
        .says("Sparkle rejects the whole feed");
    product.ok(IMPORT).says("left out, as it has no version");
}

#[test]
fn fetch_verifies_each_file_and_then_serves_it_from_here() {
    let (product, old, key) = (Product::new(), Product::empty(), EdKey::generate().unwrap());
    let host = Cdn::of(&old);
    let item = |version: &str| {
        format!(
            r#"<item><enclosure url="{version}.dmg" sparkle:version="{version}" sparkle:edSignature="{}"/></item>"#,
            key.sign(version.as_bytes())
        )
    };
    old.write("public/feed.xml", appcast(&(item("2") + &item("1"))));
    old.write("public/2.dmg", "2");
    old.write("public/1.dmg", "changed");
    let import = format!("import {}/feed.xml --component browser --channel stable", host.url);
    product.ok(&import);
    product.run(&format!("{import} --fetch --yes")).exits(3).says("keys import browser");
    product.write("sparkle.key", key.export().as_bytes());
    product.ok("keys import browser sparkle.key");
    product.run(&format!("{import} --fetch --yes")).exits(3).says("1.dmg");
    product.ok(&format!("{import} --fetch --partial")).says("left where it is");
    product.unchanged(0, &format!("{import} --fetch --partial"));
    product.unchanged(0, &import);

    let server = product.serve();
    let urls =
        xml_values(&server.text("/feeds/stable/browser/macos-arm64/appcast.xml"), "enclosure", Some("url"));
    assert_eq!((server.text(&urls[0]), &urls[1]), ("2".to_owned(), &format!("{}/1.dmg", host.url)));
    product.ok("show browser@2").says("imported and verified");
    product.ok("verify");
    product.unchanged(3, "keys generate browser --replace");
}

#[test]
fn a_feeds_history_names_the_entry_that_fetched_its_files() {
    let (product, old) = (Product::new(), Product::empty());
    let host = Cdn::of(&old);
    old.write("public/feed.xml", appcast(r#"<item><enclosure url="1.dmg" sparkle:version="1"/></item>"#));
    old.write("public/1.dmg", "1");
    let import = format!("import {}/feed.xml --component browser --channel stable", host.url);
    product.ok(&import);
    let fetched = product.json(&format!("{import} --fetch"))["entry"].as_u64().unwrap();
    let feed = product.json("feed /feeds/stable/browser/macos-arm64/appcast.xml");
    assert_eq!(feed["changed_by"]["seq"], fetched);
}

#[test]
fn an_imported_extension_keeps_its_id_and_waits_for_its_own_key() {
    let (old, product) = (Product::with_site(""), Product::new());
    old.ship("extension@1.0", "");
    let (host, id) = (Cdn::of(&old), old.key("extension", "extension_id"));
    product.write(
        "feed.xml",
        old.on_site("feeds/alpha/update-manifest.xml").unwrap().replace(Product::BASE, &host.url),
    );
    product.ok("import feed.xml --component extension --channel alpha --fetch");
    assert_eq!(product.key("extension", "extension_id"), id);
    product.unchanged(3, &product.staging_all("extension@1.1")).says("its key is not here yet");
    product.ok(&format!("keys import extension {:?}", old.path(".flotilla/keys/component-extension.pem")));
    product.ship("extension@1.1", "");
    product.ok("rollback alpha --rescue").says("holds the code of 1.0");
    product.ok("verify");
}

#[test]
fn a_cli_manifest_and_a_bundle_feed_come_back_with_the_same_files() {
    let (old, product) = (Product::with_site(""), Product::new());
    for release in ["cli@1.0.0", "agent-server@1.0.0", "agent-server@1.1.0"] {
        old.ship(release, "");
    }
    let server = product.serve();
    let [manifest, feed] =
        [("cli", "manifest.json"), ("agent-server", "appcast.xml")].map(|(component, file)| {
            let path = format!("feeds/alpha/{component}/{file}");
            product.ok(&format!(
                "import {:?} --component {component} --channel alpha",
                old.path(&format!("public/{path}"))
            ));
            server.sync(&product);
            [old.on_site(&path).unwrap(), server.text(&format!("/{path}"))]
        });
    for name in ["url", "edSignature", "length", "arch"] {
        assert_eq!(
            xml_values(&feed[0], "enclosure", Some(name)),
            xml_values(&feed[1], "enclosure", Some(name))
        );
    }
    let [theirs, ours] = manifest.map(|text| serde_json::from_str::<Value>(&text).unwrap());
    for field in [
        "/version",
        "/published_at",
        "/assets/linux~1amd64/url",
        "/assets/windows~1amd64/sha256",
        "/assets/windows~1amd64/archive_format",
    ] {
        assert_eq!(ours.pointer(field).unwrap(), theirs.pointer(field).unwrap());
    }
}
