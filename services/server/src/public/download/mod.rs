//! Sending a promoted file, whole or in part.

pub(crate) mod body;
mod ranges;

use self::body::{body, multipart};
use self::ranges::{Wanted, wanted};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::IntoResponse;
use flotilla_feeds::Artifact;
use flotilla_store::Blobs;
use flotilla_workflows::Problem;
use headers::{AcceptRanges, ContentLength, ContentRange, HeaderMapExt};
use tokio::task::spawn_blocking;

use super::finished::Reply;
use crate::caching;
use crate::error::Failure;

pub(super) async fn send(
    blobs: &Blobs,
    artifact: &Artifact,
    is_head: bool,
    request: &HeaderMap,
) -> Result<Reply, Failure> {
    let etag = format!("\"{}\"", artifact.sha256);
    let size = artifact.size;
    let tag = HeaderValue::from_str(&etag).ok();
    let mut response = [(header::CONTENT_TYPE, artifact.content_type)].into_response();
    response.headers_mut().typed_insert(AcceptRanges::bytes());
    let held = request.get_all(header::IF_NONE_MATCH).iter().filter_map(|value| value.to_str().ok());
    let is_unchanged = caching::is_unchanged(held, &etag);
    let range = match wanted(request, etag.parse().ok().as_ref(), size) {
        _ if is_unchanged => {
            response = StatusCode::NOT_MODIFIED.into_response();
            None
        }
        Wanted::Unsatisfiable => {
            let mut response = StatusCode::RANGE_NOT_SATISFIABLE.into_response();
            response.headers_mut().typed_insert(ContentRange::unsatisfied_bytes(size));
            return Ok(Reply::Response(response));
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
    caching::set(response.headers_mut(), caching::FILE, tag);
    let Some(range) = range else { return Ok(Reply::Response(response)) };
    response.headers_mut().typed_insert(ContentLength(range.end - range.start));
    let blobs = blobs.clone();
    let digest = artifact.sha256;
    let open = move || {
        if is_head {
            return blobs.expect(digest, size).map(|()| Reply::Response(response));
        }
        #[cfg(target_os = "linux")]
        if let Some(file) = blobs.open_local(digest)? {
            return Ok(Reply::File(response, file, range));
        }
        *response.body_mut() = body(blobs.open(digest, Some(range))?);
        Ok(Reply::Response(response))
    };
    let opened = spawn_blocking(open).await.map_err(Problem::io("open a blob")).flatten();
    opened.map_err(|cause| Failure::unavailable(&cause))
}
