//! How far a webhook has come, as the store keeps it.

use flotilla_compat::Name;
use flotilla_store::{Headers, Store, Tag, Written};
use flotilla_workflows::{Problem, Result};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    entry: u64,
}

pub(super) struct Place<'a> {
    store: &'a Store,
    name: &'a Name,
    /// The last entry that the webhook has taken, or was not meant to. `None` for a new webhook.
    pub(super) entry: Option<u64>,
    tag: Option<Tag>,
}

fn key(name: &Name) -> String {
    format!("webhooks/{name}.json")
}

impl<'a> Place<'a> {
    pub(super) fn read(store: &'a Store, name: &'a Name) -> Result<Self> {
        let key = key(name);
        let Some((bytes, tag)) = store.read_tagged(&key, MAX_BYTES)? else {
            return Ok(Self { store, name, entry: None, tag: None });
        };
        match serde_json::from_slice(&bytes) {
            Ok(Stored { format: FORMAT, entry }) => {
                Ok(Self { store, name, entry: Some(entry), tag: Some(tag) })
            }
            _ => Err(Problem::environment(
                "format_too_new",
                format!("{key} is damaged, or from a newer Flotilla"),
            )),
        }
    }

    /// Succeeds too if another plane has come as far.
    pub(super) fn advance_to(self, entry: u64) -> Result<()> {
        if self.entry >= Some(entry) {
            return Ok(());
        }
        let key = key(self.name);
        let text = serde_json::json!(Stored { format: FORMAT, entry }).to_string();
        let written = self.store.write_if(&key, self.tag.as_ref(), text.as_bytes(), Headers::PRIVATE)?;
        if written == Written::Yes || Self::read(self.store, self.name)?.entry >= Some(entry) {
            return Ok(());
        }
        let message = format!("{} did not take {key}, so a restart would repeat deliveries", self.store);
        Err(Problem::environment("place_not_stored", message))
    }
}
