//! How far a webhook has come, as the store keeps it.

use flotilla_compat::Name;
use flotilla_store::{Headers, Store, Tag, Written};
use flotilla_workflows::{Problem, Result};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 4096;
/// Longer than a receiver has to answer. A plane that dies with a claim delays its entry by this much.
const CLAIM: SignedDuration = SignedDuration::from_secs(15);

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    entry: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    claimed_until: Option<Timestamp>,
}

pub(super) struct Place<'a> {
    store: &'a Store,
    name: &'a Name,
    /// The last entry that the webhook has taken, or was not meant to. `None` for a new webhook.
    pub(super) entry: Option<u64>,
    /// Set while some plane is sending the next entry.
    claimed_until: Option<Timestamp>,
    tag: Option<Tag>,
}

fn key(name: &Name) -> String {
    format!("webhooks/{name}.json")
}

impl<'a> Place<'a> {
    pub(super) fn read(store: &'a Store, name: &'a Name) -> Result<Self> {
        let key = key(name);
        let Some((bytes, tag)) = store.read_tagged(&key, MAX_BYTES)? else {
            return Ok(Self { store, name, entry: None, claimed_until: None, tag: None });
        };
        match serde_json::from_slice(&bytes) {
            Ok(Stored { format: FORMAT, entry, claimed_until }) => {
                Ok(Self { store, name, entry: Some(entry), claimed_until, tag: Some(tag) })
            }
            _ => Err(Problem::environment(
                "format_too_new",
                format!("{key} is damaged, or from a newer Flotilla"),
            )),
        }
    }

    fn write(&self, entry: u64, claimed_until: Option<Timestamp>) -> Result<Written> {
        let text = serde_json::json!(Stored { format: FORMAT, entry, claimed_until }).to_string();
        self.store.write_if(&key(self.name), self.tag.as_ref(), text.as_bytes(), Headers::PRIVATE)
    }

    /// A claim that ends too far ahead is from a wrong clock.
    fn is_claimed(&self, now: Timestamp) -> bool {
        self.claimed_until.is_some_and(|end| now < end && end < now + CLAIM * 2)
    }

    /// Keeps other planes from sending the next entry too. `None` if one of them was first. Where the
    /// store takes no claim, the entry is sent without one.
    pub(super) fn claim(self, now: Timestamp) -> Result<Option<Self>> {
        let Some(entry) = self.entry else { return Ok(Some(self)) };
        if self.is_claimed(now) {
            return Ok(None);
        }
        let is_ours = self.write(entry, Some(now + CLAIM)).is_ok_and(|written| written == Written::Yes);
        let stored = Self::read(self.store, self.name)?;
        let is_free = is_ours || !stored.is_claimed(now);
        Ok((is_free && stored.entry == self.entry).then_some(stored))
    }

    /// Lets any plane try the next entry again. A claim that the store keeps runs out by itself.
    pub(super) fn give_back(self) {
        if let (Some(entry), Some(_)) = (self.entry, self.claimed_until) {
            drop(self.write(entry, None));
        }
    }

    /// Succeeds too if another plane has come as far.
    pub(super) fn advance_to(self, entry: u64) -> Result<()> {
        if self.entry >= Some(entry) {
            return Ok(());
        }
        if self.write(entry, None)? == Written::Yes || Self::read(self.store, self.name)?.entry >= Some(entry)
        {
            return Ok(());
        }
        let key = key(self.name);
        let message = format!("{} did not take {key}, so a restart would repeat deliveries", self.store);
        Err(Problem::environment("place_not_stored", message))
    }
}
