//! The configured webhooks, and the signed requests that tell them of ledger entries.

pub(crate) mod answer;
pub(crate) mod courier;
mod message;
mod place;

use flotilla_compat::Name;
use flotilla_signing::WebhookKey;
use flotilla_workflows::{Entry, Problem, Result, Transit};
use jiff::Timestamp;

use self::answer::Answer;
use crate::config::webhook::WebhookSettings;
use crate::control::Control;

pub struct Webhook {
    pub name: Name,
    settings: WebhookSettings,
    key: WebhookKey,
}

/// One try at one delivery.
pub struct Delivery<'a> {
    pub url: &'a str,
    pub headers: [(&'static str, String); 3],
    pub body: String,
}

impl Webhook {
    pub fn transit(&self) -> Transit {
        Transit::to(&self.settings.url)
    }

    fn wants(&self, entry: &Entry) -> bool {
        let actions = &self.settings.actions;
        actions.is_empty() || actions.iter().any(|action| entry.is_action(action))
    }

    fn delivery(&self, entry: &Entry, body: String, now: Timestamp) -> Delivery<'_> {
        let id = format!("msg_{}", entry.id);
        let now = now.as_second();
        let signature = self.key.sign(&id, now, &body);
        let headers =
            [("webhook-id", id), ("webhook-timestamp", now.to_string()), ("webhook-signature", signature)];
        Delivery { url: self.settings.url.as_str(), headers, body }
    }
}

/// Fails if one of them lacks its secret, or would be sent in clear without saying so.
pub fn webhooks(control: &Control) -> Result<Vec<Webhook>> {
    // A mistake in the file may have cost it its webhooks.
    control.settings.config()?;
    let load = |(name, settings): (&Name, &WebhookSettings)| {
        if !flotilla_workflows::is_web(&settings.url) {
            return Err(Problem::input(
                "bad_config",
                format!("the url of webhook {name} must be http or https"),
            ));
        }
        if Transit::to(&settings.url) == Transit::Clear && !settings.send_in_clear {
            let message = format!(
                "webhook {name} is plain http to another machine, so the network could read its url and every entry"
            );
            return Err(Problem::input("plain_http", message).hint(format!(
                "give it an https url; or to accept that, set send_in_clear = true under [webhooks.{name}]"
            )));
        }
        for action in &settings.actions {
            Entry::check_action(action).map_err(|problem| problem.about(format!("webhook {name}")))?;
        }
        Ok(Webhook { name: name.clone(), settings: settings.clone(), key: control.keyring.webhook(name)? })
    };
    control.settings.webhooks.iter().map(load).collect()
}

impl Delivery<'_> {
    pub fn post(self, client: &reqwest::blocking::Client, control: &Control) -> Answer {
        let mut request = client.post(self.url).header("content-type", "application/json").body(self.body);
        for (name, value) in self.headers {
            request = request.header(name, value);
        }
        match request.send() {
            Ok(reply) => {
                let retry_after = reply.headers().get("retry-after").and_then(|value| value.to_str().ok());
                Answer::of(reply.status().as_u16(), retry_after, control.now())
            }
            // The URL stays out of the message, which is logged.
            Err(cause) => Answer::Failed(Problem::io("reach the receiver")(cause.without_url())),
        }
    }
}
