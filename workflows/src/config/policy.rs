//! What a channel demands beyond soundness.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};

use super::Config;
use super::check::Check;
use super::freeze::Freeze;
use super::lane::Lane;
use super::percent::Percent;
use super::period::Period;
use super::ramp::Ramp;
use super::renamed::Renamed;
use super::support::Support;
use crate::problem::{Problem, Result};
use crate::words::serde_as_word;

const DEFAULT_FAILURE_LIMIT: Percent = Percent(500);

/// By default, rollouts are judged, and nothing else is demanded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Two releases of which one requires the other must have been recorded as tested together.
    pub require_tested: bool,
    /// Only what passed a candidate's gate may be promoted.
    pub require_candidate: bool,
    /// For each component, the lanes that its candidate must have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub require_lanes: BTreeMap<Name, Vec<Lane>>,
    /// How many people other than the proposer must agree.
    pub approvals: u8,
    /// How long a release must have been offered on the channel before this one.
    pub soak: Period,
    pub freeze: Vec<Freeze>,
    /// How many points worse than the rest a release's installs must fare for it to be halted. By default 5,
    /// and then only a release below 100% is.
    pub halt_failure_percent: Option<Percent>,
    /// The fewest installs that a judgement may rest on. By default, 100.
    pub halt_min_installs: Option<u32>,
    /// How long an install may stay quiet, or on the old version, before that counts towards a halt. By
    /// default, 12 hours and 7 days.
    pub halt_patience: Option<Period>,
    /// What a shipment uses. With none, it goes straight to 100%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ramp: Option<Ramp>,
    #[serde(skip_serializing_if = "RampOn::is_evidence")]
    pub ramp_on: RampOn,
    #[serde(skip_serializing_if = "Support::is_empty")]
    pub support: Support,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub checks: BTreeMap<Name, Check>,
}

/// What ends the step of a ramp.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum RampOn {
    /// Its time has passed, and its installs are shown to be well.
    #[default]
    Evidence,
    Time,
}

serde_as_word!(RampOn, "what a ramp waits for");

impl RampOn {
    pub(crate) fn is_evidence(&self) -> bool {
        *self == Self::Evidence
    }
}

impl Policy {
    pub(crate) fn validate(&self, config: &Config, earlier: &[ChannelName]) -> Result<()> {
        if earlier.is_empty() && !self.soak.is_zero() {
            let problem =
                Problem::input("bad_config", "soak is time on the channel before, and there is none");
            return Err(problem.hint("set it on the channel that releases go to next"));
        }
        if self.halt_failure_percent == Some(Percent(0))
            || self.min_installs() == 0
            || self.patience().is_zero()
        {
            let problem = Problem::input(
                "bad_config",
                "halt_failure_percent, halt_min_installs and halt_patience must be above 0",
            );
            return Err(
                problem.hint("to turn automatic halts off, leave all three out, and set ramp_on = \"time\"")
            );
        }
        if self.ramp.as_ref().is_some_and(|ramp| !ramp.reaches_everyone()) {
            return Err(Problem::input("bad_config", "ramp must end at 100")
                .hint("write it like 1:1h,10:6h,50:1d,100"));
        }
        self.support.validate()?;
        for (name, check) in &self.checks {
            check.validate().map_err(|problem| problem.about(format!("checks.{name}")))?;
        }
        let checked = self.checks.values().flat_map(|check| &check.components);
        for component in checked.chain(self.support.components.keys()).chain(self.require_lanes.keys()) {
            config.component(component)?;
        }
        self.freeze.iter().try_for_each(Freeze::validate)
    }

    pub(crate) fn lanes(&self, component: &Name) -> &[Lane] {
        self.require_lanes.get(component).map_or(&[], Vec::as_slice)
    }

    pub fn needs_candidate(&self, component: &Name) -> bool {
        self.require_candidate || !self.lanes(component).is_empty()
    }

    /// Whether the fleet's counts can halt a release, by whether it is still below 100%.
    pub fn halts(&self, is_partial: bool) -> bool {
        self.halt_failure_percent.is_some() || (is_partial && self.ramp_on.is_evidence())
    }

    pub fn failure_limit(&self) -> Percent {
        self.halt_failure_percent.unwrap_or(DEFAULT_FAILURE_LIMIT)
    }

    pub(crate) fn min_installs(&self) -> u32 {
        self.halt_min_installs.unwrap_or(100)
    }

    pub(crate) fn patience(&self) -> Period {
        self.halt_patience.unwrap_or(Period::hours(12))
    }

    /// Many apps update only when they restart. Over a whole week, it matters little on which day a release came.
    pub(crate) fn patience_with_old_versions(&self) -> Period {
        self.halt_patience.unwrap_or(Period::days(7))
    }

    /// Says what differs in `new`, for whoever is asked to approve it.
    pub(crate) fn edits(&self, new: &Self, channel: &ChannelName) -> Vec<String> {
        let old = serde_json::json!(self);
        let new = serde_json::json!(new);
        let names =
            [&old, &new].into_iter().filter_map(|policy| policy.as_object()).flat_map(|all| all.keys());
        let changed = BTreeSet::from_iter(names.filter(|name| old[name] != new[name]));
        let shown =
            |value: &serde_json::Value| if value.is_null() { "unset".to_owned() } else { value.to_string() };
        let edit = |name| {
            format!("policy.{channel}.{name} goes from {} to {}", shown(&old[name]), shown(&new[name]))
        };
        changed.into_iter().map(edit).collect()
    }

    fn is_weaker_than(&self, old: &Self) -> bool {
        // Naming every field makes a new one a compile error here.
        let Self {
            require_tested,
            require_candidate,
            require_lanes: _,
            approvals,
            soak,
            freeze,
            halt_failure_percent: _,
            halt_min_installs: _,
            halt_patience,
            ramp,
            ramp_on,
            support,
            checks,
        } = self;
        let halts_later = self.failure_limit() > old.failure_limit()
            || self.min_installs() > old.min_installs()
            || self.patience() > old.patience();
        let drops_a_lane = old.require_lanes.iter().any(|(component, lanes)| {
            let covers = |new: &Lane, old: &Lane| new.name == old.name && new.signing >= old.signing;
            !lanes.iter().all(|old| self.lanes(component).iter().any(|new| covers(new, old)))
        });
        drops_a_lane || (old.require_tested && !require_tested)
            || (old.require_candidate && !require_candidate)
            || *approvals < old.approvals
            || *soak < old.soak
            || (old.halts(true) && halts_later)
            || (old.halts(false) && !self.halts(false))
            || (old.ramp_on.is_evidence() && !ramp_on.is_evidence())
            // With less patience, an undecided step goes by time sooner.
            || (old.ramp_on.is_evidence() && *halt_patience != old.halt_patience)
            || (old.ramp.is_some() && *ramp != old.ramp)
            || (!support.is_empty() && *support != old.support)
            || old.checks.iter().any(|(name, check)| checks.get(name) != Some(check))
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
        // Installed clients still poll the old names, so leading one elsewhere changes what they get.
        let Renamed { channels, components } = &self.renamed;
        let is_led_away = channels
            .iter()
            .any(|(name, was)| was == channel && new.renamed.channel(name) != new.renamed.channel(was))
            || components.iter().any(|(name, was)| new.renamed.component(name) != new.renamed.component(was));
        new.policy(channel).is_weaker_than(&self.policy(channel))
            || is_led_away
            || place(self) != place(new)
            || self.base_url != new.base_url
            // Whoever edits it chooses who counts as an approver.
            || (self.sign_on.is_some() && self.sign_on != new.sign_on)
            || self.components.iter().any(|(name, component)| new.components.get(name) != Some(component))
    }
}
