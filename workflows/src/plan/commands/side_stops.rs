//! Carrying a channel's stops to its side channels, in the same entry.
//!
//! What a follower only inherits needs no move. These are for what a side channel stores itself.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{ChannelName, ReleaseId};

use super::cascade::{self, Kin};
use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use crate::channel::{Move, SideChannel, Status, Step};
use crate::ledger::{Event, State};
use crate::plan::review::followers::Glance;
use crate::plan::review::stops::inside;
use crate::plan::world::World;
use crate::problem::Result;

fn moves_by_channel(events: &[Event]) -> BTreeMap<ChannelName, Vec<Move>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        if let Event::Moved { channel, moves } = event {
            all.entry(channel.clone()).or_default().extend(moves.iter().cloned());
        }
    }
    all
}

/// The side channels that store something, those with the fewest ancestors first.
fn storing(state: &State) -> BTreeMap<usize, Vec<(&ChannelName, &SideChannel)>> {
    let mut by_depth = BTreeMap::<_, Vec<_>>::new();
    for (name, side) in state.sides().filter(|(_, side)| side.is_ring() || !side.own.is_empty()) {
        by_depth.entry(state.ancestors(name).len()).or_default().push((name, side));
    }
    by_depth
}

/// Whether a move further up has something to stop among a side channel's own offerings.
fn reaches(state: &State, channel: &ChannelName, one: &Move) -> bool {
    state.own_offering(channel, &one.release, one.platform).is_some_and(|own| match &one.step {
        Step::Halt => own.status() == Status::Live,
        Step::Withdraw => own.status() != Status::Withdrawn,
        Step::Recall { .. } => own.recall.is_none(),
        // Only a copy of the same rollout is narrowed with it.
        Step::Roll(share) => {
            let is_copy = !state.sides_that_had(&one.release).contains(channel);
            is_copy && own.is_partial() && own.share.percent > share.percent
        }
        Step::Promote(_)
        | Step::Resume
        | Step::Enter
        | Step::Retire
        | Step::List(_)
        | Step::Unlist
        | Step::Hold
        | Step::Open
        | Step::Judge(_) => false,
    })
}

/// The halt by which a follower refuses a release from above that ships code which it has stopped.
fn refusal(state: &State, channel: &ChannelName, one: &Move) -> Option<Move> {
    let own = |id: &ReleaseId| state.own_offering(channel, id, one.platform);
    let is_stopped = |id: ReleaseId| own(&id).is_some_and(|offering| offering.status() != Status::Live);
    let is_refused = one.step.offers()
        && inside(state.find(&one.release)?).any(is_stopped)
        && own(&one.release).is_none()
        && state
            .track(channel, &one.release.component, one.platform)?
            .offering(&one.release.version)
            .is_some();
    is_refused.then(|| Move { step: Step::Halt, ..one.clone() })
}

pub(super) fn carry_down(world: World, intent: &mut Intent) -> Result<()> {
    for sides in storing(world.state).into_values() {
        let mut moves = moves_by_channel(&intent.events);
        // A repeated halt reaches a side channel that has resumed the release since.
        if let Some(channel) = intent.channel.as_ref().filter(|_| intent.action == "halt") {
            let again = intent.stopped_before.iter().cloned();
            let again = again.map(|(release, platform)| Move { release, platform, step: Step::Halt });
            moves.entry(channel.clone()).or_default().extend(again);
        }
        let ships_code =
            |one: &Move| world.state.find(&one.release).is_none_or(|own| inside(own).next().is_some());
        let may_matter = |one: &Move| match one.step {
            Step::Promote(_) | Step::Resume => ships_code(one),
            _ => one.step != Step::Enter,
        };
        if !moves.values().flatten().any(may_matter) {
            return Ok(());
        }
        let so_far = intent.events.clone();
        let after = world.state.with(&so_far, world.now)?;
        let mut glance = Glance::new(&after);
        for (name, side) in sides {
            let ancestors = world.state.ancestors(name);
            let above = Vec::from_iter(ancestors.iter().filter_map(|up| moves.get(*up)).flatten());
            let mut own = Vec::from_iter(
                above.iter().filter(|one| reaches(&after, name, one)).map(|one| (*one).clone()),
            );
            let refused = Vec::from_iter(above.iter().filter_map(|one| refusal(&after, name, one)));
            let stops =
                Vec::from_iter(above.iter().filter(|one| matches!(one.step, Step::Halt | Step::Withdraw)));
            let needs_a_look = !stops.is_empty() && (side.is_ring() || glance.may_be_broken(side));
            if own.is_empty() && refused.is_empty() && !needs_a_look {
                continue;
            }
            let step =
                if stops.iter().any(|one| one.step == Step::Withdraw) { Step::Withdraw } else { Step::Halt };

            let mut draft = Draft::new(world, intent.action, &Scope::whole(name))?;
            let bears_on_it = |event: &&Event| match event {
                Event::Moved { channel, .. } => channel == name || ancestors.contains(&channel),
                _ => true,
            };
            draft.created = so_far.iter().filter(bears_on_it).cloned().collect();
            draft.intent.stopped_before =
                stops.iter().map(|one| (one.release.clone(), one.platform)).collect();
            for one in &refused {
                draft.note_once(&format!("also halts {}: it ships code that is stopped there", one.release));
            }
            own.extend(refused);
            own.into_iter().for_each(|one| draft.push(&one.release, one.platform, one.step));
            cascade::settle(&mut draft, &step, Kin::GoToo)?;
            if draft.moves.is_empty() {
                continue;
            }
            draft.created.clear();
            note_rescue(&mut draft, side, &above);
            intent.absorb(draft.finish(String::new()));
        }
    }
    Ok(())
}

/// The followers that store one of some releases, or one that ships their code.
pub(super) fn followers_holding<'a>(state: &'a State, ids: &BTreeSet<ReleaseId>) -> Vec<&'a ChannelName> {
    let is_meant = |id: ReleaseId| {
        ids.contains(&id) || state.find(&id).is_some_and(|own| inside(own).any(|inner| ids.contains(&inner)))
    };
    state.followers().filter(|(_, side)| side.own_releases().any(is_meant)).map(|(name, _)| name).collect()
}

/// A ring takes no promotion at once, and so not the package that a rescue has made either.
fn note_rescue(draft: &mut Draft, side: &SideChannel, above: &[&Move]) {
    let rescued = above.iter().filter(|one| side.is_ring() && matches!(one.step, Step::Promote(_)));
    let rescued = BTreeSet::from_iter(rescued.map(|one| &one.release.component));
    let withdrawn = draft.moves.iter().filter(|one| one.step == Step::Withdraw).map(|one| &one.release);
    let bad =
        BTreeSet::from_iter(withdrawn.filter(|id| rescued.contains(&id.component)).map(ToString::to_string));
    if !bad.is_empty() {
        let command =
            format!("flotilla rollback {} {} --rescue", draft.scope.channel, Vec::from_iter(bad).join(" "));
        draft.note_once(&format!("to rescue its installs too, run: {command}"));
    }
}

/// A resumption reaches only what a follower inherits, so this names the side channels that it leaves halted.
pub(super) fn note_left_halted(state: &State, intent: &mut Intent) {
    let mut notes = BTreeSet::new();
    for (channel, moves) in moves_by_channel(&intent.events) {
        let resumed = Vec::from_iter(moves.iter().filter(|one| one.step == Step::Resume));
        let below = state
            .sides()
            .filter(|(name, _)| !resumed.is_empty() && state.ancestors(name).contains(&&channel));
        for (name, _) in below {
            for Move { release, platform, .. } in &resumed {
                if state
                    .own_offering(name, release, *platform)
                    .is_some_and(|own| own.status() != Status::Live)
                {
                    notes.insert(format!(
                        "{release} stays stopped on {name}; to offer it there too, run: flotilla resume {name} {release}"
                    ));
                }
            }
        }
    }
    intent.notes.extend(notes);
}
