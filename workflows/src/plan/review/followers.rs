//! What a change to a channel means for the followers that have releases of their own.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId, Set};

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
    let mut glance = Glance::new(after);
    for (name, side) in after.followers().filter(|(_, side)| !channels.is_empty() && !side.own.is_empty()) {
        if is_changed(name)
            || !after.ancestors(name).into_iter().any(is_changed)
            || !glance.may_be_broken(side)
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

/// The releases that a channel's clients end on, on one platform: inside its rollouts, or outside.
type End<'a> = BTreeMap<&'a Name, &'a Release>;

/// A quick look at followers, of which there may be thousands. It works out each parent's sets once.
pub(crate) struct Glance<'a> {
    state: &'a State,
    parents: BTreeMap<(&'a ChannelName, Platform), Vec<End<'a>>>,
}

impl<'a> Glance<'a> {
    pub(crate) fn new(state: &'a State) -> Self {
        Self { state, parents: BTreeMap::new() }
    }

    /// If it says no, the follower's sets are sound.
    pub(crate) fn may_be_broken(&mut self, side: &'a SideChannel) -> bool {
        let state = self.state;
        let mut judged: Vec<Vec<&Release>> = Vec::new();
        for &platform in Platform::ALL.iter().filter(|on| side.own.values().any(|own| own.contains_key(on))) {
            let Some(own) = plain_tops(state, side, platform) else { return true };
            let ends = self.parents.entry((&side.parent, platform));
            for inherited in ends.or_insert_with(|| ends_of(state, &side.parent, platform)) {
                let set = laid_over(&own, inherited);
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
}

fn ends_of<'a>(state: &'a State, channel: &ChannelName, platform: Platform) -> Vec<End<'a>> {
    let end = |pick: fn(&Track) -> Option<&Offering>| {
        let release = |name| {
            let offering = pick(state.track(channel, name, platform)?)?;
            Some((name, state.find(&ReleaseId::new(name, &offering.version))?.as_ref()))
        };
        state.config().components.keys().filter_map(release).collect()
    };
    vec![end(Track::top), end(Track::baseline)]
}

/// A follower's highest release of one component.
struct Top<'a> {
    release: &'a Release,
    /// Whether it stands even where the parent offers a higher one.
    is_kept: bool,
}

/// `None` where a stop, a rollout or a bundle of the follower's own needs a closer look.
fn plain_tops<'a>(state: &'a State, side: &SideChannel, platform: Platform) -> Option<Vec<Top<'a>>> {
    let mut tops = Vec::new();
    for (name, own) in side.own.iter().filter_map(|(name, own)| Some((name, own.get(&platform)?))) {
        if own.offerings().iter().any(|offering| offering.status() != Status::Live || offering.is_partial()) {
            return None;
        }
        let Some(top) = own.top() else { continue };
        let release =
            state.find(&ReleaseId::new(name, &top.version)).filter(|own| inside(own).next().is_none())?;
        tops.push(Top { release, is_kept: side.ceiling(name, own).is_some() });
    }
    Some(tops)
}

fn laid_over<'a>(own: &[Top<'a>], inherited: &End<'a>) -> Vec<&'a Release> {
    let mut set = Vec::from_iter(inherited.values().copied());
    for Top { release, is_kept } in own {
        match set.iter_mut().find(|theirs| theirs.id.component == release.id.component) {
            Some(theirs) if *is_kept || release.id.version >= theirs.id.version => *theirs = release,
            Some(_) => {}
            None => set.push(release),
        }
    }
    set
}
