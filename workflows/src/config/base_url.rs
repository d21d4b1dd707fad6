//! The product's public address.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ParseError, serde_as_text};

use super::transit::Transit;
use crate::problem::Result;

/// The public address that feeds and files live under, without a final slash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BaseUrl(url::Url);

impl BaseUrl {
    /// The part after the host, or an empty string.
    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    /// A name or an address, without brackets.
    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// Whether its name is one that is reserved for examples, and so is nobody's site.
    pub fn is_example(&self) -> bool {
        let host = format!(".{}", self.host());
        [".example.com", ".example.net", ".example.org", ".example", ".invalid", ".test"]
            .iter()
            .any(|end| host.ends_with(end))
    }

    /// The decoded path of a URL under this one, with either scheme. `None` for any other, or one with a query.
    pub fn path_of(&self, url: &str) -> Option<String> {
        let own = self.to_string();
        let path = url.split_once("://")?.1.strip_prefix(own.split_once("://")?.1)?;
        let is_plain = path.starts_with('/') && !path.contains(['?', '#']);
        Some(percent_encoding::percent_decode_str(path).decode_utf8().ok().filter(|_| is_plain)?.into_owned())
    }

    pub fn transit(&self) -> Transit {
        Transit::to(&self.0)
    }
}

/// Whether it is an http or https URL.
pub fn is_web(url: &url::Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

impl FromStr for BaseUrl {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let plain = |url: &url::Url| {
            is_web(url)
                && url.username().is_empty()
                && (url.password(), url.query(), url.fragment()) == (None, None, None)
                && !url.path().contains(';')
        };
        // The text is not echoed in full: it may hold a password.
        let shown = text.rsplit('@').next().unwrap_or_default();
        let expected = "write it like https://updates.example.com, with no login, query or fragment";
        text.trim()
            .parse()
            .ok()
            .filter(plain)
            .map(|mut url| {
                // Otherwise it would not equal itself once it has been stored.
                let path = url.path().trim_end_matches('/').to_owned();
                url.set_path(&path);
                Self(url)
            })
            .ok_or_else(|| ParseError::new(shown, "a base URL", expected))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

serde_as_text!(BaseUrl);
