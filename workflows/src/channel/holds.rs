//! Held releases: those that go only to clients which show that they fit.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use flotilla_compat::{Constraint, Name, Part, Platform, ReleaseId, Rule, Skew, Version, listed_briefly};

use super::catalogue::Catalogue;
use super::track::{Offering, Status};
use crate::config::Abilities;

/// Versions of one component that are in the field, and with which a held release does not work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hold {
    pub component: Name,
    pub versions: BTreeSet<Version>,
    /// What the held release's own rule is about: the component, or a capability that it provides.
    pub(crate) ruled: Option<Name>,
    /// Whether that rule is a requirement, which an installer meets by itself.
    is_required: bool,
}

pub(crate) type Holds = BTreeMap<ReleaseId, BTreeMap<Platform, Vec<Hold>>>;

impl Hold {
    /// An installer may manage only part of what its machine runs, so it cannot show that a release fits.
    pub fn binds_installers(&self) -> bool {
        !self.is_required
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.component, listed_briefly(&self.versions))
    }
}

/// Whether a feed keeps a release from `other` by itself, since every poll says that `other` is too old.
pub(crate) fn feed_spares(client: Abilities, required: &Constraint, other: Part) -> bool {
    client.reports.contains(&required.name.as_str())
        && other.supplies(&required.name).is_some_and(|version| required.range.starts_above(version))
}

impl Catalogue {
    /// What a release is held by on a platform. Empty if it is for everyone.
    pub fn holds(&self, id: &ReleaseId, platform: Platform) -> &[Hold] {
        let all = self.holds.get_or_init(|| self.find_holds());
        all.get(id).and_then(|own| own.get(&platform)).map_or(&[], Vec::as_slice)
    }

    fn find_holds(&self) -> Holds {
        let mut all = Holds::new();
        for (name, listing) in &self.components {
            for (&platform, track) in &listing.tracks {
                for offering in track.offerings().iter().filter(|offering| offering.may_be_held) {
                    let id = ReleaseId::new(name, &offering.version);
                    let holds = self.would_hold(&id, platform);
                    all.entry(id).or_default().insert(platform, holds);
                }
            }
        }
        all
    }

    /// The versions in the field that came before a release, and that it must not meet. Those that came
    /// later were judged against it then.
    pub(crate) fn would_hold(&self, id: &ReleaseId, platform: Platform) -> Vec<Hold> {
        let (Some(release), Some(offering)) =
            (self.release(&id.component, &id.version), self.offering(id, platform))
        else {
            return Vec::new();
        };
        let came_before = |other: &Part| {
            self.offering(&other.id(), platform).is_none_or(|theirs| theirs.promoted <= offering.promoted)
        };
        let mut field = self.field(platform);
        field.arrive(release.part(), |name, version| self.part(name, version));
        let mut holds: Vec<Hold> = Vec::new();
        for Skew { holder, rule, mut offenders } in field.skew(&[id.clone()].into(), &self.bad) {
            if !self.judges(&holder.id(), platform) {
                continue;
            }
            let is_required = holder.id() == *id && matches!(rule, Rule::Requires(_));
            let (others, ruled) = match rule {
                _ if holder.id() != *id => (vec![holder], None),
                Rule::Requires(required) => {
                    offenders
                        .retain(|other| !feed_spares(release.kind.abilities(platform), &required, *other));
                    (offenders, Some(required.name))
                }
                Rule::Conflicts(conflict) => (offenders, Some(conflict.name)),
                Rule::KnownBad(_) => (offenders, None),
            };
            for other in others.into_iter().filter(came_before) {
                let is_same = |hold: &&mut Hold| {
                    hold.component == *other.name && hold.ruled == ruled && hold.is_required == is_required
                };
                match holds.iter_mut().find(is_same) {
                    Some(hold) => drop(hold.versions.insert(other.version.clone())),
                    None => holds.push(Hold {
                        component: other.name.clone(),
                        versions: [other.version.clone()].into(),
                        ruled: ruled.clone(),
                        is_required,
                    }),
                }
            }
        }
        holds
    }

    /// Each live release that is held, on each platform where it is.
    pub fn held(&self) -> Vec<(ReleaseId, Platform, Vec<Hold>)> {
        let mut held = Vec::new();
        for (id, platforms) in self.holds.get_or_init(|| self.find_holds()) {
            for (&platform, holds) in platforms.iter().filter(|(_, holds)| !holds.is_empty()) {
                let is_live =
                    self.offering(id, platform).is_some_and(|offering| offering.status() == Status::Live);
                held.extend(is_live.then(|| (id.clone(), platform, holds.clone())));
            }
        }
        held
    }

    /// The channel for installers, which know no holds. A release whose hold binds them is at 0% for them.
    pub(crate) fn for_installers(&self) -> Self {
        let mut channel = self.clone();
        for (id, platform, holds) in self.held() {
            let track =
                channel.components.get_mut(&id.component).and_then(|own| own.tracks.get_mut(&platform));
            if let Some(track) = track.filter(|_| holds.iter().any(Hold::binds_installers)) {
                Arc::make_mut(track).hide(&id.version);
            }
        }
        channel
    }

    /// The live releases that have reached every client, whatever it says of itself. The highest comes first.
    pub(crate) fn open_to_all(
        &self,
        component: &Name,
        platform: Platform,
    ) -> impl Iterator<Item = &Offering> {
        let live = self.track(component, platform).into_iter().flat_map(|track| track.live());
        let is_held = move |offering: &Offering| {
            offering.may_be_held
                && !self.holds(&ReleaseId::new(component, &offering.version), platform).is_empty()
        };
        live.filter(move |offering| !offering.is_partial() && !is_held(offering))
    }

    /// What every client is offered, whatever it says of itself. It is the baseline, unless that is held.
    pub fn open_baseline(&self, component: &Name, platform: Platform) -> Option<Version> {
        self.open_to_all(component, platform).next().map(|offering| offering.version.clone())
    }

    /// What some client ends on: the heads, and below each that is held, what the other clients keep.
    pub(crate) fn ends(&self, platform: Platform) -> BTreeSet<ReleaseId> {
        let kept = self
            .components
            .keys()
            .filter_map(|name| Some(ReleaseId::new(name, &self.open_to_all(name, platform).next()?.version)));
        self.heads(platform).map(|(release, _)| release.id.clone()).chain(kept).collect()
    }
}
