//! The headers that tell caches what they may keep.

use axum::http::{HeaderMap, HeaderValue, header};

pub(crate) const FEED: HeaderValue = HeaderValue::from_static(flotilla_feeds::FEED_CACHE);
pub(crate) const FILE: HeaderValue = HeaderValue::from_static(flotilla_feeds::FILE_CACHE);
/// For an answer made for one client.
pub(crate) const PRIVATE: &str = "private, no-cache";

/// Whether the client says that it has what `tag` stands for. A proxy may have made the tag weak.
pub(crate) fn is_unchanged<'a>(if_none_match: impl Iterator<Item = &'a str>, tag: &str) -> bool {
    let mut tags = if_none_match.flat_map(|line| line.split(',')).map(str::trim);
    tags.any(|held| held == "*" || held.trim_start_matches("W/") == tag)
}

pub(crate) fn set(headers: &mut HeaderMap, cache: HeaderValue, tag: Option<HeaderValue>) {
    headers.insert(header::CACHE_CONTROL, cache);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
    if let Some(tag) = tag {
        headers.insert(header::ETAG, tag);
    }
}
