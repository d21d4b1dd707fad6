//! The moves on one channel, while a command puts them together.

use std::collections::BTreeSet;

use flotilla_compat::{Name, Platform, ReleaseId, listed};
use foldhash::HashMap;

use super::intent::{Intent, Notes};
use super::scope::Scope;
use crate::channel::{Catalogue, Move, Offering, Shipment, Step, Track};
use crate::ledger::Event;
use crate::plan::review::issue::Issue;
use crate::plan::world::World;
use crate::problem::{Problem, Result};

pub(super) struct Draft<'a> {
    pub(super) world: World<'a>,
    pub(super) scope: Scope,
    pub(super) before: Catalogue,
    /// The events that come before the moves: new releases, and what becomes of shipments.
    pub(super) created: Vec<Event>,
    pub(super) moves: Vec<Move>,
    /// The steps in `moves`, so that none is taken twice.
    taken: HashMap<(ReleaseId, Platform), Vec<Step>>,
    pub(super) intent: Intent,
    notes: Notes,
}

impl<'a> Draft<'a> {
    pub(super) fn new(world: World<'a>, action: &'static str, scope: &Scope) -> Result<Self> {
        if let Some(side) = world.state.side(&scope.channel).filter(|side| !side.is_open()) {
            let (channel, parent) = (&scope.channel, &side.parent);
            let again = ["channel", "create", channel.as_str(), "--from", parent.as_str()].map(str::to_owned);
            let message = format!("the side channel {channel} has ended, and offers nothing of its own");
            return Err(Problem::refused("channel_ended", message)
                .advise("to open it again, run", vec![again.to_vec()]));
        }
        Ok(Self {
            world,
            scope: scope.clone(),
            before: world.state.catalogue(&scope.channel)?,
            created: Vec::new(),
            moves: Vec::new(),
            taken: HashMap::default(),
            intent: Intent { channel: Some(scope.channel.clone()), ..Intent::new(action, String::new()) },
            notes: Notes::default(),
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
                .in_field("platform")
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
            let mut counted = track.offerings().iter().rev().filter(|offering| counts(name, track, offering));
            let newest = counted.next().map(|highest| {
                // A fix beneath a rollout is the latest until that rollout moves again.
                let is_later =
                    |fix: &&Offering| fix.promoted > highest.promoted && fix.since() > highest.since();
                counted
                    .find(|lower| !lower.is_partial())
                    .filter(is_later)
                    .filter(|_| highest.is_partial())
                    .unwrap_or(highest)
            });
            found
                .extend(newest.map(|offering| (ReleaseId::new(name, &offering.version), platform, offering)));
        }
        let latest = found.iter().map(|(.., offering)| offering.promoted).max();
        let mut releases: BTreeSet<ReleaseId> = found
            .iter()
            .filter(|(.., offering)| Some(offering.promoted) == latest)
            .map(|(id, ..)| id.clone())
            .collect();
        // A shipment is one promotion, in however many entries it is made.
        let is_its_work = |shipment: &Shipment, id: &ReleaseId, offering: &Offering| {
            shipment.cargo.channel == self.scope.channel
                && shipment.has(id)
                && offering.promoted > shipment.id.0
        };
        let made_latest = |shipment: &&Shipment| {
            found.iter().any(|(id, _, offering)| {
                Some(offering.promoted) == latest && is_its_work(shipment, id, offering)
            })
        };
        if let Some(shipment) = self.world.state.shipments().rev().find(made_latest) {
            let its_own = found.iter().filter(|(id, _, offering)| is_its_work(shipment, id, offering));
            releases.extend(its_own.map(|(id, ..)| id.clone()));
        }
        found.retain(|(id, ..)| releases.contains(id));
        Ok(found)
    }

    pub(super) fn push(&mut self, release: &ReleaseId, platform: Platform, step: Step) {
        let taken = self.taken.entry((release.clone(), platform)).or_default();
        if !taken.contains(&step) {
            taken.push(step.clone());
            self.moves.push(Move { release: release.clone(), platform, step });
        }
    }

    /// Reports why part of the request makes no move on a platform.
    pub(super) fn report(&mut self, platform: Platform, issue: Issue) {
        self.intent.findings.add_on(&self.scope.channel, platform, issue);
    }

    pub(super) fn note(&mut self, platform: Platform, note: String) {
        self.notes.add(platform, note);
    }

    /// For what holds on every platform.
    pub(super) fn note_once(&mut self, note: &str) {
        if self.intent.notes.iter().all(|known| known != note) {
            self.intent.notes.push(note.to_owned());
        }
    }

    /// Says that stopping a release moves nobody off it, and what does.
    pub(super) fn note_stayers(&mut self, step: &Step, remedy: &str) {
        let stopped = self.moved(|taken| taken == step);
        if !stopped.is_empty() {
            self.note_once(&format!(
                "clients that already updated to {stopped} stay where they are, and one that has downloaded it may still install it; {remedy}"
            ));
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

    /// Puts in the field all that is newly offered, all that it bundles, and every stepping stone now in use.
    pub(super) fn enter_field(&mut self) -> Result<()> {
        let mut after = self.after()?;
        let count = self.moves.len();
        for platform in self.touched_platforms() {
            let new_ends = &after.ends(platform) - &self.before.ends(platform);
            for release in new_ends.iter().filter_map(|id| after.release(&id.component, &id.version)) {
                let ReleaseId { component, version } = &release.id;
                for (name, version) in release.contract.bundles.iter().chain([(component, version)]) {
                    let is_shipped = after
                        .components
                        .get(name)
                        .is_some_and(|listing| listing.platforms.contains(&platform));
                    let is_in_field =
                        after.track(name, platform).is_some_and(|track| track.field().contains(version));
                    if is_shipped && !is_in_field {
                        self.push(&ReleaseId::new(name, version), platform, Step::Enter);
                    }
                }
            }
        }
        // Only now, since an old release inside a bundle revives the stones above it.
        if self.moves.len() > count {
            after = self.after()?;
        }
        let touched = BTreeSet::from_iter(self.moves.iter().map(|one| one.release.component.clone()));
        for platform in self.touched_platforms() {
            for (name, listing) in after.components.iter().filter(|(name, _)| touched.contains(*name)) {
                let Some(track) = listing.track(platform) else { continue };
                for stone in
                    listing.ahead_of_field(platform).into_iter().filter(|one| !track.field().contains(*one))
                {
                    self.push(&ReleaseId::new(name, stone), platform, Step::Enter);
                }
            }
        }
        Ok(())
    }

    /// Holds each release that the draft promotes, on the platforms where something in the field calls for it.
    pub(super) fn hold_newcomers(&mut self) -> Result<()> {
        let after = self.after()?;
        let promoted = self.moves.iter().filter(|one| matches!(one.step, Step::Promote(_)));
        let held = promoted.filter(|one| !after.would_hold(&one.release, one.platform).is_empty());
        for one in Vec::from_iter(held.cloned()) {
            self.push(&one.release, one.platform, Step::Hold);
        }
        Ok(())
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

    pub(super) fn finish(self, summary: String) -> Intent {
        let events = self.events();
        let mut intent = Intent { summary, events, before: Some(self.before), ..self.intent };
        intent.notes.extend(self.notes.finish());
        intent
    }
}
