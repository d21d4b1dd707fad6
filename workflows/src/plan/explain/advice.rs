//! Turning the way that the search has found into a refusal's advice and hint.

use flotilla_compat::listed;
use jiff::Timestamp;

use super::command_line::arguments;
use super::{ship_advice, wording};
use crate::plan::commands::decision::{Decision, decide};
use crate::plan::commands::promote::Promote;
use crate::plan::commands::request::Request;
use crate::plan::commands::selector::Selector;
use crate::plan::review::issue::{Found, Issue};
use crate::plan::review::policy::Purpose;
use crate::plan::search::goal::Move;
use crate::plan::search::safe_order;
use crate::plan::shipping::route::decide_with_way;
use crate::plan::world::World;
use crate::problem::{Problem, command_lines};

/// `problem` is the first blocker of `refusal`. Returns it with advice, if there is any.
pub(super) fn add(
    problem: &Problem,
    world: World,
    request: &Request,
    at: Option<Timestamp>,
    refusal: &Decision,
) -> Option<Problem> {
    // Whoever cannot type the request again, such as a timer or an approver, has no use for advice.
    arguments(request, at, None)?;
    with_way(problem, world, request, at, refusal)
        .or_else(|| Some(problem.clone().hint(after_the_freeze(world, request, refusal)?)))
}

fn with_way(
    problem: &Problem,
    world: World,
    request: &Request,
    at: Option<Timestamp>,
    refusal: &Decision,
) -> Option<Problem> {
    if let Request::Ship(ship) = request {
        return ship_advice::add(problem, world, ship, at, refusal);
    }
    let by_hand = by_hand(problem, world, request, at, refusal);
    if is_being_shipped(world, request) {
        let is_skew = matches!(refusal.blockers.first(), Some(Found { issue: Issue::Skew(_), .. }));
        let hint = "to send it now all the same, add --accept-skew REASON; a shipment is taking it there, and to see what that waits for, run: flotilla shipments";
        return by_hand.or_else(|| is_skew.then(|| problem.clone().hint(hint)));
    }
    // A shipment would hold the fix, and so keep it from the very clients that wait for it.
    if is_awaited_fix(refusal) {
        return by_hand;
    }
    ship_advice::point_to_ship(by_hand.as_ref().unwrap_or(problem), world, request, at, refusal).or(by_hand)
}

/// Whether it is a promotion of releases that open shipments have already.
fn is_being_shipped(world: World, request: &Request) -> bool {
    let Request::Promote(Promote { scope, releases, .. }) = request else { return false };
    !releases.is_empty()
        && releases.iter().all(|id| world.state.shipments_of(&scope.channel, id).next().is_some())
}

/// Nothing can follow a scheduled step, so a freeze may hide a way of several. This is the hint that names it.
fn after_the_freeze(world: World, request: &Request, refusal: &Decision) -> Option<String> {
    let thaw = |found: &Found| if let Issue::Frozen { until, .. } = found.issue { Some(until) } else { None };
    let until = refusal.blockers.iter().filter_map(thaw).max()?;
    let later = world.at(Some(until));
    let refusal = decide_with_way(later, request).ok()?;
    let problem = wording::problem(later, &refusal, refusal.blockers.first()?);
    let way = with_way(&problem, later, request, None, &refusal)?.hint?;
    Some(format!("wait for the freeze to end at {until:.0}; then {way}"))
}

fn by_hand(
    problem: &Problem,
    world: World,
    request: &Request,
    at: Option<Timestamp>,
    refusal: &Decision,
) -> Option<Problem> {
    let reason = world.author.reason.as_deref();
    let Some(way) = safe_order::find(world, request, at, refusal) else {
        return with_share_in_the_way(problem, world, request, refusal);
    };
    let commands: Vec<_> =
        way.iter().map(|step| arguments(&step.request, step.at, reason)).collect::<Option<_>>()?;
    let lead = format!("{}{}", shortcut(refusal, &way), lead(refusal, &way, at));
    match way.iter().any(|step| step.needs_a_person) {
        true => Some(problem.clone().hint(format!("{lead}{}", command_lines(&commands)))),
        false => Some(problem.clone().advise(&lead, commands)),
    }
}

fn lead(refusal: &Decision, way: &[Move], at: Option<Timestamp>) -> String {
    let has = |is_meant: fn(&Request) -> bool| way.iter().any(|step| is_meant(&step.request));
    let first = refusal.blockers.first().map(|found| &found.issue);
    let lead = match first {
        // Its own promotion has no step, since the last retirement leaves it nothing to do.
        _ if refusal.purpose == Purpose::Promote
            && way.last().is_some_and(|step| matches!(step.request, Request::Retire(_))) =>
        {
            "it is on the channel already, held, and retiring opens it at once to the share that it has there; once clients have moved on, run"
        }
        _ if has(|request| matches!(request, Request::Record(_))) => {
            "once they have been tested together, run"
        }
        Some(Issue::Revived { .. }) => "if it is to be offered again, run",
        Some(Issue::CarriesStopped { .. }) => {
            "stage a version without it; or if that is to be offered again, run"
        }
        _ if way.iter().any(|step| step.needs_a_person) => {
            return format!(
                "it depends on {}, which was stopped or narrowed on some platform; if that is to go on all the same, run",
                listed(way.iter().filter(|step| step.needs_a_person).flat_map(named))
            );
        }
        Some(Issue::RetiresStone { .. }) => "if no supported client runs those either, run",
        _ if has(|request| matches!(request, Request::Retire(_))) => {
            "go in this order, retiring only once clients have moved on"
        }
        Some(Issue::MissingPlatform { .. }) => {
            "stage the missing file; or to leave that platform as it is, run"
        }
        Some(Issue::Broken { .. }) if refusal.purpose == Purpose::Widen && way.len() == 1 => {
            "they can only go together, and clients may meet skew on the way; if that is acceptable, run"
        }
        Some(Issue::MajorJump { .. }) => "if it is no typo, run",
        Some(Issue::NewPermissions { .. }) => "make them optional permissions; or if that is acceptable, run",
        Some(Issue::NewDependency { .. }) => "bundle it; or if clients get it some other way, run",
        _ if refusal.purpose == Purpose::Configure => "if that is meant, run",
        _ if way.last().is_some_and(|step| step.at != at) && way.len() > 1 => {
            "run these, of which the last waits for its time"
        }
        _ if way.last().is_some_and(|step| step.at != at) => "wait, or have an admin plane carry it out then",
        Some(Issue::OutOfOrder { .. }) if way.len() == 1 => {
            "the channel before has moved past it; test it on a side channel of this one (see: flotilla channel create --help), or for a hotfix, run"
        }
        _ => "run",
    };
    lead.to_owned()
}

fn named(step: &Move) -> &[Selector] {
    match &step.request {
        Request::Resume(resume) => &resume.components,
        Request::Rollout(rollout) => &rollout.components,
        _ => &[],
    }
}

/// Whether clients on a recalled release wait for it, and only skew stands in its way.
fn is_awaited_fix(refusal: &Decision) -> bool {
    let is_skew = refusal.blockers.iter().all(|found| matches!(found.issue, Issue::Skew(_)));
    let offered = refusal.offered();
    let mut incidents = refusal.channels.iter().flat_map(|change| change.before.incidents());
    is_skew && incidents.any(|incident| offered.iter().any(|id| id.component == incident.release.component))
}

/// The flag for someone who has no time for the whole way.
fn shortcut(refusal: &Decision, way: &[Move]) -> &'static str {
    match refusal.blockers.first().map(|found| &found.issue) {
        _ if is_awaited_fix(refusal) => {
            "clients on the recalled release are waiting for this; to ship it now, add --accept-skew REASON; or else, "
        }
        Some(Issue::OutOfOrder { .. }) if way.len() > 1 => {
            "for a hotfix, add --skip-order REASON; otherwise "
        }
        _ => "",
    }
}

/// Where the releases could go in some order, but only by taking one of them further than was asked, says so.
fn with_share_in_the_way(
    problem: &Problem,
    world: World,
    request: &Request,
    refusal: &Decision,
) -> Option<Problem> {
    let Request::Promote(promote) = request else { return None };
    if (promote.percent, &promote.ramp) == (None, &None) || refusal.offered().len() < 2 {
        return None;
    }
    let whole = Request::Promote(Promote { percent: None, ramp: None, ..promote.clone() });
    let way = decide(world, &whole).ok().and_then(|refusal| safe_order::find(world, &whole, None, &refusal));
    let releases = way.into_iter().flatten().find_map(|step| match step.request {
        Request::Promote(first) if first.scope.channel == promote.scope.channel => Some(first.releases),
        _ => None,
    })?;
    let mut hint = format!(
        "no order is safe at that share: {} must reach everyone, and the versions before be retired, before the rest can start; to go ahead all the same, add --accept-skew REASON",
        listed(&releases)
    );
    let start = Request::Promote(Promote { releases, from: None, ..promote.clone() });
    let can_start = decide(world, &start).is_ok_and(|decision| decision.blockers.is_empty());
    if let Some(command) = arguments(&start, None, world.author.reason.as_deref()).filter(|_| can_start) {
        hint += &format!("; or begin with{}", command_lines(&[command]));
    }
    Some(problem.clone().hint(hint))
}
