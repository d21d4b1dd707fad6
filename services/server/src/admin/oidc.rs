//! Checking a CI job's OIDC token against its issuer's published keys.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use flotilla_workflows::{Author, BaseUrl, Code, Config, Problem, Result, Transit};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, JwkSet};
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// How long a key that the issuer has withdrawn may still be accepted.
const KEPT: Duration = Duration::from_secs(600);
/// Anyone can present an unknown key id, so that makes us ask the issuer at most this often.
const PAUSE: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: u64 = 1 << 20;
const CLOCK_SKEW_SECONDS: u64 = 30;

/// A token that has not been checked.
pub(super) struct Presented {
    text: String,
    header: Header,
    issuer: BaseUrl,
}

impl Presented {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let token = jsonwebtoken::dangerous::insecure_decode::<Value>(text).ok()?;
        Some(Self {
            text: text.to_owned(),
            issuer: token.claims["iss"].as_str()?.parse().ok()?,
            header: token.header,
        })
    }
}

type Fetched = Option<(Instant, Result<JwkSet>)>;

/// The keys of the trusted issuers. Each has its own lock, so one that is slow delays only its own jobs.
#[derive(Default)]
pub(super) struct Issuers(Mutex<HashMap<String, Arc<Mutex<Fetched>>>>);

fn fetch<T: DeserializeOwned>(url: Url) -> Result<T> {
    let doing = format!("read {url}");
    let client = flotilla_control::http_client(Transit::to(&url))?;
    let reply = client.get(url).send().and_then(|reply| reply.error_for_status());
    serde_json::from_reader(reply.map_err(Problem::io(&doing))?.take(MAX_DOCUMENT_BYTES))
        .map_err(Problem::io(&doing))
}

/// Whoever can change the keys on their way can sign in as any job.
fn is_safe_for_keys(url: &Url, issuer: &BaseUrl) -> bool {
    match Transit::to(url) {
        Transit::Encrypted => true,
        Transit::Loopback => issuer.transit() == Transit::Loopback,
        Transit::Clear => false,
    }
}

fn discover(issuer: &BaseUrl) -> Result<JwkSet> {
    let description = format!("{issuer}/.well-known/openid-configuration");
    let found: Value = fetch(description.parse().map_err(Problem::io("make the issuer's address"))?)?;
    match found["jwks_uri"].as_str().and_then(|url| url.parse().ok()) {
        Some(url) if is_safe_for_keys(&url, issuer) => fetch(url),
        _ => Err(Problem::environment(Code::Io, format!("{issuer} names no https address for its keys"))),
    }
}

impl Issuers {
    fn key(&self, issuer: &BaseUrl, id: &str) -> Result<Option<Jwk>> {
        let slot = Arc::clone(
            self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(issuer.to_string()).or_default(),
        );
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let will_do = |(at, keys): &(Instant, Result<JwkSet>)| {
            at.elapsed() < if keys.as_ref().is_ok_and(|keys| keys.find(id).is_some()) { KEPT } else { PAUSE }
        };
        let fetched = slot.take().filter(will_do).unwrap_or_else(|| {
            let keys = discover(issuer);
            (Instant::now(), keys)
        });
        slot.insert(fetched).1.as_ref().map(|keys| keys.find(id).cloned()).map_err(Clone::clone)
    }

    pub(super) fn verify(
        &self,
        config: &Config,
        Presented { text, header, issuer }: &Presented,
    ) -> Result<Author> {
        let refuse = |why: &str| Problem::unauthenticated(format!("this OIDC token {why}"));
        // Only an issuer that the config names is ever contacted.
        if config.trust.iter().all(|trust| trust.issuer != *issuer) {
            return Err(refuse("is from an issuer that no trust rule names"));
        }
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refuse("is not signed with a public key"));
        }
        let key = self.key(issuer, header.kid.as_deref().unwrap_or_default())?;
        let key = key
            .and_then(|key| DecodingKey::from_jwk(&key).ok())
            .ok_or_else(|| refuse("is not signed by a key of its issuer"))?;
        let mut rules = Validation::new(header.alg);
        // The audience is one of the things that a trust rule asks about.
        rules.validate_aud = false;
        rules.validate_nbf = true;
        rules.leeway = CLOCK_SKEW_SECONDS;
        let token =
            jsonwebtoken::decode::<Value>(text, &key, &rules).map_err(|cause| match cause.kind() {
                ErrorKind::ExpiredSignature => refuse("has expired"),
                ErrorKind::ImmatureSignature => refuse("is not valid yet"),
                ErrorKind::MissingRequiredClaim(_) => refuse("has no expiry"),
                _ => refuse("is not signed by a key of its issuer"),
            })?;
        config.trusted_job(issuer, &token.claims)
    }
}
