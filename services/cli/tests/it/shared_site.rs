//! A site that also holds other people's files.

use std::fs;

use flotilla_signing::Digest;

use crate::support::{Product, replace_in};

const APPCAST: &str = "feeds/alpha/agent-server/appcast.xml";

/// A product whose site held these files before `init`.
fn among(theirs: &[&str]) -> Product {
    let product = Product::new();
    let config = fs::read_to_string(product.path("flotilla.toml")).unwrap();
    let unpinned =
        config.lines().filter(|line| !line.starts_with("ledger_key")).collect::<Vec<_>>().join("\n");
    let product = Product::empty();
    product.write("flotilla.toml", unpinned.replace("# site", "site"));
    theirs.iter().for_each(|path| product.write(&format!("public/{path}"), "theirs"));
    product
}

fn copy_of(product: &Product, path: &str, text: &str) -> Option<String> {
    fs::read_to_string(product.path(&format!(".flotilla/store/replaced/{}/{path}", Digest::of(text)))).ok()
}

#[test]
fn no_command_touches_a_file_that_flotilla_did_not_write() {
    let lookalike = format!("tuf/targets/{}.catalogue-v1.alpha.json", Digest::of("theirs"));
    let theirs = [
        "download/alpha/press-kit.zip",
        "download/alpha/cli/readme.txt",
        "feeds/alpha/news.xml",
        "feeds/stable/cli/version.txt",
        "tuf/2.targets.json",
        "tuf/900.snapshot.json",
        &lookalike,
        ".tmp/upload",
        ".lock",
        APPCAST,
    ];
    let product = among(&theirs);
    product.ok("init").says("Left alone").says(APPCAST);
    for minor in 0..12 {
        product.ship(&format!("cli@1.{minor}.0"), "");
    }
    product.ok("retire alpha 'cli <1.11'");
    product.age_files();
    product.ok("gc --keep 1 --delete");
    assert_eq!(product.on_site("tuf/1.targets.json"), None);
    assert_eq!(product.on_site("tuf/1.snapshot.json"), None);
    product.ok("halt alpha");
    product.ok("publish");
    product.ok("verify");
    assert!(product.json("status")["site_problem"].is_null());
    for path in theirs {
        assert_eq!(product.on_site(path).as_deref(), Some("theirs"), "{path}");
    }
    let catalogues = product.files_in("public/tuf/targets").into_keys();
    assert!(catalogues.filter(|path| path.to_string_lossy().contains("catalogue-v1.alpha")).count() <= 13);
}

#[test]
fn a_file_in_the_way_is_refused_before_the_commit_and_the_hint_keeps_a_copy() {
    let artifact = "artifacts/agent-server/1.0.0/linux-x64/agent-server-1.0.0-linux-x64.zip";
    for path in [APPCAST, artifact, "download/alpha/agent-server/linux-x64"] {
        for is_named in [true, false] {
            let product = among(&[path]);
            product.ok("init");
            product.stage("agent-server@1.0.0", "");
            let refusal = product.unchanged(3, "promote alpha agent-server@1.0.0");
            refusal.says(path);
            assert_eq!(product.on_site(path).unwrap(), "theirs");

            product
                .ok(&if is_named { refusal.hinted_command() } else { "publish --overwrite".to_owned() })
                .says("Its copy is");
            // A named feed goes on answering until there is something to put in its place.
            assert!(!is_named || product.on_site(path).unwrap() == "theirs");
            product.ok("promote alpha agent-server@1.0.0");
            assert_ne!(product.on_site(path).unwrap(), "theirs");
            assert_eq!(copy_of(&product, path, "theirs").unwrap(), "theirs");
            product.ok("verify");
        }
    }
}

#[test]
fn a_folder_where_a_file_belongs_is_refused_and_so_is_the_reverse() {
    for (theirs, words) in [
        ("download/alpha/cli/linux-x64/index.html", "linux-x64 is a folder"),
        ("artifacts/cli", "cli is a file"),
    ] {
        let product = among(&[theirs]);
        product.ok("init");
        product.stage("cli@1.0.0", "");
        product.unchanged(3, "promote alpha cli@1.0.0").says(words);
    }
}

#[test]
fn init_refuses_another_tuf_repository_and_can_be_repeated_once_that_has_moved() {
    let product = among(&["tuf/timestamp.json"]);
    product.unchanged(3, "init").says("tuf/timestamp.json");
    fs::remove_file(product.path("public/tuf/timestamp.json")).unwrap();
    product.ok("init").says("Started the ledger");
    product.ok("verify");
}

#[test]
fn a_site_that_is_added_later_loses_nothing_until_it_is_told_to() {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    product.write(&format!("public/{APPCAST}"), "theirs");
    replace_in(&product.path("flotilla.toml"), "# site", "site");
    let refusal = product.unchanged(3, "publish");
    assert_eq!(product.on_site(APPCAST).unwrap(), "theirs");
    product.ok(&refusal.hinted_command());
    assert!(product.on_site(APPCAST).unwrap().contains("1.0.0"));

    product.ok("copy --to backup");
    assert!(product.path(&format!("backup/replaced/{}/{APPCAST}", Digest::of("theirs"))).exists());
    product.unchanged(2, "publish --overwrite ../flotilla.toml");
}

#[test]
fn a_halt_goes_through_an_edited_feed_and_keeps_the_edit() {
    let product = Product::with_site("");
    product.ship("agent-server@1.0.0", "");
    product.stage("agent-server@1.1.0", "");
    let edited = product.on_site(APPCAST).unwrap() + "<!-- by hand -->";
    product.write(&format!("public/{APPCAST}"), &edited);
    product.unchanged(3, "promote alpha agent-server@1.1.0").says(APPCAST);
    product.ok("halt alpha").says("Took over");
    assert!(!product.on_site(APPCAST).unwrap().contains("1.0.0"));
    assert_eq!(copy_of(&product, APPCAST, &edited), Some(edited));
}

#[test]
fn what_an_unfinished_publication_wrote_is_still_known_to_be_ours() {
    let product = Product::with_site("purge = 'test ! -e broken'");
    product.ok("publish");
    product.stage("cli@1.0.0", "");
    product.write("broken", "");
    product.run("promote alpha cli@1.0.0 --yes").exits(1);
    fs::remove_file(product.path("broken")).unwrap();
    product.ok("halt alpha");
    assert_eq!(product.on_site("feeds/alpha/cli/version.txt"), None);
    assert!(!product.path(".flotilla/store/replaced").exists());
}

#[test]
fn a_site_whose_record_is_lost_or_damaged_is_still_halted() {
    let product = Product::with_site("");
    product.ship("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    fs::remove_file(product.path("public/flotilla-site.json")).unwrap();
    product.ok("halt alpha");
    assert_eq!(product.on_site("feeds/alpha/cli/version.txt").unwrap(), "1.0.0");

    product.write("public/flotilla-site.json", "{");
    let failure = product.run("halt alpha cli@1.0.0").exits(1);
    product.ok(&failure.hinted_command());
    assert_eq!(product.on_site("feeds/alpha/cli/version.txt"), None);
    product.ok("verify");
}

#[test]
fn an_import_takes_over_its_own_feed_and_no_other() {
    let windows = "feeds/alpha/browser/windows-x64/appcast.xml";
    let mac = "feeds/alpha/browser/macos-arm64/appcast.xml";
    let product = among(&[windows]);
    let feed = r#"<rss xmlns:sparkle="http://www.andymatuschak.org/xml-namespaces/sparkle"><channel><item>
        <sparkle:version>1.0</sparkle:version><enclosure url="https://old.example.com/Acme-1.0.dmg" length="9"/>
        </item></channel></rss>"#;
    product.write(&format!("public/{mac}"), feed);
    product.ok("init");
    product.ok(&format!("import --channel alpha --component browser public/{mac} --platform macos-arm64"));
    assert_eq!(copy_of(&product, mac, feed).unwrap(), feed);
    assert!(product.on_site(mac).unwrap().contains("ledger entry 2"));
    assert_eq!(product.on_site(windows).unwrap(), "theirs");
}
