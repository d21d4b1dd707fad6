//! Taking over a whole host with `import --all`, and proving it with `compare`.

use flotilla_signing::EdKey;
use serde_json::{Value, json};

use crate::import::appcast;
use crate::support::{Cdn, Product, Twist, replace_in, xml_values};

const AGENT: &str = "bflpfmnmnokmjhmgnolecpppdbdophmk";
const DMG: &str = "/releases/browseros/0.50.5/macos/BrowserOS_v0.50.5_universal.dmg";
const EXE: &str = "/releases/browseros/0.50.5/win/BrowserOS_v0.50.5_x64_installer.exe";
const RECORD: &str = "/releases/browseros/0.50.5/win/release.json";

/// A host that is laid out as the preset expects, and a product that is to replace it.
struct Switch {
    old: Product,
    host: Cdn,
    key: EdKey,
    product: Product,
}

fn manifest(version: &str) -> String {
    let check = format!(
        r#"<updatecheck codebase="{}/extensions/agent-{version}.crx" version="{version}"/>"#,
        Product::BASE
    );
    format!(
        r#"<gupdate xmlns="http://www.google.com/update2/response" protocol="2.0"><app appid="{AGENT}">{check}</app></gupdate>"#
    )
}

impl Switch {
    fn new() -> Self {
        let (old, product) = (Product::empty(), Product::empty());
        product.ok(&format!("init --preset browseros --base-url {}", Product::BASE));
        let switch = Self { host: Cdn::of(&old), old, key: EdKey::generate().unwrap(), product };
        switch.publish("/appcast.xml", DMG, "0.50.5");
        switch.publish("/appcast-x86_64.xml", DMG, "0.50.5");
        switch.publish("/appcast-win.xml", EXE, "0.50.5");
        switch.put("/appcast-win-arm64.xml", appcast(""));
        switch.put("/download/BrowserOS_installer.exe", EXE);
        let installer = json!({ "filename": "BrowserOS_v0.50.5_x64_installer.exe", "url": format!("{}{EXE}", Product::BASE) });
        let record = json!({ "product": "browseros", "chromium_version": "148.0.1.2", "source_sha": "abc", "artifacts": { "x64_installer": installer } });
        switch.put(RECORD, record.to_string());
        switch
    }

    fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        self.old.write(&format!("public{path}"), bytes);
    }

    /// Each file holds its own path.
    fn publish(&self, feed: &str, file: &str, version: &str) {
        let (signature, length) = (self.key.sign(file.as_bytes()), file.len());
        let os = if file.ends_with(".exe") { r#"sparkle:os="windows""# } else { "" };
        self.put(file, file);
        self.put(feed, appcast(&format!(
            r#"<item><sparkle:version>10000.{version}.0</sparkle:version><sparkle:shortVersionString>{version}</sparkle:shortVersionString>
            <enclosure url="{}{file}" {os} length="{length}" sparkle:edSignature="{signature}"/></item>"#,
            Product::BASE
        )));
    }

    fn import_key(&self) {
        self.product.write("sparkle.key", self.key.export().as_bytes());
        self.product.ok("keys import browser sparkle.key");
    }

    fn import(&self, flags: &str) -> String {
        format!("import --all --from {} {flags}", self.host.url)
    }

    /// Each difference as its path, and what the old host and a server give.
    fn differences(&self) -> Vec<String> {
        let server = self.product.serve();
        let run = self.product.run(&format!("compare {} http://{} --json", self.host.url, server.address));
        let found = run.json()["differences"].as_array().unwrap_or_else(|| panic!("{run:?}")).clone();
        assert_eq!(run.code, if found.is_empty() { 0 } else { 3 });
        let text = |one: &Value, field: &str| one[field].as_str().unwrap().to_owned();
        found
            .iter()
            .map(|one| format!("{}: {} -> {}", text(one, "path"), text(one, "old"), text(one, "new")))
            .collect()
    }
}

#[test]
fn one_entry_takes_a_host_over_and_compare_is_clean_only_once_nothing_would_be_lost() {
    let switch = Switch::new();
    let product = &switch.product;
    let found = switch.differences();
    assert!(
        found.contains(
            &"/appcast.xml: 10000.0.50.5.0 as BrowserOS_v0.50.5_universal.dmg -> nothing".to_owned()
        ),
        "{found:#?}"
    );

    product.unchanged(0, &switch.import("--dry-run"));
    product.ok(&switch.import("")).says("reading /appcast.xml (").says("nothing at /appcast-claw.xml");
    assert_eq!(product.summaries("import"), ["import 1 release from 5 feeds"]);
    product.unchanged(0, &switch.import(""));
    // The feeds agree, but the files would be gone with the old host.
    assert!(
        switch.differences().contains(&format!("/appcast-win.xml: {} bytes -> 404 Not Found", EXE.len()))
    );

    switch.import_key();
    product.ok(&switch.import("--fetch"));
    assert_eq!(switch.differences(), [""; 0]);
    assert_eq!(product.serve().get(RECORD).json()["chromium_version"], "148.0.1.2");

    switch.publish("/appcast-win.xml", &EXE.replace("0.50.5", "0.51.0"), "0.51.0");
    let server = product.serve();
    let compare = format!("compare {} http://{}", switch.host.url, server.address);
    product.follow(&compare, "hosts_differ");
    assert_eq!(switch.differences(), [""; 0]);
    product.ok("verify");
}

#[test]
fn compare_notices_another_signature_a_lost_field_and_a_shorter_download() {
    let mut switch = Switch::new();
    switch.import_key();
    switch.product.ok(&switch.import("--fetch"));
    switch.key = EdKey::generate().unwrap();
    switch.publish("/appcast.xml", DMG, "0.50.5");
    switch.put("/download/BrowserOS_installer.exe", "abc");
    replace_in(&switch.old.path(&format!("public{RECORD}")), "source_sha", "parent_sha");
    let found = switch.differences().join("\n");
    for part in [
        "with another signature",
        "/download/BrowserOS_installer.exe: 3 bytes",
        r#"release.json: "abc" -> nothing"#,
    ] {
        assert!(found.contains(part), "{found}");
    }
}

#[test]
fn a_path_that_fails_is_named_and_nothing_is_imported() {
    let switch = Switch::new();
    let head = |text: &str| Twist::Head(text.to_owned());
    let cases = [
        (head("503 Busy"), 1, "503"),
        (head("403 No"), 1, "--skip /appcast-win.xml"),
        (head("302 Found\r\nlocation: /appcast-win.xml"), 1, "to leave it out, add: --skip /appcast-win.xml"),
        (Twist::Stall, 1, "no whole answer in 2 s"),
        (Twist::Cut(40), 2, "cannot read it"),
        (Twist::Instead(b"<!DOCTYPE html><html>Sign in".to_vec()), 2, "a web page"),
        (Twist::Instead(b"<Error><Code>NoSuchKey</Code></Error>".to_vec()), 2, ""),
        (Twist::Instead(Vec::new()), 2, ""),
    ];
    for (twist, code, words) in cases {
        switch.host.twist("/appcast-win.xml", twist);
        let run = switch.product.unchanged(code, &switch.import("--timeout 2"));
        assert!(run.says(words).err.split_once("error:").unwrap().1.contains("/appcast-win.xml"), "{run:?}");
    }
    switch.product.ok(&switch.import("--skip /appcast-win.xml"));
    switch.host.twist(RECORD, head("403 No"));
    switch.host.twist("/appcast-win.xml", head("404 No"));
    switch.product.ok(&switch.import("--skip /releases/browseros/{version}/win/release.json"));
    switch.host.reset();

    switch.publish("/moved.xml", EXE, "0.50.5");
    switch.host.twist("/appcast-win.xml", head("301 Moved\r\nlocation: /moved.xml"));
    switch.product.ok(&switch.import("")).says("/appcast-win.xml is redirected to");
    assert_eq!(switch.product.offered("stable", "browser", "windows-x64"), "0.50.5");
    switch.host.reset();
    switch
        .product
        .unchanged(2, &format!("import --all --from {}/elsewhere", switch.host.url))
        .says("nothing at any own path");
}

#[test]
fn a_fetch_that_failed_goes_on_where_it_stopped() {
    let switch = Switch::new();
    switch.import_key();
    switch.host.twist(DMG, Twist::Cut(3));
    switch.product.run(&switch.import("--fetch --yes")).exits(1).says(DMG);
    assert!(switch.product.summaries("import").is_empty());
    let journal = switch.product.path(".flotilla-import.json");
    let digest = flotilla_signing::Digest::of(EXE);
    let expected =
        format!(r#"{{"version":1,"files":{{"browser@0.50.5 {}{EXE}":"{digest}"}}}}"#, Product::BASE);
    assert_eq!(
        serde_json::from_slice::<Value>(&std::fs::read(&journal).unwrap()).unwrap(),
        expected.parse::<Value>().unwrap()
    );

    switch.host.reset();
    switch.host.twist(EXE, Twist::Head("500 No".to_owned()));
    switch.product.ok(&switch.import("--fetch")).says("already fetched BrowserOS_v0.50.5_x64_installer.exe");
    assert_eq!((switch.product.serve().text(EXE), journal.exists()), (EXE.to_owned(), false));
}

#[test]
fn the_bundled_manifest_keeps_its_pin_at_the_switch() {
    let switch = Switch::new();
    let product = &switch.product;
    switch.put("/extensions/bundled-manifest.xml", manifest("0.0.2.0"));
    switch.put("/extensions/update-manifest.xml", manifest("0.0.1.0"));
    switch.put("/extensions/update-manifest.alpha.xml", manifest("0.0.3.0"));
    product.ok(&switch.import(""));
    let versions = |feed: &str| {
        xml_values(&product.serve().text(&format!("/extensions/{feed}.xml")), "updatecheck", Some("version"))
    };
    assert_eq!([versions("bundled-manifest"), versions("update-manifest")], [["0.0.2.0"], ["0.0.1.0"]]);
    assert!(switch.differences().iter().all(|line| !line.starts_with("/extensions/")));

    replace_in(
        &product.path("flotilla.toml"),
        "[components.agent]\n",
        "[components.agent]\npin = '0.0.1.0'\n",
    );
    product.ok("apply");
    assert_eq!(versions("bundled-manifest"), ["0.0.1.0"]);
}

#[test]
fn a_kept_site_keeps_its_records_and_a_new_record_has_the_builds_fields() {
    let switch = Switch::new();
    let product = &switch.product;
    let site = format!("site = {:?} #", switch.old.path("public"));
    replace_in(&product.path("flotilla.toml"), "# site = \"public\"", &site);
    let theirs = switch.old.on_site(&RECORD[1..]);
    switch.import_key();
    product.ok(&switch.import("--fetch"));
    product.ok("publish --overwrite");
    assert_eq!(switch.old.on_site(&RECORD[1..]), theirs);

    product.write_installer("a.dmg", "mac");
    product.write_installer("a.exe", "windows");
    product.write_installer("a.AppImage", "linux");
    product.write("release.json", "\u{feff}{\"chromium_version\": \"149\", \"artifacts\": {}, \"component_versions\": {\"server\": \"1\"}}");
    let commit = "a".repeat(40);
    product.ok(&format!("candidate open browser@0.51.0 --commit {commit}"));
    product.ok("stage browser@0.51.0 --file macos-universal=a.dmg windows-x64=a.exe linux-x64=a.AppImage --metadata release.json");
    product.ok("promote stable browser@0.51.0 --skip-order test");
    let record: Value =
        switch.old.on_site("releases/browseros/0.51.0/win/release.json").unwrap().parse().unwrap();
    let fields = ["product", "product_name", "chromium_version", "source_sha"]
        .map(|field| record[field].as_str().unwrap());
    assert_eq!(fields, ["browseros", "BrowserOS", "149", &commit]);
    assert_eq!(
        (&record["component_versions"]["server"], record["artifacts"].as_object().unwrap().len()),
        (&json!("1"), 1)
    );
    product.ok("verify");

    product.write("other.json", r#"{"version": "0.50.5"}"#);
    for other in ["other.json", "source_sha=bbbb"] {
        product
            .unchanged(2, &format!("stage browser@0.51.0 --file windows-x64=a.exe --metadata {other}"))
            .says("the metadata is of");
    }
}

#[test]
fn on_a_kept_site_a_download_link_falls_back_to_the_file_that_was_never_fetched() {
    let switch = Switch::new();
    let (product, link) = (&switch.product, "download/BrowserOS_installer.exe");
    let config = product.path("flotilla.toml");
    switch.import_key();
    replace_in(
        &config,
        "[components.browser]\n",
        &format!("[components.browser]\npublic_key = '{}'\n", switch.key.public()),
    );
    product.ok("apply");
    product.ok(&switch.import(""));
    replace_in(&config, "# site = \"public\"", &format!("site = {:?} #", switch.old.path("public")));
    product.ok("publish --overwrite");

    product.write_installer("a.exe", "windows");
    for version in ["0.51.0", "0.52.0"] {
        product.ok(&format!("stage browser@{version} --file windows-x64=a.exe"));
        product.ok(&format!("promote stable browser@{version} --skip-order test --partial"));
        assert_eq!(
            std::fs::read(switch.old.path("public").join(link)).unwrap(),
            std::fs::read(product.path("a.exe")).unwrap()
        );
        product.ok("halt stable");
        assert_eq!(switch.old.on_site(link).unwrap(), EXE);
    }
}

#[test]
fn a_record_keeps_the_file_of_a_processor_that_has_moved_on_and_a_linux_file_states_no_build() {
    let switch = Switch::new();
    let product = &switch.product;
    switch.publish("/appcast-x86_64.xml", &DMG.replace("0.50.5", "0.50.6"), "0.50.6");
    for (system, key, name) in
        [("0.50.5/macos", "x64", "x64.dmg"), ("0.50.6/linux", "x64_appimage", "a.AppImage")]
    {
        let path = format!("/releases/browseros/{system}/{name}");
        switch.put(&path, name);
        let record = json!({ "artifacts": { key: { "url": format!("{}{path}", Product::BASE) } } });
        switch.put(&format!("/releases/browseros/{system}/release.json"), record.to_string());
    }
    switch.import_key();
    product.ok(&switch.import("--fetch"));
    assert_eq!(switch.differences(), [""; 0]);
    assert!(product.serve().get("/download/BrowserOS-arm64.dmg").header("location").ends_with(DMG));

    product.write_installer("a.AppImage", "linux");
    assert!(!product.ok("stage browser@0.51.0 --file linux-x64=a.AppImage").err.contains("jumps"));
}

#[test]
fn a_rollback_that_names_nothing_does_not_undo_the_switch() {
    let switch = Switch::new();
    switch.put("/extensions/update-manifest.xml", manifest("0.0.1.0"));
    switch.product.ok(&switch.import(""));
    switch.product.unchanged(2, "rollback stable").says("had shipped already");
    switch.product.ok("rollback stable agent");
}

#[test]
fn a_rollout_of_electron_is_compared_from_inside_and_narrows_with_its_feed() {
    let old = Product::empty();
    let host = Cdn::of(&old);
    let publish = |percent: u8| {
        let file = format!("url: a.exe\n    sha512: {}==\n    size: 1", "A".repeat(86));
        old.write(
            "public/latest.yml",
            format!("version: 1.0.0\nstagingPercentage: {percent}\nfiles:\n  - {file}\n"),
        );
    };
    let product = Product::empty();
    let component =
        "kind = 'electron', platforms = ['windows-x64'], paths.'/latest.yml' = '/feeds/alpha/e/latest.yml'";
    let settings =
        format!("product = 'a'\nbase_url = '{}'\nsite = 'public'\nchannels = ['alpha']", Product::BASE);
    product.write("flotilla.toml", format!("{settings}\ncomponents.e = {{ {component} }}"));
    product.ok("init");
    let import = format!("import --all --from {}", host.url);
    publish(30);
    product.ok(&import);
    let server = product.serve();
    let compare = format!("compare {} http://{}", host.url, server.address);
    product.ok(&compare);
    product
        .run(&format!("compare {} {}", host.url, Cdn::of(&product).url))
        .exits(3)
        .says("inside the rollout");

    publish(10);
    product.ok(&import);
    publish(100);
    product
        .unchanged(0, &import)
        .says("it is at 10% here; to follow, run: flotilla rollout alpha e@1.0.0 --percent 100%");
    product.ok("rollout alpha e@1.0.0 --percent 100%");
    server.sync(&product);
    product.ok(&compare);
}

#[test]
fn one_appcast_serves_macs_and_windows_at_its_one_address() {
    let old = Product::empty();
    let host = Cdn::of(&old);
    let item = |file: &str, os: &str| {
        format!(r#"<item><enclosure url="https://old.example/{file}" sparkle:version="0.9" {os}/></item>"#)
    };
    old.write("public/all.xml", appcast(&(item("a.exe", r#"sparkle:os="windows""#) + &item("a.dmg", ""))));
    let product =
        Product::with("[components.browser.paths]\n'/all.xml' = '/feeds/alpha/browser/appcast.xml'");
    product.ok(&format!("import --all --from {}", host.url));
    let server = product.serve();
    product.ok(&format!("compare {} http://{}", host.url, server.address));

    product.ship("browser@1.0.0", "");
    product.ok("halt alpha browser --platform windows-x64");
    server.sync(&product);
    let taken = |platform: &str| {
        let picks =
            product.json(&format!("check http://{}/all.xml --platform {platform}", server.address))["picks"]
                .take();
        picks[0]["version"].as_str().unwrap().to_owned()
    };
    assert_eq!([taken("macos-arm64"), taken("windows-x64")], ["1.0.0", "0.9"]);
}

#[test]
fn the_feeds_of_electron_and_tauri_come_over_with_their_proofs() {
    let config = |base: &str| {
        format!(
            "product = 'acme'\nbase_url = '{base}'\nsite = 'public'\nchannels = ['alpha']
            components.e = {{ kind = 'electron', platforms = ['windows-x64'], paths.'/e/latest.yml' = '/feeds/alpha/e/latest.yml' }}
            components.t = {{ kind = 'tauri', platforms = ['windows-x64'], paths.'/t.json' = '/feeds/alpha/t/latest.json' }}"
        )
    };
    let (old, product) = (Product::empty(), Product::empty());
    let host = Cdn::of(&old);
    for (one, base) in [(&old, host.url.as_str()), (&product, Product::BASE)] {
        one.write("flotilla.toml", config(base));
        one.ok("init");
        one.write_installer("a.exe", "a");
    }
    old.ok("stage e@1.0.0 --file a.exe");
    old.ok("stage t@1.0.0 --file a.exe");
    old.ok("promote alpha e@1.0.0 t@1.0.0");
    let import = format!("import --all --from {}", host.url);
    product.ok(&import);
    let server = product.serve();
    let compare = format!("compare {} http://{}", host.url, server.address);
    product.ok(&compare);

    // A Tauri signature names its key, so no file is needed to tell.
    product.refusal("stage t@1.1.0 --file a.exe", "wrong_key");
    product.ok(&format!("keys import t {}", old.path(".flotilla/keys/component-t.key").display()));
    product.ok("stage t@1.1.0 --file a.exe");

    host.twist("/artifacts/e/", Twist::Instead(b"other".to_vec()));
    product.run(&format!("{import} --fetch --yes")).exits(3).says("SHA-512");
    host.reset();
    product.ok(&format!("{import} --fetch"));
    product.ok("show t@1.0.0").says("imported and verified");
    server.sync(&product);
    product.ok(&compare);
}
