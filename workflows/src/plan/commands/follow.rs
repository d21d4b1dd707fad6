//! The step by which a delayed channel takes what its parent has offered for long enough.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Platform, ReleaseId, listed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use super::selector::Selector;
use crate::channel::{Hold, Pace, Step, Track};
use crate::ledger::State;
use crate::plan::world::World;
use crate::problem::Result;
use crate::release::FileRef;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    pub(crate) channel: ChannelName,
    pub(crate) releases: Vec<ReleaseId>,
}

/// A release that a delayed channel is to take on one platform.
pub(crate) struct Coming {
    pub(crate) at: Timestamp,
    files: Vec<FileRef>,
}

/// What the parent offers to everyone, and the channel has yet to. A resumption starts the delay again.
pub(crate) fn coming(
    state: &State,
    channel: &ChannelName,
) -> Result<BTreeMap<(ReleaseId, Platform), Coming>> {
    let mut coming = BTreeMap::new();
    let Some(side) = state.side(channel).filter(|side| side.is_open()) else { return Ok(coming) };
    let Pace::Delayed(delay) = side.pace else { return Ok(coming) };
    let parent = state.catalogue(&side.parent)?;
    for (name, listing) in &parent.components {
        for &platform in &listing.platforms {
            let here = state.track(channel, name, platform);
            let top = here.and_then(Track::top).map(|offering| &offering.version);
            let above = parent.open_to_all(name, platform).take_while(|one| Some(&one.version) > top);
            for offering in above.filter(|one| here.is_none_or(|here| here.offering(&one.version).is_none()))
            {
                let own = Coming { at: delay.after(offering.shared_at), files: offering.files.clone() };
                coming.insert((ReleaseId::new(name, &offering.version), platform), own);
            }
        }
    }
    Ok(coming)
}

/// Stops a release before it has come, by taking it and halting it in one entry. Returns whether it was coming.
pub(super) fn halt_ahead(draft: &mut Draft, selector: &Selector) -> Result<bool> {
    let mut named = coming(draft.world.state, &draft.scope.channel)?;
    named.retain(|(id, platform), _| {
        selector.release().as_ref() == Some(id) && draft.scope.includes(*platform)
    });
    let has_come = |id: &ReleaseId| Platform::ALL.iter().any(|on| draft.before.offering(id, *on).is_some());
    let is_only_coming = named.keys().next().is_some_and(|(id, _)| !has_come(id));
    for ((id, platform), coming) in named {
        draft.push(&id, platform, Step::Promote(coming.files));
        draft.push(&id, platform, Step::Halt);
    }
    Ok(is_only_coming)
}

pub(super) fn intent(world: World, request: &Follow) -> Result<Intent> {
    let mut due = coming(world.state, &request.channel)?;
    due.retain(|(id, _), coming| coming.at <= world.now && request.releases.contains(id));
    let Some(side) = world.state.side(&request.channel).filter(|_| !due.is_empty()) else {
        return Ok(Intent::default());
    };
    let mut draft = Draft::new(world, "follow", &Scope::whole(&request.channel))?;
    for ((id, platform), coming) in due {
        draft.push(&id, platform, Step::Promote(coming.files));
    }
    draft.enter_field()?;
    draft.hold_newcomers()?;
    // What the parent offers to all of the same field was meant to meet it.
    let planned = draft.after()?;
    draft.moves.retain(|one| {
        let is_shared = |hold: &Hold| {
            world.state.shares_field_with_parent(
                &request.channel,
                &hold.component,
                &hold.versions,
                one.platform,
            )
        };
        one.step != Step::Hold || !planned.holds(&one.release, one.platform).iter().all(is_shared)
    });
    let summary = format!(
        "promote {} to {}, {} on {}",
        listed(&request.releases),
        request.channel,
        side.pace,
        side.parent
    );
    Ok(draft.finish(summary))
}
