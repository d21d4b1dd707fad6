//! Which releases `--from CHANNEL` stands for.

use flotilla_compat::{ChannelName, Platform, ReleaseId};

use super::draft::Draft;
use super::selector::is_repack;
use crate::channel::{Progress, Status};
use crate::problem::{Problem, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Taking {
    /// What the channel offers to everyone.
    WhatIsThere,
    /// Also what is on its way to that.
    WhatIsComing,
}

/// For each component, the highest such release of `source`, where that is news here.
pub(super) fn taken_from(draft: &mut Draft, source: &ChannelName, taking: Taking) -> Result<Vec<ReleaseId>> {
    let world = draft.world;
    if *source == draft.scope.channel {
        return Err(Problem::input("bad_input", format!("{source} cannot take releases from itself")));
    }
    let there = world.state.catalogue(source)?;
    let mut goals = Vec::new();
    for &platform in Platform::ALL.iter().filter(|platform| draft.scope.includes(**platform)) {
        if taking == Taking::WhatIsThere {
            goals.extend(there.baselines(platform).map(|(release, _)| &release.id));
            continue;
        }
        let heads = there
            .heads(platform)
            .filter(|(_, offering)| !offering.is_partial() || !offering.share.ramp.is_empty());
        goals.extend(heads.map(|(release, _)| &release.id));
        let coming =
            world.state.open_shipments(source).filter(|one| !one.stops(&there).contains_key(&platform));
        for shipment in coming {
            goals.extend(
                shipment
                    .releases()
                    .filter(|id| shipment.progress(&there, id).contains(&(platform, Progress::Pending))),
            );
        }
    }
    goals.retain(|id| world.state.find(id).is_some_and(|release| !is_repack(world, release)));
    goals.sort();

    let mut taken = Vec::new();
    for id in goals.chunk_by(|a, b| a.component == b.component).filter_map(<[_]>::last) {
        let tracks = draft.tracks(Some(&id.component))?;
        let highest =
            tracks.iter().filter_map(|(.., track)| track.offerings().last()).map(|one| &one.version).max();
        let here = Vec::from_iter(tracks.iter().filter_map(|(.., track)| track.offering(&id.version)));
        let has_arrived = here.len() == draft.platforms(&id.component)?.len()
            && here.iter().all(|offering| offering.status() == Status::Live && !offering.is_partial());
        let is_ahead = highest <= Some(&id.version)
            || (here.is_empty() && tracks.iter().all(|(.., track)| track.would_be_fix(&id.version)));
        if here.iter().any(|offering| offering.stop().is_some()) {
            draft.note_once(&format!("{id} has been stopped on {}, so it is left out", draft.scope.channel));
        } else if is_ahead && !has_arrived {
            taken.push((*id).clone());
        }
    }
    Ok(taken)
}
