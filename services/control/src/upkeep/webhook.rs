//! Which ledger entry a webhook is to be told of next, and the signed message that tells it.

use flotilla_compat::Name;
use flotilla_signing::WebhookKey;
use flotilla_store::Headers;
use flotilla_workflows::{Entry, Problem, Result, Transit};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::config::webhook::WebhookSettings;
use crate::control::Control;

const FORMAT: u32 = 1;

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

impl Cursor {
    fn parse(bytes: &[u8], key: &str) -> Result<Self> {
        match serde_json::from_slice::<Self>(bytes) {
            Ok(cursor) if cursor.format == FORMAT => Ok(cursor),
            _ => Err(Problem::environment(
                "format_too_new",
                format!("{key} is damaged, or from a newer Flotilla"),
            )),
        }
    }
}

impl Webhook {
    pub fn transit(&self) -> Transit {
        Transit::to(&self.settings.url)
    }

    fn wants(&self, entry: &Entry) -> bool {
        let actions = &self.settings.actions;
        actions.is_empty() || actions.iter().any(|action| entry.is_action(action))
    }

    fn delivery(&self, product: &str, entry: &Entry, now: Timestamp) -> Delivery<'_> {
        // Chat services show `text`, and read these three characters as markup.
        let text = format!("{product}: {} ({}, entry {})", entry.summary, entry.actor, entry.seq);
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({ "type": entry.action, "timestamp": entry.at, "text": text, "data": { "product": product, "entry": entry } }).to_string();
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

/// Hands `send` each entry that the webhook has not taken, in order, and stops at a failure.
/// A new webhook starts from the present.
pub fn deliver(
    control: &Control,
    hook: &Webhook,
    mut send: impl FnMut(Delivery) -> Result<()>,
) -> Result<()> {
    let store = control.ledger.store();
    let key = format!("webhooks/{}.json", hook.name);
    let last = control.state().seq();
    loop {
        let (bytes, tag) = store.read_tagged(&key, 4096)?.unzip();
        let entry = match bytes.map(|bytes| Cursor::parse(&bytes, &key)).transpose()? {
            None => last,
            Some(cursor) if cursor.entry >= last => return Ok(()),
            Some(cursor) => {
                let entry = control.ledger.entry(cursor.entry + 1)?;
                if hook.wants(&entry) {
                    send(hook.delivery(&control.state().config().product, &entry, control.now()))?;
                }
                entry.seq
            }
        };
        // Losing means that another plane got as far; the next read says where to go on.
        let cursor = json!(Cursor { format: FORMAT, entry }).to_string();
        let _either_way = store.write_if(&key, tag.as_ref(), cursor.as_bytes(), Headers::PRIVATE)?;
    }
}
