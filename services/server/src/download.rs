//! Sending a promoted file, whole or in part.

use std::io::{self, Read};
use std::ops::Range;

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
use crate::view::etag;

const CHUNK_BYTES: u64 = 256 * 1024;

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
    Unsatisfiable,
}

/// HTTP lets a server answer a range that it does not understand with the whole file.
fn wanted(request: &HeaderMap, etag: Option<&ETag>, size: u64) -> Wanted {
    let is_other_file =
        request.typed_get::<IfRange>().is_some_and(|condition| condition.is_modified(etag, None));
    let text = request.get(header::RANGE).and_then(|value| value.to_str().ok()).filter(|_| !is_other_file);
    let parsed = text
        .and_then(|text| http_range_header::parse_range_header(text).ok())
        .filter(|ranges| ranges.len() == 1);
    match parsed.map(|ranges| ranges.validate(size).ok()?.pop()) {
        None => Wanted::Whole,
        Some(Some(range)) => Wanted::Part(*range.start()..range.end() + 1),
        Some(None) => Wanted::Unsatisfiable,
    }
}

pub(crate) async fn send(
    blobs: &Blobs,
    artifact: &Artifact,
    method: &Method,
    request: &HeaderMap,
) -> Result<Response, Failure> {
    let (etag, size) = (etag(artifact.sha256), artifact.size);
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

/// Reads a chunk only when the client is ready for it, so a slow client holds no thread.
fn body(stream: Stream) -> Body {
    Body::from_stream(futures_util::stream::try_unfold(stream, |mut stream| async {
        let read = move || {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            stream.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            io::Result::Ok((!chunk.is_empty()).then(|| (Bytes::from(chunk), stream)))
        };
        spawn_blocking(read).await?
    }))
}
