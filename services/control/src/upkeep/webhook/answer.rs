//! What a receiver's reply means.

use std::time::Duration;

use flotilla_workflows::{Code, Problem};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

/// A receiver that asks for a longer pause would hear of a halt too late.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Taken,
    TooLarge,
    /// It may object to something in this one body.
    BadRequest,
    /// The address is no longer in use.
    Gone,
    /// It is overloaded, and may have said for how long.
    Busy(Duration),
    Failed(Problem),
}

impl Answer {
    pub fn of(status: u16, retry_after: Option<&str>, now: Timestamp) -> Self {
        match (status, retry_after.and_then(|header| pause(header, now))) {
            (200..=299, _) => Self::Taken,
            (410, _) => Self::Gone,
            (_, Some(pause)) => Self::Busy(pause.min(LONGEST_PAUSE)),
            (400, None) => Self::BadRequest,
            (413, None) => Self::TooLarge,
            (429 | 503, None) => Self::Busy(Duration::ZERO),
            (_, None) => {
                Self::Failed(Problem::environment(Code::Io, format!("the receiver answered {status}")))
            }
        }
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn pause(header: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let until = DateTimeParser::new().parse_timestamp(header).ok()?;
    Some(until.duration_since(now).try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_has_a_bound() {
        let now = Timestamp::UNIX_EPOCH;
        let busy = |seconds| Answer::Busy(Duration::from_secs(seconds));
        assert_eq!(Answer::of(429, Some("30"), now), busy(30));
        assert_eq!(Answer::of(503, Some("Thu, 01 Jan 1970 00:01:00 GMT"), now), busy(60));
        assert_eq!(Answer::of(503, Some("Wed, 31 Dec 1969 00:00:00 GMT"), now), busy(0));
        assert_eq!(Answer::of(429, Some("18446744073709551615"), now), busy(600));
        assert_eq!(Answer::of(429, Some("soon"), now), busy(0));
        assert_eq!(Answer::of(204, Some("30"), now), Answer::Taken);
    }
}
