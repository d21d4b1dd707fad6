//! Naming what a halt, a resumption, a rollout or a rollback is for.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Name, ParseError, Platform, ReleaseId, Version, serde_as_text};

use super::draft::Draft;
use crate::{Offering, Problem, Result, State, Status, Track};

/// A component, or one release of it: `COMPONENT[@VERSION]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    pub component: Name,
    pub version: Option<Version>,
}

impl Selector {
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
        let state = draft.world.state;
        let id = &state.release(&ReleaseId::new(component, version))?.id;
        let tracks = draft.tracks(Some(component))?.into_iter();
        let in_force = |(_, platform, track): (_, Platform, &'a Track)| {
            let named = track.offering(version)?;
            let offering = successor(state, component, platform, track, named).unwrap_or(named);
            Some((ReleaseId::new(component, &offering.version), platform, offering))
        };
        let found: Picked = tracks.filter_map(in_force).collect();
        if found.is_empty() {
            return Err(Problem::input(
                "not_promoted",
                format!("{id} was never promoted to {}", draft.scope.channel),
            ));
        }
        picked.extend(found);
    }
    Ok(picked)
}

/// The edited item that an import put in the place of `named`. People go on using the first name.
fn successor<'a>(
    state: &State,
    component: &Name,
    platform: Platform,
    track: &'a Track,
    named: &Offering,
) -> Option<&'a Offering> {
    let build =
        |one: &Offering| state.find(&ReleaseId::new(component, &one.version))?.imported_build(platform);
    let own = build(named).filter(|_| named.status() == Status::Withdrawn)?;
    let later =
        track.offerings().iter().filter(|one| one.promoted >= named.since() && build(one) == Some(own));
    later.max_by_key(|one| one.promoted)
}
