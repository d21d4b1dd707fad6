//! Whatever feed is imported is served well formed, and imports only once.

use std::sync::LazyLock;

use flotilla_feeds::{Poll, decode_feed, read_import};
use flotilla_workflows::plan::{Import, Plan, Request, Scope};
use flotilla_workflows::{Event, State};
use jiff::Timestamp;
use serde_json::json;

use crate::product::{HISTORY, SITE, assert_servable, planned};

/// The components of [`EMPTY`], each named after its kind.
const KINDS: [&str; 4] = ["app", "bundle", "cli", "crx"];

static EMPTY: LazyLock<State> = LazyLock::new(|| {
    let components = serde_json::Value::from_iter(KINDS.map(|kind| (kind, json!({ "kind": kind }))));
    let config = json!({ "product": "p", "base_url": "https://example.com", "channels": ["stable"], "components": components });
    let first = Event::Initialized {
        ledger_key: HISTORY[0].1.ledger_key().clone(),
        config: serde_json::from_value(config).unwrap(),
    };
    State::begin(&[first], Timestamp::UNIX_EPOCH).unwrap()
});

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let ours =
        SITE.feeds().filter(|feed| feed.path.starts_with("/feeds/alpha/") && feed.path.ends_with(".xml"));
    let ours = ours.filter_map(|feed| Some(SITE.render(feed, &Poll::default())?.body));
    let theirs = [include_str!("../seeds/appcast.xml"), include_str!("../seeds/manifest.json")];
    ours.chain(theirs.map(str::to_owned)).map(String::into_bytes).collect()
}

fn import(state: &State, component: &str, text: &str) -> Option<Plan> {
    let scope = Scope { channel: "stable".parse().ok()?, platforms: Vec::new() };
    let mut import = Import::new(scope, component.parse().ok(), text.to_owned());
    read_import(state, &mut import).ok()?;
    planned(state, &Request::Import(import))
}

pub(crate) fn check(bytes: &[u8]) -> bool {
    let Ok(text) = decode_feed(bytes) else { return false };
    let Ok(checked) = flotilla_feeds::check(&text, Some("https://old.example/a.xml"), &Default::default())
    else {
        return false;
    };
    let component = match checked.format {
        "appcast" => "app",
        "update-manifest" => "crx",
        other => other,
    };
    let Some(first) = import(&EMPTY, component, &text) else { return false };
    let after = EMPTY.with(&first.events, Timestamp::UNIX_EPOCH).unwrap();
    assert_servable(&after);
    assert_eq!(import(&after, component, &text).expect("it was refused the second time").events, []);
    true
}
