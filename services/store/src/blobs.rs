//! Files, kept under their SHA-256.

use std::io::Read;
use std::ops::Range;

use flotilla_signing::Digest;
use flotilla_workflows::{Code, Problem, Result};

use crate::backend::{Headers, Stat, Store, Stream, Upload};

pub(crate) const FOLDER: &str = "blobs/sha256";

#[derive(Clone)]
pub struct Blobs(Store);

pub(crate) fn key(digest: Digest) -> String {
    format!("{FOLDER}/{digest}")
}

fn missing(digest: Digest) -> Problem {
    Problem::environment(
        Code::BlobMissing,
        format!("{} is missing from the store, or has the wrong size", key(digest)),
    )
    .hint("stage the same file again, or with a backup, run: flotilla repair --from BACKUP")
}

impl Blobs {
    pub fn new(store: Store) -> Self {
        Self(store)
    }

    /// The caller vouches that `from` has this digest.
    pub fn put(&self, digest: Digest, from: &mut dyn Read, size: u64) -> Result<()> {
        self.0.put(&key(digest), Upload { from, size, sha256: digest, headers: Headers::PRIVATE })
    }

    pub fn put_texts(&self, texts: &[String]) -> Result<()> {
        let put = |text: &String| self.put(Digest::of(text), &mut text.as_bytes(), text.len() as u64);
        self.0.each_upload(texts, put).into_iter().collect()
    }

    pub fn list(&self) -> Result<Vec<Digest>> {
        Ok(self.0.list(FOLDER, "")?.iter().filter_map(|key| key.rsplit('/').next()?.parse().ok()).collect())
    }

    pub fn stat(&self, digest: Digest) -> Result<Option<Stat>> {
        self.0.stat(&key(digest))
    }

    pub fn delete(&self, digest: Digest) -> Result<()> {
        self.0.delete(&key(digest))
    }

    pub fn open(&self, digest: Digest, range: Option<Range<u64>>) -> Result<Stream> {
        self.0.open(&key(digest), range)?.ok_or_else(|| missing(digest))
    }

    /// The blob as a file, if the store is a folder.
    pub fn open_local(&self, digest: Digest) -> Result<Option<std::fs::File>> {
        let opened = self.0.local_path(&key(digest)).map(std::fs::File::open).transpose();
        opened.map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => missing(digest),
            _ => Problem::io(format!("read the blob {digest}"))(cause),
        })
    }

    /// Fails unless the blob is there with this size. It reads none of it.
    pub fn expect(&self, digest: Digest, size: u64) -> Result<()> {
        self.stat(digest)?.filter(|stat| stat.size == size).map(drop).ok_or_else(|| missing(digest))
    }
}
