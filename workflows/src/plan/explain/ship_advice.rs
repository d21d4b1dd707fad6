//! Advice for a refused shipment, and pointing to one from a refused promotion.

use flotilla_compat::ReleaseId;
use jiff::Timestamp;

use super::command_line::arguments;
use crate::channel::Stopped;
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::request::Request;
use crate::plan::commands::resume::Resume;
use crate::plan::commands::selector::Selector;
use crate::plan::commands::ship::Ship;
use crate::plan::review::issue::{Issue, Standing};
use crate::plan::search::safe_order;
use crate::plan::shipping::route::{as_promotion, decide_with_way};
use crate::plan::world::World;
use crate::problem::{Problem, command_lines};

/// How many refusals in a row the advice may have to get past.
const MAX_DEPTH: usize = 8;

/// `problem` is the first blocker of `refusal`.
pub(super) fn add(
    problem: &Problem,
    world: World,
    ship: &Ship,
    at: Option<Timestamp>,
    refusal: &Decision,
) -> Option<Problem> {
    let (way, _) = get_past(world, ship, refusal, MAX_DEPTH)?;
    let lead = match refusal.blockers.first().map(|found| &found.issue) {
        Some(Issue::Revived { .. }) => "if it is to be offered again, run",
        Some(Issue::MissingPlatform { .. }) => {
            "stage the missing file; or to leave that platform as it is, run"
        }
        Some(Issue::MajorJump { .. }) => "if it is no typo, run",
        Some(Issue::OutOfOrder { .. }) => "for a hotfix, add --skip-order REASON; otherwise run",
        _ => "run",
    };
    Some(problem.clone().advise(lead, commands(world, way, at)?))
}

/// The requests that end in the shipment being stored, and the decision of the last.
fn take(world: World, ship: &Ship, depth: usize) -> Option<(Vec<Request>, Decision)> {
    let request = Request::Ship(ship.clone());
    let decision = decide_with_way(world, &request).ok()?;
    match decision.blockers.is_empty() {
        true => Some((vec![request], decision)),
        false => get_past(world, ship, &decision, depth.checked_sub(1)?),
    }
}

fn get_past(world: World, ship: &Ship, refusal: &Decision, depth: usize) -> Option<(Vec<Request>, Decision)> {
    let (mut way, before) = match &refusal.blockers.first()?.issue {
        Issue::MissingPlatform { .. } => return take(world, &Ship { partial: true, ..ship.clone() }, depth),
        Issue::MajorJump { .. } => return take(world, &Ship { allow_jump: true, ..ship.clone() }, depth),
        Issue::OutOfOrder { earlier, standing: Standing::NeverOffered, .. } => {
            let untried = refusal.blockers.iter().filter_map(|found| match &found.issue {
                Issue::OutOfOrder { release, standing: Standing::NeverOffered, .. } => Some(release),
                _ => None,
            });
            let there = world.state.catalogue(earlier).ok()?;
            let is_untried = |id: &&ReleaseId| {
                there
                    .components
                    .get(&id.component)
                    .is_some_and(|own| own.tracks().all(|track| track.offering(&id.version).is_none()))
            };
            let mut releases =
                Vec::from_iter(untried.chain(ship.releases.iter().filter(is_untried)).cloned());
            releases.sort();
            releases.dedup();
            take(
                world,
                &Ship { scope: ship.scope.on(earlier), releases, from: None, ramp: None, ..ship.clone() },
                depth,
            )?
        }
        Issue::Revived { release, stop } if stop.how != Stopped::Narrowed => {
            let resume = Request::Resume(Resume::new(ship.scope.clone(), vec![Selector::of(release)]));
            let decision =
                decide_with_way(world, &resume).ok().filter(|decision| decision.blockers.is_empty())?;
            (vec![resume], decision)
        }
        Issue::Broken { .. } => {
            let stop = first_stop(world, ship)?;
            let decision = decide(world, &stop).ok()?;
            (vec![stop], decision)
        }
        _ => return None,
    };
    let (rest, end) = take(World { state: &before.after, ..world }, ship, depth)?;
    way.extend(rest);
    Some((way, end))
}

/// A shipment stops nothing by itself. This is the halt or the rollback with which the way by hand begins.
fn first_stop(world: World, ship: &Ship) -> Option<Request> {
    let promotion = as_promotion(ship, ship.releases.clone());
    let way = safe_order::find(world, &promotion, None, &decide(world, &promotion).ok()?)?;
    let first = way.into_iter().next()?.request;
    matches!(first, Request::Halt(_) | Request::Rollback(_)).then_some(first)
}

/// Points from a refused promotion to a shipment, which finds its own way and waits by itself.
pub(super) fn point_to_ship(
    problem: &Problem,
    world: World,
    request: &Request,
    at: Option<Timestamp>,
    refusal: &Decision,
) -> Option<Problem> {
    let Request::Promote(promote) = request else { return None };
    let has = |is_meant: fn(&Issue) -> bool| refusal.blockers.iter().any(|found| is_meant(&found.issue));
    let is_about_order = has(|issue| matches!(issue, Issue::Skew(_) | Issue::Broken { .. }));
    // Nothing can follow a scheduled change, so by hand there may be no way through a freeze.
    let is_frozen_in = problem.advice.is_empty() && has(|issue| matches!(issue, Issue::Frozen { .. }));
    if !is_about_order && !is_frozen_in {
        return None;
    }
    let ship = Ship {
        candidate: promote.candidate.clone(),
        ramp: promote.ramp.clone(),
        partial: promote.partial,
        allow_jump: promote.allow_jump,
        skip_order: promote.skip_order.clone(),
        accept_permissions: promote.accept_permissions.clone(),
        ..Ship::new(promote.scope.clone(), promote.releases.clone())
    };
    let depth = if is_frozen_in { MAX_DEPTH } else { 0 };
    let (way, _) = take(world.at(at), &ship, depth)?;
    let commands = commands(world, way, at)?;
    let otherwise = problem.hint.as_ref().map(|hint| format!("\n  by hand: {hint}")).unwrap_or_default();
    let hint = format!(
        "to let Flotilla take each step to 100% when it is safe, run{}{otherwise}",
        command_lines(&commands)
    );
    Some(problem.clone().hint(hint))
}

/// Only the last request of the way waits until `at`.
fn commands(world: World, mut way: Vec<Request>, at: Option<Timestamp>) -> Option<Vec<Vec<String>>> {
    let last = way.pop().map(|request| (request, at));
    let steps = way.into_iter().map(|request| (request, None)).chain(last);
    steps.map(|(request, at)| arguments(&request, at, world.author.reason.as_deref())).collect()
}
