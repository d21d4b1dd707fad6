//! The check that a promoted file, and its link, can be fetched.

use flotilla_feeds::{Site, url_of};
use flotilla_net::reason;
use flotilla_workflows::BaseUrl;
use headers::{ContentRange, HeaderMapExt};
use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::RANGE;

use super::address::PATIENCE;
use super::caching::{FEED_CACHE_FIX, TOLERATED_AGE, lifetime};
use super::finding::{Findings, Severity};
use crate::http::{http_client, public_client};

/// An alias leads to whatever is newest, so a cache must treat it as a feed.
fn check_alias(base_url: &BaseUrl, path: &str, found: &mut Findings) {
    let Ok(client) = http_client(base_url.transit()) else { return };
    let url = url_of(base_url, path);
    match client.get(&url).header(RANGE, "bytes=0-0").send().and_then(Response::error_for_status) {
        Err(error) => {
            let fix = "let the web server follow links under /download/; then run: flotilla publish";
            found.add(Severity::Fault, format!("{url} cannot be read: {}", reason(error)), fix);
        }
        Ok(response) if lifetime(response.headers()).is_none_or(|age| age > TOLERATED_AGE) => {
            found.add(Severity::Fault, format!("a cache may keep {url} long after a halt"), FEED_CACHE_FIX);
        }
        Ok(_) => {}
    }
}

pub(super) fn downloads(site: &Site) -> Findings {
    let mut found = Findings::of("downloads");
    let Some((alias, file)) = site.aliases().into_iter().find(|(_, file)| file.is_stored && file.size > 1)
    else {
        return found;
    };
    check_alias(site.base_url(), &alias, &mut found);
    let url = &file.url;
    let ask = |client: reqwest::blocking::Client| client.get(url).header(RANGE, "bytes=0-0").send();
    let size = |response: &Response| match response.status() {
        StatusCode::PARTIAL_CONTENT => response.headers().typed_get::<ContentRange>()?.bytes_len(),
        _ => response.content_length(),
    };
    let fix = "let the proxy or the CDN reach that path; then run: flotilla verify";
    match public_client(url, PATIENCE).and_then(ask).and_then(Response::error_for_status) {
        Err(error) => found.add(Severity::Fault, format!("{url} cannot be read: {}", reason(error)), fix),
        Ok(response) if size(&response).is_some_and(|size| size != file.size) => {
            found.add(Severity::Fault, format!("{url} is not the {} bytes that were staged", file.size), fix);
        }
        Ok(response) if response.status() != StatusCode::PARTIAL_CONTENT => found.add(
            Severity::Warning,
            format!("{url} ignores Range, so a download that breaks off starts again"),
            "have the proxy or the CDN pass that header on",
        ),
        Ok(response) if lifetime(response.headers()).is_none_or(|age| age < TOLERATED_AGE) => found.add(
            Severity::Warning,
            format!("no cache keeps {url} for long, though it never changes"),
            "have the web server or the CDN send Cache-Control as Flotilla does, with immutable",
        ),
        Ok(_) => found.ok(format!("{url} has its size, takes ranges, and may be cached")),
    }
    found
}
