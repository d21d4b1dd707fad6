//! Which ledger entry a webhook is to be told of next, and the signed message that tells it.

use flotilla_compat::Name;
use flotilla_signing::WebhookKey;
use flotilla_store::Headers;
use flotilla_workflows::{Entry, Problem, Result, Transit};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::control::Control;

const FORMAT: u32 = 1;

/// As `flotilla.toml` has it. It stays out of the ledger, since a URL is often a secret.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookSettings {
    url: url::Url,
    /// Empty for every entry.
    #[serde(default)]
    actions: Vec<String>,
    /// Allows plain HTTP to another machine.
    #[serde(default)]
    send_in_clear: bool,
}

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

/// The last entry that a webhook has taken, or was not meant to.
#[derive(Serialize, Deserialize)]
struct Cursor {
    format: u32,
    entry: u64,
}

impl Webhook {
    pub fn transit(&self) -> Transit {
        Transit::to(&self.settings.url)
    }

    fn wants(&self, entry: &Entry) -> bool {
        let actions = &self.settings.actions;
        actions.is_empty() || actions.iter().any(|action| entry.is_action(action))
    }

    fn delivery(&self, product: &str, entry: &Entry) -> Delivery<'_> {
        // Chat services show `text`, and read these three characters as markup.
        let text = format!("{product}: {} ({}, entry {})", entry.summary, entry.actor, entry.seq);
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({ "type": entry.action, "timestamp": entry.at, "text": text, "data": { "product": product, "entry": entry } }).to_string();
        let (id, now) = (format!("msg_{}", entry.id), Timestamp::now().as_second());
        let signature = self.key.sign(&id, now, &body);
        let headers =
            [("webhook-id", id), ("webhook-timestamp", now.to_string()), ("webhook-signature", signature)];
        Delivery { url: self.settings.url.as_str(), headers, body }
    }
}

impl Control {
    /// Fails if one of them lacks its secret, or would be sent in clear without saying so.
    pub fn webhooks(&self) -> Result<Vec<Webhook>> {
        // A mistake in the file may have cost it its webhooks.
        self.settings.config()?;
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
            Ok(Webhook { name: name.clone(), settings: settings.clone(), key: self.keyring.webhook(name)? })
        };
        self.settings.webhooks.iter().map(load).collect()
    }

    /// Hands `send` each entry that the webhook has not taken, in order, and stops at a failure.
    /// A new webhook starts from the present.
    pub fn deliver(&self, hook: &Webhook, mut send: impl FnMut(Delivery) -> Result<()>) -> Result<()> {
        let (store, key, last) =
            (self.ledger.store(), format!("webhooks/{}.json", hook.name), self.state().seq());
        loop {
            let (bytes, tag) = store.read_tagged(&key, 4096)?.unzip();
            let read = |bytes: Vec<u8>| {
                let cursor =
                    serde_json::from_slice::<Cursor>(&bytes).ok().filter(|cursor| cursor.format == FORMAT);
                cursor.ok_or_else(|| {
                    Problem::environment(
                        "format_too_new",
                        format!("{key} is damaged, or from a newer Flotilla"),
                    )
                })
            };
            let entry = match bytes.map(read).transpose()? {
                None => last,
                Some(cursor) if cursor.entry >= last => return Ok(()),
                Some(cursor) => {
                    let entry = self.ledger.entry(cursor.entry + 1)?;
                    if hook.wants(&entry) {
                        send(hook.delivery(&self.state().config().product, &entry))?;
                    }
                    entry.seq
                }
            };
            // Losing means that another plane got as far; the next read says where to go on.
            let cursor = json!(Cursor { format: FORMAT, entry }).to_string();
            let _either_way = store.write_if(&key, tag.as_ref(), cursor.as_bytes(), Headers::PRIVATE)?;
        }
    }
}
