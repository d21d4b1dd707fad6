//! The version of a release.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use semver::{BuildMetadata, Prerelease};

use crate::text::{ParseError, serde_as_text};

const MAX_VERSION_LENGTH: usize = 100;

/// Semver, or one to four numbers.
///
/// It prints as it was written, less a leading `v`, but compares by meaning: `1.0` equals `1.0.0`.
#[derive(Debug, Clone)]
pub struct Version(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    text: Box<str>,
    numbers: [u64; 4],
    pre: Prerelease,
    build: BuildMetadata,
}

impl Version {
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The numbers, padded with zeros.
    pub fn numbers(&self) -> [u64; 4] {
        self.0.numbers
    }

    pub fn is_pre_release(&self) -> bool {
        !self.0.pre.is_empty()
    }

    /// The first part of its pre-release, like `beta` in `1.2.0-beta.3`.
    pub fn pre_release_tag(&self) -> Option<&str> {
        self.0.pre.split('.').next().filter(|tag| !tag.is_empty())
    }

    /// What a range sees: the first three numbers and the pre-release.
    pub(crate) fn for_ranges(&self) -> semver::Version {
        let [major, minor, patch, _] = self.0.numbers;
        semver::Version { major, minor, patch, pre: self.0.pre.clone(), build: BuildMetadata::EMPTY }
    }
}

fn plain_numbers(text: &str) -> Option<[u64; 4]> {
    let mut numbers = [0; 4];
    for (index, part) in text.split('.').enumerate() {
        if !part.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        *numbers.get_mut(index)? = part.parse().ok()?;
    }
    Some(numbers)
}

impl FromStr for Version {
    type Err = ParseError;

    fn from_str(typed: &str) -> Result<Self, ParseError> {
        let text = typed.trim();
        let text = text.strip_prefix(['v', 'V']).unwrap_or(text);
        let parts = match plain_numbers(text) {
            Some(numbers) => Some((numbers, Prerelease::EMPTY, BuildMetadata::EMPTY)),
            None => {
                semver::Version::parse(text).ok().map(|v| ([v.major, v.minor, v.patch, 0], v.pre, v.build))
            }
        };
        let expected = "write semver (1.2.3, 1.2.3-beta.1) or one to four numbers (1.2.3.4)";
        let (numbers, pre, build) = parts
            .filter(|_| text.len() <= MAX_VERSION_LENGTH)
            .ok_or_else(|| ParseError::new(typed, "a version", expected))?;
        Ok(Self(Arc::new(Parsed { text: text.into(), numbers, pre, build })))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let a = &self.0;
        let b = &other.0;
        // Most versions that turn out equal are clones of one another.
        if Arc::ptr_eq(a, b) {
            return Ordering::Equal;
        }
        (&a.numbers, &a.pre, &a.build).cmp(&(&b.numbers, &b.pre, &b.build))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.numbers, &self.0.pre, &self.0.build).hash(state);
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

serde_as_text!(Version);
