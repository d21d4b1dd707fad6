//! Lengths of time, as people write them.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ParseError, serde_as_text};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

const DAY: i64 = 24 * 60 * 60;
const LONGEST: i64 = 3660 * DAY;

/// Whole seconds, up to ten years. A day is 24 hours.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(i64);

impl Period {
    pub const fn days(days: u16) -> Self {
        Self(days as i64 * DAY)
    }

    pub(crate) const fn hours(hours: u8) -> Self {
        Self(hours as i64 * 3600)
    }

    pub fn seconds(self) -> i64 {
        self.0
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.0 == 0
    }

    pub fn after(self, start: Timestamp) -> Timestamp {
        start.checked_add(SignedDuration::from_secs(self.0)).unwrap_or(Timestamp::MAX)
    }

    pub fn before(self, end: Timestamp) -> Timestamp {
        end.checked_sub(SignedDuration::from_secs(self.0)).unwrap_or(Timestamp::MIN)
    }
}

impl FromStr for Period {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let span = text.trim().to_lowercase().parse::<Span>();
        let seconds =
            span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())).map(|d| d.as_secs());
        let expected = "write it like 90s, 30m, 12h or 7d, up to 3660d";
        seconds
            .ok()
            .filter(|seconds| (0..=LONGEST).contains(seconds))
            .map(Self)
            .ok_or_else(|| ParseError::new(text, "a length of time", expected))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(DAY, 'd'), (3600, 'h'), (60, 'm')];
        let (size, unit) =
            units.into_iter().find(|(size, _)| self.0 > 0 && self.0 % size == 0).unwrap_or((1, 's'));
        write!(f, "{}{unit}", self.0 / size)
    }
}

serde_as_text!(Period);
