//! Sending a promoted file, whole or in part.

mod body;
mod ranges;

use self::body::{body, multipart};
use self::ranges::{Wanted, wanted};
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flotilla_feeds::Artifact;
use flotilla_store::Blobs;
use flotilla_workflows::Problem;
use headers::{AcceptRanges, ContentLength, ContentRange, HeaderMapExt};
use tokio::task::spawn_blocking;

use crate::caching;
use crate::error::Failure;

pub(crate) async fn send(
    blobs: &Blobs,
    artifact: &Artifact,
    method: &Method,
    request: &HeaderMap,
) -> Result<Response, Failure> {
    let etag = format!("\"{}\"", artifact.sha256);
    let size = artifact.size;
    let tag = HeaderValue::from_str(&etag).ok();
    let mut response = [(header::CONTENT_TYPE, artifact.content_type)].into_response();
    response.headers_mut().typed_insert(AcceptRanges::bytes());
    let range = match wanted(request, etag.parse().ok().as_ref(), size) {
        _ if tag.as_ref().is_some_and(|tag| caching::is_unchanged(request, tag)) => {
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
        let blobs = blobs.clone();
        let digest = artifact.sha256;
        let is_head = method == Method::HEAD;
        let open = move || match is_head {
            true => blobs.expect(digest, size).map(|()| Body::empty()),
            false => blobs.open(digest, Some(range)).map(body),
        };
        let opened = spawn_blocking(open).await.map_err(Problem::io("open a blob")).flatten();
        *response.body_mut() = opened.map_err(|cause| Failure::unavailable(&cause))?;
    }
    caching::set(response.headers_mut(), caching::FILE, tag);
    Ok(response)
}
