//! How many installs run some versions of a component, and of how many that is not known.

use std::fmt;

use flotilla_compat::{ChannelName, Name, Platform, Version};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sample::KEPT;
use super::tally::Tally;
use crate::channel::Catalogue;
use crate::config::{Percent, Policy};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    /// The installs that run one of the versions.
    pub running: u64,
    /// The installs that have said which version of the component they run.
    pub known: u64,
    /// The installs that have not.
    pub unknown: u64,
    pub estimated: bool,
}

impl Usage {
    /// Whether enough installs say what they run, and `percent` or more of those run the versions.
    pub(crate) fn reaches(&self, percent: Percent, policy: &Policy) -> bool {
        self.known >= u64::from(policy.min_installs())
            && self.running as f64 >= percent.fraction() * self.known as f64
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { running, known, unknown, estimated } = self;
        let about = if *estimated { "about " } else { "" };
        write!(f, "{about}{running} of the {known} installs that name their version, with {unknown} unknown")
    }
}

impl Tally {
    /// `is_meant` is given an install's version of the component, and its platform if that is known.
    pub(crate) fn usage(
        &self,
        channel: &ChannelName,
        component: &Name,
        is_meant: impl Fn(&Version, Option<Platform>) -> bool,
        now: Timestamp,
    ) -> Usage {
        let sample = self.installs(channel);
        let active = sample.iter().filter(|(_, install)| install.is_active(now));
        let verdicts = active.map(|(_, install)| {
            install.have().get(component).map(|version| is_meant(version, install.platform))
        });
        let verdicts = Vec::from_iter(verdicts);
        let count = |is_counted: fn(&&Option<bool>) -> bool| {
            sample.estimate(verdicts.iter().filter(is_counted).count())
        };
        Usage {
            running: count(|verdict| **verdict == Some(true)),
            known: count(|verdict| verdict.is_some()),
            unknown: count(|verdict| verdict.is_none()),
            estimated: sample.len() >= KEPT,
        }
    }

    /// The installs that run a retired version of a component.
    pub fn on_retired(&self, catalogue: &Catalogue, component: &Name, now: Timestamp) -> Usage {
        let is_retired = |version: &Version, platform| catalogue.has_retired(component, version, platform);
        self.usage(&catalogue.channel, component, is_retired, now)
    }
}
