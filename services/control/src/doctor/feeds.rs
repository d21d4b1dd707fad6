//! The check that clients are served the newest state.

use std::io::Read;

use flotilla_feeds::{Site, edition_paths, url_of};
use flotilla_signing::{Digest, copy_hashed};
use flotilla_workflows::State;
use reqwest::header::AGE;

use super::address::PATIENCE;
use super::caching::{caching, is_for_one_client};
use super::downloads::downloads;
use super::finding::{Findings, Severity, some};
use crate::control::Control;
use crate::http::{get_public, public_client};
use crate::reports::served::{Seen, ServedFeed, served_feeds};
use crate::text::read_limited;

const MOST_FEEDS: usize = 64;
const MOST_TUF_FILES: usize = 16;
const MAX_TUF_BYTES: u64 = 64 << 20;
const TIMESTAMP: &str = "/tuf/timestamp.json";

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
    let timestamp = control.state().config().tuf.enabled.then_some(TIMESTAMP);
    let paths = Vec::from_iter(timestamp.into_iter().chain(feeds).take(MOST_FEEDS));
    let served = Vec::from_iter(paths.iter().copied().zip(served_feeds(site.base_url(), &paths, &expected)));

    check_newest(&served, &mut found);
    if served.iter().any(|(path, feed)| *path == TIMESTAMP && feed.seen == Seen::Current) {
        check_tuf(control.state(), &mut found);
    }
    check_readiness(&site, &paths, &mut found);
    let found = found
        .or_ok(format!("every feed that was asked for shows the newest state ({} in all)", served.len()));
    let is_published = |path: &str| expected.iter().any(|feed| feed.path == path);
    let answered = served
        .iter()
        .filter(|(path, feed)| is_published(path) && matches!(feed.seen, Seen::Current | Seen::Behind(200)));
    vec![found, caching(answered.map(|(path, feed)| (*path, &feed.headers))), downloads(&site)]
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
fn check_readiness(site: &Site, asked: &[&str], found: &mut Findings) {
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
        check_query(site, asked, found);
    }
}

/// A server refuses a platform that it does not know. The feeds have just been asked for, so a cache that
/// does not tell queries apart answers in its place.
fn check_query(site: &Site, asked: &[&str], found: &mut Findings) {
    let Some(feed) = asked.iter().find(|path| **path != TIMESTAMP) else { return };
    let url = format!("{}?platform=none", url_of(site.base_url(), feed));
    let answer = public_client(&url, PATIENCE).and_then(|client| client.get(&url).send());
    if answer.is_ok_and(|answer| answer.status().is_success()) {
        let message = "a poll's query does not reach the servers, so no client is placed in a rollout";
        found.add(Severity::Fault, message, "have the proxy or the CDN pass on the query, and cache by it");
    }
}

/// What the timestamp leads an installer to. None of it ever changes.
fn check_tuf(state: &State, found: &mut Findings) {
    let root = state.tuf().roots().last();
    let root = root.map(|root| (format!("/tuf/{}.root.json", root.version), Digest::of(&root.text)));
    let mut files = Vec::from_iter(state.tuf().editions().take(1).flat_map(edition_paths).chain(root));
    // The catalogues come first, and there may be many.
    files.drain(..files.len().saturating_sub(MOST_TUF_FILES));
    let served = |path: &str| {
        let answer = get_public(&url_of(&state.config().base_url, path), PATIENCE).ok()?;
        copy_hashed(answer.take(MAX_TUF_BYTES), |_| Ok(())).ok().map(|(digest, _)| digest)
    };
    files.retain(|(path, digest)| served(path) != Some(*digest));
    if !files.is_empty() {
        let paths = Vec::from_iter(files.iter().map(|(path, _)| path.as_str()));
        found.add(
            Severity::Fault,
            format!("flotilla-install cannot update, since it does not get {}", some(&paths)),
            "let the proxy or the CDN pass on all of /tuf/ unchanged; then run: flotilla verify",
        );
    }
}
