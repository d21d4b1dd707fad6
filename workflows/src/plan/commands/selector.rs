//! Naming what a halt, a resumption, a rollout or a rollback is for.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Name, ParseError, Platform, ReleaseId, Version, serde_as_text};

use super::cascade::carriers;
use super::draft::Draft;
use crate::channel::{Offering, Status, Track};
use crate::plan::world::World;
use crate::problem::{Problem, Result};
use crate::release::Release;

/// A component, or one release of it: `COMPONENT[@VERSION]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    pub component: Name,
    pub version: Option<Version>,
}

impl Selector {
    pub(crate) fn of(id: &ReleaseId) -> Self {
        Self { component: id.component.clone(), version: Some(id.version.clone()) }
    }

    pub(crate) fn release(&self) -> Option<ReleaseId> {
        self.version.as_ref().map(|version| ReleaseId::new(&self.component, version))
    }

    /// Each of `named`, or if there are none, one `None` that stands for the whole channel.
    pub(super) fn each(named: &[Self]) -> impl Iterator<Item = Option<&Self>> {
        named.iter().map(Some).chain(named.is_empty().then_some(None))
    }
}

impl FromStr for Selector {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Ok(match text.split_once('@') {
            Some((component, version)) => {
                Self { component: component.parse()?, version: Some(version.parse()?) }
            }
            None => Self { component: text.parse()?, version: None },
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.component)?;
        self.version.iter().try_for_each(|version| write!(f, "@{version}"))
    }
}

serde_as_text!(Selector);

pub(super) type Picked<'a> = Vec<(ReleaseId, Platform, &'a Offering)>;

/// The offerings that the selectors name. `by_default` picks where no version is given.
pub(super) fn select<'a>(
    draft: &Draft<'a>,
    selectors: &[Selector],
    by_default: impl Fn(Option<&Name>) -> Result<Picked<'a>>,
) -> Result<Picked<'a>> {
    let mut picked = if selectors.is_empty() { by_default(None)? } else { Vec::new() };
    for Selector { component, version } in selectors {
        let Some(version) = version else {
            picked.extend(by_default(Some(component))?);
            continue;
        };
        let id = &draft.world.state.release(&ReleaseId::new(component, version))?.id;
        let tracks = draft.tracks(Some(component))?.into_iter();
        let found: Picked =
            tracks.filter_map(|(_, p, track)| Some((id.clone(), p, track.offering(version)?))).collect();
        if found.is_empty() {
            return Err(Problem::input(
                "not_promoted",
                format!("{id} was never promoted to {}", draft.scope.channel),
            ));
        }
        picked.extend(found);
    }
    let whole = |one: (ReleaseId, Platform, &'a Offering)| {
        of_one_build(draft, &one.0, one.1).unwrap_or_else(|| vec![one])
    };
    Ok(picked.into_iter().flat_map(whole).collect())
}

/// What a halt or a rollback is for. With no version, that is the latest promotion.
pub(super) fn select_to_stop<'a>(draft: &Draft<'a>, selectors: &[Selector]) -> Result<Picked<'a>> {
    let world = draft.world;
    // A stopped release still counts as the latest, and a live repack does not, so that a retried
    // command never reaches the good code. Nor does a repack that made way for a lower release.
    let counts = |name: &Name, track: &Track, offering: &Offering| {
        let release = world.state.find(&ReleaseId::new(name, &offering.version));
        let has_made_way = || {
            let mut lower = track.offerings().iter().take_while(|other| other.version < offering.version);
            offering.status() == Status::Withdrawn
                && lower.any(|other| other.was_offered_from(offering.since()))
        };
        release.is_some_and(|release| !is_repack(world, release))
            || (offering.status() != Status::Live && !has_made_way())
    };
    let selectors = Vec::from_iter(selectors.iter().flat_map(|selector| or_its_carriers(draft, selector)));
    select(draft, &selectors, |component| draft.latest_promotion(component, counts))
}

/// A release that the channel offers only inside others is stopped by stopping those.
fn or_its_carriers(draft: &Draft, selector: &Selector) -> Vec<Selector> {
    let is_offered = |id: &ReleaseId| {
        let tracks = draft.tracks(Some(&id.component)).unwrap_or_default();
        tracks.iter().any(|(.., track)| track.offering(&id.version).is_some())
    };
    let Some(id) = selector.release().filter(|id| !is_offered(id)) else { return vec![selector.clone()] };
    let mut found = carriers(&draft.before).remove(&id).unwrap_or_default();
    found.retain(is_offered);
    if found.is_empty() { vec![selector.clone()] } else { found.iter().map(Selector::of).collect() }
}

/// Whether a rescue made it. A rebuild also restores older code, but a person promoted that.
pub(super) fn is_repack(world: World, release: &Release) -> bool {
    let is_packed_here = |platform: &Platform| (world.clients)(release.kind, *platform).can_be_repacked;
    release.restores.is_some() && Platform::ALL.iter().any(is_packed_here)
}

/// An imported build may be several releases: an item for each processor, or an item and its edits.
/// They move together, since people know them by one version.
fn of_one_build<'a>(draft: &Draft<'a>, id: &ReleaseId, platform: Platform) -> Option<Picked<'a>> {
    let state = draft.world.state;
    let build = state.find(id)?.imported_build(platform)?;
    let offerings = state.track(&draft.scope.channel, &id.component, platform)?.offerings().iter();
    let (withdrawn, rest): (Picked, Picked) = offerings
        .map(|offering| (ReleaseId::new(&id.component, &offering.version), platform, offering))
        .filter(|(other, ..)| state.find(other).is_some_and(|other| other.is_imported_as(platform, build)))
        .partition(|(.., offering)| offering.status() == Status::Withdrawn);
    Some(if rest.is_empty() { withdrawn } else { rest })
}
