//! Answering a poll of a feed.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use axum::http::request::Parts;
use axum::http::{HeaderName, header};
use axum::response::Response;
use flotilla_feeds::CacheKey;
use flotilla_workflows::Network;
use memchr::memmem::Finder;

use crate::caching;
use crate::error::Failure;
use crate::replica::Replica;
use crate::replica::answers::{Document, Finished, Question};
use crate::replica::view::{Prepared, View, one_each};

static STAGING_ID: HeaderName = HeaderName::from_static("x-user-staging-id");
static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
static PRIVATE: LazyLock<Vec<Network>> = LazyLock::new(|| {
    let ranges =
        ["127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1", "fc00::/7"];
    ranges.into_iter().filter_map(|range| range.parse().ok()).collect()
});

fn values<'a>(head: &'a Parts, name: &HeaderName) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    head.headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default())
}

/// The client's address, if a trusted proxy vouches for it.
pub(crate) fn forwarded(view: &View, peer: IpAddr, head: &Parts) -> Option<Network> {
    Network::forwarded(
        &view.trusted_proxies,
        peer,
        values(head, &FORWARDED_FOR).flat_map(|line| line.split(',')),
    )
}

/// Whose allowance a report is counted against. Where no proxy is listed, one on this machine or a private
/// network is believed: a lie gains its teller no more than a larger allowance.
pub(crate) fn sender(view: &View, peer: IpAddr, head: &Parts) -> Network {
    let hops = || values(head, &FORWARDED_FOR).flat_map(|line| line.split(','));
    let forwarded = match view.trusted_proxies.is_empty() {
        true => Network::forwarded(&PRIVATE, peer, hops().next_back().into_iter()),
        false => forwarded(view, peer, head),
    };
    forwarded.unwrap_or(Network::of_client(peer))
}

/// Reads a request, and places its client. An address is used only where `is_rolling`, so that
/// feeds stay cacheable at other times.
pub(crate) fn read(view: &View, peer: IpAddr, head: &Parts, is_rolling: bool) -> Result<CacheKey, Failure> {
    let mut cache_key = CacheKey::read(head.uri.query().unwrap_or_default(), values(head, &header::COOKIE))?;
    if cache_key.install().is_none() {
        values(head, &STAGING_ID).for_each(|id| cache_key.identify(id));
        let by_address = view.cohort_by_address && (is_rolling || cache_key.is_extension_check());
        cache_key.place(by_address.then(|| forwarded(view, peer, head)).flatten(), || {
            Some([getrandom::u64().ok()?, getrandom::u64().ok()?])
        });
    }
    Ok(cache_key)
}

/// Sparkle and WinSparkle send `Name/VERSION Sparkle/...`. It is good enough to count by, not to decide by.
fn version_in_agent(head: &Parts) -> Option<&[u8]> {
    static SPARKLE: LazyLock<Finder> = LazyLock::new(|| Finder::new("Sparkle/"));
    let agent = head.headers.get(header::USER_AGENT)?.as_bytes();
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
        (answer.reply.and_then(Document::new), one_each(answer.served))
    } else {
        prepared.plain.clone()
    };
    let said = String::from_utf8_lossy(said).parse().ok();
    served.iter_mut().filter(|one| one.installed.is_none()).for_each(|one| one.installed.clone_from(&said));
    // A cache would hand the plain answer to clients that their address places inside the rollout.
    let is_private = poll.is_personal() || (view.cohort_by_address && prepared.is_rolling);
    Ok(Finished::new(
        document,
        prepared.feed.content_type,
        if is_private { caching::PRIVATE } else { caching::FEED },
        poll.client.have,
        served,
    ))
}

pub(crate) fn answer(
    replica: &Replica,
    view: &View,
    prepared: &Prepared,
    peer: IpAddr,
    head: &Parts,
) -> Result<Response, Failure> {
    let (cache_key, said) =
        (read(view, peer, head, prepared.is_rolling)?, version_in_agent(head).unwrap_or_default());
    let mut question = Question { feed: Some(prepared.number), likeness: cache_key.to_bytes(&view.rollouts) };
    // A header holds none of the control bytes that a likeness may end in.
    question.likeness.extend_from_slice(said);
    let finished = match view.answers.get(&question) {
        Some(known) => known,
        None => {
            let found = Arc::new(work_out(view, prepared, &cache_key, said)?);
            view.answers.insert(question, Arc::clone(&found));
            found
        }
    };
    replica.count_poll(view, &cache_key, &finished);
    let mut response = finished.response(&head.headers)?;
    if let Some(cookie) =
        view.site.install_cookie(&prepared.feed, &cache_key).and_then(|cookie| cookie.try_into().ok())
    {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    Ok(response)
}
