//! The ramps on the agenda.

use std::collections::BTreeMap;

use flotilla_compat::{Platform, ReleaseId};

use super::agenda::{Agenda, Due, Signals};
use super::checks;
use super::wait::{Wait, Waiting};
use crate::channel::{Catalogue, Judgement, Offering, ShipmentId};
use crate::config::Policy;
use crate::fleet::Readiness;
use crate::ledger::State;
use crate::plan::commands::decision::decide;
use crate::plan::commands::ramp::{Cleared, Grounds, StepRamp, is_due, running};
use crate::plan::commands::request::Request;
use crate::plan::world::World;
use crate::problem::Result;

type Ramp<'a> = (&'a ReleaseId, Platform, &'a Offering);

/// The shipment that a ramp is part of, or else the promotion that began it.
fn owner(state: &State, channel: &Catalogue, (id, platform, offering): Ramp) -> ShipmentId {
    let shipment = state.open_shipments(&channel.channel).find(|one| one.steers(id, platform));
    shipment.map_or(ShipmentId(offering.cohort), |shipment| shipment.id)
}

pub(super) fn add(agenda: &mut Agenda, world: World, channel: &Catalogue, signals: Signals) -> Result<()> {
    let mut cohorts = BTreeMap::<_, Vec<Ramp>>::new();
    for ramp @ (id, platform, offering) in running(world.state, channel) {
        let owner = owner(world.state, channel, ramp);
        if is_due(offering, world.now) {
            cohorts.entry((owner, offering.cohort)).or_default().push(ramp);
        } else if let Some(next) = offering.share.ramp.first() {
            agenda.waits.push(Waiting {
                id: owner,
                channel: channel.channel.clone(),
                wait: Wait::Step { release: id.clone(), percent: next.percent },
                platform: Some(platform),
                until: offering.next_step_at(),
            });
        }
    }
    let policy = world.state.policy(&channel.channel);
    let mut gate = Gate { world, channel, policy, signals, weighed: BTreeMap::new() };
    for ((id, _), ramps) in cohorts {
        let waiting =
            |wait, platform, until| Waiting { id, channel: channel.channel.clone(), wait, platform, until };
        let mut cleared = Vec::new();
        // Releases that share a cohort may need each other, so on one platform they step together.
        for together in ramps.chunk_by(|a, b| a.1 == b.1) {
            let verdicts = Vec::from_iter(together.iter().map(|ramp| gate.judge(*ramp)));
            if verdicts.iter().all(|verdict| verdict.is_ok()) {
                cleared.extend(verdicts.into_iter().flatten());
            } else {
                let waits = verdicts.into_iter().filter_map(|verdict| verdict.err()).flatten();
                agenda.waits.extend(waits.map(|wait| waiting(wait, Some(together[0].1), None)));
            }
        }
        if cleared.is_empty() {
            continue;
        }
        let request = Request::StepRamp(StepRamp { channel: channel.channel.clone(), cleared });
        let decision = decide(world, &request)?;
        if decision.blockers.is_empty() {
            agenda.due.push(Due { id: Some(id), request, decision });
        } else {
            let until = super::windows::clears_at(world, channel, &decision);
            agenda.waits.push(waiting(Wait::Blocked(decision.into()), None, until));
        }
    }
    Ok(())
}

/// Decides whether a step whose time has come may be taken.
struct Gate<'a> {
    world: World<'a>,
    channel: &'a Catalogue,
    policy: Policy,
    signals: Signals<'a>,
    /// A release's platforms are weighed all at once.
    weighed: BTreeMap<ReleaseId, BTreeMap<Platform, Readiness>>,
}

impl Gate<'_> {
    fn judge(&mut self, (id, platform, offering): Ramp) -> Result<Cleared, Vec<Wait>> {
        let cleared = |grounds| Cleared { release: id.clone(), platform, since: offering.since(), grounds };
        let Signals::Known { tally, readings } = self.signals else { return Ok(cleared(Grounds::Time)) };
        if offering.judgement == Some(Judgement::Skipped) {
            return Ok(cleared(Grounds::Time));
        }
        let mut waits = checks::unpassed(&self.channel.channel, &self.policy, id, readings);
        let mut grounds = Grounds::Time;
        if self.policy.ramp_on.is_evidence() {
            let weigh = || tally.readiness(self.channel, id, &self.policy, self.world.now);
            match self.weighed.entry(id.clone()).or_insert_with(weigh).get(&platform).copied() {
                Some(Readiness::Well) => grounds = Grounds::Evidence,
                Some(Readiness::TooFew) | None => grounds = Grounds::TooFew,
                Some(Readiness::Follows) => {}
                Some(
                    readiness
                    @ (Readiness::WaitsForOthers | Readiness::Gathering(_) | Readiness::Doubtful(_)),
                ) => {
                    waits.push(Wait::Evidence {
                        release: id.clone(),
                        percent: offering.share.percent,
                        readiness,
                    });
                }
            }
        }
        if waits.is_empty() { Ok(cleared(grounds)) } else { Err(waits) }
    }
}
