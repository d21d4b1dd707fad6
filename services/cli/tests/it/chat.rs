//! Webhooks to Slack and Discord, whose receivers are modelled here from their documentation.

use serde_json::{Value, json};

use crate::support::{Mock, Product, Run};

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
