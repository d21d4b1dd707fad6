//! SHA-256, which names every blob and chains the ledger.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use aws_lc_rs::digest::{Context, SHA256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::error::Error;

const CHUNK_BYTES: usize = 256 * 1024;
/// Up to this many, a thread costs more than it saves.
const SHORT_CHUNKS: usize = 16;

/// A SHA-256 digest, written in lower-case hex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 32]);

/// The digest that Velopack checks where a feed gives no other, in capitals as it writes it.
pub fn sha1_hex(from: impl Read) -> io::Result<String> {
    let mut hash = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA1_FOR_LEGACY_USE_ONLY);
    copy_hashed(from, |chunk| {
        hash.update(chunk);
        Ok(())
    })?;
    Ok(hex::encode_upper(hash.finish()))
}

/// The digest that electron-updater checks.
pub fn sha512_base64(from: impl Read) -> io::Result<String> {
    let mut hash = crate::sha512::Sha512::new();
    copy_hashed(from, |chunk| {
        hash.update(chunk);
        Ok(())
    })?;
    Ok(base64::Engine::encode(&base64::engine::general_purpose::STANDARD, hash.finalize()))
}

impl Digest {
    /// All zeros. It stands where an imported file has never been read.
    pub const UNKNOWN: Self = Self([0; 32]);

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Streams go to AWS-LC, which is dearer to start, but faster on a processor without SHA instructions.
    fn finish(hash: Context) -> Self {
        let digest = hash.finish();
        Self(std::array::from_fn(|index| digest.as_ref()[index]))
    }

    /// The first eight bytes, big-endian.
    pub fn leading_u64(&self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|index| self.0[index]))
    }

    pub(crate) fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

/// Passes a stream to `sink` in chunks, and returns the digest and size of exactly what was passed.
/// A long stream is hashed on a second thread.
pub fn copy_hashed(
    mut from: impl Read,
    mut sink: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<(Digest, u64)> {
    let mut hash = Context::new(&SHA256);
    let mut size = 0;
    let mut next = || {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        from.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
        size += chunk.len() as u64;
        (!chunk.is_empty()).then(|| sink(&chunk).map(|()| chunk)).transpose()
    };
    let mut chunks = std::iter::from_fn(|| next().transpose()).fuse().peekable();
    chunks.by_ref().take(SHORT_CHUNKS).try_for_each(|chunk| chunk.map(|chunk| hash.update(&chunk)))?;
    if chunks.peek().is_some() {
        let (sender, receiver) = std::sync::mpsc::sync_channel::<Vec<u8>>(4);
        std::thread::scope(|scope| {
            std::thread::Builder::new()
                .spawn_scoped(scope, || receiver.into_iter().for_each(|chunk| hash.update(&chunk)))?;
            chunks.try_for_each(move |chunk| sender.send(chunk?).map_err(io::Error::other))
        })?;
    }
    Ok((Digest::finish(hash), size))
}

/// A stream that hashes what is read from it.
pub struct Hashed<R> {
    stream: R,
    hash: Context,
}

impl<R: Read> Hashed<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, hash: Context::new(&SHA256) }
    }

    /// Of what has been read so far.
    pub fn digest(&self) -> Digest {
        Digest::finish(self.hash.clone())
    }
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.stream.read(into).inspect(|count| self.hash.update(&into[..*count]))
    }
}

/// A stream that fails, instead of ending, unless it had the expected digest.
pub struct Checked<R> {
    stream: Hashed<R>,
    expected: Digest,
}

impl<R: Read> Checked<R> {
    pub fn new(stream: R, expected: Digest) -> Self {
        Self { stream: Hashed::new(stream), expected }
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(into)?;
        if count == 0 && !into.is_empty() && self.stream.digest() != self.expected {
            return Err(io::Error::other(format!("the source does not have the SHA-256 {}", self.expected)));
        }
        Ok(count)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [0; 64];
        hex::encode_to_slice(self.0, &mut digits).map_err(|_| fmt::Error)?;
        f.pad(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut bytes = [0; 32];
        let text = text.trim();
        hex::decode_to_slice(text.strip_prefix("sha256:").unwrap_or(text), &mut bytes)
            .map_err(|_| Error::malformed("a SHA-256 digest is 64 hex digits"))?;
        Ok(Self(bytes))
    }
}

/// Lets serde store a type through its `Display` and `FromStr`.
macro_rules! string_conversions {
    ($type:ty) => {
        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $type {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }
    };
}

pub(crate) use string_conversions;

string_conversions!(Digest);
