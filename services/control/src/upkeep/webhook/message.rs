//! The body that tells a webhook of an entry.

use flotilla_workflows::Entry;
use serde_json::json;

/// How many characters of a summary the short body keeps.
const SHORT_SUMMARY: usize = 200;

/// Chat services show this, and read three of its characters as markup.
fn text(product: &str, summary: &str, entry: &Entry) -> String {
    let text = format!("{product}: {summary} ({}, entry {})", entry.actor, entry.seq);
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(super) fn whole(product: &str, entry: &Entry) -> String {
    let text = text(product, &entry.summary, entry);
    let data = json!({ "product": product, "entry": entry });
    json!({ "type": entry.action, "timestamp": entry.at, "text": text, "data": data }).to_string()
}

/// For a receiver that does not take the whole one.
pub(super) fn short(product: &str, entry: &Entry) -> String {
    let Entry { seq, id, at, actor, action, .. } = entry;
    let summary = String::from_iter(entry.summary.chars().take(SHORT_SUMMARY));
    let text = text(product, &summary, entry);
    let brief =
        json!({ "seq": seq, "id": id, "at": at, "actor": actor, "action": action, "summary": summary });
    let data = json!({ "product": product, "entry": brief, "shortened": true });
    json!({ "type": action, "timestamp": at, "text": text, "data": data }).to_string()
}
