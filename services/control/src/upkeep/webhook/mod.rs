//! The configured webhooks, and the signed requests that tell them of ledger entries.

pub(crate) mod answer;
pub(crate) mod courier;
mod message;
mod place;

use flotilla_compat::{Name, in_variable};
use flotilla_net::reason;
use flotilla_signing::WebhookKey;
use flotilla_workflows::{Entry, Problem, Result, Transit};
use jiff::Timestamp;
use url::Url;

use self::answer::Answer;
use self::place::Place;
use crate::config::webhook::{Format, WebhookSettings};
use crate::control::Control;

pub struct Webhook {
    pub name: Name,
    url: Url,
    format: Format,
    actions: Vec<String>,
    /// `None` for a chat, whose URL is its secret.
    key: Option<WebhookKey>,
}

/// One try at one delivery.
pub struct Delivery<'a> {
    pub url: &'a str,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Webhook {
    fn load(control: &Control, name: &Name, settings: &WebhookSettings) -> Result<Self> {
        let url = url_of(name, settings)?;
        if Transit::to(&url) == Transit::Clear && !settings.send_in_clear {
            let message = format!(
                "webhook {name} is plain http to another machine, so the network could read its url and every entry"
            );
            return Err(Problem::input("plain_http", message).hint(format!(
                "give it an https url; or to accept that, set send_in_clear = true under [webhooks.{name}]"
            )));
        }
        let format = settings.format.unwrap_or(Format::of(&url));
        let key = (format == Format::Json).then(|| control.keyring.webhook(name)).transpose()?;
        Ok(Self { name: name.clone(), url, format, actions: settings.actions.clone(), key })
    }

    pub fn transit(&self) -> Transit {
        Transit::to(&self.url)
    }

    fn wants(&self, entry: &Entry) -> bool {
        if !self.actions.is_empty() {
            return self.actions.iter().any(|action| entry.is_action(action));
        }
        // These come every day, and would bury a halt among them.
        self.format == Format::Json || !(entry.is_action("session") || entry.is_action("renew"))
    }

    fn delivery(&self, entry: &Entry, body: String, now: Timestamp) -> Delivery<'_> {
        let mut headers = Vec::new();
        if let Some(key) = &self.key {
            let id = format!("msg_{}", entry.id);
            let now = now.as_second();
            let signature = key.sign(&id, now, &body);
            headers = vec![
                ("webhook-id", id),
                ("webhook-timestamp", now.to_string()),
                ("webhook-signature", signature),
            ];
        }
        Delivery { url: self.url.as_str(), headers, body }
    }

    /// The time of the oldest entry that it has yet to pass.
    pub(crate) fn waiting_since(&self, control: &Control) -> Result<Option<Timestamp>> {
        let reached = Place::read(control.ledger.store(), &self.name)?.entry;
        let next = reached.filter(|reached| *reached < control.state().seq()).map(|reached| reached + 1);
        next.map(|next| Ok(control.ledger.entry(next)?.at)).transpose()
    }
}

/// No message repeats the URL, which is often a secret.
fn url_of(name: &Name, settings: &WebhookSettings) -> Result<Url> {
    let variable = format!("FLOTILLA_WEBHOOK_URL_{}", in_variable(name));
    let url = match std::env::var(&variable).ok().filter(|text| !text.trim().is_empty()) {
        Some(text) => text.trim().parse().ok(),
        None => settings.url.clone(),
    };
    url.filter(flotilla_workflows::is_web).ok_or_else(|| {
        Problem::input("bad_config", format!("webhook {name} has no url that is http or https"))
            .hint(format!("give it as url under [webhooks.{name}], or in {variable}"))
    })
}

/// Fails if one of them lacks its secret, or would be sent in clear without saying so.
pub fn webhooks(control: &Control) -> Result<Vec<Webhook>> {
    // A mistake in the file may have cost it its webhooks.
    control.settings.config()?;
    control.settings.webhooks.iter().map(|(name, settings)| Webhook::load(control, name, settings)).collect()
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
            Err(cause) => Answer::Failed(Problem::io("reach the receiver")(reason(cause))),
        }
    }
}
