//! The maps by which electron-updater downloads only what has changed.

use std::io::{self, Read, Seek, SeekFrom, Write};

use flotilla_signing::{Counted, Digest, Progress};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Spool;

const MAX_EMBEDDED_BYTES: u64 = 64 << 20;

/// Only the shape of a blockmap. As a tree of values, it would take many times its size.
#[derive(Deserialize)]
struct EmbeddedMap {
    files: Vec<EmbeddedFile>,
}

#[derive(Deserialize)]
struct EmbeddedFile {
    #[serde(rename = "sizes")]
    _sizes: Vec<IgnoredAny>,
}

/// electron-builder appends a deflated blockmap to an AppImage, and then its length.
pub(super) fn embedded_size(spool: &Spool) -> Option<u64> {
    let mut file = spool.read();
    let mut length = [0; 4];
    file.seek(SeekFrom::End(-4)).and_then(|_| file.read_exact(&mut length)).ok()?;
    let size = u32::from_be_bytes(length);
    file.seek(SeekFrom::End(-4 - i64::from(size))).ok()?;
    let text = flate2::read::DeflateDecoder::new(file.take(size.into())).take(MAX_EMBEDDED_BYTES);
    let map: EmbeddedMap = serde_json::from_reader(io::BufReader::new(text)).ok()?;
    (!map.files.is_empty()).then_some(size.into())
}

/// The client only compares one of our maps with another, so the chunking is ours to choose, but
/// changing it costs every client one whole download.
pub(super) fn make(spool: &Spool, progress: &dyn Progress) -> io::Result<Vec<u8>> {
    progress.begin("making a blockmap", spool.size);
    let mut checksums = Vec::new();
    let mut sizes = Vec::new();
    for chunk in fastcdc::v2020::StreamCDC::new(Counted(spool.read(), progress), 8 << 10, 16 << 10, 32 << 10)
    {
        let chunk = chunk?;
        checksums.push(format!("{:.32}", Digest::of(&chunk.data)));
        sizes.push(chunk.length);
    }
    let map = json!({ "version": "2", "files": [{ "name": "file", "offset": 0, "checksums": checksums, "sizes": sizes }] });
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(map.to_string().as_bytes())?;
    gzip.finish()
}
