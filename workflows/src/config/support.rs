//! How long a replaced version stays in the field.

use std::collections::BTreeMap;

use flotilla_compat::Name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::percent::Percent;
use super::period::Period;
use crate::problem::{Problem, Result};

/// A channel's support window, and those of the components that have their own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Support {
    /// Counted from when a later version has reached everyone.
    #[serde(default, rename = "for", skip_serializing_if = "Option::is_none")]
    period: Option<Period>,
    /// It also stays until less than this much of the installs run it, where enough of them say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    until_below: Option<Percent>,
    #[serde(flatten)]
    pub(super) components: BTreeMap<Name, OwnSupport>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "`for`, `until_below`, or a component's table of those two")]
pub(super) struct OwnSupport {
    #[serde(default, rename = "for", skip_serializing_if = "Option::is_none")]
    period: Option<Period>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    until_below: Option<Percent>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub(crate) period: Period,
    pub(crate) until_below: Option<Percent>,
}

impl Support {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `None` if only a person retires the component's versions.
    pub(crate) fn window(&self, component: &Name) -> Option<Window> {
        let own = self.components.get(component).copied().unwrap_or_default();
        Some(Window {
            period: own.period.or(self.period)?,
            until_below: own.until_below.or(self.until_below),
        })
    }

    pub(super) fn validate(&self) -> Result<()> {
        let shared = OwnSupport { period: self.period, until_below: self.until_below };
        for one in self.components.values().chain([&shared]) {
            if one.until_below.is_some() && one.period.or(self.period).is_none() {
                let problem = Problem::input("bad_config", "support has until_below, but no `for`");
                return Err(problem.hint(
                    "add one, like for = \"14d\"; it alone counts where too few installs say what they run",
                ));
            }
            if one.until_below.is_some_and(Percent::is_zero) {
                let problem = Problem::input("bad_config", "no share of installs is below 0%");
                return Err(problem.hint("set until_below above 0, or leave it out"));
            }
        }
        Ok(())
    }
}
