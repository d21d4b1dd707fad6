//! What has been changed about how a release is offered, since it was staged.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Os, ParseError, Range, Version, serde_as_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Release;
use super::app_terms::Audience;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Amendment {
    /// `None` leaves it as it was staged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<Exclusion>,
    /// Whether the release's notes take the place of those in an imported item.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_new_notes: bool,
}

/// Versions of one operating system that are not offered a release.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exclusion {
    pub os: Os,
    pub versions: Range,
}

/// An unbroken run of an operating system's versions. `None` is no bound.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Span {
    pub from: Option<Version>,
    pub below: Option<Version>,
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.os, self.versions.to_string().trim_start_matches('='))
    }
}

impl Span {
    /// What is left of it outside `range`, lowest first.
    fn without(self, range: &Range) -> Vec<Self> {
        let lower = range.minimum().map(|start| Self {
            from: self.from.clone(),
            below: self.below.iter().cloned().chain([start]).min(),
        });
        let upper = range.limit().map(|end| Self { from: self.from.clone().max(Some(end)), ..self });
        let holds_some = |span: &Self| span.below.is_none() || span.from < span.below;
        lower.into_iter().chain(upper).filter(holds_some).collect()
    }
}

impl Amendment {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn exclusions(&self, os: Os) -> impl Iterator<Item = &Exclusion> {
        self.excluded.iter().filter(move |exclusion| exclusion.os == os)
    }

    /// The versions of a system that are still offered the release, lowest first.
    pub fn spans(&self, os: Os) -> Vec<Span> {
        let mut spans = vec![Span::default()];
        for exclusion in self.exclusions(os) {
            spans = spans.into_iter().flat_map(|span| span.without(&exclusion.versions)).collect();
        }
        spans
    }

    /// The version below which a system is excluded, if there is one.
    pub fn minimum(&self, os: Os) -> Option<Version> {
        self.spans(os).into_iter().next()?.from
    }

    /// Whether it differs from `earlier` only by keeping the release from more systems.
    pub(crate) fn only_narrows(&self, earlier: &Self) -> bool {
        self.critical == earlier.critical && !self.lifts_from(earlier)
    }

    pub(crate) fn lifts_from(&self, earlier: &Self) -> bool {
        earlier.excluded.iter().any(|exclusion| !self.excluded.contains(exclusion))
    }
}

impl Release {
    /// Whether no install should put it off.
    pub fn is_critical(&self) -> bool {
        let was_staged_so =
            || self.files.iter().any(|file| file.details.app.critical == Some(Audience::Everyone));
        self.amendment.critical.unwrap_or_else(was_staged_so)
    }
}

/// Versions of an operating system as people type them, like `macos=15.1` or `>=15, <15.2`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Systems {
    /// It may be left out for a release that has only one.
    pub os: Option<Os>,
    pub versions: Range,
}

/// Takes the name of a system off the front, if there is one.
fn split_os(text: &str) -> Result<(Option<Os>, &str), ParseError> {
    let text = text.trim();
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    match &text[..text.len() - rest.len()] {
        "" | "v" | "V" => Ok((None, rest)),
        name => Ok((Some(name.parse()?), rest.trim_start_matches([' ', ':', '=']))),
    }
}

impl Systems {
    /// Those below a minimum, which is written like `macos=13.5`.
    pub fn below(minimum: &str) -> Result<Self, ParseError> {
        let (os, version) = split_os(minimum)?;
        let [major, minor, patch, _] = version.parse::<Version>()?.numbers();
        Ok(Self { os, versions: format!("<{major}.{minor}.{patch}").parse()? })
    }
}

impl FromStr for Systems {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (os, versions) = split_os(text)?;
        // Cargo would read a bare 15.1 as everything from there up to 16.
        let is_bare = !versions.is_empty() && versions.chars().all(|c| c.is_ascii_digit() || c == '.');
        Ok(Self { os, versions: if is_bare { format!("={versions}").parse()? } else { versions.parse()? } })
    }
}

impl fmt::Display for Systems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.os.iter().try_for_each(|os| write!(f, "{os} "))?;
        self.versions.fmt(f)
    }
}

serde_as_text!(Systems);

#[cfg(test)]
mod tests {
    use super::*;

    fn left_by(typed: &[&str]) -> String {
        let exclusion =
            |text: &&str| Exclusion { os: Os::Macos, versions: text.parse::<Systems>().unwrap().versions };
        let amendment = Amendment { excluded: typed.iter().map(exclusion).collect(), ..Amendment::default() };
        let bound = |bound: Option<Version>| bound.map(|version| version.to_string()).unwrap_or_default();
        let spans = amendment.spans(Os::Macos).into_iter();
        flotilla_compat::listed(spans.map(|span| format!("{}..{}", bound(span.from), bound(span.below))))
    }

    #[test]
    fn exclusions_cut_the_versions_of_a_system_into_spans() {
        assert_eq!(left_by(&[]), "..");
        assert_eq!(left_by(&["15.1"]), "..15.1.0, 15.2.0..");
        assert_eq!(left_by(&["15.x"]), "..15.0.0, 16.0.0..");
        assert_eq!(left_by(&["<13", "15.1.2", ">=26"]), "13.0.0..15.1.2, 15.1.3..26.0.0");
        assert_eq!(left_by(&["15.1", "15"]), "..15.0.0, 16.0.0..");
        assert_eq!(left_by(&["<15", ">=14"]), "");
    }

    #[test]
    fn every_spelling_of_one_system_is_read_alike() {
        for text in
            ["macos=15.1", "macOS 15.1", " darwin:15.1 ", "mac==15.1", "macos=>=15.1, <15.2", "macos 15.1.*"]
        {
            let systems: Systems = text.parse().unwrap();
            let bounds =
                [systems.versions.minimum(), systems.versions.limit()].map(|v| v.unwrap().to_string());
            assert_eq!(
                (systems.os, bounds),
                (Some(Os::Macos), ["15.1.0", "15.2.0"].map(String::from)),
                "{text}"
            );
            assert_eq!(systems.to_string().parse().as_ref(), Ok(&systems));
        }
        assert!("beos=5".parse::<Systems>().is_err());
        assert!("macos".parse::<Systems>().is_err());
    }
}
