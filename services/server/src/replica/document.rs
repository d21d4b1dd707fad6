//! The body of a feed as it is sent, plain or compressed.

use std::io::Write;
use std::sync::OnceLock;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use flotilla_feeds::Reply;
use flotilla_signing::Digest;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

/// A shorter body gains less than the headers cost.
const SMALLEST_COMPRESSED: usize = 256;
const MAX_COMPRESSED_BYTES: u64 = 16 << 20;

pub(crate) struct Form {
    pub(crate) body: Bytes,
    /// It is made from the contents alone, so that every replica gives the same one.
    pub(crate) tag: String,
}

pub(crate) struct Document {
    digest: Digest,
    pub(crate) plain: Form,
    gzipped: OnceLock<Option<Form>>,
    pub(crate) cookies: Vec<String>,
}

impl Document {
    pub(crate) fn new(Reply { body, mut cookies, .. }: Reply) -> Self {
        cookies.retain(|cookie| !cookie.contains(char::is_control));
        let digest = Digest::of(&body);
        let plain = Form { tag: format!("\"{digest}\""), body: body.into_bytes().into_boxed_slice().into() };
        Self { digest, plain, gzipped: OnceLock::new(), cookies }
    }

    pub(crate) fn is_worth_compressing(&self) -> bool {
        self.plain.body.len() >= SMALLEST_COMPRESSED
    }

    /// What [`Document::gzipped`] has returned.
    pub(crate) fn known_gzipped(&self) -> Option<&Form> {
        self.gzipped.get()?.as_ref()
    }

    pub(crate) fn gzipped(&self, all: &Compressed) -> Option<&Form> {
        let compress = || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&self.plain.body)?;
            std::io::Result::Ok(Bytes::from(encoder.finish()?.into_boxed_slice()))
        };
        let form = || {
            let body = all.0.get_or_insert_with(&self.digest, compress).ok()?;
            Some(Form { body, tag: format!("\"{}-gzip\"", self.digest) })
        };
        self.gzipped.get_or_init(form).as_ref()
    }
}

#[derive(Clone)]
struct ByLength;

impl Weighter<Digest, Bytes> for ByLength {
    fn weight(&self, _: &Digest, body: &Bytes) -> u64 {
        128 + body.len() as u64
    }
}

/// The compressed bodies of one state. Many kinds of poll get the same body, which is compressed only once.
pub(crate) struct Compressed(Cache<Digest, Bytes, ByLength>);

impl Compressed {
    pub(crate) fn new() -> Self {
        Self(Cache::with_weighter(1024, MAX_COMPRESSED_BYTES, ByLength))
    }
}
