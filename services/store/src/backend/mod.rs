//! The little that Flotilla asks of a folder or a bucket.

pub(crate) mod address;
mod directory;
pub(crate) mod retry;
pub(crate) mod s3;
pub(crate) mod scratch;
pub(crate) mod together;
pub(crate) mod typed_path;

use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use flotilla_signing::Digest;
use flotilla_workflows::{Code, Problem, Result};
use jiff::Timestamp;

pub type Store = Arc<dyn ObjectStore>;
pub type Stream = Box<dyn Read + Send>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stat {
    pub size: u64,
    pub modified: Timestamp,
}

/// Stands for an object's contents as they were read. Equal contents have equal tags.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tag(pub(crate) String);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Written {
    Yes,
    /// The condition did not hold. That may be the doing of this very write, if it was sent twice.
    Conflict,
}

/// What a bucket sends with a public object. A folder has no place for them.
#[derive(Debug, Clone, Copy)]
pub struct Headers<'a> {
    pub content_type: &'a str,
    pub cache_control: &'a str,
    /// The name to save it under, where the key does not end in it.
    pub download_as: Option<&'a str>,
    /// The user's metadata of an upload, in plain ASCII.
    pub metadata: &'a [(String, String)],
}

impl Headers<'_> {
    pub const PRIVATE: Self = Self {
        content_type: "application/octet-stream",
        cache_control: "no-store",
        download_as: None,
        metadata: &[],
    };
}

/// A stream to store. The caller vouches for its digest; the store checks its size.
pub struct Upload<'a> {
    pub from: &'a mut dyn Read,
    pub size: u64,
    pub sha256: Digest,
    pub headers: Headers<'a>,
}

/// Keys are `/`-separated. A write is durable when it returns, and is never seen half done.
pub trait ObjectStore: Display + Send + Sync {
    /// Whether each request waits for a network.
    fn is_remote(&self) -> bool;

    /// Does ahead of time what the first write would otherwise wait for.
    fn prepare_to_write(&self) -> Result<()>;

    /// Streams an object, or a range of it. `None` if there is no such object.
    fn open(&self, key: &str, range: Option<Range<u64>>) -> Result<Option<Stream>>;

    /// Where the object would be, if this store is a folder.
    fn local_path(&self, _key: &str) -> Option<std::path::PathBuf> {
        None
    }

    /// Reads a whole object, refusing one of more than `limit` bytes.
    fn read_tagged(&self, key: &str, limit: u64) -> Result<Option<(Vec<u8>, Tag)>>;

    fn stat(&self, key: &str) -> Result<Option<Stat>>;

    /// The time by the clock that dates the objects, which need not agree with this machine's.
    fn time(&self) -> Result<Timestamp>;

    /// The SHA-256 of an object. It is read only if the store kept no note of that.
    fn digest(&self, key: &str) -> Result<Option<Digest>>;

    /// The keys under the folder `prefix` that sort after `after`, in order.
    fn list(&self, prefix: &str, after: &str) -> Result<Vec<String>>;

    /// Writes an object only if it still has the tag `expected`, or with `None`, only if the key is
    /// free. Of racing writers, at most one succeeds.
    fn write_if(&self, key: &str, expected: Option<&Tag>, bytes: &[u8], headers: Headers) -> Result<Written>;

    /// Writes a stream in flat memory, replacing whatever is there. If the stream fails, nothing changes.
    fn put(&self, key: &str, upload: Upload) -> Result<()>;

    /// Succeeds if there is no such object, too.
    fn delete(&self, key: &str) -> Result<()>;

    /// Makes `key` a second name of the object `target`. False if this store cannot, or if that has other bytes.
    fn link(&self, _key: &str, _target: &str, _sha256: Digest) -> Result<bool> {
        Ok(false)
    }

    /// Writes a private object only if the key is free. Finding these very bytes there counts as
    /// success, so they must be bytes that no other writer would send.
    fn create(&self, key: &str, bytes: &[u8]) -> Result<Written>;

    fn read(&self, key: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        self.open(key, None)?.map(|stream| read_limited(self, key, stream, limit)).transpose()
    }
}

pub(crate) fn read_limited(
    store: &(impl Display + ?Sized),
    key: &str,
    stream: impl Read,
    limit: u64,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limit + 1).read_to_end(&mut bytes).map_err(Problem::io(format!("read {key} in {store}")))?;
    if bytes.len() as u64 > limit {
        return Err(Problem::environment(
            Code::TooLarge,
            format!("{key} in {store} is larger than {limit} bytes"),
        ));
    }
    Ok(bytes)
}
