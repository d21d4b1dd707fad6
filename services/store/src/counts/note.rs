//! Small notes beside the counts. No client depends on one, and each is soon written again.

use flotilla_workflows::{Problem, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::backend::{Headers, Store, Written};

pub(super) const TICK: &str = "fleet/tick.json";
pub(super) const BACKUP: &str = "fleet/backup.json";
pub(super) const CERTIFICATES: &str = "fleet/certificates.json";
pub(super) const ALL: [&str; 3] = [TICK, BACKUP, CERTIFICATES];
/// Of each of them.
pub(super) const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 4 << 20;

/// One that cannot be understood is as good as none, and the next writer replaces it.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let json: serde_json::Value = serde_json::from_slice(bytes).ok()?;
    (json["format"] == FORMAT).then(|| serde_json::from_value(json).ok())?
}

pub(super) fn read<T: DeserializeOwned>(store: &Store, key: &str) -> Result<Option<T>> {
    Ok(store.read_tagged(key, MAX_BYTES)?.and_then(|(bytes, _)| parse(&bytes)))
}

/// Writes what `edit` makes of the present note, unless another writer comes between.
pub(super) fn update<T: Serialize + DeserializeOwned>(
    store: &Store,
    key: &str,
    edit: impl FnOnce(Option<T>) -> T,
) -> Result<Written> {
    let (bytes, tag) = store.read_tagged(key, MAX_BYTES)?.unzip();
    let note = edit(bytes.as_deref().and_then(parse));
    let bytes = serde_json::to_vec(&note).map_err(Problem::io(format!("write {key}")))?;
    store.write_if(key, tag.as_ref(), &bytes, Headers::PRIVATE)
}
