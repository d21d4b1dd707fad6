//! Finished answers, kept for the polls that are alike. They live and die with one state, so none is ever stale.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;
use flotilla_feeds::{Answer, Likeness};
use flotilla_signing::Digest;
use flotilla_workflows::fleet::Served;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::counter::one_each;
use crate::download;
use crate::error::Failure;

const MAX_BYTES: u64 = 48 << 20;

/// What is sent, and what it is counted as.
pub(crate) struct Finished {
    /// `None` for 404.
    document: Option<(Bytes, HeaderValue)>,
    cookies: Vec<HeaderValue>,
    pub(crate) served: Vec<Served>,
}

impl Finished {
    pub(crate) fn new(body: Option<String>, cookies: Vec<String>, served: Vec<Served>) -> Self {
        // The tag is made from the contents alone, so that every replica gives the same one.
        let document = body
            .and_then(|body| Some((HeaderValue::try_from(format!("\"{}\"", Digest::of(&body))).ok()?, body)));
        Self {
            document: document.map(|(tag, body)| (Bytes::from(body.into_bytes().into_boxed_slice()), tag)),
            cookies: cookies.into_iter().filter_map(|cookie| cookie.try_into().ok()).collect(),
            served,
        }
    }

    pub(crate) fn response(
        &self,
        request: &HeaderMap,
        content_type: &'static str,
        cache: &'static str,
    ) -> Result<Response, Failure> {
        let (body, tag) = self
            .document
            .as_ref()
            .ok_or_else(|| Failure::not_found("this channel offers no release of the component"))?;
        let is_unchanged = request.contains_key(header::IF_NONE_MATCH)
            && download::is_unchanged(request, tag.to_str().ok().and_then(|tag| tag.parse().ok()).as_ref());
        let mut response = Response::new(if is_unchanged { Body::empty() } else { body.clone().into() });
        *response.status_mut() = match (is_unchanged, body.is_empty()) {
            (true, _) => StatusCode::NOT_MODIFIED,
            (_, true) => StatusCode::NO_CONTENT,
            _ => StatusCode::OK,
        };
        download::set_caching(&mut response, None, cache);
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.insert(header::ETAG, tag.clone());
        for cookie in &self.cookies {
            headers.append(header::SET_COOKIE, cookie.clone());
        }
        Ok(response)
    }
}

impl From<Answer> for Finished {
    fn from(answer: Answer) -> Self {
        let (body, cookies) = answer.reply.map(|reply| (reply.body, reply.cookies)).unzip();
        Self::new(body, cookies.unwrap_or_default(), one_each(answer.served))
    }
}

/// A feed by its number, or with `None` the resolver, and a kind of poll.
pub(crate) type Question = (Option<usize>, Likeness);

#[derive(Clone)]
pub(crate) struct ByBytes;

impl Weighter<Question, Arc<Finished>> for ByBytes {
    fn weight(&self, (_, likeness): &Question, answer: &Arc<Finished>) -> u64 {
        (512 + 2 * likeness.bytes()
            + 768 * answer.served.len()
            + answer.document.as_ref().map_or(0, |(body, _)| body.len())) as u64
    }
}

pub(crate) type Answers = Cache<Question, Arc<Finished>, ByBytes>;

pub(crate) fn empty() -> Answers {
    Cache::with_weighter(8192, MAX_BYTES, ByBytes)
}
