//! Signed webhooks.

use flotilla_signing::WebhookKey;
use serde_json::Value;

use crate::support::{Mock, Product, Run, Server, Team, eventually};

const SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

#[test]
fn changes_are_delivered_signed_and_in_order_through_failures_and_a_restart() {
    let receiver = Mock::start(|_, _, before| (if before < 2 { 500 } else { 204 }, String::new()));
    let product = Product::new();
    product.ship("cli@0.9.0", "");
    product.configure(&format!(
        "[webhooks.chat]\nurl = '{}/private-path'\nactions = ['promote', 'Halt']",
        receiver.url
    ));
    product
        .run("serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0")
        .exits(3)
        .says("FLOTILLA_WEBHOOK_SECRET_CHAT");
    product.write(".flotilla/keys/webhook-chat.key", format!("\u{feff}{SECRET}\r\n"));
    let team = Team::of(product);
    team.ship("cli@1.0.0");
    eventually("the first try failed", || team.log().contains("will try again"));
    let Team { product, server, .. } = team;
    drop(server);
    product.ok("halt alpha");
    let _server = Team::plane(&product);
    // A delivery that the restart cut short is repeated, so their number is open.
    eventually("the halt was delivered", || {
        receiver
            .heard()
            .iter()
            .skip(3)
            .any(|heard| String::from_utf8_lossy(&heard.body).contains("halt cli@"))
    });

    let mut told = Vec::new();
    for heard in receiver.heard() {
        let header = |name| heard.headers[name].to_str().unwrap();
        let body = std::str::from_utf8(&heard.body).unwrap();
        let expected = WebhookKey::import(SECRET).unwrap().sign(
            header("webhook-id"),
            header("webhook-timestamp").parse().unwrap(),
            body,
        );
        assert_eq!(header("webhook-signature"), expected);
        told.push((
            header("webhook-id").to_owned(),
            serde_json::from_str::<Value>(body).unwrap()["data"]["entry"]["summary"].clone(),
        ));
    }
    told.dedup();
    assert_eq!(
        Vec::from_iter(told.iter().map(|(_, summary)| summary)),
        ["promote cli@1.0.0 to alpha", "halt cli@1.0.0 on alpha"]
    );
    let log = std::fs::read_to_string(product.path("serve.log")).unwrap();
    let stored = product.store().into_values().flatten().collect::<Vec<u8>>();
    assert!(
        [log.as_str(), &String::from_utf8_lossy(&stored)]
            .iter()
            .all(|text| !text.contains("private-path") && !text.contains(&SECRET[6..]))
    );
}

#[test]
fn a_mistyped_action_is_refused_rather_than_never_matched() {
    let product = Product::new();
    product.configure("[webhooks.chat]\nurl = 'http://127.0.0.1:1/'\nactions = ['promoted']");
    for line in ["serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0", "log --action promoted"] {
        product.run(line).exits(2).says("did you mean promote?");
    }
}

#[test]
fn a_webhook_goes_in_clear_only_if_it_says_so_and_to_this_machine_never_through_a_proxy() {
    let receiver = Mock::start(|_, _, _| (204, String::new()));
    let product = Product::new();
    product.configure(&format!("[webhooks.near]\nurl = '{}/near'", receiver.url));
    product.configure("[webhooks.far]\nurl = 'http://localhost.invalid/private-path'");
    let mut serve = product.command("serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --json");
    serve.env("FLOTILLA_WEBHOOK_SECRET_NEAR", SECRET).env("FLOTILLA_WEBHOOK_SECRET_FAR", SECRET);
    let proxy = crate::tokens::proxy_for(&mut serve);
    let refused = Run::of(&mut serve).exits(2);
    assert_eq!(refused.json()["error"]["code"], "plain_http");
    assert!(!refused.out.contains("private-path"));

    product.configure("send_in_clear = true");
    let _server = Server::start(&mut serve);
    product.stage("cli@1.0.0", "");
    eventually("both were tried", || !receiver.heard().is_empty() && !proxy.heard().is_empty());
    assert!(proxy.heard().iter().all(|heard| heard.uri.path() == "/private-path"));
}
