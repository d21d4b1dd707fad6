//! What OIDC issuers publish about themselves: their addresses, and their keys.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use backon::{BlockingRetryable, ExponentialBuilder};
use flotilla_net::{certificate_hint, may_pass, reason};
use flotilla_workflows::{BaseUrl, Code, Problem, Result, Transit};
use jsonwebtoken::jwk::Jwk;
use serde_json::Value;
use url::Url;

use crate::http::http_client;

/// How long a key that the issuer has withdrawn may still be accepted.
const KEPT: Duration = Duration::from_secs(600);
/// Anyone can present an unknown key id, so that makes us ask the issuer at most this often.
const PAUSE: Duration = Duration::from_secs(5);
/// Before the second and the third try.
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_factor(4.0).with_max_times(2);
pub(super) const MAX_DOCUMENT_BYTES: u64 = 1 << 20;

pub(crate) struct Published {
    issuer: BaseUrl,
    pub(super) description: Value,
    keys: Vec<Jwk>,
}

pub(super) fn unusable(issuer: &BaseUrl, why: impl std::fmt::Display) -> Problem {
    Problem::environment(Code::IssuerUnreachable, format!("the issuer {issuer} {why}")).hint(
        "try again; if it lasts, check that address in the config, and that the admin plane can reach it",
    )
}

/// `bearer` is the token that the document takes, if any.
pub(super) fn fetch(issuer: &BaseUrl, url: &Url, bearer: Option<&str>) -> Result<Value> {
    let client = http_client(Transit::to(url))?;
    let ask = || {
        let request = client.get(url.clone());
        let request = bearer.into_iter().fold(request, |request, token| request.bearer_auth(token));
        request.send()?.error_for_status()
    };
    let failed = |why: String| unusable(issuer, format!("cannot be read at {url}: {why}"));
    let reply = ask.retry(RETRIES).when(may_pass).call().map_err(|error| {
        let hint = certificate_hint(&error);
        let problem = failed(reason(error));
        Problem { hint: hint.or(problem.hint), ..problem }
    })?;
    serde_json::from_reader(reply.take(MAX_DOCUMENT_BYTES))
        .map_err(|_| failed("its answer is not JSON".to_owned()))
}

impl Published {
    pub(crate) fn fetch(issuer: &BaseUrl) -> Result<Self> {
        let address = format!("{issuer}/.well-known/openid-configuration");
        let address = address.parse().map_err(Problem::io("make the issuer's address"))?;
        let description = fetch(issuer, &address, None)?;
        let mut published = Self { issuer: issuer.clone(), description, keys: Vec::new() };
        let set = fetch(issuer, &published.address("jwks_uri")?, None)?;
        // An issuer may also list kinds of key that we do not know, such as those for encryption.
        let keys = set["keys"].as_array().into_iter().flatten();
        published.keys = keys.filter_map(|key| serde_json::from_value(key.clone()).ok()).collect();
        Ok(published)
    }

    /// Whoever could change what travels to or from one of its addresses could sign in as anyone.
    pub(super) fn address(&self, field: &str) -> Result<Url> {
        let is_safe = |url: &Url| match Transit::to(url) {
            Transit::Encrypted => true,
            Transit::Loopback => self.issuer.transit() == Transit::Loopback,
            Transit::Clear => false,
        };
        let url = self.description[field].as_str().and_then(|url| url.parse().ok()).filter(is_safe);
        url.ok_or_else(|| unusable(&self.issuer, format!("names no https address as its {field}")))
    }

    /// Whether one of the lists in its description has this word.
    pub(super) fn lists(&self, field: &str, word: &str) -> bool {
        self.description[field].as_array().is_some_and(|words| words.iter().any(|one| one == word))
    }

    /// An issuer with a single key need not say which it used.
    pub(super) fn key(&self, id: Option<&str>) -> Option<&Jwk> {
        match (id, &self.keys[..]) {
            (None, [only]) => Some(only),
            (None, _) => None,
            (Some(id), keys) => keys.iter().find(|key| key.common.key_id.as_deref() == Some(id)),
        }
    }
}

#[derive(Default)]
struct Fetched {
    /// It outlasts a later try that fails.
    good: Option<(Instant, Arc<Published>)>,
    last: Option<(Instant, Result<Arc<Published>>)>,
}

/// Each issuer has its own lock, so one that is slow delays only its own people and jobs.
#[derive(Default)]
pub struct Issuers(Mutex<HashMap<String, Arc<Mutex<Fetched>>>>);

impl Issuers {
    /// What was fetched earlier will do, for as long as it may be kept.
    pub(super) fn kept(&self, issuer: &BaseUrl) -> Result<Arc<Published>> {
        self.no_older_than(KEPT, issuer)
    }

    /// It is fetched anew, unless that was tried just now.
    pub(super) fn fresh(&self, issuer: &BaseUrl) -> Result<Arc<Published>> {
        self.no_older_than(PAUSE, issuer)
    }

    fn no_older_than(&self, age: Duration, issuer: &BaseUrl) -> Result<Arc<Published>> {
        let slot = Arc::clone(
            self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(issuer.to_string()).or_default(),
        );
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((at, good)) = &slot.good
            && at.elapsed() < age
        {
            return Ok(Arc::clone(good));
        }
        if let Some((_, found)) = slot.last.as_ref().filter(|(at, _)| at.elapsed() < PAUSE) {
            return found.clone();
        }
        let found = Published::fetch(issuer).map(Arc::new);
        let now = Instant::now();
        if let Ok(good) = &found {
            slot.good = Some((now, Arc::clone(good)));
        }
        slot.last = Some((now, found.clone()));
        found
    }
}
