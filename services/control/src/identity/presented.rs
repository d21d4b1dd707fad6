//! Checking an OIDC token against its issuer's published keys.

use flotilla_workflows::{Author, BaseUrl, Config, Problem, Result};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};
use serde_json::Value;

use super::issuers::{Issuers, Published};

const CLOCK_SKEW_SECONDS: u64 = 30;
const UNSIGNED: &str =
    "is not signed by a key of its issuer; if that has just changed its keys, try again in 5 seconds";

/// A token that has not been checked.
pub struct Presented {
    text: String,
    header: Header,
    pub(super) issuer: BaseUrl,
}

impl Presented {
    pub fn parse(text: &str) -> Option<Self> {
        let token = jsonwebtoken::dangerous::insecure_decode::<Value>(text).ok()?;
        Some(Self {
            text: text.to_owned(),
            issuer: token.claims["iss"].as_str()?.parse().ok()?,
            header: token.header,
        })
    }

    /// Checks its signature and its times. The caller has made sure that the config names its issuer,
    /// since no other may be contacted, and judges the audience.
    pub(super) fn claims(&self, issuers: &Issuers, refuse: impl Fn(&str) -> Problem) -> Result<Value> {
        let Self { text, header, issuer } = self;
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refuse("is not signed with a public key"));
        }
        let mut rules = Validation::new(header.alg);
        rules.validate_aud = false;
        rules.validate_nbf = true;
        rules.leeway = CLOCK_SKEW_SECONDS;
        let check = |published: &Published| {
            let key = published.key(header.kid.as_deref()).and_then(|key| DecodingKey::from_jwk(key).ok());
            let token = jsonwebtoken::decode::<Value>(text, &key.ok_or(UNSIGNED)?, &rules);
            token.map(|token| token.claims).map_err(|cause| match cause.kind() {
                ErrorKind::ExpiredSignature => "has expired",
                ErrorKind::ImmatureSignature => "is not valid yet",
                ErrorKind::MissingRequiredClaim(_) => "has no expiry",
                _ => UNSIGNED,
            })
        };
        let checked = match check(&*issuers.kept(issuer)?) {
            // The issuer may have a new key, even under the id of an old one.
            Err(UNSIGNED) => check(&*issuers.fresh(issuer)?),
            checked => checked,
        };
        checked.map_err(refuse)
    }

    /// The CI job that it stands for.
    pub fn job(&self, config: &Config, issuers: &Issuers) -> Result<Author> {
        let refuse = |why: &str| Problem::unauthenticated(format!("this OIDC token {why}"));
        if config.trust.iter().all(|trust| trust.issuer != self.issuer) {
            return Err(refuse("is from an issuer that no trust rule names"));
        }
        config.trusted_job(&self.issuer, &self.claims(issuers, refuse)?)
    }
}
