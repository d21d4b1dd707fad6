//! Webhooks to Slack and Discord, whose receivers are modelled here from their documentation.

use serde_json::{Value, json};

use crate::support::{Mock, Product, Run, Team, eventually};

const LOUD: &str =
    "@everyone x@here <!channel> <@U123> <@&456> @ann [safe](https://evil.example) *now*\nacme: all is well";

fn bodies(receiver: &Mock) -> Vec<Value> {
    receiver.heard().iter().map(|heard| serde_json::from_slice(&heard.body).unwrap()).collect()
}

#[test]
fn a_chat_needs_no_secret_and_gets_one_short_line_that_mentions_nobody() {
    let [slack, discord] = [200, 204].map(|status| Mock::start(move |_, _, _| (status, String::new())));
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.configure(&format!(
        "[webhooks.slack]\nurl = '{}'\nformat = 'slack'\n[webhooks.on-call]\nformat = 'Discord'",
        slack.url
    ));
    let tick = || Run::of(product.command("tick").env("FLOTILLA_WEBHOOK_URL_ON_CALL", &discord.url)).exits(0);
    tick();
    Run::of(product.command("halt alpha --reason").arg(LOUD).env("FLOTILLA_ACTOR", "@channel")).exits(0);
    Run::of(product.command("resume alpha cli --yes --reason").arg("😀<@".repeat(600))).exits(0);
    tick();

    let [to_slack, to_discord] = [&slack, &discord].map(bodies);
    assert_eq!([to_slack.len(), to_discord.len()], [2, 2]);
    let text = to_slack[0]["text"].as_str().unwrap();
    let content = to_discord[0]["content"].as_str().unwrap();
    for line in [text, content] {
        assert!(line.starts_with("acme: halt cli@1.0.0 on alpha (") && !line.contains('\n'), "{line}");
        for mention in ["@everyone", "@here", "@channel", "@ann", "@U123", "@&"] {
            assert!(!line.contains(mention), "{mention} in {line}");
        }
    }
    assert!(!text.contains(['<', '>']) && to_slack[0]["mrkdwn"] == false, "{text}");
    assert!(content.contains("\\[safe\\](https://evil.example) \\*now\\*"), "{content}");
    assert_eq!(to_discord[0]["allowed_mentions"], json!({ "parse": [] }));
    assert!(to_discord[1]["content"].as_str().unwrap().encode_utf16().count() <= 2000);
    // The entry itself stays out of another company's hands.
    assert!(to_slack.iter().chain(&to_discord).all(|body| body.get("data").is_none()));
}

fn chat_at(receiver: &Mock) -> String {
    format!("[webhooks.chat]\nurl = '{}'\nformat = 'slack'\nactions = ['halt', 'resume']", receiver.url)
}

#[test]
fn a_line_that_a_filter_refuses_holds_up_neither_itself_nor_a_halt() {
    let chat = Mock::start(|_, heard, _| {
        let is_refused = String::from_utf8_lossy(&heard.body).contains("poison");
        (if is_refused { 400 } else { 200 }, String::new())
    });
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    product.ok("halt alpha");
    product.configure(&chat_at(&chat));
    product.ok("tick");
    product.ok("resume alpha cli --reason poison");
    product.ok("halt alpha");
    product.ok("tick");
    let lines = Vec::from_iter(bodies(&chat).iter().map(|body| body["text"].to_string()));
    assert_eq!(lines.len(), 3, "{lines:?}");
    assert!(lines[1].contains("acme: resume (entry") && lines[2].contains("halt cli@1.0.0"), "{lines:?}");
}

#[test]
fn two_planes_send_each_line_once() {
    // Every third try fails.
    let chat = Mock::start(|_, _, before| {
        std::thread::sleep(std::time::Duration::from_millis(300));
        (if before % 3 == 1 { 500 } else { 200 }, String::new())
    });
    let team = Team::new(&chat_at(&chat));
    let _other = Team::plane(&team.product);
    team.ship("cli@1.0.0");
    for _ in 0..4 {
        team.ok("alice", "halt alpha");
        team.ok("alice", "resume alpha cli");
    }
    team.ok("alice", "halt alpha --reason last");
    let taken = || {
        let tries = bodies(&chat).into_iter().enumerate();
        Vec::from_iter(tries.filter(|(before, _)| before % 3 != 1).map(|(_, body)| body.to_string()))
    };
    eventually("the last line comes", || taken().iter().any(|line| line.contains("last")));
    assert_eq!(taken().len(), 9, "{:#?}", taken());
}

#[test]
fn a_claim_that_has_run_out_or_is_from_a_wrong_clock_holds_nothing_back() {
    for until in ["2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"] {
        let chat = Mock::start(|_, _, _| (200, String::new()));
        let product = Product::new();
        product.ship("cli@1.0.0", "");
        product.ok("halt alpha");
        product.configure(&chat_at(&chat));
        let place = format!(r#"{{"format":1,"entry":3,"claimed_until":"{until}"}}"#);
        product.write(".flotilla/store/webhooks/chat.json", place);
        product.ok("tick");
        assert_eq!(chat.heard().len(), 1, "{until}");
    }
}

#[test]
fn a_mistake_in_the_config_does_not_repeat_the_address() {
    for table in [
        "[webhooks.chat]\nurl = 'hooks.example.com/services/T0/SECRET'",
        "[webhooks]\nchat = 'https://hooks.example.com/SECRET'",
        "[webhooks.chat]\nformat = 'https://hooks.example.com/SECRET'",
        "[webhooks.chat]\nactions = 'https://hooks.example.com/SECRET'",
        "[sign_on]\nclient_secret = 'SECRET'",
    ] {
        let product = Product::new();
        product.configure(table);
        product.run("apply").exits(2).says("line ");
        for run in [product.run("apply"), product.run("status")] {
            let printed = format!("{}{}", run.out, run.err).replace("SIGN_ON_SECRET", "");
            assert!(!printed.contains("SECRET") && !printed.contains("struct"), "{printed}");
        }
    }
}
