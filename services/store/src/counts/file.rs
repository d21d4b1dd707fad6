//! One slot of one part, as it is stored.

use flotilla_workflows::fleet::{Part, Tally};
use flotilla_workflows::{Code, Problem, Result};
use serde::{Deserialize, Serialize};

use crate::backend::{Store, Tag, read_limited};

pub(super) const FOLDER: &str = "fleet";
const FORMAT: u32 = 2;
/// Format 1 is plain JSON, with all parts in one file. It is read, and never written.
const PLAIN_FORMAT: u32 = 1;
const ENDING: &str = ".json.zst";
const COMPRESSION_LEVEL: i32 = 7;
/// Of the JSON.
const MAX_BYTES: u64 = 256 << 20;
/// A writer of format 1 stopped only after its file had passed `MAX_BYTES`.
const MAX_PLAIN_BYTES: u64 = 2 * MAX_BYTES;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CountFile {
    format: u32,
    /// The last additions, so that one whose reply was lost is not added twice.
    pub(super) batches: Vec<u64>,
    pub(super) tally: Tally,
}

pub(super) fn key(part: &Part, slot: u8) -> String {
    format!("{FOLDER}/{part}.{slot:02}{ENDING}")
}

/// The name of the part that a file holds. `None` for a file of format 1.
pub(super) fn part_name(key: &str) -> Option<&str> {
    let name = key.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(ENDING)?;
    name.rsplit_once('.').map(|(part, _slot)| part)
}

impl CountFile {
    /// A file that is not there is empty, and has no tag.
    pub(super) fn read(store: &Store, key: &str) -> Result<(Self, Option<Tag>)> {
        let Some((bytes, tag)) = store.read_tagged(key, MAX_PLAIN_BYTES)? else {
            return Ok((Self { format: FORMAT, batches: Vec::new(), tally: Tally::default() }, None));
        };
        let (format, json) = if key.ends_with(ENDING) {
            let decoder = zstd::Decoder::new(&bytes[..]).ok();
            (FORMAT, decoder.and_then(|decoder| read_limited(store, key, decoder, MAX_BYTES).ok()))
        } else {
            (PLAIN_FORMAT, Some(bytes))
        };
        match json.and_then(|json| serde_json::from_slice::<Self>(&json).ok()) {
            Some(file) if file.format == format => Ok((file, Some(tag))),
            _ => Err(Problem::environment(
                Code::CountsDamaged,
                format!("{key} is damaged, or from a newer Flotilla, and is left out of the counts"),
            )
            .hint("if it is damaged, delete it")),
        }
    }

    /// Refuses to make a file that could not be read back.
    pub(super) fn encode(&self, key: &str) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(self).map_err(Problem::io("write fleet counts"))?;
        if json.len() as u64 > MAX_BYTES {
            let message = format!("{key} would hold more than {} MiB", MAX_BYTES >> 20);
            return Err(Problem::environment(Code::TooLarge, message));
        }
        zstd::bulk::compress(&json, COMPRESSION_LEVEL).map_err(Problem::io("compress fleet counts"))
    }
}
