//! The little that Flotilla asks of a folder or a bucket.

use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use flotilla_workflows::{Problem, Result};
use jiff::Timestamp;

pub type Store = Arc<dyn ObjectStore>;
pub type Stream = Box<dyn Read + Send>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stat {
    pub key: String,
    pub size: u64,
    pub modified: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Created {
    Yes,
    /// Something else was there first, and still is.
    Taken,
}

/// Keys are `/`-separated. A write is durable when it returns, and is never seen half done.
pub trait ObjectStore: Display + Send + Sync {
    /// Streams an object, or a range of it. `None` if there is no such object.
    fn open(&self, key: &str, range: Option<Range<u64>>) -> Result<Option<Stream>>;

    fn stat(&self, key: &str) -> Result<Option<Stat>>;

    /// The keys under the folder `prefix` that sort after `after`, in order.
    fn list(&self, prefix: &str, after: &str) -> Result<Vec<String>>;

    /// Writes an object only if the key is free. Of racing writers, exactly one succeeds.
    fn create(&self, key: &str, bytes: &[u8]) -> Result<Created>;

    /// Writes `size` bytes from a stream, replacing whatever is there.
    fn put(&self, key: &str, from: &mut dyn Read, size: u64) -> Result<()>;

    /// Reads a whole object, refusing one of more than `limit` bytes.
    fn read(&self, key: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let Some(stream) = self.open(key, None)? else { return Ok(None) };
        let mut bytes = Vec::new();
        stream
            .take(limit + 1)
            .read_to_end(&mut bytes)
            .map_err(Problem::io(format!("read {key} in {self}")))?;
        if bytes.len() as u64 > limit {
            return Err(Problem::environment(
                "too_large",
                format!("{key} in {self} is larger than {limit} bytes"),
            ));
        }
        Ok(Some(bytes))
    }
}
