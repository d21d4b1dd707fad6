//! The check of how long caches may keep a feed.

use std::time::Duration;

use reqwest::header::{AGE, HeaderMap};

use super::finding::{Findings, Severity, some};

/// What Flotilla asks caches for.
const FEED_AGE: Duration = Duration::from_secs(30);
/// What some static hosts impose, and nobody can change.
pub(super) const TOLERATED_AGE: Duration = Duration::from_secs(600);
pub(super) const FEED_CACHE_FIX: &str =
    "have the web server or the CDN send Cache-Control as Flotilla does, with max-age=30";
/// A CDN obeys these in the place of `Cache-Control`.
const CDN_HEADERS: [&str; 2] = ["cdn-cache-control", "surrogate-control"];

/// The value of one directive of a header, which is empty if it has none.
fn directive<'a>(headers: &'a HeaderMap, header: &str, name: &str) -> Option<&'a str> {
    let all = headers.get_all(header).iter().filter_map(|value| value.to_str().ok());
    all.flat_map(|value| value.split(',')).find_map(|one| {
        let (own, value) = one.split_once('=').unwrap_or((one, ""));
        own.trim().eq_ignore_ascii_case(name).then(|| value.trim().trim_matches('"'))
    })
}

pub(super) fn is_for_one_client(headers: &HeaderMap) -> bool {
    directive(headers, "cache-control", "private").is_some()
}

fn lifetime_by(headers: &HeaderMap, header: &str) -> Option<Duration> {
    if ["no-cache", "no-store"].iter().any(|name| directive(headers, header, name) == Some("")) {
        return Some(Duration::ZERO);
    }
    let seconds = |name| directive(headers, header, name)?.parse::<u64>().ok();
    let fresh = seconds("max-age")?.max(seconds("s-maxage").unwrap_or(0));
    Some(Duration::from_secs(fresh.saturating_add(seconds("stale-while-revalidate").unwrap_or(0))))
}

/// For how long a cache may keep an answer. `None` if the headers leave that to the cache.
pub(super) fn lifetime(headers: &HeaderMap) -> Option<Duration> {
    let usual = lifetime_by(headers, "cache-control")?;
    CDN_HEADERS.iter().filter_map(|header| lifetime_by(headers, header)).chain([usual]).max()
}

pub(super) fn caching<'a>(answered: impl Iterator<Item = (&'a str, &'a HeaderMap)>) -> Findings {
    let mut found = Findings::of("caching");
    let answered = Vec::from_iter(answered);
    let those = |holds: &dyn Fn(&HeaderMap) -> bool| {
        Vec::from_iter(answered.iter().filter(|(_, headers)| holds(headers)).map(|(path, _)| *path))
    };
    let unbounded = those(&|headers| lifetime(headers).is_none());
    if !unbounded.is_empty() {
        let message = format!("nothing limits how long a cache keeps {}, or hides a halt", some(&unbounded));
        found.add(Severity::Fault, message, FEED_CACHE_FIX);
    }
    let longest = answered.iter().filter_map(|(_, headers)| lifetime(headers)).max().unwrap_or_default();
    if longest > FEED_AGE {
        let paths = some(&those(&|headers| lifetime(headers) > Some(FEED_AGE)));
        let message = format!("a cache may keep {paths} for {} seconds after a halt", longest.as_secs());
        found.add(
            if longest > TOLERATED_AGE { Severity::Fault } else { Severity::Warning },
            message,
            FEED_CACHE_FIX,
        );
    }
    let shared = those(&|headers| is_for_one_client(headers) && age(headers) > 0);
    if !shared.is_empty() {
        let message = format!("a cache hands one client's answer to others: {}", some(&shared));
        found.add(Severity::Fault, message, "have the proxy or the CDN keep no reply that is marked private");
    }
    if answered.is_empty() { found } else { found.or_ok("no cache may keep a feed for more than 30 seconds") }
}

fn age(headers: &HeaderMap) -> u64 {
    headers.get(AGE).and_then(|age| age.to_str().ok()?.parse().ok()).unwrap_or(0)
}
