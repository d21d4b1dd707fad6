//! Answering a poll of a feed.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use flotilla_feeds::{CacheKey, FEED_CACHE};
use flotilla_workflows::Network;
use memchr::memmem::Finder;

use super::finished::{self, Body, Wishes};
use crate::caching;
use crate::error::Failure;
use crate::replica::Replica;
use crate::replica::answers::{Finished, Question};
use crate::replica::document::Document;
use crate::replica::view::{Prepared, View, one_each};
use crate::wire::reply::Ready;
use crate::wire::request::Request;

const FORWARDED_FOR: &str = "x-forwarded-for";
static PRIVATE: LazyLock<Vec<Network>> = LazyLock::new(|| {
    let ranges =
        ["127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1", "fc00::/7"];
    ranges.into_iter().filter_map(|range| range.parse().ok()).collect()
});

/// The client's address, if a trusted proxy vouches for it.
fn forwarded(view: &View, peer: IpAddr, request: &Request) -> Option<Network> {
    Network::forwarded(&view.trusted_proxies, peer, request.items(FORWARDED_FOR))
}

/// Whose allowance a report is counted against. Where no proxy is listed, one on this machine or a private
/// network is believed: a lie gains its teller no more than a larger allowance.
pub(crate) fn sender(view: &View, peer: IpAddr, request: &Request) -> Network {
    let hops = || request.items(FORWARDED_FOR);
    let forwarded = match view.trusted_proxies.is_empty() {
        true => Network::forwarded(&PRIVATE, peer, hops().next_back().into_iter()),
        false => forwarded(view, peer, request),
    };
    forwarded.unwrap_or(Network::of_client(peer))
}

/// Reads a request, and places its client. An address is used only where `is_rolling`, so that
/// feeds stay cacheable at other times.
pub(crate) fn read(
    view: &View,
    peer: IpAddr,
    request: &Request,
    is_rolling: bool,
) -> Result<CacheKey, Failure> {
    let mut cache_key = CacheKey::read(request.query, request.values("cookie"))?;
    if cache_key.install().is_none() {
        request.values("x-user-staging-id").for_each(|id| cache_key.identify(id));
        let by_address = view.cohort_by_address && (is_rolling || cache_key.is_extension_check());
        cache_key.place(by_address.then(|| forwarded(view, peer, request)).flatten(), || {
            Some([getrandom::u64().ok()?, getrandom::u64().ok()?])
        });
    }
    Ok(cache_key)
}

/// Sparkle and WinSparkle send `Name/VERSION Sparkle/...`. It is good enough to count by, not to decide by.
fn version_in_agent<'a>(request: &Request<'a>) -> Option<&'a [u8]> {
    static SPARKLE: LazyLock<Finder> = LazyLock::new(|| Finder::new("Sparkle/"));
    let agent = request.values("user-agent").next()?.as_bytes();
    let app = &agent[..SPARKLE.find(agent)?];
    app[memchr::memrchr(b'/', app)? + 1..].split(|byte| *byte == b' ').next()
}

fn work_out(
    view: &View,
    prepared: &Prepared,
    cache_key: &CacheKey,
    said: &[u8],
) -> Result<Finished, Failure> {
    let poll = cache_key.poll()?;
    let (document, mut served) = if poll.is_personal() {
        let answer = view.site.answer(&prepared.feed, &poll);
        (answer.reply.map(Document::new).map(Arc::new), one_each(answer.served))
    } else {
        prepared.plain(&view.site)
    };
    let said = String::from_utf8_lossy(said).parse().ok();
    served.iter_mut().filter(|one| one.installed.is_none()).for_each(|one| one.installed.clone_from(&said));
    // A cache would hand the plain answer to clients that their address places inside the rollout.
    let is_private = poll.is_personal() || (view.cohort_by_address && prepared.is_rolling);
    Ok(Finished::new(
        document,
        prepared.feed.content_type,
        if is_private { caching::PRIVATE } else { FEED_CACHE },
        poll.client.have,
        served,
    ))
}

pub(super) fn answer(
    replica: &Replica,
    view: &View,
    prepared: &Prepared,
    peer: IpAddr,
    request: &Request,
) -> Result<Ready<Body>, Failure> {
    let cache_key = read(view, peer, request, prepared.is_rolling)?;
    let said = version_in_agent(request).unwrap_or_default();
    let mut question = Question {
        feed: Some(prepared.number),
        likeness: view.likeness(&cache_key, Some(prepared.feed.channel.as_str())),
    };
    // A header holds none of the control bytes that a likeness may end in.
    question.likeness.extend_from_slice(said);
    let finished = match view.answers.get(&question) {
        Some(known) => known,
        None => view.answers.keep(question, work_out(view, prepared, &cache_key, said)?),
    };
    replica.count_poll(view, &cache_key, &finished);
    let mut reply = finished::reply(view, &finished, &Wishes::of(request))?;
    if let Some(cookie) = view.site.install_cookie(&prepared.feed, &cache_key) {
        reply.header("set-cookie", &cookie);
    }
    Ok(reply)
}
