//! Remedies for a broken set: finishing a rollout, offering the missing piece, or stopping what needs it.

use std::collections::BTreeSet;

use flotilla_compat::{Name, Platform, ReleaseId, Rule, Violation};

use super::{Case, MAX_PIECES, MAX_STAGED, REASON, Remedy, finish, only, selectors, share};
use crate::channel::Step;
use crate::config::Percent;
use crate::plan::commands::halt::Halt;
use crate::plan::commands::promote::Promote;
use crate::plan::commands::request::Request;
use crate::plan::commands::resume::Resume;
use crate::plan::commands::rollback::Rollback;
use crate::plan::commands::scope::Scope;
use crate::plan::review::issue::{Age, Found};
use crate::plan::review::policy::Flag;
use crate::plan::search::goal::Move;
use crate::release::Release;

impl<'a> Case<'a> {
    pub(super) fn mend_config(&self, found: &Found, violation: &Violation) -> Option<Vec<Remedy>> {
        let (old, new) = (self.world.state.config(), self.refusal.after.config());
        if old.components.keys().all(|name| new.components.contains_key(name)) {
            // Nothing can be staged for a new platform until the config has it.
            return Some(vec![self.instead(self.step.request.with_flag(Flag::AcceptBroken, REASON)?)]);
        }
        let halt = Halt::new(Scope::whole(found.channel.as_ref()?), selectors([&violation.release]));
        Some(vec![self.after([Request::Halt(halt)])])
    }

    pub(super) fn mend(&self, found: &Found, violation: &Violation, age: Age) -> Option<Vec<Remedy>> {
        let (scope, state) = (self.scope()?, self.world.state);
        let moving = self.refusal.offered();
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

        // Rollouts that need each other can only be widened together, and no feed can keep them in step.
        if let Request::Rollout(_) = &self.step.request {
            let rolling = after.rolling(platform).map(|(release, _)| &release.id);
            let partners = Vec::from_iter(rolling.filter(|id| names.contains(&id.component)));
            let together = only(&self.step.request, moving.iter().chain(&partners).copied())?;
            let reason = self.given(Flag::AcceptSkew).unwrap_or_else(|| REASON.to_owned());
            let is_own_goal = !partners.is_empty() && self.waiting.is_empty();
            let waived = together.with_flag(Flag::AcceptSkew, &reason).filter(|_| is_own_goal);
            remedies.extend(waived.map(|request| self.instead(request)));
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
    pub(super) fn finish_rollouts<'b>(
        &self,
        found: &Found,
        components: impl Iterator<Item = &'b Name>,
    ) -> Vec<Remedy> {
        let (Some(scope), Some(change)) = (self.scope(), self.channel(found)) else { return Vec::new() };
        let components = BTreeSet::from_iter(components);
        let moving = self.refusal.offered();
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
            let was_narrowed = found.platforms.iter().filter_map(|on| change.before.offering(id, *on));
            let needs_a_person = was_narrowed.into_iter().any(|offering| offering.stop().is_some());
            self.after([Move { needs_a_person, ..finish(scope, id).into() }])
        };
        BTreeSet::from_iter(rolling.filter(is_free)).into_iter().map(finishing).collect()
    }

    /// A component's releases that could be promoted here and were never stopped anywhere, newest first.
    pub(super) fn staged(
        &self,
        name: &Name,
        platform: Platform,
    ) -> impl Iterator<Item = &'a std::sync::Arc<Release>> + use<'a, '_> {
        let state = self.world.state;
        let track = self.scope().and_then(|scope| state.track(&scope.channel, name, platform));
        let highest = track.and_then(|track| track.offerings().last()).map(|offering| &offering.version);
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
                && !state.is_stopped_anywhere(id)
        })
    }

    /// Best is a release that was asked for, then one for every platform, then one that another channel has seen.
    pub(super) fn best(&self, pieces: impl Iterator<Item = &'a std::sync::Arc<Release>>) -> Vec<ReleaseId> {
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
    pub(super) fn promotion_of(&self, piece: &ReleaseId) -> Option<Request> {
        let scope = self.scope()?.clone();
        let is_goal_channel = self.goal.request.scope().is_some_and(|own| own.channel == scope.channel);
        if is_goal_channel && self.goal.releases.contains(piece) {
            return only(self.goal.request, [piece]);
        }
        let (percent, ramp) = share(&self.step.request);
        Some(Request::Promote(Promote { percent, ramp, ..Promote::new(scope, vec![piece.clone()]) }))
    }
}
