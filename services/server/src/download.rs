//! Sending a promoted file, whole or in part.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flotilla_feeds::{Artifact, FILE_CACHE};
use flotilla_store::{Blobs, Stream};
use flotilla_workflows::Problem;
use headers::{AcceptRanges, ContentLength, ContentRange, ETag, HeaderMapExt, IfNoneMatch, IfRange};
use tokio::task::spawn_blocking;

use crate::error::Failure;

/// What electron-updater asks for at most.
const MAX_RANGES: usize = 1000;
/// A download holds one chunk in memory, so chunks shrink as downloads grow in number.
const CHUNK_BYTES: std::ops::RangeInclusive<usize> = 32 << 10..=512 << 10;
const SHARED_BYTES: usize = 32 << 20;

/// Each download under way holds a clone.
static DOWNLOADS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

pub(crate) fn is_unchanged(request: &HeaderMap, etag: Option<&ETag>) -> bool {
    request
        .typed_get::<IfNoneMatch>()
        .zip(etag)
        .is_some_and(|(condition, etag)| !condition.precondition_passes(etag))
}

pub(crate) fn set_caching(response: &mut Response, etag: Option<ETag>, cache: &'static str) {
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static(cache));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if let Some(etag) = etag {
        headers.typed_insert(etag);
    }
}

enum Wanted {
    Whole,
    Part(Range<u64>),
    /// In the order asked for, and never merged: electron-updater goes by position alone.
    Parts(Vec<Range<u64>>),
    Unsatisfiable,
}

/// HTTP lets a server answer a range that it does not understand with the whole file.
fn wanted(request: &HeaderMap, etag: Option<&ETag>, size: u64) -> Wanted {
    let is_other_file =
        request.typed_get::<IfRange>().is_some_and(|condition| condition.is_modified(etag, None));
    let text = request.get(header::RANGE).and_then(|value| value.to_str().ok()).filter(|_| !is_other_file);
    let parsed = text
        .and_then(|text| http_range_header::parse_range_header(text).ok())
        .filter(|ranges| (1..=MAX_RANGES).contains(&ranges.len()));
    let Some(parsed) = parsed else { return Wanted::Whole };
    let ranges = Vec::from_iter(
        parsed.validate(size).into_iter().flatten().map(|range| *range.start()..range.end() + 1),
    );
    match &ranges[..] {
        [] if parsed.len() == 1 => Wanted::Unsatisfiable,
        [range] => Wanted::Part(range.clone()),
        [_, _, ..] if ranges.iter().map(|range| range.end - range.start).sum::<u64>() <= size => {
            Wanted::Parts(ranges)
        }
        _ => Wanted::Whole,
    }
}

pub(crate) async fn send(
    blobs: &Blobs,
    artifact: &Artifact,
    method: &Method,
    request: &HeaderMap,
) -> Result<Response, Failure> {
    let (etag, size) = (format!("\"{}\"", artifact.sha256).parse::<ETag>().ok(), artifact.size);
    let mut response = [(header::CONTENT_TYPE, artifact.content_type)].into_response();
    response.headers_mut().typed_insert(AcceptRanges::bytes());
    let range = match wanted(request, etag.as_ref(), size) {
        _ if is_unchanged(request, etag.as_ref()) => {
            response = StatusCode::NOT_MODIFIED.into_response();
            None
        }
        Wanted::Unsatisfiable => {
            let mut response = StatusCode::RANGE_NOT_SATISFIABLE.into_response();
            response.headers_mut().typed_insert(ContentRange::unsatisfied_bytes(size));
            return Ok(response);
        }
        Wanted::Part(range) => {
            *response.status_mut() = StatusCode::PARTIAL_CONTENT;
            if let Ok(part) = ContentRange::bytes(range.clone(), size) {
                response.headers_mut().typed_insert(part);
            }
            Some(range)
        }
        Wanted::Parts(ranges) => {
            response = multipart(blobs, artifact, ranges);
            None
        }
        Wanted::Whole => Some(0..size),
    };
    if let Some(range) = range {
        response.headers_mut().typed_insert(ContentLength(range.end - range.start));
        let (blobs, digest, is_head) = (blobs.clone(), artifact.sha256, method == Method::HEAD);
        let open = move || match is_head {
            true => blobs.expect(digest, size).map(|()| Body::empty()),
            false => blobs.open(digest, Some(range)).map(body),
        };
        let opened = spawn_blocking(open).await.map_err(Problem::io("open a blob")).flatten();
        *response.body_mut() = opened.map_err(|cause| Failure::unavailable(&cause))?;
    }
    set_caching(&mut response, etag, FILE_CACHE);
    Ok(response)
}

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

fn multipart(blobs: &Blobs, artifact: &Artifact, ranges: Vec<Range<u64>>) -> Response {
    // No file can hold its own digest.
    let Artifact { sha256: boundary, size, content_type, .. } = *artifact;
    let (mut pieces, mut length) = (VecDeque::<Stream>::new(), 0);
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
fn body(stream: Stream) -> Body {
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
