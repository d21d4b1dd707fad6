//! Files that a feed names at another address.

use std::collections::BTreeMap;

use flotilla_signing::ExtensionId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where an imported file came from, and what its feed said of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Outside {
    pub url: String,
    pub custody: Custody,
    /// The whole item of an appcast, which is served again as it was.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub item: Vec<Element>,
    /// Its place in that appcast. Of two equal versions, clients take the first.
    pub position: usize,
    /// The Sparkle channel that an app must opt into to see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opt_in: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub date: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extension_id: Option<ExtensionId>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Custody {
    /// Clients download it from its old address, and we have never read it.
    #[default]
    Unverified,
    /// It is a page to open, not a file to install.
    Page,
    /// It is in the store, but its feed gave nothing to check it against.
    Fetched,
    /// It is in the store, and matched its signature or digest.
    Verified,
}

/// An XML element. Names in Sparkle's namespace start with `sparkle:`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Element {
    pub name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Element>,
}

impl Outside {
    pub fn at(url: String) -> Self {
        Self { url, ..Self::default() }
    }
}

impl Element {
    pub fn new(name: &str, text: impl ToString) -> Self {
        Self { name: name.to_owned(), text: text.to_string(), ..Self::default() }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: Option<impl ToString>) -> Self {
        self.attributes.extend(value.map(|value| (name.to_owned(), value.to_string())));
        self
    }

    /// Trimmed. `None` if it is missing or blank.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
