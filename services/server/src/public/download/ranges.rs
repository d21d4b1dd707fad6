//! Which bytes of a file a request asks for.

use std::ops::Range;

use axum::http::{HeaderMap, header};
use headers::{ETag, HeaderMapExt, IfRange};

/// What electron-updater asks for at most.
const MAX_RANGES: usize = 1000;

pub(super) enum Wanted {
    Whole,
    Part(Range<u64>),
    /// In the order asked for, and never merged: electron-updater goes by position alone.
    Parts(Vec<Range<u64>>),
    Unsatisfiable,
}

/// HTTP lets a server answer a range that it does not understand with the whole file.
pub(super) fn wanted(request: &HeaderMap, etag: Option<&ETag>, size: u64) -> Wanted {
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
