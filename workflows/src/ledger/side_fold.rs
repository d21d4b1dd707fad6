//! How events change the side channels.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flotilla_compat::{ChannelName, ReleaseId};
use jiff::Timestamp;

use super::event::Event;
use super::state::State;
use crate::channel::{ChannelTracks, Move, Pace, SideChannel, SideEnd, Step, offerings_in};
use crate::config::Renamed;

impl State {
    fn side_mut(&mut self, name: &ChannelName) -> Option<&mut SideChannel> {
        Arc::make_mut(&mut self.sides).get_mut(name).map(Arc::make_mut)
    }

    pub(super) fn apply_to_side(&mut self, event: &Event, at: Timestamp) -> Option<()> {
        match event {
            Event::SideOpened { channel, parent, pace, expires, as_of } => {
                // Its ancestors must stay a line with an end.
                if parent == channel || self.ancestors(parent).contains(&channel) {
                    return None;
                }
                let mut promoted =
                    self.sides.get(channel).map(|old| old.promoted.clone()).unwrap_or_default();
                promoted
                    .extend(self.channels.remove(channel).iter().flat_map(offerings_in).map(|(id, _)| id));
                if *pace != Pace::AtOnce {
                    let start = self.settled_by(parent, as_of.unwrap_or(Timestamp::MAX));
                    self.channels.insert(channel.clone(), start);
                }
                let side = SideChannel {
                    parent: parent.clone(),
                    pace: *pace,
                    expires: *expires,
                    created_at: at,
                    end: None,
                    own: ChannelTracks::new(),
                    promoted,
                };
                Arc::make_mut(&mut self.sides).insert(channel.clone(), Arc::new(side));
            }
            Event::SideRenewed { channel, expires } => self.side_mut(channel)?.expires = *expires,
            Event::SideEnded { channel, end } => {
                if self.side(channel)?.is_ring() {
                    self.channels.remove(channel);
                }
                let side = self.side_mut(channel)?;
                side.end = Some(*end);
                side.own.clear();
            }
            _ => return None,
        }
        Some(())
    }

    fn settled_by(&self, channel: &ChannelName, time: Timestamp) -> ChannelTracks {
        let mut all = self.tracks_on(channel).cloned().unwrap_or_default();
        for track in all.values_mut().flat_map(|tracks| tracks.values_mut()) {
            *track = Arc::new(track.settled_by(time));
        }
        all
    }

    /// The tracks that take `moves`, for a name that is or was a side channel's.
    pub(super) fn ready_side_for(
        &mut self,
        name: &ChannelName,
        moves: &[Move],
    ) -> Option<&mut ChannelTracks> {
        let Some(side) = self.side(name).filter(|side| side.is_open()) else {
            return Some(self.channels.entry(name.clone()).or_default());
        };
        let is_ring = side.is_ring();
        let is_promotion = |one: &&Move| matches!(one.step, Step::Promote(_));
        let promoted = BTreeSet::from_iter(moves.iter().filter(is_promotion).map(|one| one.release.clone()));
        let mut own = side.own.clone();
        // A move is planned on what the follower offers, which may be its parent's.
        for one in moves.iter().filter(|one| !is_ring && !promoted.contains(&one.release)) {
            let ReleaseId { component, version } = &one.release;
            if let Some(whole) = self.track(name, component, one.platform) {
                let track = own.entry(component.clone()).or_default().entry(one.platform).or_default();
                Arc::make_mut(track).adopt(whole, version);
            }
        }
        let side = self.side_mut(name)?;
        side.promoted.extend(promoted);
        side.own = own;
        if is_ring { self.channels.get_mut(name) } else { Some(&mut self.side_mut(name)?.own) }
    }

    pub(super) fn note_for_followers(&mut self, event: &Event) {
        let bears_on_them = match event {
            Event::TufSigned { .. } => {
                self.are_followers_signed = true;
                return;
            }
            // A follower lists a bad pair once the other release is public.
            Event::Moved { channel, moves } => {
                self.side(channel).is_some()
                    || moves.iter().any(|one| self.pair_results.bad.contains_key(&one.release))
            }
            Event::FileAdded { release, .. } => self.was_shown(release),
            Event::ReleaseCreated { .. }
            | Event::NotesSet { .. }
            | Event::FeedsSigned { .. }
            | Event::ShipmentOpened { .. }
            | Event::ShipmentEnded { .. }
            | Event::Waiting { .. }
            | Event::Proposed { .. }
            | Event::Approved { .. }
            | Event::ProposalEnded { .. }
            | Event::Answered { .. } => false,
            _ => true,
        };
        self.are_followers_signed &= !bears_on_them;
    }

    /// A closed side channel stops answering once the config takes its name, or drops what it answers as.
    pub(super) fn forget_displaced_sides(&mut self) {
        let main = self.main_channels();
        let is_displaced = |name: &ChannelName| main.contains(name) || !main.contains(self.followed(name).1);
        let closed = self.sides.iter().filter(|(name, side)| !side.is_open() && is_displaced(name));
        for name in Vec::from_iter(closed.map(|(name, _)| name.clone())) {
            self.side_mut(&name).into_iter().for_each(|side| side.end = Some(SideEnd::Forgotten));
        }
    }

    pub(super) fn sides_without_offers(&self) -> Arc<BTreeMap<ChannelName, Arc<SideChannel>>> {
        let emptied = |side: &SideChannel| SideChannel { own: ChannelTracks::new(), ..side.clone() };
        Arc::new(self.sides.iter().map(|(name, side)| (name.clone(), Arc::new(emptied(side)))).collect())
    }

    pub(super) fn rename_sides(&mut self, renamed: &Renamed) {
        for side in Arc::make_mut(&mut self.sides).values_mut().map(Arc::make_mut) {
            side.parent = renamed.channel(&side.parent);
            side.own = renamed.keys(std::mem::take(&mut side.own));
            side.promoted = side.promoted.iter().map(|id| renamed.release(id)).collect();
        }
    }
}
