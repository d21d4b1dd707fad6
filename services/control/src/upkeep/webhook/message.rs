//! The body that tells a webhook of an entry.

use flotilla_workflows::{Code, Entry, printable};
use serde_json::json;

use crate::config::webhook::Format;

/// How many characters of a summary the short body keeps.
const SHORT_SUMMARY: usize = 200;
/// How many characters of a summary and of a reason a chat gets. With every one escaped, and the
/// names beside them, a message stays within the 2,000 that Discord takes.
const CHAT_SUMMARY: usize = 400;
const CHAT_REASON: usize = 200;
/// Discord's flag that keeps a link from being unfolded.
const SUPPRESS_EMBEDS: u8 = 4;

fn cut(text: &str, most: usize) -> String {
    let kept = String::from_iter(text.chars().take(most));
    if kept.len() < text.len() { kept + "…" } else { kept }
}

/// Some chats find a mention in any text. An invisible space after the `@` breaks it, and `app@1.2.0`
/// or an address needs none.
fn without_mentions(text: &str) -> String {
    let mut pieces = text.split('@');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let starts_word = !safe.ends_with(|c: char| c.is_ascii_alphanumeric());
        let lower = piece.to_lowercase();
        let calls_all = ["everyone", "here", "channel", "all"].iter().any(|word| lower.starts_with(word));
        safe += if starts_word || calls_all { "@\u{200b}" } else { "@" };
        safe += piece;
    }
    safe
}

/// Slack reads these three as markup, and its mentions and links are made of them.
fn for_slack(text: &str) -> String {
    without_mentions(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Markdown could hide where a link leads, or make a line look like Flotilla's own.
fn for_discord(text: &str) -> String {
    let mut safe = String::new();
    for c in without_mentions(text).chars() {
        if "\\*_~`|<>[]#".contains(c) {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe
}

fn line(product: &str, summary: &str, entry: &Entry) -> String {
    format!("{product}: {summary} ({}, entry {})", entry.actor, entry.seq)
}

fn chat_line(product: &str, entry: &Entry) -> String {
    let mut text = line(product, &cut(&entry.summary, CHAT_SUMMARY), entry);
    if entry.waivers.iter().any(|waiver| waiver.code == Code::BreakGlass.as_str()) {
        text += ". BREAK GLASS";
    }
    let proposal = entry.approval.as_ref();
    if let Some(proposal) = proposal {
        text += &format!(". Proposed by {}", proposal.proposed_by);
    }
    // The proposer's reason says why the change is made.
    if let Some(reason) = proposal.and_then(|proposal| proposal.reason.as_ref()).or(entry.reason.as_ref()) {
        text += &format!(". Reason: {}", cut(reason, CHAT_REASON));
    }
    printable(text).replace('\n', " ")
}

fn slack_body(line: &str) -> String {
    let body = json!({
        "text": for_slack(line),
        "mrkdwn": false,
        "link_names": false,
        "unfurl_links": false,
        "unfurl_media": false,
    });
    body.to_string()
}

fn discord_body(line: &str) -> String {
    json!({ "content": for_discord(line), "allowed_mentions": { "parse": [] }, "flags": SUPPRESS_EMBEDS })
        .to_string()
}

pub(super) fn whole(format: Format, product: &str, entry: &Entry) -> String {
    match format {
        Format::Json => {
            let text = for_slack(&line(product, &entry.summary, entry));
            let data = json!({ "product": product, "entry": entry });
            json!({ "type": entry.action, "timestamp": entry.at, "text": text, "data": data }).to_string()
        }
        Format::Slack => slack_body(&chat_line(product, entry)),
        Format::Discord => discord_body(&chat_line(product, entry)),
    }
}

/// For a receiver that does not take the whole one. A chat's holds nothing that people typed, which a
/// filter may have refused.
pub(super) fn short(format: Format, product: &str, entry: &Entry) -> String {
    let Entry { seq, action, .. } = entry;
    let line = format!("{product}: {action} (entry {seq}). Its text could not be posted; see flotilla log");
    match format {
        Format::Json => short_json(product, entry),
        Format::Slack => slack_body(&line),
        Format::Discord => discord_body(&line),
    }
}

fn short_json(product: &str, entry: &Entry) -> String {
    let Entry { seq, id, at, actor, action, .. } = entry;
    let summary = String::from_iter(entry.summary.chars().take(SHORT_SUMMARY));
    let text = for_slack(&line(product, &summary, entry));
    let brief =
        json!({ "seq": seq, "id": id, "at": at, "actor": actor, "action": action, "summary": summary });
    let data = json!({ "product": product, "entry": brief, "shortened": true });
    json!({ "type": action, "timestamp": at, "text": text, "data": data }).to_string()
}
