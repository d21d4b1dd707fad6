//! What people have stopped, and whether it has come back.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Platform, ReleaseId};
use flotilla_workflows::plan::{Request, Resume, Scope, Selector};
use flotilla_workflows::{Catalogue, Client, Cohort, Event, Move, Percent, Share, State, Step, offered};

use super::contracts::Contracts;
use super::{Failure, Promise, is_in_scope};
use crate::machine::driver::Tally;
use crate::machine::setup::PLATFORMS;
use crate::product::parsed;

type Spot = (ChannelName, Platform, ReleaseId);

/// How one release stands on one platform of one channel.
#[derive(Debug, Clone)]
struct Standing {
    share: Percent,
    /// It was halted or withdrawn, and nobody has asked for it since.
    is_off: bool,
    /// The entry that last halted it, whatever came of it since.
    halted_by: Option<u64>,
    narrowing: Option<Narrowing>,
}

#[derive(Debug, Clone, Copy)]
struct Narrowing {
    to: Percent,
    /// The request that narrowed it also set a ramp going.
    may_ramp: bool,
}

#[derive(Clone, Default)]
pub(super) struct Stops {
    standings: BTreeMap<Spot, Standing>,
    /// The widest share at which each release was sent after the entry before, alone or inside another.
    reach: BTreeMap<Spot, Percent>,
}

impl Stops {
    pub(super) fn learn(&mut self, request: &Request, events: &[Event], state: &State, tally: &mut Tally) {
        // `gc` withdraws old releases for their age, which is no verdict on their code.
        if matches!(request, Request::Expire(_)) {
            return;
        }
        let before = self.clone();
        for event in events {
            let Event::Moved { channel, moves } = event else { continue };
            for Move { release, platform, step } in moves {
                let spot = (channel.clone(), *platform, release.clone());
                let is_asked_for = before.is_asked_for(request, &spot, state);
                let had = before.standings.get(&spot).map(|standing| standing.share);
                if let Step::Promote(_) = step {
                    let new =
                        Standing { share: Percent::ALL, is_off: false, halted_by: None, narrowing: None };
                    self.standings.entry(spot.clone()).or_insert(new).share = Percent::ALL;
                }
                let Some(standing) = self.standings.get_mut(&spot) else { continue };
                match step {
                    Step::Halt => (standing.is_off, standing.halted_by) = (true, Some(state.seq())),
                    Step::Withdraw => standing.is_off = true,
                    Step::Resume if is_asked_for => {
                        standing.is_off = false;
                        tally.add("lifted a stop");
                    }
                    Step::Roll(share) => {
                        let is_ramp_step = matches!(request, Request::StepRamp(_));
                        standing.roll(had, share, is_asked_for, is_ramp_step);
                    }
                    _ => {}
                }
            }
        }
    }

    fn is_asked_for(&self, request: &Request, spot: &Spot, state: &State) -> bool {
        let (channel, platform, release) = spot;
        let reaches = |scope: &Scope| scope.channel == *channel && is_in_scope(scope, *platform);
        let names = |selector: &Selector| {
            selector.component == release.component
                && selector.version.as_ref().is_none_or(|version| *version == release.version)
        };
        match request {
            Request::Rollout(rollout) if reaches(&rollout.scope) => {
                rollout.components.is_empty() || rollout.components.iter().any(names)
            }
            Request::Resume(resume) if reaches(&resume.scope) && resume.components.is_empty() => {
                self.latest_halt(resume, None, state).contains(&release)
            }
            Request::Resume(resume) if reaches(&resume.scope) => {
                resume.components.iter().filter(|selector| names(selector)).any(|selector| {
                    selector.version.is_some()
                        || self.latest_halt(resume, Some(selector), state).contains(&release)
                })
            }
            _ => false,
        }
    }

    /// The releases of the latest halt that a `resume` with no version could be about.
    fn latest_halt(&self, resume: &Resume, named: Option<&Selector>, state: &State) -> Vec<&ReleaseId> {
        let is_meant = |(channel, platform, release): &Spot| {
            let declared = state.config().components.get(&release.component);
            *channel == resume.scope.channel
                && is_in_scope(&resume.scope, *platform)
                && declared.is_some_and(|declared| declared.platforms.contains(platform))
                && named.is_none_or(|named| named.component == release.component)
        };
        let meant = self.standings.iter().filter(|(spot, _)| is_meant(spot));
        let halts = Vec::from_iter(meant.filter_map(|((.., id), standing)| Some((standing.halted_by?, id))));
        let latest = halts.iter().map(|(entry, _)| *entry).max();
        halts.into_iter().filter(|(entry, _)| Some(*entry) == latest).map(|(_, id)| id).collect()
    }

    pub(super) fn check(&mut self, contracts: &Contracts, catalogues: &[Catalogue]) -> Result<(), Failure> {
        let before = std::mem::replace(&mut self.reach, reach(contracts, catalogues));
        for (spot, reach) in &self.reach {
            let Some(limit) = self.standings.get(spot).and_then(Standing::limit) else { continue };
            if *reach > limit && Some(reach) > before.get(spot) {
                let (channel, platform, release) = spot;
                let detail =
                    format!("{release} was held to {limit}, and reaches {reach} of {channel} on {platform}");
                return Err(Promise::StopsStay.broken(detail));
            }
        }
        Ok(())
    }
}

impl Standing {
    /// `had` is its share before this entry, if it had been promoted by then.
    fn roll(&mut self, had: Option<Percent>, share: &Share, is_asked_for: bool, is_ramp_step: bool) {
        let narrowing = Narrowing { to: share.percent, may_ramp: is_asked_for && !share.ramp.is_empty() };
        self.share = share.percent;
        self.narrowing = match self.narrowing {
            _ if had > Some(share.percent) => Some(narrowing),
            Some(_) if is_asked_for && had == Some(share.percent) => Some(narrowing),
            Some(earlier) if is_ramp_step && earlier.may_ramp => None,
            _ if is_asked_for => None,
            earlier => earlier,
        };
    }

    /// The share beyond which nobody has asked for it. `None` if it is not stopped.
    fn limit(&self) -> Option<Percent> {
        if self.is_off { Some(parsed("0")) } else { self.narrowing.map(|narrowing| narrowing.to) }
    }
}

/// Fallbacks count too, since a client that can run nothing newer is sent those.
fn reach(contracts: &Contracts, catalogues: &[Catalogue]) -> BTreeMap<Spot, Percent> {
    let mut reach = BTreeMap::new();
    for catalogue in catalogues {
        for platform in PLATFORMS {
            let client = Client { cohort: Cohort::First, ..Client::default().on(platform) };
            for offer in catalogue.components.keys().flat_map(|name| offered(catalogue, name, &client)) {
                let share = offer.offering.share.percent;
                for release in contracts.shipped_by(&offer.release.id) {
                    let widest = reach.entry((catalogue.channel.clone(), platform, release)).or_insert(share);
                    *widest = share.max(*widest);
                }
            }
        }
    }
    reach
}
