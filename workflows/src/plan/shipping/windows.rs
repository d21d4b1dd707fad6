//! The support windows on the agenda, and the times at which they clear the way for others.

use std::collections::BTreeSet;

use flotilla_compat::{Name, Platform, ReleaseId, Version};
use jiff::Timestamp;

use super::agenda::{Agenda, Due, Signals};
use super::wait::{Wait, Waiting};
use crate::channel::Catalogue;
use crate::config::Window;
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::request::Request;
use crate::plan::commands::retire::EndSupport;
use crate::plan::review::issue::{Found, Issue};
use crate::plan::world::World;
use crate::problem::Result;

/// When the support of the last of some versions ends. `None` if that cannot be told yet, or no window ends it.
pub(super) fn leave_at(
    world: World,
    channel: &Catalogue,
    component: &Name,
    versions: &BTreeSet<Version>,
    platform: Platform,
) -> Option<Timestamp> {
    let window = world.state.policy(&channel.channel).support.window(component)?;
    let ends = versions
        .iter()
        .map(|version| channel.support_ends(&ReleaseId::new(component, version), platform, window));
    ends.collect::<Option<Vec<_>>>()?.into_iter().max()
}

/// When the last blocker of a step goes, if time alone takes them all away.
pub(super) fn clears_at(world: World, channel: &Catalogue, refusal: &Decision) -> Option<Timestamp> {
    let goes_at = |found: &Found| match &found.issue {
        Issue::Frozen { until, .. } | Issue::Soak { until, .. } | Issue::SoakAfterRamp { until, .. } => {
            Some(*until)
        }
        Issue::Skew(hazard) => {
            let each = found
                .platforms
                .iter()
                .map(|on| leave_at(world, channel, &hazard.component, &hazard.versions, *on));
            each.collect::<Option<Vec<_>>>()?.into_iter().max()
        }
        _ => None,
    };
    refusal.blockers.iter().map(goes_at).collect::<Option<Vec<_>>>()?.into_iter().max()
}

/// The versions that a wait would end with, were they retired.
pub(super) fn awaited(wait: &Wait) -> Vec<ReleaseId> {
    let each = |component: &Name, versions: &BTreeSet<Version>| {
        Vec::from_iter(versions.iter().map(|version| ReleaseId::new(component, version)))
    };
    match wait {
        Wait::Field { hold, .. } => each(&hold.component, &hold.versions),
        Wait::Blocked(refusal) => {
            let hazards = refusal.blockers.iter().filter_map(|found| match &found.issue {
                Issue::Skew(hazard) => Some(each(&hazard.component, &hazard.versions)),
                _ => None,
            });
            hazards.flatten().collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn add(agenda: &mut Agenda, world: World, channel: &Catalogue, signals: Signals) -> Result<()> {
    let support = world.state.policy(&channel.channel).support;
    for component in channel.components.keys() {
        let Some(window) = support.window(component) else { continue };
        let mut closed = closed(agenda, world, channel, component, window);
        keep_those_in_use(agenda, world, channel, &mut closed, window, signals);
        retire(agenda, world, channel, closed, signals)?;
    }
    Ok(())
}

/// The versions whose time is up. The agenda gets the times of the others.
fn closed(
    agenda: &mut Agenda,
    world: World,
    channel: &Catalogue,
    component: &Name,
    window: Window,
) -> Vec<(ReleaseId, Platform)> {
    let mut closed = Vec::new();
    for &platform in Platform::ALL {
        for version in channel.track(component, platform).into_iter().flat_map(|track| track.field()) {
            let id = ReleaseId::new(component, version);
            match channel.support_ends(&id, platform, window) {
                Some(ends) if ends <= world.now => closed.push((id, platform)),
                ends => agenda.closings.extend(ends),
            }
        }
    }
    closed
}

fn keep_those_in_use(
    agenda: &mut Agenda,
    world: World,
    channel: &Catalogue,
    closed: &mut Vec<(ReleaseId, Platform)>,
    window: Window,
    signals: Signals,
) {
    let (Signals::Known { tally, .. }, Some(limit)) = (signals, window.until_below) else { return };
    let policy = world.state.policy(&channel.channel);
    for release in BTreeSet::from_iter(closed.iter().map(|(id, _)| id.clone())) {
        let usage = tally.usage(
            &channel.channel,
            &release.component,
            |version, _| *version == release.version,
            world.now,
        );
        if usage.reaches(limit, &policy) {
            closed.retain(|(id, _)| *id != release);
            let wait = Wait::StillRun { release: release.clone(), usage, limit };
            tell_those_waiting(agenda, channel, &[release], wait, None);
        }
    }
}

fn retire(
    agenda: &mut Agenda,
    world: World,
    channel: &Catalogue,
    mut releases: Vec<(ReleaseId, Platform)>,
    signals: Signals,
) -> Result<()> {
    while let Some((first, _)) = releases.first() {
        let is_left = |version: &Version, on: Option<Platform>| {
            releases
                .iter()
                .any(|(id, platform)| id.version == *version && on.is_none_or(|on| on == *platform))
        };
        let left_behind = match signals {
            Signals::Known { tally, .. } => {
                Some(tally.usage(&channel.channel, &first.component, is_left, world.now))
            }
            Signals::Assumed => None,
        };
        let request = Request::EndSupport(EndSupport {
            channel: channel.channel.clone(),
            releases: releases.clone(),
            left_behind,
        });
        let decision = decide(world, &request)?;
        if decision.blockers.is_empty() {
            agenda.due.push(Due { id: None, request, decision });
            break;
        }
        // A stepping stone stays for as long as an older version does, and a stop is for its own platforms.
        let count = releases.len();
        releases.retain(|(id, platform)| {
            let keeps = |issue: &Issue| {
                *issue == Issue::RetiresStone { release: id.clone() }
                    || matches!(issue, Issue::OpensStopped { .. })
            };
            !decision.blockers.iter().any(|found| keeps(&found.issue) && found.platforms.contains(platform))
        });
        if releases.len() == count {
            let until = clears_at(world, channel, &decision);
            agenda.closings.extend(until);
            let ids = Vec::from_iter(releases.into_iter().map(|(id, _)| id));
            tell_those_waiting(agenda, channel, &ids, Wait::Blocked(decision.into()), until);
            break;
        }
    }
    Ok(())
}

/// Adds why some versions stay in the field to each shipment that waits for one of them to leave.
fn tell_those_waiting(
    agenda: &mut Agenda,
    channel: &Catalogue,
    staying: &[ReleaseId],
    wait: Wait,
    until: Option<Timestamp>,
) {
    let is_concerned = |waiting: &&Waiting| {
        waiting.channel == channel.channel && awaited(&waiting.wait).iter().any(|id| staying.contains(id))
    };
    for id in BTreeSet::from_iter(agenda.waits.iter().filter(is_concerned).map(|waiting| waiting.id)) {
        agenda.waits.push(Waiting {
            id,
            channel: channel.channel.clone(),
            wait: wait.clone(),
            platform: None,
            until,
        });
    }
}
