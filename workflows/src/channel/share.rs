//! How much of a fleet a release is offered to, and how that grows.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ParseError, serde_as_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Percent, Period};
use crate::problem::{Problem, Result};

const MAX_STAGES: usize = 100;

/// The part of a channel's clients that is offered a release.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Share {
    pub percent: Percent,
    /// The steps that an admin plane has yet to take.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ramp: Vec<RampStep>,
    /// Why skew is acceptable at those steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accept_skew: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RampStep {
    /// The soak at the percentage before.
    pub after: Period,
    pub percent: Percent,
}

impl Share {
    pub(crate) const fn fixed(percent: Percent) -> Self {
        Self { percent, ramp: Vec::new(), accept_skew: None }
    }

    /// What a request asks for, if it gives a percentage or a ramp.
    pub(crate) fn asked(
        percent: Option<Percent>,
        ramp: Option<&Ramp>,
        accept_skew: Option<&String>,
    ) -> Result<Option<Self>> {
        match (percent, ramp) {
            (Some(_), Some(_)) => Err(Problem::input("bad_input", "give a percentage or a ramp, not both")),
            (_, Some(Ramp(share))) => Ok(Some(Self {
                accept_skew: accept_skew.filter(|_| !share.ramp.is_empty()).cloned(),
                ..share.clone()
            })),
            (percent, None) => Ok(percent.map(Self::fixed)),
        }
    }

    /// The share after the ramp's next step.
    pub(crate) fn next(&self) -> Option<Self> {
        let (step, rest) = self.ramp.split_first()?;
        Some(Self {
            percent: step.percent,
            ramp: rest.to_vec(),
            accept_skew: self.accept_skew.clone().filter(|_| !rest.is_empty()),
        })
    }

    /// Whether it reaches more clients than `present`, now or by itself later.
    pub(crate) fn widens(&self, present: Percent) -> bool {
        self.percent > present || !self.ramp.is_empty()
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.percent)?;
        self.ramp.iter().try_for_each(|step| write!(f, ", then {} after {}", step.percent, step.after))
    }
}

/// Rising percentages, each with the time to stay there: `1:1h,10:6h,50:1d,100`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ramp(Share);

impl FromStr for Ramp {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let bad =
            |why: &str| ParseError::new(text, "a ramp", format!("{why}; write it like 1:1h,10:6h,50:1d,100"));
        let mut stages: Vec<(Percent, Option<Period>)> = Vec::new();
        for stage in text.split(',').filter(|stage| !stage.trim().is_empty()).take(MAX_STAGES + 1) {
            let (percent, soak) =
                stage.split_once(':').map_or((stage, None), |(percent, soak)| (percent, Some(soak)));
            stages.push((percent.parse()?, soak.map(str::parse).transpose()?));
        }
        // A soak is a wait for the next step, so a last one leads to everyone.
        stages.extend(
            matches!(stages.last(), Some((last, Some(_))) if *last < Percent::ALL)
                .then_some((Percent::ALL, None)),
        );
        let (percent, _) = *stages
            .first()
            .filter(|_| stages.len() <= MAX_STAGES)
            .ok_or_else(|| bad("it has 1 to 100 steps"))?;
        let step = |pair: &[(Percent, Option<Period>)]| match (pair[0], pair[1]) {
            ((from, _), (to, _)) if to <= from => Err(bad("its percentages must rise")),
            ((_, Some(after)), (percent, _)) if !after.is_zero() => Ok(RampStep { after, percent }),
            _ => Err(bad("each step but the last needs a time to stay there")),
        };
        Ok(Self(Share {
            ramp: stages.windows(2).map(step).collect::<Result<_, _>>()?,
            ..Share::fixed(percent)
        }))
    }
}

impl fmt::Display for Ramp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.percent)?;
        self.0.ramp.iter().try_for_each(|step| write!(f, ":{},{}", step.after, step.percent))
    }
}

serde_as_text!(Ramp);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ramps_are_read_as_people_type_them() {
        let read = |text: &str| text.parse::<Ramp>().map(|ramp| ramp.to_string()).ok();
        for text in ["0.5:1h,10:90m,100", " 0.50% : 1H, 10%:1h30m, ", "0.5:60m,10:90m,100:1d"] {
            assert_eq!(read(text).as_deref(), Some("0.5%:1h,10%:90m,100%"), "{text}");
        }
        for text in ["", "1,10", "10:1h,5", "1:0s,2", "101", "0.001", "nan", "-1", "1:soon"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
