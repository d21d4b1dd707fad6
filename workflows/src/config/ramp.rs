//! Rising percentages, each with the time to stay there.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{ParseError, serde_as_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::percent::Percent;
use super::period::Period;

const MAX_STAGES: usize = 100;

/// Like `1:1h,10:6h,50:1d,100`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ramp {
    pub(crate) first: Percent,
    pub(crate) steps: Vec<RampStep>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RampStep {
    /// The soak at the percentage before.
    pub after: Period,
    pub percent: Percent,
}

impl Ramp {
    pub(crate) fn reaches_everyone(&self) -> bool {
        self.steps.last().map_or(self.first, |step| step.percent) == Percent::ALL
    }

    /// What is left of it for a release that is at `present` already.
    pub(crate) fn above(&self, present: Percent) -> Self {
        let steps = self.steps.iter().copied().filter(|step| step.percent > present);
        Self { first: self.first.max(present), steps: steps.collect() }
    }
}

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
        Ok(Self { first: percent, steps: stages.windows(2).map(step).collect::<Result<_, _>>()? })
    }
}

impl fmt::Display for Ramp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.first)?;
        self.steps.iter().try_for_each(|step| write!(f, ":{},{}", step.after, step.percent))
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
