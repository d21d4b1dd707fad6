//! Blobs as the bodies of replies.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flotilla_feeds::Artifact;
use flotilla_store::{Blobs, Stream};
use tokio::task::spawn_blocking;

/// A download holds one chunk in memory, so chunks shrink as downloads grow in number.
const CHUNK_BYTES: std::ops::RangeInclusive<usize> = 32 << 10..=512 << 10;
const SHARED_BYTES: usize = 32 << 20;

/// Each download under way holds a clone.
static DOWNLOADS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

/// A range of a blob that is opened only when it is first read.
struct Later {
    open: Box<dyn Fn() -> flotilla_workflows::Result<Stream> + Send>,
    stream: Option<Stream>,
}

impl Read for Later {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match &mut self.stream {
            Some(stream) => stream.read(into),
            None => self.stream.insert((self.open)().map_err(io::Error::other)?).read(into),
        }
    }
}

/// Reads its streams one after another, and lets go of each at its end.
struct Sequence(VecDeque<Stream>);

impl Read for Sequence {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(first) = self.0.front_mut() {
            match first.read(into)? {
                0 if !into.is_empty() => drop(self.0.pop_front()),
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}

pub(super) fn multipart(blobs: &Blobs, artifact: &Artifact, ranges: Vec<Range<u64>>) -> Response {
    // No file can hold its own digest.
    let Artifact { sha256: boundary, size, content_type, .. } = *artifact;
    let mut pieces = VecDeque::<Stream>::new();
    let mut length = 0;
    for range in ranges {
        let lead = if pieces.is_empty() { "" } else { "\r\n" };
        let head = format!(
            "{lead}--{boundary}\r\nContent-Type: {content_type}\r\nContent-Range: bytes {}-{}/{size}\r\n\r\n",
            range.start,
            range.end - 1
        );
        length += head.len() as u64 + range.end - range.start;
        let blobs = blobs.clone();
        pieces.push_back(Box::new(io::Cursor::new(head)));
        pieces.push_back(Box::new(Later {
            open: Box::new(move || blobs.open(boundary, Some(range.clone()))),
            stream: None,
        }));
    }
    let tail = format!("\r\n--{boundary}--\r\n");
    let headers = [
        (header::CONTENT_TYPE, format!("multipart/byteranges; boundary={boundary}")),
        (header::CONTENT_LENGTH, (length + tail.len() as u64).to_string()),
    ];
    pieces.push_back(Box::new(io::Cursor::new(tail)));
    (StatusCode::PARTIAL_CONTENT, headers, body(Box::new(Sequence(pieces)))).into_response()
}

/// Reads a chunk only when the client is ready for it, so a slow client holds no thread.
pub(crate) fn body(stream: Stream) -> Body {
    Body::from_stream(futures_util::stream::try_unfold(
        (stream, Arc::clone(&DOWNLOADS)),
        |(mut stream, count)| async {
            let read = move || {
                let size = (SHARED_BYTES / Arc::strong_count(&count))
                    .clamp(*CHUNK_BYTES.start(), *CHUNK_BYTES.end());
                let mut chunk = Vec::with_capacity(size);
                stream.by_ref().take(size as u64).read_to_end(&mut chunk)?;
                io::Result::Ok((!chunk.is_empty()).then(|| (Bytes::from(chunk), (stream, count))))
            };
            spawn_blocking(read).await?
        },
    ))
}
