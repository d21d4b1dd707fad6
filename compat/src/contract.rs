//! What a release says about the other parts of the product.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::name::Name;
use crate::range::Range;
use crate::text::{ParseError, serde_as_text};
use crate::version::Version;

/// A range on a component or capability, written `NAME RANGE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Constraint {
    pub name: Name,
    pub range: Range,
}

impl FromStr for Constraint {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        let ends_name = |c: char| c.is_whitespace() || "<>=~^*@".contains(c);
        let at = text.find(ends_name).ok_or_else(|| {
            ParseError::new(text, "a name and a range", format!("write them in quotes, like '{text} >=1.5'"))
        })?;
        let (name, range) = text.split_at(at);
        // Everywhere else `name@1.2.3` is one exact version, so it must not turn into `^1.2.3` here.
        let range = match range.strip_prefix('@') {
            Some(exact) if exact.parse::<Version>().is_ok() => format!("={exact}").parse(),
            Some(range) => range.parse(),
            None => range.parse(),
        };
        Ok(Self { name: name.parse()?, range: range? })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.range)
    }
}

serde_as_text!(Constraint);

/// The terms under which a release works. It never changes once staged.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Contract {
    /// Each must be met by the component, or by some provider of the capability.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Constraint>,
    /// None may be met by another component, or by any other provider of the capability.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Constraint>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub provides: BTreeMap<Name, Version>,
    /// Releases shipped inside this one, at any depth. A client runs the higher of bundled and updated.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bundles: BTreeMap<Name, Version>,
    /// The installed versions that may update straight to this release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade_from: Option<Range>,
}

impl Contract {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Puts the lists in one order, so that the order of flags does not make contracts differ.
    pub fn normalize(&mut self) {
        for list in [&mut self.requires, &mut self.conflicts] {
            list.sort_by_cached_key(Constraint::to_string);
            list.dedup();
        }
    }

    /// Whether a client on `installed` may update straight to this release.
    pub fn upgrades_from(&self, installed: &Version) -> bool {
        self.upgrade_from.as_ref().is_none_or(|range| range.covers(installed))
    }
}

impl fmt::Display for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms: Vec<String> = (self.requires.iter().map(|c| format!("requires {c}")))
            .chain(self.conflicts.iter().map(|c| format!("conflicts with {c}")))
            .chain(self.provides.iter().map(|(name, version)| format!("provides {name}={version}")))
            .chain(self.bundles.iter().map(|(name, version)| format!("bundles {name}@{version}")))
            .chain(self.upgrade_from.iter().map(|range| format!("upgrades from {range}")))
            .collect();
        f.write_str(&if terms.is_empty() { "no terms".to_owned() } else { terms.join("; ") })
    }
}
