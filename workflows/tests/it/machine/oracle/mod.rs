//! Judges each committed entry against the planner's promises.
//!
//! It asks the library only what a client is sent. What works together, and what is stopped, it
//! works out for itself from the events, so that it cannot share a mistake with the review.

mod clients;
mod contracts;
mod stops;

use std::collections::BTreeSet;
use std::fmt;

use flotilla_compat::{ChannelName, Platform};
use flotilla_workflows::plan::{Plan, Request, Scope, channel_problems};
use flotilla_workflows::{Catalogue, Event, Kind, State};
use jiff::Timestamp;

use self::clients::{ClientKind, Shelf};
use self::contracts::{Contracts, Fault, Set};
use self::stops::Stops;
use super::driver::Tally;
use super::setup::PLATFORMS;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Promise {
    SetsAreSound,
    StatusTells,
    ResolverAgrees,
    StopsStay,
    AdviceWorks,
    ReplayIsExact,
}

#[derive(Debug)]
pub(super) struct Failure {
    pub(super) promise: Promise,
    detail: String,
}

impl Promise {
    pub(super) fn broken(self, detail: String) -> Failure {
        Failure { promise: self, detail }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is broken: {}", self.promise, self.detail)
    }
}

pub(super) fn is_in_scope(scope: &Scope, platform: Platform) -> bool {
    scope.platforms.is_empty() || scope.platforms.iter().any(|target| target.serves(platform))
}

/// A broken rule, and who ends on it.
#[derive(Debug, Clone)]
struct Sighting {
    channel: ChannelName,
    platform: Platform,
    client: ClientKind,
    fault: Fault,
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { channel, platform, client, fault } = self;
        write!(f, "a {client:?} client of {channel} on {platform} ends on {fault}")
    }
}

impl Sighting {
    fn repeats(&self, earlier: &Self) -> bool {
        (&self.channel, self.platform, self.client) == (&earlier.channel, earlier.platform, earlier.client)
            && self.fault.repeats(&earlier.fault)
    }
}

#[derive(Clone)]
pub(super) struct Oracle {
    contracts: Contracts,
    stops: Stops,
    sightings: Vec<Sighting>,
    /// What clients ended on after the entry before, and so may say that they run now.
    installed: BTreeSet<(ChannelName, Platform, Set)>,
    /// Built from the first entry on, out of nothing but JSON.
    replica: State,
}

impl Oracle {
    pub(super) fn new(first_entry: &[Event], at: Timestamp) -> Self {
        Self {
            contracts: Contracts::default(),
            stops: Stops::default(),
            sightings: Vec::new(),
            installed: BTreeSet::new(),
            replica: State::begin(&through_json(first_entry), at).unwrap(),
        }
    }

    /// `state` has the plan's events in it already.
    pub(super) fn judge(
        &mut self,
        request: &Request,
        plan: &Plan,
        state: &State,
        at: Timestamp,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        self.replica.apply(&through_json(&plan.events), at).unwrap();
        if self.replica != *state {
            return Err(Promise::ReplayIsExact.broken(format!("{:?}", plan.events)));
        }
        self.contracts.learn(&plan.events);
        self.stops.learn(request, &plan.events, state, tally);

        let catalogue = |channel| state.catalogue(channel).unwrap();
        let catalogues = Vec::from_iter(state.config().channels.iter().map(catalogue));
        self.stops.check(&self.contracts, &catalogues)?;

        let earlier = std::mem::take(&mut self.sightings);
        let installed = std::mem::take(&mut self.installed);
        for catalogue in &catalogues {
            self.look_at(state, catalogue, &installed)?;
        }
        for new in self.sightings.iter().filter(|seen| !earlier.iter().any(|old| seen.repeats(old))) {
            if !is_announced(new, request, plan) {
                let detail = format!("{new}\nwaivers: {:?}\nnotes: {:#?}", plan.waivers, plan.notes);
                return Err(Promise::SetsAreSound.broken(detail));
            }
            tally.add(format!("announced a broken set for {:?}", new.client));
        }
        Ok(())
    }

    fn look_at(
        &mut self,
        state: &State,
        catalogue: &Catalogue,
        installed: &BTreeSet<(ChannelName, Platform, Set)>,
    ) -> Result<(), Failure> {
        let channel = &catalogue.channel;
        let is_status_silent = channel_problems(state, catalogue, Kind::abilities).is_empty();
        let cohorts = clients::distinct_cohorts(catalogue);
        for platform in PLATFORMS {
            let shelf = Shelf::new(&self.contracts, catalogue, platform);
            for (client, set) in shelf.end_sets(&cohorts) {
                for fault in self.contracts.faults(&set) {
                    let sighting = Sighting { channel: channel.clone(), platform, client, fault };
                    if is_status_silent {
                        return Err(Promise::StatusTells.broken(sighting.to_string()));
                    }
                    self.sightings.push(sighting);
                }
                if client != ClientKind::SeparateIds {
                    self.installed.insert((channel.clone(), platform, set));
                }
            }
            for (.., set) in installed.iter().filter(|(on, at, _)| (on, *at) == (channel, platform)) {
                shelf.check_reporting_client(set)?;
            }
            shelf.check_installer(&cohorts, is_status_silent)?;
        }
        Ok(())
    }
}

fn through_json(events: &[Event]) -> Vec<Event> {
    serde_json::from_str(&serde_json::to_string(events).unwrap()).unwrap()
}

/// Whether the plan names the broken rule: in a waiver, or for what nothing may block, in a note.
fn is_announced(sighting: &Sighting, request: &Request, plan: &Plan) -> bool {
    // Accepting skew is no leave to break the set that everyone ends on.
    let codes: &[&str] = match sighting.client {
        ClientKind::Silent => &["broken_set"],
        ClientKind::OneId | ClientKind::SeparateIds => &["broken_set", "skew"],
    };
    let mut waivers = plan.waivers.iter().filter(|waiver| codes.contains(&waiver.code.as_str()));
    if waivers.any(|waiver| sighting.fault.is_named_in(&waiver.message)) {
        return true;
    }
    let is_noted = plan.notes.iter().any(|note| sighting.fault.is_named_in(note));
    match request {
        Request::Halt(_) | Request::Rollback(_) | Request::Rescue(_) | Request::Takedown(_) => is_noted,
        Request::Rollout(_) => is_noted && !plan.sends_more(),
        // The request itself names the pair.
        Request::Record(record) => {
            plan.notes.iter().any(|note| note.contains(sighting.channel.as_str())) && record.finding.is_some()
        }
        _ => false,
    }
}
