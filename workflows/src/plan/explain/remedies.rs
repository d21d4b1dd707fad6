//! For each kind of blocker, the requests that might get past it. The search finds out which do.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Rule, Target, Version, Violation};

use super::safe_order::{Goal, Move};
use super::wording::offered;
use crate::channel::{Ramp, Status, Step, Stopped};
use crate::config::Percent;
use crate::plan::commands::decision::Decision;
use crate::plan::commands::halt::Halt;
use crate::plan::commands::promote::Promote;
use crate::plan::commands::record::Record;
use crate::plan::commands::request::Request;
use crate::plan::commands::resume::Resume;
use crate::plan::commands::retire::{Retire, Versions};
use crate::plan::commands::rollback::Rollback;
use crate::plan::commands::rollout::Rollout;
use crate::plan::commands::scope::Scope;
use crate::plan::commands::selector::Selector;
use crate::plan::review::issue::{Age, Found, Hazard, Issue, Standing};
use crate::plan::review::place::ChannelChange;
use crate::plan::review::policy::{Flag, Purpose};
use crate::plan::world::World;
use crate::release::{Finding, Release};

/// How many of a component's newest staged releases are looked at as the missing piece.
const MAX_STAGED: usize = 50;
/// How many of those are tried.
const MAX_PIECES: usize = 6;
/// What a person is to replace with their own words.
const REASON: &str = "REASON";

/// Moves to take first, and the move that then stands for the refused one.
pub(super) struct Remedy {
    pub(super) first: Vec<Move>,
    pub(super) then: Move,
}

/// A refused move.
struct Case<'a> {
    world: World<'a>,
    goal: &'a Goal<'a>,
    /// Releases that cannot be part of the remedy, since they wait for it.
    waiting: &'a [ReleaseId],
    step: &'a Move,
    refusal: &'a Decision,
}

/// The likeliest first.
pub(super) fn remedies(
    world: World,
    goal: &Goal,
    waiting: &[ReleaseId],
    step: &Move,
    refusal: &Decision,
) -> Vec<Remedy> {
    let case = Case { world, goal, waiting, step, refusal };
    if refusal.blockers.iter().any(|found| is_hopeless(&found.issue)) {
        return Vec::new();
    }
    // Waiting comes last, since nothing can follow what is scheduled.
    let mut blockers = refusal.blockers.iter();
    let found = blockers.find(|found| !found.issue.is_timed()).or(refusal.blockers.first());
    found.and_then(|found| case.remedies(found)).unwrap_or_default()
}

fn is_hopeless(issue: &Issue) -> bool {
    matches!(
        issue,
        Issue::Invalid(_)
            | Issue::Unavailable { .. }
            | Issue::BundlesTakenDown { .. }
            | Issue::WrongUpdateUrl { .. }
            | Issue::NeedsApproval { .. }
    )
}

fn selectors<'a>(ids: impl IntoIterator<Item = &'a ReleaseId>) -> Vec<Selector> {
    BTreeSet::from_iter(ids).into_iter().map(Selector::of).collect()
}

fn finish(scope: &Scope, id: &ReleaseId) -> Request {
    Request::Rollout(Rollout { percent: Some(Percent::ALL), ..Rollout::new(scope.clone(), selectors([id])) })
}

/// The percentage or the ramp that a request asks for.
pub(super) fn share(request: &Request) -> (Option<Percent>, Option<Ramp>) {
    match request {
        Request::Promote(Promote { percent, ramp, .. }) | Request::Rollout(Rollout { percent, ramp, .. }) => {
            (*percent, ramp.clone())
        }
        _ => (None, None),
    }
}

/// The same request, for other releases.
fn only<'a>(request: &Request, ids: impl IntoIterator<Item = &'a ReleaseId>) -> Option<Request> {
    Some(match request.clone() {
        Request::Promote(promote) => {
            Request::Promote(Promote { releases: ids.into_iter().cloned().collect(), ..promote })
        }
        Request::Resume(resume) => Request::Resume(Resume { components: selectors(ids), ..resume }),
        Request::Rollout(rollout) => Request::Rollout(Rollout { components: selectors(ids), ..rollout }),
        _ => return None,
    })
}

impl<'a> Case<'a> {
    fn remedies(&self, found: &Found) -> Option<Vec<Remedy>> {
        let request = &self.step.request;
        let flagged = |flag| Some(vec![self.instead(request.with_flag(flag, REASON)?)]);
        match &found.issue {
            Issue::Revived { stop, .. } => self.name_the_stopped(stop.how),
            Issue::CarriesStopped { inner, stop, .. } => self.offer_what_is_inside(inner, stop.how),
            Issue::MissingPlatform { .. } => flagged(Flag::Partial),
            Issue::MajorJump { .. } => flagged(Flag::AllowJump),
            Issue::NewPermissions { .. } => flagged(Flag::AcceptPermissions),
            Issue::Strands(_) => flagged(Flag::AllowRemoval),
            // The same flag would also pass any skew, which is no part of this remedy.
            Issue::NewDependency { .. } if self.hazards().next().is_none() => flagged(Flag::AcceptSkew),
            Issue::NeedsCandidate { release } => self.use_candidate(release),
            Issue::OutOfOrder { release, earlier, standing } => {
                self.offer_earlier(release, earlier, *standing)
            }
            Issue::Soak { until, .. } | Issue::Frozen { until, .. } if request.can_wait() => {
                let whole_second = jiff::Timestamp::from_second(
                    until.as_second() + i64::from(until.subsec_nanosecond() > 0),
                )
                .ok()?;
                Some(vec![Remedy {
                    first: Vec::new(),
                    then: Move { at: Some(whole_second), ..self.step.clone() },
                }])
            }
            Issue::Broken { violation, .. } | Issue::CohortsApart { violation, .. }
                if self.refusal.purpose == Purpose::Configure =>
            {
                self.mend_config(found, violation)
            }
            Issue::Broken { violation, age } => self.mend(found, violation, *age),
            Issue::CohortsApart { violation, .. } => {
                Some(self.finish_rollouts(found, violation.sides().map(|id| &id.component)))
            }
            Issue::Skew(hazard) => self.avoid_skew(found, hazard),
            Issue::Untested { pair } => {
                let finding = Some(Finding::Tested { link: "https://example.com".to_owned() });
                let record = Request::Record(Record { pair: pair.clone(), finding });
                Some(vec![self.after([Move { needs_a_person: true, ..record.into() }])])
            }
            Issue::RetiresStone { release } => self.retire_those_before(found, release),
            Issue::Invalid(_)
            | Issue::Unavailable { .. }
            | Issue::BundlesTakenDown { .. }
            | Issue::ForeignRescue { .. }
            | Issue::StoppedEarlier { .. }
            | Issue::Soak { .. }
            | Issue::Frozen { .. }
            | Issue::WrongUpdateUrl { .. }
            | Issue::NotHighest { .. }
            | Issue::UnreadableVersion { .. }
            | Issue::NotRankedHigher { .. }
            | Issue::NewDependency { .. }
            | Issue::SecondRollout { .. }
            | Issue::RetiresOffered { .. }
            | Issue::SharedPathDropped { .. }
            | Issue::NeedsApproval { .. }
            | Issue::TokenOnStore
            | Issue::NamedSecret { .. } => None,
        }
    }

    fn after(&self, first: impl IntoIterator<Item = impl Into<Move>>) -> Remedy {
        let then = Move { request: self.by_name(), ..self.step.clone() };
        Remedy { first: first.into_iter().map(Into::into).collect(), then }
    }

    /// The refused request. One that names nothing gets its releases, since it may mean others after a move.
    fn by_name(&self) -> Request {
        let request = &self.step.request;
        let is_bare = match request {
            Request::Rollout(Rollout { components, .. }) | Request::Resume(Resume { components, .. }) => {
                components.is_empty()
            }
            _ => false,
        };
        only(request, offered(self.refusal)).filter(|_| is_bare).unwrap_or_else(|| request.clone())
    }

    fn instead(&self, request: Request) -> Remedy {
        Remedy { first: Vec::new(), then: Move { request, ..self.step.clone() } }
    }

    fn scope(&self) -> Option<&'a Scope> {
        self.step.request.scope()
    }

    fn channel(&self, found: &Found) -> Option<&'a ChannelChange> {
        self.refusal.channels.iter().find(|change| Some(&change.after.channel) == found.channel.as_ref())
    }

    fn given(&self, flag: Flag) -> Option<String> {
        self.step.request.pass(flag, self.world.author).flatten()
    }

    /// A resumption that keeps the waivers which the refused request has.
    fn resume<'b>(&self, scope: Scope, ids: impl IntoIterator<Item = &'b ReleaseId>) -> Request {
        let (accept_skew, skip_order) = (self.given(Flag::AcceptSkew), self.given(Flag::SkipOrder));
        Request::Resume(Resume { scope, components: selectors(ids), accept_skew, skip_order })
    }

    fn name_the_stopped(&self, how: Stopped) -> Option<Vec<Remedy>> {
        let is_alike = |other: Stopped| (other == Stopped::Narrowed) == (how == Stopped::Narrowed);
        let ids = Vec::from_iter(self.refusal.blockers.iter().filter_map(|found| match &found.issue {
            Issue::Revived { release, stop } if is_alike(stop.how) => Some(release),
            _ => None,
        }));
        let naming = |scope: Scope| match how {
            Stopped::Halted | Stopped::Withdrawn => self.resume(scope, ids.iter().copied()),
            Stopped::Narrowed => {
                let (percent, ramp) = share(&self.step.request);
                Request::Rollout(Rollout {
                    scope,
                    components: selectors(ids.iter().copied()),
                    percent: percent.or(ramp.is_none().then_some(Percent::ALL)),
                    ramp,
                    accept_skew: self.given(Flag::AcceptSkew),
                    skip_order: self.given(Flag::SkipOrder),
                })
            }
        };
        // It may be stopped only on platforms that the request leaves out.
        let scopes = [self.scope()?.clone(), Scope::whole(&self.scope()?.channel)];
        Some(scopes.map(|scope| self.after([naming(scope)])).into())
    }

    fn offer_what_is_inside(&self, inner: &ReleaseId, how: Stopped) -> Option<Vec<Remedy>> {
        let scope = self.scope()?;
        let mut remedies = Vec::new();
        if let (Request::Resume(_), Stopped::Halted | Stopped::Withdrawn) = (&self.step.request, how) {
            let together = offered(self.refusal).into_iter().chain([inner]);
            remedies.push(self.instead(only(&self.step.request, together)?));
        }
        remedies.push(self.after([match how {
            Stopped::Halted | Stopped::Withdrawn => self.resume(scope.clone(), [inner]),
            Stopped::Narrowed => finish(scope, inner),
        }]));
        Some(remedies)
    }

    fn use_candidate(&self, release: &ReleaseId) -> Option<Vec<Remedy>> {
        let Request::Promote(promote) = &self.step.request else { return None };
        let passed = self.world.state.candidates().filter(|candidate| candidate.gated(release).is_some());
        let from = |id| self.instead(Request::Promote(Promote { candidate: Some(id), ..promote.clone() }));
        Some(passed.map(|candidate| from(candidate.id.clone())).collect())
    }

    fn offer_earlier(
        &self,
        release: &ReleaseId,
        earlier: &ChannelName,
        standing: Standing,
    ) -> Option<Vec<Remedy>> {
        let scope = self.scope()?.on(earlier);
        let ids = Vec::from_iter(self.refusal.blockers.iter().filter_map(|found| match &found.issue {
            Issue::OutOfOrder { release, standing: other, .. } if *other == standing => Some(release),
            _ => None,
        }));
        let first: Move = match (standing, only(&self.step.request, ids.iter().copied())?) {
            // The earlier channel is where a release gets tried, so it goes to all of that.
            (Standing::NeverOffered | Standing::OtherFiles, Request::Promote(promote)) => {
                Request::Promote(Promote { scope, percent: None, ramp: None, ..promote }).into()
            }
            (Standing::NeverOffered | Standing::OtherFiles, _) => return None,
            (Standing::AtZero, _) => Move { needs_a_person: true, ..finish(&scope, release).into() },
            (Standing::Halted | Standing::Withdrawn, _) => {
                let was_asked_for = self.refusal.purpose == Purpose::Resume;
                Move { needs_a_person: !was_asked_for, ..self.resume(scope, ids).into() }
            }
        };
        let mut remedies = vec![self.after([first])];
        let mut there = Platform::ALL
            .iter()
            .filter_map(|platform| self.world.state.track(earlier, &release.component, *platform));
        if there
            .any(|track| track.offerings().last().is_some_and(|highest| highest.version > release.version))
        {
            remedies.extend(
                self.step.request.with_flag(Flag::SkipOrder, REASON).map(|hotfix| self.instead(hotfix)),
            );
        }
        Some(remedies)
    }

    fn mend_config(&self, found: &Found, violation: &Violation) -> Option<Vec<Remedy>> {
        let (old, new) = (self.world.state.config(), self.refusal.after.config());
        if old.components.keys().all(|name| new.components.contains_key(name)) {
            // Nothing can be staged for a new platform until the config has it.
            return Some(vec![self.instead(self.step.request.with_flag(Flag::AcceptBroken, REASON)?)]);
        }
        let halt = Halt::new(Scope::whole(found.channel.as_ref()?), selectors([&violation.release]));
        Some(vec![self.after([Request::Halt(halt)])])
    }

    fn mend(&self, found: &Found, violation: &Violation, age: Age) -> Option<Vec<Remedy>> {
        let (scope, state) = (self.scope()?, self.world.state);
        let moving = offered(self.refusal);
        let mut names = BTreeSet::from_iter(violation.sides().map(|id| &id.component));
        if let Rule::Requires(required) = &violation.rule {
            names.extend(state.providers.get(&required.name).into_iter().flatten().chain([&required.name]));
        }
        names.retain(|name| moving.iter().all(|id| id.component != **name));
        let mut remedies = self.finish_rollouts(found, names.iter().copied());

        let (after, platform) = (&self.channel(found)?.after, *found.platforms.first()?);
        let mends = |release: &&std::sync::Arc<Release>, step: &Step| {
            let mut supposed = after.clone();
            supposed.suppose(release, platform, step);
            !supposed
                .violations(platform)
                .iter()
                .any(|left| left.release == violation.release && left.rule == violation.rule)
        };
        let pieces = names.iter().flat_map(|name| self.staged(name, platform));
        let pieces = self.best(pieces.filter(|piece| mends(piece, &Step::Promote(Vec::new()))));
        remedies.extend(pieces.iter().filter_map(|piece| Some(self.after([self.promotion_of(piece)?]))));
        // Releases that need each other can only go together, which is safe where no client has either.
        if let Request::Promote(Promote { candidate: None, .. }) = &self.step.request {
            let together = |piece| only(&self.step.request, moving.iter().copied().chain([piece]));
            remedies.extend(pieces.iter().filter_map(together).map(|request| self.instead(request)));
        }

        let tracks = names.iter().filter_map(|name| Some((name, after.track(name, platform)?)));
        let halted = tracks.flat_map(|(name, track)| {
            track.halted().take(MAX_PIECES).map(|one| ReleaseId::new(name, &one.version))
        });
        for id in halted.filter(|id| {
            !self.waiting.contains(id) && state.find(id).is_some_and(|one| mends(&one, &Step::Resume))
        }) {
            let resume = Request::Resume(Resume::new(scope.clone(), selectors([&id])));
            remedies.push(self.after([Move { needs_a_person: true, ..resume.into() }]));
        }

        let holder = selectors([&violation.release]);
        let is_rebuild =
            |id: &ReleaseId| moving.contains(&id) && state.find(id).is_some_and(|one| one.restores.is_some());
        if violation.found.iter().any(is_rebuild) {
            remedies.push(self.after([Request::Rollback(Rollback::new(scope.clone(), holder))]));
        } else if age == Age::Old && !moving.contains(&&violation.release) {
            remedies.push(self.after([Request::Halt(Halt::new(scope.clone(), holder))]));
        }
        Some(remedies)
    }

    /// Takes to 100% a rollout of one of these components, unless the request or the goal says how far it goes.
    fn finish_rollouts<'b>(&self, found: &Found, components: impl Iterator<Item = &'b Name>) -> Vec<Remedy> {
        let (Some(scope), Some(change)) = (self.scope(), self.channel(found)) else { return Vec::new() };
        let components = BTreeSet::from_iter(components);
        let moving = offered(self.refusal);
        let (percent, ramp) = share(self.goal.request);
        let is_goal_partial = ramp.is_some()
            || percent.is_some_and(|percent| percent < Percent::ALL)
            || matches!(self.goal.request, Request::Resume(_));
        let is_free = |id: &&ReleaseId| {
            components.contains(&id.component)
                && !moving.contains(id)
                && !(is_goal_partial && self.goal.releases.contains(id))
        };
        let rolling = found
            .platforms
            .iter()
            .flat_map(|platform| change.before.rolling(*platform))
            .map(|(release, _)| &release.id);
        let finishing = |id: &ReleaseId| {
            // Widening what a person has narrowed is theirs to decide.
            let was_narrowed = found
                .platforms
                .iter()
                .filter_map(|on| crate::plan::review::place::offering(&change.before, id, *on));
            let needs_a_person = was_narrowed.into_iter().any(|offering| offering.stop().is_some());
            self.after([Move { needs_a_person, ..finish(scope, id).into() }])
        };
        BTreeSet::from_iter(rolling.filter(is_free)).into_iter().map(finishing).collect()
    }

    /// A component's releases that could be promoted here and were never stopped anywhere, newest first.
    fn staged(
        &self,
        name: &Name,
        platform: Platform,
    ) -> impl Iterator<Item = &'a std::sync::Arc<Release>> + use<'a, '_> {
        let state = self.world.state;
        let track = self.scope().and_then(|scope| state.track(&scope.channel, name, platform));
        let highest = track.and_then(|track| track.offerings().last()).map(|offering| &offering.version);
        let was_stopped = |id: &ReleaseId| {
            let mut everywhere = state.tracks(&id.component).filter_map(|track| track.offering(&id.version));
            everywhere.any(|offering| offering.status() != Status::Live)
        };
        let passes_goal = |id: &ReleaseId| {
            self.goal.releases.iter().any(|goal| goal.component == id.component && goal.version < id.version)
        };
        state.releases(name).rev().take(MAX_STAGED).filter(move |release| {
            let id = &release.id;
            Some(&id.version) > highest
                && release.payload(platform).is_some()
                && release.restores.is_none()
                && release.is_available()
                && !self.waiting.contains(id)
                && !passes_goal(id)
                && !was_stopped(id)
        })
    }

    /// Best is a release that was asked for, then one for every platform, then one that another channel has seen.
    fn best(&self, pieces: impl Iterator<Item = &'a std::sync::Arc<Release>>) -> Vec<ReleaseId> {
        let state = self.world.state;
        let is_complete = |release: &Release| {
            let declared = state.config().components.get(&release.id.component);
            declared.is_some_and(|declared| {
                declared.platforms.iter().all(|platform| release.payload(*platform).is_some())
            })
        };
        let mut pieces = Vec::from_iter(pieces);
        pieces.sort_by_key(|piece| {
            (!self.goal.releases.contains(&piece.id), !is_complete(piece), !state.was_promoted(&piece.id))
        });
        pieces.into_iter().take(MAX_PIECES).map(|piece| piece.id.clone()).collect()
    }

    /// A release that was asked for keeps every flag. Another keeps the platforms and the share, and no waiver.
    fn promotion_of(&self, piece: &ReleaseId) -> Option<Request> {
        let scope = self.scope()?.clone();
        let is_goal_channel = self.goal.request.scope().is_some_and(|own| own.channel == scope.channel);
        if is_goal_channel && self.goal.releases.contains(piece) {
            return only(self.goal.request, [piece]);
        }
        let (percent, ramp) = share(&self.step.request);
        Some(Request::Promote(Promote { percent, ramp, ..Promote::new(scope, vec![piece.clone()]) }))
    }

    fn hazards(&self) -> impl Iterator<Item = (&'a Found, &'a Hazard)> + use<'a> {
        self.refusal.blockers.iter().filter_map(|found| {
            if let Issue::Skew(hazard) = &found.issue { Some((found, hazard)) } else { None }
        })
    }

    /// Whether retiring cannot clear a hazard, since the channel would go on offering one of its versions.
    fn is_stuck(&self, found: &Found, hazard: &Hazard) -> bool {
        let Some(change) = self.channel(found) else { return true };
        let is_pinned = |platform: &Platform| {
            let Some(track) = change.before.track(&hazard.component, *platform) else { return true };
            let mut heads = [track.baseline(), track.rolling()].into_iter().flatten();
            heads.any(|head| hazard.versions.contains(&head.version))
                || !hazard.versions.is_subset(track.field())
        };
        hazard.versions.is_empty() || found.platforms.iter().any(is_pinned)
    }

    fn avoid_skew(&self, first: &Found, hazard: &Hazard) -> Option<Vec<Remedy>> {
        let stuck = Vec::from_iter(self.hazards().filter(|(found, hazard)| self.is_stuck(found, hazard)));
        if stuck.is_empty() {
            return Some(vec![self.after(self.retirements()?)]);
        }
        let (found, hazard) = stuck.first().copied().unwrap_or((first, hazard));
        let mut remedies = self.finish_rollouts(found, stuck.iter().map(|(_, hazard)| &hazard.component));

        let mut moving = offered(self.refusal);
        if moving.len() > 1 {
            // What others wait for goes first, and what waits goes last.
            let waits = |id: &ReleaseId| stuck.iter().any(|(_, hazard)| hazard.release == *id);
            let is_awaited =
                |id: &ReleaseId| stuck.iter().any(|(_, hazard)| hazard.component == id.component);
            moving.sort_by_key(|id| (waits(id), !is_awaited(id)));
            for id in moving.iter().take(MAX_PIECES) {
                let rest = only(&self.step.request, moving.iter().copied().filter(|other| other != id))?;
                let first = vec![only(&self.step.request, [*id])?.into()];
                remedies.push(Remedy { first, then: Move { request: rest, ..self.step.clone() } });
            }
            return Some(remedies);
        }
        let leads_on = |piece: &&std::sync::Arc<Release>| {
            piece.id != hazard.release
                && hazard.range_to_reach().is_none_or(|range| range.covers(&piece.id.version))
        };
        let pieces = self.best(self.staged(&hazard.component, *found.platforms.first()?).filter(leads_on));
        remedies.extend(pieces.iter().filter_map(|piece| Some(self.after([self.promotion_of(piece)?]))));
        Some(remedies)
    }

    /// The retirements that clear every hazard: one for each set of platforms that needs the same.
    fn retirements(&self) -> Option<Vec<Request>> {
        let scope = self.scope()?;
        let mut doomed: BTreeMap<(&Name, Platform), (BTreeSet<Version>, Option<Version>)> = BTreeMap::new();
        let mut before = None;
        for (found, hazard) in self.hazards() {
            before = Some(&self.channel(found)?.before);
            for &platform in &found.platforms {
                let (versions, floor) = doomed.entry((&hazard.component, platform)).or_default();
                versions.extend(hazard.versions.iter().cloned());
                *floor = floor.take().max(hazard.range_to_reach().and_then(|range| range.minimum()));
            }
        }
        let mut wanted: Vec<(&Name, Vec<Versions>, Vec<Platform>)> = Vec::new();
        for ((name, platform), (versions, floor)) in doomed {
            let versions = retired_as(before?.components.get(name)?, name, platform, versions, floor)?;
            match wanted.iter_mut().find(|(other, known, _)| *other == name && *known == versions) {
                Some((.., platforms)) => platforms.push(platform),
                None => wanted.push((name, versions, vec![platform])),
            }
        }
        let mut retirements: Vec<Retire> = Vec::new();
        for (name, versions, platforms) in wanted {
            let shipped =
                before?.components.get(name)?.platforms.iter().filter(|platform| scope.includes(**platform));
            let scope = match shipped.count() == platforms.len() {
                true => scope.clone(),
                false => {
                    Scope { platforms: platforms.into_iter().map(Target::Only).collect(), ..scope.clone() }
                }
            };
            match retirements.iter_mut().find(|known| known.scope == scope) {
                Some(known) => known.versions.extend(versions),
                None => retirements.push(Retire { scope, versions }),
            }
        }
        Some(retirements.into_iter().map(Request::Retire).collect())
    }

    fn retire_those_before(&self, found: &Found, stone: &ReleaseId) -> Option<Vec<Remedy>> {
        let Request::Retire(retire) = &self.step.request else { return None };
        let listing = self.channel(found)?.after.components.get(&stone.component)?;
        let mut versions = retire.versions.clone();
        for &platform in &found.platforms {
            let passing = listing
                .track(platform)?
                .field()
                .iter()
                .filter(|from| listing.path(platform, from).any(|next| *next == stone.version));
            for id in passing.map(|version| Versions::Exactly(ReleaseId::new(&stone.component, version))) {
                versions.extend((!versions.contains(&id)).then_some(id));
            }
        }
        (versions != retire.versions)
            .then(|| vec![self.instead(Request::Retire(Retire { versions, ..retire.clone() }))])
    }
}

/// A range if one tells the versions to retire from those to keep, and otherwise each by name.
fn retired_as(
    listing: &crate::channel::Listing,
    name: &Name,
    platform: Platform,
    mut versions: BTreeSet<Version>,
    floor: Option<Version>,
) -> Option<Vec<Versions>> {
    let field = listing.track(platform)?.field();
    // A stepping stone cannot be retired ahead of the versions that pass through it.
    let passing =
        field.iter().filter(|from| listing.path(platform, from).any(|next| versions.contains(next)));
    versions.extend(Vec::from_iter(passing.cloned()));
    let kept = Vec::from_iter(field.difference(&versions));
    let mut ranges = floor.iter().chain(kept.first().copied()).filter_map(|bound| {
        let [major, minor, patch, _] = bound.numbers();
        let third = if patch == 0 { String::new() } else { format!(".{patch}") };
        format!("{name} <{major}.{minor}{third}").parse::<Versions>().ok()
    });
    let tells_apart = |range: &Versions| {
        versions.iter().all(|one| range.include(one)) && !kept.iter().any(|one| range.include(one))
    };
    let each = || versions.iter().map(|version| Versions::Exactly(ReleaseId::new(name, version))).collect();
    Some(ranges.find(tells_apart).map_or_else(each, |range| vec![range]))
}
