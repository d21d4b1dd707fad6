//! Packing, verifying and offering extensions.

use std::io::{Cursor, Read};

use flotilla_signing::{CrxKey, crx_header, verify_crx};
use serde_json::Value;

use crate::packages::{extension, zip};
use crate::support::{Product, Server, xml_values};

const UPDATE_URL: &str = "https://updates.example.com/feeds/stable/update-manifest.xml";

fn signed(key: &CrxKey, zip: &[u8]) -> Vec<u8> {
    [&crx_header(key, zip).unwrap(), zip].concat()
}

fn polling(url: &str) -> Vec<u8> {
    extension("1.0", &format!(r#", "update_url": "{url}""#)).unwrap()
}

impl Product {
    pub(crate) fn ship_extension(&self, version: &str, more: &str) -> crate::support::Run {
        self.write("e.zip", extension(version, more).unwrap());
        self.ok("stage extension --file e.zip");
        self.ok(&format!("promote alpha extension@{version}"))
    }

    /// The query of Chromium's check for the extension.
    pub(crate) fn check(&self, installed: &str, browser: &str) -> String {
        let id = self.key("extension", "extension_id");
        format!(
            "update-manifest.xml?os=linux&arch=x64&prodversion={browser}&x=id%3D{id}%26v%3D{installed}%26uc"
        )
    }
}

impl Server {
    pub(crate) fn extension_versions(&self, path: &str) -> Vec<String> {
        xml_values(&self.text(path), "updatecheck", Some("version"))
    }
}

#[test]
fn a_folder_is_packed_with_our_update_url_and_the_same_way_twice() {
    let product = Product::new();
    product.write("src/manifest.json", "\u{feff}{ // a comment\r\n\"manifest_version\": 3, \"name\": \"A\", \"version\": \"1.0\", \"icons\": {\"16\": \"./img/a.png\"} }");
    product.write("src/img/a.png", crate::support::builds::PNG);
    product.write("src/.env", "SECRET=1");
    product.ok("stage extension@v1.0.0 --file src");
    product.unchanged(0, "stage extension --file src/");
    product.ok("promote alpha extension@1.0");

    let server = product.serve();
    let bytes = server
        .get(
            &xml_values(&server.text("/feeds/alpha/update-manifest.xml"), "updatecheck", Some("codebase"))[0],
        )
        .body;
    let crx = verify_crx(bytes.as_slice()).unwrap();
    assert_eq!(crx.key.extension_id().to_string(), product.key("extension", "extension_id"));
    let mut archive = ::zip::ZipArchive::new(Cursor::new(&bytes[crx.zip_offset as usize..])).unwrap();
    let mut manifest = String::new();
    archive.by_name("manifest.json").unwrap().read_to_string(&mut manifest).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&manifest).unwrap()["update_url"], UPDATE_URL);
    assert_eq!(archive.len(), 2);

    product.write("src/old.pem", &*CrxKey::generate().unwrap().export().unwrap());
    product
        .unchanged(3, "stage extension --file src")
        .says("old.pem in extension-1.0.crx holds a private key");
}

#[test]
fn a_ready_made_crx_must_be_ours_intact_and_polling_us() {
    let (product, ours) = (Product::new(), CrxKey::generate().unwrap());
    let good = signed(&ours, &polling(UPDATE_URL));
    product.write("good.crx", &good);
    product.ok("keys import extension good.crx");

    let (mut changed, mut crx2) = (good.clone(), good.clone());
    *changed.last_mut().unwrap() ^= 1;
    crx2[4] = 2;
    for (bytes, words) in [
        (signed(&CrxKey::generate().unwrap(), &polling(UPDATE_URL)), "signed by another key"),
        (crx2, "it is a CRX2"),
        (changed, "changed after it was signed"),
        (signed(&ours, &extension("1.0", "").unwrap()), "no update_url"),
        (
            signed(&ours, &polling("https://other.example.com/u.xml")),
            "its update_url is https://other.example.com",
        ),
        (signed(&ours, &polling(&UPDATE_URL.replace("stable", "alpha"))), "its update_url is"),
    ] {
        product.write("bad.crx", bytes);
        product.unchanged(2, "stage extension --file bad.crx").says(words);
    }
    let staged = product.json("stage extension --file good.crx");
    assert_eq!(staged["files"][0]["sha256"], flotilla_signing::Digest::of(&good).to_string());
    product.ok("verify");
}

#[test]
fn what_chromium_would_reject_is_refused_first() {
    let product = Product::new();
    let manifest =
        |fields: &str| zip(&[("manifest.json", &format!(r#"{{"name": "A", {fields}}}"#))]).unwrap();
    for (bytes, words) in [
        (manifest(r#""manifest_version": 2, "version": "1""#), "Manifest V2"),
        (manifest(r#""manifest_version": 3, "version": "1.0-beta""#), "one to four numbers"),
        (
            manifest(r#""manifest_version": 3, "version": "1", "background": {"service_worker": "w.js"}"#),
            "service worker w.js",
        ),
        (manifest(r#""manifest_version": 3,"#), "manifest.json is not readable"),
        (extension("1.0", r#", "icons": {"16": "icon.png"}"#).unwrap(), "icon icon.png"),
        (extension("1.0", r#", "content_scripts": [{"js": ["Worker.js"]}]"#).unwrap(), "letter case"),
        (extension("1.0", r#", "default_locale": "en""#).unwrap(), "_locales/en/messages.json"),
        (zip(&[("dist/manifest.json", "{}")]).unwrap(), "it has dist/manifest.json"),
        (zip(&[("manifest.json", "[]")]).unwrap(), "manifest.json is not readable"),
    ] {
        product.write("bad.zip", bytes);
        product.unchanged(2, "stage extension --file bad.zip").says(words);
    }
    product.write("e.zip", extension("1.0", "").unwrap());
    product.unchanged(2, "stage extension@1.1 --file e.zip").says("version 1.0, not 1.1");
}

#[test]
fn older_browsers_get_the_newest_release_that_they_can_run() {
    let product = Product::new();
    product.ship_extension("1.0", "");
    product.ship_extension("1.1", r#", "minimum_chrome_version": "120""#);
    product.ship_extension("1.2", r#", "minimum_chrome_version": "120""#);
    product.ship_extension("2.0", r#", "minimum_chrome_version": "150""#);
    let server = product.serve();
    for (browser, version) in [("156.0.8078.159", "2.0"), ("149.0.1.1", "1.2"), ("119.0.0.0", "1.0")] {
        assert_eq!(
            server.extension_versions(&format!("/feeds/alpha/{}", product.check("0.0.0.0", browser))),
            [version]
        );
    }
    let for_anyone = server.text("/feeds/alpha/update-manifest.xml");
    assert_eq!(xml_values(&for_anyone, "updatecheck", Some("version")), ["2.0", "1.2", "1.0"]);
    assert_eq!(xml_values(&for_anyone, "updatecheck", Some("prodversionmin")), ["150", "120"]);
}

#[test]
fn permissions_that_bring_no_new_warning_need_no_waiver() {
    let product = Product::new();
    product.ship_extension("1.0", r#", "host_permissions": ["https://*/*"]"#);
    product.ship_extension(
        "1.1",
        r#", "permissions": ["storage"], "host_permissions": ["https://a.example/*"]"#,
    );
}

#[test]
fn a_batched_check_is_answered_id_by_id() {
    let product = Product::new();
    product.ship_extension("1.0", "");
    let stranger = format!("&x=id%3D{}%26v%3D1.0&x=junk", "a".repeat(32));
    let reply =
        product.serve().text(&format!("/feeds/alpha/{}{stranger}", product.check("1.0", "156.0.0.0")));
    assert_eq!(xml_values(&reply, "updatecheck", Some("status")), ["noupdate"]);
    assert_eq!(xml_values(&reply, "app", Some("status")), ["error-unknownApplication"]);
}

#[test]
fn a_cookie_keeps_an_alpha_install_on_alpha_until_a_policy_or_a_reinstall_ends_it() {
    let product = Product::new();
    product.ship_extension("1.0", "");
    product.ok("promote stable extension@1.0");
    product.ship_extension("1.1", "");
    let server = product.serve();
    let first = server.get(&format!("/feeds/alpha/{}", product.check("0.0.0.0", "156.0")));
    let set = first
        .headers
        .get_all("set-cookie")
        .iter()
        .map(|value| value.to_str().unwrap().split(';').next().unwrap());
    let set = Vec::from_iter(set).join("; ");
    let cookie = [("cookie", set.as_str())];
    let poll = |query: String| server.send("GET", &format!("/feeds/stable/{query}"), &cookie, &[]);

    let kept = poll(product.check("0.9", "156.0"));
    assert_eq!(xml_values(&kept.text(), "updatecheck", Some("version")), ["1.1"]);
    assert_eq!(kept.header("cache-control"), "private, no-cache");
    for ended in [poll(product.check("0.9", "156.0") + "&pin=1"), poll(product.check("0.0.0.0", "156.0"))] {
        assert_eq!(xml_values(&ended.text(), "updatecheck", Some("version")), ["1.0"]);
        assert!(
            ended
                .headers
                .get_all("set-cookie")
                .iter()
                .any(|value| value.to_str().unwrap().contains("Max-Age=0"))
        );
    }
    let setting =
        &product.json("policy alpha")["ExtensionSettings"][product.key("extension", "extension_id")];
    assert_eq!(setting["update_url"], UPDATE_URL.replace("stable", "alpha"));
    assert_eq!(setting["override_update_url"], true);
}

#[test]
fn extensions_json_keeps_an_id_through_a_rollback() {
    let product = Product::new();
    product.ship_extension("1.0", "");
    product.ok("rollback alpha");
    let server = product.serve();
    assert!(server.text("/feeds/alpha/extensions.json").contains(&product.key("extension", "extension_id")));
    assert_eq!(server.get("/feeds/stable/extensions.json").json()["extensions"], serde_json::json!({}));
}

#[test]
fn a_zip_may_not_carry_a_private_key_either() {
    let (product, key) = (Product::new(), CrxKey::generate().unwrap().export().unwrap());
    let manifest = ("manifest.json", r#"{"name": "A", "manifest_version": 3, "version": "1"}"#);
    product.write("key.zip", zip(&[manifest, ("extension.PEM", &key)]).unwrap());
    product.write("env.zip", zip(&[manifest, (".env", "x")]).unwrap());
    product.unchanged(3, "stage extension --file key.zip").says("extension.PEM in extension-1.crx");
    product.ok("stage extension --file env.zip").says("hidden files: .env");
}

#[test]
fn the_plan_says_when_a_package_polls_another_channel_than_the_default() {
    let product = Product::new();
    product.stage("extension@1.0", "");
    crate::support::replace_in(&product.path("flotilla.toml"), "\"stable\"]", "\"stable\", \"slow\"]");
    product.ok("apply");
    product.ok("promote alpha extension@1.0").says(&format!("will poll {UPDATE_URL}"));
}
