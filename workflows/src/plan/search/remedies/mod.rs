//! For each kind of blocker, the requests that might get past it. The search finds out which do.

mod broken;
mod skew;

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, ReleaseId};

use super::goal::{Goal, Move, share};
use crate::channel::Stopped;
use crate::config::Percent;
use crate::plan::commands::decision::Decision;
use crate::plan::commands::promote::Promote;
use crate::plan::commands::record::Record;
use crate::plan::commands::request::Request;
use crate::plan::commands::resume::Resume;
use crate::plan::commands::rollout::Rollout;
use crate::plan::commands::scope::Scope;
use crate::plan::commands::selector::Selector;
use crate::plan::review::issue::{Found, Issue, Standing};
use crate::plan::review::place::ChannelChange;
use crate::plan::review::policy::{Flag, Purpose};
use crate::plan::world::World;
use crate::release::Finding;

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

/// The same request, for other releases.
pub(super) fn only<'a>(request: &Request, ids: impl IntoIterator<Item = &'a ReleaseId>) -> Option<Request> {
    Some(match request.clone() {
        Request::Promote(promote) => {
            Request::Promote(Promote { releases: ids.into_iter().cloned().collect(), from: None, ..promote })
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
            | Issue::StillRamping { .. }
            | Issue::SoakAfterRamp { .. }
            | Issue::OpensStopped { .. }
            | Issue::Soak { .. }
            | Issue::Frozen { .. }
            | Issue::WrongUpdateUrl { .. }
            | Issue::NotHighest { .. }
            | Issue::UnreadableVersion { .. }
            | Issue::NotRankedHigher { .. }
            | Issue::OutranksRollout { .. }
            | Issue::BreaksFollowers { .. }
            | Issue::BrokenOnSystems { .. }
            | Issue::TakesSideName { .. }
            | Issue::DropsParent { .. }
            | Issue::NewDependency { .. }
            | Issue::SecondRollout { .. }
            | Issue::EndsGoodRamp { .. }
            | Issue::RetiresOffered { .. }
            | Issue::SharedPathDropped { .. }
            | Issue::NeedsApproval { .. }
            | Issue::TokenOnStore
            | Issue::NamedSecret { .. }
            | Issue::LacksLanes { .. }
            | Issue::StoppedAndLost { .. }
            | Issue::UnprovedKey { .. }
            | Issue::AllowedFault { .. } => None,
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
            Request::Promote(promote) => promote.from.is_some(),
            _ => false,
        };
        only(request, self.refusal.offered()).filter(|_| is_bare).unwrap_or_else(|| request.clone())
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
        Request::Resume(Resume { accept_skew, skip_order, ..Resume::new(scope, selectors(ids)) })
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
                    percent: percent.or(ramp.is_none().then_some(Percent::ALL)),
                    ramp,
                    accept_skew: self.given(Flag::AcceptSkew),
                    skip_order: self.given(Flag::SkipOrder),
                    ..Rollout::new(scope, selectors(ids.iter().copied()))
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
            let together = self.refusal.offered().into_iter().chain([inner]);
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
        let mut there = self.world.state.platform_tracks(earlier, &release.component);
        if there
            .any(|track| track.offerings().last().is_some_and(|highest| highest.version > release.version))
        {
            remedies.extend(
                self.step.request.with_flag(Flag::SkipOrder, REASON).map(|hotfix| self.instead(hotfix)),
            );
        }
        Some(remedies)
    }
}
