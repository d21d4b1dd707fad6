//! Times at which a channel takes no promotion.

use std::collections::BTreeMap;

use jiff::civil::{DateTime, Time};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::problem::{Problem, Result};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Both ends are dates, like `2026-12-20 18:00`, or both recur each week, like `Fri 16:00`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Freeze {
    #[serde(deserialize_with = "text_or_toml_date")]
    from: String,
    /// The first moment that is free again.
    #[serde(deserialize_with = "text_or_toml_date")]
    until: String,
    /// Like `Europe/Berlin`. By default, UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    zone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) why: Option<String>,
}

/// TOML hands over a date without quotes as a table with one entry.
fn text_or_toml_date<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a date and time, or a weekday and time")]
    enum Written {
        Text(String),
        Date(BTreeMap<String, String>),
    }
    Ok(match Written::deserialize(from)? {
        Written::Text(text) => text,
        Written::Date(table) => table.into_values().collect(),
    })
}

enum Window {
    Once(Timestamp, Timestamp),
    /// Days count from Monday.
    Weekly(TimeZone, [(i8, Time); 2]),
}

fn weekly(text: &str) -> Option<(i8, Time)> {
    let text = text.trim().to_lowercase();
    let (day, time) = text.split_once(' ').unwrap_or((&text, "00:00"));
    let day = DAYS.iter().position(|name| day.len() >= 3 && name.starts_with(day))?;
    Some((day as i8, Time::strptime("%H:%M", time.trim()).ok()?))
}

fn once(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let text = text.trim();
    text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

impl Freeze {
    fn window(&self) -> Result<Window> {
        let from = &self.from;
        let until = &self.until;
        let bad =
            |why: &str| Problem::input("bad_config", format!("the freeze from {from} until {until} {why}"));
        // The bundled rules, so that every machine agrees on when a window ends.
        let zone = TimeZoneDatabase::bundled()
            .get(self.zone.as_deref().unwrap_or("UTC").trim())
            .map_err(|_| bad("has an unknown zone; write it like Europe/Berlin"))?;
        match (once(from, &zone).zip(once(until, &zone)), weekly(from).zip(weekly(until))) {
            (Some((from, until)), _) if from < until => Ok(Window::Once(from, until)),
            (_, Some((from, until))) if from != until => Ok(Window::Weekly(zone, [from, until])),
            (None, None) => {
                Err(bad("needs two dates like \"2026-12-20 18:00\", or two weekdays like \"Fri 16:00\""))
            }
            _ => Err(bad("does not end after it starts")),
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.window().map(drop)
    }

    /// When the window ends, if `now` is inside it.
    pub(crate) fn ends(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        Ok(match self.window()? {
            Window::Once(from, until) => (from..until).contains(&now).then_some(until),
            Window::Weekly(zone, [from, until]) => {
                let local = zone.to_datetime(now);
                let here = (local.weekday().to_monday_zero_offset(), local.time());
                let is_inside =
                    if from < until { (from..until).contains(&here) } else { !(until..from).contains(&here) };
                let days = until.0 - here.0 + if until <= here { 7 } else { 0 };
                let end = local
                    .date()
                    .checked_add(days.days())
                    .and_then(|day| zone.to_timestamp(day.to_datetime(until.1)));
                is_inside.then(|| end.unwrap_or(Timestamp::MAX))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(from: &str, until: &str, now: &str) -> Option<String> {
        let freeze =
            Freeze { from: from.into(), until: until.into(), zone: Some("europe/berlin".into()), why: None };
        freeze.ends(now.parse().unwrap()).unwrap().map(|end| end.to_string())
    }

    #[test]
    fn a_weekly_window_follows_its_zone_through_the_weekend_that_clocks_change() {
        let weekend = |now| ends("Fri 16:00", "monday 8:00", now);
        assert_eq!(weekend("2026-10-23T13:59:59Z"), None);
        assert_eq!(weekend("2026-10-23T14:00:00Z").as_deref(), Some("2026-10-26T07:00:00Z"));
        assert_eq!(weekend("2026-10-26T06:59:59Z").as_deref(), Some("2026-10-26T07:00:00Z"));
        assert_eq!(weekend("2026-10-26T07:00:00Z"), None);
        assert_eq!(ends("Tue", "Wed", "2026-10-27T12:00:00Z").as_deref(), Some("2026-10-27T23:00:00Z"));
    }

    #[test]
    fn a_date_is_read_in_the_zone_unless_it_has_an_offset() {
        let holidays = |now| ends("2026-12-20", "2027-01-04T09:00:00Z", now);
        assert_eq!(holidays("2026-12-19T22:59:59Z"), None);
        assert_eq!(holidays("2026-12-19T23:00:00Z").as_deref(), Some("2027-01-04T09:00:00Z"));
    }
}
