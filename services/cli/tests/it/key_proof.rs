//! A component with imported releases signs only with the key that its clients trust.

use flotilla_signing::EdKey;

use crate::import::appcast;
use crate::support::{Cdn, Product, replace_in, xml_values};

const STAGE: &str = "stage browser@2.0 --file macos-arm64=new.dmg";
const PROMOTE: &str = "promote alpha browser@2.0 --partial";

struct Live {
    _old: Product,
    host: Cdn,
    key: EdKey,
    product: Product,
}

impl Live {
    fn new() -> Self {
        let (old, product, key) = (Product::empty(), Product::new(), EdKey::generate().unwrap());
        let item = format!(
            r#"<item><enclosure url="1.dmg" sparkle:version="1.0" sparkle:edSignature="{}"/></item>"#,
            key.sign(b"1")
        );
        old.write("public/feed.xml", appcast(&item));
        old.write("public/1.dmg", "1");
        product.write("real.key", key.export().as_bytes());
        product.write_installer("new.dmg", "2");
        Self { host: Cdn::of(&old), _old: old, key, product }
    }

    fn import(&self, flags: &str) {
        self.product
            .ok(&format!("import {}/feed.xml --component browser --channel alpha {flags}", self.host.url));
    }

    fn declare_key(&self) {
        let setting = format!("[components.browser]\npublic_key = '{}'\n", self.key.public());
        replace_in(&self.product.path("flotilla.toml"), "[components.browser]\n", &setting);
        self.product.ok("apply");
    }

    #[track_caller]
    fn assert_clients_take_the_new_release(&self) {
        let feed = self.product.serve().text("/feeds/alpha/browser/macos-arm64/appcast.xml");
        let signature = xml_values(&feed, "enclosure", Some("edSignature"))[0].parse().unwrap();
        self.key.public().verify(&std::fs::read(self.product.path("new.dmg")).unwrap(), &signature).unwrap();
        self.product.ok("verify");
    }
}

#[test]
fn a_fetched_file_or_a_public_key_proves_the_key() {
    for prove in [|live: &Live| live.import("--fetch"), Live::declare_key] {
        let live = Live::new();
        live.import("");
        live.product.ok("status").says("nothing of browser can be staged");
        live.product.refusal(STAGE, "unproved_key");
        live.product.ok("keys import browser real.key").says("not proved");
        live.product.refusal(STAGE, "unproved_key");
        prove(&live);
        assert_eq!(live.product.key("browser", "standing"), "proved");
        live.product.ok(STAGE);
        live.product.ok(PROMOTE);
        live.assert_clients_take_the_new_release();
    }
}

#[test]
fn no_other_key_signs_or_is_taken_once_the_config_names_one() {
    let live = Live::new();
    live.declare_key();
    live.product.refusal(STAGE, "wrong_key");
    live.product.refusal("keys generate browser --replace", "wrong_key");
}

#[test]
fn what_was_staged_before_the_import_is_not_offered_until_the_real_key_has_signed_it() {
    let live = Live::new();
    live.product.ok(STAGE);
    live.import("");
    live.product.refusal(PROMOTE, "unproved_key");
    live.product.ok("keys import browser real.key").says("signed again with the new key: browser@2.0");
    live.import("--fetch");
    live.product.unchanged(0, STAGE);
    live.product.ok(PROMOTE);
    live.assert_clients_take_the_new_release();
}

#[test]
fn there_is_a_way_out_after_the_wrong_key_has_signed_an_offer() {
    let live = Live::new();
    live.product.ok(STAGE);
    live.product.ok(PROMOTE);
    let hint = live.product.refusal("keys import browser real.key", "key_in_use")["hint"].to_string();
    assert!(hint.contains(&live.key.public().to_string()), "{hint}");
    live.declare_key();
    live.product.ok("halt alpha browser");
    live.product.ok("keys import browser real.key").says("must be installed anew");
    live.product.ok("resume alpha browser");
    live.assert_clients_take_the_new_release();
}
