//! The part of a change that a rule looks at: one channel, or one platform of it.

use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};

use crate::channel::{Catalogue, Judgement, Move, Status, Step};
use crate::config::Abilities;
use crate::ledger::{Event, State};
use crate::plan::world::World;
use crate::problem::Result;

/// A channel that a change bears on, and that is served afterwards.
#[derive(Debug, Clone)]
pub(crate) struct ChannelChange {
    /// With nothing on offer, if the config did not have it.
    pub(crate) before: Catalogue,
    pub(crate) after: Catalogue,
    pub(crate) moves: Vec<Move>,
    pub(super) platforms: BTreeSet<Platform>,
}

impl ChannelChange {
    /// `named` is the channel of the request, which counts even if nothing moves there.
    /// `known` is a catalogue of `before` that need not be made again.
    pub(crate) fn all(
        before: &State,
        after: &State,
        events: &[Event],
        named: Option<&ChannelName>,
        mut known: Option<Catalogue>,
        stopped_before: &BTreeSet<(ReleaseId, Platform)>,
    ) -> Result<Vec<Self>> {
        let bears_on_all =
            events.iter().any(|event| matches!(event, Event::Configured { .. } | Event::PairRecorded { .. }));
        let mut changes = Vec::new();
        let mut channels = after.main_channels();
        let moved = events.iter().filter_map(|event| match event {
            Event::Moved { channel, .. } => Some(channel),
            _ => None,
        });
        let is_follower =
            |name: &&ChannelName| after.side(name).is_some_and(|side| side.is_open() && !side.is_ring());
        channels.extend(BTreeSet::from_iter(moved.chain(named).filter(is_follower)).into_iter().cloned());
        for channel in &channels {
            let moves = Vec::from_iter(moves_on(events, channel).cloned());
            let mut platforms = BTreeSet::from_iter(moves.iter().map(|one| one.platform));
            if bears_on_all {
                platforms.extend(Platform::ALL);
            }
            if named == Some(channel) {
                platforms.extend(stopped_before.iter().map(|(_, platform)| platform));
            }
            if platforms.is_empty() {
                continue;
            }
            let before = match known.take_if(|known| known.channel == *channel) {
                Some(known) => known,
                None if before.main_channels().contains(channel) || after.side(channel).is_some() => {
                    before.catalogue(channel)?
                }
                None => after.without_offers().catalogue(channel)?,
            };
            changes.push(Self { before, after: after.catalogue(channel)?, moves, platforms });
        }
        Ok(changes)
    }

    /// Whether some client would be sent code that it was not sent before.
    pub(crate) fn sends_more(&self) -> bool {
        self.moves.iter().any(|one| match &one.step {
            Step::Promote(_) | Step::Resume | Step::Recall { .. } | Step::List(_) | Step::Open => true,
            Step::Judge(judgement) => *judgement == Judgement::Skipped,
            Step::Roll(share) => self
                .before
                .offering(&one.release, one.platform)
                .is_none_or(|was| share.widens(was.share.percent)),
            Step::Halt | Step::Withdraw | Step::Enter | Step::Retire | Step::Unlist | Step::Hold => false,
        })
    }
}

fn moves_on<'a>(events: &'a [Event], channel: &'a ChannelName) -> impl Iterator<Item = &'a Move> {
    events.iter().flat_map(move |event| match event {
        Event::Moved { channel: moved, moves } if moved == channel => moves.as_slice(),
        _ => &[],
    })
}

/// One platform of one channel.
pub(super) struct Place<'a> {
    /// Its state is the one before the change.
    pub(super) world: World<'a>,
    pub(super) state_after: &'a State,
    pub(super) before: &'a Catalogue,
    pub(super) after: &'a Catalogue,
    pub(super) platform: Platform,
    pub(super) moves: Vec<&'a Move>,
    /// The releases that reach more clients than they did, or with other files.
    pub(super) gaining: BTreeSet<ReleaseId>,
    pub(super) promoted: BTreeSet<&'a ReleaseId>,
    /// The components of which something is stopped or narrowed.
    pub(super) retreating: BTreeSet<&'a Name>,
}

impl<'a> Place<'a> {
    pub(super) fn new(
        world: World<'a>,
        state_after: &'a State,
        change: &'a ChannelChange,
        platform: Platform,
        stopped_before: &'a BTreeSet<(ReleaseId, Platform)>,
    ) -> Self {
        let ChannelChange { before, after, .. } = change;
        let moves = Vec::from_iter(change.moves.iter().filter(|one| one.platform == platform));
        let mut gaining = BTreeSet::new();
        let mut retreating = BTreeSet::from_iter(
            stopped_before.iter().filter(|(_, on)| *on == platform).map(|(id, _)| &id.component),
        );
        for one in &moves {
            let was = before.offering(&one.release, platform);
            match &one.step {
                Step::Roll(share) if was.is_some_and(|was| !share.widens(was.share.percent)) => {
                    retreating.insert(&one.release.component);
                }
                Step::Promote(_) | Step::Resume | Step::Roll(_) => drop(gaining.insert(one.release.clone())),
                // A retirement opens only what has nothing left to be held by.
                Step::Open if !after.would_hold(&one.release, platform).is_empty() => {
                    gaining.insert(one.release.clone());
                }
                Step::Halt | Step::Withdraw => drop(retreating.insert(&one.release.component)),
                Step::Recall { .. }
                | Step::Enter
                | Step::Retire
                | Step::List(_)
                | Step::Unlist
                | Step::Hold
                | Step::Open
                | Step::Judge(_) => {}
            }
        }
        // What the config had left out comes back with no move of its own.
        for name in after.components.keys().filter(|name| before.track(name, platform).is_none()) {
            let live = after.track(name, platform).into_iter().flat_map(|track| track.offerings());
            let live = live.filter(|offering| offering.status() == Status::Live);
            gaining.extend(live.map(|offering| ReleaseId::new(name, &offering.version)));
        }
        let promoted =
            moves.iter().filter(|one| matches!(one.step, Step::Promote(_))).map(|one| &one.release).collect();
        Self { world, state_after, before, after, platform, moves, gaining, promoted, retreating }
    }

    pub(super) fn channel(&self) -> &'a ChannelName {
        &self.after.channel
    }

    pub(super) fn abilities(&self, component: &Name) -> Option<Abilities> {
        Some((self.world.clients)(self.after.components.get(component)?.kind, self.platform))
    }
}
