//! Retiring: asserting that no supported client runs some versions any more.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Constraint, Name, ParseError, ReleaseId, Version, listed, serde_as_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::intent::Intent;
use super::scope::Scope;
use crate::channel::Step;
use crate::plan::world::World;
use crate::problem::Result;

/// `COMPONENT RANGE`, or `COMPONENT@VERSION` for one release alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Versions {
    Within(Box<Constraint>),
    Exactly(ReleaseId),
}

impl Versions {
    fn component(&self) -> &Name {
        match self {
            Self::Within(constraint) => &constraint.name,
            Self::Exactly(id) => &id.component,
        }
    }

    pub(crate) fn include(&self, version: &Version) -> bool {
        match self {
            Self::Within(constraint) => constraint.range.covers(version),
            Self::Exactly(id) => id.version == *version,
        }
    }
}

impl FromStr for Versions {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.parse() {
            Ok(id) if text.contains('@') => Ok(Self::Exactly(id)),
            _ => text.parse().map(|constraint| Self::Within(Box::new(constraint))),
        }
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Within(constraint) => constraint.fmt(f),
            Self::Exactly(id) => id.fmt(f),
        }
    }
}

serde_as_text!(Versions);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retire {
    pub scope: Scope,
    pub versions: Vec<Versions>,
}

pub(super) fn intent(world: World, request: &Retire) -> Result<Intent> {
    let mut draft = Draft::new(world, "retire", &request.scope)?;
    for versions in &request.versions {
        for (name, platform, track) in draft.tracks(Some(versions.component()))? {
            for version in track.field().iter().filter(|version| versions.include(version)) {
                draft.push(&ReleaseId::new(name, version), platform, Step::Retire);
            }
        }
    }
    if draft.moves.is_empty() {
        draft.note_once(&format!("nothing that can be retired matches {}", listed(&request.versions)));
    }
    let summary = draft.summary("retire", &Step::Retire);
    Ok(draft.finish(summary))
}
