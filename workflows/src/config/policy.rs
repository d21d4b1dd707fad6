//! What a channel demands beyond soundness.

use flotilla_compat::ChannelName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::freeze::Freeze;
use super::percent::Percent;
use super::period::Period;
use crate::problem::{Problem, Result};

/// Everything is off by default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Two releases of which one requires the other must have been recorded as tested together.
    pub require_tested: bool,
    /// Only what passed a candidate's gate may be promoted.
    pub require_candidate: bool,
    /// How many people other than the proposer must agree.
    pub approvals: u8,
    /// How long a release must have been offered on the channel before this one.
    pub soak: Period,
    pub freeze: Vec<Freeze>,
    /// Halt the newest release when this many of the installs that tried it fail.
    pub halt_failure_percent: Option<Percent>,
    /// The fewest installs that such a halt may rest on. By default, 100.
    pub halt_min_installs: Option<u32>,
    /// How long an install may stay quiet, or on the old version, before that counts. By default, 12 hours.
    pub halt_patience: Option<Period>,
}

impl Policy {
    pub(crate) fn validate(&self, earlier: &[ChannelName]) -> Result<()> {
        if earlier.is_empty() && !self.soak.is_zero() {
            let problem =
                Problem::input("bad_config", "soak is time on the channel before, and there is none");
            return Err(problem.hint("set it on the channel that releases go to next"));
        }
        if self.halt_failure_percent.is_none()
            && (self.halt_min_installs.is_some() || self.halt_patience.is_some())
        {
            return Err(Problem::input(
                "bad_config",
                "halt_min_installs and halt_patience do nothing without halt_failure_percent",
            ));
        }
        if self.halt_failure_percent == Some(Percent(0))
            || self.min_installs() == 0
            || self.patience().is_zero()
        {
            let problem = Problem::input(
                "bad_config",
                "halt_failure_percent, halt_min_installs and halt_patience must be above 0",
            );
            return Err(problem.hint("to turn automatic halts off, leave all three out"));
        }
        self.freeze.iter().try_for_each(Freeze::validate)
    }

    pub(crate) fn min_installs(&self) -> u32 {
        self.halt_min_installs.unwrap_or(100)
    }

    pub(crate) fn patience(&self) -> Period {
        self.halt_patience.unwrap_or(Period::hours(12))
    }

    /// Says what differs in `new`, for whoever is asked to approve it.
    pub(crate) fn edits(&self, new: &Self, channel: &ChannelName) -> Vec<String> {
        let old = serde_json::json!(self);
        let new = serde_json::json!(new);
        let changed = old.as_object().into_iter().flatten().filter(|(name, value)| new[name] != **value);
        changed
            .map(|(name, value)| format!("policy.{channel}.{name} goes from {value} to {}", new[name]))
            .collect()
    }

    fn is_weaker_than(&self, old: &Self) -> bool {
        // Naming every field makes a new one a compile error here.
        let Self {
            require_tested,
            require_candidate,
            approvals,
            soak,
            freeze,
            halt_failure_percent,
            halt_min_installs: _,
            halt_patience: _,
        } = self;
        let halts_later = |before| {
            halt_failure_percent.is_none_or(|now| now > before)
                || self.min_installs() > old.min_installs()
                || self.patience() > old.patience()
        };
        (old.require_tested && !require_tested)
            || (old.require_candidate && !require_candidate)
            || *approvals < old.approvals
            || *soak < old.soak
            || old.halt_failure_percent.is_some_and(halts_later)
            || old.freeze.iter().any(|window| !freeze.contains(window))
    }
}

impl Config {
    /// Whether going over to `new` loosens what guards a channel, or changes where its clients are sent.
    pub(crate) fn is_loosened_by(&self, new: &Self, channel: &ChannelName) -> bool {
        let place = |config: &Self| {
            (
                config.channels_before(channel).ok().map(<[_]>::to_vec),
                config.default_channel() == Some(channel),
            )
        };
        new.policy(channel).is_weaker_than(&self.policy(channel))
            || place(self) != place(new)
            || self.base_url != new.base_url
            || self.components.iter().any(|(name, component)| new.components.get(name) != Some(component))
    }
}
