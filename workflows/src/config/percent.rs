//! Percentages, as people write them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use flotilla_compat::ParseError;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::problem::Result;

/// From 0 to 100, in hundredths.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Percent(pub(crate) u16);

impl Percent {
    pub const ALL: Self = Self(10_000);

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub fn fraction(self) -> f64 {
        f64::from(self.0) / f64::from(Self::ALL.0)
    }

    /// How many of `groups` equal groups fit within it.
    pub(crate) fn of(self, groups: u8) -> u8 {
        (u32::from(self.0) * u32::from(groups) / u32::from(Self::ALL.0)) as u8
    }
}

impl FromStr for Percent {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let hundredths =
            text.trim().trim_end_matches('%').trim_end().parse::<f64>().map(|number| number * 100.0);
        let is_usable = |hundredths: &f64| {
            (0.0..=10_000.0).contains(hundredths) && (hundredths - hundredths.round()).abs() < 1e-6
        };
        let usable = hundredths.ok().filter(is_usable).map(|hundredths| Self(hundredths.round() as u16));
        usable.ok_or_else(|| {
            ParseError::new(text, "a percentage", "write 0 to 100, with up to two decimals, like 10 or 0.5")
        })
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.0) / 100.0)
    }
}

impl Serialize for Percent {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.0.is_multiple_of(100) {
            out.serialize_u16(self.0 / 100)
        } else {
            out.serialize_f64(f64::from(self.0) / 100.0)
        }
    }
}

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a percentage, like 10 or 0.5")]
        enum Written {
            Number(f64),
            Text(String),
        }
        let text = match Written::deserialize(from)? {
            Written::Number(number) => number.to_string(),
            Written::Text(text) => text,
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for Percent {
    fn schema_name() -> Cow<'static, str> {
        "Percent".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "number", "minimum": 0, "maximum": 100 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_percentage_survives_json() {
        for percent in (0..=10_000).map(Percent) {
            assert_eq!(
                serde_json::from_str::<Percent>(&serde_json::to_string(&percent).unwrap()).unwrap(),
                percent
            );
        }
    }
}
