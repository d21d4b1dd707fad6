//! Which outside checks are to be asked, and what their answers mean for a rollout.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};
use jiff::Timestamp;

use super::agenda::{Due, Signals};
use super::wait::Wait;
use crate::channel::{Catalogue, Judgement, Offering};
use crate::config::{OnFailure, Policy, Reading};
use crate::ledger::State;
use crate::plan::commands::decision::decide;
use crate::plan::commands::halt::HaltOnCheck;
use crate::plan::commands::ramp::is_due;
use crate::plan::commands::request::Request;
use crate::plan::world::World;
use crate::problem::Result;

/// One check of a channel's policy, about one release.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub channel: ChannelName,
    pub check: Name,
    pub release: ReleaseId,
}

pub type Readings = BTreeMap<Question, Reading>;

/// The rollouts that checks bear on.
fn checked(channel: &Catalogue) -> impl Iterator<Item = (&ReleaseId, Platform, &Offering)> {
    let on = |platform: &Platform| {
        let platform = *platform;
        channel.rolling(platform).map(move |(release, offering)| (&release.id, platform, offering))
    };
    Platform::ALL.iter().flat_map(on).filter(|(.., offering)| offering.judgement != Some(Judgement::Skipped))
}

impl Question {
    /// A check that halts is asked throughout a rollout, and one that holds when a step is due.
    pub fn all(state: &State, now: Timestamp) -> Result<BTreeSet<Self>> {
        let mut questions = BTreeSet::new();
        for (channel, policy) in state.config().policy.iter().filter(|(_, policy)| !policy.checks.is_empty())
        {
            for (id, _, offering) in checked(&state.catalogue(channel)?) {
                for (name, check) in policy.checks.iter().filter(|(_, check)| check.applies_to(&id.component))
                {
                    if check.on_failure == OnFailure::Halt || is_due(offering, now) {
                        questions.insert(Self {
                            channel: channel.clone(),
                            check: name.clone(),
                            release: id.clone(),
                        });
                    }
                }
            }
        }
        Ok(questions)
    }
}

/// The checks that a release has not passed. One that has not been asked gives no answer.
pub(super) fn unpassed(
    channel: &ChannelName,
    policy: &Policy,
    id: &ReleaseId,
    readings: &Readings,
) -> Vec<Wait> {
    let wait = |name: &Name| {
        let question = Question { channel: channel.clone(), check: name.clone(), release: id.clone() };
        let reading = readings
            .get(&question)
            .cloned()
            .unwrap_or(Reading::NoAnswer("it has yet to be asked".to_owned()));
        (reading != Reading::Passed).then(|| Wait::Check { release: id.clone(), name: name.clone(), reading })
    };
    policy
        .checks
        .iter()
        .filter(|(_, check)| check.applies_to(&id.component))
        .filter_map(|(name, _)| wait(name))
        .collect()
}

pub(super) fn halts(world: World, channel: &Catalogue, signals: Signals) -> Result<Vec<Due>> {
    let Signals::Known { readings, .. } = signals else { return Ok(Vec::new()) };
    let checks = world.state.policy(&channel.channel).checks;
    let mut halts = Vec::new();
    for (question, reading) in readings.iter().filter(|(question, _)| question.channel == channel.channel) {
        let Question { check, release, .. } = question;
        let Reading::Failed(value) = reading else { continue };
        let platforms = Vec::from_iter(
            checked(channel).filter(|(id, ..)| *id == release).map(|(_, platform, _)| platform),
        );
        let does_halt = checks.get(check).is_some_and(|check| check.on_failure == OnFailure::Halt);
        let Some(since) = channel.round(release, &platforms).filter(|_| does_halt && !platforms.is_empty())
        else {
            continue;
        };
        let request = Request::HaltOnCheck(HaltOnCheck {
            channel: channel.channel.clone(),
            release: release.clone(),
            platforms,
            since,
            why: format!("the check {check} gives {value}"),
        });
        halts.push(Due { id: None, decision: decide(world, &request)?, request });
    }
    Ok(halts)
}
