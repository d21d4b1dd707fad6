//! Signed webhooks.

use flotilla_control::{Answer, Clock, Control, Courier, Delivery, Settings, webhooks};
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
    for line in ["serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0", "apply", "log --action promoted"] {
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

/// A product with a webhook that takes every entry, driven without a server.
struct Hooked {
    product: Product,
    courier: Courier,
    /// Each body that was sent.
    sent: Vec<Value>,
    passed_over: Vec<u64>,
}

impl Hooked {
    fn of(product: Product) -> Self {
        product.configure("[webhooks.chat]\nurl = 'http://127.0.0.1:1/'");
        product.write(".flotilla/keys/webhook-chat.key", SECRET);
        let control = Self::control(&product);
        let courier = Courier::new(&control, webhooks(&control).unwrap().remove(0));
        // The entries 2, 3 and 4.
        product.ship("cli@1.0.0", "");
        product.ok("halt alpha");
        Self { product, courier, sent: Vec::new(), passed_over: Vec::new() }
    }

    fn control(product: &Product) -> Control {
        Control::open(&Settings::load(&product.path("flotilla.toml")).unwrap(), Clock::SYSTEM).unwrap()
    }

    /// Returns the code of its failure.
    fn deliver(&mut self, status: impl Fn(&Value) -> u16, retry_after: Option<&str>) -> Option<String> {
        let control = Self::control(&self.product);
        let send = |delivery: Delivery| {
            let body: Value = serde_json::from_str(&delivery.body).unwrap();
            let answer = Answer::of(status(&body["data"]), retry_after, control.now());
            self.sent.push(body);
            answer
        };
        let delivered = self.courier.deliver(&control, send, |entry| self.passed_over.push(entry));
        delivered.err().map(|problem| problem.code.to_string())
    }

    /// The entries that were sent, with an `s` for a short body.
    fn told(&self) -> String {
        let word = |body: &Value| {
            format!(
                "{}{}",
                body["data"]["entry"]["seq"],
                if body["data"]["shortened"] == true { "s" } else { "" }
            )
        };
        Vec::from_iter(self.sent.iter().map(word)).join(" ")
    }
}

#[test]
fn a_body_that_is_too_large_is_shortened_or_passed_over_and_the_halt_follows() {
    let mut hooked = Hooked::of(Product::new());
    let status = |data: &Value| match (data["entry"]["seq"].as_u64(), data["shortened"] == true) {
        (Some(2), _) | (Some(3), false) => 413,
        _ => 204,
    };
    assert_eq!(hooked.deliver(status, None), None);
    assert_eq!(hooked.told(), "2 2s 3 3s 4");
    assert_eq!(hooked.passed_over, [2]);
}

#[test]
fn a_receiver_that_refuses_a_large_body_in_other_words_gets_the_short_one_too() {
    let mut hooked = Hooked::of(Product::new());
    let status =
        |data: &Value| if data["entry"]["seq"] == 2 && data["shortened"] != true { 400 } else { 204 };
    while hooked.deliver(status, None).is_some() {}
    assert_eq!(hooked.told(), "2 2 2 2 2s 3 4");
}

#[test]
fn nothing_is_sent_to_a_receiver_that_is_gone_or_has_asked_for_a_pause() {
    for (status, retry_after, code) in [(410, None, "receiver_gone"), (429, Some("600"), "receiver_busy")] {
        let mut hooked = Hooked::of(Product::new());
        assert_eq!(hooked.deliver(|_| status, retry_after).unwrap(), code);
        assert_eq!(hooked.deliver(|_| 204, None).unwrap(), code);
        assert_eq!(hooked.told(), "2");
    }
    let mut hooked = Hooked::of(Product::new());
    hooked.deliver(|_| 429, Some("0"));
    assert_eq!(hooked.deliver(|_| 204, None), None);
    assert_eq!(hooked.told(), "2 2 3 4");
}

#[cfg(unix)]
#[test]
fn a_place_that_cannot_be_stored_causes_no_repeats_and_holds_nothing_up() {
    let product = Product::new();
    // A link to nowhere reads as absent, and yet every write that needs it to be absent is refused.
    let place = product.path(".flotilla/store/webhooks/chat.json");
    std::fs::create_dir(place.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("nowhere", &place).unwrap();
    let mut hooked = Hooked::of(product);
    for _ in 0..3 {
        assert_eq!(hooked.deliver(|_| 204, None).unwrap(), "place_not_stored");
    }
    std::fs::remove_file(&place).unwrap();
    assert_eq!(hooked.deliver(|_| 204, None), None);
    assert_eq!(hooked.told(), "2 3 4");
    assert!(place.is_file());
}
