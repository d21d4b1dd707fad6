//! Times, as people type them. One with no offset is UTC, as the log shows it.

use flotilla_control::Clock;
use flotilla_workflows::Period;
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

/// The one clock of this program, which it hands to the other crates.
pub(crate) const CLOCK: Clock = Clock::SYSTEM;

const EXPECTED: &str =
    "write it like 02:47, '2026-12-25 02:47' (UTC), 2026-12-25T02:47:00+01:00, or 3h for so long from now";

/// A time of day means the last one, and a length of time means so long ago.
pub(crate) fn past(text: &str) -> Result<Timestamp, String> {
    parse(text, CLOCK.now(), Period::before).ok_or_else(|| EXPECTED.to_owned())
}

/// A time of day means the next one, and a length of time means so long from now.
pub(crate) fn future(text: &str) -> Result<Timestamp, String> {
    parse(text, CLOCK.now(), Period::after).ok_or_else(|| EXPECTED.to_owned())
}

fn parse(text: &str, now: Timestamp, shift: fn(Period, Timestamp) -> Timestamp) -> Option<Timestamp> {
    let text = text.trim().to_uppercase();
    let plain = text.trim_end_matches("UTC").trim_end_matches('Z').trim_end();
    let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let time_of_day = || {
        let time = Time::strptime("%H:%M", plain).or_else(|_| Time::strptime("%H:%M:%S", plain)).ok()?;
        let today = in_utc(TimeZone::UTC.to_datetime(now).date().to_datetime(time))?;
        let is_right_way = (today > now) == (shift(Period::days(1), now) > now);
        Some(if is_right_way { today } else { shift(Period::days(1), today) })
    };
    let length = text.trim_start_matches("IN ").trim_start_matches('+').trim_end_matches(" AGO");
    (text.parse().ok())
        .or_else(|| in_utc(plain.parse().ok().filter(|_| !plain.contains('['))?))
        .or_else(time_of_day)
        .or_else(|| Some(shift(length.parse().ok()?, now)))
}

pub(crate) fn shown(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        let now = "2026-12-25T12:00:00Z".parse().unwrap();
        let both = |text| {
            [Period::before, Period::after]
                .map(|shift| parse(text, now, shift).map(shown).unwrap_or_default())
        };
        assert_eq!(both("2:47"), ["2026-12-25 02:47:00", "2026-12-26 02:47:00"]);
        assert_eq!(both("23:00:05 utc"), ["2026-12-24 23:00:05", "2026-12-25 23:00:05"]);
        assert_eq!(both("90m"), ["2026-12-25 10:30:00", "2026-12-25 13:30:00"]);
        assert_eq!(both("2026-12-01 02:47"), ["2026-12-01 02:47:00"; 2]);
        assert_eq!(both("2026-12-01t02:47:00+01:00"), ["2026-12-01 01:47:00"; 2]);
        assert_eq!(both("2026-12-01 02:47[Europe/Berlin]"), [""; 2]);
        assert_eq!(both("soon"), [""; 2]);
    }
}
