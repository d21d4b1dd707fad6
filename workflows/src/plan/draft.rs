//! A plan for one channel while it is being put together.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Target, Version, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ByPlatform, Change, Pass, Plan, World, located};
use crate::{Catalogue, Event, Move, Offering, Problem, Result, Step, Track};

/// Where a change applies.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    pub channel: ChannelName,
    /// Empty for every platform.
    #[serde(default)]
    pub platforms: Vec<Target>,
}

impl Scope {
    pub(super) fn includes(&self, platform: Platform) -> bool {
        self.platforms.is_empty() || self.platforms.iter().any(|target| target.serves(platform))
    }
}

pub(super) struct Draft<'a> {
    pub(super) world: World<'a>,
    pub(super) scope: &'a Scope,
    pub(super) before: Catalogue,
    /// The events that bring releases into being, before they move.
    pub(super) created: Vec<Event>,
    pub(super) moves: Vec<Move>,
    pub(super) plan: Plan,
    blockers: Vec<(Problem, Platform)>,
    passes: Vec<(&'static str, Pass<'a>)>,
    notes: Vec<(String, Platform)>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(world: World<'a>, action: &str, scope: &'a Scope) -> Result<Self> {
        let before = world.state.catalogue(&scope.channel)?;
        let plan = Plan { channel: Some(scope.channel.clone()), ..Plan::new(action, String::new()) };
        Ok(Self {
            world,
            scope,
            before,
            created: Vec::new(),
            moves: Vec::new(),
            plan,
            blockers: Vec::new(),
            passes: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// The platforms of a component that the request is about.
    pub(super) fn platforms(&self, component: &Name) -> Result<Vec<Platform>> {
        let declared = &self.world.state.config().component(component)?.platforms;
        let chosen: Vec<Platform> =
            declared.iter().copied().filter(|platform| self.scope.includes(*platform)).collect();
        if chosen.is_empty() {
            let message = format!("{component} is not shipped for {}", listed(&self.scope.platforms));
            return Err(Problem::input("unknown_platform", message)
                .hint(format!("its platforms are {}", listed(declared))));
        }
        Ok(chosen)
    }

    /// The tracks in scope, of one component or of all.
    pub(super) fn tracks(&self, component: Option<&Name>) -> Result<Vec<(&'a Name, Platform, &'a Track)>> {
        component.map(|name| self.platforms(name)).transpose()?;
        let mut tracks = Vec::new();
        for (name, declared) in &self.world.state.config().components {
            for &platform in &declared.platforms {
                if component.is_none_or(|wanted| wanted == name) && self.scope.includes(platform) {
                    tracks.extend(
                        self.world
                            .state
                            .track(&self.scope.channel, name, platform)
                            .map(|t| (name, platform, t)),
                    );
                }
            }
        }
        Ok(tracks)
    }

    /// The releases of the latest promotion in scope, among the offerings that `counts` accepts, on
    /// every platform where they are the newest: a release may have reached those one at a time.
    pub(super) fn latest_promotion(
        &self,
        component: Option<&Name>,
        counts: impl Fn(&Name, &Track, &Offering) -> bool,
    ) -> Result<Vec<(ReleaseId, Platform, &'a Offering)>> {
        let mut found = Vec::new();
        for (name, platform, track) in self.tracks(component)? {
            let newest = track.offerings().iter().rev().find(|offering| counts(name, track, offering));
            found
                .extend(newest.map(|offering| (ReleaseId::new(name, &offering.version), platform, offering)));
        }
        let latest = found.iter().map(|(.., offering)| offering.promoted).max();
        let releases: BTreeSet<ReleaseId> = found
            .iter()
            .filter(|(.., offering)| Some(offering.promoted) == latest)
            .map(|(id, ..)| id.clone())
            .collect();
        found.retain(|(id, ..)| releases.contains(id));
        Ok(found)
    }

    pub(super) fn push(&mut self, release: &ReleaseId, platform: Platform, step: Step) {
        let one = Move { release: release.clone(), platform, step };
        if !self.moves.contains(&one) {
            self.moves.push(one);
        }
    }

    /// Lets blockers with this code through, if the request brought what that takes.
    pub(super) fn waive(&mut self, code: &'static str, pass: Pass<'a>) {
        self.passes.push((code, pass));
    }

    pub(super) fn block(&mut self, platform: Platform, problem: Problem) {
        self.blockers.push((problem, platform));
    }

    pub(super) fn note(&mut self, platform: Platform, note: String) {
        self.notes.push((note, platform));
    }

    /// For what holds on every platform.
    pub(super) fn note_once(&mut self, note: &str) {
        if self.plan.notes.iter().all(|known| known != note) {
            self.plan.notes.push(note.to_owned());
        }
    }

    fn events(&self) -> Vec<Event> {
        let moved = (!self.moves.is_empty())
            .then(|| Event::Moved { channel: self.scope.channel.clone(), moves: self.moves.clone() });
        self.created.iter().cloned().chain(moved).collect()
    }

    pub(super) fn touched_platforms(&self) -> BTreeSet<Platform> {
        self.moves.iter().map(|one| one.platform).collect()
    }

    /// The channel as the moves so far leave it.
    pub(super) fn after(&self) -> Result<Catalogue> {
        self.world.state.with(&self.events(), self.world.now)?.catalogue(&self.scope.channel)
    }

    /// Puts in the field all that is newly offered, all that it bundles, and every stepping stone now
    /// in use. Returns the channel as it ends.
    pub(super) fn enter_field(&mut self) -> Result<Catalogue> {
        let after = self.after()?;
        for platform in self.touched_platforms() {
            for (release, _) in after.heads(platform) {
                let ReleaseId { component, version } = &release.id;
                if self.before.heads(platform).any(|(old, _)| old.id == release.id) {
                    continue;
                }
                for (name, version) in release.contract.bundles.iter().chain([(component, version)]) {
                    let shipped = after
                        .components
                        .get(name)
                        .is_some_and(|listing| listing.platforms.contains(&platform));
                    if shipped
                        && after.track(name, platform).is_none_or(|track| !track.field().contains(version))
                    {
                        self.push(&ReleaseId::new(name, version), platform, Step::Enter);
                    }
                }
            }
        }
        // Only now, since an old release inside a bundle revives the stones above it.
        let after = self.after()?;
        for platform in self.touched_platforms() {
            for (name, listing) in &after.components {
                let is_retired = |version: &&Version| {
                    listing.track(platform).is_some_and(|track| !track.field().contains(*version))
                };
                for stone in listing.ahead_of_field(platform).into_iter().filter(is_retired) {
                    self.push(&ReleaseId::new(name, stone), platform, Step::Enter);
                }
            }
        }
        self.after()
    }

    /// Names the releases that take such a step.
    pub(super) fn moved(&self, is_meant: impl Fn(&Step) -> bool) -> String {
        let ids: BTreeSet<&ReleaseId> =
            self.moves.iter().filter(|one| is_meant(&one.step)).map(|one| &one.release).collect();
        let ids: Vec<&ReleaseId> = ids.into_iter().collect();
        listed(ids.chunk_by(|a, b| a.component == b.component).map(flotilla_compat::listed_briefly))
    }

    /// Like `halt cli@1.1.0 on stable`.
    pub(super) fn summary(&self, verb: &str, step: &Step) -> String {
        let moved = self.moved(|taken| taken == step || *taken == Step::Unlist);
        let what = if moved.is_empty() { "nothing".to_owned() } else { moved };
        format!("{verb} {what} on {}", self.scope.channel)
    }

    pub(super) fn finish(mut self, after: &Catalogue, summary: String) -> Plan {
        super::sharing::note(&mut self, after);
        let offering = self
            .moves
            .iter()
            .filter(|one| matches!(one.step, Step::Promote(_) | Step::Resume | Step::List(_)));
        let unavailable = offering
            .filter_map(|one| Some((self.world.state.find(&one.release)?.unavailability()?, one.platform)));
        // First, since no hint of another blocker can help.
        self.blockers.splice(..0, unavailable);
        let mut plan = std::mem::take(&mut self.plan);
        plan.summary = summary;
        plan.changes = changes(&self.before, after);
        plan.events.extend(self.events());
        for (problem, platforms) in self.blockers.into_iter().collect::<ByPlatform<_>>().0 {
            let pass = self
                .passes
                .iter()
                .find(|(code, _)| *code == problem.code)
                .map_or(Pass::None, |(_, pass)| *pass);
            plan.block(Problem { message: located(&problem.message, &platforms), ..problem }, pass);
        }
        let notes = self.notes.into_iter().collect::<ByPlatform<_>>().0;
        plan.notes.extend(notes.iter().map(|(note, platforms)| located(note, platforms)));
        plan
    }
}

fn changes(before: &Catalogue, after: &Catalogue) -> Vec<Change> {
    let ends = |name, platform| {
        let of = |pick: fn(&Track) -> Option<&Offering>| {
            [before, after].map(|side| {
                side.track(name, platform).and_then(pick).map(|one| (one.version.clone(), one.share.percent))
            })
        };
        // Under a rollout that stays as it is, the baseline may still move.
        [of(Track::top), of(Track::baseline)].into_iter().find(|[from, to]| from != to)
    };
    let tracks =
        after.components.iter().flat_map(|(name, listing)| listing.platforms.iter().map(move |p| (name, *p)));
    let moved: ByPlatform<_> =
        tracks.filter_map(|(name, platform)| Some(((name, ends(name, platform)?), platform))).collect();
    let change = |((name, [from, to]), platforms): ((&Name, [Option<_>; 2]), _)| {
        let ((from, from_percent), (to, to_percent)) = (from.unzip(), to.unzip());
        Change { channel: None, component: name.clone(), platforms, from, from_percent, to, to_percent }
    };
    moved.0.into_iter().map(change).collect()
}
