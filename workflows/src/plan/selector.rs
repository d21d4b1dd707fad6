//! Naming what a halt, a resumption, a rollout or a rollback is for.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Name, ParseError, Platform, ReleaseId, Version, serde_as_text};

use super::draft::Draft;
use crate::{Offering, Problem, Result, Status};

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
