//! What a channel's installs run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Version};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::course::Reach;
use super::failures::Failures;
use super::sample::KEPT;
use super::symptom::{Rate, Sign, Symptom};
use super::tally::Tally;
use crate::channel::Catalogue;
use crate::config::Policy;
use crate::offer::broken_rules;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Adoption {
    pub channel: ChannelName,
    /// Those that gave an id or a cookie in the last seven days.
    pub installs: u64,
    /// Whether figures about installs come from a sample.
    pub estimated: bool,
    /// By component, newest first.
    pub releases: Vec<ReleaseAdoption>,
    /// The commonest first.
    pub combinations: Vec<Combination>,
    /// The commonest first.
    #[serde(default)]
    pub platforms: Vec<PlatformInstalls>,
    /// For each component, the installs that have not said which version of it they run.
    #[serde(default)]
    pub unknown: BTreeMap<Name, u64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct PlatformInstalls {
    /// `None` for the installs that have not said.
    pub platform: Option<Platform>,
    pub installs: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseAdoption {
    pub component: Name,
    pub version: Version,
    /// The installs that run it.
    pub running: u64,
    /// Whether it has left the field, so that changes are no longer checked against it.
    #[serde(default)]
    pub retired: bool,
    /// Polls from clients that run it, with an id or without, over one to two weeks.
    pub polls: u64,
    /// Answers that offered it.
    pub offers: u64,
    /// From Flotilla's own servers, on every channel.
    pub downloads: u64,
    /// What deltas have spared the installers that reported it, on every channel.
    #[serde(default)]
    pub bytes_saved: u64,
    /// Distinct installs that reported so, since it was last promoted, resumed or narrowed.
    pub installed: u64,
    pub failed: u64,
    /// The reports from before that, which no longer count against it.
    #[serde(default)]
    pub set_aside: Option<Rate>,
    pub symptoms: Vec<Symptom>,
    /// How it has spread, at even steps up to now.
    pub reach: Vec<Reach>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Combination {
    pub have: BTreeMap<Name, Version>,
    pub installs: u64,
    /// A rule that these versions break.
    pub problem: Option<String>,
    /// The components of which the version here is retired.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<Name>,
}

impl ReleaseAdoption {
    /// `installed` and `failed`, with how many installs they rest on.
    pub fn reports(&self) -> Rate {
        let failed = self.symptoms.iter().find(|symptom| symptom.sign == Sign::Failed);
        failed.map_or_else(Rate::default, |symptom| symptom.rate)
    }
}

impl Adoption {
    /// Like `linux-x64 30, unknown 2`.
    pub fn by_platform(&self) -> String {
        let about = if self.estimated { "about " } else { "" };
        let words = |share: &PlatformInstalls| match share.platform {
            Some(platform) => format!("{platform} {about}{}", share.installs),
            None => format!("unknown {about}{}", share.installs),
        };
        Vec::from_iter(self.platforms.iter().map(words)).join(", ")
    }
}

impl Tally {
    pub fn adoption(&self, catalogue: &Catalogue, policy: &Policy, now: Timestamp) -> Adoption {
        let sample = self.installs(&catalogue.channel);
        let mut active = 0;
        let mut running = BTreeMap::<ReleaseId, usize>::new();
        let mut platforms = BTreeMap::<_, usize>::new();
        let mut sets = BTreeMap::<_, usize>::new();
        for (_, install) in sample.iter().filter(|(_, install)| install.is_active(now)) {
            let have = install.have();
            active += 1;
            *platforms.entry(install.platform).or_default() += 1;
            have.iter()
                .for_each(|(name, version)| *running.entry(ReleaseId::new(name, version)).or_default() += 1);
            if have.len() > 1 {
                *sets.entry(have).or_default() += 1;
            }
        }

        let own = self.channels.get(&catalogue.channel);
        let polls = || own.into_iter().flat_map(|own| own.weeks.values()).map(|week| &week.polls);
        let mut shown: BTreeSet<ReleaseId> =
            running.keys().chain(polls().flat_map(BTreeMap::keys)).cloned().collect();
        for (name, listing) in &catalogue.components {
            let current =
                listing.tracks().flat_map(|track| [track.baseline(), track.offerings().last()]).flatten();
            shown.extend(current.map(|offering| ReleaseId::new(name, &offering.version)));
        }
        let describe = |id: &ReleaseId| {
            let evidence = self.evidence(catalogue, id);
            let course = self.course(catalogue, id);
            let failed = Failures::of(&evidence).total();
            let reported = failed.rate;
            let signs = evidence.iter().flat_map(|one| one.signs(policy, now)).map(|sign| sign.symptom);
            let symptoms =
                [failed].into_iter().chain(signs).filter(|symptom| symptom.rate.sampled > 0).collect();
            let count = |counts: &BTreeMap<ReleaseId, u64>| counts.get(id).copied().unwrap_or(0);
            ReleaseAdoption {
                component: id.component.clone(),
                version: id.version.clone(),
                running: sample.estimate(running.get(id).copied().unwrap_or(0)),
                retired: catalogue.has_retired(&id.component, &id.version, None),
                polls: polls().map(count).fold(0, u64::saturating_add),
                offers: own.map_or(0, |own| count(&own.offers)),
                downloads: count(&self.downloads),
                bytes_saved: count(&self.saved),
                installed: reported.installs - reported.affected,
                failed: reported.affected,
                set_aside: course.reports_set_aside(),
                reach: course.reach(now),
                symptoms,
            }
        };
        let mut releases: Vec<_> = shown.iter().map(describe).collect();
        releases.sort_by_key(|one| (one.component.clone(), Reverse(one.version.clone())));

        let retired = |have: &BTreeMap<Name, Version>| {
            let retired = have.iter().filter(|(name, version)| catalogue.has_retired(name, version, None));
            retired.map(|(name, _)| name.clone()).collect()
        };
        let combination = |(have, count)| Combination {
            retired: retired(&have),
            problem: broken_rules(catalogue, &have).first().map(ToString::to_string),
            have,
            installs: sample.estimate(count),
        };
        let mut combinations: Vec<_> = sets.into_iter().map(combination).collect();
        combinations.sort_by_key(|one| Reverse(one.installs));

        let on_platform = |(platform, count)| PlatformInstalls { platform, installs: sample.estimate(count) };
        let mut platforms = Vec::from_iter(platforms.into_iter().map(on_platform));
        platforms.sort_by_key(|share| Reverse(share.installs));

        let unknown = |name: &Name| {
            let known: usize =
                running.iter().filter(|(id, _)| id.component == *name).map(|(_, count)| count).sum();
            (name.clone(), sample.estimate(active - known))
        };
        Adoption {
            unknown: catalogue.components.keys().map(unknown).collect(),
            platforms,
            channel: catalogue.channel.clone(),
            installs: sample.estimate(active),
            estimated: sample.iter().count() >= KEPT,
            releases,
            combinations,
        }
    }
}
