//! The ledger's stored format, pinned. Stores hold lines like these, so add to the three files, and change none.

use flotilla_workflows::plan::Request;
use flotilla_workflows::{Entry, Event};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const ENTRIES: &str = include_str!("entries.jsonl");
const EVENTS: &str = include_str!("events.jsonl");
const REQUESTS: &str = include_str!("requests.jsonl");

fn assert_unchanged<T: Serialize + DeserializeOwned>(lines: &str) {
    for line in lines.lines() {
        let read: T = serde_json::from_str(line).unwrap_or_else(|cause| panic!("{cause} in {line}"));
        assert_eq!(serde_json::to_string(&read).unwrap(), line);
    }
}

/// Every field name, tag and word that a JSON schema allows.
fn words_of(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Array(parts) => parts.iter().flat_map(words_of).collect(),
        Value::Object(parts) => {
            let mut words = Vec::from_iter(schema["const"].as_str());
            words.extend(schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str));
            words.extend(
                schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()),
            );
            words.extend(parts.values().flat_map(words_of));
            words
        }
        _ => Vec::new(),
    }
}

#[test]
fn what_is_stored_is_read_and_written_back_byte_for_byte() {
    assert_unchanged::<Entry>(ENTRIES);
    assert_unchanged::<Event>(EVENTS);
    assert_unchanged::<Request>(REQUESTS);
}

#[test]
fn every_event_and_field_that_can_be_stored_is_pinned() {
    let schema = schemars::schema_for!(Entry);
    let mut words = words_of(schema.as_value());
    assert!(words.contains(&"rebuild_as") && words.contains(&"notarized"));
    let pinned = [ENTRIES, EVENTS].concat();
    words.retain(|word| !pinned.contains(&format!("\"{word}\"")));
    assert_eq!(
        words, [""; 0],
        "these would be new in the ledger; if that is meant, add a line that has them"
    );
}
