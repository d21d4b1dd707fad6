//! How much of a fleet a release is offered to, and how that grows.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Percent, Ramp, RampStep};
use crate::problem::{Problem, Result};

/// The part of a channel's clients that is offered a release.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Share {
    pub percent: Percent,
    /// The steps that are yet to be taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ramp: Vec<RampStep>,
    /// Why skew is acceptable at those steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accept_skew: Option<String>,
}

impl Share {
    pub(crate) const fn fixed(percent: Percent) -> Self {
        Self { percent, ramp: Vec::new(), accept_skew: None }
    }

    pub(crate) fn ramping(ramp: &Ramp, accept_skew: Option<&String>) -> Self {
        let accept_skew = accept_skew.filter(|_| !ramp.steps.is_empty()).cloned();
        Self { percent: ramp.first, ramp: ramp.steps.clone(), accept_skew }
    }

    /// What a request asks for, if it gives a percentage or a ramp.
    pub(crate) fn asked(
        percent: Option<Percent>,
        ramp: Option<&Ramp>,
        accept_skew: Option<&String>,
    ) -> Result<Option<Self>> {
        match (percent, ramp) {
            (Some(_), Some(_)) => {
                Err(Problem::input("bad_input", "give a percentage or a ramp, not both").in_field("ramp"))
            }
            (_, Some(ramp)) => Ok(Some(Self::ramping(ramp, accept_skew))),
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
