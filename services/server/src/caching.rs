//! The headers that tell caches what they may keep.

use axum::http::{HeaderMap, HeaderValue, header};
use headers::{HeaderMapExt, IfNoneMatch};

pub(crate) const FEED: HeaderValue = HeaderValue::from_static(flotilla_feeds::FEED_CACHE);
pub(crate) const FILE: HeaderValue = HeaderValue::from_static(flotilla_feeds::FILE_CACHE);
/// For an answer made for one client.
pub(crate) const PRIVATE: HeaderValue = HeaderValue::from_static("private, no-cache");

pub(crate) fn is_unchanged(request: &HeaderMap, tag: &HeaderValue) -> bool {
    let matches =
        |condition: IfNoneMatch| Some(!condition.precondition_passes(&tag.to_str().ok()?.parse().ok()?));
    request.typed_get().and_then(matches).unwrap_or(false)
}

pub(crate) fn set(headers: &mut HeaderMap, cache: HeaderValue, tag: Option<HeaderValue>) {
    headers.insert(header::CACHE_CONTROL, cache);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
    if let Some(tag) = tag {
        headers.insert(header::ETAG, tag);
    }
}
