//! The checks that ask the public addresses, as a client or a browser would.

use std::time::Duration;

use flotilla_compat::listed;
use flotilla_feeds::{Site, url_of};
use flotilla_net::{certificate_hint, no_client, reason};
use flotilla_workflows::{BaseUrl, Config, Transit};
use headers::{CacheControl, ContentRange, HeaderMapExt};
use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::{AGE, HeaderMap, RANGE};
use reqwest::tls::TlsInfo;

use super::finding::{Findings, Severity};
use crate::certificate::{certificate_expiry, read_certificate};
use crate::control::Control;
use crate::http::{get_public, http_client, public_client};
use crate::reports::served::{Seen, ServedFeed, served_feeds};
use crate::text::read_limited;

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_FEEDS: usize = 64;
const SHOWN_PATHS: usize = 3;
/// What Flotilla asks caches for.
const FEED_AGE: Duration = Duration::from_secs(30);
/// What some static hosts impose, and nobody can change.
const TOLERATED_AGE: Duration = Duration::from_secs(600);
const FEED_CACHE_FIX: &str =
    "have the web server or the CDN send Cache-Control as Flotilla does, with max-age=30";

/// Also returns whether `base_url` answers at all.
pub(super) fn tls(config: &Config, now: Timestamp) -> (Findings, bool) {
    let mut found = Findings::of("tls");
    let is_reached = check_address("base_url", &config.base_url, now, &mut found);
    if let Some(sign_on) = &config.sign_on {
        check_address("console_url", &sign_on.console_url, now, &mut found);
    }
    (found, is_reached)
}

fn check_address(setting: &str, url: &BaseUrl, now: Timestamp, found: &mut Findings) -> bool {
    let set_it = format!("set {setting} to the real https address, and run: flotilla apply");
    if url.is_example() {
        found.add(Severity::Fault, format!("{setting} is {url}, which is only an example"), set_it);
        return false;
    }
    let address = format!("{url}/readyz");
    let client = match public_client(&address, PATIENCE).map_err(no_client) {
        Ok(client) => client,
        Err(problem) => {
            found.problem(&problem, "check this machine");
            return false;
        }
    };
    let response = match client.get(&address).send() {
        Ok(response) => response,
        Err(error) => {
            let fix = certificate_hint(&error)
                .unwrap_or_else(|| "start the server, or correct its name, its port or its proxy".to_owned());
            found.add(Severity::Fault, format!("{url} cannot be asked: {}", reason(error)), fix);
            return false;
        }
    };
    let certificate = response.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
    match certificate.and_then(read_certificate).map(|certificate| certificate_expiry(&certificate, now)) {
        Some(expiry) => match &expiry.warning {
            Some(warning) => found.sentence(Severity::Warning, warning, "renew it"),
            None => found.ok(format!("{url} has a trusted certificate, until {:.0}", expiry.at)),
        },
        None if url.transit() == Transit::Loopback => {
            found.add(Severity::Warning, format!("{url} is reached only from this machine"), set_it);
        }
        None => {
            let message = format!("{url} is plain http, so anyone on the way can hide or replay releases");
            found.add(Severity::Fault, message, set_it);
        }
    }
    true
}

/// The checks `feeds`, `caching` and `downloads`.
pub(super) fn feeds(control: &Control) -> Vec<Findings> {
    let mut found = Findings::of("feeds");
    let site = match Site::new(control.state()) {
        Ok(site) => site,
        Err(problem) => {
            found.problem(&problem, "run: flotilla verify");
            return vec![found];
        }
    };
    let expected = [site.tuf_documents(1), site.main_static_feeds()].concat();
    // The last channel has the most clients, so its feeds come first.
    let channels = control.state().main_channels();
    let feeds = channels.iter().rev().flat_map(|channel| site.feeds_on(channel.as_str()));
    let feeds = feeds.filter(|feed| !feed.is_for_one_version()).map(|feed| feed.path.as_str());
    let timestamp = control.state().config().tuf.enabled.then_some("/tuf/timestamp.json");
    let paths = Vec::from_iter(timestamp.into_iter().chain(feeds).take(MOST_FEEDS));
    let served = Vec::from_iter(paths.iter().copied().zip(served_feeds(site.base_url(), &paths, &expected)));

    check_newest(&served, &mut found);
    check_readiness(&site, &mut found);
    let found = found
        .or_ok(format!("every feed that was asked for shows the newest state ({} in all)", served.len()));
    let is_published = |path: &str| expected.iter().any(|feed| feed.path == path);
    let answered = served
        .iter()
        .filter(|(path, feed)| is_published(path) && matches!(feed.seen, Seen::Current | Seen::Behind(200)));
    vec![found, caching(answered.map(|(path, feed)| (*path, &feed.headers))), downloads(&site)]
}

fn some(paths: &[&str]) -> String {
    match paths.len().saturating_sub(SHOWN_PATHS) {
        0 => listed(paths),
        more => format!("{} and {more} more", listed(&paths[..SHOWN_PATHS])),
    }
}

fn is_for_one_client(headers: &HeaderMap) -> bool {
    headers.typed_get::<CacheControl>().is_some_and(|cache| cache.private())
}

fn check_newest(served: &[(&str, ServedFeed)], found: &mut Findings) {
    let (mut old, mut failed, mut cause) = (Vec::new(), Vec::new(), String::new());
    for (path, feed) in served {
        match &feed.seen {
            Seen::Current => {}
            // Its address may have placed this machine inside a rollout.
            Seen::Behind(200) if is_for_one_client(&feed.headers) && !feed.headers.contains_key(AGE) => {}
            Seen::Behind(200 | 204) => old.push(*path),
            Seen::Behind(status) => {
                failed.push(*path);
                cause = format!("it answers {status}");
            }
            Seen::Unreachable(why) => {
                failed.push(*path);
                cause.clone_from(why);
            }
        }
    }
    if !old.is_empty() {
        found.add(
            Severity::Fault,
            format!("clients do not get the newest state, so they would miss a halt: {}", some(&old)),
            "within 30 seconds of a change, ask again; otherwise purge the CDN, see that the servers follow this store, and run: flotilla publish",
        );
    }
    if !failed.is_empty() {
        let fix =
            "point base_url at the replicas or the site of this product; for a site, run: flotilla publish";
        found.add(Severity::Fault, format!("{} cannot be read: {cause}", some(&failed)), fix);
    }
}

/// A static site has no such route, and needs none.
fn check_readiness(site: &Site, found: &mut Findings) {
    let answer = get_public(&format!("{}/readyz", site.base_url()), PATIENCE).ok();
    let bytes = answer.and_then(|answer| read_limited(answer, 1 << 16).ok()).unwrap_or_default();
    let readiness: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if let Some(why) = readiness["reason"].as_str() {
        let severity = if readiness["status"] == "stale" { Severity::Fault } else { Severity::Warning };
        found.sentence(
            severity,
            &format!("a server says: {why:.300}"),
            "read that server's log; after the ledger key was replaced, restart it with the new key",
        );
    }
    if readiness["status"].is_string() {
        check_query(site, found);
    }
}

/// The resolver refuses a request that has lost its query.
fn check_query(site: &Site, found: &mut Findings) {
    let Some(channel) = site.feeds().next().map(|feed| &feed.channel) else { return };
    let url = format!("{}/v1/resolve?channel={channel}&platform=linux-x64", site.base_url());
    if get_public(&url, PATIENCE).is_ok_and(|answer| answer.status() == StatusCode::BAD_REQUEST) {
        let message = "a poll's query does not reach the servers, so no client is placed in a rollout";
        found.add(Severity::Fault, message, "have the proxy or the CDN pass on the query, and cache by it");
    }
}

/// For how long a cache may keep an answer. `None` if the headers leave that to the cache.
fn lifetime(headers: &HeaderMap) -> Option<Duration> {
    let cache = headers.typed_get::<CacheControl>()?;
    if cache.no_cache() || cache.no_store() {
        return Some(Duration::ZERO);
    }
    cache.max_age().map(|age| age.max(cache.s_max_age().unwrap_or_default()))
}

fn caching<'a>(answered: impl Iterator<Item = (&'a str, &'a HeaderMap)>) -> Findings {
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

fn downloads(site: &Site) -> Findings {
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
