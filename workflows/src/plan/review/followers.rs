//! What a change to a channel means for the followers that have releases of their own.

use flotilla_compat::{ChannelName, Platform, ReleaseId, Set};

use super::issue::{Age, Findings, Issue};
use super::place::ChannelChange;
use super::soundness::age;
use super::stops::inside;
use crate::channel::{Offering, SideChannel, Status, Track};
use crate::ledger::State;
use crate::problem::Result;
use crate::release::Release;

/// They never hold their parent back, so this only tells which of them it breaks.
pub(super) fn review(
    before: &State,
    after: &State,
    channels: &[ChannelChange],
    findings: &mut Findings,
) -> Result<()> {
    let is_changed = |name: &ChannelName| channels.iter().any(|change| change.after.channel == *name);
    let mut broken = Vec::new();
    let mut first = None;
    for (name, side) in after.followers().filter(|(_, side)| !channels.is_empty() && !side.own.is_empty()) {
        if is_changed(name)
            || !after.ancestors(name).into_iter().any(is_changed)
            || !may_be_broken(after, side)
        {
            continue;
        }
        let (old, new) = (before.catalogue(name)?, after.catalogue(name)?);
        let found = Platform::ALL.iter().find_map(|platform| {
            let old = old.violations(*platform);
            new.violations(*platform).into_iter().find(|violation| age(after, &old, violation) == Age::New)
        });
        broken.extend(found.is_some().then(|| name.clone()));
        first = first.or(found);
    }
    if let Some(violation) = first {
        findings.add(None, Issue::BreaksFollowers { followers: broken, violation });
    }
    Ok(())
}

/// A quick look, since there may be thousands of followers. If it says no, the follower's sets are sound.
pub(crate) fn may_be_broken(state: &State, side: &SideChannel) -> bool {
    let picks: [fn(&Track) -> Option<&Offering>; 2] = [Track::top, Track::baseline];
    let mut judged: Vec<Vec<&Release>> = Vec::new();
    for &platform in Platform::ALL.iter().filter(|on| side.own.values().any(|own| own.contains_key(on))) {
        for pick in picks {
            let Some(set) = plain_set(state, side, platform, pick) else { return true };
            let is_same = |other: &Vec<&Release>| {
                other.len() == set.len() && other.iter().zip(&set).all(|(a, b)| std::ptr::eq(*a, *b))
            };
            if judged.iter().any(is_same) {
                continue;
            }
            let running =
                Set::running(set.iter().map(|release| release.part()), |name, v| state.part(name, v));
            if !running.violations(&state.pair_results.bad).is_empty() {
                return true;
            }
            judged.push(set);
        }
    }
    false
}

/// One release of each component. `None` where a stop or a bundle of the follower's own needs a closer look.
fn plain_set<'a>(
    state: &'a State,
    side: &SideChannel,
    platform: Platform,
    pick: fn(&Track) -> Option<&Offering>,
) -> Option<Vec<&'a Release>> {
    let mut set = Vec::new();
    for name in state.config().components.keys() {
        let mut version = state.track(&side.parent, name, platform).and_then(pick).map(|one| &one.version);
        let mut is_own = false;
        if let Some(own) = side.own.get(name).and_then(|own| own.get(&platform)) {
            if own
                .offerings()
                .iter()
                .any(|offering| offering.status() != Status::Live || offering.is_partial())
            {
                return None;
            }
            let highest = own.top().map(|offering| &offering.version);
            is_own = highest >= version || side.ceiling(name, own).is_some();
            version = if is_own { highest } else { version };
        }
        let Some(release) = version.and_then(|version| state.find(&ReleaseId::new(name, version))) else {
            continue;
        };
        if is_own && inside(release).next().is_some() {
            return None;
        }
        set.push(release.as_ref());
    }
    Some(set)
}
