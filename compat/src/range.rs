//! Cargo-style version ranges.

use std::fmt;
use std::str::FromStr;

use semver::{Op, Prerelease, VersionReq};

use crate::text::{ParseError, serde_as_text};
use crate::version::Version;

/// A Cargo-style range such as `>=1.5, <2` or `^3.1`. It sees a version's first three numbers.
///
/// Every range is one interval of versions, which lets callers search sorted lists.
#[derive(Debug, Clone)]
pub struct Range {
    requirement: VersionReq,
    /// The lowest version inside.
    from: Option<semver::Version>,
    /// The lowest version above.
    until: Option<semver::Version>,
}

impl Range {
    /// Cargo's rule, used for `requires`: a pre-release matches only if the range names a
    /// pre-release of the same numbers.
    pub fn matches(&self, version: &Version) -> bool {
        let [major, minor, patch, _] = version.numbers();
        let names_it = |c: &semver::Comparator| {
            !c.pre.is_empty() && (c.major, c.minor, c.patch) == (major, Some(minor), Some(patch))
        };
        self.covers(version)
            && (!version.is_pre_release() || self.requirement.comparators.iter().any(names_it))
    }

    /// Whether the version lies in the interval, pre-release or not. Used where missing a
    /// pre-release would be the unsafe mistake: conflicts, retiring and stepping stones.
    pub fn covers(&self, version: &Version) -> bool {
        !self.starts_above(version) && !self.ends_below(version)
    }

    /// Whether everything in the range is newer than `version`.
    pub fn starts_above(&self, version: &Version) -> bool {
        self.from.as_ref().is_some_and(|from| version.for_ranges() < *from)
    }

    /// Whether everything in the range is older than `version`.
    pub fn ends_below(&self, version: &Version) -> bool {
        self.until.as_ref().is_some_and(|until| version.for_ranges() >= *until)
    }

    /// The three numbers at which the range starts, if it has a start.
    pub fn minimum(&self) -> Option<Version> {
        self.from.as_ref().and_then(three_numbers)
    }

    /// The first three numbers that lie above the range, if it has an end.
    pub fn limit(&self) -> Option<Version> {
        self.until.as_ref().and_then(three_numbers)
    }
}

fn three_numbers(version: &semver::Version) -> Option<Version> {
    format!("{}.{}.{}", version.major, version.minor, version.patch).parse().ok()
}

/// The lowest version of all with these numbers, below any other pre-release of them.
fn before(major: u64, minor: u64, patch: u64) -> semver::Version {
    let pre = Prerelease::new("0").unwrap_or_default();
    semver::Version { pre, ..semver::Version::new(major, minor, patch) }
}

/// One comparator as a half-open interval.
fn interval(c: &semver::Comparator) -> (Option<semver::Version>, Option<semver::Version>) {
    let major = c.major;
    let minor = c.minor.unwrap_or(0);
    let patch = c.patch.unwrap_or(0);
    let start = semver::Version { pre: c.pre.clone(), ..semver::Version::new(major, minor, patch) };
    let next_major = before(major.saturating_add(1), 0, 0);
    let next_minor = before(major, minor.saturating_add(1), 0);
    let next_patch = before(major, minor, patch.saturating_add(1));
    let past = match (c.minor, c.patch) {
        (None, _) => next_major.clone(),
        (_, None) => next_minor.clone(),
        _ if c.pre.is_empty() => next_patch.clone(),
        _ => semver::Version {
            pre: Prerelease::new(&format!("{}.0", c.pre)).unwrap_or_default(),
            ..start.clone()
        },
    };
    match c.op {
        Op::Greater => (Some(past), None),
        Op::GreaterEq => (Some(start), None),
        Op::Less if c.pre.is_empty() => (None, Some(before(major, minor, patch))),
        Op::Less => (None, Some(start)),
        Op::LessEq => (None, Some(past)),
        Op::Tilde if c.minor.is_some() => (Some(start), Some(next_minor)),
        Op::Caret if major > 0 => (Some(start), Some(next_major)),
        Op::Caret if minor > 0 => (Some(start), Some(next_minor)),
        Op::Caret if c.patch.is_some() => (Some(start), Some(next_patch)),
        _ => (Some(start), Some(past)),
    }
}

/// Rewrites the spellings that people bring from npm and pip (`>=1.5 <2`, `== v1.2`) as Cargo's.
fn in_cargo_spelling(text: &str) -> String {
    let is_operator = |c: char| "<>=~^".contains(c);
    let mut spelled = String::new();
    for word in text.replace("==", "=").split([' ', '\t', ',']).filter(|word| !word.is_empty()) {
        if !spelled.is_empty() && !spelled.ends_with(is_operator) {
            spelled.push_str(", ");
        }
        let version = word.trim_start_matches(is_operator);
        spelled.push_str(&word[..word.len() - version.len()]);
        spelled.push_str(version.strip_prefix(['v', 'V']).unwrap_or(version));
    }
    spelled
}

impl FromStr for Range {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let requirement = VersionReq::parse(&in_cargo_spelling(text)).map_err(|cause| {
            let expected = format!("{cause}; write it as in Cargo, with up to three numbers: '>=1.5, <2'");
            ParseError::new(text, "a version range", expected)
        })?;
        let from = requirement.comparators.iter().filter_map(|c| interval(c).0).max();
        let until = requirement.comparators.iter().filter_map(|c| interval(c).1).min();
        if from.as_ref().zip(until.as_ref()).is_some_and(|(from, until)| from >= until) {
            return Err(ParseError::new(text, "a version range", "no version can satisfy all its parts"));
        }
        Ok(Self { requirement, from, until })
    }
}

/// Ranges are equal when they span the same versions, however they were written.
impl PartialEq for Range {
    fn eq(&self, other: &Self) -> bool {
        (&self.from, &self.until) == (&other.from, &other.until)
    }
}

impl Eq for Range {}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.requirement.fmt(f)
    }
}

serde_as_text!(Range);
