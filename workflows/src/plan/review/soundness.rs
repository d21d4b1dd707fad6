//! Whether the parts that clients are offered work together: in the end, during rollouts, and on the way.

use std::collections::BTreeSet;

use flotilla_compat::{Name, Platform, ReleaseId, Rule, Violation};

use super::issue::{Age, Issue};
use super::place::Place;
use super::skew;
use crate::channel::{Catalogue, Judgement, Offering, Status};
use crate::config::{Clients, PlacedBy};
use crate::ledger::State;
use crate::release::{Finding, Release};

pub(super) fn review(place: &Place) -> Vec<Issue> {
    let Place { before, after, platform, .. } = *place;
    let clients = place.world.clients;
    let mut old = before.violations(platform);
    let outside = |catalogue: &Catalogue| catalogue.violations_inside(platform, |_| false);
    let mut issues = Vec::new();
    for violation in after.violations(platform) {
        // What was broken only inside a rollout is news to the clients outside it.
        let age = match outside(after).contains(&violation) {
            true => age(place.state_after, &outside(before), &violation),
            false => age(place.state_after, &old, &violation),
        };
        issues.push(Issue::Broken { age, violation });
    }
    let (field, new) = skew::arrivals(place);
    // Skew on the way to a broken set would only repeat it.
    if issues.is_empty() || place.gaining.is_empty() {
        issues.extend(skew::hazards(place, &field, &new).into_iter().map(Issue::Skew));
    }
    issues.extend(untested(place, &new));

    old.extend(mixtures(before, platform, clients));
    let moves =
        |name: &Name| place.retreating.contains(name) || place.gaining.iter().any(|id| id.component == *name);
    for violation in mixtures(after, platform, clients) {
        let age = age(place.state_after, &old, &violation);
        if age == Age::New || parties(after, &violation).any(moves) {
            issues.push(Issue::CohortsApart { violation, age });
        }
    }
    issues.extend(second_rollouts(place));
    issues.extend(place.promoted.iter().filter_map(|id| ends_good_ramp(place, id)));
    issues.extend(place.gaining.iter().filter_map(|id| new_dependency(place, id)));
    issues
}

/// The components that a violation is about, with those that could give what it finds missing.
fn parties<'a>(catalogue: &'a Catalogue, violation: &'a Violation) -> impl Iterator<Item = &'a Name> {
    let missing = match &violation.rule {
        Rule::Requires(required) if violation.found.is_empty() => Some(&required.name),
        Rule::Requires(_) | Rule::Conflicts(_) | Rule::KnownBad(_) => None,
    };
    let suppliers = missing.into_iter().flat_map(|name| catalogue.suppliers(name)).map(|(name, _)| name);
    violation.sides().map(|side| &side.component).chain(suppliers)
}

/// A violation is old if the same code broke the same rule before, against whatever it met then.
pub(crate) fn age(state: &State, old: &[Violation], violation: &Violation) -> Age {
    let code = |id: &ReleaseId| state.find(id).map(|release| release.part().seen_as);
    let is_same = |old: &Violation| {
        old.rule == violation.rule
            && old.release.component == violation.release.component
            && code(&old.release) == code(&violation.release)
    };
    if old.iter().any(is_same) { Age::Old } else { Age::New }
}

type Rolling<'a> = (&'a Release, &'a Offering);

/// Whether every client that is inside the first rollout is inside the second too.
pub(crate) fn implies(clients: Clients, platform: Platform, (a, own): Rolling, (b, other): Rolling) -> bool {
    let placed_by = clients(a.kind, platform).placed_by;
    let is_same_key = placed_by == clients(b.kind, platform).placed_by && placed_by != PlacedBy::OwnGroups;
    a.id == b.id || (is_same_key && own.cohort == other.cohort && own.share.percent <= other.share.percent)
}

/// The rules that are broken only for clients inside some rollouts and outside others.
pub(crate) fn mixtures(catalogue: &Catalogue, platform: Platform, clients: Clients) -> Vec<Violation> {
    let all = Vec::from_iter(catalogue.rolling(platform));
    if all.len() < 2 {
        return Vec::new();
    }
    let reached = |name: &Name| {
        all.iter()
            .copied()
            .find(|(release, offering)| release.id.component == *name && offering.share.percent.0 > 0)
    };
    let broken = catalogue.violations(platform);
    let mut mixed = Vec::new();
    for &one in &all {
        let first_in =
            |name: &Name| reached(name).is_some_and(|other| implies(clients, platform, one, other));
        let last_in =
            |name: &Name| reached(name).is_some_and(|other| !implies(clients, platform, other, one));
        let violations =
            [catalogue.violations_inside(platform, first_in), catalogue.violations_inside(platform, last_in)];
        for violation in violations.into_iter().flatten() {
            if !broken.contains(&violation) && !mixed.contains(&violation) {
                mixed.push(violation);
            }
        }
    }
    mixed
}

/// The pairs in the end set, with one of `new` in them, that the channel wants tested and that are not.
fn untested(place: &Place, new: &BTreeSet<ReleaseId>) -> Vec<Issue> {
    let state = place.state_after;
    if !state.policy(place.channel()).require_tested {
        return Vec::new();
    }
    let set = place.after.end_set(place.platform);
    let mut issues = Vec::new();
    for holder in set.parts() {
        let is_needed = |other: &_| {
            holder.contract.requires.iter().any(|required| flotilla_compat::Part::satisfies(other, required))
        };
        for pair in set.parts().filter(is_needed).map(|other| [holder.id(), other.id()]) {
            let is_tested =
                matches!(state.pair_results.finding(&pair[0], &pair[1]), Some(Finding::Tested { .. }));
            if !is_tested && pair.iter().any(|id| new.contains(id)) {
                issues.push(Issue::Untested { pair });
            }
        }
    }
    issues
}

fn second_rollouts(place: &Place) -> Vec<Issue> {
    let mut issues = Vec::new();
    for (top, offering) in place.after.rolling(place.platform) {
        let below =
            place.after.track(&top.id.component, place.platform).and_then(|track| track.live().nth(1));
        let Some(below) = below.filter(|below| below.is_partial()) else { continue };
        let was_overtaken = below.after(offering.promoted).is_some_and(|(status, _)| status == Status::Live);
        let below = ReleaseId::new(&top.id.component, &below.version);
        // A shipment has ended the lower rollout by starting this one.
        if was_overtaken && !place.promoted.contains(&top.id) && place.gaining.contains(&top.id) {
            continue;
        }
        if place.gaining.contains(&top.id) {
            issues.push(Issue::SecondRollout { release: below });
        } else if place.gaining.contains(&below) {
            issues.push(Issue::SecondRollout { release: top.id.clone() });
        }
    }
    issues
}

/// Where ramps take longer than the time between releases, each would otherwise end the one before, and none would finish.
fn ends_good_ramp(place: &Place, id: &ReleaseId) -> Option<Issue> {
    place.after.offering(id, place.platform).filter(|offering| offering.is_partial())?;
    let ramping = place
        .before
        .track(&id.component, place.platform)?
        .rolling()
        .filter(|one| !one.share.ramp.is_empty())?;
    let release = ReleaseId::new(&id.component, &ramping.version);
    let mut everywhere =
        Platform::ALL.iter().filter_map(|platform| place.before.offering(&release, *platform));
    let is_well = everywhere.any(|offering| offering.judgement == Some(Judgement::Well));
    (is_well && release != *id).then_some(Issue::EndsGoodRamp { release })
}

fn new_dependency(place: &Place, id: &ReleaseId) -> Option<Issue> {
    let is_installed =
        |name: &Name| place.before.track(name, place.platform).is_some_and(|track| !track.field().is_empty());
    let contract = &place.after.release(&id.component, &id.version)?.contract;
    if contract.requires.is_empty() || !is_installed(&id.component) || !place.after.judges(id, place.platform)
    {
        return None;
    }
    let set = place.after.end_set(place.platform);
    contract.requires.iter().find_map(|required| {
        let suppliers = Vec::from_iter(set.parts().filter(|part| part.satisfies(required)));
        let is_there = |name: &Name| is_installed(name) || contract.bundles.contains_key(name);
        let first = suppliers.first().filter(|_| !suppliers.iter().any(|part| is_there(part.name)))?;
        Some(Issue::NewDependency { release: id.clone(), component: first.name.clone() })
    })
}
