//! An object store in an S3 bucket: AWS, R2, MinIO, or any other that honours conditional writes.

mod client;
mod probe;
mod request;
mod upload;

use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use aws_sdk_s3::Client;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::primitives::ByteStream;
use bytes::{Buf, Bytes};
use flotilla_signing::{Digest, copy_hashed};
use flotilla_workflows::{Code, Problem, Result};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use tokio::runtime::Runtime;

use super::scratch::probe_key;
use super::{Headers, ObjectStore, Stat, Stream, Tag, Upload, Written, read_limited};
pub use client::Credentials;
use request::Refusal;

/// The user metadata in which `put` notes an object's digest. A multipart ETag says nothing of it.
const DIGEST: &str = "sha256";

pub(crate) struct Bucket {
    runtime: &'static Runtime,
    client: Client,
    name: String,
    prefix: String,
    is_probed: Mutex<bool>,
}

impl Bucket {
    pub(crate) fn connect(name: &str, prefix: &str, credentials: Credentials) -> Result<Self> {
        let runtime = client::runtime()?;
        let client = runtime.block_on(client::configure(credentials));
        Ok(Self {
            runtime,
            client,
            name: name.to_owned(),
            prefix: prefix.to_owned(),
            is_probed: Mutex::new(false),
        })
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    fn get(&self, key: &str, range: Option<Range<u64>>) -> Result<Option<(Body, Tag)>> {
        let range = range.map(|range| format!("bytes={}-{}", range.start, range.end.saturating_sub(1)));
        let request = self.client.get_object().bucket(&self.name).key(self.key(key)).set_range(range);
        let found =
            Refusal::unless_missing(self.read_request(request.send())).map_err(self.failed("read", key))?;
        Ok(found.map(|found| {
            let body = Body { runtime: self.runtime, stream: found.body, chunk: Bytes::new() };
            (body, Tag(found.e_tag.unwrap_or_default()))
        }))
    }

    fn head(&self, key: &str) -> Result<Option<HeadObjectOutput>> {
        let request = self.client.head_object().bucket(&self.name).key(self.key(key));
        Refusal::unless_missing(self.read_request(request.send())).map_err(self.failed("read", key))
    }

    /// Returns the object's new tag, or `None` if the condition did not hold.
    fn put_if(
        &self,
        key: &str,
        expected: Option<&Tag>,
        bytes: &[u8],
        headers: Headers,
    ) -> Result<Option<Tag>> {
        let request = || {
            let request = self.put_request(key, Bytes::copy_from_slice(bytes), headers);
            match expected {
                Some(tag) => request.if_match(&tag.0).send(),
                None => request.if_none_match("*").send(),
            }
        };
        match self.write_request(request) {
            Ok(written) => Ok(Some(Tag(written.e_tag.unwrap_or_default()))),
            Err(refusal) if refusal.is_failed_condition() => Ok(None),
            // A lock shows that the key is taken. It is no rival that a later try could outrun.
            Err(refusal) if refusal.is_locked() && expected.is_none() => Ok(None),
            Err(refusal) => Err(self.failed("write", key)(refusal)),
        }
    }

    fn remove(&self, key: &str) -> Result<()> {
        let request = || self.client.delete_object().bucket(&self.name).key(self.key(key)).send();
        Refusal::unless_missing(self.write_request(request)).map(drop).map_err(self.failed("delete", key))
    }
}

impl ObjectStore for Bucket {
    fn is_remote(&self) -> bool {
        true
    }

    fn prepare_to_write(&self) -> Result<()> {
        self.probe()
    }

    fn open(&self, key: &str, range: Option<Range<u64>>) -> Result<Option<Stream>> {
        Ok(self.get(key, range)?.map(|(body, _)| Box::new(body) as Stream))
    }

    fn read_tagged(&self, key: &str, limit: u64) -> Result<Option<(Vec<u8>, Tag)>> {
        self.get(key, None)?.map(|(body, tag)| Ok((read_limited(self, key, body, limit)?, tag))).transpose()
    }

    fn stat(&self, key: &str) -> Result<Option<Stat>> {
        Ok(self.head(key)?.map(|head| Stat {
            size: head.content_length.unwrap_or(0).unsigned_abs(),
            // What has no date must not look old enough to collect.
            modified: head
                .last_modified
                .and_then(|at| Timestamp::from_second(at.secs()).ok())
                .unwrap_or(Timestamp::MAX),
        }))
    }

    /// Every reply is dated, so it asks for an object that is not there.
    fn time(&self) -> Result<Timestamp> {
        let request = self.client.head_object().bucket(&self.name).key(self.key(&probe_key()));
        let refusal = self.runtime.block_on(request.send()).err();
        let date = refusal.as_ref().and_then(|refusal| refusal.raw_response()?.headers().get("date"));
        let time = date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        time.ok_or_else(|| Problem::environment(Code::Io, format!("{self} does not say what time it is")))
    }

    fn digest(&self, key: &str) -> Result<Option<Digest>> {
        let Some(head) = self.head(key)? else { return Ok(None) };
        let noted = head.metadata().and_then(|metadata| metadata.get(DIGEST)?.parse().ok());
        if noted.is_some() {
            return Ok(noted);
        }
        let Some((body, _)) = self.get(key, None)? else { return Ok(None) };
        let (digest, _) =
            copy_hashed(body, |_| Ok(())).map_err(Problem::io(format!("read {key} in {self}")))?;
        Ok(Some(digest))
    }

    fn list(&self, prefix: &str, after: &str) -> Result<Vec<String>> {
        let request = self.client.list_objects_v2().bucket(&self.name).prefix(self.key(prefix) + "/");
        let request = request.set_start_after((!after.is_empty()).then(|| self.key(after)));
        let mut pages = request.into_paginator().send();
        let mut keys = Vec::new();
        while let Some(page) = self.read_request(pages.try_next()).map_err(self.failed("list", prefix))? {
            keys.extend(
                page.contents()
                    .iter()
                    .filter_map(|object| object.key()?.strip_prefix(&self.prefix).map(str::to_owned)),
            );
        }
        Ok(keys)
    }

    fn write_if(&self, key: &str, expected: Option<&Tag>, bytes: &[u8], headers: Headers) -> Result<Written> {
        self.probe()?;
        Ok(if self.put_if(key, expected, bytes, headers)?.is_some() {
            Written::Yes
        } else {
            Written::Conflict
        })
    }

    fn put(&self, key: &str, upload: Upload) -> Result<()> {
        self.probe()?;
        self.upload(key, upload)
    }

    fn delete(&self, key: &str) -> Result<()> {
        self.probe()?;
        self.remove(key)
    }

    /// A write whose reply was lost may have arrived, so after any doubt the key is read.
    fn create(&self, key: &str, bytes: &[u8]) -> Result<Written> {
        let sent = self.write_if(key, None, bytes, Headers::PRIVATE);
        if sent == Ok(Written::Yes) {
            return sent;
        }
        let found = self.open(key, None).and_then(|stream| {
            let mut head = Vec::new();
            let read =
                stream.map(|stream| stream.take(bytes.len() as u64 + 1).read_to_end(&mut head)).transpose();
            Ok(read.map_err(Problem::io(format!("read {key} in {self}")))?.map(|_| head))
        });
        match (found, sent) {
            (Ok(Some(found)), _) if found == bytes => Ok(Written::Yes),
            (Ok(Some(_)), _) => Ok(Written::Conflict),
            (_, Err(cause)) | (Err(cause), _) => Err(cause),
            (Ok(None), Ok(_)) => Err(Problem::environment(
                Code::Io,
                format!("{self} says that {key} is taken, but does not hold it"),
            )),
        }
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.name, self.prefix.trim_end_matches('/'))
    }
}

/// The body of a reply, as a blocking stream.
struct Body {
    runtime: &'static Runtime,
    stream: ByteStream,
    chunk: Bytes,
}

impl Read for Body {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match self.runtime.block_on(self.stream.try_next())? {
                Some(chunk) => self.chunk = chunk,
                None => return Ok(0),
            }
        }
        (&mut self.chunk).reader().read(into)
    }
}
