//! The one review. It compares the state before a change with the state after, whatever asked for it.
//!
//! Each file here holds one family of rules, and reports what it finds as typed issues. Whether an
//! issue blocks is for the table in `policy`.

pub(crate) mod amendments;
mod config;
mod field;
pub(crate) mod followers;
pub(crate) mod issue;
mod newcomer;
pub(crate) mod order;
pub(crate) mod place;
pub(crate) mod policy;
mod skew;
pub(crate) mod soundness;
pub(crate) mod stops;

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, ReleaseId};

use self::amendments::Amended;
use self::issue::{Findings, Issue};
use self::place::{ChannelChange, Place};
use super::world::World;
use crate::channel::SideEnd;
use crate::ledger::{Event, State};
use crate::problem::Result;

/// `stopped_before` is what a retreat would stop, were it not stopped already.
pub(crate) fn review(
    world: World,
    after: &State,
    events: &[Event],
    channels: &[ChannelChange],
    stopped_before: &BTreeSet<(ReleaseId, Platform)>,
    findings: &mut Findings,
) -> Result<()> {
    let places = channels.iter().flat_map(|change| {
        change
            .platforms
            .iter()
            .map(move |&platform| Place::new(world, after, change, platform, stopped_before))
    });
    let places = Vec::from_iter(places);
    // The order is that of the blockers: what nothing can mend comes before what the rest may follow from.
    let rules: [fn(&Place) -> Vec<Issue>; 5] =
        [stops::review, newcomer::review, order::review, field::review, soundness::review];
    for rule in rules {
        for place in &places {
            rule(place).into_iter().for_each(|issue| findings.add_on(place.channel(), place.platform, issue));
        }
    }
    config::review(world.state, after, findings);
    followers::review(world.state, after, channels, findings)?;
    let advanced = channels.iter().filter(|change| change.sends_more());
    let mut advanced = Vec::from_iter(advanced.map(|change| change.after.channel.clone()));
    for amended in Amended::all(world.state, after, events) {
        amendments::review(&amended, findings)?;
        advanced.extend(amended.channels().into_iter().filter(|_| amended.lifts()));
    }
    advanced.extend(events.iter().filter_map(redirected).cloned());
    for channel in &advanced {
        for window in &world.state.policy(channel).freeze {
            if let Some(until) = window.ends(world.now)? {
                findings.add(Some(channel), Issue::Frozen { until, why: window.why.clone() });
            }
        }
    }
    Ok(())
}

/// The side channel whose installs an event hands to another channel's offers.
fn redirected(event: &Event) -> Option<&ChannelName> {
    match event {
        Event::SideOpened { channel, .. } | Event::SideEnded { channel, end: SideEnd::Closed } => {
            Some(channel)
        }
        _ => None,
    }
}

/// How many people other than the proposer must agree to the change.
pub(crate) fn approvals_needed(
    before: &State,
    after: &State,
    channels: &[ChannelChange],
    events: &[Event],
) -> u8 {
    let config = before.config();
    let loosened = config.policy.keys().filter(|channel| config.is_loosened_by(after.config(), channel));
    let advanced = channels.iter().filter(|change| change.sends_more()).map(|change| &change.after.channel);
    let concerned = events.iter().filter_map(|event| match event {
        Event::ShipmentOpened { cargo } => Some(&cargo.channel),
        Event::ShipmentContinued { shipment, .. } => Some(&after.shipment(*shipment)?.cargo.channel),
        Event::SideEnded { channel, .. } | Event::SideRenewed { channel, .. } => Some(channel),
        other => redirected(other),
    });
    let amended = Amended::all(before, after, events).filter(|amended| !amended.only_narrows());
    let amended = Vec::from_iter(amended.flat_map(|amended| amended.channels()));
    let all = loosened.chain(advanced).chain(concerned).chain(&amended);
    all.map(|channel| before.policy(channel).approvals).max().unwrap_or(0)
}
