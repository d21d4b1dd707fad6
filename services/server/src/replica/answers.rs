//! Finished answers, kept for the polls that are alike. They live and die with one state, so none is ever stale.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;
use flotilla_compat::{Name, Version};
use flotilla_feeds::Reply;
use flotilla_signing::Digest;
use flotilla_workflows::fleet::Served;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::caching;
use crate::error::Failure;

const MAX_BYTES: u64 = 48 << 20;

/// What is sent.
#[derive(Clone)]
pub(crate) struct Document {
    body: Bytes,
    tag: HeaderValue,
    cookies: Vec<HeaderValue>,
}

impl Document {
    pub(crate) fn new(Reply { body, cookies, .. }: Reply) -> Option<Self> {
        Some(Self {
            // The tag is made from the contents alone, so that every replica gives the same one.
            tag: format!("\"{}\"", Digest::of(&body)).try_into().ok()?,
            body: body.into_bytes().into_boxed_slice().into(),
            cookies: cookies.into_iter().filter_map(|cookie| cookie.try_into().ok()).collect(),
        })
    }
}

/// What one kind of poll is sent, and what it is counted as.
pub(crate) struct Finished {
    /// No other has it, under this state or any other.
    pub(crate) kind: u64,
    /// `None` for 404.
    document: Option<Document>,
    content_type: HeaderValue,
    cache: HeaderValue,
    pub(crate) have: BTreeMap<Name, Version>,
    pub(crate) served: Vec<Served>,
}

impl Finished {
    pub(crate) fn new(
        document: Option<Document>,
        content_type: &'static str,
        cache: HeaderValue,
        have: BTreeMap<Name, Version>,
        served: Vec<Served>,
    ) -> Self {
        static KINDS: AtomicU64 = AtomicU64::new(0);
        Self {
            kind: KINDS.fetch_add(1, Ordering::Relaxed),
            document,
            content_type: HeaderValue::from_static(content_type),
            cache,
            have,
            served,
        }
    }

    pub(crate) fn response(&self, request: &HeaderMap) -> Result<Response, Failure> {
        let Document { body, tag, cookies } = self
            .document
            .as_ref()
            .ok_or_else(|| Failure::not_found("this channel offers no release of the component"))?;
        let is_unchanged = caching::is_unchanged(request, tag);
        let mut response = Response::new(if is_unchanged { Body::empty() } else { body.clone().into() });
        *response.status_mut() = match (is_unchanged, body.is_empty()) {
            (true, _) => StatusCode::NOT_MODIFIED,
            (_, true) => StatusCode::NO_CONTENT,
            _ => StatusCode::OK,
        };
        let headers = response.headers_mut();
        caching::set(headers, self.cache.clone(), Some(tag.clone()));
        headers.insert(header::CONTENT_TYPE, self.content_type.clone());
        for cookie in cookies {
            headers.append(header::SET_COOKIE, cookie.clone());
        }
        Ok(response)
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Question {
    /// A feed by its number, or with `None` the resolver.
    pub(crate) feed: Option<usize>,
    pub(crate) likeness: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct ByBytes;

impl Weighter<Question, Arc<Finished>> for ByBytes {
    fn weight(&self, question: &Question, answer: &Arc<Finished>) -> u64 {
        // The numbers are estimates of what a map and each of its entries take.
        let map = |have: &BTreeMap<Name, Version>| if have.is_empty() { 0 } else { 320 + 32 * have.len() };
        let served: usize = answer.served.iter().map(|one| 128 + map(&one.client.have)).sum();
        let sent = answer.document.as_ref().map_or(0, |sent| sent.body.len() + 192 * sent.cookies.len());
        (512 + 2 * question.likeness.capacity() + sent + served + map(&answer.have) + 128 * answer.have.len())
            as u64
    }
}

pub(crate) type Answers = Cache<Question, Arc<Finished>, ByBytes>;

pub(crate) fn empty() -> Answers {
    Cache::with_weighter(8192, MAX_BYTES, ByBytes)
}
